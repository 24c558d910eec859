//! The values that rows have in some columns, taken together as a path from the coarsest to the finest.

use markhive_types::{Context, Error, Result, limits};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::block::Block;
use super::source::{Part, readers};
use super::{Series, Source};

/// What a null is called in a hierarchy.
const NULL: &str = "(null)";
/// A hierarchy may have more paths than there can be features, since a roll-up or a slice may follow.
const MOST_PATHS: usize = 10 * limits::COLUMNS;
/// Up to this many, every pairing of two columns' codes has a number of its own.
const DENSE_CODES: usize = 1 << 14;

pub type Path = Vec<String>;
/// The paths of each hierarchy that is made of columns, in no order.
pub type Values = Vec<Vec<Path>>;

/// A number for each row of a block, which two rows share only if their paths are the same.
pub struct Paths {
    pub numbers: Vec<u32>,
    /// Each number's path, if a row has it.
    pub paths: Vec<Option<Path>>,
}

impl Paths {
    pub fn of(block: &Block, columns: &[usize]) -> Result<Self> {
        let coded = columns.iter().map(|&column| block.coded(column)).collect::<Result<Vec<_>>>()?;
        let (mut numbers, mut count) = (vec![0_u32; block.len()], 1);
        for column in &coded {
            let (codes, width) = (column.codes(), column.count());
            if count * width <= DENSE_CODES {
                numbers
                    .iter_mut()
                    .zip(&*codes)
                    .for_each(|(number, &code)| *number = *number * width as u32 + code as u32);
                count *= width;
                continue;
            }
            let mut seen = FxHashMap::default();
            for (number, &code) in numbers.iter_mut().zip(&*codes) {
                let next = seen.len() as u32;
                *number = *seen.entry((*number, code)).or_insert(next);
            }
            count = seen.len();
        }
        let mut examples = vec![u32::MAX; count];
        (0..).zip(&numbers).for_each(|(row, &number)| examples[number as usize] = row);
        let path = |row: u32| coded.iter().map(|column| column.text(row as usize).unwrap_or(NULL).to_owned()).collect();
        Ok(Self { numbers, paths: examples.into_iter().map(|row| (row != u32::MAX).then(|| path(row))).collect() })
    }
}

/// For each list of columns, the paths of the rows that the series takes.
pub fn survey(source: &Source, series: &Series, lists: &[Vec<usize>], context: &Context) -> Result<Values> {
    if lists.is_empty() {
        return Ok(Vec::new());
    }
    let add = |known: &mut FxHashSet<Path>, paths: &mut dyn Iterator<Item = Path>, columns: &[usize]| {
        known.extend(paths);
        if known.len() <= MOST_PATHS {
            return Ok(());
        }
        let name = source.schema().field(columns[columns.len() - 1]).name();
        Err(Error::limit(format!("`{name}` has more than {MOST_PATHS} values, too many to be features"))
            .fix(format!("cut a number into ranges, as in --by '{name}=0:100/10', or group the values in a file")))
    };
    let of_part = |part: &mut Part| {
        let mut known = vec![FxHashSet::default(); lists.len()];
        for block in part {
            let block = block?;
            for (known, columns) in known.iter_mut().zip(lists) {
                add(known, &mut Paths::of(&block, columns)?.paths.into_iter().flatten(), columns)?;
            }
        }
        Ok(known)
    };
    let mut all = vec![FxHashSet::default(); lists.len()];
    let mut parts = source.parts(series, (lists.concat(), None), "Finding values", context)?.into_iter().peekable();
    while parts.peek().is_some() {
        let mut wave: Vec<_> = parts.by_ref().take(readers(context)).collect();
        for known in wave.par_iter_mut().map(of_part).collect::<Result<Vec<_>>>()? {
            for ((all, known), columns) in all.iter_mut().zip(known).zip(lists) {
                add(all, &mut known.into_iter(), columns)?;
            }
        }
    }
    Ok(all.into_iter().map(Vec::from_iter).collect())
}
