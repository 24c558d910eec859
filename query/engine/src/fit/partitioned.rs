//! `fit` over partitions. They agree on the columns, and then each adds its statistics to every pass of the one fit.

use std::collections::BTreeSet;
use std::path::PathBuf;

use markhive_archive::{Archive, Excerpt};
use markhive_hmm::{Column, Fitter, Model, Parts, Request};
use markhive_types::time::Clock;
use markhive_types::{Context, Result};
use serde::{Deserialize, Serialize};

use super::training::borrowed;
use super::{Extent, FitOptions, FitReport, Setup};
use crate::AnyStream;
use crate::partition::{Coordinator, Task, encode};
use crate::readings::{Agreed, Findings, Prepared, Recipe, RunView, Share, divisible, no_steps, prepare_share};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FitTask {
    from: Vec<PathBuf>,
    options: FitOptions,
    agreed: Option<Agreed>,
    step: Step,
}

#[derive(Clone, Serialize, Deserialize)]
enum Step {
    Survey,
    Describe,
    Pass(Request),
}

/// One partition's steps. The columns, the recipe and the clock are the same in all.
#[derive(Serialize, Deserialize)]
struct Outline {
    columns: Vec<(String, Option<Vec<String>>)>,
    #[serde(with = "crate::partition::as_json")]
    recipe: Recipe,
    clock: Clock,
    labels: Vec<String>,
    extent: Extent,
    /// Each one's name and number of steps.
    entities: Vec<(String, usize)>,
}

struct Partitions<'a> {
    coordinator: &'a Coordinator<'a>,
    excerpts: Vec<Excerpt>,
    task: FitTask,
    stretches: Vec<(usize, usize)>,
}

impl Parts for Partitions<'_> {
    fn stretches(&self) -> &[(usize, usize)] {
        &self.stretches
    }

    fn ask(&self, request: &dyn Fn(usize) -> Request) -> Result<Vec<Vec<u8>>> {
        let task = |part| Task::Fit(Box::new(FitTask { step: Step::Pass(request(part)), ..self.task.clone() }));
        self.coordinator.ask_each(&self.excerpts, task)
    }
}

impl Coordinator<'_> {
    /// As [`fit_model`](super::fit_model).
    pub fn fit(mut self, from: &[PathBuf], options: &FitOptions) -> Result<(Model, FitReport)> {
        options.start.iter().try_for_each(|start| self.ship(start))?;
        let (archive, context) = (&self.pinned(), &self.context().clone());
        let setup = Setup::new(from, options, context)?;
        let source = match divisible(archive, from, setup.wanted(), &options.readings, context)? {
            Ok(source) => source,
            Err(why) => return super::fit_model(&self.undivided(why), from, options, context),
        };
        let mut excerpts = self.divide(&[AnyStream::Events(source)], &[], &options.readings.entities)?;
        if let Some(labels) = &options.readings.labels {
            self.add_whole(&mut excerpts, labels)?;
        }

        let unwritten = FitOptions { out: PathBuf::new(), ..options.clone() };
        let mut task = FitTask { from: from.to_vec(), options: unwritten, agreed: None, step: Step::Survey };
        while task.agreed.as_ref().is_none_or(Agreed::lacks_symbols) {
            let findings = self.ask_all("Surveying the readings", &excerpts, &Task::Fit(Box::new(task.clone())))?;
            task.agreed = Some(Agreed::of(findings));
        }
        let describe = Task::Fit(Box::new(FitTask { step: Step::Describe, ..task.clone() }));
        let outlines: Vec<Option<Outline>> = self.ask_all("Making steps", &excerpts, &describe)?;
        let (excerpts, outlines): (Vec<_>, Vec<_>) =
            excerpts.into_iter().zip(outlines).filter_map(|(excerpt, outline)| Some((excerpt, outline?))).unzip();
        let extent = outlines.iter().map(|outline| outline.extent).reduce(Extent::union).ok_or_else(no_steps)?;
        let Outline { columns, recipe, clock, .. } = &outlines[0];
        let columns: Vec<_> = match &setup.start {
            Some(start) => start.columns().to_vec(),
            None => columns.iter().map(|(name, symbols)| Column::new(name.clone(), symbols.clone())).collect(),
        };
        let labels: BTreeSet<_> = outlines.iter().flat_map(|outline| &outline.labels).cloned().collect();

        let parts = Partitions { coordinator: &self, excerpts, task, stretches: stretches(&outlines) };
        let types = setup.types(&columns, recipe);
        let fitter = Fitter::of_parts(&parts, &columns, &types, setup.settings, context)?;
        setup.fit(&fitter, &Vec::from_iter(labels), recipe, extent.span(*clock, setup.start.as_ref())?)
    }
}

/// One process has its runs in the order of their entities' names, which is not that of numbered entities' partitions.
fn stretches(outlines: &[Outline]) -> Vec<(usize, usize)> {
    let mut entities = Vec::new();
    for (part, outline) in outlines.iter().enumerate() {
        entities.extend(outline.entities.iter().map(|(name, steps)| (name, part, *steps)));
    }
    entities.sort_unstable();
    entities.chunk_by(|a, b| a.1 == b.1).map(|own| (own[0].1, own.iter().map(|entity| entity.2).sum())).collect()
}

impl FitTask {
    pub fn perform(&self, archive: &Archive, context: &Context) -> Result<Vec<u8>> {
        let (setup, options) = (Setup::new(&self.from, &self.options, context)?, &self.options);
        let mut findings = matches!(self.step, Step::Survey).then(Findings::default);
        let (share, label) =
            (Share { agreed: self.agreed.as_ref(), findings: findings.as_mut() }, options.label.as_deref());
        let readings =
            prepare_share(archive, &self.from, setup.wanted(), label, &options.readings, None, None, share, context)?;
        let Some(readings) = readings else {
            return findings.map_or_else(|| encode(&None::<Outline>), |findings| encode(&findings));
        };
        let runs: Vec<_> = (0..readings.runs().len()).map(|run| readings.run(run)).collect();
        let Step::Pass(request) = &self.step else { return encode(&Some(outline(&readings, &runs)?)) };
        let types = setup.types(readings.columns(), readings.recipe());
        Fitter::answer(request, &borrowed(&runs), (readings.columns(), &types), readings.label_names(), context)
    }
}

fn outline(readings: &Prepared, runs: &[RunView]) -> Result<Outline> {
    let entities = readings.runs().chunk_by(|a, b| a.entity == b.entity);
    Ok(Outline {
        columns: readings.columns().iter().map(|column| (column.name.clone(), column.symbols.clone())).collect(),
        recipe: readings.recipe().clone(),
        clock: readings.clock(),
        labels: readings.label_names().to_vec(),
        extent: Extent::of(runs)?,
        entities: entities
            .map(|own| (own[0].entity.to_string(), own.iter().map(|run| run.steps as usize).sum()))
            .collect(),
    })
}
