//! The library's options, from keywords that are named as the command line's flags are.

use std::str::FromStr;

use markhive::{
    CorrelationSource, Error, FitOptions, Gathered, Group, ImportOptions, InferOptions, IngestOptions, InputOptions,
    MatchOptions, REPORTS, ReadOptions, ReadingOptions, Recipe, Scope, SummaryOptions, TimeColumn, Tz, Weights,
    WriteMode, WriteOptions,
};
use pyo3::prelude::*;

use crate::errors::{exception, invalid};
use crate::keywords::{Item, Keywords, each_spelled, parse};

impl Keywords<'_, '_> {
    pub fn scope(self) -> PyResult<Scope> {
        let entities = self.texts("entity")?;
        // To the library, no entities mean all of them.
        if entities.is_empty() && self.one_of(&["entity"])?.is_some() {
            return Err(invalid("entity is empty; name at least one, or give None for all"));
        }
        Ok(Scope { entities, since: self.text("since")?, until: self.text("until")? })
    }

    pub fn groups(self) -> PyResult<Vec<Group>> {
        let Some(items) = self.items("group")? else { return parse_each("group", self.texts("group")?) };
        let group = |(name, states): Item<'_>| {
            let (name, states) = (name.trim_start_matches('@').to_owned(), each_spelled("group", &states, true)?);
            if name.is_empty() || states.is_empty() {
                return Err(invalid(
                    "a group needs a name and some states; write it as {\"asleep\": [\"n1\", \"n2\"]}",
                ));
            }
            Ok(Group { name, states })
        };
        items.into_iter().map(group).collect()
    }

    pub fn match_options(self) -> PyResult<MatchOptions> {
        self.requires("seed", "samples")?;
        let Scope { entities, since, until } = self.scope()?;
        Ok(MatchOptions {
            entities,
            since,
            until,
            min_p: self.number("min_p")?,
            top: self.count("top")?,
            per: self.parsed("per")?,
            origin: self.text("origin")?,
            groups: self.groups()?,
            plan: self.parsed("plan")?.unwrap_or_default(),
            state: self.text("state")?,
            report: self.choice(&REPORTS)?,
            joins: self.pairs("join", '=', || self.texts("join"))?,
            samples: self.count("samples")?,
            seed: self.count("seed")?.unwrap_or(0),
        })
    }

    pub fn summary_options(self) -> PyResult<SummaryOptions> {
        Ok(SummaryOptions {
            scope: self.scope()?,
            per: self.parsed("per")?,
            origin: self.text("origin")?,
            groups: self.groups()?,
            states: self.list("states")?.unwrap_or_default(),
            after: self.text("after")?,
            unit: self.text("unit")?,
        })
    }

    pub fn timeline_options(self) -> PyResult<markhive::TimelineOptions> {
        Ok(markhive::TimelineOptions {
            entity: self.text("entity")?,
            since: self.text("since")?,
            until: self.text("until")?,
            points: self.count("points")?,
            top: self.count("top")?,
            pattern: self.text("pattern")?,
            min_p: self.number("min_p")?,
            groups: self.groups()?,
            best_path: self.flag("best_path")?,
        })
    }

    pub fn zone(self) -> PyResult<Option<Tz>> {
        self.text("tz")?.map(|zone| markhive::parse_zone(&zone).map_err(exception)).transpose()
    }

    /// `start` is the keyword for the time of step 0, which `fit` calls `start_time`.
    pub fn input_options(self, start: &str) -> PyResult<InputOptions> {
        self.one_of(&["entity_column", "entity_from"])?;
        self.requires(start, "step")?;
        Ok(InputOptions {
            entity_column: self.text("entity_column")?,
            time_column: self.text("time_column")?,
            entity_from: self.text("entity_from")?,
            tz: self.zone()?,
            time_format: self.text("time_format")?,
            step: self.parsed("step")?,
            start: self.text(start)?,
            max_gap: self.parsed("max_gap")?,
        })
    }

    fn write_mode(self) -> PyResult<WriteMode> {
        self.choice(&[("append", WriteMode::Append), ("replace", WriteMode::Replace)])
    }

    pub fn write_options(self) -> PyResult<WriteOptions> {
        Ok(WriteOptions { mode: self.write_mode()?, layout: self.parsed("layout")?, groups: self.groups()? })
    }

    pub fn weights(self) -> PyResult<Weights> {
        self.choice(&[("normalize", Weights::Normalize), ("logits", Weights::Logits)])
    }

    pub fn import_options(self) -> PyResult<ImportOptions> {
        let is_independent = self.flag("independent")?;
        let correlations = match (self.one_of(&["transitions", "matrix", "independent"])?, self.path("matrix")?) {
            (None, _) => None,
            (_, Some(matrix)) if matrix.as_os_str() == "estimate" => Some(CorrelationSource::Estimate),
            (_, Some(matrix)) => Some(CorrelationSource::Matrix(matrix)),
            _ if is_independent => Some(CorrelationSource::Independent),
            _ => Some(CorrelationSource::Transitions(self.paths("transitions")?)),
        };
        Ok(ImportOptions {
            marginals: self.paths("marginals")?,
            correlations,
            states: self.list("states")?,
            weights: self.weights()?,
            input: self.input_options("start")?,
            write: self.write_options()?,
        })
    }

    pub fn column_types(self) -> PyResult<Vec<(String, markhive::ColumnType)>> {
        let typed = |text: &String| {
            let (column, kind) =
                text.rsplit_once('=').ok_or_else(|| invalid("write type as {\"price\": \"float\"}"))?;
            Ok((column.to_owned(), parse("type", kind)?))
        };
        self.pairs("type", '=', || self.texts("type"))?.iter().map(typed).collect()
    }

    pub fn ingest_options(self) -> PyResult<IngestOptions> {
        self.one_of(&["entity_column", "entity_from"])?;
        self.one_of(&["table", "time_column"])?;
        let read = ReadOptions {
            types: self.column_types()?,
            columns: self.list("columns")?,
            records: self.text("records")?,
            filename: self.text("filename")?,
            tz: self.zone()?,
            time_format: self.text("time_format")?,
            time: self.text("time_column")?.map_or(TimeColumn::None, TimeColumn::Named),
            entity_column: self.text("entity_column")?,
            entity_from: self.text("entity_from")?,
            rejects: self.path("rejects")?,
            ..ReadOptions::default()
        };
        Ok(IngestOptions {
            files: self.paths("files")?,
            read,
            table: self.flag("table")?,
            text: self.texts("text")?,
            mode: self.write_mode()?,
            again: self.flag("again")?,
        })
    }

    pub fn infer_options(self) -> PyResult<InferOptions> {
        self.requires("seed", "particles")?;
        let Scope { entities, since, until } = self.scope()?;
        Ok(InferOptions {
            from: self.paths("from_")?,
            model: self.path("model")?.unwrap_or_default(),
            input: self.input_options("start")?,
            write: self.write_options()?,
            entities,
            since,
            until,
            lag: self.count("lag")?,
            particles: self.count("particles")?,
            seed: self.count("seed")?.unwrap_or(0),
            refit_every: self.parsed("refit_every")?,
        })
    }

    pub fn fit_options(self) -> PyResult<FitOptions> {
        let pairs = |name: &str, joint: char| self.pairs(name, joint, || Ok(self.list(name)?.unwrap_or_default()));
        let gather = parse_each("gather", pairs("gather", '=')?)?;
        let recipe = Recipe {
            gather: gather.into_iter().map(|Gathered { column, gather }| (column, gather)).collect(),
            pivot: self.text("pivot")?,
            pivot_as: self.parsed("pivot_as")?,
            end_column: self.text("end_column")?,
            ..Recipe::default()
        };
        let Scope { entities, since, until } = self.scope()?;
        let (input, labels) = (self.input_options("start_time")?, self.text("labels")?);
        let unlabelled = self.parsed("unlabelled")?;
        Ok(FitOptions {
            observe: parse_each("observe", pairs("observe", ':')?)?,
            label: self.text("label")?,
            states: self.count("states")?,
            start: self.path("start")?,
            out: self.path("out")?.unwrap_or_default(),
            readings: ReadingOptions { input, entities, since, until, recipe, labels, unlabelled },
            iterations: self.count("iterations")?,
            tolerance: self.number("tolerance")?,
            restarts: self.count("restarts")?,
            seed: self.count("seed")?.unwrap_or(0),
            pseudo_count: self.number("pseudo_count")?,
            covariance: self.parsed("covariance")?,
            variance_floor: self.number("variance_floor")?,
        })
    }
}

fn parse_each<T: FromStr<Err = Error>>(name: &str, texts: Vec<String>) -> PyResult<Vec<T>> {
    texts.iter().map(|text| parse(name, text)).collect()
}
