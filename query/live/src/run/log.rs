//! The steps that a watch takes. Its results depend on these and on the rows, and on nothing else.

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{row_bytes, saved};

/// A lane is a source's place among those of its watch. Archives keep these, so add new ones only at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    Rows {
        lane: usize,
        count: u64,
    },
    /// No row that is earlier is waited for.
    Tick {
        lane: usize,
        time: i64,
    },
    Open(usize),
    Close(usize),
    Lateness(i64),
    /// Closes what is open. Any later rows begin afresh.
    End,
}

pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;
/// Takes a step, with its rows if it has any.
pub type Player<'a> = &'a mut dyn FnMut(Step, Option<&RecordBatch>) -> Result<()>;

/// Adds a step, as a part of the last one if that comes to the same.
pub fn add_step(steps: &mut Vec<Step>, step: Step) {
    match (steps.last_mut(), step) {
        (Some(Step::Rows { lane, count }), Step::Rows { lane: same, count: more }) if *lane == same => *count += more,
        (Some(Step::Tick { lane, time }), Step::Tick { lane: same, time: later }) if *lane == same => {
            *time = later.max(*time);
        }
        _ => steps.push(step),
    }
}

/// Steps and their rows, in memory.
#[derive(Default)]
pub struct Log {
    pub steps: Vec<Step>,
    /// For each lane that has had any.
    pub rows: Vec<Vec<RecordBatch>>,
    row_bytes: usize,
}

impl Log {
    pub fn add(&mut self, step: Step, rows: Option<&RecordBatch>) -> Result<()> {
        add_step(&mut self.steps, step);
        let (Step::Rows { lane, .. }, Some(rows)) = (step, rows) else { return Ok(()) };
        self.rows.resize_with(self.rows.len().max(lane + 1), Vec::new);
        self.row_bytes += row_bytes(rows);
        add_rows(&mut self.rows[lane], rows)
    }

    pub fn bytes(&self) -> usize {
        self.row_bytes + size_of_val(&self.steps[..])
    }

    pub fn play(&self, lanes: usize, player: Player) -> Result<()> {
        let rows = |lane| Box::new(self.rows.get(lane).into_iter().flatten().cloned().map(Ok)) as Batches;
        play(self.steps.iter().copied().map(Ok), (0..lanes).map(rows).collect(), player)
    }
}

/// Joins tiny batches as they come, since each takes far more memory than its rows do.
pub fn add_rows(batches: &mut Vec<RecordBatch>, rows: &RecordBatch) -> Result<()> {
    const TINY: usize = 64;
    batches.push(rows.clone());
    let is_tiny = |batch: &RecordBatch| batch.num_rows() < TINY && batch.schema_ref() == rows.schema_ref();
    if let Some(first) = batches.len().checked_sub(TINY).filter(|&first| batches[first..].iter().all(is_tiny)) {
        let joined = concat_batches(rows.schema_ref(), &batches.split_off(first)).map_err(Error::limit)?;
        batches.push(joined);
    }
    Ok(())
}

/// Gives the steps to `player`, each with its share of its lane's rows. One may be given in several parts.
pub fn play(steps: impl Iterator<Item = Result<Step>>, mut lanes: Vec<Batches>, player: Player) -> Result<()> {
    let mut begun: Vec<Option<RecordBatch>> = vec![None; lanes.len()];
    for step in steps {
        let step = step?;
        let Step::Rows { lane, mut count } = step else {
            player(step, None)?;
            continue;
        };
        while count > 0 {
            let next = begun.get_mut(lane).ok_or_else(saved::damaged)?.take().map(Ok).or_else(|| lanes[lane].next());
            let batch = next.ok_or_else(saved::damaged)??;
            let taken = count.min(batch.num_rows() as u64) as usize;
            if taken > 0 {
                player(Step::Rows { lane, count: taken as u64 }, Some(&batch.slice(0, taken)))?;
            }
            begun[lane] = (taken < batch.num_rows()).then(|| batch.slice(taken, batch.num_rows() - taken));
            count -= taken as u64;
        }
    }
    Ok(())
}
