//! What can be asked of a table of numbers.

use std::str::FromStr;

use markhive_clusters::{Metric, Search, Start};
use markhive_types::{Error, Result, suggestion};
use serde::{Deserialize, Serialize};

const RESTARTS: usize = 10;
const ITERATIONS: usize = 100;

/// How to weigh, cluster and report the rows of a table. The default leaves them as they are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterOptions {
    /// How many clusters to find.
    pub k: Option<ClusterCount>,
    /// Only these columns are features. `*` stands for any text.
    pub features: Vec<String>,
    /// These columns are not features. `*` stands for any text.
    pub ignore: Vec<String>,
    /// What a null or a NaN counts as. By default it is refused where a distance needs it.
    pub missing: Option<Missing>,
    /// Multiplies each feature by the logarithm of the number of rows over the number in which it is not 0.
    pub tf_idf: bool,
    /// Gives each feature a mean of 0 and a standard deviation of 1.
    pub scale: bool,
    /// Any but the Euclidean one makes the clusters k-medoids.
    pub distance: Distance,
    /// Finds k-medoids even for the Euclidean distance.
    pub medoids: bool,
    /// Where the centres start.
    pub init: Init,
    /// The number of starts, of which the best is kept. The default is 10.
    pub restarts: Option<usize>,
    /// Chooses the starts.
    pub seed: u64,
    /// The most rounds from each start. The default is 100.
    pub iterations: Option<usize>,
    /// The true classes to score the clusters against: a column, or else a file.
    pub labels: Option<String>,
    /// Gives a row for each cluster: its size, its most typical row, and the features that set it apart.
    pub describe: bool,
    /// Gives one row: the clusters' cost and, with `labels`, their purity, F2, Rand index and NMI.
    pub scores: bool,
    /// Gives the rows nearest to this one: its number, counted from 1, or `COLUMN=VALUE,...`.
    pub like: Option<String>,
    /// How many rows `like` gives, or features `describe` names. The defaults are 10 and 3.
    pub top: Option<usize>,
    /// Gives this column's distribution, and how often each threshold on it would have fired.
    pub thresholds: Option<String>,
    /// The thresholds to try. By default they are the column's values or, if those are many, round numbers.
    pub at: Vec<f64>,
}

impl ClusterOptions {
    /// Refuses options that contradict each other, or would do nothing. The command calls its number of clusters `k`.
    pub(super) fn check(&self, k: &str) -> Result<()> {
        let counts = [("--restarts", self.restarts), ("--iterations", self.iterations), ("--top", self.top)];
        let none = (self.k == Some(ClusterCount::Exactly(0))).then_some(k);
        if let Some(name) = none.or(counts.iter().find(|(_, count)| *count == Some(0)).map(|(name, _)| *name)) {
            return Err(Error::invalid(format!("{name} is 0")).fix("give 1 or more"));
        }
        if self.at.iter().any(|threshold| threshold.is_nan()) {
            return Err(Error::invalid("a threshold is NaN").fix("give --at numbers"));
        }
        let (clusters, like) = ((k, self.k.is_some()), ("--like", self.like.is_some()));
        let (describe, scores) = (("--describe", self.describe), ("--scores", self.scores));
        let (first, restarts) = (("--init first", self.init == Init::First), ("--restarts", self.restarts.is_some()));
        let thresholds = ("--thresholds", self.thresholds.is_some());
        let distance = ("--distance", self.distance != Distance::default());
        let clashes = [
            (describe, scores),
            (first, restarts),
            (like, clusters),
            (thresholds, clusters),
            (thresholds, like),
            (thresholds, ("--tf-idf", self.tf_idf)),
            (thresholds, ("--scale", self.scale)),
            (thresholds, ("--missing", self.missing.is_some())),
        ];
        if let Some(((one, _), (other, _))) = clashes.into_iter().find(|(one, other)| one.1 && other.1) {
            return Err(Error::invalid(format!("{one} cannot be used with {other}")).fix("give only one"));
        }
        let needs: [(_, &[_]); 10] = [
            (describe, &[clusters]),
            (scores, &[clusters]),
            (first, &[clusters]),
            (restarts, &[clusters]),
            (("--iterations", self.iterations.is_some()), &[clusters]),
            (("--medoids", self.medoids), &[clusters]),
            (("--labels", self.labels.is_some()), &[clusters]),
            (distance, &[clusters, like]),
            (("--top", self.top.is_some()), &[like, describe]),
            (("--at", !self.at.is_empty()), &[thresholds]),
        ];
        match needs.into_iter().find(|(option, needed)| option.1 && !needed.iter().any(|other| other.1)) {
            Some(((option, _), needed)) => {
                let needed: Vec<_> = needed.iter().map(|other| other.0).collect();
                Err(Error::invalid(format!("{option} applies only with {}", needed.join(" or "))))
            }
            None => self.search().map(drop),
        }
    }

    pub(super) fn search(&self) -> Result<Search> {
        let p = self.distance.0;
        let metric =
            Metric::lp(p).ok_or_else(|| Error::invalid(format!("--distance is {p}")).fix("give a p of 1 or more"))?;
        let start = match self.init {
            Init::Spread => Start::Drawn(self.restarts.unwrap_or(RESTARTS)),
            Init::First => Start::First,
        };
        let rounds = self.iterations.unwrap_or(ITERATIONS);
        Ok(Search { metric, medoids: self.medoids, start, seed: self.seed, rounds })
    }

    /// Whether the features are shown other than as they came.
    pub(super) fn changes_features(&self) -> bool {
        self.tf_idf || self.scale || self.missing.is_some()
    }
}

/// How many clusters to find. It parses from a number or `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ClusterCount {
    /// This many, unless the rows have fewer distinct values.
    Exactly(usize),
    /// The number that gives the best mean silhouette.
    Auto,
}

/// Where the centres start. It parses from `k-means++` or `first`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Init {
    /// At rows that are drawn to be far apart, as in k-means++.
    #[default]
    Spread,
    /// At the first rows, in one run.
    First,
}

/// What a missing value counts as. It parses from `zero` or `mean`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Missing {
    /// 0.
    Zero,
    /// The mean of the feature's other values.
    Mean,
}

/// The Lp distance for this p, which is at least 1. It parses from `euclidean`, `manhattan`, `chebyshev` or a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distance(pub f64);

impl Default for Distance {
    fn default() -> Self {
        Self(2.0)
    }
}

fn one_of<T: Copy>(text: &str, what: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    found.map(|&(_, choice)| choice).ok_or_else(|| {
        Error::invalid(format!("`{text:.60}` is not {what}")).fix(suggestion(text, choices.iter().map(|pair| pair.0)))
    })
}

impl FromStr for ClusterCount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let auto = |_| one_of(text, "a number of clusters", &[("auto", Self::Auto)]);
        text.trim()
            .parse()
            .map(Self::Exactly)
            .or_else(auto)
            .map_err(|error| error.fix("give a whole number, or `auto`"))
    }
}

impl FromStr for Init {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of(text, "a way to start", &[("k-means++", Self::Spread), ("first", Self::First)])
    }
}

impl FromStr for Missing {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        one_of(text, "a way to fill missing values", &[("zero", Self::Zero), ("mean", Self::Mean)])
    }
}

impl FromStr for Distance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let names = [("euclidean", 2.0), ("manhattan", 1.0), ("chebyshev", f64::INFINITY)];
        let number = text.trim().trim_start_matches(['l', 'L']).parse();
        number.or_else(|_| one_of(text, "a distance", &names)).map(Self)
    }
}
