//! Real posteriors with known answers. The data is not in the repository, so these tests are ignored unless asked for:
//!
//! `MARKHIVE_DATA=DIRECTORY cargo test --release --test e2e real_data -- --ignored`

use std::collections::BTreeSet;

use crate::support::{PLANS, PROMISE, Row, Sandbox, assert_near, data_path, lines};

fn data(name: &str) -> String {
    std::fs::read_to_string(data_path(name)).expect(name)
}

fn assert_sleep_answers(files: [&str; 2], writer: &str) {
    let sandbox = Sandbox::new();
    files.iter().for_each(|name| drop(sandbox.write(name, data(&format!("sleep-hmm/{name}")))));
    sandbox.run(&format!("{writer} --entity-column night --time-column epoch"));
    assert!(sandbox.info("hive sleep")["bytes"].as_u64().unwrap() <= 48 * 19_653);
    let answers = Row::parse_all(&data("sleep-hmm/answers.csv"));
    assert_eq!(answers.len(), 120);
    for pattern in answers.iter().map(|answer| &answer["pattern"]).collect::<BTreeSet<_>>() {
        for plan in PLANS {
            let ask = |options: &str| sandbox.rows(&format!("match hive sleep '{pattern}' --plan {plan} {options}"));
            let nights = ask("--per all");
            for answer in answers.iter().filter(|answer| &answer["pattern"] == pattern) {
                let night = nights.iter().find(|row| row["entity"] == answer["night"]).unwrap();
                let peak = ask(&format!("--entity {} --top 1", &answer["night"])).remove(0);
                // Steps may tie for the peak, so the one that the answer names is asked about too.
                let epoch = answer.number("peak_epoch");
                let named =
                    ask(&format!("--entity {} --since {epoch} --until {} --min-p 0", &answer["night"], epoch + 1.0));
                for (found, column, tolerance) in [
                    (night.number("p_any"), "p_any", PROMISE),
                    (night.number("expected"), "expected", 1e-3),
                    (peak.number("p"), "peak_p", PROMISE),
                    (named[0].number("p"), "peak_p", PROMISE),
                ] {
                    assert!(
                        (found - answer.number(column)).abs() <= tolerance,
                        "{plan}: {column} is {found} in {answer:?}"
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn sleep_through_import() {
    assert_sleep_answers(
        ["posteriors.csv", "matrix.csv"],
        "import hive sleep --marginals posteriors.csv --matrix matrix.csv",
    );
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn sleep_through_infer() {
    assert_sleep_answers(["readings.csv", "model.json"], "infer hive sleep --from readings.csv --model model.json");
}

fn softmax(scores: &[f64]) -> Vec<f64> {
    let sum: f64 = scores.iter().map(|score| score.exp()).sum();
    scores.iter().map(|score| score.exp() / sum).collect()
}

/// The probability of a text, by CTC's own forward algorithm.
fn ctc_probability(steps: &[Vec<f64>], text: &[usize], blank: usize) -> f64 {
    let labels: Vec<_> = text.iter().flat_map(|&letter| [blank, letter]).chain([blank]).collect();
    let mut mass = vec![0.0; labels.len()];
    mass[0] = 1.0;
    for p in steps {
        for at in (0..labels.len()).rev() {
            let reach = if at >= 2 && labels[at] != labels[at - 2] { 2 } else { at.min(1) };
            mass[at] = mass[at - reach..=at].iter().sum::<f64>() * p[labels[at]];
        }
    }
    mass.iter().rev().take(2).sum()
}

/// The same as a pattern. Only a doubled letter needs a blank between.
fn ctc_pattern(text: &[usize], blank: usize) -> String {
    let letters = text.iter().enumerate().map(|(at, letter)| {
        format!("c{blank}{} c{letter}+ ", if text[..at].last() == Some(letter) { "+" } else { "*" })
    });
    format!("^ {}c{blank}* $", letters.collect::<String>())
}

/// Asks for the probability of the greedy reading, and of the true text where there is one. Gives the first.
fn assert_ctc_answers(file: &str, scores: &[Vec<f64>], truth: Option<Vec<usize>>) -> f64 {
    let (sandbox, blank) = (Sandbox::new(), scores[0].len() - 1);
    let states: Vec<_> = (0..=blank).map(|state| format!("c{state}")).collect();
    sandbox.write("scores.csv", file);
    let import = format!("import hive s --marginals scores.csv --states {} --independent", states.join(","));
    sandbox.refuses(&import, &["scores.csv:", "--logits"]);
    sandbox.run(&format!("{import} --logits"));

    let steps: Vec<_> = scores.iter().map(|scores| softmax(scores)).collect();
    let mut greedy: Vec<_> =
        steps.iter().map(|p| (0..=blank).max_by(|&a, &b| p[a].total_cmp(&p[b])).unwrap()).collect();
    greedy.dedup();
    greedy.retain(|&letter| letter != blank);
    let greedy_p = ctc_probability(&steps, &greedy, blank);
    for text in truth.into_iter().chain([greedy]) {
        let question = format!("hive s '{}' --per all", ctc_pattern(&text, blank));
        sandbox.assert_matches(&question, "p_any", &[ctc_probability(&steps, &text, blank)]);
    }
    let blanks: Vec<_> = steps.iter().map(|p| p[blank]).filter(|&p| p >= 0.01).collect();
    assert_near(&sandbox.column(&format!("match hive s c{blank}"), "p"), &blanks);
    greedy_p
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn handwriting_scores() {
    let greedy = [("iam", 0), ("bentham", 0), ("bentham", 2)].map(|(set, sample)| {
        let read = |name: &str| data(&format!("ctc-posteriors/{set}/{name}"));
        let (file, letters) = (read(&format!("mat_{sample}.csv")), read("chars.txt"));
        let row = |line: &str| line.split_terminator(';').map(|cell| cell.parse().unwrap()).collect();
        let number = |letter| letters.chars().position(|known| known == letter).unwrap();
        let truth = read(&format!("gt_{sample}.txt")).trim_end().chars().map(number).collect();
        assert_ctc_answers(&file, &file.lines().map(row).collect::<Vec<_>>(), Some(truth))
    });
    assert!(greedy.iter().any(|&p| p > 0.1), "every reading is too unlikely to test anything: {greedy:?}");
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn speech_scores() {
    let scores: Vec<Vec<f64>> = serde_json::from_str(&data("ctc-posteriors/libri_logits.json")).unwrap();
    let mut rows = scores.iter().map(|row| row.iter().map(f64::to_string).collect::<Vec<_>>().join(","));
    assert!(assert_ctc_answers(&lines(&rows.next().unwrap(), rows), &scores, None) > 100.0 * PROMISE);
}
