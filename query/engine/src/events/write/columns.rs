//! The columns of a stream after some rows are added to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use markhive_files::Shape;
use markhive_types::{Error, Names, Result, suggestion};

use crate::events::EventDetails;
use crate::write::overtaken;

/// Whether new rows may change the type of a stored column that has values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Widening {
    Allowed,
    Refused,
}

/// A column's type as users write it.
pub fn type_name(kind: &DataType) -> String {
    let name = match kind {
        DataType::Null => "null",
        DataType::Boolean => "boolean",
        DataType::Int64 => "integer",
        DataType::Float64 => "float",
        DataType::Utf8 => "text",
        DataType::Date32 => "date",
        DataType::Time64(_) => "time",
        DataType::Timestamp(..) => "timestamp",
        other => return other.to_string(),
    };
    name.to_owned()
}

pub(super) fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

pub(super) fn fields(schema: &Schema) -> Vec<Field> {
    schema.fields().iter().map(|field| field.as_ref().clone()).collect()
}

/// The column with that name, or else with that name in another letter case.
pub(crate) fn find_column(schema: &Schema, name: &str) -> Option<usize> {
    let lower = name.to_lowercase();
    let position = |test: &dyn Fn(&str) -> bool| schema.fields().iter().position(|field| test(field.name()));
    position(&|own| own == name).or_else(|| position(&|own| own.to_lowercase() == lower))
}

/// As [`find_column`], for a column that the user chose for some role.
pub(super) fn require_column(schema: &Schema, name: &str, role: &str) -> Result<usize> {
    find_column(schema, name).ok_or_else(|| {
        Error::invalid(format!("there is no column `{name:.60}` to take as {role}"))
            .fix(suggestion(name, names(schema)))
    })
}

/// The stored columns, and then the new ones. Also gives the place among those of each incoming column.
pub(super) fn unite(stored: &Shape, incoming: &Schema, widening: Widening) -> Result<(Shape, Vec<usize>)> {
    let mut known: Names = names(&stored.schema).into_iter().collect();
    let mut fields = fields(&stored.schema);
    let mut places = Vec::new();
    for (name, field) in known.respell(&names(incoming)).into_iter().zip(incoming.fields()) {
        let (place, kind) = (known.intern(&name) as usize, field.data_type());
        match fields.get_mut(place) {
            Some(own) => {
                let widens = match (own.data_type(), kind) {
                    (DataType::Null, _) => true,
                    _ if widening == Widening::Refused || Some(place) == stored.time => false,
                    (DataType::Int64, DataType::Utf8) => Some(place) == stored.entity,
                    (DataType::Int64, DataType::Float64) => Some(place) != stored.entity,
                    _ => false,
                };
                if widens {
                    own.set_data_type(kind.clone());
                }
            }
            None => fields.push(Field::new(name, kind.clone(), true)),
        }
        places.push(place);
    }
    Ok((Shape { schema: Arc::new(Schema::new(fields)), ..stored.clone() }, places))
}

/// Details in which the `stored` text columns and the `named` ones are indexed, and so hold text from now on.
pub(super) fn with_text(shape: Shape, stored: &[usize], named: &[String]) -> Result<EventDetails> {
    let named = named.iter().map(|name| require_column(&shape.schema, name, "text"));
    let text: BTreeSet<_> = stored.iter().copied().map(Ok).chain(named).collect::<Result<_>>()?;
    let mut fields = fields(&shape.schema);
    for &column in &text {
        let field = &mut fields[column];
        if !matches!(field.data_type(), DataType::Utf8 | DataType::Null) {
            let (name, kind) = (field.name(), type_name(field.data_type()));
            return Err(Error::invalid(format!("column `{name}` has type {kind}, so it has no words to index"))
                .fix("choose a column of text"));
        }
        field.set_data_type(DataType::Utf8);
    }
    EventDetails::new(&Shape { schema: Arc::new(Schema::new(fields)), ..shape }, text.into_iter().collect())
}

/// The first column that segments written with `old` details hold in another way than `new` ones would.
pub(super) fn first_disagreement(old: &EventDetails, new: &EventDetails) -> Option<String> {
    let (old_shape, new_shape) = (old.shape(), new.shape());
    let known: Names = names(&new_shape.schema).into_iter().collect();
    let disagrees = |&(column, field): &(usize, &Arc<Field>)| {
        known.number(field.name()).map(|number| number as usize).is_some_and(|other| {
            let kinds = [field.data_type(), new_shape.schema.field(other).data_type()];
            let differs = kinds[0] != kinds[1] || old.text().contains(&column) != new.text().contains(&other);
            differs && !kinds.contains(&&DataType::Null)
        })
    };
    old_shape.schema.fields().iter().enumerate().find(disagrees).map(|(_, field)| field.name().clone())
}

/// Details that cover both the stream as other writers have left it, and segments written with `own`.
pub(super) fn reconcile(latest: &EventDetails, own: &EventDetails, stream: &str) -> Result<EventDetails> {
    let (latest_shape, own_shape) = (latest.shape(), own.shape());
    let (united, places) = unite(&latest_shape, &own_shape.schema, Widening::Refused)?;
    let keys = [own_shape.entity, own_shape.time].map(|key| key.map(|column| places[column]));
    if keys != [united.entity, united.time] {
        return Err(overtaken(stream, "created the stream with another entity or time column"));
    }
    let mut own_names = names(&own_shape.schema).into_iter().zip(&places);
    let respelled = own_names.find(|(name, place)| united.schema.field(**place).name() != name);
    if let Some(column) = respelled.map(|(name, _)| name).or_else(|| first_disagreement(latest, own)) {
        return Err(overtaken(stream, format_args!("gave column `{column}` another type, spelling or index")));
    }
    let text: Vec<_> = latest.text().iter().copied().chain(own.text().iter().map(|&column| places[column])).collect();
    with_text(united, &text, &[])
}
