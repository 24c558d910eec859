//! Patterns whose steps test several entities or streams at once.
//!
//! The chains in a join are its *parties*. The first is the subject, and the others are its partners.

mod candidates;
mod overlaps;
mod pairs;
mod partners;
mod reader;
mod rows;
mod timeline;
mod walk;

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use markhive_automata::{Bound, Direction, Groups, JointNeed, JointPattern, Party, StatePattern};
use markhive_markov::{JointLayers, Routes};
use markhive_types::time::{Clock, Duration};
use markhive_types::{Context, Error, Result};

use candidates::{Scout, merged};
pub(crate) use pairs::pairs;
use partners::Partner;
pub(crate) use partners::refuse_shared_partners;
use reader::Reader;
pub(crate) use rows::rows;
use timeline::{Timeline, joint_step};

use crate::filtered::refuse_if_filtered;
use crate::matching::{Selection, compile, no_entity, refuse_state_column};
use crate::narrowing::Narrowing;
use crate::subject::{Subject, VisitLayer};
use crate::write::resolve_groups;
use crate::{Explanation, MarkovStream, MatchOptions, Plan};

/// A planned join.
pub(crate) struct Join {
    /// Each party's.
    streams: Vec<Arc<MarkovStream>>,
    partners: Vec<Partner>,
    pattern: JointPattern,
    /// Those of the cheaper automaton.
    routes: Routes,
    automaton: String,
    /// How many steps before its last decide a match, if there is such a number.
    reach: Option<u64>,
    /// A scan has none.
    needs: Vec<JointNeed>,
    /// Without a reach, what finds the steps that no match goes through.
    bounds: Option<Vec<Bound>>,
    /// Those of the latest subjects.
    timelines: Mutex<Vec<(usize, Arc<Timeline>)>>,
    keeps_digits: bool,
    context: Context,
}

impl Join {
    /// Also selects the steps of the subjects that have all their partners.
    pub fn plan(
        stream: &Arc<MarkovStream>,
        pattern: &str,
        options: &MatchOptions,
        narrowing: &Narrowing,
        context: &Context,
    ) -> Result<(Arc<Self>, Selection)> {
        let mut join = Self::new(stream, partners::resolve(stream, &options.joins)?, pattern, options, context)?;
        join.keeps_digits = narrowing.keeps_digits;
        let selection = Selection::new(stream, &options.entities, narrowing)?;
        let named: Vec<_> = options.entities.iter().filter_map(|name| stream.find_entity(name)).collect();
        named
            .iter()
            .try_for_each(|&subject| join.parties_of(subject).map(drop).map_err(|party| join.lack(subject, party)))?;
        if named.is_empty() {
            join.check_some_share_a_time(0..stream.entities().iter().len())?;
        } else {
            join.check_some_share_a_time(named)?;
        }
        let has_partners = |own: &Range<u64>| join.parties_of(stream.entity_at(own.start)).is_ok();
        let selection = Selection(merged(selection.by_entity(stream.clone()).filter(has_partners), 0));
        Ok((Arc::new(join), selection))
    }

    fn new(
        stream: &Arc<MarkovStream>,
        partners: Vec<Partner>,
        pattern: &str,
        options: &MatchOptions,
        context: &Context,
    ) -> Result<Self> {
        refuse_state_column(stream, options)?;
        let streams: Vec<_> =
            [stream].into_iter().chain(partners.iter().map(|partner| &partner.stream)).cloned().collect();
        streams.iter().try_for_each(|stream| refuse_if_filtered(stream, "it has no paths to join"))?;
        streams.iter().filter(|other| !Arc::ptr_eq(other, stream)).for_each(|other| other.begin_reading(context));
        let groups = groups_of(&streams, options)?;
        let names = [""].into_iter().chain(partners.iter().map(|partner| partner.name.as_str()));
        let parties = names.zip(&streams).zip(&groups);
        let parties: Vec<_> =
            parties.map(|((name, own), groups)| Party { name, states: own.states(), groups }).collect();
        let step = joint_step(&streams).filter(|_| stream.clock() != Clock::Integer).map(Duration::Nanoseconds);
        let pattern = JointPattern::parse(pattern, &parties, step)?;

        let automaton = compile::automaton(pattern.over_letters(), stream, options)?;
        let is_forward = automaton.direction == Direction::Forward;
        let reach = automaton.warm_up.map(|steps| if is_forward { steps } else { automaton.depth } as u64);
        let narrows = options.plan != Plan::Scan;
        Ok(Self {
            routes: Routes::new(&automaton),
            automaton: format!("{}, {} states", if is_forward { "forward" } else { "reversed" }, automaton.nodes.len()),
            needs: if narrows { pattern.needs() } else { Vec::new() },
            bounds: (narrows && reach.is_none()).then(|| pattern.bounds()).flatten(),
            timelines: Mutex::default(),
            keeps_digits: false,
            context: context.clone(),
            streams,
            partners,
            pattern,
            reach,
        })
    }

    pub fn explain(&self, selection: &Selection) -> Explanation {
        let narrowed = if self.needs.is_empty() { "scan" } else { "narrowed by their marginals" };
        Explanation::described(
            format!("join of {} chains, {narrowed}", self.streams.len()),
            &self.automaton,
            selection.steps(),
        )
    }

    /// Each party's entity, or else the first party that is missing or is another over again.
    fn parties_of(&self, subject: usize) -> Result<Vec<usize>, usize> {
        let mut entities = vec![subject];
        for Partner { stream, entity, .. } in &self.partners {
            let own = || stream.find_entity(self.streams[0].entities().value(subject));
            let is_new = |entity: &usize| {
                entities.iter().zip(&self.streams).all(|(other, its)| other != entity || its.name() != stream.name())
            };
            let entity = entity.or_else(own).filter(is_new).ok_or(entities.len())?;
            entities.push(entity);
        }
        Ok(entities)
    }

    fn lack(&self, subject: usize, party: usize) -> Error {
        let (name, stream) = (self.streams[0].entities().value(subject), &self.streams[party]);
        match stream.find_entity(name) {
            None => no_entity(stream.name(), name, stream.entities().iter().flatten()),
            Some(_) => Error::invalid(format!("`{name}` of `{}` would be joined with itself", stream.name()))
                .fix("choose another entity or another partner"),
        }
    }

    fn check_some_share_a_time(&self, subjects: impl IntoIterator<Item = usize>) -> Result<()> {
        let (mut lacking, mut apart) = (None, None);
        for subject in subjects {
            match self.parties_of(subject) {
                Err(party) => lacking = lacking.or(Some((subject, party))),
                Ok(_) if !self.timeline(subject)?.is_empty() => return Ok(()),
                Ok(entities) => apart = apart.or(Some(entities)),
            }
        }
        match (apart, lacking) {
            (Some(entities), _) => Err(self.no_shared_time(&entities)?),
            (None, Some((subject, party))) => Err(self.lack(subject, party)),
            (None, None) => Ok(()),
        }
    }

    /// The error that gives these entities as its example.
    fn no_shared_time(&self, entities: &[usize]) -> Result<Error> {
        let span = |(stream, &entity): (&Arc<MarkovStream>, &usize)| {
            let (Range { start, end }, name) = (stream.entity_steps(entity), stream.entities().value(entity));
            let [first, last] =
                [stream.time_at(start)?, stream.time_at(end - 1)?].map(|time| stream.clock().show(time));
            Ok(format!("`{name}` of `{}` runs from {first} to {last}", stream.name()))
        };
        let spans = self.streams.iter().zip(entities).map(span).collect::<Result<Vec<_>>>()?;
        let error =
            Error::invalid(format!("the joined entities have no step at the same time: {}", spans.join(", and ")));
        Ok(error.fix("put their steps on one grid, as with `import --step --start`"))
    }

    /// Empty for a subject that lacks a partner.
    fn timeline(&self, subject: usize) -> Result<Arc<Timeline>> {
        let kept = || self.timelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, timeline)) = kept().iter().find(|(entity, _)| *entity == subject) {
            return Ok(timeline.clone());
        }
        let Ok(entities) = self.parties_of(subject) else { return Ok(Arc::default()) };
        let (timeline, mut kept) = (Arc::new(Timeline::new(&self.streams, &entities, &self.context)?), kept());
        kept.insert(0, (subject, timeline.clone()));
        kept.truncate(rayon::current_num_threads());
        Ok(timeline)
    }

    fn time(&self, timeline: &Timeline, step: u64) -> Result<i64> {
        self.streams[0].time_at(timeline.position(0, step))
    }

    /// The routes that can tell a first match from later ones.
    fn forward(&self, options: &MatchOptions) -> Result<Routes> {
        Ok(Routes::new(&compile::forward_automaton(self.pattern.over_letters(), options)?))
    }
}

/// Each stream's groups. One that the options give belongs to every stream that has all its states.
fn groups_of(streams: &[Arc<MarkovStream>], options: &MatchOptions) -> Result<Vec<Groups>> {
    let fits =
        |stream: &MarkovStream, states: &[String]| states.iter().all(|name| stream.states().number(name).is_some());
    let groups = |stream: &Arc<MarkovStream>| {
        // One that fits none is left to be refused.
        let given = options
            .groups
            .iter()
            .filter(|group| fits(stream, &group.states) || !streams.iter().any(|other| fits(other, &group.states)));
        resolve_groups(stream.groups(), &given.cloned().collect::<Vec<_>>(), stream.states())
    };
    streams.iter().map(groups).collect()
}

impl Subject for Join {
    fn stream(&self) -> &Arc<MarkovStream> {
        &self.streams[0]
    }

    fn pattern(&self) -> &StatePattern {
        self.pattern.over_letters()
    }

    fn read(&self, positions: Range<u64>, visit: &mut VisitLayer) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let (timeline, mut product) =
            (self.timeline(self.stream().entity_at(positions.start))?, JointLayers::default());
        Reader::default().read(self, &timeline, timeline.steps_in(&positions), false, |step, joint| {
            let layer = product.layer(joint, self.pattern.lettering(), &self.context)?;
            visit(timeline.position(0, step), self.time(&timeline, step)?, layer)
        })
    }

    fn warm_start(&self, position: u64) -> Result<u64> {
        let timeline = self.timeline(self.stream().entity_at(position))?;
        let Some(step) = timeline.steps_in(&(position..u64::MAX)).next() else { return Ok(position) };
        Ok(timeline.position(0, Scout::default().restart(self, &timeline, step, 0)?).min(position))
    }
}
