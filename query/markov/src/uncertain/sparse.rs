//! Distributions whose values are too far apart for an array: lists of value and mass, by rising value.

use markhive_types::Error;

/// The most values in such a list.
pub const MOST_VALUES: usize = 1 << 22;
/// Mass that is dropped. No job drops it often enough to lose 1e-12.
pub const NEGLIGIBLE: f64 = 1e-24;

/// Both lists as one. Where they share a value, `add` joins its masses.
pub fn merged<T: Copy>(
    first: &[(i64, T)],
    second: impl ExactSizeIterator<Item = (i64, T)>,
    add: impl Fn(T, T) -> T,
) -> Vec<(i64, T)> {
    let (mut all, mut next) = (Vec::with_capacity(first.len() + second.len()), 0);
    for (value, mut mass) in second {
        while let Some(&entry) = first.get(next).filter(|entry| entry.0 <= value) {
            if entry.0 == value {
                mass = add(entry.1, mass);
            } else {
                all.push(entry);
            }
            next += 1;
        }
        all.push((value, mass));
    }
    all.extend_from_slice(&first[next..]);
    all
}

pub fn too_many_totals(what: &str) -> Error {
    Error::limit(format!("{what} has too many possible totals to work out exactly"))
        .fix("round the values, as in value => round(temperature, 1)")
}

pub fn too_large(what: &str) -> Error {
    Error::limit(format!("{what} may pass the range of a 64-bit integer")).fix("cast the values to DOUBLE")
}
