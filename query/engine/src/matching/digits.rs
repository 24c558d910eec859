//! The digits of a probability that are shown.

/// The powers of ten from a million to the last that is exact, which stands twice.
const SCALES: [f64; 18] =
    [1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22, 1e22];
/// A scaled value has six digits once it is this large.
const SIX_DIGITS: f64 = 1e5;

/// For 1, a half, a quarter and so on, the place of the least scale that gives it six digits.
const PLACES: [u8; 64] = {
    let (mut places, mut halvings, mut place) = ([0; 64], 0, 0);
    while halvings < places.len() {
        if SCALES[place] / ((1u64 << halvings) as f64) < SIX_DIGITS && place + 2 < SCALES.len() {
            place += 1;
        }
        places[halvings] = place as u8;
        halvings += 1;
    }
    places
};

/// Rounds to six significant digits, which is all that is promised, so that plans agree and `f32` noise does not show.
#[inline]
pub fn tidy(p: f64) -> f64 {
    // The exponent leaves a choice of two scales. Rows differ too much in size for a branch to be predicted.
    let halvings = 1022_u64.saturating_sub(p.to_bits() >> 52).min(63);
    let place = usize::from(PLACES[halvings as usize]);
    let scale = SCALES[place + usize::from(p * SCALES[place] < SIX_DIGITS)];
    (p * scale + 0.5) as i64 as f64 / scale
}
