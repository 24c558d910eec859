//! Bitmaps that are read in place, moves and the census, each against a scan of the peaks.

use markhive_sets::{Index, IndexBuilder, Tier, TileSet};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

/// Stretches of tiles that are each empty, sparse, dense or full, so that roaring uses each kind of container.
fn random_peaks(rng: &mut Xoshiro256PlusPlus, blocks: usize) -> Vec<f32> {
    let mut peaks = vec![0.0; blocks * 64];
    for stretch in peaks.chunks_mut(1 << 16) {
        let kind = rng.random_range(0..4);
        for (tile, peak) in stretch.iter_mut().enumerate() {
            *peak = match kind {
                1 if rng.random_bool(0.01) => rng.random::<f32>().powi(4),
                2 if rng.random_bool(0.6) => rng.random::<f32>().powi(4),
                3 if tile % 700 < 300 => 1.0,
                _ => 0.0,
            };
        }
    }
    peaks
}

#[test]
fn states_and_moves_agree_with_their_peaks() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for round in 0..24 {
        let blocks = rng.random_range(1..7000);
        let peaks = random_peaks(&mut rng, blocks);
        let above_zero = || (0..).zip(peaks.iter().copied()).filter(|&(_, peak)| peak > 0.0);
        let mut builder = IndexBuilder::default();
        above_zero().for_each(|(tile, peak)| builder.push(3, tile, peak));
        builder.push_move(70_000, above_zero());
        builder.push_move(9, [(0, 0.5)].into_iter());
        let index = Index::open(builder.finish()).unwrap();
        let moves = index.moves().unwrap().unwrap();

        assert_eq!(index.census().possible(&[0, 3, 9]), above_zero().count() as u64);
        let certain = above_zero().filter(|&(_, peak)| peak == 1.0).count() as u32;
        assert_eq!(index.census().certain, Vec::from_iter((certain > 0).then_some((3, certain))));

        for least in [0.0, 0.01, 0.1, 0.9] {
            let (tier, start) = (Tier::covering(least), rng.random_range(0..blocks));
            let wanted = start..rng.random_range(start..=blocks);
            assert_eq!(moves.get(70_000, tier).is_some(), least > 0.0);
            for bitmap in moves.get(70_000, tier).into_iter().chain([index.bitmaps().get(3, tier)]) {
                let mut set = TileSet::empty(blocks);
                bitmap.add_to(&mut set, &wanted).unwrap();
                for (tile, &peak) in peaks.iter().enumerate() {
                    let reaches = peak > 0.0 && peak >= tier.floor();
                    let is_right = set.contains(tile) == reaches || (reaches && !wanted.contains(&(tile / 64)));
                    assert!(is_right, "round {round}, at least {least}, tile {tile}");
                }
            }
        }

        let mut bounds = vec![0.0; blocks];
        moves.add_bounds(&mut bounds, 70_000).unwrap();
        for (bound, block) in bounds.into_iter().zip(peaks.chunks(64)) {
            assert!((bound - block.iter().copied().fold(Tier::LIKELY.floor(), f32::max)).abs() < 1e-6);
        }
    }
}

#[test]
fn an_index_that_lacks_some_moves_offers_none() {
    let mut builder = IndexBuilder::default();
    builder.push_move(1, [(0, 0.5)].into_iter());
    builder.forget_moves();
    builder.push_move(1, [(200, 0.5)].into_iter());
    assert!(Index::open(builder.finish()).unwrap().moves().unwrap().is_none());
}

#[test]
fn damage_to_a_long_table_of_contents_is_an_error_or_unseen() {
    let mut writer = markhive_sets::PiecesWriter::default();
    (0..1000u32).for_each(|number| writer.push(3 * number + 1, number, &number.to_le_bytes()));
    let whole = writer.finish();
    let intact = markhive_sets::Pieces::open(&whole).unwrap();
    assert!((0..3002).all(|piece| intact.view().entry(piece).is_some() == (piece % 3 == 1 && piece < 3000)));
    for place in (4000..whole.len()).step_by(7) {
        let mut bytes = whole.clone();
        bytes[place] ^= 0x81;
        let Ok(pieces) = markhive_sets::Pieces::open(bytes) else { continue };
        for number in (0..1000).step_by(13) {
            let read = pieces.view().read::<u8>(pieces.view().entry(3 * number + 1).unwrap());
            assert!(read.is_err() || read == Ok(&number.to_le_bytes()));
        }
        assert!(pieces.view().verify().is_err());
    }
}
