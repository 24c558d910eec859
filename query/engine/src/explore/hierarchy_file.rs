//! A hierarchy in a file: a column for each level, and a row for each value of one of the stream's columns.

use std::path::Path;

use arrow::array::{AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use markhive_explore::{Hierarchy, NodeId};
use markhive_files::Table;
use markhive_types::{Context, Error, Result, limits, quoted_list};
use rustc_hash::FxHashMap;

/// A hierarchy, and the node of each value in the column that it is over.
pub struct HierarchyFile<Column> {
    pub hierarchy: Hierarchy,
    pub column: Column,
    pub nodes: Vec<(String, NodeId)>,
}

/// The finest level is the last column or, if `find` does not know that one's name, the first. An empty cell skips a level.
/// `find` gives the stream's column of a name, and its type.
pub fn read<Column>(
    path: &Path,
    find: impl Fn(&str) -> Option<(Column, DataType)>,
    context: &Context,
) -> Result<HierarchyFile<Column>> {
    let table = Table::open_in(path, context)?;
    let (file, names) = (table.name().to_owned(), table.columns().to_vec());
    let mut levels: Vec<_> = (0..names.len()).collect();
    let known = |level: Option<&usize>| find(&names[*level?]);
    let (column, kind) =
        known(levels.last()).or_else(|| known(levels.first()).inspect(|_| levels.reverse())).ok_or_else(|| {
            Error::invalid(format!("the stream has no column to match with {}", quoted_list(&names)))
                .fix("give the file a header, and name its last column as the stream's is named")
                .in_file(&file)
        })?;
    let (mut paths, mut lines) = (Vec::<Vec<(usize, String)>>::new(), FxHashMap::default());
    for batch in table.read(&(0..names.len()).collect::<Vec<_>>())? {
        let batch = batch?;
        let labels = levels.iter().map(|&level| batch.labels(level)).collect::<Result<Vec<_>>>()?;
        for row in 0..batch.len() {
            let cells =
                levels.iter().zip(&labels).map(|(&level, own)| (level, own.names[own.keys[row] as usize].clone()));
            let mut path: Vec<_> = cells.filter(|(_, value)| !value.is_empty()).collect();
            let (finest, line) = (levels[levels.len() - 1], batch.line(row));
            let Some((_, value)) = path.last_mut().filter(|(level, _)| *level == finest) else {
                return Err(Error::invalid(format!("`{}` is empty", names[finest]))
                    .fix("give a value in every row")
                    .at(&file, line));
            };
            if let Some(stored) = as_stored(value, &kind) {
                *value = stored;
            }
            let value = value.clone();
            let &mut (first, first_line) = lines.entry(value.clone()).or_insert((paths.len(), line));
            if first == paths.len() {
                paths.push(path);
            } else if paths[first] != path {
                let cause = format!("`{value:.60}` has another place on line {first_line}");
                return Err(Error::invalid(cause).fix("give each value one parent").at(&file, line));
            }
        }
        if paths.len() > 100 * limits::COLUMNS {
            return Err(
                Error::limit(format!("a hierarchy may list at most {} values", 100 * limits::COLUMNS)).in_file(&file)
            );
        }
    }
    if paths.is_empty() {
        return Err(Error::invalid("the file has no rows").fix("list each value under its parents").in_file(&file));
    }
    let named: Vec<Vec<_>> =
        paths.iter().map(|path| path.iter().map(|(level, value)| (&*names[*level], &**value)).collect()).collect();
    let (hierarchy, ends) = Hierarchy::of_paths(&named);
    let values = named.iter().map(|path| path[path.len() - 1].1.to_owned());
    Ok(HierarchyFile { hierarchy, column, nodes: values.zip(ends).collect() })
}

/// Values are matched as text, so a number, a boolean or a time must be spelt as its column spells it: `1` as `1.0`.
fn as_stored(value: &str, kind: &DataType) -> Option<String> {
    if *kind == DataType::Utf8 {
        return None;
    }
    let value = value.strip_suffix(".0").filter(|_| kind.is_integer()).unwrap_or(value);
    let text = cast(&cast(&StringArray::from(vec![value]), kind).ok()?, &DataType::Utf8).ok()?;
    text.as_string::<i32>().iter().next()?.map(str::to_owned)
}
