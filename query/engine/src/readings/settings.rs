//! Joining the options that were given with the recipe that a model records, and choosing the columns to read.

use markhive_hmm::{Column, Model};
use markhive_types::time::Duration;
use markhive_types::{Error, Result, quoted_list, suggestion};

use super::coding::{Coder, Coding};
use super::options::RecordedInput;
use super::{Gather, PivotAs, ReadingOptions, Recipe, Wanted};
use crate::{GapRule, InputOptions};

pub struct Settings {
    pub input: InputOptions,
    /// Its `input` is still as the model had it.
    pub recipe: Recipe,
}

impl Settings {
    /// `keeps_gap_rule` says that a stored stream has a `--max-gap`, which counts for more than the model's.
    pub fn new(wanted: Wanted, options: &ReadingOptions, keeps_gap_rule: bool) -> Result<Self> {
        let (mut input, mut recipe) = (options.input.clone(), options.recipe.clone());
        if let Wanted::Model(model) = wanted
            && let Some(recorded) = model.recipe()
        {
            let recorded: Recipe = serde_json::from_value(recorded.clone()).map_err(|error| {
                Error::invalid(format!("the model's `recipe` is not valid: {error}")).fix("correct it, or fit again")
            })?;
            let RecordedInput { step, start, max_gap, time_format, tz, .. } = recorded.input.clone();
            let (step, max_gap) = (step.map(|text| text.parse()), max_gap.filter(|_| !keeps_gap_rule));
            let step: Option<Duration> = step.transpose()?;
            if recorded.needs_grid() {
                refuse_changes(&recorded, step, options)?;
            }
            input.step = input.step.or(step);
            input.start = input.start.or(start);
            input.max_gap = input.max_gap.or(max_gap.map(|text| text.parse()).transpose()?);
            input.time_format = input.time_format.or(time_format);
            input.tz = input.tz.or(tz);
            recipe = Recipe {
                gather: recorded.gather.into_iter().chain(recipe.gather).collect(),
                pivot: recipe.pivot.or(recorded.pivot),
                pivot_as: recipe.pivot_as.or(recorded.pivot_as),
                end_column: recipe.end_column.or(recorded.end_column),
                value_column: recipe.value_column.or(recorded.value_column),
                input: recorded.input,
            };
        }
        let refusal = match &recipe {
            _ if recipe.needs_grid() && input.step.is_none() => {
                ("--pivot and --gather need --step", "add one, as in --step 1m")
            }
            Recipe { pivot: None, pivot_as: Some(_), .. } => ("--pivot-as needs --pivot", "name the column of sensors"),
            Recipe { pivot: None, end_column: Some(_), .. } if options.labels.is_none() => {
                ("--end-column needs --pivot or --labels", "name the column of sensors with --pivot")
            }
            Recipe { pivot: Some(_), .. } if !recipe.gather.is_empty() => {
                ("--gather does not apply to --pivot", "choose what a step observes with --pivot-as")
            }
            _ => return Ok(Self { input, recipe }),
        };
        Err(Error::invalid(refusal.0).fix(refusal.1))
    }

    /// A coder for each column that makes a row's values. With a pivot they are the sensor, and maybe its switch.
    pub fn coders(&mut self, wanted: Wanted) -> Result<Vec<Coder>> {
        if let Some(pivot) = self.recipe.pivot.clone() {
            return self.pivot_coders(&pivot, wanted);
        }
        let names: Vec<_> = match wanted {
            Wanted::Model(model) => model.columns().iter().map(|column| &column.name).collect(),
            Wanted::Discover { columns } => columns.iter().map(|(name, _)| name).collect(),
        };
        if names.is_empty() {
            return Err(
                Error::invalid("nothing is observed").fix("name columns with --observe, or sensors with --pivot")
            );
        }
        for (given, gather) in std::mem::take(&mut self.recipe.gather) {
            let name = names.iter().find(|name| is_same_name(name, &given)).ok_or_else(|| {
                Error::invalid(format!("--gather names `{given:.60}`, which is not observed"))
                    .fix(suggestion(&given, &names))
            })?;
            self.recipe.gather.insert((*name).clone(), gather);
        }
        let coder = |(position, name): (usize, &&String)| {
            let coding = match wanted {
                Wanted::Model(model) => match &model.columns()[position] {
                    column if column.symbols.is_some() => Coding::Known(column.clone()),
                    column if column.check(f64::NEG_INFINITY).is_ok() => Coding::Logs,
                    _ => Coding::Numbers,
                },
                Wanted::Discover { columns } => match columns[position].1 {
                    Some(true) => Coding::Found,
                    Some(false) => Coding::Numbers,
                    None => Coding::ByType,
                },
            };
            let coding = match (self.recipe.gather.get(*name), coding) {
                (None | Some(Gather::Last), coding) => coding,
                (_, Coding::Known(_) | Coding::Found) => {
                    return Err(Error::invalid(format!("`{name}` is categorical, but a mean or a count is a number"))
                        .fix(format!("give --gather {name}=last, or observe it as numbers")));
                }
                (Some(Gather::Mean), _) => Coding::Numbers,
                (Some(Gather::Count), _) => Coding::Presence,
            };
            Ok(Coder::new(name, coding))
        };
        names.iter().enumerate().map(coder).collect()
    }

    fn pivot_coders(&mut self, pivot: &str, wanted: Wanted) -> Result<Vec<Coder>> {
        let mode = *self.recipe.pivot_as.get_or_insert_default();
        let sensors = match wanted {
            Wanted::Model(model) => {
                Coding::KnownSensors(Column::new(pivot.to_owned(), Some(sensors_of(model, pivot, mode)?)))
            }
            Wanted::Discover { columns } => {
                let others = columns.iter().map(|(name, _)| name).filter(|name| !is_same_name(name, pivot));
                match others.collect::<Vec<_>>()[..] {
                    [] => {}
                    [value] => self.recipe.value_column = Some(value.clone()),
                    ref several => {
                        return Err(Error::invalid(format!("--pivot cannot observe all of {}", quoted_list(several)))
                            .fix("observe only the column that says whether a sensor is on, if there is one"));
                    }
                }
                Coding::FoundSensors
            }
        };
        let switch = self.recipe.value_column.as_deref().map(|name| Coder::new(name, Coding::Switch));
        Ok([Coder::new(pivot, sensors)].into_iter().chain(switch).collect())
    }

    /// What a model must record of the options. The usual names of columns go without saying.
    pub fn record(&self, entity_column: Option<String>, time_column: Option<String>) -> RecordedInput {
        RecordedInput {
            step: self.input.step.map(|step| step.to_string()),
            start: self.input.start.clone(),
            max_gap: self.input.max_gap.map(|rule| match rule {
                GapRule::None => "none".to_owned(),
                GapRule::Gap(gap) => gap.to_string(),
            }),
            entity_column: entity_column.filter(|name| name != "entity"),
            time_column: time_column.filter(|name| name != "time"),
            time_format: self.input.time_format.clone(),
            tz: self.input.tz,
        }
    }
}

impl Recipe {
    pub(super) fn needs_grid(&self) -> bool {
        self.pivot.is_some() || !self.gather.is_empty()
    }
}

fn is_same_name(a: &str, b: &str) -> bool {
    a.to_lowercase() == b.to_lowercase()
}

/// The model's probabilities hold only for steps that are made as its own were.
fn refuse_changes(recorded: &Recipe, step: Option<Duration>, options: &ReadingOptions) -> Result<()> {
    let given = &options.recipe;
    let regathered = |(name, gather): (&String, &Gather)| {
        recorded.gather.iter().any(|(other, recorded)| is_same_name(name, other) && gather != recorded)
    };
    let changes = [
        ("--step", step.zip(options.input.step).is_some_and(|(recorded, given)| recorded != given)),
        ("--pivot", given.pivot.is_some() && recorded.pivot.is_none()),
        ("--pivot-as", given.pivot_as.is_some() && given.pivot_as != recorded.pivot_as),
        ("--gather", given.gather.iter().any(regathered)),
    ];
    changes.iter().find(|(_, changed)| *changed).map_or(Ok(()), |(option, _)| {
        Err(Error::invalid(format!("the model was not fitted with this {option}"))
            .fix(format!("leave out {option}, as the model records it, or fit another model")))
    })
}

/// The name of the column that a pivot makes for a sensor.
pub fn sensor_column(pivot: &str, sensor: &str) -> String {
    format!("{pivot}={sensor}")
}

fn sensors_of(model: &Model, pivot: &str, mode: PivotAs) -> Result<Vec<String>> {
    let misfit = |needs: &str| {
        Error::invalid(format!("the model's emissions do not suit this --pivot, which needs {needs}"))
            .fix("fit the model with the same --pivot and --pivot-as")
    };
    match (mode, model.columns()) {
        (PivotAs::On | PivotAs::Changed, columns) => {
            let sensor = |column: &Column| {
                let is_switch = column.symbols.is_none() || ["0", "1"].iter().all(|text| column.symbol(text).is_some());
                let sensor = column.name.strip_prefix(&sensor_column(pivot, ""));
                let sensor = sensor.or(column.name.split_once('=').map(|(_, sensor)| sensor)).unwrap_or(&column.name);
                is_switch.then(|| sensor.to_owned()).ok_or_else(|| misfit("the symbols 0 and 1 for each sensor"))
            };
            columns.iter().map(sensor).collect()
        }
        (_, [Column { symbols: Some(symbols), .. }]) => Ok(symbols.clone()),
        _ => Err(misfit("one categorical emission")),
    }
}
