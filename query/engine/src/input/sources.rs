//! Where records came from, as errors name it.

use markhive_types::Error;
use markhive_types::time::Clock;

use super::{Input, Origin};

#[derive(Default)]
pub struct Sources {
    pub names: Vec<String>,
    /// A stream's rows have no lines. Their entities and times tell them apart.
    pub is_stream: bool,
}

impl Sources {
    pub fn at(&self, origin: Origin, error: Error) -> Error {
        let name = &self.names[origin.file()];
        if self.is_stream { error.in_file(name) } else { error.at(name, origin.line()) }
    }

    /// Adds the step's entity and time to an error, and the place of its row.
    #[cold]
    pub fn blame(&self, entity: &str, clock: Clock, time: i64, origin: Origin, error: Error) -> Error {
        self.at(origin, Error::new(error.kind(), format_args!("{}: {error}", Input::name_step(entity, clock, time))))
    }

    /// The place of a second record, in an error about a first.
    pub fn place(&self, origin: Origin) -> String {
        if self.is_stream {
            "another row".to_owned()
        } else {
            format!("{}:{}", self.names[origin.file()], origin.line())
        }
    }
}
