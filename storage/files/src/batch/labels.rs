//! A column as names.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, PrimitiveArray, StringArray};
use arrow::array::{downcast_dictionary_array, downcast_integer_array};
use arrow::datatypes::{
    ArrowDictionaryKeyType, ArrowNativeType, ArrowPrimitiveType, DataType, Float32Type, Float64Type,
};
use markhive_types::Names;
use rustc_hash::FxHashMap;

use super::{Fault, convert};

const UNSEEN: u32 = u32::MAX;

/// A column of text in which row `i` is `names[keys[i]]`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub keys: Vec<u32>,
    /// Distinct, in order of first use, and each used by some row. An empty or null cell has an empty name.
    pub names: Vec<String>,
}

pub(super) fn read(array: &dyn Array) -> Result<Labels, Fault> {
    let mut names = Names::default();
    let keys = downcast_integer_array!(
        array => of_integers(array, &mut names),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => of_dictionary(array, &mut names)?,
            _ => unreachable!("the array is a dictionary"),
        ),
        _ => {
            let text = as_text(array)?;
            by_runs(text.as_string::<i32>().iter(), |cell| names.intern(cell.unwrap_or("").trim()))
        }
    );
    Ok(Labels { keys, names: names.list().to_vec() })
}

/// Any flat array as `Utf8`.
pub(super) fn as_text(array: &dyn Array) -> Result<ArrayRef, Fault> {
    match array.data_type() {
        DataType::Float32 => Ok(floats_as_text(array.as_primitive::<Float32Type>())),
        DataType::Float64 => Ok(floats_as_text(array.as_primitive::<Float64Type>())),
        kind if kind.is_nested() => Err(Fault::wrong_type(array, "names")),
        _ => convert(array, &DataType::Utf8),
    }
}

/// pandas stores integers with gaps as floats with NaN, so 7.0 is `7` and NaN is empty.
pub(crate) fn floats_as_text<T: ArrowPrimitiveType<Native: Display + Into<f64>>>(
    array: &PrimitiveArray<T>,
) -> ArrayRef {
    let cells = array.iter().map(|cell| cell.filter(|&value| !value.into().is_nan()).map(|value| value.to_string()));
    Arc::new(cells.collect::<StringArray>())
}

/// Looks up only the first of each run of equal cells.
fn by_runs<T: Copy + PartialEq>(cells: impl Iterator<Item = T>, mut key_of: impl FnMut(T) -> u32) -> Vec<u32> {
    let mut last = None;
    let key = |cell| match last {
        Some((previous, key)) if previous == cell => key,
        _ => last.insert((cell, key_of(cell))).1,
    };
    cells.map(key).collect()
}

fn of_integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &PrimitiveArray<T>, names: &mut Names) -> Vec<u32> {
    let mut seen = FxHashMap::default();
    let mut key_of = |cell: Option<T::Native>| match cell.map(Into::<i128>::into) {
        Some(value) => *seen.entry(value).or_insert_with(|| names.intern(itoa::Buffer::new().format(value))),
        None => names.intern(""),
    };
    if array.null_count() == 0 {
        // Symbols are mostly small numbers that change from row to row, where a table beats runs and hashing.
        let mut small = [UNSEEN; 1024];
        let mut key_of = |value: T::Native| match usize::try_from(value.into()).ok().and_then(|at| small.get_mut(at)) {
            Some(&mut key) if key != UNSEEN => key,
            Some(key) => {
                *key = key_of(Some(value));
                *key
            }
            None => key_of(Some(value)),
        };
        array.values().iter().map(|&value| key_of(value)).collect()
    } else {
        by_runs(array.iter(), key_of)
    }
}

fn of_dictionary<K: ArrowDictionaryKeyType>(array: &DictionaryArray<K>, names: &mut Names) -> Result<Vec<u32>, Fault> {
    let text = as_text(array.values())?;
    let text = text.as_string::<i32>();
    // The place past the last entry stands for null.
    let null = text.len();
    let mut keys = vec![UNSEEN; null + 1];
    let mut key_of = |entry: usize| {
        if keys[entry] == UNSEEN {
            keys[entry] =
                names.intern(if entry == null || text.is_null(entry) { "" } else { text.value(entry).trim() });
        }
        keys[entry]
    };
    Ok(if array.null_count() == 0 {
        array.keys().values().iter().map(|entry| key_of(entry.as_usize())).collect()
    } else {
        array.keys_iter().map(|entry| key_of(entry.unwrap_or(null))).collect()
    })
}
