//! Random streams and patterns for tests, with a plain reference that shares no code with the engine.

mod expression;
mod reference;
mod run;

pub use expression::Expression;
pub use rand::{RngExt, SeedableRng};
pub use rand_xoshiro::Xoshiro256PlusPlus as Random;
pub use reference::Reference;
pub use run::{Correlation, Run};

/// The name of a random stream's state.
pub fn state_name(state: usize) -> String {
    format!("s{state}")
}
