//! Why a node's request did nothing.

use std::fmt;

use markhive::{Error, ErrorKind};

use crate::protocol::{OUT_OF_STEP, REFUSED, UNAUTHORIZED};

const UNAVAILABLE: u16 = 503;

/// It displays as what the node is told.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The token is unknown or revoked.
    Unauthorized,
    /// The node must say hello again, since this part of its request is not what the portal expects.
    OutOfStep(&'static str),
    /// The request is at fault, and would be refused again.
    Refused(Error),
    /// The portal is at fault, and the node may try later. The cause is for the portal's operator alone.
    Failed(Error),
}

impl Refusal {
    /// The HTTP status.
    pub fn status(&self) -> u16 {
        match self {
            Self::Unauthorized => UNAUTHORIZED,
            Self::OutOfStep(_) => OUT_OF_STEP,
            Self::Refused(_) => REFUSED,
            Self::Failed(_) => UNAVAILABLE,
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Invalid | ErrorKind::Limit => Self::Refused(error),
            _ => Self::Failed(error),
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unauthorized => f.write_str("the token is unknown or revoked; get one from markhive portal add-node"),
            Self::OutOfStep(part) => write!(f, "the portal expects another {part}; say hello again"),
            Self::Refused(error) => error.fmt(f),
            Self::Failed(_) => f.write_str("the portal cannot store anything just now; try again later"),
        }
    }
}
