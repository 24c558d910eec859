//! Integrals and extremes for each row, which ordinary aggregates then combine.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use markhive_types::Result;

use super::figures::{Figure, Figures};
use super::inquiry::Table;
use super::{Part, Parts, Step};
use crate::views::model::positions;
use crate::views::question::{Question, Views};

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
        let (table, count) = (Table::new(arguments, &self.views)?, arguments[0].len());
        let ask = |(place, question)| {
            let extremes = [false, true].map(|side| self.wants(place, side));
            table.ask(&self.views, question, 0..count, |inquiry, row| Figures::of(inquiry, row, extremes))
        };
        let answers = self.questions.iter().enumerate().map(ask).collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> =
            (0..count as u32).filter(|&row| answers.iter().any(|own| own[row as usize].is_some())).collect();
        let column = |&(question, figure): &(usize, Figure)| {
            let answers = rows.iter().map(|&row| answers[question][row as usize].as_ref());
            match figure {
                Figure::Place { is_greatest, variable } => {
                    let kind = &self.views.all[0].variable_types()[variable];
                    positions(kind, answers.map(|answer| answer?.place(is_greatest, variable, kind)))
                }
                _ => Arc::new(answers.map(|answer| answer?.number(figure)).collect::<Float64Array>()),
            }
        };
        let columns = self.wanted.iter().map(column).collect();
        Ok((rows, columns))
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
