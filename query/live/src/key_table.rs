//! Dense ids for the values of some key columns.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};
use arrow::record_batch::RecordBatch;
use arrow::row::{RowConverter, SortField};
use markhive_types::{Error, Result};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::saved;

/// What [`KeyTable::find`] gives for a key that has no id.
pub const NO_KEY: u32 = u32::MAX;

/// An integer, or up to 15 bytes with their number in the last. Most keys are these, and need no allocation.
type Short = [u64; 2];
const NULL: Short = [0, u64::MAX];

#[derive(Clone)]
enum Key {
    Free,
    Short(Short),
    Long(Arc<[u8]>),
}

#[derive(Clone, Copy)]
enum Probe<'a> {
    Short(Short),
    Long(&'a [u8]),
}

impl<'a> Probe<'a> {
    /// The key that is the first `length` bytes. The others let it be loaded as one word.
    #[inline]
    fn of(bytes: &'a [u8], length: usize) -> Self {
        if length > 15 {
            return Self::Long(&bytes[..length]);
        }
        let word = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut word = [0; 16];
            word[..length].copy_from_slice(&bytes[..length]);
            word
        });
        let word = u128::from_le_bytes(word) & ((1 << (8 * length)) - 1) | (length as u128) << 120;
        Self::Short([word as u64, (word >> 64) as u64])
    }
}

enum Form {
    /// With no columns, there is one key.
    Nothing,
    Integer,
    Text,
    Rows(RowConverter),
}

/// Gives each key a small number, and uses freed numbers again. Nulls are a key like any other.
///
/// Which number a key gets depends on when others were freed, and so on batches. Order results by [`Self::compare`].
pub struct KeyTable {
    types: Vec<DataType>,
    form: Arc<Form>,
    short: FxHashMap<(u64, u64), u32>,
    long: FxHashMap<Arc<[u8]>, u32>,
    keys: Vec<Key>,
    free: Vec<u32>,
    long_bytes: usize,
}

fn unpacked(kind: &DataType) -> DataType {
    match kind {
        DataType::Dictionary(_, values) => unpacked(values),
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Timestamp(..) => DataType::Int64,
        DataType::Float32 => DataType::Float64,
        other => other.clone(),
    }
}

impl Form {
    /// Gives each row's id, as `id` says it.
    #[inline]
    fn map(&self, columns: &[ArrayRef], rows: usize, mut id: impl FnMut(Probe) -> u32) -> Result<Vec<u32>> {
        let plain = |column: &ArrayRef| cast(column, &unpacked(column.data_type())).map_err(Error::invalid);
        let null = Probe::Short(NULL);
        Ok(match self {
            _ if rows == 0 => Vec::new(),
            Self::Nothing => vec![id(null); rows],
            Self::Integer => {
                let column = plain(&columns[0])?;
                let probe = |value: Option<i64>| value.map_or(null, |value| Probe::Short([value as u64, 0]));
                column.as_primitive::<Int64Type>().iter().map(|value| id(probe(value))).collect()
            }
            Self::Text => {
                let column = plain(&columns[0])?;
                let column = column.as_string::<i32>();
                let (bytes, offsets) = (column.value_data(), column.value_offsets());
                let probe = |(row, ends): (usize, &[i32])| match column.is_null(row) {
                    true => null,
                    false => Probe::of(&bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize),
                };
                offsets.windows(2).enumerate().map(|row| id(probe(row))).collect()
            }
            Self::Rows(converter) => {
                // In SQL -0 equals 0, and every NaN is the same.
                let same = |number: f64| if number.is_nan() { f64::NAN } else { number + 0.0 };
                let canonical = |column: ArrayRef| match column.as_primitive_opt::<Float64Type>() {
                    Some(numbers) => Arc::new(numbers.unary::<_, Float64Type>(same)) as ArrayRef,
                    None => column,
                };
                let columns: Vec<_> =
                    columns.iter().map(|column| plain(column).map(canonical)).collect::<Result<_>>()?;
                let rows = converter.convert_columns(&columns).map_err(Error::invalid)?;
                rows.iter().map(|row| id(Probe::of(row.data(), row.data().len()))).collect()
            }
        })
    }
}

impl KeyTable {
    /// For columns of these types, which may be none.
    pub fn new(types: &[DataType]) -> Result<Self> {
        let plain: Vec<_> = types.iter().map(unpacked).collect();
        let form = match plain[..] {
            [] => Form::Nothing,
            [DataType::Int64] => Form::Integer,
            [DataType::Utf8] => Form::Text,
            _ => {
                Form::Rows(RowConverter::new(plain.into_iter().map(SortField::new).collect()).map_err(Error::invalid)?)
            }
        };
        let (short, long, keys, free) = Default::default();
        Ok(Self { types: types.to_vec(), form: Arc::new(form), short, long, keys, free, long_bytes: 0 })
    }

    /// The id of each of the `rows` rows. A new key is given one.
    pub fn ids(&mut self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.form.clone().map(columns, rows, |probe| self.get(probe).unwrap_or_else(|| self.insert(probe)))
    }

    /// The id of each row, or [`NO_KEY`].
    pub fn find(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<u32>> {
        self.form.map(columns, rows, |probe| self.get(probe).unwrap_or(NO_KEY))
    }

    #[inline]
    fn get(&self, probe: Probe) -> Option<u32> {
        match probe {
            Probe::Short([low, high]) => self.short.get(&(low, high)).copied(),
            Probe::Long(bytes) => self.long.get(bytes).copied(),
        }
    }

    #[inline(never)]
    fn insert(&mut self, probe: Probe) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.keys.push(Key::Free);
            self.keys.len() as u32 - 1
        });
        self.set(
            id,
            match probe {
                Probe::Short(short) => Key::Short(short),
                Probe::Long(bytes) => Key::Long(bytes.into()),
            },
        );
        id
    }

    fn set(&mut self, id: u32, key: Key) {
        match &key {
            Key::Free => {}
            &Key::Short([low, high]) => _ = self.short.insert((low, high), id),
            Key::Long(bytes) => {
                self.long_bytes += bytes.len() + 16;
                self.long.insert(bytes.clone(), id);
            }
        }
        self.keys[id as usize] = key;
    }

    /// Forgets a key, if the id is in use. Ids that [`Self::ids`] gave for rows yet to be handled must not be freed.
    pub fn free(&mut self, id: u32) {
        match std::mem::replace(&mut self.keys[id as usize], Key::Free) {
            Key::Free => return,
            Key::Short([low, high]) => _ = self.short.remove(&(low, high)),
            Key::Long(bytes) => {
                self.long_bytes -= bytes.len() + 16;
                self.long.remove(&bytes);
            }
        }
        self.free.push(id);
    }

    /// How many keys have ids.
    pub fn len(&self) -> usize {
        self.keys.len() - self.free.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every id is less than this.
    pub fn slots(&self) -> usize {
        self.keys.len()
    }

    pub fn in_use(&self, id: u32) -> bool {
        !matches!(self.keys[id as usize], Key::Free)
    }

    /// A key's bytes, or `None` for a null.
    #[inline]
    fn spelled<'a>(&'a self, id: u32, room: &'a mut [u8; 16]) -> Option<&'a [u8]> {
        match &self.keys[id as usize] {
            Key::Free | Key::Short(NULL) => None,
            &Key::Short([low, high]) => {
                *room = (u128::from(high) << 64 | u128::from(low)).to_le_bytes();
                Some(&room[..usize::from(room[15])])
            }
            Key::Long(bytes) => Some(bytes),
        }
    }

    fn integer(&self, id: u32) -> Option<i64> {
        if let Key::Short([value, 0]) = self.keys[id as usize] { Some(value as i64) } else { None }
    }

    /// Orders keys by value, with nulls first.
    pub fn compare(&self, a: u32, b: u32) -> Ordering {
        let rank = |[low, high]: Short| (low.swap_bytes(), high.swap_bytes());
        match (&*self.form, &self.keys[a as usize], &self.keys[b as usize]) {
            (Form::Integer, ..) => self.integer(a).cmp(&self.integer(b)),
            (_, &Key::Short(a), &Key::Short(b)) if a != NULL && b != NULL => rank(a).cmp(&rank(b)),
            _ => self.spelled(a, &mut [0; 16]).cmp(&self.spelled(b, &mut [0; 16])),
        }
    }

    /// The keys of these ids, as columns of the types that the table was made for.
    pub fn columns(&self, ids: &[u32]) -> Result<Vec<ArrayRef>> {
        let (mut bytes, mut ends, mut valid) = (Vec::new(), vec![0], Vec::new());
        if matches!(*self.form, Form::Text | Form::Rows(_)) {
            for &id in ids {
                valid.push(self.spelled(id, &mut [0; 16]).map(|key| bytes.extend_from_slice(key)).is_some());
                ends.push(i32::try_from(bytes.len()).map_err(|_| Error::limit("the keys take over 2 GiB"))?);
            }
        }
        let plain: Vec<ArrayRef> = match &*self.form {
            Form::Nothing => Vec::new(),
            Form::Integer => vec![Arc::new(ids.iter().map(|&id| self.integer(id)).collect::<Int64Array>())],
            Form::Text => {
                let nulls = valid.contains(&false).then(|| valid.into());
                let offsets = arrow::buffer::OffsetBuffer::new(ends.into());
                vec![Arc::new(StringArray::try_new(offsets, bytes.into(), nulls).map_err(|_| saved::damaged())?)]
            }
            Form::Rows(converter) => {
                let parser = converter.parser();
                let rows = ends.windows(2).map(|ends| parser.parse(&bytes[ends[0] as usize..ends[1] as usize]));
                converter.convert_rows(rows).map_err(Error::invalid)?
            }
        };
        plain.iter().zip(&self.types).map(|(column, kind)| cast(column, kind).map_err(Error::invalid)).collect()
    }

    /// About how much memory the table takes.
    pub fn bytes(&self) -> usize {
        self.keys.capacity() * size_of::<Key>() + (self.short.capacity() + self.long.capacity()) * 25 + self.long_bytes
    }
}

/// Keys are saved as columns, since Arrow's row format may change between its versions.
#[derive(Serialize, Deserialize)]
struct SavedKeys {
    slots: u32,
    ids: Vec<u32>,
    #[serde(with = "saved::rows")]
    keys: RecordBatch,
}

impl KeyTable {
    /// Takes up saved keys with their ids. Their columns may have been widened since.
    pub fn restore(&mut self, saved: Self) -> Result<()> {
        if saved.types == self.types {
            *self = saved;
            return Ok(());
        }
        let SavedKeys { slots, ids, keys } = saved.saved()?;
        let columns = keys.columns().iter().zip(&self.types).map(|(column, kind)| Ok(("", cast(column, kind)?)));
        let keys = columns.collect::<Result<Vec<_>, _>>().and_then(RecordBatch::try_from_iter);
        *self = Self::restored(SavedKeys { slots, ids, keys: keys.map_err(|_| saved::damaged())? })?;
        Ok(())
    }

    fn saved(&self) -> Result<SavedKeys> {
        let slots = self.slots() as u32;
        let ids: Vec<u32> = (0..slots).filter(|&id| self.in_use(id)).collect();
        let fields: Vec<_> = self.types.iter().map(|kind| Field::new("", kind.clone(), true)).collect();
        let options = arrow::array::RecordBatchOptions::new().with_row_count(Some(ids.len()));
        let keys = RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), self.columns(&ids)?, &options);
        Ok(SavedKeys { slots, ids, keys: keys.map_err(Error::invalid)? })
    }

    fn restored(SavedKeys { slots, ids, keys }: SavedKeys) -> Result<Self> {
        let types: Vec<_> = keys.columns().iter().map(|column| column.data_type().clone()).collect();
        let mut table = Self::new(&types)?;
        table.keys.resize(slots as usize, Key::Free);
        // New keys take their ids from the end of the free list.
        table.free = ids.iter().rev().copied().collect();
        table.ids(keys.columns(), ids.len())?;
        table.free = (0..slots).filter(|&id| !table.in_use(id)).collect();
        Ok(table)
    }
}

impl Serialize for KeyTable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.saved().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

impl<'a> Deserialize<'a> for KeyTable {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        Self::restored(SavedKeys::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
