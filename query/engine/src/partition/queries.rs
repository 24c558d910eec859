//! The jobs that give rows: each is checked against the whole snapshot, and then planned for its partitions.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use markhive_archive::{Archive, Entity, EntityRange, Excerpt};
use markhive_types::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::division::name_of;
use super::{Coordinator, Language, Merge, Pin, Task, Work};
use crate::explore::Values;
use crate::matching::{EventQuery, GapSurvey, chances};
use crate::narrowing::Narrowing;
use crate::{
    AnyStream, BoundSeries, Catalog, ClusterOptions, Comparison, Condition, EventStream, Exploration, ExploreOptions,
    MarkovStream, MatchOptions, MatchSource, Question, Report, Rows, SummaryOptions, Value,
};

/// A query that is ready to run.
pub struct Plan {
    /// Of the result.
    pub schema: SchemaRef,
    /// There is at least one piece. Each gives [rows](super::Output::Rows).
    pub work: Vec<Work>,
    /// Without one, those rows in order are the result.
    pub merge: Option<Merge>,
    /// Has the files that the work and the merge need.
    pub context: Context,
    /// Keeps the snapshot until it is dropped.
    pub pin: Option<Pin>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct MatchTask {
    stream: String,
    pattern: String,
    options: MatchOptions,
    /// The partition, if the excerpt is not narrowed to it since the pattern tests other entities too.
    pub subjects: Option<EntityRange>,
    explains: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SeriesTask {
    stream: String,
    series: String,
    options: ExploreOptions,
    /// Those of the whole stream, which name the features. Absent during their survey.
    values: Option<Values>,
}

impl Coordinator<'_> {
    /// As [`matches`](crate::matches) and [`match_events`](crate::match_events). With `explains`, each partition's
    /// plan is a notice of the process that runs it.
    pub fn matches(self, name: &str, pattern: &str, options: &MatchOptions, explains: bool) -> Result<Plan> {
        let stream = AnyStream::open(&self.pinned(), name)?;
        let source = match_source(stream.clone());
        let mut excerpts = self.divide(std::slice::from_ref(&stream), &[], &options.entities)?;
        if let AnyStream::Events(stream) = &stream
            && EventQuery::needs_gaps(pattern, options)
        {
            self.survey_gaps(stream, &mut excerpts)?;
        }
        let schema = source.run(pattern, options, nothing(), self.context())?.0.schema();

        let (stream, pattern) = (name.to_owned(), pattern.to_owned());
        let task = MatchTask { stream, pattern, options: options.clone(), subjects: None, explains };
        let whole = || Excerpt { manifest: self.manifest.clone(), ..self.blank() };
        let work = |excerpt: Excerpt| match options.joins.is_empty() {
            true => Work::new(excerpt, Task::Match(task.clone())),
            false => {
                let subjects = excerpt.entities.get(name).cloned();
                Work::new(whole(), Task::Match(MatchTask { subjects, ..task.clone() }))
            }
        };
        let (work, merge) = match options.report {
            Report::Pairs => {
                self.context().notice("--pairs compares every entity with every other, so it is one unit of work");
                (vec![work(whole())], None)
            }
            Report::Across => {
                (excerpts.into_iter().map(work).collect(), Some(Merge::Across(source.clock()?, options.clone())))
            }
            _ => (excerpts.into_iter().map(work).collect(), options.top.map(Merge::Top)),
        };
        Ok(self.into_plan(schema, work, merge))
    }

    /// As [`Question::Summary`].
    pub fn summary(self, name: &str, options: &SummaryOptions) -> Result<Plan> {
        let (stream, question) =
            (Arc::new(MarkovStream::open(&self.pinned(), name)?), Question::Summary(options.clone()));
        let schema = question.ask_narrowed(&stream, nothing(), self.context())?.schema();
        let excerpts = self.divide(&[AnyStream::Markov(stream)], &[], &options.scope.entities)?;
        let work = the_same(excerpts, &Task::Ask { stream: name.to_owned(), question });
        Ok(self.into_plan(schema, work, None))
    }

    /// Every partition's events have the features of the whole stream. Clusters are found among all of them.
    pub fn explore(
        mut self,
        name: &str,
        series: &str,
        options: &ExploreOptions,
        language: &dyn Language,
    ) -> Result<Plan> {
        options.by.iter().chain(&options.cluster.labels).try_for_each(|text| self.ship(Path::new(text)))?;
        let (catalog, context) = (Catalog::latest(&self.pinned(), None)?, self.context());
        let stream = catalog.stream(catalog.spelling(name))?;
        let bound = language.bind_series(&stream, series, options, context)?;
        let excerpts = self.divide(std::slice::from_ref(&stream), &[], &[])?;

        let (stream, series) = (name_of(&stream).to_owned(), series.to_owned());
        let unclustered = ExploreOptions { cluster: ClusterOptions::default(), ..options.clone() };
        let task = SeriesTask { stream, series, options: unclustered, values: None };
        let mut found = vec![BTreeSet::new(); bound.surveyed_columns(options, context)?.len()];
        if !found.is_empty() {
            for own in self.ask_all::<Values>("Finding values", &excerpts, &Task::Explore(Box::new(task.clone())))? {
                found.iter_mut().zip(own).for_each(|(all, own)| all.extend(own));
            }
        }
        let values: Values = found.into_iter().map(Vec::from_iter).collect();
        let schema = Exploration::new(bound, values.clone(), options, context)?.rows(context)?.schema();
        let merge = (options.cluster != task.options.cluster).then(|| Merge::Cluster(options.cluster.clone()));
        let work = the_same(excerpts, &Task::Explore(Box::new(SeriesTask { values: Some(values), ..task })));
        Ok(self.into_plan(schema, work, merge))
    }

    /// One query, each of whose rows rests on one entity.
    pub fn sql(self, query: &str, use_indexes: bool, language: &dyn Language) -> Result<Plan> {
        let footprint = language.footprint(&self.pinned(), query, self.context())?;
        let mut excerpts = match footprint.is_by_entity {
            true => self.divide(&footprint.streams, &[], &[])?,
            false => self.divide(&[], &footprint.streams, &[])?,
        };
        for stream in &footprint.streams {
            if let AnyStream::Events(stream) = stream
                && footprint.needs_gaps
                && stream.clock().is_some()
            {
                self.survey_gaps(stream, &mut excerpts)?;
            }
        }
        let work = the_same(excerpts, &Task::Sql { query: query.to_owned(), use_indexes });
        Ok(self.into_plan(footprint.schema, work, None))
    }

    /// Tells every partition of the gaps between the rows of the whole stream.
    fn survey_gaps(&self, stream: &EventStream, excerpts: &mut [Excerpt]) -> Result<()> {
        let name = stream.name();
        if stream.gaps.get().is_none() && excerpts[0].entities.contains_key(name) {
            let surveys = self.ask_all("Measuring gaps", excerpts, &Task::Gaps { stream: name.to_owned() })?;
            if let Some(all) = surveys.into_iter().reduce(GapSurvey::merge) {
                stream.gaps.get_or_init(|| all.gaps());
            }
        }
        if let Some(gaps) = stream.gaps.get() {
            let entries = excerpts.iter_mut().filter_map(|excerpt| excerpt.manifest.streams.get_mut(name));
            entries.for_each(|entry| gaps.note_in(entry));
        }
        Ok(())
    }

    fn into_plan(self, schema: SchemaRef, work: Vec<Work>, merge: Option<Merge>) -> Plan {
        Plan { schema, work, merge, context: self.context().clone(), pin: self.commit }
    }
}

fn the_same(excerpts: Vec<Excerpt>, task: &Task) -> Vec<Work> {
    excerpts.into_iter().map(|excerpt| Work::new(excerpt, task.clone())).collect()
}

/// Lets a query be checked, and its columns be known, without reading a step.
fn nothing() -> Narrowing {
    Narrowing { condition: Condition::Any(Vec::new()), ..Narrowing::default() }
}

fn match_source(stream: AnyStream) -> MatchSource {
    match stream {
        AnyStream::Markov(stream) => MatchSource::Markov(stream),
        AnyStream::Events(stream) => MatchSource::Events(stream),
    }
}

impl MatchTask {
    pub(super) fn rows(&self, archive: &Archive, context: &Context) -> Result<Rows> {
        let (source, pattern, options) =
            (match_source(AnyStream::open(archive, &self.stream)?), &self.pattern, &self.options);
        let (rows, explanation) = match &source {
            _ if options.report != Report::Across => source.run(pattern, options, self.narrowing(), context)?,
            MatchSource::Markov(stream) => chances(stream, pattern, options, self.narrowing(), context)?,
            MatchSource::Events(stream) => EventQuery::chances(stream, pattern, options, self.narrowing(), context)?,
        };
        let rows = if options.report == Report::Across { without_entities(rows)? } else { rows };
        let (explanation, context) = (self.explains.then_some(explanation), context.clone());
        let explain = explanation.into_iter().filter_map(move |explanation| {
            context.notice(explanation);
            None
        });
        Ok(Rows::new(rows.schema(), rows.chain(explain)))
    }

    fn narrowing(&self) -> Narrowing {
        let Some(EntityRange { start, end }) = self.subjects.clone() else { return Narrowing::default() };
        let edges = [(start, Comparison::GreaterOrEqual), (end, Comparison::Less)].into_iter();
        let edges = edges.filter_map(|(edge, comparison)| match edge? {
            Entity::Text(name) => Some(Condition::Compare(0, comparison, Value::Text(name))),
            Entity::Integer(_) => None,
        });
        Narrowing { condition: Condition::All(edges.collect()), ..Narrowing::default() }
    }
}

/// Only the columns that `--across` adds up.
fn without_entities(rows: Rows) -> Result<Rows> {
    let places = ["start", "end", "p_any"].iter().map(|name| rows.schema().index_of(name));
    let places = places.collect::<Result<Vec<_>, _>>().map_err(Error::invalid)?;
    let schema = Arc::new(rows.schema().project(&places).map_err(Error::invalid)?);
    Ok(Rows::new(schema, rows.map(move |batch| batch?.project(&places).map_err(Error::invalid))))
}

impl SeriesTask {
    pub(super) fn is_survey(&self) -> bool {
        self.values.is_none()
    }

    pub(super) fn values(&self, archive: &Archive, language: &dyn Language, context: &Context) -> Result<Values> {
        self.bind(archive, language, context)?.values(&self.options, context)
    }

    pub(super) fn rows(&self, archive: &Archive, language: &dyn Language, context: &Context) -> Result<Rows> {
        let (bound, values) = (self.bind(archive, language, context)?, self.values.clone().unwrap_or_default());
        Exploration::new(bound, values, &self.options, context)?.rows(context)
    }

    fn bind(&self, archive: &Archive, language: &dyn Language, context: &Context) -> Result<BoundSeries> {
        language.bind_series(&AnyStream::open(archive, &self.stream)?, &self.series, &self.options, context)
    }
}
