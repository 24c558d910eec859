//! Integrals and extremes for each row, which ordinary aggregates then combine.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use markhive_types::Result;
use rayon::prelude::*;

use super::figures::{Figure, Figures};
use super::{Part, Parts, Step};
use crate::views::model::positions;
use crate::views::question::{Question, Row, Views};

/// It drops the rows for which no question's condition holds anywhere.
pub struct Summarize {
    pub views: Views,
    pub questions: Vec<Question>,
    /// Its columns, each with the place of its question.
    pub wanted: Vec<(usize, Figure)>,
}

impl Step for Summarize {
    fn describe(&self) -> String {
        let method = if self.views.dimensions() == 1 { "in closed form" } else { "over a region" };
        format!("aggregates of {}, {method}", self.views.names())
    }

    fn run(self: Arc<Self>, arguments: &[ArrayRef]) -> Parts<'_> {
        Box::new(std::iter::once(self.summarize(arguments)))
    }
}

impl Summarize {
    fn summarize(&self, arguments: &[ArrayRef]) -> Result<Part> {
        let extremes: Vec<_> =
            (0..self.questions.len()).map(|question| [false, true].map(|side| self.wants(question, side))).collect();
        let answer = |row| -> Result<(u32, Vec<Option<Figures>>)> {
            self.views.context.check_cancelled()?;
            let each = |(question, &extremes)| Figures::of(question, &self.views, Row { arguments, row }, extremes);
            Ok((row as u32, self.questions.iter().zip(&extremes).map(each).collect::<Result<_>>()?))
        };
        let mut rows: Vec<_> = (0..arguments[0].len()).into_par_iter().map(answer).collect::<Result<_>>()?;
        rows.retain(|(_, answers)| answers.iter().any(Option::is_some));
        let column = |&(question, figure): &(usize, Figure)| {
            let answers = rows.iter().map(|(_, answers)| answers[question].as_ref());
            match figure {
                Figure::Place { is_greatest, variable } => {
                    let kind = &self.views.all[0].variable_types()[variable];
                    positions(kind, answers.map(|answer| answer?.place(is_greatest, variable, kind)))
                }
                _ => Arc::new(answers.map(|answer| answer?.number(figure)).collect::<Float64Array>()),
            }
        };
        Ok((rows.iter().map(|&(row, _)| row).collect(), self.wanted.iter().map(column).collect()))
    }

    fn wants(&self, question: usize, side: bool) -> bool {
        self.wanted.iter().any(|&(own, figure)| match figure {
            Figure::Extreme { is_greatest }
            | Figure::ExtremeError { is_greatest }
            | Figure::Place { is_greatest, .. } => own == question && is_greatest == side,
            _ => false,
        })
    }
}
