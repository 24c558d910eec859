//! Errors on their way into DataFusion and out of it.

use arrow::error::ArrowError;
use datafusion::common::{Column, DataFusionError, SchemaError};
use markhive_types::{Error, Names, quoted_list, suggestion};

pub fn wrap(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// The root cause, in a user's terms.
pub fn unwrap(error: DataFusionError) -> Error {
    let root = error.find_root();
    match root {
        DataFusionError::External(inner) => inner.downcast_ref::<Error>().cloned().unwrap_or_else(|| plain(root)),
        DataFusionError::SchemaError(inner, _) => match inner.as_ref() {
            SchemaError::FieldNotFound { field, valid_fields } => missing_column(field, valid_fields),
            SchemaError::AmbiguousReference { field } => {
                Error::invalid(format!("more than one table has a column `{}`", field.name))
                    .fix(format!("name the table too, as in t.{}", field.name))
            }
            _ => plain(root),
        },
        DataFusionError::ResourcesExhausted(_) => {
            Error::limit("the query does not fit in the memory budget").fix("raise --memory")
        }
        DataFusionError::ArrowError(inner, _) => match inner.as_ref() {
            ArrowError::DivideByZero => Error::invalid("division by zero").fix("divide by NULLIF(divisor, 0)"),
            other => Error::invalid(other),
        },
        DataFusionError::NotImplemented(what) => Error::invalid(format!("this SQL is not supported: {what:.300}")),
        DataFusionError::IoError(inner) => Error::from(std::io::Error::new(inner.kind(), inner.to_string())),
        _ => plain(root),
    }
}

fn plain(error: &DataFusionError) -> Error {
    Error::invalid(format_args!("{:.1000}", error.message().replace("While expanding wildcard, ", "")))
}

fn missing_column(wanted: &Column, known: &[Column]) -> Error {
    let error = Error::invalid(format!("there is no column `{:.80}`", wanted.flat_name()));
    if known.is_empty() {
        return error.fix("text goes in single quotes");
    }
    let elsewhere: Vec<_> = known.iter().filter(|column| column.name == wanted.name).map(Column::flat_name).collect();
    if !elsewhere.is_empty() {
        return error.fix(format!("there is {}", quoted_list(elsewhere)));
    }
    let names: Names = known.iter().map(|column| &column.name).collect();
    error.fix(suggestion(&wanted.name, names.list()))
}
