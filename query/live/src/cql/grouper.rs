//! GROUP BY and DISTINCT, over a relation that changes row by row.

use markhive_types::Result;
use serde::{Deserialize, Serialize};

use super::changes::{Changes, Marked, NONE, Step, entry};
use super::groups::Groups;
use super::query::Grouping;

#[derive(Serialize, Deserialize)]
pub struct Grouper {
    groups: Groups,
    /// Each tag's group, and its seat there.
    seats: Vec<(u32, u32)>,
    touched: Marked,
}

impl Grouper {
    pub fn new(grouping: &Grouping) -> Result<Self> {
        Ok(Self { groups: Groups::new(grouping)?, seats: Vec::new(), touched: Marked::default() })
    }

    pub fn apply(&mut self, grouping: &Grouping, changes: &Changes, steps: &mut [Step]) -> Result<Changes> {
        let entrants = self.groups.entrants(grouping, &changes.rows)?;
        let (mut row, mut moves) = (0, Vec::with_capacity(changes.moves.len()));
        for of_step in changes.moves.chunk_by(|a, b| a.step == b.step) {
            for change in of_step {
                if let Some((group, seat)) = self.seats.get_mut(change.tag as usize).filter(|seat| seat.0 != NONE) {
                    self.groups.leave(*group, change.tag, *seat);
                    self.touched.mark(std::mem::replace(group, NONE));
                }
                if change.enters {
                    let (group, seat) = (entrants.groups[row], self.groups.enter_row(&entrants, row, change.tag));
                    if change.tag != NONE {
                        *entry(&mut self.seats, change.tag, (NONE, 0)) = (group, seat);
                    }
                    self.touched.mark(group);
                    row += 1;
                }
            }
            let step = of_step[0].step;
            for group in self.touched.drain() {
                steps[step as usize].counts = true;
                moves.push(self.groups.note(grouping, group, step)?);
            }
        }
        let rows = self.groups.take_rows(grouping)?;
        self.groups.tidy(grouping, |_| false);
        Ok(Changes { moves, rows })
    }

    pub fn bytes(&self) -> usize {
        self.groups.bytes() + size_of_val(&self.seats[..])
    }

    pub fn restore(&mut self, saved: Self) -> Result<()> {
        self.seats = saved.seats;
        self.groups.restore(saved.groups)
    }
}
