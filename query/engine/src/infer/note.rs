//! What `infer` leaves with each entity's last step, for the next append.

use bytemuck::{Pod, Zeroable};
use markhive_hmm::{Belief, Model};
use markhive_types::{Error, Result};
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
        let hash = |json: serde_json::Value| XxHash64::oneshot(0, json.to_string().as_bytes());
        let mut json: serde_json::Map<_, _> = serde_json::from_str(&model.to_json()).expect("a model is an object");
        json.remove("fitted");
        json.sort_keys();
        let columns: Vec<_> = model.columns().iter().map(|column| (&column.name, &column.symbols)).collect();
        Self { model: hash(json.into()), readings: hash(serde_json::json!([columns, model.recipe()])) }
    }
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
