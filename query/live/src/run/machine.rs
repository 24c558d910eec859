//! The part of a watch that a replay repeats: steps go in, and results come out.

use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use markhive_types::time::{Clock, Tz};
use markhive_types::{Context, Error, Result};

use super::aside::Aside;
use super::columns::{Columns, integers};
use super::graph::Graph;
use super::log::Step;
use super::output::Output;
use super::sequencer::Sequencer;
use super::{Bind, Watched};
use crate::{Events, Shape, row_bytes, saved};

/// Calling a statement costs as much as some hundreds of its rows, so each should get about this many at a time.
const ROWS_PER_STATEMENT: usize = 512;
/// Where few rows are wanted, results wait for no more than this many times as many.
const MOST_SIFTED: usize = 16;

/// The rules, bound to some columns of the sources.
pub struct Binding {
    pub columns: Vec<Columns>,
    pub graph: Graph,
}

pub struct Machine<'a> {
    bind: Bind<'a>,
    pub names: Vec<String>,
    /// What the rules are bound to, and what each lane's rows call their time. Empty until the rules are.
    pub columns: Vec<Columns>,
    pub time_names: Vec<String>,
    shapes: Vec<Shape>,
    /// `None` from the end of an input until more rows come.
    pub graph: Option<Graph>,
    pub sequencer: Sequencer,
    /// The rows that have been let in and not yet run, for each lane, and their number and bytes.
    ready: Vec<Vec<Events>>,
    waiting: (usize, usize),
    /// How many they were before those that no statement wants were left out.
    released: usize,
    /// Whether it is going over steps that it has taken before, for the sake of their state.
    pub is_silent: bool,
    pub output: Output<'a>,
    pub aside: Aside,
    rows: u64,
    pub context: Context,
}

impl<'a> Machine<'a> {
    pub fn new(bind: Bind<'a>, names: Vec<String>, output: Output<'a>, aside: Aside, context: &Context) -> Self {
        let (sequencer, ready) = (Sequencer::new(names.len()), vec![Vec::new(); names.len()]);
        let (columns, time_names, shapes, graph, waiting, is_silent, rows) = Default::default();
        let context = context.clone();
        Self {
            bind,
            names,
            columns,
            time_names,
            shapes,
            graph,
            sequencer,
            ready,
            waiting,
            released: 0,
            is_silent,
            output,
            aside,
            rows,
            context,
        }
    }

    fn shapes_of(&self, columns: &[Columns]) -> Vec<Shape> {
        columns.iter().zip(&self.names).map(|(columns, name)| columns.shape(name)).collect()
    }

    pub fn bind_exactly(&self, columns: Vec<Columns>) -> Result<Binding> {
        let shapes = self.shapes_of(&columns);
        Ok(Binding { graph: Graph::new((self.bind)(&shapes)?, &shapes, &self.context)?, columns })
    }

    /// Where no value has shown a column's type, it takes the first guess that the rules accept.
    pub fn bind(&self, known: &[Columns]) -> Result<Binding> {
        let mut clocks = known.iter().zip(&self.names).filter_map(|(columns, name)| Some((columns.clock()?, name)));
        let first = clocks.next();
        if let Some((clock, one)) = first
            && let Some((_, other)) = clocks.find(|(own, _)| (*own == Clock::Integer) != (clock == Clock::Integer))
        {
            let (counted, dated) = if clock == Clock::Integer { (one, other) } else { (other, one) };
            return Err(Error::invalid(format!(
                "the times of `{counted}` are integers, but those of `{dated}` are not"
            ))
            .fix(format!("give them the same kind, as with --time-format {counted}:unix")));
        }
        let clocks = first.map_or(vec![Clock::Timestamp(Tz::UTC), Clock::Integer], |(clock, _)| vec![clock]);
        let kinds = [DataType::Utf8, DataType::Float64, DataType::Boolean];
        let kinds = &kinds[..if known.iter().any(Columns::has_untyped) { kinds.len() } else { 1 }];
        let guesses = clocks.into_iter().flat_map(|clock| kinds.iter().map(move |kind| (clock, kind)));
        let mut first_error = None;
        for (clock, kind) in guesses {
            match self.bind_exactly(known.iter().map(|columns| columns.guessed(clock, kind)).collect()) {
                Ok(binding) => return Ok(binding),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.expect("there is always a guess"))
    }

    /// No rows may be ready.
    pub fn install(&mut self, Binding { columns, graph }: Binding) -> Result<()> {
        self.output.prepare(&graph, &self.names)?;
        if let Some(name) = self.output.unheard().filter(|_| self.columns.is_empty()) {
            self.context.notice(format_args!("no statement prints or acts; --print {name} shows that one's results"));
        }
        for (lane, columns) in self.sequencer.lanes.iter_mut().zip(&columns) {
            for run in &mut lane.held.runs {
                run.rows = columns.fit(&run.rows, columns.time())?;
            }
        }
        self.time_names = columns.iter().map(|columns| columns.time().to_owned()).collect();
        (self.shapes, self.columns, self.graph) = (self.shapes_of(&columns), columns, Some(graph));
        Ok(())
    }

    pub fn clock(&self) -> Option<Clock> {
        self.shapes.first().map(|shape| shape.clock)
    }

    /// Takes a step. Its results may wait for [`Self::flush`].
    pub fn take(&mut self, step: Step, rows: Option<&RecordBatch>) -> Result<()> {
        match step {
            Step::Rows { lane, .. } | Step::Tick { lane, .. } | Step::Open(lane) | Step::Close(lane)
                if lane >= self.names.len() =>
            {
                return Err(saved::damaged());
            }
            Step::Rows { lane, .. } => self.admit(lane, rows.ok_or_else(saved::damaged)?)?,
            Step::Tick { lane, time } => self.sequencer.tick(lane, time),
            Step::Open(lane) => self.sequencer.open(lane),
            Step::Close(lane) => self.sequencer.lanes[lane].is_open = false,
            Step::Lateness(lateness) => self.sequencer.lateness = lateness,
            Step::End => return self.end(),
        }
        let enough = self.graph.as_ref().map_or(1, |graph| graph.busy.max(1)) * ROWS_PER_STATEMENT;
        for (lane, mut events) in self.sequencer.release()? {
            self.released += events.len();
            if let Some(graph) = &self.graph {
                events = graph.sift(lane, events)?;
            }
            if !events.is_empty() {
                self.waiting = (self.waiting.0 + events.len(), self.waiting.1 + row_bytes(&events.rows));
                self.ready[lane].push(events);
            }
        }
        let (rows, bytes) = self.waiting;
        let is_enough = rows >= enough || self.released >= enough * MOST_SIFTED || bytes >= self.context.memory() / 64;
        if is_enough { self.flush() } else { Ok(()) }
    }

    fn admit(&mut self, lane: usize, rows: &RecordBatch) -> Result<()> {
        if self.graph.is_none() {
            self.graph = Some(self.bind_exactly(self.columns.clone())?.graph);
        }
        let (rows, shape) = (self.columns[lane].fit(rows, &self.time_names[lane])?, &self.shapes[lane]);
        let (count, times) = (rows.num_rows() as u64, integers(rows.column(shape.time)));
        let late = self.sequencer.admit(lane, rows, times)?;
        if self.is_silent {
            return Ok(());
        }
        self.rows += count;
        late.map_or(Ok(()), |(late, frontier)| self.aside.add_late(shape, &late, frontier))?;
        self.context.afford(self.sequencer.bytes(), "what waits for --lateness or for another source")
    }

    /// Runs the statements as far as event time has come.
    pub fn flush(&mut self) -> Result<()> {
        let Some(graph) = self.graph.as_mut().filter(|_| self.sequencer.now > i64::MIN || self.waiting.0 > 0) else {
            return Ok(());
        };
        let join = |(parts, shape): (&mut Vec<Events>, &Shape)| Events::concat(&shape.schema, &std::mem::take(parts));
        let sources = self.ready.iter_mut().zip(&self.shapes).map(join).collect::<Result<_>>()?;
        (self.waiting, self.released) = ((0, 0), 0);
        let began = Instant::now();
        graph.advance(sources, self.sequencer.now, &mut |results| {
            // To stop part of the way through would lose the chance to commit.
            if began.elapsed() > Duration::from_millis(500) {
                self.context.check_cancelled()?;
            }
            if self.is_silent || results.is_empty() { Ok(()) } else { self.output.take(results) }
        })
    }

    fn end(&mut self) -> Result<()> {
        self.flush()?;
        match self.graph.take().filter(|_| !self.is_silent && self.sequencer.now > i64::MIN) {
            Some(graph) => graph.finish(self.sequencer.now, &mut |results| {
                self.context.check_cancelled().and_then(|()| self.output.take(results))
            }),
            None => Ok(()),
        }
    }

    /// The least time at which a timer or a waiting row is due.
    pub fn next_due(&self) -> Option<i64> {
        self.graph.as_ref().and_then(Graph::next_timer).into_iter().chain(self.sequencer.first_held()).min()
    }

    /// Tells the user of all that did not go as the rules say.
    pub fn report(&self) -> Watched {
        let (late, bad, failed) = (self.aside.late, self.aside.bad, self.output.outbox.failed());
        for (count, what) in [(late, "late rows"), (bad, "bad rows"), (failed, "failed actions")] {
            if count > 0 {
                self.context.notice(format_args!("{what}: {count}"));
            }
        }
        for (rule, count) in &self.output.held_back {
            let times = if *count == 1 { "once".to_owned() } else { format!("{count} times") };
            self.context.notice(format_args!(
                "`{rule}` would have acted {times}; a replay does so only with --actions, and --print {rule} shows on what"
            ));
        }
        Watched { rows: self.rows, results: self.output.printed, late, bad, failed }
    }
}
