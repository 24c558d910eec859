//! Random queries, against plain loops over each text's words.

use markhive_text::TextQuery;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Rng;

use super::{index_of, rows, true_rows};

const WORDS: [&str; 7] = ["a", "ab", "abc", "b", "ba", "c", "rare"];

fn words(rng: &mut Rng, count: usize) -> Vec<&'static str> {
    (0..count).map(|_| WORDS[if rng.random_bool(0.01) { 6 } else { rng.random_range(0..6) }]).collect()
}

fn random_texts(rng: &mut Rng) -> Vec<Option<String>> {
    let text = |_| {
        let count = rng.random_range(0..7);
        rng.random_bool(0.9).then(|| words(rng, count).join(" "))
    };
    (0..5000).map(text).collect()
}

/// A query, and whether each text passes it if it is not null.
fn random_query(rng: &mut Rng, depth: usize, texts: &[Option<&str>]) -> (String, Vec<bool>) {
    let kind = if depth == 0 { 0 } else { rng.random_range(0..6) };
    if kind == 0 {
        let (count, is_prefix) = ([1, 1, 1, 2, 2, 3][rng.random_range(0..6)], rng.random_bool(0.3));
        let phrase =
            if rng.random_bool(0.1) { ["rare", "absent"][count % 2].to_owned() } else { words(rng, count).join(" ") };
        let is_prefix = is_prefix && count == 1;
        let padded = format!(" {phrase}{}", if is_prefix { "" } else { " " });
        let passes = texts.iter().map(|text| format!(" {} ", text.unwrap_or("")).contains(&padded));
        return (format!("\"{phrase}\"{}", if is_prefix { "*" } else { "" }), passes.collect());
    }
    let (left, a) = random_query(rng, depth - 1, texts);
    if kind == 1 {
        return (format!("NOT {left}"), a.iter().map(|passes| !passes).collect());
    }
    let (right, b) = random_query(rng, depth - 1, texts);
    let passes = a.into_iter().zip(b).map(|(a, b)| if kind < 4 { a && b } else { a || b });
    (format!("({left} {} {right})", if kind < 4 { "AND" } else { "OR" }), passes.collect())
}

#[test]
fn an_index_and_no_index_agree_with_the_twin() {
    let mut rng = Rng::seed_from_u64(1);
    let texts = random_texts(&mut rng);
    let texts: Vec<_> = texts.iter().map(Option::as_deref).collect();
    let index = index_of(&texts);
    for round in 0..600 {
        let (query, passes) = random_query(&mut rng, round % 5, &texts);
        let expected = true_rows(passes.iter().zip(&texts).map(|(&passes, text)| passes && text.is_some()));
        assert!(rows(&index, &query) == expected, "{query}");
        let some = [1, 30, 5000][round % 3];
        let found = true_rows(TextQuery::parse(&query).unwrap().matches(texts[..some].iter().copied()).unwrap());
        assert!(found == expected[..expected.partition_point(|&row| row < some as u32)], "{query}");
    }
}

#[test]
fn scores_do_not_depend_on_batches_or_segments() {
    let mut rng = Rng::seed_from_u64(2);
    let texts = random_texts(&mut rng);
    let texts: Vec<_> = texts.iter().map(Option::as_deref).collect();
    let (whole, pieces) = ([index_of(&texts)], texts.chunks(1700).map(index_of).collect::<Vec<_>>());
    for _ in 0..30 {
        let (text, passes) = random_query(&mut rng, 3, &texts);
        let query = TextQuery::parse(&text).unwrap();
        let scores = query.scorer(&whole).unwrap().scores(texts[..400].iter().copied()).unwrap();
        let scorer = query.scorer(&pieces).unwrap();
        let batched = texts[..400].chunks(37).flat_map(|batch| scorer.scores(batch.iter().copied()).unwrap());
        assert_eq!(batched.collect::<Vec<_>>(), scores, "{text}");
        assert!(scores.iter().zip(passes).all(|(&score, passes)| passes || score == 0.0), "{text}");
    }
}
