//! A damaged byte gives an error where it is read, never another answer, and always fails `verify`.

use markhive::arrow::array::RecordBatch;
use markhive::{Archive, Layout, MatchOptions, Per, Plan, Result};
use markhive_datasets::random::{Random, RngExt, SeedableRng};

use crate::support::{Form, Sandbox, World};

const FLIPS_PER_FILE: usize = 40;

fn answers(archive: &Archive) -> Vec<Result<RecordBatch>> {
    let Ok(stream) = archive.stream("s") else { return Vec::new() };
    let mut answers = vec![stream.marginals().into_batch(), stream.transitions().into_batch()];
    for plan in Plan::ALL {
        for (pattern, per) in [("s0 s1", None), ("s1 [^s0]* s0", Some(Per::All))] {
            let options = MatchOptions { plan, per, min_p: Some(0.2), ..MatchOptions::default() };
            answers.push(stream.matches(pattern, &options).and_then(|rows| rows.into_batch()));
        }
    }
    answers
}

#[test]
fn a_flipped_bit_never_changes_an_answer() {
    for (seed, layout) in [(1, Layout::Separated), (2, Layout::Interleaved)] {
        let (sandbox, rng) = (Sandbox::new(), &mut Random::seed_from_u64(seed));
        let archive = Archive::at(sandbox.path("hive"));
        let world = World::random(rng, &[Form::Transitions, Form::Matrix, Form::Independent], 500, 3);
        for options in world.imports(rng, &sandbox, layout) {
            archive.import("s", &options).unwrap();
        }
        let sound: Vec<_> = answers(&archive).into_iter().map(Result::unwrap).collect();
        assert!(sound.iter().all(|batch| batch.num_rows() > 0));
        for (name, bytes) in sandbox.files("hive").into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            let file = format!("hive/{name}");
            for _ in 0..FLIPS_PER_FILE {
                // The tables that place everything else are at a file's end.
                let from = if rng.random() { 0 } else { bytes.len().saturating_sub(400) };
                let (mut damaged, at) = (bytes.clone(), rng.random_range(from..bytes.len()));
                damaged[at] ^= 1 << rng.random_range(0..8);
                sandbox.write(&file, damaged);
                for (answer, sound) in answers(&archive).iter().zip(&sound) {
                    assert!(answer.as_ref().ok().is_none_or(|batch| batch == sound), "seed {seed}: {name}, byte {at}");
                }
                assert!(archive.verify(None).is_err(), "seed {seed}: {name}, byte {at} passes verify");
            }
            sandbox.write(&file, bytes);
        }
        archive.verify(None).unwrap();
    }
}

#[test]
fn a_cut_file_is_reported_and_its_stream_can_be_replaced() {
    let sandbox = Sandbox::new();
    let import = "import hive s --replace --independent --marginals m.csv";
    sandbox.write("m.csv", "a,b\n0.25,0.75\n");
    sandbox.run(import);
    let (name, bytes) = sandbox.files("hive").into_iter().find(|(name, _)| name.ends_with(".markov")).unwrap();
    sandbox.write(&format!("hive/{name}"), &bytes[..bytes.len() / 2]);
    for line in ["verify hive", "match hive s a", "export hive s"] {
        sandbox.refuses(line, &[&name, "damaged", "--replace"]);
    }
    sandbox.run(import);
    sandbox.run("verify hive");
}
