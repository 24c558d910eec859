//! Numbers in text: the quick ways to read them, and which spellings a guess may take for numbers.

use markhive_types::time::SECOND;

use crate::batch::numbers::{is_number, may_group_thousands};

/// Past this, a float no longer holds every integer.
pub const EXACT_IN_FLOAT: u64 = 1 << 53;
const POWERS_OF_TEN: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// An integer that would be written back as it is: not `007`, `+44`, or too long for 64 bits.
#[inline]
pub fn plain_integer(cell: &[u8]) -> Option<i64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if !matches!(digits, [b'0'] | [b'1'..=b'9', ..]) || digits.len() > 19 {
        return None;
    }
    let size = digits
        .iter()
        .try_fold(0u64, |size, digit| digit.is_ascii_digit().then(|| size * 10 + u64::from(digit - b'0')))?;
    if digits.len() < cell.len() { 0i64.checked_sub_unsigned(size) } else { i64::try_from(size).ok() }
}

/// Digits, perhaps with a minus before them and one `mark` among them, where a float loses nothing of an integer.
#[inline]
pub fn plain_float(cell: &[u8], mark: u8) -> Option<f64> {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if !matches!(digits, [b'1'..=b'9', ..] | [b'0']) && !digits.starts_with(&[b'0', mark]) {
        return None;
    }
    let (mut size, mut decimals) = (0u64, None);
    for (place, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => size = size.wrapping_mul(10).wrapping_add(u64::from(byte - b'0')),
            _ if byte == mark && decimals.is_none() => decimals = Some(digits.len() - place - 1),
            _ => return None,
        }
    }
    if digits.len() >= POWERS_OF_TEN.len() {
        return str::from_utf8(cell).ok().filter(|_| decimals.is_some())?.parse().ok();
    }
    // Both are exact, so the quotient is rounded correctly.
    let number = size as f64 / POWERS_OF_TEN[decimals.unwrap_or(0)];
    Some(if digits.len() < cell.len() { -number } else { number })
}

/// The decimal mark of a number that is not a [`plain_integer`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    /// As in `1e5` and `NaN`.
    None,
    /// `may_group` is true of `1.234` and `1,234`, where the mark may part thousands.
    Point {
        may_group: bool,
    },
    Comma {
        may_group: bool,
    },
}

/// None unless the cell is a float, and reading it as one loses nothing.
pub fn float_mark(cell: &str) -> Option<Mark> {
    let unsigned = cell.trim_start_matches(['-', '+', '\u{2212}']);
    let is_padded = matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]);
    let is_short_negative = cell.starts_with('\u{2212}') && unsigned.len() < POWERS_OF_TEN.len();
    if is_padded || unsigned.bytes().all(|byte| byte.is_ascii_digit()) && !is_short_negative {
        return None;
    }
    match unsigned.parse::<f64>() {
        // A hash such as `12e3456` is not infinity.
        Ok(number) if number.is_infinite() && unsigned.ends_with(|last: char| last.is_ascii_digit()) => None,
        Ok(_) if cell.len() - unsigned.len() > 1 && !is_number(cell) => None,
        Ok(_) if cell.contains('.') => Some(Mark::Point { may_group: may_group_thousands(cell, '.') }),
        Ok(_) => Some(Mark::None),
        Err(_) => {
            (cell.contains(',') && is_number(cell)).then(|| Mark::Comma { may_group: may_group_thousands(cell, ',') })
        }
    }
}

/// What a number's size suggests, if it is a time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Count,
    /// As in `20080225` and `20080225002014`.
    Digits,
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Scale {
    pub const ALL: [Self; 6] =
        [Self::Count, Self::Digits, Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    /// Unix times are those from 1979 to 2103.
    #[inline]
    pub fn of(number: i64) -> Self {
        let digits = |date: i64| {
            let is_date = (1..=12).contains(&(date / 100 % 100)) && (1..=31).contains(&(date % 100));
            if is_date { Self::Digits } else { Self::Count }
        };
        match number {
            19_000_101..21_000_000 => digits(number),
            300_000_000..4_200_000_000 => Self::Seconds,
            190_001_010_000..210_000_000_000 => digits(number / 10_000),
            300_000_000_000..4_200_000_000_000 => Self::Milliseconds,
            19_000_101_000_000..21_000_000_000_000 => digits(number / 1_000_000),
            300_000_000_000_000..4_200_000_000_000_000 => Self::Microseconds,
            300_000_000_000_000_000..4_200_000_000_000_000_000 => Self::Nanoseconds,
            _ => Self::Count,
        }
    }

    /// The nanoseconds in a unit of Unix time.
    pub fn unit(self) -> Option<i64> {
        (self as u32).checked_sub(Self::Seconds as u32).map(|thousandths| SECOND / 1000i64.pow(thousandths))
    }
}

pub fn unit_name(unit: i64) -> &'static str {
    match unit {
        SECOND => "seconds",
        1_000_000 => "milliseconds",
        1_000 => "microseconds",
        _ => "nanoseconds",
    }
}
