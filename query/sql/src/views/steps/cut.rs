//! Cuts one variable's range into cells, in each of which the query's buckets are constant.

use std::sync::Arc;

use arrow::array::ArrayRef;
use markhive_engine::views::{At, Axis};
use markhive_types::time::Buckets;
use markhive_types::{Error, Result};

use super::{Parts, Step, in_parts};
use crate::views::model::{Model, positions};
use crate::views::question::{Limits, Row, Rule, Views};

/// Where a bucket changes.
pub enum Edges {
    Times(Buckets),
    /// At each multiple of this.
    Numbers(f64),
}

impl Edges {
    /// The start of the bucket that holds `at`, and that of the next.
    fn around(&self, at: At) -> (At, At) {
        match self {
            Self::Times(buckets) => {
                let bucket = buckets.containing(at.0);
                (At(bucket.start), At(bucket.end))
            }
            Self::Numbers(width) => {
                let number = Axis::Number.number(at);
                let mut count = (number / width).floor();
                // The quotient and the products round on their own.
                count += f64::from((count + 1.0) * width <= number) - f64::from(count * width > number);
                (At::of_number(count * width), At::of_number((count + 1.0) * width))
            }
        }
    }
}

/// It gives each cell's start, the first position after it, and a position that has its buckets.
pub struct Cut {
    pub views: Views,
    pub variable: usize,
    pub edges: Vec<Edges>,
    /// Only its limits on the variable are used.
    pub rule: Rule,
}

impl Step for Cut {
    fn describe(&self) -> String {
        format!("buckets of {}", self.views.names())
    }

    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_> {
        let kind = self.views.all[0].variable_types()[self.variable].clone();
        let cells_of = move |row| {
            let (mut rest, step) = (self.range(Row { arguments, row })?, self.clone());
            Ok(std::iter::from_fn(move || (rest.0 <= rest.1).then(|| step.take_cell(&mut rest))))
        };
        in_parts(arguments[0].len(), cells_of, move |cells: &[[At; 3]]| {
            (0..3).map(|part| positions(&kind, cells.iter().map(|cell| Some(cell[part])))).collect()
        })
    }
}

impl Cut {
    fn range(&self, row: Row) -> Result<Limits> {
        let mut extent = Limits::EMPTY;
        for (place, view) in self.views.all.iter().enumerate() {
            extent = extent.or(Model::open(view, row.group(place), &self.views.context)?.extent(self.variable));
        }
        let extrapolates = self.views.all.iter().all(|view| view.definition().extrapolate);
        let limits = self.rule.limits(self.variable, row);
        // Other conditions may take a field's region beyond its readings, and only these limits say how far.
        if extrapolates && self.views.dimensions() > 1 && (limits.0 == At::MIN || limits.1 == At::MAX) {
            let name = &self.views.all[0].definition().variables[self.variable].name;
            return Err(Error::invalid(format!("the field extrapolates, so its buckets of `{name}` need both ends"))
                .fix(format!("add WHERE {name} BETWEEN ... AND ...")));
        }
        Ok(limits.within(extent, extrapolates))
    }

    fn take_cell(&self, rest: &mut Limits) -> Result<[At; 3]> {
        let buckets = self.edges.iter().map(|edges| edges.around(rest.0));
        let (start, end) = buckets.fold((At::MIN, At::MAX), |a, b| (a.0.max(b.0), a.1.min(b.1)));
        if end <= rest.0 {
            return Err(Error::invalid("the buckets are too narrow to tell apart").fix("make them wider"));
        }
        let inside = match self.edges[0] {
            Edges::Times(_) => rest.0,
            Edges::Numbers(_) => Axis::Number.offset(start, Axis::Number.distance(start, end) / 2.0),
        };
        let cell = [rest.0, end.min(At(rest.1.0.saturating_add(1))), inside];
        rest.0 = end;
        Ok(cell)
    }
}
