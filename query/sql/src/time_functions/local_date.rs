//! What `CAST(time AS DATE)` becomes, since Arrow's cast builds a calendar date for every row.

use arrow::datatypes::{DataType, Date32Type};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use markhive_types::time::DAY;

use super::zone::{Zone, apply};

/// The date on the local clock at `time`, which is in nanoseconds.
pub(crate) fn local_date(time: Expr) -> Expr {
    ScalarUDF::from(LocalDate(Signature::any(1, Volatility::Immutable))).call(vec![time])
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct LocalDate(Signature);

impl ScalarUDFImpl for LocalDate {
    fn name(&self) -> &'static str {
        "local_date"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Date32)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let kind = call.args[0].data_type();
        let zone = Zone::of(&kind).ok_or_else(|| internal_datafusion_err!("{kind} has no known zone"))?;
        apply(&call.args[0], |times| Ok(zone.read_clocks::<Date32Type>(times, |local| local.div_euclid(DAY) as i32)))
    }
}
