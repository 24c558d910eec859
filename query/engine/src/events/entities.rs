//! Where an event stream's entities lie, for dividing it into partitions and for reading one of those.

use arrow::datatypes::DataType;
use markhive_archive::{Entity, EntityRange};
use markhive_sets::pages::{integer_key, key_integer};
use markhive_types::Result;

use super::EventStream;
use crate::{Comparison, Condition, Value};

impl EventStream {
    /// Whether scans give only one partition's entities.
    pub fn is_partition(&self) -> bool {
        self.range.is_some()
    }

    /// Whether such an entity would be in another partition.
    pub(crate) fn leaves_out(&self, entity: &str) -> bool {
        self.range.as_ref().is_some_and(|range| !range.holds(entity))
    }

    pub(crate) fn has_integer_entities(&self) -> bool {
        self.shape.entity.is_some_and(|entity| *self.shape.schema.field(entity).data_type() == DataType::Int64)
    }

    /// Each segment's first and last entity, unless it has no rows.
    pub(crate) fn segment_extents(&self) -> Result<Vec<Option<[Entity; 2]>>> {
        let mut extents = Vec::new();
        for segment in &self.segments {
            let ends = (segment.rows() > 0).then(|| segment.ask(|index| index.ends())).transpose()?;
            extents.push(ends.map(|ends| ends.map(|end| self.entity_of(end.entity))));
        }
        Ok(extents)
    }

    /// About `count` entities, each with the number of rows that it stands for. It reads only the indexes.
    pub(crate) fn sample_entities(&self, count: usize) -> Result<Vec<(Entity, u64)>> {
        let (each, mut samples) = (count.div_ceil(self.segments.len().max(1)), Vec::new());
        for segment in self.segments.iter().filter(|segment| segment.rows() > 0) {
            let starts = segment.ask(|index| index.page_starts())?;
            for pages in starts.chunks(starts.len().div_ceil(each)) {
                let rows = pages.iter().map(|&(page, _)| segment.page_rows(page).len() as u64).sum();
                samples.push((self.entity_of(pages[0].1.entity), rows));
            }
        }
        Ok(samples)
    }

    fn entity_of(&self, key: &[u8]) -> Entity {
        match self.has_integer_entities() {
            true => Entity::Integer(key_integer(key)),
            false => Entity::Text(String::from_utf8_lossy(key).into_owned()),
        }
    }

    /// `condition`, which in a partition also skips the pages of other entities.
    pub(super) fn within_partition(&self, condition: &Condition) -> Condition {
        let Some((EntityRange { start, end }, column)) = self.range.as_ref().zip(self.shape.entity) else {
            return condition.clone();
        };
        let value = |entity: &Entity| match entity {
            Entity::Integer(number) => Value::Integer(*number),
            Entity::Text(name) => Value::Text(name.clone()),
        };
        let edges = [(start, Comparison::GreaterOrEqual), (end, Comparison::Less)].into_iter();
        let edges = edges.filter_map(|(edge, test)| Some(Condition::Compare(column, test, value(edge.as_ref()?))));
        Condition::All(edges.chain([condition.clone()]).collect())
    }

    /// The keys of the entities at which this partition and the next begin.
    pub(super) fn edge_keys(&self) -> [Option<Vec<u8>>; 2] {
        let key = |entity: Entity| match entity {
            Entity::Integer(number) => integer_key(number).to_vec(),
            Entity::Text(name) => name.into_bytes(),
        };
        let EntityRange { start, end } = self.range.clone().unwrap_or_default();
        [start.map(key), end.map(key)]
    }
}
