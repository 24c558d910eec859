//! The operator of a live `MATCH_RECOGNIZE`.
//!
//! Each call searches again the partitions that have new rows or have run out of time, from their first undecided row.

use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::ScalarBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type, SchemaRef};
use markhive_rows::{Decision, Matches, Output, RowsPerMatch, Standing};
use markhive_types::{Error, Result};

use super::strands::{Gathering, Strands};
use crate::pool::{Pool, are_loose};
use crate::{AFTER_ROWS, Emit, Events, KeyTable, Operator, saved, take_rows};

/// A compiled clause.
pub trait Clause: Send {
    /// Searches `rows`, in which a partition begins at each of `starts`, and moves the standings on. `earliest` is the
    /// least time of rows to come, or `None` if there will be none.
    fn search(
        &mut self,
        rows: &RecordBatch,
        starts: &[usize],
        standings: &mut [Standing],
        earliest: Option<i64>,
    ) -> Result<Measured<'_>>;
}

/// What a search found.
pub struct Measured<'a> {
    pub matches: &'a Matches,
    pub decisions: &'a [Decision],
    /// One for each row of the matches' [`Output`], if it has any. With one row per match, the keys are not in them.
    pub rows: Option<RecordBatch>,
    /// By row, when an attempt that starts there runs out of time, if time can decide it.
    pub deadlines: Option<ScalarBuffer<i64>>,
}

/// What the search must be given of the input.
pub struct Retention {
    pub keys: Vec<usize>,
    /// The columns of the rows that it searches.
    pub columns: Vec<usize>,
    /// The place of the time among those.
    pub time: usize,
    /// How many rows before a match it may read.
    pub lookback: usize,
    /// Whether it can tell that a partition has had rows which are no longer held.
    pub remembers_keys: bool,
}

pub struct Recognition {
    clause: Box<dyn Clause>,
    retention: Retention,
    rows_per_match: RowsPerMatch,
    schema: SchemaRef,
    keys: KeyTable,
    pool: Pool,
    strands: Strands,
    now: i64,
}

/// A row of the output, and what orders it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Report {
    place: (i64, u64),
    /// The pool's number of the row at which its attempt began.
    arrival: u32,
    row: u32,
    key: u32,
    start: i64,
}

impl Recognition {
    /// `schema` is that of the results: the keys, with one row per match, and then [`Measured::rows`].
    pub fn new(
        clause: Box<dyn Clause>,
        retention: Retention,
        rows_per_match: RowsPerMatch,
        (input, schema): (&SchemaRef, SchemaRef),
    ) -> Result<Self> {
        let types: Vec<_> = retention.keys.iter().map(|&key| input.field(key).data_type().clone()).collect();
        let pool = Pool::new(Arc::new(input.project(&retention.columns).map_err(Error::invalid)?));
        let (keys, strands) = (KeyTable::new(&types)?, Strands::default());
        Ok(Self { clause, retention, rows_per_match, schema, keys, pool, strands, now: i64::MIN })
    }

    /// `new` are the pool's last rows.
    fn search(&mut self, new: Option<&Events>, is_last: bool, emit: Emit) -> Result<()> {
        let before = self.strands.gather();
        if before.keys.is_empty() {
            return Ok(());
        }
        let (rows, mut after) = (self.pool.gather(before.rows.iter().copied())?, before.standings.clone());
        let measured = self.clause.search(&rows, &before.starts, &mut after, (!is_last).then_some(self.now))?;
        if let Some(shown) = &measured.rows {
            let first_new = self.pool.end() - new.map_or(0, Events::len) as u32;
            let place_of = |Decision { row, deadline }| {
                let Some(row) = row else { return (self.now, AFTER_ROWS) };
                let read = before.rows[row as usize].checked_sub(first_new).zip(new);
                let read = read.map(|(row, new)| new.place(row as usize));
                read.max(deadline.map(|deadline| (deadline, AFTER_ROWS))).unwrap_or((self.now, AFTER_ROWS))
            };
            let times = cast(rows.column(self.retention.time), &DataType::Int64).map_err(Error::invalid)?;
            let times = times.as_primitive::<Int64Type>().values();
            let reports = reports(&measured, self.rows_per_match, (&before, &after), times, place_of);
            if !reports.is_empty() {
                let keys = (self.rows_per_match == RowsPerMatch::One).then_some(&self.keys);
                emit(events(&reports, shown, keys, &self.schema)?)?;
            }
        }
        for ((&key, &start), mut standing) in before.keys.iter().zip(&before.starts).zip(after) {
            let strand = &mut self.strands.all[key as usize];
            let waiting = (standing.next < strand.rows).then_some(start + standing.next as usize);
            let dropped = standing.next.saturating_sub(self.retention.lookback.min(u32::MAX as usize) as u32);
            standing.shift(dropped);
            strand.rows -= dropped;
            let is_idle = strand.rows == 0 && !self.retention.remembers_keys;
            strand.standing = if is_idle { Standing::default() } else { standing };
            self.strands.set_deadline(key, measured.deadlines.as_ref().zip(waiting).map(|(all, row)| all[row]));
        }
        Ok(())
    }

    /// Idle keys are freed only now and then, since most are soon back.
    fn tidy(&mut self) -> Result<()> {
        if are_loose(std::slice::from_ref(&self.pool), self.strands.bytes()) {
            self.strands.compact(&mut self.pool)?;
            if !self.retention.remembers_keys {
                let idle = (0..).zip(&self.strands.all).filter(|(_, strand)| strand.rows == 0);
                idle.for_each(|(key, _)| self.keys.free(key));
            }
        }
        Ok(())
    }
}

/// The rows of the output that this search has settled, in the order in which they became certain.
fn reports(
    measured: &Measured,
    shape: RowsPerMatch,
    (before, after): (&Gathering, &[Standing]),
    times: &[i64],
    place_of: impl Fn(Decision) -> (i64, u64),
) -> Vec<Report> {
    let output = Output::new(measured.matches, shape);
    let (owners, mut partition, mut reports) = (output.owners(), 0, Vec::with_capacity(output.len()));
    for (at, &shown) in output.rows().iter().enumerate() {
        let first = owners.get(at).map_or(shown as usize, |owner| measured.matches.rows(owner).start);
        while before.starts.get(partition + 1).is_some_and(|&next| next <= first) {
            partition += 1;
        }
        let (was, offset) = (before.standings[partition], (first - before.starts[partition]) as u32);
        if owners.get(at).is_some() || (was.next.max(was.covered)..after[partition].next).contains(&offset) {
            let (place, key) = (place_of(measured.decisions[first]), before.keys[partition]);
            reports.push(Report { place, arrival: before.rows[first], row: at as u32, key, start: times[first] });
        }
    }
    reports.sort_unstable();
    reports
}

fn events(reports: &[Report], shown: &RecordBatch, keys: Option<&KeyTable>, schema: &SchemaRef) -> Result<Events> {
    let pick = |field: fn(&Report) -> u32| reports.iter().map(field).collect::<Vec<_>>();
    let mut columns = keys.map_or(Ok(Vec::new()), |keys| keys.columns(&pick(|report| report.key)))?;
    columns.extend_from_slice(take_rows(shown, &pick(|report| report.row))?.columns());
    let options = RecordBatchOptions::new().with_row_count(Some(reports.len()));
    Ok(Events {
        rows: RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)?,
        times: reports.iter().map(|report| report.place.0).collect(),
        starts: reports.iter().map(|report| report.start.min(report.place.0)).collect(),
        turns: reports.iter().map(|report| report.place.1).collect(),
    })
}

impl Operator for Recognition {
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()> {
        let new = inputs.first().filter(|events| !events.is_empty());
        if let Some(Events { rows, .. }) = new {
            let pick =
                |columns: &[usize]| columns.iter().map(|&column| rows.column(column).clone()).collect::<Vec<_>>();
            let keys = self.keys.ids(&pick(&self.retention.keys), rows.num_rows())?;
            self.pool.push(pick(&self.retention.columns), rows.num_rows())?;
            self.strands.extend(&keys, self.keys.slots());
        }
        self.now = now;
        self.strands.touch_expired(now);
        self.search(new, false, emit)?;
        self.tidy()
    }

    fn next_timer(&self) -> Option<i64> {
        self.strands.next_timer().map(|deadline| deadline.saturating_add(1))
    }

    fn finish(&mut self, emit: Emit) -> Result<()> {
        self.strands.touch_all();
        self.search(None, true, emit)
    }

    fn bytes(&self) -> usize {
        self.keys.bytes() + self.pool.bytes() + self.strands.bytes()
    }

    fn save(&self) -> Result<Vec<u8>> {
        saved::encode(&(&self.keys, &self.pool, &self.strands, self.now))
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        let (keys, pool);
        (keys, pool, self.strands, self.now) = saved::decode(saved)?;
        self.keys.restore(keys)?;
        self.pool.restore(pool)
    }
}
