//! The entities to choose a timeline from.

use std::iter;
use std::sync::Arc;

use arrow::array::{Array, Int64Array};
use arrow::datatypes::{DataType, Field};
use markhive_types::{Context, Result};

use crate::{MarkovStream, Rows, columns};

/// Small, since a caller seldom wants more than the first few.
const BATCH: usize = 256;

struct Extent {
    entity: usize,
    times: [i64; 2],
    steps: i64,
}

/// `entity,start,end,steps` for each entity whose name contains `text`, in any letter case, and first for the one of
/// just that name. `end` is the last step's time.
pub fn entity_extents(stream: &Arc<MarkovStream>, text: &str, context: &Context) -> Rows {
    let (exact, text, own) = (stream.find_entity(text), text.to_lowercase(), stream.clone());
    let is_alike = move |&entity: &usize| own.entities().value(entity).to_lowercase().contains(&text);
    let others = (0..stream.entities().len()).filter(move |&entity| Some(entity) != exact).filter(is_alike);
    let (mut chosen, own, context) = (exact.into_iter().chain(others), stream.clone(), context.clone());
    let parts = iter::from_fn(move || {
        let part = chosen.by_ref().take(BATCH).map(|entity| extent(&own, entity)).collect::<Result<Vec<_>>>();
        context.check_cancelled().and(part).map(|part| (!part.is_empty()).then_some(part)).transpose()
    });
    let stream = stream.clone();
    columns::rows(parts, move |rows: &[Extent]| {
        let steps = Int64Array::from_iter_values(rows.iter().map(|row| row.steps));
        vec![
            columns::few_names("entity", rows.iter().map(|row| Some(stream.entities().value(row.entity)))),
            columns::time_column("start", rows.iter().map(|row| row.times[0]), stream.clock()),
            columns::time_column("end", rows.iter().map(|row| row.times[1]), stream.clock()),
            (Field::new("steps", DataType::Int64, false), Arc::new(steps)),
        ]
    })
}

fn extent(stream: &MarkovStream, entity: usize) -> Result<Extent> {
    let steps = stream.entity_steps(entity);
    let times = [stream.time_at(steps.start)?, stream.time_at(steps.end - 1)?];
    Ok(Extent { entity, times, steps: (steps.end - steps.start) as i64 })
}
