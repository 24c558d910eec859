//! What the jobs with buckets share: their options, their tasks and their first columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::Field;
use markhive_markov::Search;
use markhive_types::time::Buckets;
use markhive_types::{Context, Result};

use super::SummaryOptions;
use super::lead_in::LeadIn;
use super::output::batched;
use super::sets::Sets;
use super::unit::Unit;
use crate::filtered::refuse_if_filtered;
use crate::matching::{self, Selection};
use crate::narrowing::Narrowing;
use crate::parallel::in_order_or_alone;
use crate::scope::Bucket;
use crate::write::resolve_groups;
use crate::{MarkovStream, MatchOptions, Per, Rows, columns};

/// What each set adds to the cost of a task, in steps. Its rows are wide.
const ROW_COST: u64 = 16;

/// A planned job.
pub struct Survey {
    pub sets: Arc<Sets>,
    pub unit: Unit,
    stream: Arc<MarkovStream>,
    selection: Selection,
    buckets: Option<Buckets>,
    lead_in: Option<LeadIn>,
    context: Context,
}

/// One bucket's part of it.
pub struct Task<'a> {
    pub stream: &'a MarkovStream,
    pub sets: &'a Sets,
    pub positions: Range<u64>,
    pub context: &'a Context,
    pub after: Option<&'a Search>,
    /// How many tasks share the memory budget.
    pub sharers: usize,
}

/// A row's entity, and its bucket's start and end.
type Place = (u32, i64, i64);

impl Survey {
    pub fn new(
        stream: &Arc<MarkovStream>,
        options: &SummaryOptions,
        narrowing: Narrowing,
        context: &Context,
    ) -> Result<Self> {
        refuse_if_filtered(stream, "it has no bouts or moves to count")?;
        let groups = resolve_groups(stream.groups(), &options.groups, stream.states())?;
        let with_groups = MatchOptions { groups: options.groups.clone(), ..MatchOptions::default() };
        let lead_in = |pattern| LeadIn::new(matching::parse(stream, pattern, &with_groups)?);
        Ok(Self {
            sets: Arc::new(Sets::new(stream.states(), &groups, &options.states)?),
            unit: Unit::parse(options.unit.as_deref(), stream.clock())?,
            stream: stream.clone(),
            selection: options.scope.select(stream, narrowing)?,
            buckets: Per::buckets(options.per, options.origin.as_deref(), stream.clock())?,
            lead_in: options.after.as_deref().map(lead_in).transpose()?,
            context: context.clone(),
        })
    }

    /// `entity,start,end` and then `fields`, which `arrays` makes of the rows that `find` gives for each bucket.
    pub fn rows<Row: Send + 'static>(
        self,
        fields: impl IntoIterator<Item = Field>,
        find: impl Fn(Task) -> Result<Vec<Row>> + Send + Sync + 'static,
        arrays: impl Fn(&[&Row]) -> Vec<ArrayRef> + Send + 'static,
    ) -> Rows {
        let (stream, clock, context) = (self.stream.clone(), self.stream.clock(), self.context.clone());
        let (steps, rows_cost) = (self.selection.steps(), ROW_COST * self.sets.members.len() as u64);
        let run = {
            let (stream, sets, context) = (stream.clone(), self.sets.clone(), context.clone());
            move |(): &mut (), (bucket, after): &(Bucket, Option<Search>), sharers: usize| {
                let (positions, after) = (bucket.positions.clone(), after.as_ref());
                let rows = find(Task { stream: &stream, sets: &sets, positions, context: &context, after, sharers })?;
                let place = (bucket.entity as u32, bucket.times.start, bucket.times.end);
                Ok(rows.into_iter().map(|row| (place, row)).collect())
            }
        };
        let cost = move |(bucket, after): &(Bucket, Option<Search>)| {
            bucket.positions.end - bucket.positions.start
                + rows_cost
                + after.as_ref().map_or(0, Search::bytes) as u64 / 8
        };
        let found = in_order_or_alone(self.tasks(), cost, run, context.clone());
        let arrays = move |rows: &[(Place, Row)]| {
            let mut all = vec![
                columns::names(rows.iter().map(|(place, _)| place.0).collect(), stream.entities()),
                columns::times(rows.iter().map(|(place, _)| place.1).collect(), clock),
                columns::times(rows.iter().map(|(place, _)| place.2).collect(), clock),
            ];
            all.extend(arrays(&rows.iter().map(|(_, row)| row).collect::<Vec<_>>()));
            all
        };
        let place =
            [columns::name_field("entity"), columns::time_field("start", clock), columns::time_field("end", clock)];
        batched(place.into_iter().chain(fields).collect(), found, arrays, steps, &context)
    }

    fn tasks(self) -> impl Iterator<Item = Result<(Bucket, Option<Search>)>> {
        let Self { stream, selection, buckets, mut lead_in, context, .. } = self;
        let (mut ranges, mut left) = (selection.0.into_iter(), 0..0);
        std::iter::from_fn(move || {
            if left.is_empty() {
                left = ranges.next()?;
            }
            let bucket = stream.buckets(left.clone(), buckets).next()?;
            left.start = bucket.as_ref().map_or(left.end, |bucket| bucket.positions.end);
            Some(bucket.and_then(|bucket| {
                let after = lead_in.as_mut().map(|lead_in| lead_in.up_to(&stream, bucket.positions.start, &context));
                Ok((bucket, after.transpose()?))
            }))
        })
    }
}

impl Task<'_> {
    pub fn afford(&self, bytes: usize, what: &str) -> Result<()> {
        self.context.afford(bytes.saturating_mul(self.sharers), what)
    }
}
