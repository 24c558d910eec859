//! The same two steps, in every kind of file and as people save them.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use markhive::arrow::array::{ArrayRef, Float32Array, Int32Array, RecordBatch, StringArray};
use markhive::arrow::ipc::writer::FileWriter;
use parquet::arrow::ArrowWriter;

use crate::support::Sandbox;

const WIDE: &str = "entity,time,a,b\nbob,0,0.25,0.75\nbob,1,1,0\n";
const STORED: &str = "entity,time,state,p\nbob,0,a,0.25\nbob,0,b,0.75\nbob,1,a,1.0\n";

#[track_caller]
fn assert_imports(sandbox: &Sandbox, marginals: &str) {
    sandbox.run(&format!("import hive s --replace --independent --marginals {marginals}"));
    assert_eq!(sandbox.csv("export hive s"), STORED, "{marginals}");
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn text() {
    let sandbox = Sandbox::new();
    for (name, text) in [
        ("wide.csv", WIDE),
        ("long.csv", STORED),
        ("reordered.csv", "P,State,Time,ENTITY\n1,a,1,bob\n0,b,1,bob\n0.75,b,0,bob\n0.25,a,0,bob"),
        ("tabs.tsv", &WIDE.replace(',', "\t")),
        ("excel.csv", &format!("\u{feff}{}\r\n", WIDE.replace('\n', "\r\n"))),
        ("german-excel.csv", "entity;time;a;b\r\nbob;0;0,25;0,75\r\nbob;1;1;0\r\n"),
        ("pandas.csv", ",entity,time,a,b\n0,bob,0.0,2.5e-01,7.5e-01\n1,bob,1.0,1.0,0.0\n"),
        ("r.csv", "\"\",\"entity\",\"time\",\"a\",\"b\"\n\"1\",\"bob\",0,0.25,0.75\n\"2\",\"bob\",1,1,0\n"),
        ("by-hand.csv", "entity, time, a, b\nbob, 0, .25, .75\n\nbob, 1, 1, 0\n\n"),
        ("bob.csv", "a,b\n0.25,0.75\n1,0\n"),
        ("bob.jsonl", "{\"time\":0,\"a\":0.25,\"b\":0.75}\n{\"b\":0,\"a\":1,\"time\":1}\n"),
    ] {
        sandbox.write(name, text);
        assert_imports(&sandbox, name);
    }
}

#[test]
fn compressed_text() {
    let sandbox = Sandbox::new();
    sandbox.write("bob.csv.gz", gzip("a,b\n0.25,0.75\n1,0\n"));
    sandbox.write("all.csv.zst", zstd::encode_all(WIDE.as_bytes(), 0).unwrap());
    assert_imports(&sandbox, "bob.csv.gz");
    assert_imports(&sandbox, "all.csv.zst");

    let whole = gzip(WIDE);
    sandbox.write("cut.csv.gz", &whole[..whole.len() - 9]);
    sandbox.refuses("import hive cut --independent --marginals cut.csv.gz", &["cut.csv.gz"]);
}

#[test]
fn headerless_text_and_npy() {
    let sandbox = Sandbox::new();
    sandbox.write("bob.txt", "2.500000000000000000e-01 7.500000000000000000e-01\n1.0e+00 0.0e+00\n");
    let header = format!("{:<117}\n", "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 2), }");
    let values = [0.25f64, 0.75, 1.0, 0.0].map(f64::to_le_bytes).concat();
    sandbox.write("bob.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &values].concat());
    for name in ["bob.txt", "bob.npy"] {
        assert_imports(&sandbox, &format!("{name} --states a,b"));
        sandbox.refuses(&format!("import hive t --independent --marginals {name}"), &[name, "--states"]);
        sandbox.refuses(&format!("import hive t --independent --marginals {name} --states a,b,c"), &[name]);
    }
}

#[test]
fn parquet_and_arrow() {
    let sandbox = Sandbox::new();
    let batch = RecordBatch::try_from_iter([
        ("entity", Arc::new(StringArray::from(vec!["bob"; 2])) as ArrayRef),
        ("time", Arc::new(Int32Array::from(vec![1, 0]))),
        ("a", Arc::new(Float32Array::from(vec![1.0, 0.25]))),
        ("b", Arc::new(Float32Array::from(vec![0.0, 0.75]))),
    ])
    .unwrap();
    let create = |name| File::create(sandbox.path(name)).unwrap();
    let mut parquet = ArrowWriter::try_new(create("all.parquet"), batch.schema(), None).unwrap();
    parquet.write(&batch).unwrap();
    parquet.close().unwrap();
    let mut arrow = FileWriter::try_new(create("all.arrow"), &batch.schema()).unwrap();
    arrow.write(&batch).unwrap();
    arrow.finish().unwrap();
    assert_imports(&sandbox, "all.parquet");
    assert_imports(&sandbox, "all.arrow");
}

#[test]
fn standard_input() {
    let sandbox = Sandbox::new();
    for input in [WIDE.as_bytes(), &gzip(STORED)] {
        sandbox.pipe(input, "import hive s --replace --independent --marginals -");
        assert_eq!(sandbox.csv("export hive s"), STORED);
    }
}

#[test]
fn several_files_of_different_shapes() {
    let sandbox = Sandbox::new();
    sandbox.write("late.csv", "entity,time,state,p\nbob,1,a,1\n");
    sandbox.write("early.tsv", "entity\ttime\tb\ta\nbob\t0\t0.75\t0.25\n");
    assert_imports(&sandbox, "late.csv early.tsv");
}
