//! The likeliest path through each run of a stream.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::datatypes::{Schema, SchemaRef};
use markhive_markov::BestPath;
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use crate::filtered::refuse_if_filtered;
use crate::stream::MarkovStream;
use crate::{Rows, columns};

const BATCH_ROWS: u64 = 1 << 16;

/// `entity,time,state`: for each run, the one path that is likeliest as a whole.
///
/// That path is often unlikely, so counts that are read off it are not the stream's expected counts.
pub fn best_path(stream: &Arc<MarkovStream>, context: &Context) -> Rows {
    let time = columns::time_field("time", stream.clock());
    let schema = Arc::new(Schema::new(vec![columns::name_field("entity"), time, columns::name_field("state")]));
    let mut decoder = Decoder {
        stream: stream.clone(),
        context: context.clone(),
        schema: schema.clone(),
        states: StringArray::from_iter_values(stream.states().list()),
        search: BestPath::default(),
        path: Vec::new().into_iter(),
    };
    Rows::new(schema, pieces(0..stream.steps()).map(move |positions| decoder.batch(positions)))
        .provided(refuse_if_filtered(stream, "it has no best path"))
}

fn pieces(positions: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = positions.end;
    positions.step_by(BATCH_ROWS as usize).map(move |first| first..end.min(first + BATCH_ROWS))
}

struct Decoder {
    stream: Arc<MarkovStream>,
    context: Context,
    schema: SchemaRef,
    states: StringArray,
    search: BestPath,
    /// What is left of the current run's path.
    path: std::vec::IntoIter<StateId>,
}

impl Decoder {
    fn batch(&mut self, positions: Range<u64>) -> Result<RecordBatch> {
        let stream = self.stream.clone();
        if positions.start == 0 {
            self.context.stage("Finding the best path", Some(stream.steps()));
        }
        let (mut entities, mut times, mut states) = (Vec::new(), Vec::new(), Vec::new());
        let mut position = positions.start;
        while position < positions.end {
            if self.path.as_slice().is_empty() {
                self.path = self.decode(stream.run_at(position))?.into_iter();
            }
            let steps = self.path.len().min((positions.end - position) as usize);
            states.extend(self.path.by_ref().take(steps).map(u32::from));
            entities.extend(iter::repeat_n(stream.entity_at(position) as u32, steps));
            position += steps as u64;
        }
        for window in stream.windows(positions) {
            let block = stream.times(&window)?;
            times.extend(window.steps.map(|offset| block.get(offset)));
        }
        let (entities, states) = (columns::names(entities, stream.entities()), columns::names(states, &self.states));
        Ok(columns::batch(&self.schema, vec![entities, columns::times(times, stream.clock()), states]))
    }

    fn decode(&mut self, run: Range<u64>) -> Result<Vec<StateId>> {
        for positions in pieces(run) {
            self.stream.read_steps(positions.clone(), |_, _, step| {
                self.search.push(step);
                self.context.afford(self.search.bytes(), "the best path through so long a run")
            })?;
            self.context.progress(positions.end - positions.start)?;
        }
        Ok(self.search.finish())
    }
}
