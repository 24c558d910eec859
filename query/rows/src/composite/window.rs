//! SEQ, NOT, A, A*, P and P*: one event opens a window, and another event or a timer closes it.
//!
//! Of all that happens at one moment, ticks come first, then closers, then what is inside, and openers last. So a row
//! is never paired with itself, and it can close one window and open the next.

use markhive_types::Result;

use super::occurrence::Waiting;
use super::step::{Queue, Step};
use super::{Closer, Inside, Moment, Node, Occurrence, Part, Policy};

pub(super) struct Window<'a, 's> {
    pub step: &'a mut Step<'s>,
    pub place: usize,
    pub node: &'a Node,
    pub inside: Inside,
    pub slot: usize,
    pub open: &'a mut Queue,
    pub results: &'a mut Vec<Occurrence>,
}

impl Window<'_, '_> {
    /// `occurred` holds what has just occurred of each earlier node.
    #[inline]
    pub fn run(&mut self, opener: usize, closer: Closer, occurred: &mut [Vec<Occurrence>]) -> Result<()> {
        self.step.expire(self.open);
        if self.step.now.turn == Moment::TIMERS {
            self.tick(closer);
            if let Closer::After(delay) = closer {
                self.time_out(delay);
            }
        }
        if let Closer::Event(closer) = closer {
            occurred[closer].iter().try_for_each(|closer| self.close(closer))?;
        }
        if let Some(event) = self.inside.event() {
            occurred[event].iter().try_for_each(|event| self.see(event))?;
        }
        for opener in occurred[opener].drain(..) {
            let serial = self.step.hold_by_policy(self.open, opener);
            if let Closer::After(delay) = closer {
                self.step.set_timer(delay, serial, self.slot);
            }
            if let Inside::Periodic { period, .. } = self.inside {
                self.step.set_timer(period, serial, self.slot);
            }
        }
        Ok(())
    }

    #[inline]
    fn fits(&mut self, at: usize, later: &Occurrence, conditions: &[usize]) -> Result<bool> {
        let window = &self.open[at];
        let is_after = self.step.is_alive(window) && window.occurrence.end < later.start;
        Ok(is_after && (conditions.is_empty() || self.step.passes(conditions, &[&window.occurrence, later])?))
    }

    /// The places of the open windows that `later` fits, up to so many.
    fn fitting(&mut self, later: &Occurrence, conditions: &[usize], most: usize) -> Result<Vec<usize>> {
        let mut places = Vec::new();
        for at in 0..self.open.len() {
            if self.fits(at, later, conditions)? {
                places.push(at);
                if places.len() == most {
                    break;
                }
            }
        }
        Ok(places)
    }

    #[inline]
    fn close(&mut self, closer: &Occurrence) -> Result<()> {
        let (policy, conditions) = (self.step.event.policy, &self.node.conditions);
        let stays_open = matches!(policy, Policy::Recent | Policy::All)
            && matches!(self.inside, Inside::Nothing | Inside::Absent(_));
        if matches!(policy, Policy::Recent | Policy::Chronicle) {
            for at in 0..self.open.len() {
                if self.fits(at, closer, conditions)? {
                    self.report_closed(&[at], closer.parts());
                    if !stays_open {
                        self.open.remove(at);
                    }
                    break;
                }
            }
            return Ok(());
        }
        let closed = self.fitting(closer, conditions, usize::MAX)?;
        self.step.afford(self.results.len() + closed.len())?;
        self.report_closed(&closed, closer.parts());
        if !stays_open {
            remove(self.open, &closed);
        }
        Ok(())
    }

    fn time_out(&mut self, delay: i64) {
        let Some(opened) = self.step.now.time.checked_sub(delay) else { return };
        let mut due = self.open.partition_point(|window| window.occurrence.end.time <= opened);
        if self.step.event.policy == Policy::Cumulative && self.open.range(..due).any(|due| self.step.is_alive(due)) {
            due = self.open.len();
        }
        let closed: Vec<_> = (0..due).filter(|&at| self.step.is_alive(&self.open[at])).collect();
        self.report_closed(&closed, &[]);
        self.open.drain(..due);
    }

    #[inline]
    fn report_closed(&mut self, closed: &[usize], closer: &[Part]) {
        if !self.inside.reports_early() {
            self.report(closed, None, closer);
        }
    }

    /// Gives a result for each of these windows, or one for them all. It starts with them, unless it has its own start.
    #[inline]
    fn report(&mut self, windows: &[usize], start: Option<Moment>, last: &[Part]) {
        let (windows, now) = (windows.iter().map(|&at| &self.open[at]), self.step.now);
        if self.step.event.policy != Policy::Cumulative {
            self.results.extend(windows.map(|window| {
                let opener = &window.occurrence;
                Occurrence::joining(start.unwrap_or(opener.start), now, &[opener.parts(), window.gathered(), last])
            }));
        } else if let Some(first) = windows.clone().map(|window| window.occurrence.start).min() {
            let parts = windows.flat_map(|window| window.occurrence.parts().iter().chain(window.gathered()));
            self.results.push(Occurrence::union(start.unwrap_or(first), now, parts.chain(last).copied().collect()));
        }
    }

    fn see(&mut self, event: &Occurrence) -> Result<()> {
        let is_paired = matches!(self.inside, Inside::Aperiodic { .. });
        let most = if is_paired && self.step.event.policy == Policy::Chronicle { 1 } else { usize::MAX };
        let windows = self.fitting(event, &self.node.inside_conditions, most)?;
        match self.inside {
            Inside::Nothing | Inside::Absent(_) => remove(self.open, &windows),
            Inside::Aperiodic { is_gathered: false, .. } => {
                self.step.afford(self.results.len() + windows.len())?;
                self.report(&windows, Some(event.start), event.parts());
            }
            Inside::Aperiodic { .. } => windows.into_iter().for_each(|at| self.gather(at, event.parts())),
            Inside::Periodic { .. } => {
                for at in windows {
                    self.open[at].collected.get_or_insert_default().sample = Some(event.parts().to_vec());
                }
            }
        }
        Ok(())
    }

    fn gather(&mut self, at: usize, parts: &[Part]) {
        self.step.common.bytes += size_of_val(parts);
        self.open[at].collected.get_or_insert_default().gathered.extend(parts);
    }

    fn tick(&mut self, closer: Closer) {
        let Inside::Periodic { period, sample, is_gathered } = self.inside else { return };
        if self.step.common.has_ended && matches!(closer, Closer::Event(_)) {
            return;
        }
        let now = self.step.now;
        for at in 0..self.open.len() {
            let window = &self.open[at];
            let age = now.time.abs_diff(window.occurrence.end.time);
            if !self.step.is_alive(window) || age == 0 || !age.is_multiple_of(period.unsigned_abs()) {
                continue;
            }
            let mut parts = vec![Part { node: self.place as u32, value: now.time }];
            match (window.sample(), sample) {
                (Some(latest), _) => parts.extend(latest),
                (None, Some(sample)) => {
                    let missing = |(node, _)| Part { node: node as u32, value: Part::MISSING };
                    parts.extend(self.step.event.shown(sample).into_iter().map(missing));
                }
                (None, None) => {}
            }
            self.step.set_timer(period, window.serial, self.slot);
            if is_gathered { self.gather(at, &parts) } else { self.report(&[at], Some(now), &parts) }
        }
    }
}

/// `places` are in order.
pub(super) fn remove(queue: &mut Queue, places: &[usize]) {
    match *places {
        [] => {}
        [only] => drop(queue.remove(only)),
        _ => {
            let (mut all, mut places) = (0.., places.iter().copied().peekable());
            queue.retain(|_: &Waiting| all.next().is_none_or(|at| places.next_if_eq(&at).is_none()));
        }
    }
}
