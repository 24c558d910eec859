//! Numbering the states that the files name.

use markhive_files::Batch;
use markhive_types::chain::StateId;
use markhive_types::{Error, Names, Result, limits, suggestion};

use crate::input::{Reader, Record};
use crate::stream::MarkovStream;

/// The stream's states: the stored ones first, then the others as they are met.
pub struct States {
    names: Names,
    /// Whether `--states` has listed them all.
    closed: bool,
    /// The states of `--states`, or else of the first wide file's columns, in that order.
    pub column_order: Option<Vec<StateId>>,
}

impl States {
    pub fn new(stored: Option<&MarkovStream>, listed: Option<&[String]>) -> Result<Self> {
        let names = stored.map(|stream| stream.states().clone()).unwrap_or_default();
        let mut states = Self { names, closed: false, column_order: None };
        if let Some(listed) = listed {
            states.column_order = Some(states.number_each(listed).map_err(|error| error.in_file("--states"))?);
            states.closed = true;
        }
        Ok(states)
    }

    pub fn names(&self) -> &Names {
        &self.names
    }

    pub fn name(&self, state: StateId) -> &str {
        &self.names.list()[usize::from(state)]
    }

    fn number(&mut self, name: &str) -> Result<StateId> {
        match self.names.number(name) {
            Some(number) => Ok(number as StateId),
            None if name.is_empty() => Err(Error::invalid("a state has no name")),
            None if self.closed => Err(Error::invalid(format!("the state `{name:.60}` is not in --states"))
                .fix(suggestion(name, self.names.list()))),
            None if self.names.list().len() == limits::STATES => {
                Err(Error::limit(format!("there are more states than the limit of {}", limits::STATES)))
            }
            None => Ok(self.names.intern(name) as StateId),
        }
    }

    /// Numbers column headings, which match in any letter case, and of which none may come twice.
    pub fn number_each(&mut self, names: &[String]) -> Result<Vec<StateId>> {
        let mut seen = Names::default();
        if let Some((_, name)) = (0..).zip(names).find(|&(position, name)| seen.intern(name) != position) {
            return Err(Error::invalid(format!("the state `{name:.60}` is named twice")));
        }
        if names.is_empty() {
            return Err(Error::invalid("there are no states"));
        }
        self.names.respell(names).iter().map(|name| self.number(name)).collect()
    }

    /// Sets one of the two codes of each row to the state in a column.
    pub fn fill(
        &mut self,
        reader: &Reader,
        batch: &Batch,
        column: usize,
        rows: &mut [Record],
        code: usize,
    ) -> Result<()> {
        let labels = batch.labels(column)?;
        let mut numbers = Vec::with_capacity(labels.names.len());
        for (key, name) in (0..).zip(&labels.names) {
            numbers.push(self.number(name).map_err(|error| {
                let row = labels.keys.iter().position(|&other| other == key).unwrap_or_default();
                reader.at(rows[row].origin, error)
            })?);
        }
        rows.iter_mut().zip(labels.keys).for_each(|(row, key)| row.codes[code] = numbers[key as usize]);
        Ok(())
    }
}
