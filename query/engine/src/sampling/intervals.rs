//! Numbers of paths as rows of probabilities, each with its confidence interval.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use markhive_types::{Context, Result};

use super::hits::{Hits, Measure};
use crate::matching::tidy;
use crate::{MarkovStream, columns};

/// The normal distribution's 97.5% quantile.
const Z: f64 = 1.959_963_984_540_054;

/// Each measure has columns for only some of the fields.
#[derive(Clone, Copy, Default)]
pub struct Row {
    entity: u32,
    /// A step's time or a bucket's start. `None` is for never.
    time: Option<i64>,
    /// A bucket's end, or a run's start.
    edge: i64,
    count: usize,
    pub p: f64,
    /// Before rounding.
    share: f64,
    expected: f64,
}

pub struct Estimates {
    pub stream: Arc<MarkovStream>,
    pub measure: Measure,
    pub samples: usize,
    pub min_p: f64,
    pub context: Context,
}

impl Estimates {
    /// One entity's rows.
    pub fn rows(&self, hits: Hits) -> Result<Vec<Row>> {
        let found = hits.at_step.iter().filter(|&&paths| paths > 0).count() + hits.by_count.len();
        let most = found + hits.stretch.buckets.len();
        self.context.afford(most * size_of::<Row>(), "an estimate over so many steps of one entity")?;
        let mut rows = if self.measure.has_buckets() { self.bucket_rows(hits) } else { self.step_rows(&hits)? };
        rows.retain(|row| row.p >= self.min_p || row.time.is_none());
        Ok(rows)
    }

    fn row(&self, entity: usize, time: Option<i64>, edge: i64, paths: usize) -> Row {
        let share = paths as f64 / self.samples as f64;
        Row { entity: entity as u32, time, edge, p: tidy(share), share, ..Row::default() }
    }

    fn step_rows(&self, hits: &Hits) -> Result<Vec<Row>> {
        let (stream, positions) = (&self.stream, &hits.stretch.positions);
        let (entity, mut at_step, mut rows) = (stream.entity_at(positions.start), hits.at_step.iter(), Vec::new());
        for part in stream.clone().by_run(positions.clone()) {
            let (run_start, mut matched) = (stream.time_at(stream.run_at(part.start).start)?, 0);
            for window in stream.windows(part) {
                let times = stream.times(&window)?;
                for (offset, &paths) in window.steps.zip(&mut at_step).filter(|&(_, &paths)| paths > 0) {
                    rows.push(self.row(entity, Some(times.get(offset)), run_start, paths as usize));
                    matched += paths as usize;
                }
            }
            if self.measure == Measure::First {
                rows.push(self.row(entity, None, run_start, self.samples - matched));
            }
        }
        Ok(rows)
    }

    fn bucket_rows(&self, hits: Hits) -> Vec<Row> {
        let counts = hits.by_count.into_iter().map(|((bucket, count), paths)| (bucket, count, paths as usize));
        let mut counts: Vec<_> = counts.collect();
        counts.sort_unstable();
        let (mut rest, mut rows) = (counts.as_slice(), Vec::new());
        for (place, bucket) in hits.stretch.buckets.iter().enumerate() {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|&(bucket, ..)| bucket == place));
            let row = |paths| self.row(bucket.entity, Some(bucket.times.start), bucket.times.end, paths);
            let matched: usize = own.iter().map(|&(.., paths)| paths).sum();
            if self.measure == Measure::Any {
                let matches: usize = own.iter().map(|&(_, count, paths)| count * paths).sum();
                rows.push(Row { expected: tidy(matches as f64 / self.samples as f64), ..row(matched) });
            } else {
                rows.extend((matched < self.samples).then(|| row(self.samples - matched)));
                rows.extend(own.iter().map(|&(_, count, paths)| Row { count, ..row(paths) }));
            }
        }
        rows
    }

    pub fn schema(&self) -> SchemaRef {
        self.batch(&[]).schema()
    }

    pub fn batch(&self, rows: &[Row]) -> RecordBatch {
        let (stream, clock) = (&self.stream, self.stream.clock());
        let times = |name, value: fn(&Row) -> i64| {
            (columns::time_field(name, clock), columns::times(rows.iter().map(value).collect(), clock))
        };
        let numbers = |name, value: &dyn Fn(&Row) -> f64| {
            (columns::number_field(name), columns::numbers(rows.iter().map(value).collect()))
        };
        let time = |name| times(name, |row| row.time.unwrap_or(0));
        let (edge, p) = (|name| times(name, |row| row.edge), |name| numbers(name, &|row| row.p));
        let entities = columns::names(rows.iter().map(|row| row.entity).collect(), stream.entities());
        let mut all = vec![(columns::name_field("entity"), entities)];
        match self.measure {
            Measure::Steps => all.extend([time("time"), p("p")]),
            Measure::First => {
                let ((field, all_times), never) = (time("time"), rows.iter().map(|row| Some(row.time.is_none())));
                let all_times = nullif(&all_times, &never.collect()).expect("the lengths are equal");
                all.extend([(field.with_nullable(true), all_times), p("p")]);
                all.extend((stream.runs() > stream.entities().iter().len() as u64).then(|| edge("run_start")));
            }
            Measure::Any => {
                all.extend([time("start"), edge("end"), p("p_any"), numbers("expected", &|row| row.expected)])
            }
            Measure::Counts => {
                let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.count as i64)));
                all.extend([time("start"), edge("end"), (Field::new("count", DataType::Int64, false), counts), p("p")]);
            }
        }
        for (name, z) in [("p_low", -Z), ("p_high", Z)] {
            all.push(numbers(name, &|row| tidy(wilson(row.share, self.samples as f64, z))));
        }
        let (fields, all): (Vec<_>, _) = all.into_iter().unzip();
        columns::batch(&Arc::new(Schema::new(fields)), all)
    }
}

/// The end of Wilson's score interval that lies on the side of `z`.
fn wilson(share: f64, samples: f64, z: f64) -> f64 {
    if share == 0.0 && z < 0.0 {
        return 0.0;
    }
    let spread = (share * (1.0 - share) * samples + z * z / 4.0).sqrt();
    (share * samples + z * z / 2.0 + z * spread) / (samples + z * z)
}
