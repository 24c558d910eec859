//! Nodes' tokens. One has 256 random bits, so a plain hash hides it as well as a slow one would.

use markhive::{Error, Result};
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};

/// Tells a node's token from the page's, and lets a scanner for leaked secrets find one.
const PREFIX: &str = "mhn_";

pub fn random<const BYTES: usize>() -> Result<[u8; BYTES]> {
    let mut bytes = [0; BYTES];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::limit("the system gave no random numbers"))?;
    Ok(bytes)
}

pub fn new() -> Result<String> {
    Ok(format!("{PREFIX}{}", hex::encode(random::<32>()?)))
}

/// How long it takes to compare two of these tells nothing of either token.
pub fn hash(token: &str) -> String {
    hex::encode(digest(&SHA256, token.as_bytes()))
}
