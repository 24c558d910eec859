//! What is exported reads well, and imports back unchanged.

use std::sync::Arc;

use markhive_engine::{CorrelationSource, MarkovStream, best_path, marginals, transitions};
use markhive_types::{Context, ErrorKind};

use crate::{Fixture, assert_same_answers, csv, wandering, with};

fn round_trip(fixture: &Fixture, stream: &Arc<MarkovStream>, extension: &str) -> Arc<MarkovStream> {
    let tables = [("m", marginals(stream, &Context::default())), ("t", transitions(stream, &Context::default()))];
    let [marginals, transitions] = tables.map(|(name, rows)| {
        let (path, schema) = (fixture.path(&format!("{name}.{extension}")), rows.schema());
        markhive_files::write_file(rows, schema, None, &path).unwrap();
        path
    });
    let name = format!("{}-{extension}", stream.name());
    let copy = fixture.append_with(&name, marginals, with(CorrelationSource::Transitions(vec![transitions])));
    assert_eq!(copy.states().list(), stream.states().list());
    assert_eq!((copy.entities(), copy.runs(), copy.steps()), (stream.entities(), stream.runs(), stream.steps()));
    copy
}

#[test]
fn values_come_back_as_they_were_written() {
    let fixture = Fixture::new();
    let moves = "007,2,a,z,0.1\n007,2,a,a,0.9\n007,3,z,z,1\n007,3,a,z,3e-8\n007,3,a,a,0.99999997\n";
    let given = "entity,time,z,never,a\n007,1,0,0,1\n007,2,0.1,0,0.9\n007,3,0.1,0,0.9\n";
    let stream = fixture.append("s", given, fixture.transitions(moves));
    let numbers = |text: String| -> Vec<(String, f64)> {
        let rows = text.lines().skip(1).map(|line| line.rsplit_once(',').unwrap());
        rows.map(|(keys, p)| (keys.to_owned(), p.parse().unwrap())).collect()
    };
    let expected =
        "\n007,1,z,0\n007,1,never,0\n007,1,a,1\n007,2,z,0.1\n007,2,a,0.9\n007,3,z,0.100000024\n007,3,a,0.9\n";
    assert_eq!(numbers(csv(marginals(&stream, &Context::default()))), numbers(expected.to_owned()));
    // The stay is stored as 1, and comes back when its row is rescaled.
    let expected = format!("\n{}", moves.replace("3e-8", "3.00000009e-8"));
    assert_eq!(numbers(csv(transitions(&stream, &Context::default()))), numbers(expected));
    round_trip(&fixture, &stream, "csv");
}

#[test]
fn every_encoding_imports_back_in_every_format() {
    let fixture = Fixture::new();
    let factored = fixture.append("factored", &wandering(0..1100), fixture.matrix());
    let independent = fixture.append("independent", &wandering(0..1100), CorrelationSource::Independent);
    let explicit = round_trip(&fixture, &factored, "csv");
    for (stream, extension) in [(factored, "parquet"), (independent, "jsonl"), (explicit, "csv")] {
        assert_same_answers(&stream, &round_trip(&fixture, &stream, extension), "a [b c]+ a");
    }
}

#[test]
fn runs_that_no_gap_shows_are_kept() {
    let fixture = Fixture::new();
    let given = "entity,time,run,a,b\nx,1,p,1,0\nx,2,p,1,0\nx,3,q,1,0\nx,900,q,0,1\ny,1,q,1,0\n";
    let stream = fixture.append("s", given, CorrelationSource::Independent);
    let exported = csv(marginals(&stream, &Context::default()));
    let runs: Vec<_> = exported.lines().map(|line| line.rsplit_once(',').unwrap().1).collect();
    assert_eq!(runs, ["run", "1", "1", "1", "2", "2", "1"]);
    assert_same_answers(&stream, &round_trip(&fixture, &stream, "csv"), "a .");
}

#[test]
fn a_stream_without_transitions_imports_back() {
    let fixture = Fixture::new();
    let stream = fixture.append("s", &wandering(0..1), CorrelationSource::Independent);
    // JSON Lines has no header, so without rows it is an empty file, which import refuses.
    for extension in ["csv", "parquet"] {
        assert_same_answers(&stream, &round_trip(&fixture, &stream, extension), "a");
    }
}

#[test]
fn batches_are_bounded_and_lose_no_step() {
    let fixture = Fixture::new();
    let stream = fixture.append("s", &wandering(0..33_000), CorrelationSource::Independent);
    let context = Context::default();
    let tables = [marginals(&stream, &context), transitions(&stream, &context), best_path(&stream, &context)];
    for (rows, expected) in tables.into_iter().zip([66_000 * 3, 65_998 * 9, 66_000]) {
        let sizes: Vec<_> = rows.map(|batch| batch.unwrap().num_rows()).collect();
        assert!(sizes.iter().all(|&size| size < 65_536 + 9), "{sizes:?}");
        assert_eq!(sizes.iter().sum::<usize>(), expected);
    }
    // The last step's marginal is 0.03, 0.32, 0.65.
    assert!(csv(best_path(&stream, &context)).ends_with("e1,32999,c\n"));
    context.cancel();
    assert_eq!(transitions(&stream, &context).into_batch().unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn the_best_path_is_not_the_best_state_at_each_step() {
    let fixture = Fixture::new();
    let given = "entity,time,a,b,c\nx,1,0.4,0.6,0\nx,2,0,0.3,0.7\ny,5,0.2,0.8,0\n";
    let stream = fixture.append("s", given, fixture.transitions("x,2,a,c,1\nx,2,b,b,0.5\nx,2,b,c,0.5\n"));
    assert_eq!(csv(best_path(&stream, &Context::default())), "entity,time,state\nx,1,a\nx,2,c\ny,5,b\n");
}
