//! What passing one row-local condition says about another.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr};
use markhive_rows::Variable;

use super::orders::Orders;

/// Every pair is compared, so past this many variables and parts nothing is inferred.
const MOST_PARTS: usize = 256;

type Pairs = Vec<(Variable, Variable)>;

/// From the parts of each variable's bitmap: the variables that exclude one another, and those that imply another.
pub fn between(conditions: &[Vec<Expr>]) -> (Pairs, Pairs) {
    let (mut excludes, mut implies) = (Pairs::new(), Pairs::new());
    if conditions.iter().map(|parts| parts.len().max(1)).sum::<usize>() > MOST_PARTS {
        return (excludes, implies);
    }
    for (a, own) in (0..).zip(conditions) {
        for (b, others) in (0..).zip(conditions) {
            if a <= b && own.iter().any(|own| others.iter().any(|other| !is_possible(own, other, true))) {
                excludes.push((a, b));
            }
            if a != b && others.iter().all(|other| own.iter().any(|own| !is_possible(own, other, false))) {
                implies.push((a, b));
            }
        }
    }
    (excludes, implies)
}

/// Whether each is false just where the other is true.
pub fn are_opposite(a: &Expr, b: &Expr) -> bool {
    matches!(compare(a, b), Some((a, b, Equal)) if a == b.opposite())
}

/// Whether a row that passes `a` may also pass `b`, or may fail it.
fn is_possible(a: &Expr, b: &Expr, passes_b: bool) -> bool {
    if a.as_literal().is_some_and(|value| *value != ScalarValue::Boolean(Some(true))) {
        return false;
    }
    let Some((own, other, bounds)) = compare(a, b) else { return passes_b || a != b || a.is_volatile() };
    // The ways in which a value can stand to the two bounds.
    let places: &[_] = match bounds {
        Equal => &[(Less, Less), (Equal, Equal), (Greater, Greater)],
        Less => &[(Less, Less), (Equal, Less), (Greater, Less), (Greater, Equal), (Greater, Greater)],
        Greater => &[(Less, Less), (Less, Equal), (Less, Greater), (Equal, Greater), (Greater, Greater)],
    };
    places.iter().any(|&(first, second)| own.contains(first) && other.contains(second) == passes_b)
}

/// If both compare one value with a bound: how each does, and the order of the bounds.
fn compare(a: &Expr, b: &Expr) -> Option<(Orders, Orders, Ordering)> {
    let (own, others) = (readings(a)?, readings(b)?);
    let mut pairs = own.into_iter().flat_map(|own| others.map(|other| (own, other)));
    pairs.find_map(|((value, own, first), (same, other, second))| {
        (value == same && !a.is_volatile()).then(|| Some((own, other, order_of(first, second)?)))?
    })
}

/// A comparison, read from each side.
fn readings(expr: &Expr) -> Option<[(&Expr, Orders, &Expr); 2]> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = expr else { return None };
    let orders = Orders::of(*op)?;
    Some([(left, orders, right), (right, orders.swapped(), left)])
}

fn order_of(a: &Expr, b: &Expr) -> Option<Ordering> {
    if a == b {
        return Some(Equal);
    }
    let (a, b) = (a.as_literal()?, b.as_literal()?);
    let is_plain = !a.is_null() && !b.is_null() && a.data_type() == b.data_type() && !a.data_type().is_nested();
    a.clone().normalize().partial_cmp(&b.clone().normalize()).filter(|_| is_plain)
}
