//! A comparison, as the orders of its operands that pass it.

use std::cmp::Ordering;

use datafusion::logical_expr::Operator;

/// A bit each for less, equal and greater.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Orders(u8);

impl Orders {
    pub fn of(operator: Operator) -> Option<Self> {
        Some(Self(match operator {
            Operator::Lt => 0b001,
            Operator::Eq => 0b010,
            Operator::LtEq => 0b011,
            Operator::Gt => 0b100,
            Operator::NotEq => 0b101,
            Operator::GtEq => 0b110,
            _ => return None,
        }))
    }

    #[inline]
    pub fn contains(self, order: Ordering) -> bool {
        self.0 >> (order as i8 + 1) & 1 == 1
    }

    /// For the operands the other way round.
    pub fn swapped(self) -> Self {
        Self(self.0.reverse_bits() >> 5)
    }

    pub fn opposite(self) -> Self {
        Self(self.0 ^ 0b111)
    }
}
