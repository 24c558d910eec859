//! What `--counts` and `--first` share: they follow every step of a subject, with its pattern's table.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use markhive_automata::Table;
use markhive_markov::Tally;
use markhive_types::{Context, Error, Result};

use super::{Explanation, MatchOptions, Plan, Report, Selection, compile, counts, first, ranked};
use crate::Rows;
use crate::filtered::refuse_if_filtered;
use crate::parallel::{batched, in_order_or_alone};
use crate::subject::Subject;

/// A budget below this makes waves smaller in proportion, since each step may give rows.
const AMPLE_MEMORY: usize = 512 << 20;

pub(super) struct Tallying {
    pub subject: Arc<dyn Subject>,
    pub table: Table,
    pub min_p: f64,
    pub context: Context,
    top: Option<usize>,
    steps: u64,
}

/// The rows of [`Report::Counts`] or [`Report::First`].
pub(crate) fn tallied(
    subject: Arc<dyn Subject>,
    selection: Selection,
    options: &MatchOptions,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    let flag = options.report.flag();
    refuse_if_filtered(subject.stream(), &format!("{flag} has no distribution to give"))?;
    if matches!(options.plan, Plan::Btree | Plan::Bitmap) {
        return Err(Error::invalid(format!("{flag} uses no index")).fix("leave out --plan"));
    }
    let (table, steps) = (compile::table(subject.pattern(), options)?, selection.steps());
    let explanation = Explanation::described(Plan::Scan, format!("forward, {} states", table.nodes()), steps);
    let (min_p, buckets) = (options.checked_min_p()?, options.buckets(subject.stream().clock())?);
    let job = Arc::new(Tallying { subject, table, min_p, context: context.clone(), top: options.top, steps });
    let rows = if options.report == Report::First {
        first::rows(job, selection)
    } else {
        counts::rows(job, selection, buckets)
    };
    Ok((rows, explanation))
}

impl Tallying {
    /// The rows of each task, or the top ones of all. `run` is told how many tasks share the memory budget.
    pub fn rows<R: Send + 'static>(
        self: Arc<Self>,
        tasks: impl Iterator<Item = Result<Range<u64>>> + Send + 'static,
        run: impl Fn(&Self, Range<u64>, usize) -> Result<Vec<R>> + Send + Sync + 'static,
        p_of: fn(&R) -> f64,
    ) -> impl Iterator<Item = Result<Vec<R>>> + Send {
        let (context, top, steps) = (self.context.clone(), self.top, self.steps);
        let announcer = context.clone();
        let tasks = iter::once_with(move || {
            announcer.stage("Following every path", Some(steps));
            tasks
        });
        let weight = AMPLE_MEMORY.div_ceil(context.memory()) as u64;
        let cost = move |task: &Range<u64>| (task.end - task.start) * weight;
        let run = move |(): &mut (), task: &Range<u64>, sharers| {
            let rows = run(&self, task.clone(), sharers)?;
            self.context.progress(task.end - task.start).map(|()| rows)
        };
        let parts = batched(in_order_or_alone(tasks.flatten(), cost, run, context.clone()));
        ranked(parts, top.map(|count| (count, Arc::default())), p_of, context)
    }

    /// Stops a task that has been cancelled, or has outgrown its share of memory.
    #[inline]
    pub fn check<R>(&self, tally: &Tally, rows: &[R], sharers: usize) -> Result<()> {
        self.context.check_cancelled()?;
        self.context.afford((tally.bytes() + size_of_val(rows)) * sharers, "one entity's distribution")
    }
}
