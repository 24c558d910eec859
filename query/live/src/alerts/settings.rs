//! From what an alert says to its operator.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use markhive_automata::{Groups, StatePattern, Table, Vocabulary};
use markhive_engine::{GapRule, LiveReadings, fingerprint};
use markhive_hmm::{Alarm, Model, Trigger};
use markhive_types::time::Duration;
use markhive_types::{Context, Error, Result};

use super::{Alerts, State};
use crate::{KeyTable, Shape};

/// The columns of an alert, after its entity.
const COLUMNS: [&str; 3] = ["time", "step", "p"];

pub struct AlertSettings<'a> {
    pub pattern: &'a str,
    pub model: Model,
    /// The column of entities. By default it is the model's or the stream's.
    pub key: Option<usize>,
    pub step: Option<Duration>,
    pub max_gap: Option<GapRule>,
    pub trigger: Trigger,
}

impl Alerts {
    /// An alert called `name`, on a stream of readings.
    pub fn new(name: String, input: &Shape, settings: AlertSettings, context: &Context) -> Result<Self> {
        let AlertSettings { pattern, model, key, step, max_gap, trigger } = settings;
        let readings = LiveReadings::new(&model, &input.name, &input.schema, input.clock, step, max_gap)?;
        let (states, groups) = (model.states().iter().collect(), Groups::new());
        let pattern =
            StatePattern::parse(pattern, Vocabulary { states: &states, groups: &groups, step: readings.step() })?;
        if pattern.has_end() {
            return Err(Error::invalid("an alert cannot wait for `$`, the end of a run").fix("leave it out"));
        }
        let key = key.or(readings.entity_column()).or(input.entity);
        let entity = key.map(|column| match input.schema.field(column).clone() {
            field if COLUMNS.contains(&field.name().to_lowercase().as_str()) => field.with_name("entity"),
            field => field,
        });
        let time = input.schema.field(input.time).data_type();
        let own = COLUMNS.into_iter().zip([time, time, &DataType::Float64]);
        let fields = entity.iter().cloned().chain(own.map(|(name, kind)| Field::new(name, kind.clone(), false)));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let keys = KeyTable::new(entity.map(|field| field.data_type().clone()).as_slice())?;
        Ok(Self {
            shape: Shape { name, schema, clock: input.clock, entity: key.map(|_| 0), time: key.iter().len() },
            fingerprint: fingerprint(&model),
            alarm: Alarm::new(model, Table::of(&pattern)?, trigger),
            context: context.clone(),
            rooms: Default::default(),
            state: State { keys, entities: Vec::new(), timers: Default::default(), now: 0, bytes: 0, restarts: 0 },
            key,
            readings,
        })
    }
}
