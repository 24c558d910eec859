//! Prints the ring building's model, or a batch of its readings as CSV.
//!
//!     ring SEED                               the model
//!     ring SEED FIRST BADGES SECONDS          badges FIRST, FIRST + 1 and so on, second by second

use std::error::Error;
use std::io::{BufWriter, Write, stdout};

use markhive_datasets::Building;

fn main() -> Result<(), Box<dyn Error>> {
    let numbers: Vec<usize> = std::env::args().skip(1).map(|text| text.parse()).collect::<Result<_, _>>()?;
    let mut out = BufWriter::new(stdout().lock());
    match numbers[..] {
        [seed] => writeln!(out, "{}", Building::ring(seed as u64).model_json())?,
        [seed, first, badges, seconds] => {
            let building = Building::ring(seed as u64);
            let badges = building.simulate((seed as u64) << 32 | first as u64, badges, seconds);
            writeln!(out, "entity,time,{}", Building::COLUMN)?;
            for second in 0..seconds {
                for (number, badge) in (first..).zip(&badges) {
                    let reading = badge.readings[second].map_or("", |symbol| &building.symbols()[symbol]);
                    writeln!(out, "b{number:06},{second},{reading}")?;
                }
            }
        }
        _ => return Err("give SEED, or SEED FIRST BADGES SECONDS".into()),
    }
    Ok(out.flush()?)
}
