//! Importing a Markov stream that another tool worked out.
//!
//! The files are read and sorted by entity and time. One pass over the marginals then measures the gaps, and
//! another follows each run from its first marginal and writes it.

mod arrays;
mod distributions;
mod follow;
mod header;
mod joining;
mod marginals;
mod matrix;
mod states;
mod transitions;
mod weights;

use std::path::PathBuf;

use markhive_archive::Archive;
use markhive_files::Table;
use markhive_types::chain::Matrix;
use markhive_types::{Context, Error, Result};

use self::arrays::Numbers;
pub use self::arrays::{ArrayCorrelations, Arrays, import_arrays};
use self::follow::Follow;
use self::matrix::MatrixFile;
use self::states::States;
pub use self::weights::Weights;
use crate::input::{Gaps, InputOptions, Reader, Sorted, notice_lookalikes};
use crate::write::{Correlations, Description, StreamWriter, WriteOptions, Written};

/// Where the correlations between neighbouring steps come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CorrelationSource {
    /// Files of `entity,time,from,to,p`: P(`to` at this time, given `from` at the step before).
    Transitions(Vec<PathBuf>),
    /// The model's transition matrix, scaled to join each two neighbouring marginals.
    Matrix(PathBuf),
    /// The same, with a matrix estimated from the marginals.
    Estimate,
    /// Steps are independent.
    Independent,
}

/// What to import, and how.
#[derive(Clone, Debug, Default)]
pub struct ImportOptions {
    /// Files of `entity,time,state,p`, or of `entity,time` and a column for each state.
    pub marginals: Vec<PathBuf>,
    /// Must be given, so that correlation is never dropped in silence.
    pub correlations: Option<CorrelationSource>,
    /// Picks the state columns of wide files, names those of headerless ones, and lists the states of long ones.
    pub states: Option<Vec<String>>,
    pub weights: Weights,
    pub input: InputOptions,
    pub write: WriteOptions,
}

/// The correlations, once they are read.
enum Links<'a> {
    Transitions(Sorted),
    Joints(Numbers<'a>),
    Matrix(Matrix),
    Estimate,
    Independent,
}

/// Writes the files' steps to `stream`, in one commit.
pub fn import(archive: &Archive, stream: &str, options: &ImportOptions, context: &Context) -> Result<Written> {
    let source = options.correlations.as_ref().ok_or_else(no_correlations)?;
    if options.marginals.is_empty() {
        return Err(Error::invalid("there is nothing to import").fix("name a file with --marginals"));
    }
    let writer = StreamWriter::begin(archive, stream, &options.write, context)?;
    let mut states = States::new(writer.existing().as_deref(), options.states.as_deref())?;
    let mut reader = Reader::new(&options.input, &writer, context)?;
    // First, since it is small, and a fault in it should not wait for the rest.
    let matrix_file = match source {
        CorrelationSource::Matrix(path) => Some(MatrixFile::read(Table::open_in(path, context)?, context)?),
        _ => None,
    };
    let marginals = marginals::read(&mut reader, &mut states, options)?;
    let links = match (source, matrix_file) {
        (_, Some(file)) => Links::Matrix(file.number_states(&mut states, context)?),
        (CorrelationSource::Transitions(paths), _) => {
            Links::Transitions(transitions::read(&mut reader, &mut states, paths)?)
        }
        (CorrelationSource::Estimate, _) => Links::Estimate,
        _ => Links::Independent,
    };
    write(writer, reader, &states, &marginals, None, links, options.weights)
}

/// With `numbers`, the records of `marginals` only place its rows.
fn write(
    mut writer: StreamWriter,
    reader: Reader,
    states: &States,
    marginals: &Sorted,
    numbers: Option<&Numbers>,
    links: Links,
    weights: Weights,
) -> Result<Written> {
    notice_lookalikes("states", states.names(), reader.context);
    let (options, input) = (reader.options, reader.finish()?);
    let gaps = Gaps::survey(&input, marginals, options)?;
    let correlations = match links {
        Links::Transitions(_) | Links::Joints(_) => Correlations::Given,
        Links::Matrix(_) => Correlations::Recovered,
        Links::Estimate => Correlations::Estimated,
        Links::Independent => Correlations::Independent,
    };
    let (names, clock) = (states.names().clone(), input.clock);
    writer.describe(Description { states: names, clock, correlations, usual_gap: gaps.usual, max_gap: gaps.max })?;

    let follow = Follow { input: &input, marginals, numbers, gaps: &gaps, states, weights };
    match links {
        Links::Transitions(transitions) => follow.transitions(&transitions, &mut writer)?,
        Links::Joints(tables) => follow.joints(&tables, &mut writer)?,
        Links::Matrix(matrix) => follow.matrix(matrix, &mut writer)?,
        Links::Estimate => follow.matrix(follow.estimate()?, &mut writer)?,
        Links::Independent => follow.independent(&mut writer)?,
    }
    writer.commit()
}

fn no_correlations() -> Error {
    Error::invalid("marginals alone do not say how each step depends on the one before").fix(
        "give --transitions FILE if you have them for each step, --matrix FILE for an HMM's transition matrix (or \
         --matrix estimate for a classifier's output), or --independent if the steps truly are",
    )
}
