//! Ships buffered rows from nodes to a portal.

mod node;
pub mod portal;
pub mod protocol;

pub use node::{ShipOptions, Shipped, TOKEN_VARIABLE, ship, status};
