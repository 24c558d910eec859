//! What to fit, and how.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use markhive_hmm::{Covariance, EmissionType, FitMethod, Model, Settings};
use markhive_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::readings::ReadingOptions;

/// A column of readings, written `COLUMN` or `COLUMN:TYPE`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub column: String,
    /// By default, numbers are Gaussian unless all are 0 or 1, and everything else is categorical.
    pub emission: Option<EmissionType>,
}

impl FromStr for Observed {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (column, emission) = match text.rsplit_once(':') {
            Some((column, emission)) => (column, Some(emission.trim().parse()?)),
            None => (text, None),
        };
        if column.trim().is_empty() {
            return Err(Error::invalid(format!("`{text}` names no column")).fix("write COLUMN or COLUMN:TYPE"));
        }
        Ok(Self { column: column.trim().to_owned(), emission })
    }
}

/// What to fit, and how. Give just one of `label`, `states` and `start`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FitOptions {
    /// The columns of readings. A `start` model names its own.
    pub observe: Vec<Observed>,
    /// Count from the states in this column, of the readings or of the stream `readings.labels`.
    pub label: Option<String>,
    /// Find this many states, by Baum-Welch.
    pub states: Option<usize>,
    /// Improve this model, by Baum-Welch.
    pub start: Option<PathBuf>,
    /// Where the model is written.
    pub out: PathBuf,
    pub readings: ReadingOptions,
    /// The most rounds of Baum-Welch from each start. 200 by default.
    pub iterations: Option<usize>,
    /// Stop when a round changes the log-likelihood by less than this, per step. 1e-6 by default.
    pub tolerance: Option<f64>,
    /// With `states`, how many starts to try. 5 by default.
    pub restarts: Option<usize>,
    /// With `states`, what chooses the starts.
    pub seed: u64,
    /// Added to the count of each start, move and symbol. 1 by default with labels, and otherwise 0.
    pub pseudo_count: Option<f64>,
    /// By default, that of the `start` model, or else full for up to 10 Gaussian columns and diagonal for more.
    pub covariance: Option<Covariance>,
    /// The least variance of a state, as a share of its column's. 1e-6 by default.
    pub variance_floor: Option<f64>,
}

impl FitOptions {
    pub(super) fn method(&self) -> Result<FitMethod> {
        let given =
            [("--label", self.label.is_some()), ("--states", self.states.is_some()), ("--start", self.start.is_some())];
        let given: Vec<_> = given.into_iter().filter_map(|(name, is_given)| is_given.then_some(name)).collect();
        let fix = "give just one of --label COLUMN, --states N and --start MODEL";
        let source = match given[..] {
            [source] => source,
            [] => return Err(Error::invalid("nothing says what the states are").fix(fix)),
            [first, second, ..] => return Err(Error::invalid(format!("{first} cannot go with {second}")).fix(fix)),
        };
        let method = if self.label.is_some() { FitMethod::Counting } else { FitMethod::BaumWelch };
        let unused = [
            ("--restarts", self.restarts.is_some() && self.states.is_none()),
            ("--iterations", self.iterations.is_some() && method == FitMethod::Counting),
            ("--tolerance", self.tolerance.is_some() && method == FitMethod::Counting),
        ];
        match unused.into_iter().find(|&(_, is_unused)| is_unused) {
            Some((name, _)) => Err(Error::invalid(format!("{name} has no effect with {source}")).fix("leave it out")),
            None => Ok(method),
        }
    }

    pub(super) fn out(&self) -> Option<&Path> {
        Some(self.out.as_path()).filter(|out| !out.as_os_str().is_empty())
    }

    pub(super) fn settings(&self, method: FitMethod) -> Result<Settings> {
        let usual = Settings::default();
        let usual_pseudo_count = if method == FitMethod::Counting { 1.0 } else { usual.pseudo_count };
        let settings = Settings {
            iterations: self.iterations.unwrap_or(usual.iterations),
            tolerance: self.tolerance.unwrap_or(usual.tolerance),
            pseudo_count: self.pseudo_count.unwrap_or(usual_pseudo_count),
            variance_floor: self.variance_floor.unwrap_or(usual.variance_floor),
        };
        settings.check().map(|()| settings)
    }

    /// Each observed column, and whether its type calls for symbols.
    pub(super) fn wanted_columns(&self, start: Option<&Model>) -> Result<Vec<(String, Option<bool>)>> {
        if self.observe.is_empty() && start.is_none() && self.readings.recipe.pivot.is_none() {
            return Err(Error::invalid("no column is observed").fix("name the columns of readings with --observe"));
        }
        for (position, Observed { column, .. }) in self.observe.iter().enumerate() {
            let is_it = |name: &String| name.eq_ignore_ascii_case(column);
            let fault = if self.observe[..position].iter().any(|earlier| earlier.column == *column) {
                "is observed twice"
            } else if self.label.as_ref().is_some_and(is_it) && self.readings.labels.is_none() {
                "holds the labels"
            } else if start.is_some_and(|model| {
                model.recipe().is_none() && !model.columns().iter().any(|column| is_it(&column.name))
            }) {
                "is not a column of the --start model"
            } else {
                continue;
            };
            return Err(Error::invalid(format!("`{column:.60}` {fault}")).fix("take it out of --observe"));
        }
        let as_symbols = |observed: &Observed| observed.emission.map(|emission| emission == EmissionType::Categorical);
        Ok(self.observe.iter().map(|observed| (observed.column.clone(), as_symbols(observed))).collect())
    }

    /// The entry for a column, which a file may spell in another letter case.
    pub(super) fn observed(&self, name: &str) -> Option<&Observed> {
        let exact = self.observe.iter().find(|observed| observed.column == name);
        exact.or_else(|| self.observe.iter().find(|observed| observed.column.to_lowercase() == name.to_lowercase()))
    }
}

/// Refuses at once what would otherwise fail after the fit, or destroy its readings.
pub fn check_model_file(out: &Path, from: &[PathBuf]) -> Result<()> {
    let directory = out.parent().filter(|parent| !parent.as_os_str().is_empty());
    let target = fs::canonicalize(out).ok();
    let fault = if out.as_os_str().is_empty() || out.is_dir() {
        "is not the name of a file"
    } else if directory.is_some_and(|directory| !directory.is_dir()) {
        "is in no directory that exists"
    } else if target.is_some() && from.iter().any(|path| fs::canonicalize(path).ok() == target) {
        "holds the readings"
    } else if out.extension().is_some_and(|extension| extension == "gz" || extension == "zst") {
        "would be compressed, but a model is plain JSON"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("--out `{}` {fault}", out.display())).fix("name a file such as model.json"))
}
