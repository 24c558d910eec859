//! Rows of `entity,other,start,end,p_any,expected`, the likeliest first.

use std::ops::Range;
use std::sync::Arc;

use arrow::datatypes::Schema;
use markhive_markov::Routes;
use markhive_types::time::Buckets;
use markhive_types::{Context, Error, Result};

use super::Join;
use super::overlaps::Overlaps;
use super::partners::Partner;
use super::rows::{Row, to_rows};
use super::timeline::Timeline;
use super::walk::{Walk, Walkers};
use crate::matching::{Bar, LEAST_P, SLACK, Selection, schema};
use crate::narrowing::Narrowing;
use crate::parallel::in_order;
use crate::{Explanation, MarkovStream, MatchOptions, Per, Rows, columns};

struct Pairs {
    join: Join,
    forward: Routes,
    /// The selected steps of each entity.
    selected: Vec<Range<u64>>,
    /// If a pair is listed once for both its orders: by entity, whether the options let it come first.
    may_lead: Option<Vec<bool>>,
    buckets: Option<Buckets>,
    min_p: f64,
    top: Option<usize>,
}

pub(crate) fn pairs(
    stream: &Arc<MarkovStream>,
    pattern: &str,
    options: &MatchOptions,
    narrowing: &Narrowing,
    context: &Context,
) -> Result<(Rows, Explanation)> {
    if !options.joins.is_empty() {
        return Err(Error::invalid("--pairs has one partner, which it calls `other`").fix("leave out --join"));
    }
    let other = Partner { name: "other".to_owned(), stream: stream.clone(), entity: None };
    let join = Join::new(stream, vec![other], pattern, options, context)?;
    let entities = stream.entities().iter().len();
    if entities < 2 {
        return Err(Error::invalid(format!("`{}` has fewer than two entities, and so no pairs", stream.name())));
    }
    let selection = Selection::new(stream, &options.entities, narrowing)?;
    let (explanation, mut selected) = (join.explain(&selection), vec![0..0; entities]);
    for own in selection.by_entity(stream.clone()) {
        selected[stream.entity_at(own.start)] = own.clone();
    }
    let mut may_lead = vec![options.entities.is_empty(); entities];
    options.entities.iter().filter_map(|name| stream.find_entity(name)).for_each(|entity| may_lead[entity] = true);
    let pairs = Pairs {
        forward: join.forward(options)?,
        may_lead: join.pattern.is_symmetric().then_some(may_lead),
        buckets: options.buckets(stream.clock())?,
        min_p: options.checked_min_p()?.max(narrowing.min_p).max(LEAST_P),
        top: options.top,
        join,
        selected,
    };
    let mut fields = schema(columns::name_field("entity"), stream.clock(), Some(Per::All)).fields().to_vec();
    fields.insert(1, columns::name_field("other").into());
    let parts = std::iter::once_with(move || pairs.rows());
    Ok((to_rows(Arc::new(Schema::new(fields)), stream.clone(), parts), explanation))
}

impl Pairs {
    fn rows(&self) -> Result<Vec<Row>> {
        let (stream, context) = (&*self.join.streams[0], &self.join.context);
        self.check_some_share_a_time()?;
        let is_subject: Vec<_> = self.selected.iter().map(|own| !own.is_empty() && self.top != Some(0)).collect();
        let is_wanted = |subject, other| self.is_wanted(subject, other);
        let overlaps = Overlaps { stream, is_subject: &is_subject, is_wanted: &is_wanted, context };
        let mut pairs = overlaps.pairs(&self.join.needs)?;
        pairs.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));

        let (bar, mut rows) = (Bar::default(), Vec::new());
        let least = || bar.get().max(self.min_p);
        let tasks = pairs.into_iter().take_while(|&(_, bound)| bound >= least() * (1.0 - SLACK));
        let cost =
            |&[subject, _]: &[u32; 2]| self.selected[subject as usize].end - self.selected[subject as usize].start;
        let run = |walkers: &mut Walkers, pair: [u32; 2]| self.rows_of(pair, least(), walkers);
        let keep_best = |rows: &mut Vec<Row>, count| {
            rows.sort_unstable_by_key(|row| (row.entities, row.times));
            bar.keep_best(rows, count, Row::p);
        };
        for part in in_order(tasks.map(|(pair, _)| Ok(pair)), cost, run, context.clone()) {
            rows.extend(part?);
            context.afford(size_of_val(rows.as_slice()), "--pairs with so many rows")?;
            if let Some(count) = self.top.filter(|&count| rows.len() / if bar.get() > 0.0 { 2 } else { 1 } >= count) {
                keep_best(&mut rows, count);
            }
        }
        keep_best(&mut rows, self.top.unwrap_or(usize::MAX));
        Ok(rows)
    }

    fn is_wanted(&self, subject: usize, other: usize) -> bool {
        subject < other || (subject > other && self.may_lead.as_ref().is_none_or(|may_lead| !may_lead[other]))
    }

    fn rows_of(&self, pair: [u32; 2], least: f64, walkers: &mut Walkers) -> Result<Vec<Row>> {
        let (join, entities) = (&self.join, pair.map(|entity| entity as usize));
        let timeline = Timeline::new(&join.streams, &entities, &join.context)?;
        let (mut walk, mut rows) = (Walk::new(join, &timeline, walkers), Vec::new());
        for bucket in join.streams[0].buckets(self.selected[entities[0]].clone(), self.buckets) {
            let bucket = bucket?;
            let numbers = walk.bucket(&self.forward, &bucket.positions, least)?;
            rows.extend(numbers.map(|numbers| Row { entities: pair, ..Row::of_bucket(&bucket, numbers) }));
        }
        Ok(rows)
    }

    fn check_some_share_a_time(&self) -> Result<()> {
        let Join { streams, context, .. } = &self.join;
        let span = |entity| {
            let steps = streams[0].entity_steps(entity);
            Ok((streams[0].time_at(steps.start)?, streams[0].time_at(steps.end - 1)?, entity))
        };
        let mut spans = (0..self.selected.len()).map(span).collect::<Result<Vec<_>>>()?;
        spans.sort_unstable();
        for (place, &(_, last, entity)) in spans.iter().enumerate() {
            for &(.., other) in spans[place + 1..].iter().take_while(|&&(first, ..)| first <= last) {
                if !Timeline::new(streams, &[entity, other], context)?.is_empty() {
                    return Ok(());
                }
            }
        }
        Err(self.join.no_shared_time(&[0, 1])?)
    }
}
