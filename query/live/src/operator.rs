//! What every kind of statement does.

use markhive_types::Result;

use crate::Events;

/// Takes an operator's results, in order of time and turn.
pub type Emit<'a> = &'a mut dyn FnMut(Events) -> Result<()>;

/// A resumable function from streams to a stream. Its results do not depend on how its input is cut into calls.
pub trait Operator: Send {
    /// Takes each input's next events, which may be none, and moves event time on to `now`. No event here is later
    /// than `now`, and none to come is earlier, though some may be at `now`. So a timer fires if it is before `now`,
    /// or is at `now` and comes before that time's rows. Events of one time and turn count in order of input.
    fn advance(&mut self, inputs: &[Events], now: i64, emit: Emit) -> Result<()>;

    /// The least `now` at which `advance` might give a result without more events. It may be too early.
    fn next_timer(&self) -> Option<i64>;

    /// The input has ended at the last `now`: closes what is open.
    fn finish(&mut self, emit: Emit) -> Result<()>;

    /// About how much memory the state takes. It is asked often.
    fn bytes(&self) -> usize;

    fn save(&self) -> Result<Vec<u8>>;

    /// Takes up the state that an operator of the same statement saved.
    fn restore(&mut self, saved: &[u8]) -> Result<()>;
}
