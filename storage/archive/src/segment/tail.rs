//! An entity's last step, kept at full precision so that appends do not drift.

use markhive_types::chain::StateId;

/// A pair takes 10 bytes.
const PAIR: usize = size_of::<StateId>() + size_of::<f64>();

/// What an append needs to continue an entity's last run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tail {
    pub time: i64,
    pub marginal: Vec<(StateId, f64)>,
    /// The run's label, if the input gave it one.
    pub run: Option<String>,
}

impl Tail {
    pub(super) fn encode(&self) -> Vec<u8> {
        let mut bytes = self.time.to_le_bytes().to_vec();
        encode_row(&self.marginal, &mut bytes);
        bytes.push(self.run.is_some().into());
        bytes.extend(self.run.as_deref().unwrap_or_default().as_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let (time, mut rest) = bytes.split_first_chunk()?;
        let marginal = decode_row(&mut rest)?;
        let run = match rest.split_first()? {
            (0, _) => None,
            (_, label) => Some(str::from_utf8(label).ok()?.to_owned()),
        };
        Some(Self { time: i64::from_le_bytes(*time), marginal, run })
    }
}

/// Writes a sparse distribution.
pub(super) fn encode_row(row: &[(StateId, f64)], bytes: &mut Vec<u8>) {
    bytes.extend((row.len() as u32).to_le_bytes());
    for (state, p) in row {
        bytes.extend(state.to_le_bytes());
        bytes.extend(p.to_le_bytes());
    }
}

/// Takes a sparse distribution from the front of `bytes`.
pub(super) fn decode_row(bytes: &mut &[u8]) -> Option<Vec<(StateId, f64)>> {
    let (count, rest) = bytes.split_first_chunk()?;
    let (pairs, rest) = rest.split_at_checked((u32::from_le_bytes(*count) as usize).checked_mul(PAIR)?)?;
    *bytes = rest;
    let pair = |&[low, high, ref p @ ..]: &[u8; PAIR]| (StateId::from_le_bytes([low, high]), f64::from_le_bytes(*p));
    Some(pairs.as_chunks().0.iter().map(pair).collect())
}
