//! Text queries, with an index and without.

mod twin;

use markhive_text::{TextIndex, TextIndexBuilder, TextQuery};
use markhive_types::ErrorKind;

fn file_of<'a>(texts: impl IntoIterator<Item = Option<&'a str>>, memory: usize) -> Vec<u8> {
    let (scratch, mut file) = (tempfile::tempdir().unwrap(), Vec::new());
    let mut builder = TextIndexBuilder::new(memory, Some(scratch.path())).unwrap();
    texts.into_iter().for_each(|text| builder.push(text).unwrap());
    builder.finish(&mut file).unwrap();
    file
}

fn index_of(texts: &[Option<&str>]) -> TextIndex {
    TextIndex::open(file_of(texts.iter().copied(), 64 << 20).into()).unwrap()
}

fn rows(index: &TextIndex, query: &str) -> Vec<u32> {
    index.rows(&TextQuery::parse(query).unwrap()).unwrap().into_iter().collect()
}

fn true_rows(matches: impl IntoIterator<Item = bool>) -> Vec<u32> {
    (0..).zip(matches).filter(|&(_, matches)| matches).map(|(row, _)| row).collect()
}

#[test]
fn queries_mean_what_users_expect() {
    let texts = [
        Some("Don't be late: lunch at 12:30"),
        Some("See https://example.org/a-b?x=1 or e-mail Bob’s office"),
        None,
        Some(""),
        Some("STRASSE, cafe\u{301}, ΟΔΟΣ, İzmir"),
        Some("明日東京へ行く👍 नमस्ते"),
        Some("late lunch & rock and roll"),
    ];
    let index = index_of(&texts);
    let cases: [(&str, &[u32]); 26] = [
        ("LUNCH late", &[0, 6]),
        ("\"late lunch\"", &[0, 6]),
        ("\"lunch late\"", &[]),
        ("don’t", &[0]),
        ("12:30", &[0]),
        ("30:12", &[]),
        ("https://example.org/a-b?x=1", &[1]),
        ("e-mail bob", &[1]),
        ("lun*", &[0, 6]),
        ("lun", &[]),
        ("straße", &[4]),
        ("CAFÉ οδος izmir", &[4]),
        ("cafe", &[]),
        ("東京 👍", &[5]),
        ("京東", &[]),
        ("नमस्ते", &[5]),
        ("नमस", &[]),
        ("NOT lunch", &[1, 3, 4, 5]),
        ("-lunch -bob", &[3, 4, 5]),
        ("NOT NOT lunch", &[0, 6]),
        ("lunch NOT rock", &[0]),
        ("bob OR lunch rock", &[1, 6]),
        ("(bob | lunch) AND -(rock OR office)", &[0]),
        ("rock OR -lunch", &[1, 3, 4, 5, 6]),
        ("rock and roll", &[6]),
        ("rock & roll - late", &[6]),
    ];
    for (query, expected) in cases {
        assert_eq!(rows(&index, query), expected, "{query}");
        assert_eq!(
            true_rows(TextQuery::parse(query).unwrap().matches(texts.into_iter()).unwrap()),
            expected,
            "{query}"
        );
    }
}

#[test]
fn a_malformed_query_says_what_is_wrong() {
    let (deep, negated) = ("(".repeat(9999), "NOT ".repeat(9999));
    for (query, fault) in [
        ("", "has no words"),
        (" ?! ", "has no words"),
        ("a \"b", "never closed"),
        ("a \"\"", "a phrase with no words"),
        ("(a", "never closed"),
        ("a)", "closes nothing"),
        ("a AND", "ends where a word should be"),
        ("OR a", "has OR where"),
        ("a ()", "has `)` where"),
        ("*ing", "does not end a word"),
        ("e-ma*", "after several joined words"),
        (&deep, "nests deeper"),
        (&negated, "nests deeper"),
    ] {
        let error = TextQuery::parse(query).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}

#[test]
fn long_words_are_kept_and_told_apart() {
    let words = [300, 65_000, 65_001, 200_000].map(|length| "x".repeat(length));
    let index = index_of(&words.each_ref().map(|word| Some(word.as_str())));
    assert_eq!([0, 1, 2].map(|row| rows(&index, &words[row])), [[0], [1], [2]]);
    assert_eq!(rows(&index, "xx*"), [0, 1, 2, 3]);
}

#[test]
fn no_rows_and_only_nulls_match_nothing() {
    let query = TextQuery::parse("NOT a").unwrap();
    for texts in [&[][..], &[None, None]] {
        assert!(index_of(texts).rows(&query).unwrap().is_empty());
        assert_eq!(query.matches(texts.iter().copied()).unwrap(), vec![false; texts.len()]);
        let scorer = TextQuery::parse("a \"a b\"").unwrap().scorer(&[index_of(texts)]).unwrap();
        assert!(scorer.scores([Some("a b")].into_iter()).unwrap()[0] > 0.0);
        assert_eq!(scorer.scores(texts.iter().copied()).unwrap(), vec![0.0; texts.len()]);
    }
}

#[test]
fn rows_keep_their_numbers_across_parts() {
    let texts: Vec<_> = (0..150_000).map(|row| format!("w{row} u{row} m{}", row % 1000)).collect();
    let file = file_of(texts.iter().map(|text| Some(text.as_str())), 1 << 20);
    assert!(file.windows(9).filter(|bytes| bytes == b"meta.json").count() > 1, "there is only one part");
    let index = TextIndex::open(file.into()).unwrap();
    assert_eq!(rows(&index, "w0 OR w149999"), [0, 149_999]);
    assert_eq!(rows(&index, "m7"), (7..150_000).step_by(1000).collect::<Vec<_>>());
    assert_eq!(rows(&index, "-m7").len(), 149_850);
}

#[test]
fn scores_are_bm25() {
    let texts = [Some("cat cat dog"), Some("dog"), None, Some("bird fish")];
    let scorer = TextQuery::parse("cat -fish").unwrap().scorer(&[index_of(&texts)]).unwrap();
    let scores = scorer.scores(texts.into_iter()).unwrap();
    let expected = (1.0f64 + 2.5 / 1.5).ln() * 2.2 * 2.0 / (2.0 + 1.2 * (0.25 + 0.75 * 3.0 / 2.0));
    assert!((scores[0] - expected).abs() < 1e-6, "{scores:?}");
    assert_eq!(scores[1..], [0.0; 3]);
}

#[test]
fn damage_is_found_and_never_changes_an_answer() {
    let texts: Vec<_> = (0..30_000).map(|row| format!("a{} b{} c{} d", row % 7, row % 501, row % 13)).collect();
    let file = file_of(texts.iter().map(|text| Some(text.as_str())), 64 << 20);
    let query = TextQuery::parse("b17").unwrap();
    let expected = TextIndex::open(file.clone().into()).unwrap().rows(&query).unwrap();
    let mut unread = 0;
    for position in (0..file.len()).step_by(1009).chain(file.len() - 20..file.len()) {
        let mut damaged = file.clone();
        damaged[position] ^= 0x10;
        let open = || TextIndex::open(damaged.clone().into());
        match open().and_then(|index| index.rows(&query)) {
            Ok(found) => {
                assert_eq!(found, expected);
                unread += 1;
            }
            Err(error) => assert_eq!(error.kind(), ErrorKind::Damaged),
        }
        assert_eq!(open().and_then(|index| index.verify()).unwrap_err().kind(), ErrorKind::Damaged);
    }
    assert!(unread > 0, "one word reads the whole file");
    assert!(TextIndex::open(Vec::new().into()).is_err());
}
