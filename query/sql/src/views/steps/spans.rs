//! The intervals in which a condition holds.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::util::display::array_value_to_string;
use markhive_engine::views::Span;
use markhive_types::{Error, Result};

use super::{Parts, Step, in_parts};
use crate::views::question::{Question, Row, Views};

/// It gives each interval's start and end.
pub struct FindSpans {
    pub views: Views,
    pub question: Question,
    /// Whether the query takes each for a point, so that a longer one is an error.
    pub are_points: bool,
}

impl Step for FindSpans {
    fn describe(&self) -> String {
        format!("{} of {}, by roots", if self.are_points { "points" } else { "intervals" }, self.views.names())
    }

    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_> {
        let view = self.views.all[0].clone();
        let spans_of = move |row| {
            self.views.context.check_cancelled()?;
            let (row, step) = (Row { arguments, row }, self.clone());
            let test = self.question.test(&self.question.rule, 1, row)?;
            Ok(self.question.signal(&self.views, row)?.spans(&test)?.map(move |span| step.checked(span?)))
        };
        in_parts(arguments[0].len(), spans_of, move |spans: &[Span]| {
            let starts = view.position_array(spans.iter().map(|span| Some(span.start)));
            vec![starts, view.position_array(spans.iter().map(|span| Some(span.end)))]
        })
    }
}

impl FindSpans {
    fn checked(&self, span: Span) -> Result<Span> {
        if !self.are_points || span.start == span.end {
            return Ok(span);
        }
        let ends = self.views.all[0].position_array([Some(span.start), Some(span.end)]);
        let [start, end] = [0, 1].map(|place| array_value_to_string(&ends, place).unwrap_or_default());
        Err(Error::invalid(format!("the condition holds all the way from {start} to {end}, and not only at points"))
            .fix("select start and end, which are equal for a point"))
    }
}
