//! The input of `fit` and `infer`: rows of files or of an event stream become runs of steps.
//!
//! Rows are read into a [`Log`](log::Log), which is sorted only if they came out of order. Without a grid that log is
//! the steps. With one, a walk over it makes another.

mod census;
mod coding;
mod grid;
mod intake;
mod labels;
mod live;
mod log;
mod options;
mod prepared;
mod runs;
mod series;
mod settings;
mod share;
mod source;
mod spool;

use std::path::PathBuf;

use markhive_archive::{Archive, Scratch};
use markhive_hmm::{Column, Model};
use markhive_types::{Context, Error, Result};

use crate::MarkovStream;
use crate::input::{GapRule, notice_lookalikes, too_early};
use crate::stream::Tail;
use coding::{Coder, Coding, UNSIGHTED};
use grid::{Gatherer, Grid};
use intake::Request;
pub(crate) use intake::no_steps;
use labels::Labeller;
pub use live::{CodedRows, LiveReadings, OpenStep};
use log::{Log, Side};
pub use options::{Gather, Gathered, PivotAs, ReadingOptions, Recipe, RecordedInput, Unlabelled};
use prepared::Runs;
pub(crate) use prepared::{Prepared, RunView};
use settings::{Settings, sensor_column};
pub(crate) use share::{Agreed, Findings, Share, divisible};
use source::Selection;
pub(crate) use source::Source;

/// Which columns the steps are to have.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    /// Its columns, with its symbols, by its recipe.
    Model(&'a Model),
    /// Each column's name, and whether it holds symbols. By default it does unless it holds numbers.
    Discover { columns: &'a [(String, Option<bool>)] },
}

/// The stream that is being appended to.
pub(crate) struct Stored<'a> {
    pub stream: &'a MarkovStream,
    /// Whether `--since` leaves out none of the rows that the stream was inferred from.
    pub reaches_start: bool,
    /// An entity's [`Prepared::carry`], as it was last stored.
    pub carry: &'a (dyn Fn(&str) -> Result<Option<Vec<u8>>> + Sync),
}

/// How the rows stand to stored steps.
#[derive(Clone, Copy)]
struct History<'a> {
    stored: Option<&'a Stored<'a>>,
    /// Whether the rows may include those of the stored steps, which are then made again.
    is_whole: bool,
}

impl History<'_> {
    fn tail(&self, entity: &str) -> Result<Option<Tail>> {
        self.stored.map_or(Ok(None), |stored| stored.stream.tail_of(entity))
    }
}

/// `from` names files, or one event stream. `label` names a column of those, or of the stream of labels.
#[expect(clippy::too_many_arguments)]
pub(crate) fn prepare(
    archive: &Archive,
    from: &[PathBuf],
    wanted: Wanted,
    label: Option<&str>,
    options: &ReadingOptions,
    stored: Option<&Stored>,
    scratch: Option<Scratch>,
    context: &Context,
) -> Result<Prepared> {
    prepare_share(archive, from, wanted, label, options, stored, scratch, Share::default(), context)?
        .ok_or_else(no_steps)
}

/// The same for a `share` of the readings. It gives `None` if that has no steps, or is only to be surveyed.
#[expect(clippy::too_many_arguments)]
pub(crate) fn prepare_share(
    archive: &Archive,
    from: &[PathBuf],
    wanted: Wanted,
    label: Option<&str>,
    options: &ReadingOptions,
    stored: Option<&Stored>,
    scratch: Option<Scratch>,
    Share { agreed, mut findings }: Share,
    context: &Context,
) -> Result<Option<Prepared>> {
    if label.is_none() && (options.labels.is_some() || options.unlabelled.is_some()) {
        return Err(Error::invalid("--labels and --unlabelled need --label").fix("name the column of labels"));
    }
    let (source, scratch) = (Source::find(archive, from, context)?, scratch.unwrap_or_else(|| archive.scratch()));
    let label_stream = options.labels.as_deref().map(|name| labels::open_stream(archive, name)).transpose()?;
    let reaches_start = options.since.is_none() || stored.is_some_and(|stored| stored.reaches_start);
    let history = History { stored, is_whole: matches!(source, Source::Stream(_)) && reaches_start };
    let stream = stored.map(|stored| stored.stream);
    let stored_gap = stream.and_then(MarkovStream::max_gap);
    let mut settings = Settings::new(wanted, options, stored_gap.is_some())?;
    let mut values = settings.coders(wanted)?;
    for (coder, sighting) in values.iter_mut().zip(agreed.iter().flat_map(|agreed| &agreed.sightings)) {
        coder.adopt(sighting, context)?;
    }
    let Settings { input, recipe } = &settings;
    let mut request = Request {
        values,
        label: label.filter(|_| label_stream.is_none()).map(|name| Coder::new(name, Coding::Found)),
        end_column: recipe.pivot.as_ref().and(recipe.end_column.as_deref()),
        may_lack_ends: label_stream.is_some(),
        usual_keys: [recipe.input.entity_column.clone(), recipe.input.time_column.clone()],
        selection: Selection {
            entities: &options.entities,
            since: options.since.as_deref(),
            until: options.until.as_deref(),
        },
        needs_grid: recipe.needs_grid(),
    };
    let Some(mut raw) = intake::read(&source, &mut request, input, stream, &scratch, context)? else { return Ok(None) };
    if let Some(findings) = &mut findings {
        findings.add_rows(&raw, &request.values, history)?;
        // On a grid only the steps can tell how long an entity is, and they need the columns.
        if !raw.is_on_grid || matches!(wanted, Wanted::Discover { .. }) {
            return Ok(None);
        }
    }
    let columns = match wanted {
        Wanted::Model(model) => model.columns().to_vec(),
        Wanted::Discover { .. } => discover(&mut request.values, &mut raw.log, recipe, context)?,
    };

    let (clock, [entity_column, time_column]) = (raw.input.clock, raw.keys.clone());
    let max_gap = GapRule::settle(input.max_gap, clock)?.or(stored_gap);
    let end_column = recipe.end_column.clone().filter(|_| !raw.log.side(Side::End).is_empty());
    let mut recipe = Recipe { end_column, input: settings.record(entity_column, time_column), ..recipe.clone() };
    let grid = input.step.filter(|_| raw.is_on_grid).map(|step| Grid::new(&raw, step, input.start.as_deref(), max_gap));
    let (grid, mut runs) = (grid.transpose()?, Runs::new(context));
    let (gridded, carries, usual_gap) = match &grid {
        Some(grid) => {
            let blank = gatherer(&mut recipe, wanted, &request.values, &columns)?;
            let (steps, carries) = grid.fill(&raw, &columns, &blank, history, &mut runs)?;
            (Some(steps), carries, Some(grid.width))
        }
        None => {
            runs::check_numbers(&raw, &columns)?;
            let median = match agreed {
                Some(agreed) => agreed.median_gap,
                None => runs::measure(&raw, history)?.median(),
            };
            (None, Default::default(), runs::cut(&raw, history, (median, max_gap), &mut runs)?)
        }
    };
    if let Some(findings) = findings {
        findings.add_runs(&runs.list);
        return Ok(None);
    }
    if runs.list.is_empty() {
        return Ok(None);
    }

    let (steps, buckets) = (gridded.as_ref().unwrap_or(&raw.log), grid.map(|grid| grid.buckets));
    let is_whole = agreed.is_none();
    let labeller = Labeller { raw: &raw, steps, runs: &runs.list, buckets, options, scratch: &scratch, is_whole };
    let labelling = match label_stream.zip(label) {
        Some((stream, column)) => Some(labeller.by_stream(stream, column, input)?),
        None => request.label.as_ref().map(|coder| labeller.by_column(coder)).transpose()?,
    };
    Ok(Some(Prepared {
        steps: gridded.unwrap_or(raw.log),
        runs: runs.list,
        columns,
        recipe,
        clock,
        usual_gap,
        max_gap,
        labelling,
        carries,
        is_whole_history: history.is_whole,
        sources: raw.input.into_sources(),
    }))
}

/// Sorts the symbols that were found, in the log too, and gives the steps' columns.
fn discover(coders: &mut [Coder], log: &mut Log, recipe: &Recipe, context: &Context) -> Result<Vec<Column>> {
    let (mut columns, mut tables) = (Vec::new(), Vec::new());
    for (position, coder) in coders.iter_mut().enumerate() {
        let (symbols, table) = coder.settle()?;
        let what = format!("values of `{:.60}`", coder.name);
        notice_lookalikes(&what, &symbols.iter().flatten().collect(), context);
        if symbols.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid(format!("`{}` has no values", coder.name)).fix("observe another column"));
        }
        columns.push(Column::new(coder.name.clone(), symbols));
        tables.extend((!table.is_empty()).then_some((position, table)));
    }
    log.recode(&tables)?;
    let Some(mode) = recipe.pivot_as else { return Ok(columns) };
    let (pivot, mut sensors) = (&coders[0].name, columns.swap_remove(0).symbols.unwrap_or_default());
    if matches!(mode, PivotAs::On | PivotAs::Changed) {
        let switch = |sensor: &String| Column::new(sensor_column(pivot, sensor), Some(vec!["0".into(), "1".into()]));
        return Ok(sensors.iter().map(switch).collect());
    }
    if mode == PivotAs::Sighted && !sensors.iter().any(|sensor| sensor == UNSIGHTED) {
        sensors.push(UNSIGHTED.to_owned());
    }
    Ok(vec![Column::new(pivot.clone(), Some(sensors))])
}

/// The state in which each run begins. Puts the default for each column in the recipe.
fn gatherer(recipe: &mut Recipe, wanted: Wanted, coders: &[Coder], columns: &[Column]) -> Result<Gatherer> {
    if let Some(mode) = recipe.pivot_as {
        return Gatherer::of_sensors(mode, columns);
    }
    let gather = |(coder, column): (&Coder, &Column)| {
        // A model's choice must not depend on which rows come in which append.
        let holds_floats = match wanted {
            Wanted::Model(_) => column.symbols.is_none() && column.check(0.5).is_ok(),
            Wanted::Discover { .. } => coder.has_floats,
        };
        *recipe.gather.entry(column.name.clone()).or_insert(if holds_floats { Gather::Mean } else { Gather::Last })
    };
    Ok(Gatherer::of_columns(coders.iter().zip(columns).map(gather)))
}
