//! Following sensors through intervals, switches and single firings.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::readings::PivotAs;
use crate::readings::log::Row;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sensors {
    mode: PivotAs,
    /// For each sensor, how many intervals or switches hold it on.
    held: Vec<u32>,
    /// For each sensor that has a column, whether something in this step has made it 1.
    marks: Vec<bool>,
    /// When each interval that is under way ends, and its sensor.
    ends: BinaryHeap<Reverse<(i64, usize)>>,
    /// The sensor that last changed, or that was last sighted in this step.
    latest: Option<usize>,
    /// How each column spells 0 and 1.
    codes: Vec<[f64; 2]>,
    unsighted: Option<usize>,
}

impl Sensors {
    pub fn new(mode: PivotAs, count: usize, codes: Vec<[f64; 2]>, unsighted: Option<usize>) -> Self {
        let (held, marks) = (vec![0; count], vec![false; codes.len()]);
        Self { mode, held, marks, ends: BinaryHeap::new(), latest: None, codes, unsighted }
    }

    pub fn open(&mut self, step: &Range<i64>) {
        self.end_intervals(step.start.saturating_sub(1), step);
        self.marks.fill(false);
        if self.mode == PivotAs::Sighted {
            self.latest = None;
        }
    }

    /// A row's values are its sensor, and maybe its switch.
    pub fn add(&mut self, row: &Row, step: &Range<i64>) {
        self.end_intervals(row.time, step);
        let (sensor, switch) = (row.values[0] as usize, row.values.get(1).copied());
        let is_on = switch.is_none_or(|switch| switch == 1.0);
        let is_switch = row.end.is_none() && switch.is_some() && self.mode != PivotAs::Sighted;
        if !is_switch && is_on {
            if let Some(end) = row.end {
                self.held[sensor] += 1;
                self.ends.push(Reverse((end, sensor)));
            }
            self.note(sensor, true);
        } else if is_switch && is_on && self.held[sensor] == 0 {
            self.held[sensor] = 1;
            self.note(sensor, true);
        } else if is_switch && switch == Some(0.0) && self.held[sensor] > 0 {
            self.release(sensor, row.time, step);
        }
    }

    pub fn close(&mut self, step: &Range<i64>, values: &mut Vec<f64>) {
        self.end_intervals(step.end - 1, step);
        let symbol = match self.mode {
            PivotAs::On | PivotAs::Changed => {
                let counts_held = self.mode == PivotAs::On;
                let ones = self.marks.iter().zip(&self.held).map(|(&mark, &held)| mark || counts_held && held > 0);
                return values.extend(ones.zip(&self.codes).map(|(one, codes)| codes[usize::from(one)]));
            }
            PivotAs::LastFired => self.latest,
            PivotAs::Sighted => {
                let in_sight = self.ends.peek().map(|&Reverse((_, sensor))| sensor);
                in_sight.or(self.latest).or(self.unsighted)
            }
        };
        values.push(symbol.map_or(f64::NAN, |symbol| symbol as f64));
    }

    /// Ends those that end by `time`.
    fn end_intervals(&mut self, time: i64, step: &Range<i64>) {
        while let Some(&Reverse((end, sensor))) = self.ends.peek().filter(|Reverse((end, _))| *end <= time) {
            self.ends.pop();
            self.release(sensor, end, step);
        }
    }

    fn release(&mut self, sensor: usize, time: i64, step: &Range<i64>) {
        self.held[sensor] = self.held[sensor].saturating_sub(1);
        self.note(sensor, time > step.start);
    }

    /// Takes note of a change. `was_on` says that the sensor was on for some of this step.
    fn note(&mut self, sensor: usize, was_on: bool) {
        match self.mode {
            PivotAs::On => self.marks[sensor] |= was_on,
            PivotAs::Changed => self.marks[sensor] = true,
            PivotAs::Sighted if !was_on => {}
            PivotAs::Sighted | PivotAs::LastFired => self.latest = Some(sensor),
        }
    }
}
