//! The types of columns: guessed, declared and stored.

use arrow::array::*;
use arrow::datatypes::{Float64Type, Int64Type};
use markhive_files::to_stored_types;
use markhive_types::time::Tz;

use crate::*;

fn column(cells: &[&str]) -> String {
    format!("v;other\n{};x\n", cells.join(";x\n"))
}

#[test]
fn a_guess_loses_nothing() {
    for (cells, kind, values) in [
        (&["1", "-20", "", "NA", "null"][..], "Int64", "1 -20 ∅ ∅ ∅"),
        (&["007", "07", "7"], "Utf8", "007 07 7"),
        (&["+44", "1"], "Utf8", "+44 1"),
        (&["12345678901234567890", "1"], "Utf8", "12345678901234567890 1"),
        (&["-9223372036854775808", "9223372036854775807"], "Int64", "-9223372036854775808 9223372036854775807"),
        (&["9007199254740993", "0.5"], "Utf8", "9007199254740993 0.5"),
        (&["1", "2.5", "1e3", "nan", "-0.0", "N/A", ".5", "-inf"], "Float64", "1.0 2.5 1000.0 NaN 0.0 ∅ 0.5 -inf"),
        (&["12e3456", "1"], "Utf8", "12e3456 1"),
        (&["1,234", "0,5"], "Float64", "1.234 0.5"),
        (&["1,234", "5"], "Utf8", "1,234 5"),
        (&["1.234", "0,5"], "Utf8", "1.234 0,5"),
        (&["TRUE", "false", "NA"], "Boolean", "true false ∅"),
        (&["NA", "DE", ""], "Utf8", "NA DE ∅"),
        (&["", ""], "Null", "∅ ∅"),
        (&["2024-03-01", "9999-12-31"], "Date32", "2024-03-01 9999-12-31"),
        (&["2024-03-01", "2024-03-01 10:00"], "Timestamp", "2024-03-01T00:00:00Z 2024-03-01T10:00:00Z"),
        (&["01/02/2024", "13/02/2024"], "Date32", "2024-02-01 2024-02-13"),
        (&["01/02/2024", "03/02/2024"], "Utf8", "01/02/2024 03/02/2024"),
        (&["21:5:23", "1:05 PM"], "Time64", "21:05:23 13:05:00"),
        (&["1.2.10", "1.3.11"], "Utf8", "1.2.10 1.3.11"),
    ] {
        let loaded = table(column(cells));
        assert_eq!(loaded.columns(), format!("v:{kind} other:Utf8"), "{cells:?}");
        assert_eq!(Vec::from_iter((0..cells.len()).map(|row| loaded.cell(row, 0))).join(" "), values);
    }
    table(column(&["1,234", "5"])).assert_notice("`1,234` may mark decimals or thousands");
    table(column(&["01/02/2024"])).assert_notice("may put the day or the month first");
}

#[test]
fn a_guess_does_not_depend_on_where_a_value_is() {
    let cells = ["", "NA", "7", "007", "0.5", "0,5", "1,234", "1.234", "9007199254740993", "true", "x", "20240301"];
    let cells =
        [&cells[..], &["2024-03-01", "2024-03-01 10:00", "01/02/2024", "13/02/2024", "02/13/2024", "10:00"]].concat();
    for (usual, odd) in cells.iter().flat_map(|&usual| cells.iter().map(move |&odd| (usual, odd))) {
        let rows = 8200;
        let late = table(column(&[vec![usual; rows], vec![odd]].concat()));
        let early = table(column(&[odd, usual]));
        assert_eq!(
            (late.columns(), late.row(rows), late.row(0)),
            (early.columns(), early.row(0), early.row(1)),
            "{usual} {odd}"
        );
    }
}

#[test]
fn a_stray_value_is_named() {
    let loaded = table(format!("v,w\n{}oops,2.5\n", "1,2\n".repeat(MANY)));
    assert_eq!((loaded.columns().as_str(), loaded.passes), ("v:Utf8 w:Float64", 2));
    loaded.assert_notice("data:300002: column `v` is read as text, since `oops`");
    loaded.assert_notice("--type 'v=integer'");
    assert_eq!(loaded.notices.lines().count(), 1);
    assert_eq!(table(format!("v,w\n{}", "1,2\n".repeat(MANY))).passes, 1);
}

#[test]
fn quick_numbers_agree_with_the_standard_parsers() {
    let mut roll = dice(1);
    let mut digits = |most: usize| String::from_iter((0..=roll(most)).map(|_| char::from(b'0' + roll(10) as u8)));
    let whole = |digits: String| digits.parse::<i64>().unwrap() * if digits.ends_with(['1', '2']) { -1 } else { 1 };
    let rows = Vec::from_iter((0..20_000).map(|_| (whole(digits(18)), format!("{}.{}", whole(digits(9)), digits(12)))));
    let loaded = table(format!("i,f\n{}", String::from_iter(rows.iter().map(|(i, f)| format!("{i},{f}\n")))));
    let (integers, floats) =
        (loaded.batch["i"].as_primitive::<Int64Type>(), loaded.batch["f"].as_primitive::<Float64Type>());
    for (row, (integer, float)) in rows.iter().enumerate() {
        assert_eq!((integers.value(row), floats.value(row)), (*integer, float.parse().unwrap()));
    }
}

#[test]
fn a_declared_type_holds() {
    let read =
        |cell, kind: &str| load(column(&[cell]), &typed("V", kind.parse().unwrap())).map(|loaded| loaded.cell(0, 0));
    for (cell, kind, value) in [
        ("007", "INT", "7"),
        ("7", "varchar", "7"),
        ("7", "double", "7.0"),
        ("yes", "bool", "true"),
        ("20080225", "date", "2008-02-25"),
        ("1551112805", "timestamp", "2019-02-25T16:40:05Z"),
    ] {
        assert_eq!(read(cell, kind).unwrap(), value);
    }
    assert_error(read("1.5", "integer"), &["data:2", "in column `v`, `1.5` is not an integer"]);
    assert_error(read("1,234", "float"), &["decimals or thousands"]);
    assert_error(load("value\n1\n", &typed("valeu", ColumnType::Text)), &["--type", "did you mean `value`?"]);
    assert_error("integre".parse::<ColumnType>(), &["did you mean `integer`?"]);
}

#[test]
fn stored_types_hold_or_widen() {
    let stored = events("Entity,time,Tag,n,later,on\n1,2024-03-01,a,1,,true\n").shape.schema;
    let options = ReadOptions { stored: Some(stored), ..timed() };
    let loaded = load("entity,TIME,tag,n,later,new\nb,1709251200,5,1.5,2,x\n", &options).unwrap();
    assert_eq!(loaded.columns(), "Entity:Utf8 time:Timestamp Tag:Utf8 n:Float64 later:Int64 new:Utf8");
    assert_eq!(loaded.rows(), ["b|2024-03-01T00:00:00Z|5|1.5|2|x"]);
    assert_error(load("time,n\n2024-03-01,007\n", &options), &["data:2", "`007` is not an integer"]);
    assert_error(load("time,on\n2024-03-01,maybe\n", &options), &["data:2", "true or false"]);
    assert_error(load("time,n\n5,1\n", &options), &["data:2", "`5` is not a time"]);
}

#[test]
fn files_unite_by_name() {
    let binary =
        parquet(vec![("N", Arc::new(Float32Array::from(vec![0.5]))), ("tag", Arc::new(Int32Array::from(vec![3])))]);
    let (folder, _) =
        write(&[("p2.csv", &b"tag;n;;x;x\nb;2;u;v;w\n"[..]), ("p1.csv", b"n,tag\n1,a\n"), ("p3.csv", &binary)]);
    let options = ReadOptions {
        entity_from: Some(r"(p\d)\.csv".into()),
        filename: Some("file".into()),
        ..ReadOptions::default()
    };
    let loaded = load_paths(&[folder.path().join("*.csv")], &options).unwrap();
    assert_eq!(loaded.columns(), "entity:Utf8 n:Float64 tag:Utf8 column3:Utf8 x:Utf8 x_2:Utf8 file:Utf8");
    let rows = Vec::from_iter(loaded.rows().iter().map(|row| row.replace(folder.path().to_str().unwrap(), "")));
    assert_eq!(rows, ["p1|1.0|a|∅|∅|∅|/p1.csv", "p2|2.0|b|u|v|w|/p2.csv", "p3|0.5|3|∅|∅|∅|/p3.csv"]);
    assert_eq!(loaded.shape.entity, Some(0));
    assert_error(load_paths(&[folder.path().join("*.tsv")], &options), &["no file matches"]);
}

#[test]
fn fingerprints_follow_the_rows() {
    let (_folder, paths) = write(&[("a", "v\n1\n"), ("b", "v\n1\n"), ("c", "v\n2\n")]);
    let open = |filename| {
        Dataset::open(&paths, &ReadOptions { filename, ..ReadOptions::default() }, &Context::default()).unwrap()
    };
    let (plain, named) = (open(None).fingerprints().unwrap(), open(Some("file".into())).fingerprints().unwrap());
    assert!(plain[0] == plain[1] && plain[1] != plain[2] && named[0] != named[1]);
    let mut dataset = open(None);
    dataset.skip_files(&[true, false, true]);
    assert_eq!(dataset.files(), [paths[1].to_str().unwrap()]);
    assert_eq!(dataset.load(|_, rows| Ok(rows.count())).unwrap(), 1);
}

#[test]
fn a_settled_dataset_gives_any_columns_again_and_again() {
    let binary = parquet(vec![("v", Arc::new(Int8Array::from(vec![4])))]);
    let (_folder, paths) =
        write(&[("a", format!("entity,v\n{},0.5\n", "1,2\n".repeat(MANY)).into_bytes()), ("b", binary)]);
    let mut dataset = Dataset::open(&paths, &ReadOptions::default(), &Context::default()).unwrap();
    dataset.settle().unwrap();
    for columns in [&[1, 0][..], &[]] {
        let batches = Vec::from_iter(dataset.batches(columns).unwrap().map(Result::unwrap));
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), MANY + 2);
        assert_eq!(*batches[0].schema(), dataset.shape().schema.project(columns).unwrap());
    }
    assert_eq!(*dataset.shape().schema.field(1).data_type(), DataType::Float64);
}

#[test]
fn binary_columns_take_stored_types() {
    let columns: Vec<(_, ArrayRef)> = vec![
        ("time", Arc::new(TimestampMillisecondArray::from(vec![3_600_000]))),
        ("small", Arc::new(UInt64Array::from(vec![1]))),
        ("text", Arc::new(StringViewArray::from(vec!["12"]))),
    ];
    let options = ReadOptions { tz: Some(Tz::Europe__Berlin), ..timed() };
    let loaded = load(parquet(columns.clone()), &options).unwrap();
    assert_eq!(loaded.columns(), "time:Timestamp small:Int64 text:Utf8");
    assert_eq!(loaded.rows(), ["1970-01-01T01:00:00+01:00|1|12"]);
    let converted = to_stored_types(&RecordBatch::try_from_iter(columns).unwrap(), Tz::Europe__Berlin).unwrap();
    assert_eq!(converted.columns(), loaded.batch.columns());

    let big = UInt64Array::from_iter_values((0..MANY as u64).chain([u64::MAX]));
    assert_eq!(table(parquet(vec![("v", Arc::new(big))])).row(MANY), u64::MAX.to_string());
    let far = TimestampMillisecondArray::from(vec![0, 250_000_000_000_000]);
    assert_error(load(parquet(vec![("v", Arc::new(far))]), &timed()), &["data:2", "outside the years"]);
}

#[test]
fn points_among_semicolons_may_part_thousands() {
    let text = column(&["1.200", "45.000", "3"]);
    assert_eq!(table(&text).row(0), "1.200|x");
    table(&text).assert_notice("`1.200` may mark decimals or thousands");
    assert_eq!(load(&text, &typed("v", ColumnType::Float)).unwrap().row(0), "1.2|x");
    assert_eq!(table(text.replace(';', ",")).row(0), "1.2|x");
    assert_eq!(table("v;w\n1.200;0.125\n").row(0), "1.2|0.125");
    assert_eq!(table("v;w\n1.200;0,5\n").row(0), "1.200|0.5");
    assert_eq!(table(column(&[vec!["1e3"; 9000], vec!["1.200"]].concat())).row(9000), "1.200|x");
    let counts = ReadOptions { stored: Some(table(column(&["1"])).shape.schema), ..ReadOptions::default() };
    assert_error(load(&text, &counts), &["`1.200` is not an integer"]);
}
