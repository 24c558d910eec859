//! Stored probabilities as users wrote them.

/// Powers of ten are exact up to 1e22.
const MOST_DECIMALS: i32 = 22;

/// For each exponent of an `f32`, the least power of ten that takes the spacing of its values to 1 or more, or 0 if
/// there is no exact one.
const SCALES: [f64; 256] = {
    let (mut scales, mut exponent, mut spacing) = ([0.0; 256], 150, 1.0);
    let (mut decimals, mut scale) = (0, 1.0);
    while decimals <= MOST_DECIMALS {
        scales[exponent] = scale;
        (exponent, spacing) = (exponent - 1, spacing / 2.0);
        if spacing * scale < 1.0 {
            (decimals, scale) = (decimals + 1, scale * 10.0);
        }
    }
    scales
};

/// The shortest decimal that is stored as the same `f32`: 0.9 for 0.89999998.
#[inline]
pub fn without_noise(stored: f64) -> f64 {
    // Rounds to a whole number without a call, which baseline x86-64 would need.
    let round = |value: f64| (value + 2f64.powi(52)) - 2f64.powi(52);
    let single = stored as f32;
    if single == 0.0 {
        return 0.0;
    }
    let scale = SCALES[(single.to_bits() >> 23 & 0xFF) as usize];
    // So scaled, the values that are stored as `single` span from 1 to 10, and hold at most one multiple of 10.
    let scaled = f64::from(single) * scale;
    let (short, long) = (round(scaled * 0.1) * 10.0 / scale, round(scaled) / scale);
    let shortest = std::hint::select_unpredictable(short as f32 == single, short, long);
    if shortest as f32 == single { shortest } else { by_printing(single) }
}

#[cold]
fn by_printing(stored: f32) -> f64 {
    zmij::Buffer::new().format(stored).parse().unwrap_or(stored.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_agrees_with_printing() {
        let powers_of_two = (0..=127).map(|exponent| exponent << 23);
        let thousandths = (0..=1000).map(|count| (count as f32 / 1000.0).to_bits());
        for bits in (0..1f32.to_bits()).step_by(997).chain(powers_of_two).chain(thousandths) {
            let stored = f32::from_bits(bits);
            assert_eq!(without_noise(stored.into()), by_printing(stored), "{stored:e}");
        }
    }
}
