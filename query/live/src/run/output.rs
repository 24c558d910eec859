//! What is done with each statement's results.

use std::collections::BTreeMap;
use std::hash::Hasher;

use markhive_types::{Context, Error, Result, suggestion};
use twox_hash::XxHash64;

use super::WatchOptions;
use super::graph::Graph;
use super::results::{Printer, Results, free_key};
use crate::actions::{Delivery, Outbox};
use crate::archive::Appended;
use crate::{Action, Events};

/// Is given the results that are to be printed.
pub type Print<'a> = &'a mut dyn FnMut(&mut Results) -> Result<()>;

/// For each rule with outside actions, the time of its latest result, and how many it has had at that time.
pub type Ordinals = BTreeMap<String, (i64, u64)>;

struct Plan {
    name: String,
    text: String,
    prints: bool,
    streams: Vec<String>,
    outside: Vec<Action>,
    /// Whether it has actions that a replay leaves out.
    is_held_back: bool,
    id_key: String,
}

pub struct Output<'a> {
    print: Print<'a>,
    options: &'a WatchOptions,
    has_archive: bool,
    plans: Vec<Plan>,
    printers: Vec<Printer>,
    /// For outside actions, whose lines are always labelled.
    senders: Vec<Printer>,
    pub outbox: Outbox,
    pub appended: Appended,
    pub ordinals: Ordinals,
    pub printed: u64,
    /// How often each rule would have acted, in a replay.
    pub held_back: BTreeMap<String, u64>,
}

impl<'a> Output<'a> {
    pub fn new(print: Print<'a>, options: &'a WatchOptions, has_archive: bool, context: &Context) -> Self {
        let (plans, printers, senders, appended, ordinals, held_back) = Default::default();
        let outbox = Outbox::new(context);
        Self {
            print,
            options,
            has_archive,
            plans,
            printers,
            senders,
            outbox,
            appended,
            ordinals,
            printed: 0,
            held_back,
        }
    }

    /// Refuses actions that cannot be carried out.
    pub fn prepare(&mut self, graph: &Graph, sources: &[String]) -> Result<()> {
        let same = |a: &str, b: &str| a.to_lowercase() == b.to_lowercase();
        let is_unknown = |name: &&String| !graph.statements().any(|statement| same(&statement.shape.name, name));
        if let Some(name) = self.options.print.iter().find(is_unknown) {
            let fix = suggestion(name, graph.statements().map(|statement| &statement.shape.name));
            return Err(Error::invalid(format!("there is no statement `{name}`")).fix(fix).in_file("--print"));
        }
        self.plans.clear();
        self.appended.forget_idle();
        for statement in graph.statements() {
            let shape = &statement.shape;
            let mut plan = Plan {
                name: shape.name.clone(),
                text: statement.text.clone(),
                prints: self.options.print.iter().any(|name| same(name, &shape.name)),
                streams: Vec::new(),
                outside: Vec::new(),
                is_held_back: false,
                id_key: free_key("id", shape),
            };
            for action in &statement.actions {
                let refusal = |cause: String| Error::invalid(cause).in_file(format_args!("statement `{}`", shape.name));
                match action {
                    Action::Print => plan.prints = true,
                    _ if self.options.replay && !self.options.actions => plan.is_held_back = true,
                    Action::Append { .. } if !self.has_archive => {
                        return Err(refusal("APPEND needs an archive".to_owned()).fix("name one with --archive"));
                    }
                    Action::Append { stream } if sources.iter().any(|source| same(source, stream)) => {
                        return Err(refusal(format!("`{stream}` is a source")).fix("append to another stream"));
                    }
                    Action::Append { stream } => {
                        self.appended.expect(stream, shape)?;
                        plan.streams.push(stream.clone());
                    }
                    outside => plan.outside.push(outside.clone()),
                }
            }
            self.plans.push(plan);
        }
        let are_several = self.plans.iter().filter(|plan| plan.prints).count() > 1;
        self.printers = graph.statements().map(|statement| Printer::new(&statement.shape, are_several)).collect();
        self.senders = graph.statements().map(|statement| Printer::new(&statement.shape, true)).collect();
        Ok(())
    }

    /// The last statement's name, if nothing is done with the results of any.
    pub fn unheard(&self) -> Option<&str> {
        let is_heard =
            |plan: &Plan| plan.prints || plan.is_held_back || !plan.streams.is_empty() || !plan.outside.is_empty();
        self.plans.last().filter(|_| !self.plans.iter().any(is_heard)).map(|plan| plan.name.as_str())
    }

    pub fn take(&mut self, results: Vec<(usize, Events)>) -> Result<()> {
        let plans = &self.plans;
        let those =
            |wanted: fn(&Plan) -> bool| results.iter().filter(move |(number, _)| wanted(&plans[*number])).cloned();
        let mut printed = Results::new(&mut self.printers, those(|plan| plan.prints));
        if !printed.is_empty() {
            self.printed += printed.len() as u64;
            (self.print)(&mut printed)?;
        }
        for (number, events) in &results {
            let plan = &plans[*number];
            plan.streams.iter().try_for_each(|stream| self.appended.add(stream, &events.rows))?;
            if plan.is_held_back {
                *self.held_back.entry(plan.name.clone()).or_default() += events.len() as u64;
            }
        }
        Results::new(&mut self.senders, those(|plan| !plan.outside.is_empty())).each_line(|number, time, line| {
            let plan = &plans[number];
            let ordinal = self.ordinals.entry(plan.name.clone()).or_insert((time, 0));
            *ordinal = (time, if ordinal.0 == time { ordinal.1 + 1 } else { 1 });
            let id = id_of(&plan.text, line, *ordinal);
            let json = format!("{{\"{}\":\"{id}\",{}", plan.id_key, String::from_utf8_lossy(&line[1..line.len() - 1]));
            let delivery = |action: &Action| Delivery { id: id.clone(), action: action.clone(), json: json.clone() };
            plan.outside.iter().try_for_each(|action| self.outbox.send(delivery(action)))
        })
    }
}

/// Made of the result alone, so that it is the same when a resumed watch gives that result again.
fn id_of(statement: &str, line: &[u8], (time, ordinal): (i64, u64)) -> String {
    let half = |seed| {
        let mut hasher = XxHash64::with_seed(seed);
        [statement.as_bytes(), line, &time.to_le_bytes(), &ordinal.to_le_bytes()]
            .iter()
            .for_each(|it| hasher.write(it));
        hasher.finish()
    };
    format!("{:016x}{:016x}", half(0), half(1))
}
