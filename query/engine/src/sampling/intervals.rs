//! Numbers of paths as rows of probabilities, each with its confidence interval.

use std::sync::Arc;

use markhive_types::{Context, Result};

use super::hits::{Hits, Measure};
use crate::MarkovStream;
use crate::columns::{Column, entity_column, number_column, time_column};
use crate::matching::{count_columns, first_columns, tidy};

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

    pub fn columns(&self, rows: &[Row]) -> Vec<Column> {
        let (stream, clock) = (&self.stream, self.stream.clock());
        let time = |name| time_column(name, rows.iter().map(|row| row.time.unwrap_or(0)), clock);
        let p = |name| number_column(name, rows.iter().map(|row| row.p));
        let mut all = vec![entity_column(rows.iter().map(|row| row.entity), stream.entities())];
        all.extend(match self.measure {
            Measure::Steps => vec![time("time"), p("p")],
            Measure::First => first_columns(rows.iter().map(|row| (row.time, row.p, row.edge)), stream, true),
            Measure::Any => {
                let end = time_column("end", rows.iter().map(|row| row.edge), clock);
                vec![time("start"), end, p("p_any"), number_column("expected", rows.iter().map(|row| row.expected))]
            }
            Measure::Counts => {
                count_columns(rows.iter().map(|row| (row.time.unwrap_or(0)..row.edge, row.count as i64, row.p)), clock)
            }
        });
        for (name, z) in [("p_low", -Z), ("p_high", Z)] {
            all.push(number_column(name, rows.iter().map(|row| tidy(wilson(row.share, self.samples as f64, z)))));
        }
        all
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
