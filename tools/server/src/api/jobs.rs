//! From a request's keys to the library's job.

use std::sync::{Mutex, PoisonError};

use markhive::{
    Archive, ClusterOptions, Context, Error, ErrorKind, Explanation, ExploreOptions, MatchOptions, REPORTS, Report,
    Result, Rows, Scope, Session, Stream, SummaryOptions, TimelineOptions, suggestion,
};
use serde_json::{Value, json};

use super::keys::Keys;
use super::queue::share_of;

const NAMES: [&str; 6] = ["entities", "explore", "match", "sql", "summary", "timeline"];

pub struct Jobs {
    archive: Archive,
    session: Session,
    /// Stays open, since the next zoom is likely to be of the same stream.
    last_stream: Mutex<Option<Stream>>,
    /// A manifest and the description of its streams, which each open page asks for again and again.
    described: Mutex<(Value, Value)>,
}

impl Jobs {
    pub fn new(archive: Archive, context: &Context) -> Result<Self> {
        let session = archive.clone().with_context(share_of(context)?).sql()?.read_only();
        Ok(Self { archive, session, last_stream: Mutex::default(), described: Mutex::default() })
    }

    pub fn archive(&self, context: &Context) -> Archive {
        self.archive.clone().with_context(context.clone())
    }

    pub fn streams(&self, context: &Context) -> Result<Value> {
        let (archive, mut described) =
            (self.archive(context), self.described.lock().unwrap_or_else(PoisonError::into_inner));
        let manifest = json!(archive.storage().manifest()?);
        if manifest != described.0 {
            let mut streams = json!(archive.info(None)?);
            // The page has no use for the machine's paths.
            for stream in streams.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
                stream.remove("files");
            }
            *described = (manifest, streams);
        }
        Ok(described.1.clone())
    }

    pub fn start(&self, job: &str, mut keys: Keys, context: &Context) -> Result<(Rows, Option<Explanation>)> {
        let rows = match job {
            "sql" => {
                let query = keys.needed("query")?;
                keys.finish()?;
                self.session.query_in(&query, context)?
            }
            "entities" => {
                let (stream, text) = (keys.needed("stream")?, keys.or_default::<String>("containing")?);
                keys.finish()?;
                self.stream(&stream, context)?.entity_extents(&text)
            }
            "summary" => self.stream(&keys.needed("stream")?, context)?.summary(&summary_options(keys)?)?,
            "explore" => {
                let (stream, series) = (keys.needed("stream")?, keys.needed("series")?);
                self.session.explore(&stream, &series, &explore_options(keys)?, context)?
            }
            // A plan reports what was read since its stream was opened, so a pattern gets one of its own.
            "match" => {
                let (stream, pattern) = (keys.needed("stream")?, keys.needed("pattern")?);
                let stream = self.archive(context).any_stream(&stream)?;
                return stream
                    .matches_explained(&pattern, &match_options(keys)?)
                    .map(|(rows, plan)| (rows, Some(plan)));
            }
            "timeline" => {
                let (name, options) = (keys.needed("stream")?, timeline_options(keys)?);
                let is_planned = options.pattern.is_some();
                let stream = if is_planned { self.archive(context).stream(&name) } else { self.stream(&name, context) };
                return stream?.timeline_explained(&options);
            }
            _ => {
                let error = Error::new(ErrorKind::NotFound, format!("there is no /api/{job:.80}"));
                return Err(error.fix(suggestion(job, NAMES)));
            }
        };
        Ok((rows, None))
    }

    fn stream(&self, name: &str, context: &Context) -> Result<Stream> {
        let last = || self.last_stream.lock().unwrap_or_else(PoisonError::into_inner);
        let earlier = last().clone();
        let stream = self.archive(context).reopen(name, earlier);
        *last() = stream.as_ref().ok().cloned();
        stream
    }
}

fn match_options(mut keys: Keys) -> Result<MatchOptions> {
    let mut chosen: Option<(&str, Report)> = None;
    for (key, report) in REPORTS {
        if keys.or_default(key)?
            && let Some((other, _)) = chosen.replace((key, report))
        {
            return Err(Error::invalid(format!("`{other}` cannot be used with `{key}`")).fix("give only one"));
        }
    }
    let options = MatchOptions {
        entities: keys.all("entity")?,
        since: keys.one("since")?,
        until: keys.one("until")?,
        min_p: keys.one("min_p")?,
        top: keys.one("top")?,
        per: keys.one("per")?,
        origin: keys.one("origin")?,
        groups: keys.all("group")?,
        plan: keys.or_default("plan")?,
        state: keys.one("state")?,
        report: chosen.unwrap_or_default().1,
        joins: keys.all("join")?,
        samples: keys.one("samples")?,
        seed: keys.or_default("seed")?,
    };
    keys.finish().map(|()| options)
}

fn summary_options(mut keys: Keys) -> Result<SummaryOptions> {
    let options = SummaryOptions {
        scope: Scope { entities: keys.all("entity")?, since: keys.one("since")?, until: keys.one("until")? },
        per: keys.one("per")?,
        origin: keys.one("origin")?,
        groups: keys.all("group")?,
        states: keys.list("states")?,
        after: keys.one("after")?,
        unit: keys.one("unit")?,
    };
    keys.finish().map(|()| options)
}

fn timeline_options(mut keys: Keys) -> Result<TimelineOptions> {
    let options = TimelineOptions {
        entity: keys.one("entity")?,
        since: keys.one("since")?,
        until: keys.one("until")?,
        points: keys.one("points")?,
        top: keys.one("top")?,
        pattern: keys.one("pattern")?,
        min_p: keys.one("min_p")?,
        groups: keys.all("group")?,
        best_path: keys.or_default("best_path")?,
    };
    keys.finish().map(|()| options)
}

fn explore_options(mut keys: Keys) -> Result<ExploreOptions> {
    let cluster = ClusterOptions {
        k: keys.one("cluster")?,
        features: keys.list("features")?,
        ignore: keys.list("ignore")?,
        missing: keys.one("missing")?,
        tf_idf: keys.or_default("tf_idf")?,
        scale: keys.or_default("scale")?,
        distance: keys.or_default("distance")?,
        medoids: keys.or_default("medoids")?,
        init: keys.or_default("init")?,
        restarts: keys.one("restarts")?,
        seed: keys.or_default("seed")?,
        iterations: keys.one("iterations")?,
        labels: keys.one("labels")?,
        describe: keys.or_default("describe")?,
        scores: keys.or_default("scores")?,
        like: keys.one("like")?,
        top: keys.one("top")?,
        thresholds: keys.one("thresholds")?,
        at: keys.list("at")?,
    };
    let options = ExploreOptions {
        by: keys.all("by")?,
        measure: keys.one("measure")?,
        hybrid: keys.or_default("hybrid")?,
        roll_up: keys.all("roll_up")?,
        drill_down: keys.all("drill_down")?,
        slice: keys.all("slice")?,
        dice: keys.all("dice")?,
        groups: keys.all("group")?,
        patterns: keys.all("pattern")?,
        cluster,
    };
    keys.finish().map(|()| options)
}
