//! Looks through one column of a row group, for what the index should know and for how to encode it.

use std::hash::Hash;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
use arrow::compute::{cast, max, max_string, min, min_string};
use arrow::datatypes::DataType;
use markhive_sets::members;
use markhive_sets::pages::{Extent, MOST_VALUES, Summary, float_key, integer_key, key_integer};
use markhive_types::Result;
use parquet::basic::Encoding;
use rustc_hash::{FxHashMap, FxHashSet};

use super::unwritable;
use crate::events::keys::KeyKind;
use crate::events::segment::layout::PAGE_ROWS;

/// Rows that are looked at to tell whether values repeat.
const SAMPLE: usize = 1024;

pub struct Survey {
    /// `None` for a type that is not indexed.
    pub summary: Option<Summary>,
    pub encoding: Encoding,
    /// What to encode. Repeated texts have become a dictionary, so that they are hashed only once.
    pub array: ArrayRef,
}

/// A key column is sorted, and the B+-tree serves it better than bitmaps would.
pub fn survey(array: ArrayRef, is_key: bool) -> Result<Survey> {
    Ok(match KeyKind::of(array.data_type()) {
        Some(KeyKind::Integer) => {
            let summary = integers(cast(&array, &DataType::Int64).map_err(unwritable)?.as_primitive(), is_key);
            let encoding = match array.data_type() {
                DataType::Boolean => Encoding::PLAIN,
                _ if summary.values.is_some() => Encoding::RLE_DICTIONARY,
                _ => Encoding::DELTA_BINARY_PACKED,
            };
            Survey { summary: Some(summary), encoding, array }
        }
        Some(KeyKind::Float) => floats(array),
        Some(KeyKind::Text) => texts(array, is_key),
        None => Survey { summary: None, encoding: Encoding::PLAIN, array },
    })
}

/// The start and the length of each page.
pub fn pages(rows: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).step_by(PAGE_ROWS).map(move |start| (start, PAGE_ROWS.min(rows - start)))
}

fn integers(array: &Int64Array, is_key: bool) -> Summary {
    let extent = |(start, rows)| {
        let page = array.slice(start, rows);
        Extent::new(min(&page).map(integer_key).zip(max(&page).map(integer_key)), page.null_count() > 0)
    };
    let distinct = if is_key { None } else { Distinct::of(array.iter(), MOST_VALUES) };
    let values = distinct.and_then(|distinct| distinct.few(|&value| integer_key(value).to_vec()));
    Summary { extents: pages(array.len()).map(extent).collect(), values }
}

fn floats(array: ArrayRef) -> Survey {
    let numbers: &Float64Array = array.as_primitive();
    let summary = integers(&numbers.unary(|number| key_integer(&float_key(number))), false);
    let pays = summary.values.is_some() || repeats(numbers, |row| numbers.value(row).to_bits());
    Survey { summary: Some(summary), encoding: if pays { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN }, array }
}

fn texts(array: ArrayRef, is_key: bool) -> Survey {
    let texts: &StringArray = array.as_string();
    let pays = texts.null_count() < texts.len() && repeats(texts, |row| texts.value(row));
    let has_nulls = |(start, rows)| texts.nulls().is_some_and(|nulls| nulls.slice(start, rows).null_count() > 0);
    let most = if pays { MOST_VALUES.max(texts.len() / 4) } else { MOST_VALUES };
    let Some(distinct) = Distinct::of(texts.iter(), most) else {
        let extent = |(start, rows)| {
            let page = texts.slice(start, rows);
            Extent::new(min_string(&page).zip(max_string(&page)), has_nulls((start, rows)))
        };
        let summary = Summary { extents: pages(texts.len()).map(extent).collect(), values: None };
        return Survey { summary: Some(summary), encoding: Encoding::PLAIN, array };
    };
    let mut ends: Vec<Option<(&str, &str)>> = vec![None; texts.len().div_ceil(PAGE_ROWS)];
    for &(text, holders) in &distinct.values {
        for page in members(holders) {
            ends[page] = Some(ends[page].map_or((text, text), |(least, most)| (least.min(text), most.max(text))));
        }
    }
    let extents = ends.into_iter().zip(pages(texts.len())).map(|(ends, page)| Extent::new(ends, has_nulls(page)));
    let values = distinct.few(|text| text.as_bytes().to_vec()).filter(|_| !is_key);
    let summary = Some(Summary { extents: extents.collect(), values });
    if !pays {
        return Survey { summary, encoding: Encoding::PLAIN, array };
    }
    let words = StringArray::from_iter_values(distinct.values.iter().map(|&(text, _)| text));
    let codes = Int32Array::new(distinct.codes.into(), texts.nulls().cloned());
    Survey {
        summary,
        encoding: Encoding::RLE_DICTIONARY,
        array: Arc::new(DictionaryArray::new(codes, Arc::new(words))),
    }
}

/// Whether enough of a sample repeats for a dictionary to be well below the size of the values.
fn repeats<T: Hash + Eq>(array: &dyn Array, value: impl Fn(usize) -> T) -> bool {
    let rows = (0..array.len()).step_by(array.len().div_ceil(SAMPLE)).filter(|&row| array.is_valid(row));
    let sample: Vec<_> = rows.map(value).collect();
    sample.iter().collect::<FxHashSet<_>>().len() * 32 < sample.len() * 31
}

struct Distinct<T> {
    /// Each value, and the pages that hold it.
    values: Vec<(T, u64)>,
    /// Each row's place among those.
    codes: Vec<i32>,
}

impl<T: Copy + Hash + Eq> Distinct<T> {
    /// `None` as soon as there prove to be more than `most`.
    fn of(rows: impl ExactSizeIterator<Item = Option<T>>, most: usize) -> Option<Self> {
        let (mut known, mut values, mut codes) = (FxHashMap::default(), Vec::new(), Vec::with_capacity(rows.len()));
        for (row, value) in rows.enumerate() {
            let Some(value) = value else {
                codes.push(0);
                continue;
            };
            let code = match known.get(&value) {
                Some(&code) => code,
                None if values.len() == most => return None,
                None => {
                    known.insert(value, values.len());
                    values.push((value, 0));
                    values.len() - 1
                }
            };
            values[code].1 |= 1 << (row / PAGE_ROWS);
            codes.push(code as i32);
        }
        Some(Self { values, codes })
    }

    /// The values as keys, if they are few enough for bitmaps.
    fn few(&self, key: impl Fn(&T) -> Vec<u8>) -> Option<Vec<(Vec<u8>, u64)>> {
        let keyed = self.values.iter().map(|(value, pages)| (key(value), *pages));
        (self.values.len() <= MOST_VALUES).then(|| keyed.collect())
    }
}
