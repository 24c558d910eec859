//! A block's times, as straight lines and residuals from them.
//!
//! The time at an offset is `intercept + slope * offset + unit * residual`, modulo 2^64, on the line that covers the
//! offset. Regular times need no residuals.

use bytemuck::{Pod, Zeroable};

use super::records::slice_at;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    unit: u64,
    lines: u32,
    /// Bytes in a residual: 0, 1, 2, 4 or 8.
    width: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Line {
    intercept: i64,
    slope: i64,
}

impl Line {
    fn through(offset: usize, time: i64, slope: i64) -> Self {
        Self { intercept: time.wrapping_sub(slope.wrapping_mul(offset as i64)), slope }
    }

    #[inline]
    fn at(self, offset: usize) -> i64 {
        self.intercept.wrapping_add(self.slope.wrapping_mul(offset as i64))
    }
}

/// The times of one block.
#[derive(Clone)]
pub struct BlockTimes<'a> {
    header: &'a Header,
    lines: &'a [Line],
    /// Where each line but the first takes over.
    breaks: &'a [u16],
    residuals: &'a [u8],
    /// Each step's time, in place of all that, if the bytes could not be borrowed.
    listed: Vec<i64>,
}

impl<'a> BlockTimes<'a> {
    #[inline]
    pub(super) fn decode(bytes: &'a [u8], steps: usize) -> Option<Self> {
        let header: &Header = slice_at(bytes, 0, 1)?.first()?;
        let rest = &bytes[size_of::<Header>()..];
        let lines: &[Line] = slice_at(rest, 0, header.lines as usize)?;
        let rest = &rest[size_of_val(lines)..];
        let breaks: &[u16] = slice_at(rest, 0, lines.len().checked_sub(1)?)?;
        let residuals = &rest[size_of_val(breaks)..];
        let fits = residuals.len() == steps * header.width as usize && matches!(header.width, 0 | 1 | 2 | 4 | 8);
        fits.then_some(Self { header, lines, breaks, residuals, listed: Vec::new() })
    }

    pub(super) fn copied(bytes: &[u8], steps: usize) -> Option<Self> {
        const LISTED: Header = Header { unit: 0, lines: 1, width: u32::MAX };
        let times = BlockTimes::decode(bytes, steps)?;
        let (lines, listed) = (&[Line { intercept: 0, slope: 0 }], (0..steps).map(|step| times.get(step)).collect());
        Some(Self { header: &LISTED, lines, breaks: &[], residuals: &[], listed })
    }

    /// Adds the time of each of some steps, which are in order of their offsets.
    #[inline]
    pub fn append<T>(&self, mut steps: &[T], offset: impl Fn(&T) -> usize, times: &mut Vec<i64>) {
        if self.header.width != 0 {
            return times.extend(steps.iter().map(|step| self.get(offset(step))));
        }
        while let Some(first) = steps.first() {
            let number = self.breaks.partition_point(|&start| usize::from(start) <= offset(first));
            let (line, end) = (self.lines[number], self.breaks.get(number).map_or(usize::MAX, |&end| end.into()));
            let (own, later) = steps.split_at(1 + steps[1..].partition_point(|step| offset(step) < end));
            times.extend(own.iter().map(|step| line.at(offset(step))));
            steps = later;
        }
    }

    /// The time of the step at an offset in the block.
    #[inline]
    pub fn get(&self, offset: usize) -> i64 {
        let time = self.lines[self.breaks.partition_point(|&first| usize::from(first) <= offset)].at(offset);
        let residual = match self.header.width {
            1 => self.residuals[offset].into(),
            2 => u16::from_le_bytes(self.residuals.as_chunks().0[offset]).into(),
            4 => u32::from_le_bytes(self.residuals.as_chunks().0[offset]).into(),
            8 => u64::from_le_bytes(self.residuals.as_chunks().0[offset]),
            0 => return time,
            _ => return self.listed[offset],
        };
        time.wrapping_add(self.header.unit.wrapping_mul(residual) as i64)
    }
}

/// The shortest of three encodings: exact lines, a fitted line for each run, or one for each rise in time.
pub(super) fn encode(times: &[i64], run_starts: &[u16]) -> Vec<u8> {
    let exact = exact_lines(times);
    if exact.len() <= times.len() {
        return exact;
    }
    let falls: Vec<_> = (1..times.len()).filter(|&at| times[at] <= times[at - 1]).map(|at| at as u16).collect();
    let mut runs: Vec<_> = falls.iter().chain(run_starts).copied().filter(|&start| start > 0).collect();
    runs.sort_unstable();
    runs.dedup();
    let by_run = (runs != falls).then(|| fitted_lines(times, &runs));
    let others = by_run.into_iter().chain([fitted_lines(times, &falls)]);
    others.fold(exact, |best, other| if other.len() < best.len() { other } else { best })
}

fn exact_lines(times: &[i64]) -> Vec<u8> {
    let (mut lines, mut breaks) = (Vec::<Line>::new(), Vec::new());
    for (offset, &time) in times.iter().enumerate() {
        if lines.last().is_none_or(|line| line.at(offset) != time) {
            let slope = times.get(offset + 1).map_or(0, |next| next.wrapping_sub(time));
            lines.push(Line::through(offset, time, slope));
            breaks.extend((offset > 0).then_some(offset as u16));
        }
    }
    assemble(1, &lines, &breaks, &[])
}

/// Times must rise between one break and the next.
fn fitted_lines(times: &[i64], breaks: &[u16]) -> Vec<u8> {
    let inner = breaks.iter().map(|&at| usize::from(at));
    let stretches = [0].into_iter().chain(inner.clone()).zip(inner.chain([times.len()]));
    let gaps = stretches.clone().flat_map(|(start, end)| times[start..end].windows(2));
    let unit = gaps.fold(0, |unit, pair| gcd(pair[1].abs_diff(pair[0]), unit)).max(1);
    let (mut lines, mut residuals, mut errors) = (Vec::new(), Vec::with_capacity(times.len()), Vec::new());
    for (start, end) in stretches {
        let units = |at: usize| i128::from(times[at].abs_diff(times[start]) / unit);
        let gaps = (end - 1 - start).max(1) as i128;
        let slope = (units(end - 1) + gaps / 2) / gaps;
        errors.clear();
        errors.extend((start..end).map(|at| units(at) - slope * (at - start) as i128));
        // The line is lowered until no residual is negative.
        let least = errors.iter().copied().fold(0, i128::min);
        residuals.extend(errors.iter().map(|error| (error - least) as u64));
        let scaled = |units: i128| (units as i64).wrapping_mul(unit as i64);
        lines.push(Line::through(start, times[start].wrapping_add(scaled(least)), scaled(slope)));
    }
    assemble(unit, &lines, breaks, &residuals)
}

fn gcd(a: u64, b: u64) -> u64 {
    match b {
        0 => a,
        1 => 1,
        _ => gcd(b, a % b),
    }
}

fn assemble(unit: u64, lines: &[Line], breaks: &[u16], residuals: &[u64]) -> Vec<u8> {
    let largest = residuals.iter().copied().fold(0, u64::max);
    let width = [0, 1, 2, 4].into_iter().find(|width| largest >> (8 * width) == 0).unwrap_or(8);
    let mut bytes = bytemuck::bytes_of(&Header { unit, lines: lines.len() as u32, width }).to_vec();
    bytes.extend_from_slice(bytemuck::cast_slice(lines));
    bytes.extend_from_slice(bytemuck::cast_slice(breaks));
    residuals.iter().for_each(|residual| bytes.extend_from_slice(&residual.to_le_bytes()[..width as usize]));
    bytes
}

#[cfg(test)]
mod tests {
    use markhive_types::time::SECOND;
    use rand::{RngExt, SeedableRng};
    use rand_xoshiro::Xoshiro256PlusPlus;

    use super::*;

    /// Checks the round trip, and returns the bytes that it took.
    fn stored_bytes(times: impl Iterator<Item = i64>, run_starts: &[u16]) -> usize {
        let times: Vec<_> = times.collect();
        let bytes = encode(&times, run_starts);
        let mut aligned = vec![0u64; bytes.len().div_ceil(8)];
        let aligned = &mut bytemuck::cast_slice_mut(&mut aligned)[..bytes.len()];
        aligned.copy_from_slice(&bytes);
        let decoded = BlockTimes::decode(aligned, times.len()).unwrap();
        assert_eq!((0..times.len()).map(|offset| decoded.get(offset)).collect::<Vec<_>>(), times);
        let (some, mut appended): (Vec<_>, _) = ((0..times.len()).step_by(3).collect(), Vec::new());
        decoded.append(&some, |&offset| offset, &mut appended);
        assert!(appended.iter().eq(times.iter().step_by(3)));
        bytes.len()
    }

    #[test]
    fn regular_times_cost_nothing_per_step() {
        assert_eq!(stored_bytes((0..1024).map(|step| step * 30 * SECOND - 7), &[]), 32);
        assert_eq!(stored_bytes((0..1024).map(|step| step % 256), &[0, 256, 512, 768]), 32 + 3 * 18);
        assert_eq!(stored_bytes([5].into_iter(), &[0]), 32);
    }

    #[test]
    fn jitter_takes_the_narrowest_width_even_across_entities() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for (unit, jitter, width) in [(SECOND, 20, 1), (1_000_000, 5000, 2), (1, SECOND, 4), (1, 20 * SECOND, 8)] {
            let times = (0..1024).map(|step| step % 512 * 30 * SECOND + unit * rng.random_range(0..jitter));
            assert_eq!(stored_bytes(times, &[0, 512]), 32 + 18 + 1024 * width);
        }
    }

    #[test]
    fn extreme_times_survive() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        for len in [0, 1, 2, 3, 50, 1022] {
            let mut times: Vec<i64> = (0..len).map(|_| rng.random()).chain([i64::MIN, i64::MAX]).collect();
            stored_bytes(times.iter().copied(), &[]);
            times.sort_unstable();
            stored_bytes(times.into_iter(), &[1]);
        }
    }
}
