//! One formula over one region, for one group of fields after another.
//!
//! Groups with the same cells have the same tiles. If the condition names no value they have the same moments too, and
//! each costs only a product with those.

use std::sync::Arc;

use markhive_types::{Context, Result};

use super::carver::Carver;
use super::conic::Conic;
use super::extent::Extent;
use super::integral::{Integral, REMEMBERED_TILES, Survey};
use super::layout::Layout;
use super::moments::Moments;
use super::tile::Tile;
use super::{Field, Patch, Peak, Region};
use crate::curve::Formula;

const REMEMBERED_GROUNDS: usize = 4;

/// Each thread has its own.
pub struct Surveyor {
    region: Arc<Region>,
    formula: Formula,
    /// The latest comes first.
    grounds: Vec<Ground>,
}

/// What fields with the same cells and degrees have in common.
struct Ground {
    layouts: Vec<(Arc<Layout>, usize)>,
    tiles: Arc<[Tile]>,
    /// The formula's.
    degree: usize,
    /// Kept if the condition names no value.
    survey: Option<Arc<Survey>>,
    /// With room for the comparisons on a tile, if the condition names a value and they are conics.
    carving: Option<(Carver, Vec<Conic>)>,
}

impl Surveyor {
    pub fn new(region: Arc<Region>, formula: Formula) -> Self {
        Self { region, formula, grounds: Vec::new() }
    }

    /// The formula's integral over the part of the region where all the fields have values.
    pub fn integrate(&mut self, fields: &[Arc<Field>], context: &Context) -> Result<Integral> {
        self.recall(fields, context)?;
        let (region, formula, ground) = (&*self.region, &self.formula, &mut self.grounds[0]);
        if let Some(integral) = ground.carve(region, formula, fields) {
            return Ok(integral);
        }
        let survey = match ground.survey.take() {
            Some(survey) => survey,
            None => region.survey(fields, &ground.tiles, ground.degree, context)?,
        };
        let integral = survey.integrate(formula, fields);
        ground.survey = Some(survey).filter(|_| !region.condition.names_values);
        integral
    }

    /// The formula's greatest value there, or its least. `None` for an empty region.
    pub fn extreme(&mut self, is_greatest: bool, fields: &[Arc<Field>], context: &Context) -> Result<Option<Peak>> {
        self.recall(fields, context)?;
        let greatest = |formula| self.region.greatest(fields, &self.grounds[0].tiles, formula, context);
        match is_greatest {
            true => greatest(&self.formula),
            false => Ok(greatest(&-self.formula.clone())?.map(|peak| Peak { value: 0.0 - peak.value, ..peak })),
        }
    }

    /// Disjoint boxes that cover the region. The sides of those on its boundary are at most the square root of the
    /// tolerance, as a share of the box around the fields.
    pub fn patches(&mut self, fields: &[Arc<Field>], context: &Context) -> Result<Vec<Patch>> {
        self.recall(fields, context)?;
        self.region.patches(fields, &self.grounds[0].tiles, context)
    }

    /// Puts the fields' ground first.
    fn recall(&mut self, fields: &[Arc<Field>], context: &Context) -> Result<()> {
        match self.grounds.iter_mut().position(|ground| ground.is_under(fields)) {
            Some(0) => {}
            Some(place) => self.grounds[..=place].rotate_right(1),
            None => {
                self.grounds.truncate(REMEMBERED_GROUNDS - 1);
                self.grounds.retain(Ground::is_small);
                self.grounds.insert(0, Ground::new(&self.region, &self.formula, fields, context)?);
            }
        }
        Ok(())
    }
}

impl Ground {
    fn new(region: &Region, formula: &Formula, fields: &[Arc<Field>], context: &Context) -> Result<Self> {
        let (degree, condition_degree) = region.degrees(fields, formula)?;
        let is_carved = region.has_closed_forms && region.condition.names_values && condition_degree <= 2;
        Ok(Self {
            layouts: fields.iter().map(|field| (field.layout.clone(), field.degree)).collect(),
            tiles: region.tiles(fields, context)?.into(),
            degree,
            survey: None,
            carving: is_carved.then(|| (Carver::new(Moments::of(2, degree), region.tolerance), Vec::new())),
        })
    }

    /// It takes up their own cells if those are equal, since the next fields are likely to share them.
    fn is_under(&mut self, fields: &[Arc<Field>]) -> bool {
        let is_same = |((layout, degree), field): (&mut (Arc<Layout>, usize), &Arc<Field>)| {
            if !Arc::ptr_eq(layout, &field.layout) && *layout == field.layout {
                *layout = field.layout.clone();
            }
            *degree == field.degree && Arc::ptr_eq(layout, &field.layout)
        };
        self.layouts.len() == fields.len() && self.layouts.iter_mut().zip(fields).all(is_same)
    }

    fn is_small(&self) -> bool {
        self.layouts.iter().map(|(layout, _)| layout.cells.len()).sum::<usize>().max(self.tiles.len())
            <= REMEMBERED_TILES
    }

    /// `None` unless every tile has a closed form.
    fn carve(&mut self, region: &Region, formula: &Formula, fields: &[Arc<Field>]) -> Option<Integral> {
        let ((carver, conics), condition) = (self.carving.as_mut()?, &region.condition);
        let (moments, mut integral) = (Moments::of(2, self.degree), Integral::default());
        for tile in &*self.tiles {
            conics.clear();
            for (comparison, _) in &condition.comparisons {
                conics.push(tile.conic(comparison, fields)?);
            }
            if carver.judge(condition, conics, &Extent::UNIT) != Some(false) {
                let (sums, doubt) = carver.carve(condition, conics, &tile.shape)?;
                integral.merge(&tile.integral(formula, fields, moments, sums, (doubt, &Extent::UNIT)).ok()?);
            }
        }
        Some(integral)
    }
}
