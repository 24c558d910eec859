//! A question is solved where all its values are defined, but an OR may hold where only some are. This refuses such a
//! question, which would otherwise lose those points.

use markhive_engine::views::{At, Formula, Relation, Surveyor, Test};
use markhive_types::{Error, Result};

use super::question::{Limits, Row, Views};

/// Some values of one view.
pub struct Coverage {
    pub view: usize,
    /// Those without which the question has no answer.
    pub needed: Vec<usize>,
    /// Those that it can do without.
    pub optional: Vec<usize>,
}

impl Coverage {
    /// Fails unless the optional values are all defined at the same points. `limits` are those of a curve's variable.
    pub fn check(&self, views: &Views, row: Row, limits: Limits) -> Result<()> {
        let shared = self.size(&self.optional, views, row, limits)?;
        // The needed values alone may reach furthest.
        let alone = Some(&[][..]).filter(|_| !self.needed.is_empty());
        for some in alone.into_iter().chain(self.optional.chunks(1)) {
            let own = self.size(some, views, row, limits)?;
            if own > shared.map(|shared| shared * (1.0 + 1e-12)) {
                return Err(self.refusal(views));
            }
        }
        Ok(())
    }

    /// The length or area in which these values and the needed ones are defined, if they are anywhere.
    fn size(&self, optional: &[usize], views: &Views, row: Row, Limits(first, last): Limits) -> Result<Option<f64>> {
        let (view, group, one) = (&views.all[self.view], row.group(self.view), Formula::Constant(1.0));
        let values = [&self.needed[..], optional].concat();
        if views.dimensions() == 1 {
            let from = (first != At::MIN).then_some(Test::Variable(Relation::GreaterOrEqual, first));
            let to = (last != At::MAX).then_some(Test::Variable(Relation::LessOrEqual, last));
            let mut signal = view.signal(group, &values, &views.context);
            let summary = signal.summarize(&one, &Test::All(from.into_iter().chain(to).collect()))?;
            return Ok(summary.least.map(|_| summary.length));
        }
        let fields = values.iter().map(|&value| view.field(group, value)).collect::<Result<Option<Vec<_>>>>()?;
        let Some(fields) = fields else { return Ok(None) };
        Ok(Some(Surveyor::new(views.region(Test::always())?, one).integrate(&fields, &views.context)?.size))
    }

    fn refusal(&self, views: &Views) -> Error {
        let view = &views.all[self.view];
        let tests: Vec<_> = self
            .optional
            .iter()
            .map(|&value| format!("{} IS NOT NULL", view.definition().values[value].name))
            .collect();
        Error::invalid(format!(
            "the values of `{}` are not all defined at the same points, so OR is not solved",
            view.name()
        ))
        .fix(format!("ask for each side on its own, or add AND {}", tests.join(" AND ")))
    }
}
