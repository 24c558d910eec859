//! The functions that go with model views.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use arrow::array::{AsArray, Float64Array};
use arrow::datatypes::DataType::Float64;
use arrow::datatypes::Float64Type;
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::{
    AccumulatorFactoryFunction, AggregateUDF, ColumnarValue, ScalarUDF, Volatility, create_udaf, create_udf,
};
use markhive_types::Error;

use crate::errors::wrap;

/// The aggregates that are solved. `error_bound(avg(x))` is planned as `avg_error_bound(x)`, and so on.
pub const STATISTICS: [&str; 4] = ["avg", "integral", "min", "max"];
pub const ERROR_BOUND: &str = "_error_bound";

/// `p_above` and `p_below`, of `(value, std_error, threshold)`, for a normal error.
pub fn scalar_functions() -> [ScalarUDF; 2] {
    [("p_above", 1.0), ("p_below", -1.0)].map(|(name, side)| {
        let run = Arc::new(move |arguments: &[ColumnarValue]| probabilities(arguments, side));
        create_udf(name, vec![Float64; 3], Float64, Volatility::Immutable, run)
    })
}

fn probabilities(arguments: &[ColumnarValue], side: f64) -> Result<ColumnarValue> {
    let arrays = ColumnarValue::values_to_arrays(arguments)?;
    let [values, errors, thresholds] = [0, 1, 2].map(|place| arrays[place].as_primitive::<Float64Type>());
    if let Some(negative) = errors.iter().flatten().find(|&error| error < 0.0) {
        return exec_err!("a standard error cannot be {negative}; the arguments are value, std_error, threshold");
    }
    let rows = values.iter().zip(errors).zip(thresholds).map(|((value, error), threshold)| {
        let (margin, error) = (side * (value? - threshold?), error?);
        Some(if error == 0.0 { f64::from(margin > 0.0) } else { libm::erfc(-margin / error / SQRT_2) / 2.0 })
    });
    Ok(ColumnarValue::Array(Arc::new(rows.collect::<Float64Array>())))
}

/// Those that only a continuous view has. Solving replaces them, so one that is run has been given ordinary rows.
pub fn aggregate_functions() -> impl Iterator<Item = Arc<AggregateUDF>> {
    let bounds = STATISTICS.iter().map(|statistic| (format!("{statistic}{ERROR_BOUND}"), "error_bound"));
    bounds.chain([("integral".to_owned(), "integral")]).map(|(name, shown)| {
        let refusal = Error::invalid(format!("{shown} is for a continuous model view, and not for rows or points"))
            .fix("call it in the SELECT whose FROM names the view");
        let refuse: AccumulatorFactoryFunction = Arc::new(move |_| Err(wrap(refusal.clone())));
        let state = Arc::new(vec![Float64]);
        Arc::new(create_udaf(&name, vec![Float64], Arc::new(Float64), Volatility::Immutable, refuse, state))
    })
}
