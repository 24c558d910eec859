//! Fitting by counting, where steps are labelled with their states.

use std::time::Instant;

use markhive_types::{Error, Result, quoted_list};

use super::blank::check_states;
use super::parts::Question;
use super::tally::{Tally, parameters};
use super::{Fit, Fitter, Training, stretches};
use crate::emissions::Gatherer;
use crate::{Covariance, EmissionType, Model};

/// The passes that settle a full covariance whose columns have gaps, since each fills them from the last estimate.
const PASSES_WITH_GAPS: usize = 30;

impl Fitter<'_> {
    /// Makes a state of each label, in sorted order. A step whose label is hidden counts no emission and no move.
    pub fn count(&self, labels: &[String], covariance: Option<Covariance>) -> Result<Fit> {
        if labels.is_empty() {
            return Err(
                Error::invalid("no step has a label").fix("check the labels' entities and times, or use --states")
            );
        }
        check_states(labels.len())?;
        let (names, states) = sorted(labels);
        let mut model = self.blank(names, covariance)?;
        let (began, parameters, passes) = (Instant::now(), parameters(&model), self.passes(&model));
        let pseudo_count = self.settings.pseudo_count;
        self.context.notice(format_args!("counting from the labels, with a pseudo-count of {pseudo_count}"));
        self.context.stage("Counting", Some((self.steps() * (passes + 1)) as u64));

        let (blank, mut weights, mut floored) = (model.clone(), Vec::new(), Default::default());
        for _ in 0..passes {
            // Counts are laid out by the blank matrix, which has every move.
            let mut dense = blank.clone();
            dense.emissions = model.emissions;
            let tally = self.count_once(&dense, &states)?;
            (model, floored) = self.maximise(&dense, &tally);
            weights = tally.weights();
        }
        let seconds_per_round = began.elapsed().as_secs_f64() / passes as f64;
        let log_likelihood = self.expect(&model)?.log_likelihood;
        let fit = Fit {
            model,
            log_likelihood,
            parameters,
            iterations: 0,
            converged: true,
            seconds_per_round,
            weights,
            floored,
        };
        self.report(&fit);
        self.report_unread(fit.model.states(), &states)?;
        Ok(fit)
    }

    /// `states` has each label's state.
    pub(super) fn count_once(&self, model: &Model, states: &[usize]) -> Result<Tally> {
        match self.parts {
            Some(parts) => self.over_parts(parts, Question::Count { model: model.to_json() }, Tally::add),
            None => self.over_batches(Tally::bytes(model), |runs| self.count_batch(model, states, runs), Tally::add),
        }
    }

    /// Names the states that have no reading in a column. `states` has each label's state.
    fn report_unread(&self, names: &[String], states: &[usize]) -> Result<()> {
        for (name, columns) in names.iter().zip(self.unread(names, states)?).filter(|(_, columns)| !columns.is_empty())
        {
            let columns = quoted_list(columns.iter().map(|&column| &self.columns[column].name));
            self.context.notice(format_args!(
                "state `{name:.60}` has no reading in {columns}, so its numbers there do not come from its own steps"
            ));
        }
        Ok(())
    }

    /// For each state, the columns in which it has no reading.
    pub(super) fn unread(&self, names: &[String], states: &[usize]) -> Result<Vec<Vec<usize>>> {
        if let Some(parts) = self.parts {
            let merge = |all: &mut Vec<Vec<usize>>, more: Vec<Vec<usize>>| {
                all.iter_mut().zip(more).for_each(|(all, more)| all.retain(|column| more.contains(column)));
            };
            return self.over_parts(parts, Question::Unread { states: names.to_vec() }, merge);
        }
        let (width, mut buffer) = (self.columns.len(), Vec::new());
        let mut unread = vec![Vec::from_iter(0..width); names.len()];
        let mut left = names.len() * width;
        let all = self.runs.iter().flat_map(|&run| stretches(run, width).map(move |stretch| (run, stretch)));
        for (run, stretch) in all {
            self.context.check_cancelled()?;
            let readings = run.read(stretch.clone(), &mut buffer)?.chunks_exact(width);
            for (&label, reading) in run.labels(stretch)?.iter().zip(readings) {
                if let Some(&state) = states.get(label as usize) {
                    left -= unread[state].extract_if(.., |column| !reading[*column].is_nan()).count();
                }
            }
            if left == 0 {
                break;
            }
        }
        Ok(unread)
    }

    /// A Gaussian's variance needs a second pass, about the mean that the first has found.
    fn passes(&self, blank: &Model) -> usize {
        let gaussian = self.columns_of(EmissionType::Gaussian);
        let has_gaps = gaussian.iter().any(|&column| self.summaries[column].count < self.steps() as f64);
        let is_full =
            blank.emissions.list.iter().any(|emission| emission.with_covariance(Covariance::Diagonal).is_some());
        if is_full && has_gaps { PASSES_WITH_GAPS } else { 1 + usize::from(!gaussian.is_empty()) }
    }

    /// `states` has each label's state.
    fn count_batch(&self, model: &Model, states: &[usize], runs: &[&dyn Training]) -> Result<Tally> {
        let count = model.states().len();
        let (mut starts, mut steps, mut moves) = (vec![0.0; count], vec![0.0; count], vec![vec![0.0; count]; count]);
        let (mut gatherer, mut weights, mut buffer) = (Gatherer::new(&model.emissions), Vec::new(), Vec::new());
        for &run in runs {
            let mut before: Option<usize> = None;
            for stretch in stretches(run, count.max(self.columns.len())) {
                weights.clear();
                weights.resize(stretch.len() * count, 0.0);
                for (offset, &label) in run.labels(stretch.clone())?.iter().enumerate() {
                    let state = states.get(label as usize).copied();
                    if let Some(state) = state {
                        weights[offset * count + state] = 1.0;
                        steps[state] += 1.0;
                        match before {
                            Some(before) => moves[before][state] += 1.0,
                            None if stretch.start + offset == 0 => starts[state] += 1.0,
                            None => {}
                        }
                    }
                    before = state;
                }
                self.context.progress(stretch.len() as u64)?;
                gatherer.add(run.read(stretch, &mut buffer)?, &weights, count);
            }
        }
        Ok(Tally { log_likelihood: 0.0, starts, steps, moves, sums: gatherer.finish() })
    }
}

/// The labels in order, numbers first and by value, and where each one went.
fn sorted(labels: &[String]) -> (Vec<String>, Vec<usize>) {
    let number = |label: usize| labels[label].parse().unwrap_or(f64::INFINITY);
    let mut order: Vec<usize> = (0..labels.len()).collect();
    order.sort_by(|&a, &b| number(a).total_cmp(&number(b)).then_with(|| labels[a].cmp(&labels[b])));
    let mut positions = vec![0; labels.len()];
    order.iter().enumerate().for_each(|(position, &label)| positions[label] = position);
    (order.into_iter().map(|label| labels[label].clone()).collect(), positions)
}
