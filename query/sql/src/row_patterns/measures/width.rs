//! How much a copy of one value may cost.

use arrow::array::{Array, AsArray, OffsetSizeTrait};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;

/// About the most bytes that taking one of `values` copies. Views and dictionaries share their text.
pub fn widest(values: &dyn Array) -> usize {
    match values.data_type() {
        DataType::Utf8 => longest(values.as_string::<i32>().offsets()),
        DataType::LargeUtf8 => longest(values.as_string::<i64>().offsets()),
        DataType::Binary => longest(values.as_binary::<i32>().offsets()),
        DataType::LargeBinary => longest(values.as_binary::<i64>().offsets()),
        DataType::List(_) => widest_list::<i32>(values),
        DataType::LargeList(_) => widest_list::<i64>(values),
        DataType::Utf8View | DataType::BinaryView | DataType::Dictionary(..) => size_of::<u128>(),
        DataType::Struct(_) => values.as_struct().columns().iter().map(|field| widest(field)).sum(),
        other => other.primitive_width().unwrap_or_else(|| average(values)),
    }
}

fn widest_list<O: OffsetSizeTrait>(values: &dyn Array) -> usize {
    let lists = values.as_list::<O>();
    longest(lists.offsets()) * average(lists.values())
}

fn longest<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>) -> usize {
    offsets.lengths().max().unwrap_or(0)
}

fn average(values: &dyn Array) -> usize {
    values.to_data().get_slice_memory_size().unwrap_or(0).div_ceil(values.len().max(1))
}
