//! Fields that are given as a formula on boxes.

use std::array;

use markhive_types::{Context, Error, Result};

use super::cell::Cell;
use super::extent::Extent;
use super::layout::Layout;
use super::model::{Model, Pieces};
use super::multinomial::{Multinomial, monomials};
use super::readings::compare;
use crate::curve::Formula;

pub(super) fn pieces(variables: usize, formula: &Formula, columns: &[Vec<f64>], context: &Context) -> Result<Pieces> {
    let (ends, parameters) = columns.split_at(2 * variables);
    let degree = formula.degree(&[vec![1; variables], vec![0; parameters.len()]].concat())?;
    let (terms, mut boxes, mut models) = (monomials(variables, degree), Vec::new(), Vec::new());
    let piece_bytes = size_of::<Cell>() + size_of::<Model>() + terms.len() * size_of::<f64>();
    context.afford(ends[0].len() * piece_bytes, "one group of the view")?;
    for row in 0..ends[0].len() {
        let corner = |end: usize| {
            array::from_fn(|axis| ends[end * variables..][..variables].get(axis).map_or(0.0, |column| column[row]))
        };
        let bounds = Extent::around([corner(0), corner(1)]);
        let origin = bounds.centre();
        let polynomial = Multinomial::of(formula, &|place| match place.checked_sub(variables) {
            Some(parameter) => Multinomial::constant(parameters[parameter][row]),
            None => Multinomial::line(place, origin[place], 1.0),
        });
        if !polynomial.is_finite() {
            return Err(Error::invalid("the function is not finite for one of the rows").fix("leave it out with WHERE"));
        }
        models.push(Model::exact(origin, terms.iter().map(|powers| polynomial.coefficient(powers)).collect()));
        boxes.push(Cell { bounds, faces: Vec::new(), model: row });
    }
    let extent = boxes.iter().fold(Extent::EMPTY, |all, cell| all.union(&cell.bounds));
    // Where boxes touch, the one that starts later gives the value.
    boxes.sort_by(|a, b| compare(&a.bounds.low, &b.bounds.low).then(compare(&a.bounds.high, &b.bounds.high)));
    boxes.dedup_by(|a, b| a.bounds == b.bounds && models[a.model].solution == models[b.model].solution);
    let (layout, slack) = (Layout::new(extent, boxes), extent.slack());
    for (place, cell) in layout.cells.iter().enumerate() {
        context.check_cancelled()?;
        let mut overlap = None;
        layout.for_each_near(&cell.bounds, &mut |other| {
            let shared = cell.bounds.intersection(&layout.cells[other].bounds);
            if other != place && (0..variables).all(|axis| shared.width(axis) > slack[axis]) {
                overlap = Some(shared.centre());
            }
        });
        if let Some(at) = overlap {
            return Err(Error::invalid(format!(
                "two rows of one group both give the function at {:?}",
                &at[..variables]
            ))
            .fix("add a column that tells them apart to FOR EACH"));
        }
    }
    Ok(Pieces { variables, degree, extent, cells: layout.cells, models })
}
