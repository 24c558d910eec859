//! `TIMESTAMP '2025-10-26 01:30:00+02:00'` is an instant, whatever the zone of the query.

use datafusion::sql::sqlparser::ast::{DataType, Expr, TimezoneInfo, Value, VisitMut};

use crate::syntax::{Part, walk};

/// Makes each timestamp constant that has an offset a zoned one. DataFusion would take its UTC time for a local one.
pub fn keep_offsets(tree: &mut impl VisitMut) {
    walk(tree, |part| {
        let Part::Expr(expr) = part else { return };
        let typed = match expr {
            Expr::TypedString(typed) => Some((&mut typed.data_type, &typed.value.value)),
            Expr::Cast { data_type, expr, .. } => match &**expr {
                Expr::Value(value) => Some((data_type, &value.value)),
                _ => None,
            },
            _ => None,
        };
        if let Some((DataType::Timestamp(_, zone @ TimezoneInfo::None), Value::SingleQuotedString(text))) = typed
            && has_offset(text)
        {
            *zone = TimezoneInfo::Tz;
        }
    });
}

/// Whether anything but more of the time follows the hour.
fn has_offset(timestamp: &str) -> bool {
    let time = timestamp.trim().split_once(':').map_or("", |(_, rest)| rest);
    time.contains(|letter: char| !letter.is_ascii_digit() && !matches!(letter, ':' | '.'))
}
