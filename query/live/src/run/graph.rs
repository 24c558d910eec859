//! A program's statements, run in order, each on the sources and on the results of those before it.

use std::hash::Hasher;

use markhive_engine::type_name;
use markhive_types::{Context, Error, ErrorKind, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::routes::Routes;
use super::stride::Stride;
use crate::{Events, Feed, Program, Shape, Statement};

/// Takes the results of one step: those of each statement that gave any, in order of statement.
pub type Sink<'a> = &'a mut dyn FnMut(Vec<(usize, Events)>) -> Result<()>;

/// One statement's state.
#[derive(Serialize, Deserialize)]
pub struct State {
    key: u64,
    name: String,
    bytes: Vec<u8>,
}

struct Node {
    statement: Statement,
    /// Of its text and of all that it reads. Saved state fits a statement with the same key.
    key: u64,
    /// What it is given when an input has no events.
    nothing: Vec<Events>,
    /// Its inputs for the current step, or none if they have no events.
    inputs: Vec<Events>,
    has_run: bool,
    timer: Option<i64>,
    bytes: usize,
}

pub struct Graph {
    nodes: Vec<Node>,
    /// For each source, and then for each statement.
    routes: Vec<Routes>,
    sources: usize,
    stride: Stride,
    now: i64,
    /// The most statements that got rows from the sources in one step of the latest advance.
    pub busy: usize,
    context: Context,
}

fn hash(texts: impl IntoIterator<Item = String>) -> u64 {
    let mut hasher = XxHash64::with_seed(0);
    texts.into_iter().for_each(|text| hasher.write(&[text.as_bytes(), &[0xff]].concat()));
    hasher.finish()
}

fn described(shape: &Shape) -> impl Iterator<Item = String> {
    shape.schema.fields().iter().flat_map(|field| [field.name().clone(), type_name(field.data_type())])
}

impl Node {
    fn give(&mut self, input: usize, events: Events) {
        if self.inputs.is_empty() {
            self.inputs.clone_from(&self.nothing);
        }
        (self.inputs[input], self.has_run) = (events, true);
    }

    fn advance(&mut self, now: i64, parts: &mut Vec<Events>) -> Result<()> {
        let inputs = if self.inputs.is_empty() { &self.nothing } else { &self.inputs };
        let advanced = self.statement.operator.advance(inputs, now, &mut |events| {
            parts.extend(Some(events).filter(|events| !events.is_empty()));
            Ok(())
        });
        self.inputs.clear();
        self.look();
        advanced.map_err(|error| self.blame(error))
    }

    fn look(&mut self) {
        (self.timer, self.bytes) = (self.statement.operator.next_timer(), self.statement.operator.bytes());
    }

    fn blame(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Cancelled | ErrorKind::Io(_) => error,
            _ => error.in_file(format_args!("statement `{}`", self.statement.shape.name)),
        }
    }
}

impl Graph {
    pub fn new(program: Program, sources: &[Shape], context: &Context) -> Result<Self> {
        let mut routes: Vec<Routes> =
            (0..sources.len() + program.statements.len()).map(|_| Routes::default()).collect();
        let mut feeds: Vec<_> =
            sources.iter().map(|it| (it.schema.clone(), hash(described(it).chain([it.name.to_lowercase()])))).collect();
        let mut nodes = Vec::new();
        for (number, statement) in program.statements.into_iter().enumerate() {
            let (mut nothing, mut texts) = (Vec::new(), vec![statement.text.clone()]);
            for (place, input) in statement.inputs.iter().enumerate() {
                let feed = match input.feed {
                    Feed::Source(source) => source,
                    Feed::Statement(earlier) => sources.len() + earlier,
                };
                let (schema, key) = &feeds[feed];
                routes[feed].add((number, place), input, schema)?;
                nothing.push(Events::empty(schema.clone()));
                texts.push(key.to_string());
            }
            let key = hash(texts.into_iter().chain(described(&statement.shape)));
            feeds.push((statement.shape.schema.clone(), key));
            let mut node = Node { statement, key, nothing, inputs: Vec::new(), has_run: false, timer: None, bytes: 0 };
            node.look();
            nodes.push(node);
        }
        let (stride, context) = (Stride::new(context), context.clone());
        Ok(Self { nodes, routes, sources: sources.len(), stride, now: i64::MIN, busy: 0, context })
    }

    pub fn statements(&self) -> impl ExactSizeIterator<Item = &Statement> {
        self.nodes.iter().map(|node| &node.statement)
    }

    pub fn next_timer(&self) -> Option<i64> {
        self.nodes.iter().filter_map(|node| node.timer).min()
    }

    /// Those of a source's events that are worth keeping for [`Self::advance`].
    pub fn sift(&self, source: usize, events: Events) -> Result<Events> {
        // The very first event starts the clocks, whoever wants it.
        if self.now == i64::MIN { Ok(events) } else { self.routes[source].sift(events) }
    }

    /// Takes each source's next events, and moves on to `now`, in steps whose results fit in memory.
    pub fn advance(&mut self, mut sources: Vec<Events>, now: i64, sink: Sink) -> Result<()> {
        self.busy = 0;
        loop {
            let cut = self.stride.cut(&sources, self.next_timer(), self.now, now);
            for (source, events) in sources.iter_mut().enumerate() {
                let count = cut.before.map_or(events.len(), |place| events.count_before(place));
                self.send(source, &events.slice(0, count))?;
                *events = events.slice(count, events.len() - count);
            }
            self.busy = self.busy.max(self.nodes.iter().filter(|node| !node.inputs.is_empty()).count());
            let results = self.step(cut.now)?;
            self.stride.learn(&cut, results.iter().map(|(_, events)| events.len()).sum());
            self.check_memory()?;
            sink(results)?;
            if cut.before.is_none() {
                return Ok(());
            }
        }
    }

    fn send(&mut self, feed: usize, events: &Events) -> Result<()> {
        self.routes[feed].send(events, |(node, input), events| self.nodes[node].give(input, events))
    }

    fn step(&mut self, now: i64) -> Result<Vec<(usize, Events)>> {
        self.now = now;
        let (mut results, mut parts) = (Vec::new(), Vec::new());
        for number in 0..self.nodes.len() {
            let node = &mut self.nodes[number];
            if node.inputs.is_empty() && node.timer.is_none_or(|timer| timer > now) {
                continue;
            }
            node.advance(now, &mut parts)?;
            if let Some(first) = parts.first() {
                let events = Events::concat(first.rows.schema_ref(), &parts)?;
                self.send(self.sources + number, &events)?;
                results.push((number, events));
                parts.clear();
            }
        }
        Ok(results)
    }

    /// Closes what is open, statement by statement. Results that nothing reads go straight to the sink.
    pub fn finish(mut self, now: i64, sink: Sink) -> Result<()> {
        for number in 0..self.nodes.len() {
            let is_read = self.routes[self.sources + number].has_readers();
            let (node, mut parts, mut bytes) = (&mut self.nodes[number], Vec::new(), 0);
            let latest = node.inputs.iter().filter_map(|events| events.times.last().copied()).fold(now, i64::max);
            node.advance(latest, &mut parts)?;
            parts.iter().try_for_each(|events| sink(vec![(number, events.clone())]))?;
            let finished = node.statement.operator.finish(&mut |events| {
                if is_read {
                    bytes += events.bytes();
                    self.context.afford(bytes, "what it gives at the end of the input")?;
                    parts.push(events.clone());
                }
                sink(vec![(number, events)])
            });
            finished.map_err(|error| node.blame(error))?;
            if let Some(first) = parts.first().filter(|_| is_read) {
                self.send(self.sources + number, &Events::concat(first.rows.schema_ref(), &parts)?)?;
            }
        }
        Ok(())
    }

    fn check_memory(&self) -> Result<()> {
        // The rest is for rows on their way in and out.
        if self.nodes.iter().map(|node| node.bytes).sum::<usize>() <= self.context.memory() / 4 * 3 {
            return Ok(());
        }
        let budget = self.context.memory() >> 20;
        let error = Error::limit(format!("the state has outgrown the memory budget of {budget} MiB"))
            .fix("shorten its window, or raise --memory");
        Err(self.nodes.iter().max_by_key(|node| node.bytes).map_or(error.clone(), |node| node.blame(error)))
    }

    pub fn save(&self) -> Result<Vec<State>> {
        let state = |node: &Node| {
            let bytes = node.statement.operator.save().map_err(|error| node.blame(error))?;
            Ok(State { key: node.key, name: node.statement.shape.name.clone(), bytes })
        };
        self.nodes.iter().map(state).collect()
    }

    /// Gives each statement the state that fits it. Names those that get none, and then the states that none takes.
    pub fn restore(&mut self, states: &[State], now: i64) -> Result<[Vec<String>; 2]> {
        let (by_key, mut new): (FxHashMap<_, _>, _) = (states.iter().map(|it| (it.key, it)).collect(), Vec::new());
        let mut unused = by_key.clone();
        for node in &mut self.nodes {
            let Some(state) = by_key.get(&node.key) else {
                new.push(node.statement.shape.name.clone());
                continue;
            };
            node.statement.operator.restore(&state.bytes).map_err(|error| node.blame(error))?;
            node.has_run = true;
            node.look();
            unused.remove(&node.key);
        }
        self.now = now;
        Ok([new, states.iter().filter(|it| unused.contains_key(&it.key)).map(|it| it.name.clone()).collect()])
    }

    /// Goes on from a graph of the same statements with other columns, if those that differ hold nothing.
    pub fn take_over(&mut self, old: &Self) -> Result<bool> {
        let is_blank = |node: &Node| !node.has_run || node.bytes == 0 && node.timer.is_none();
        if !self.nodes.iter().zip(&old.nodes).all(|(new, old)| new.key == old.key || is_blank(old)) {
            return Ok(false);
        }
        for (new, old) in self.nodes.iter_mut().zip(&old.nodes).filter(|(new, old)| new.key == old.key && old.has_run) {
            new.statement.operator.restore(&old.statement.operator.save()?)?;
            new.has_run = true;
            new.look();
        }
        self.now = old.now;
        Ok(true)
    }
}
