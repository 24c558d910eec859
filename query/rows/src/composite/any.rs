//! ANY and AND: so many different operands, in any order.

use std::ops::ControlFlow;

use markhive_types::Result;

use super::step::{Queue, Step};
use super::window::remove;
use super::{Occurrence, Policy};

/// An operand, and a place in its queue.
type Member = (usize, usize);

pub(super) struct Any<'a, 's> {
    pub step: &'a mut Step<'s>,
    pub count: usize,
    pub conditions: &'a [usize],
    /// By operand.
    pub queues: &'a mut [Queue],
    pub results: &'a mut Vec<Occurrence>,
}

impl Any<'_, '_> {
    pub fn take(&mut self, operand: usize, event: Occurrence) -> Result<()> {
        if self.count == 1 {
            self.results.push(event);
            return Ok(());
        }
        self.queues.iter_mut().for_each(|queue| self.step.expire(queue));
        let is_other = |&other: &usize| other != operand && !self.queues[other].is_empty();
        let mut others: Vec<_> = (0..self.queues.len()).filter(is_other).collect();
        let policy = self.step.event.policy;
        others.sort_unstable_by_key(|&other| self.queues[other][0].serial);
        if policy == Policy::Recent {
            others.reverse();
        }
        let used = match policy {
            _ if others.len() + 1 < self.count => Vec::new(),
            Policy::Cumulative => self.accumulate(operand, &event, &others)?,
            _ => self.pair(&event, &others)?,
        };
        if used.is_empty() || matches!(policy, Policy::Recent | Policy::All) {
            self.step.hold_by_policy(&mut self.queues[operand], event);
        } else {
            for members in used.chunk_by(|a, b| a.0 == b.0) {
                remove(&mut self.queues[members[0].0], &members.iter().map(|member| member.1).collect::<Vec<_>>());
            }
        }
        Ok(())
    }

    /// Gives a result for the first combination, or for each. Says which waiting occurrences they hold, in order.
    fn pair(&mut self, event: &Occurrence, others: &[usize]) -> Result<Vec<Member>> {
        let wants_one = matches!(self.step.event.policy, Policy::Recent | Policy::Chronicle);
        let mut search =
            Search { count: self.count, conditions: self.conditions, queues: self.queues, ..Search::of(event) };
        let (results, mut used) = (&mut *self.results, Vec::new());
        let _ = search.extend(self.step, others, &mut |step, members, occurrences| {
            let start = occurrences.iter().fold(step.now, |start, occurrence| start.min(occurrence.start));
            let pieces: Vec<_> = occurrences.iter().map(|occurrence| occurrence.parts()).collect();
            results.push(Occurrence::joining(start, step.now, &pieces));
            step.afford(results.len())?;
            used.extend(members);
            Ok(if wants_one { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        used.sort_unstable();
        used.dedup();
        Ok(used)
    }

    /// Gives one result, of every combination, and of what waits of the event's own operand and fits one of them too.
    fn accumulate(&mut self, operand: usize, event: &Occurrence, others: &[usize]) -> Result<Vec<Member>> {
        let queues = &*self.queues;
        let alive = |step: &Step, operand: usize| -> Vec<Member> {
            (0..queues[operand].len())
                .filter(|&at| step.is_alive(&queues[operand][at]))
                .map(|at| (operand, at))
                .collect()
        };
        let occurrence = |&(operand, at): &Member| &queues[operand][at].occurrence;
        let mut used = std::collections::BTreeSet::new();
        if self.conditions.is_empty() {
            used.extend(others.iter().chain([&operand]).flat_map(|&operand| alive(self.step, operand)));
        } else {
            let mut own = alive(self.step, operand);
            let mut search = Search { count: self.count, conditions: self.conditions, queues, ..Search::of(event) };
            let _ = search.extend(self.step, others, &mut |step, members, occurrences| {
                used.extend(members);
                let mut occurrences = occurrences.to_vec();
                for member in std::mem::take(&mut own) {
                    occurrences[0] = occurrence(&member);
                    if step.passes(self.conditions, &occurrences)? { _ = used.insert(member) } else { own.push(member) }
                }
                Ok(ControlFlow::Continue(()))
            })?;
        }
        if !used.is_empty() {
            let all = used.iter().map(occurrence).chain([event]);
            let start = all.clone().fold(event.start, |start, occurrence| start.min(occurrence.start));
            self.results.push(Occurrence::union(
                start,
                self.step.now,
                all.flat_map(Occurrence::parts).copied().collect(),
            ));
        }
        Ok(used.into_iter().collect())
    }
}

/// Is given each combination: its waiting members, and their occurrences after the new one.
type Visit<'a, 'q> = &'a mut dyn FnMut(&mut Step, &[Member], &[&'q Occurrence]) -> Result<ControlFlow<()>>;

/// Finds the combinations that hold a new occurrence and meet the conditions.
struct Search<'q> {
    count: usize,
    conditions: &'q [usize],
    queues: &'q [Queue],
    members: Vec<Member>,
    occurrences: Vec<&'q Occurrence>,
}

impl<'q> Search<'q> {
    fn of(event: &'q Occurrence) -> Self {
        Self { count: 1, conditions: &[], queues: &[], members: Vec::new(), occurrences: vec![event] }
    }

    /// Tries the operands in their order, and in each the oldest first.
    fn extend(&mut self, step: &mut Step, operands: &[usize], visit: Visit<'_, 'q>) -> Result<ControlFlow<()>> {
        let missing = self.count - self.occurrences.len();
        if missing == 0 {
            let passes = step.passes(self.conditions, &self.occurrences)?;
            return if passes { visit(step, &self.members, &self.occurrences) } else { Ok(ControlFlow::Continue(())) };
        }
        step.context.check_cancelled()?;
        for (tried, &operand) in operands[..(operands.len() + 1).saturating_sub(missing)].iter().enumerate() {
            for (at, waiting) in self.queues[operand].iter().enumerate() {
                if step.is_alive(waiting) {
                    self.members.push((operand, at));
                    self.occurrences.push(&waiting.occurrence);
                    if self.extend(step, &operands[tried + 1..], visit)?.is_break() {
                        return Ok(ControlFlow::Break(()));
                    }
                    self.members.pop();
                    self.occurrences.pop();
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
