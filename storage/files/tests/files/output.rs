//! Writing results.

use std::path::Path;
use std::sync::Arc;
use std::{fs, io};

use arrow::array::*;
use arrow::datatypes::{Float64Type, Int8Type, IntervalMonthDayNano};
use markhive_files::{Format, write, write_file};
use markhive_types::{Error, ErrorKind};

use crate::*;

fn names(keys: Vec<u32>, all: Vec<&str>) -> ArrayRef {
    Arc::new(DictionaryArray::new(UInt32Array::from(keys), Arc::new(StringArray::from(all))))
}

fn result() -> RecordBatch {
    RecordBatch::try_from_iter([
        ("entity", names(vec![1, 0], vec!["寝室", "a,\"b\"\n"])),
        ("time", Arc::new(Int64Array::from(vec![-5, 123_456]))),
        ("p", Arc::new(Float64Array::from(vec![0.1234567891, 1e-9]))),
    ])
    .unwrap()
}

fn text(batches: &[RecordBatch], format: Format) -> String {
    let mut out = Vec::new();
    let rows = write(batches.iter().cloned().map(Ok), batches[0].schema(), format, &mut out).unwrap();
    assert_eq!(rows, batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>());
    String::from_utf8(out).unwrap()
}

fn save(path: &Path) -> Result<u64> {
    write_file([Ok(result())].into_iter(), result().schema(), None, path)
}

#[test]
fn each_text_format_spells_its_cells() {
    assert_eq!(text(&[result()], Format::Csv), "entity,time,p\n\"a,\"\"b\"\"\n\",-5,0.1234567891\n寝室,123456,1e-9\n");
    assert_eq!(
        text(&[result()], Format::Jsonl).lines().collect::<Vec<_>>(),
        [r#"{"entity":"a,\"b\"\n","time":-5,"p":0.1234567891}"#, r#"{"entity":"寝室","time":123456,"p":1e-9}"#]
    );
    assert_eq!(
        text(&[result()], Format::Table).lines().collect::<Vec<_>>(),
        [r"entity     time         p", r#"a,"b"\n      -5  0.123457"#, r"寝室     123456   1.00e-9"]
    );
}

#[test]
fn every_kind_of_column_is_written() {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.append_value([Some("a"), Some("b")]);
    let batch = [RecordBatch::try_from_iter([
        ("t", Arc::new(TimestampNanosecondArray::from(vec![0]).with_timezone("Asia/Tokyo")) as ArrayRef),
        ("n", Arc::new(UInt64Array::from(vec![7]))),
        ("ok", Arc::new(BooleanArray::from(vec![true]))),
        ("all", Arc::new(lists.finish())),
        ("p", Arc::new(Float64Array::from(vec![f64::NAN]))),
        ("s", Arc::new(StringArray::new_null(1))),
    ])
    .unwrap()];
    assert_eq!(
        text(&batch, Format::Csv),
        "t,n,ok,all,p,s\n1970-01-01T09:00:00+09:00,7,true,\"[\"\"a\"\",\"\"b\"\"]\",NaN,\n"
    );
    assert_eq!(
        text(&batch, Format::Jsonl).trim_end(),
        r#"{"t":"1970-01-01T09:00:00+09:00","n":7,"ok":true,"all":["a","b"],"p":"NaN","s":null}"#
    );
    assert!(text(&batch, Format::Table).ends_with("+09:00  7  true  [\"a\",\"b\"]  NaN\n"));
    assert_eq!(write(batch.clone().map(Ok).into_iter(), batch[0].schema(), Format::Parquet, io::sink()).unwrap(), 1);
}

#[test]
fn the_types_that_sql_gives_are_written_in_every_format() {
    let point: ArrayRef = Arc::new(Int32Array::from(vec![None]));
    let point = StructArray::try_from(vec![("x", point)]).unwrap();
    let floats = ListArray::from_iter_primitive::<Float64Type, _, _>([Some([Some(0.5), Some(f64::NAN)])]);
    let cells: [(ArrayRef, &str, &str); 18] = [
        (Arc::new(Int8Array::from(vec![-8])), "-8", "-8"),
        (Arc::new(Float32Array::from(vec![0.1])), "0.1", "0.1"),
        (Arc::new(Float64Array::from(vec![0.1 + 0.2])), "0.30000000000000004", "0.30000000000000004"),
        (Arc::new(Float64Array::from(vec![f64::NEG_INFINITY])), "-inf", r#""-Infinity""#),
        (Arc::new(Decimal128Array::from(vec![-1250]).with_precision_and_scale(9, 3).unwrap()), "-1.250", "-1.250"),
        (Arc::new(Date32Array::from(vec![-1])), "1969-12-31", r#""1969-12-31""#),
        (Arc::new(Time32SecondArray::from(vec![3661])), "01:01:01", r#""01:01:01""#),
        (Arc::new(DurationSecondArray::from(vec![90])), "PT90S", r#""PT90S""#),
        (Arc::new(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(0, 2, 0)])), "2 days", r#""2 days""#),
        (Arc::new(TimestampNanosecondArray::from(vec![0])), "1970-01-01T00:00:00", r#""1970-01-01T00:00:00""#),
        (
            Arc::new(TimestampSecondArray::from(vec![0]).with_timezone("+05:30")),
            "1970-01-01T05:30:00+05:30",
            r#""1970-01-01T05:30:00+05:30""#,
        ),
        (Arc::new(StringViewArray::from(vec!["view"])), "view", r#""view""#),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter(["name"])), "name", r#""name""#),
        (Arc::new(BinaryArray::from(vec![&b"\x00\xff"[..]])), "00ff", r#""00ff""#),
        (Arc::new(ListArray::from_iter_primitive::<Int8Type, _, _>([Some([Some(1), None])])), "[1,null]", "[1,null]"),
        (Arc::new(floats), r#"[0.5,"NaN"]"#, r#"[0.5,"NaN"]"#),
        (Arc::new(point), r#"{"x":null}"#, r#"{"x":null}"#),
        (Arc::new(NullArray::new(1)), "NULL", "null"),
    ];
    for (array, in_table, in_json) in cells {
        let batch = [RecordBatch::try_from_iter([("a", array)]).unwrap()];
        assert_eq!(text(&batch, Format::ExactTable).lines().nth(1), Some(in_table));
        assert_eq!(text(&batch, Format::Jsonl), format!("{{\"a\":{in_json}}}\n"));
        assert_eq!(text(&batch, Format::Csv).lines().count(), 2);
        write(batch.clone().map(Ok).into_iter(), batch[0].schema(), Format::Parquet, io::sink()).expect(in_table);
    }
}

#[test]
fn nulls_empty_text_lines_and_repeated_names_survive() {
    let cell = |text: Option<&str>| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let columns = [("a", cell(None)), ("a", cell(Some("x\n  y\n"))), ("a_2", cell(Some("")))];
    let batch = [RecordBatch::try_from_iter(columns).unwrap()];
    assert_eq!(text(&batch, Format::Csv), "a,a,a_2\n,\"x\n  y\n\",\"\"\n");
    assert_eq!(text(&batch, Format::Jsonl).trim_end(), r#"{"a":null,"a_3":"x\n  y\n","a_2":""}"#);
    assert_eq!(text(&batch, Format::ExactTable), "a     a    a_2\nNULL  x\n        y\n");
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    assert_error(save(&directory.path().join("a.csv.xz")), None, "does not write .xz files");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 0);
}

#[test]
fn no_rows_still_have_a_header() {
    let none = [result().slice(0, 0)];
    assert_eq!(text(&none, Format::Csv), "entity,time,p\n");
    assert_eq!(text(&none, Format::Table), "entity  time  p\n");
    assert_eq!(text(&none, Format::Jsonl), "");
}

#[test]
fn batches_may_bring_their_own_dictionaries() {
    let batch = |all| RecordBatch::try_from_iter([("e", names(vec![0, 1, 0], all))]).unwrap();
    assert_eq!(text(&[batch(vec!["a", ""]), batch(vec!["c", "d"])], Format::Csv), "e\na\n\"\"\na\nc\nd\nc\n");
}

#[test]
fn a_closed_pipe_ends_every_format_early() {
    for format in [Format::Table, Format::Csv, Format::Jsonl, Format::Parquet] {
        let (_, closed) = io::pipe().unwrap();
        let batch = RecordBatch::try_from_iter([("n", Arc::new(Int64Array::from_value(1, 5000)) as ArrayRef)]).unwrap();
        let error = write(std::iter::repeat_with(|| Ok(batch.clone())), batch.schema(), format, closed).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Io(io::ErrorKind::BrokenPipe), "{format}");
    }
}

#[test]
fn a_file_follows_its_name_and_reads_back() {
    let directory = tempfile::tempdir().unwrap();
    let starts: [(&str, &[u8]); 6] = [
        ("plain", b"entity,"),
        ("a.TSV", b"entity\t"),
        ("a.jsonl", b"{"),
        ("a.parquet", b"PAR1"),
        ("a.csv.gz", b"\x1f\x8b"),
        ("a.jsonl.zst", b"\x28\xb5"),
    ];
    for (name, start) in starts {
        let path = directory.path().join(name);
        assert_eq!(save(&path).unwrap(), 2);
        let bytes = fs::read(path).unwrap();
        assert!(bytes.starts_with(start), "{name}");
        let batch = only_batch(bytes);
        assert_eq!(labels(&batch, 0).unwrap(), ["a,\"b\"", "寝室"]);
        assert_eq!(batch.numbers(2).unwrap(), [0.1234567891, 1e-9]);
    }
    assert_eq!(Format::of_path("a.ndjson.gz".as_ref()), Some(Format::Jsonl));
    assert_eq!("CSV".parse::<Format>().unwrap(), Format::Csv);
    assert!("json".parse::<Format>().unwrap_err().to_string().contains("did you mean `jsonl`?"));
}

#[test]
fn parquet_of_many_row_groups_reads_back() {
    let times = Arc::new(Int64Array::from_iter_values(0..600_000)) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("time", times)]).unwrap();
    let mut bytes = Vec::new();
    write([Ok(batch.clone())].into_iter(), batch.schema(), Format::Parquet, &mut bytes).unwrap();
    let read = batches(open(bytes).unwrap()).unwrap();
    assert!(read.iter().flat_map(|batch| batch.times(0, &in_berlin()).unwrap().1).eq(0..600_000));
}

#[test]
fn a_failure_leaves_the_old_file_and_no_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.csv");
    fs::write(&path, "old").unwrap();
    let failing = [Ok(result()), Err(Error::invalid("the job failed"))].into_iter();
    assert_eq!(write_file(failing, result().schema(), None, &path).unwrap_err().to_string(), "the job failed");
    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    assert_error(save(&directory.path().join("absent/a.csv")), None, "choose a directory that exists");
}

#[cfg(unix)]
#[test]
fn permissions_links_and_pipes_are_respected() {
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let directory = tempfile::tempdir().unwrap();
    let [usual, new, link] = ["usual", "new", "link"].map(|name| directory.path().join(name));
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    fs::write(&usual, "").unwrap();
    save(&new).unwrap();
    assert_eq!(mode(&new), mode(&usual));

    fs::set_permissions(&usual, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&usual, &link).unwrap();
    save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!((mode(&usual), fs::read(&usual).unwrap()), (0o640, fs::read(&new).unwrap()));

    let (reader, writer) = io::pipe().unwrap();
    save(format!("/dev/fd/{}", writer.as_raw_fd()).as_ref()).unwrap();
    drop(writer);
    assert_eq!(io::read_to_string(reader).unwrap(), text(&[result()], Format::Csv));
}

#[test]
fn times_are_spelled_as_their_clock_shows_them() {
    use markhive_types::time::{Clock, DAY, SECOND, Tz};
    // From before 1970, through Monrovia's last odd offset, and through a night on which the clocks change.
    let starts = [i64::MIN + DAY, -30 * SECOND, 736 * DAY, 20_387 * DAY];
    let steps = [1, 1_000, 250_000_000, 7 * SECOND, 61 * SECOND];
    let times: Vec<_> = starts
        .iter()
        .flat_map(|start| steps.iter().flat_map(move |step| (0..300).map(move |n| start + n * step)))
        .collect();
    for zone in [Tz::UTC, Tz::Europe__Berlin, Tz::Asia__Kathmandu, Tz::Africa__Monrovia] {
        let column = TimestampNanosecondArray::from(times.clone()).with_timezone(zone.name());
        let (batch, mut text) = (RecordBatch::try_from_iter([("t", Arc::new(column) as _)]).unwrap(), Vec::new());
        write([Ok(batch.clone())].into_iter(), batch.schema(), Format::Jsonl, &mut text).unwrap();
        for (line, &time) in String::from_utf8(text).unwrap().lines().zip(&times) {
            assert_eq!(line, format!("{{\"t\":\"{}\"}}", Clock::Timestamp(zone).show(time)));
        }
    }
}
