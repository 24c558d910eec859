//! A Newton step's system for a few states, solved by elimination.
//!
//! Each pivot is the sum of its state's damping and remaining links, so it suffers no cancellation.

use super::Scaling;

/// With more columns than this, conjugate gradients are faster.
pub(super) const MOST_COLUMNS: usize = 16;

impl Scaling {
    pub(super) fn eliminate(&mut self) {
        match self.unknowns.len() {
            ..=3 => self.eliminate_up_to::<3>(),
            4..=5 => self.eliminate_up_to::<5>(),
            6..=8 => self.eliminate_up_to::<8>(),
            _ => self.eliminate_up_to::<MOST_COLUMNS>(),
        }
    }

    /// A fixed size lets the loops unroll. Unused places are damped, and linked to nothing.
    fn eliminate_up_to<const N: usize>(&mut self) {
        let mut links = [[0.0; N]; N];
        // Rows are spread out several at a time, since reading one just after writing it stalls.
        for rows in self.rows.chunks(N) {
            let mut spread = [[0.0; N]; N];
            for (row, p) in rows.iter().zip(&mut spread) {
                self.edges[row.edges.clone()].iter().for_each(|edge| p[edge.column as usize] = edge.p);
            }
            for (row, p) in rows.iter().zip(&spread) {
                (0..N).for_each(|j| (0..j).for_each(|k| links[j][k] += row.mass * p[j] * p[k]));
            }
        }
        let (mut damping, mut step) = ([1.0; N], [0.0; N]);
        self.unknowns.iter().enumerate().for_each(|(j, x)| (damping[j], step[j]) = (x.damping, x.residual));
        for j in (0..N).rev() {
            let (own, scale) = (links[j], (damping[j] + links[j][..j].iter().sum::<f64>()).recip());
            for k in 0..j {
                let share = own[k] * scale;
                damping[k] += share * damping[j];
                step[k] += share * step[j];
                (0..k).for_each(|l| links[k][l] += share * own[l]);
                links[j][k] = share;
            }
            step[j] *= scale;
        }
        for j in 0..N {
            step[j] += (0..j).map(|k| links[j][k] * step[k]).sum::<f64>();
        }
        self.unknowns.iter_mut().zip(step).for_each(|(x, step)| x.step = step);
    }
}
