//! What `infer` leaves with each entity's last step, for the next append.

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use markhive_hmm::{Belief, Model};
use markhive_types::{Error, Result};
use serde_json::{Value, json};
use twox_hash::XxHash64;

use crate::MarkovStream;

/// Tells models apart.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Fingerprint {
    /// Of all that decides the probabilities.
    pub model: u64,
    /// Of the columns, their symbols and the recipe, which give stored readings their meaning.
    pub readings: u64,
}

impl Fingerprint {
    pub fn of(model: &Model) -> Self {
        let hash = |json: Value| {
            let mut bytes = Vec::new();
            spell(&json, &mut bytes);
            XxHash64::oneshot(0, &bytes)
        };
        let mut json: serde_json::Map<_, _> = serde_json::from_str(&model.to_json()).expect("a model is an object");
        json.remove("fitted");
        let columns: Vec<_> = model.columns().iter().map(|column| (&column.name, &column.symbols)).collect();
        Self { model: hash(json.into()), readings: hash(json!([columns, model.recipe()])) }
    }

    pub fn model_in_hex(self) -> String {
        format!("{:016x}", self.model)
    }

    /// Whether any other model has written to the stream.
    pub fn follows_another(self, stream: &MarkovStream) -> bool {
        let last = stream.details().inference.as_ref();
        last.is_some_and(|last| last.several_models || last.model != self.model_in_hex())
    }
}

/// Fingerprints outlast a release, so they must not depend on how numbers are printed or keys are ordered.
fn spell(value: &Value, bytes: &mut Vec<u8>) {
    match value {
        Value::Null => {}
        Value::Bool(is_true) => bytes.push(u8::from(*is_true)),
        Value::Number(number) => bytes.extend(number.as_f64().into_iter().flat_map(f64::to_le_bytes)),
        Value::String(text) => bytes.extend(text.as_bytes()),
        Value::Array(items) => items.iter().for_each(|item| spell(item, bytes)),
        Value::Object(fields) => {
            for (key, field) in fields.iter().collect::<BTreeMap<_, _>>() {
                spell(&key.as_str().into(), bytes);
                spell(field, bytes);
            }
        }
    }
    bytes.push(0xff);
}

/// Where a filter can take up a run again.
#[derive(Clone, Default)]
pub(super) struct Checkpoint {
    /// `None` at the start of the run.
    pub belief: Option<Belief>,
    /// How many stored steps follow it.
    pub steps_after: usize,
}

pub(super) struct Note<'a> {
    pub fingerprint: Fingerprint,
    /// Counts the entity's appends, so that one can tell that another came first, whatever that changed.
    pub revision: u64,
    /// The state of the model's recipe.
    pub carry: &'a [u8],
    pub checkpoint: Checkpoint,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    fingerprint: Fingerprint,
    revision: u64,
    steps_after: u64,
    carry_bytes: u64,
}

impl<'a> Note<'a> {
    /// `None` if the stream has no such entity, or keeps no readings for its last step.
    pub fn of(stream: &'a MarkovStream, entity: &str) -> Result<Option<Self>> {
        match stream.note_of(entity)? {
            [] => Ok(None),
            bytes => Self::decode(bytes).map(Some).ok_or_else(|| Error::damaged(format!("the note on `{entity}`"))),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let Self { fingerprint, revision, carry, ref checkpoint } = *self;
        let (steps_after, carry_bytes) = (checkpoint.steps_after as u64, carry.len() as u64);
        let mut bytes =
            [bytemuck::bytes_of(&Header { fingerprint, revision, steps_after, carry_bytes }), carry].concat();
        serde_json::to_writer(&mut bytes, &checkpoint.belief).expect("a belief is a list of numbers");
        bytes
    }

    fn decode(bytes: &'a [u8]) -> Option<Self> {
        let (header, rest) = bytes.split_at_checked(size_of::<Header>())?;
        let Header { fingerprint, revision, steps_after, carry_bytes } = bytemuck::pod_read_unaligned(header);
        let (carry, belief) = rest.split_at_checked(carry_bytes as usize)?;
        let checkpoint = Checkpoint { belief: serde_json::from_slice(belief).ok()?, steps_after: steps_after as usize };
        Some(Self { fingerprint, revision, carry, checkpoint })
    }
}
