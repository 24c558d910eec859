//! Fitting to runs that other processes hold. Each pass over them becomes a request, and the answers are added in order.

use std::borrow::Cow;
use std::ops::Range;

use markhive_types::{Context, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Fitter, Settings, Training};
use crate::{Column, EmissionType, Model, Run};

/// Runs that are held elsewhere, in at least one part.
pub trait Parts: Sync {
    /// All the steps in the order of their runs, as stretches: each one's part, and how many steps it has.
    fn stretches(&self) -> &[(usize, usize)];

    /// What [`Fitter::answer`] gives in each part, for the request that is made of the part's number.
    fn ask(&self, request: &dyn Fn(usize) -> Request) -> Result<Vec<Vec<u8>>>;
}

/// One pass over a part's runs.
#[derive(Clone, Serialize, Deserialize)]
pub struct Request(Question);

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Question {
    Survey,
    Expect { model: String },
    Count { model: String },
    Unread { states: Vec<String> },
    Windows { firsts: Vec<usize>, length: usize },
}

impl<'a> Fitter<'a> {
    /// As [`Self::new`], for runs that are held elsewhere.
    pub fn of_parts(
        parts: &'a dyn Parts,
        columns: &[Column],
        types: &'a [Option<EmissionType>],
        settings: Settings,
        context: &'a Context,
    ) -> Result<Self> {
        Self { parts: Some(parts), ..Self::unsurveyed(&[], columns, types, settings, context) }.surveyed()
    }

    /// One part's share of a pass. Its `labels` may be fewer than those of the whole.
    pub fn answer(
        Request(question): &Request,
        runs: &[&dyn Training],
        (columns, types): (&[Column], &[Option<EmissionType>]),
        labels: &[String],
        context: &Context,
    ) -> Result<Vec<u8>> {
        let fitter = Fitter::unsurveyed(runs, columns, types, Settings::default(), context);
        let states_of = |states: &[String]| -> Vec<usize> {
            labels.iter().filter_map(|label| states.iter().position(|state| state == label)).collect()
        };
        let (Question::Expect { model } | Question::Count { model }) = question else {
            return match question {
                Question::Unread { states } => encode(&fitter.unread(states, &states_of(states))?),
                Question::Windows { firsts, length } => encode(&fitter.windows(firsts, *length)?),
                _ => encode(&fitter.survey()?),
            };
        };
        // A model that is read back has its columns in the order of its emissions.
        let model = Model::from_json(model)?;
        let place = |wanted: &Column| columns.iter().position(|column| column.name == wanted.name);
        let places = model.columns().iter().map(place).collect::<Option<Vec<_>>>();
        let places = places.ok_or_else(|| Error::invalid("the model has a column that the readings lack"))?;
        let reordered: Vec<_> = runs.iter().map(|&run| Reordered { run, places: &places }).collect();
        let reordered: Vec<_> = reordered.iter().map(|run| run as &dyn Training).collect();
        let runs = if places.is_sorted() { runs } else { &reordered };
        let fitter = Fitter::unsurveyed(runs, model.columns(), &[], Settings::default(), context);
        match question {
            Question::Count { .. } => encode(&fitter.count_once(&model, &states_of(model.states()))?),
            _ => encode(&fitter.expect(&model)?),
        }
    }

    /// Asks every part the same, and merges the answers in order.
    pub(super) fn over_parts<T: DeserializeOwned>(
        &self,
        parts: &dyn Parts,
        question: Question,
        merge: impl Fn(&mut T, T),
    ) -> Result<T> {
        let answers = parts.ask(&|_| Request(question.clone()))?;
        let mut answers = answers.iter().map(|answer| decode::<T>(answer));
        let mut total = answers.next().ok_or_else(unanswered)??;
        for answer in answers {
            merge(&mut total, answer?);
        }
        self.context.progress(self.steps() as u64).map(|()| total)
    }
}

/// Asks each part for its own windows, and puts them back in the order of `firsts`.
pub(super) fn windows_of_parts(parts: &dyn Parts, firsts: &[usize], length: usize) -> Result<Vec<Vec<f64>>> {
    let count = parts.stretches().iter().map(|&(part, _)| part + 1).max().unwrap_or(0);
    let (mut asked, mut passed_in, mut owners) = (vec![Vec::new(); count], vec![0; count], Vec::new());
    let (mut firsts, mut passed) = (firsts.iter().peekable(), 0);
    for &(part, steps) in parts.stretches() {
        while let Some(first) = firsts.next_if(|&&first| first < passed + steps) {
            asked[part].push(passed_in[part] + first - passed);
            owners.push(part);
        }
        passed += steps;
        passed_in[part] += steps;
    }
    let answers = parts.ask(&|part| Request(Question::Windows { firsts: asked[part].clone(), length }))?;
    let windows = answers.iter().map(|answer| decode::<Vec<Vec<f64>>>(answer).map(Vec::into_iter));
    let mut windows = windows.collect::<Result<Vec<_>>>()?;
    owners.into_iter().map(|part| windows.get_mut(part).and_then(Iterator::next).ok_or_else(unanswered)).collect()
}

fn encode(answer: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(answer).map_err(Error::invalid)
}

fn decode<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
    postcard::from_bytes(answer).map_err(|_| unanswered())
}

fn unanswered() -> Error {
    Error::invalid("a part of the readings did not answer what it was asked")
}

/// A run whose columns are those at `places`.
struct Reordered<'a> {
    run: &'a dyn Training,
    places: &'a [usize],
}

impl Run for Reordered<'_> {
    fn steps(&self) -> usize {
        self.run.steps()
    }

    fn read<'a>(&'a self, steps: Range<usize>, buffer: &'a mut Vec<f64>) -> Result<&'a [f64]> {
        let mut held = Vec::new();
        let readings = self.run.read(steps, &mut held)?.chunks_exact(self.places.len());
        buffer.clear();
        buffer.extend(readings.flat_map(|reading| self.places.iter().map(|&place| reading[place])));
        Ok(buffer)
    }
}

impl Training for Reordered<'_> {
    fn labels(&self, steps: Range<usize>) -> Result<Cow<'_, [u32]>> {
        self.run.labels(steps)
    }

    fn blame(&self, step: usize, error: Error) -> Error {
        self.run.blame(step, error)
    }
}
