//! Public data sets, in the folder that `MARKHIVE_DATA` names.

use std::collections::BTreeMap;

use crate::*;

fn path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("MARKHIVE_DATA").expect("MARKHIVE_DATA names the data's folder")).join(name)
}

fn each(pattern: &str) -> Vec<PathBuf> {
    glob::glob(path(pattern).to_str().unwrap()).unwrap().map(Result::unwrap).collect()
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn real_data_loads_with_few_flags() {
    for (pattern, records, rows, columns, first_time) in [
        ("stocks/*", None, 18_116, "Date:Timestamp Open:Float64 High:Float64", "2006-01-03T00:00:00Z"),
        ("earthquakes/*", None, 11_431, "time:Timestamp latitude:Float64", "2020-03-08T23:29:16.880Z"),
        ("occupancy/*", None, 10_808, "column1:Int64 date:Timestamp Temperature:Float64", "2015-02-02T14:19:00Z"),
        ("water/*", None, 671_362, "Time:Timestamp Flow:Float64 End time:Int64", "2019-02-25T16:40:05Z"),
        ("bikes-dublin/bikes_*", None, 10_056, "column1:Timestamp FENIAN_STREET:Int64", "2017-02-01T00:00:08Z"),
        ("headlines/*", None, 2_920, "column1:Int64 column2:Timestamp column3:Utf8", "2015-04-09T01:31:50Z"),
        ("ordonez/*ADLs*", None, 248, "Start time:Timestamp End time:Timestamp Activity:Utf8", "2011-11-28T02:27:59Z"),
        ("ordonez/*Sensors*", None, 409, "Location:Utf8 Type:Utf8 Place:Utf8", "2011-11-28T02:27:59Z"),
        ("kasteren/houseA/*Act*", None, 245, "End time:Timestamp ID:Int64", "2008-02-25T00:22:46Z"),
        ("kasteren/houseA/*Sense*", None, 1_319, "ID:Int64 Val:Int64", "2008-02-25T00:20:14Z"),
        ("kasteren/houseB/*-ss*", None, 19_075, "column2:Timestamp column3:Int64", "2009-07-21T13:30:12Z"),
        ("kasteren/houseB/*-as*", None, 112, "column2:Timestamp column3:Int64", "2009-07-24T16:46:19Z"),
        ("bikes-london/*", Some("additionalProperties"), 773 * 9, "lat:Float64", "2017-01-28T17:41:11.100Z"),
        ("calendar/*", Some("divisions.*.*"), 189, "title:Utf8 date:Timestamp", "2015-01-01T00:00:00Z"),
    ] {
        let loaded =
            load_paths(&[path(pattern)], &ReadOptions { records: records.map(Into::into), ..timed() }).unwrap();
        println!(
            "{pattern} {} {:.400}\n {:.300}\n {}",
            loaded.batch.num_rows(),
            loaded.columns(),
            loaded.row(0),
            loaded.notices
        );
        assert!(loaded.columns().contains(columns), "{pattern}: {}", loaded.columns());
        assert_eq!((loaded.batch.num_rows(), loaded.time(0).as_str()), (rows, first_time), "{pattern}");
    }
    for (name, rows, columns) in [
        ("bikes-dublin/station_locations.csv", 101, "Number:Int64 Name:Utf8"),
        ("bikes-london/bikepoint.json.gz", 773, "additionalProperties:Utf8"),
        ("kasteren/houseB/actionMapB.txt", 8, "column1:Int64 column2:Utf8"),
    ] {
        let loaded = load_paths(&[path(name)], &ReadOptions::default()).unwrap();
        assert!(
            loaded.columns().contains(columns) && loaded.batch.num_rows() == rows,
            "{name}: {} {}",
            loaded.columns(),
            loaded.batch.num_rows()
        );
    }
    assert_error(load_paths(&[path("calendar/*")], &timed()), &["--records 'divisions.*.*'"]);
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn real_data_of_csv_spectrum_reads_right() {
    let files = each("csv-spectrum/csvs/*");
    assert_eq!(files.len(), 11);
    for (file, answer) in files.into_iter().zip(each("csv-spectrum/json/*")) {
        let expected: Vec<BTreeMap<String, String>> = serde_json::from_slice(&std::fs::read(&answer).unwrap()).unwrap();
        let loaded = load_paths(&[file], &ReadOptions::default()).unwrap();
        let fields = loaded.shape.schema.fields();
        let cell = |row, column: usize| (fields[column].name().clone(), loaded.cell(row, column).replace('∅', ""));
        let rows = (0..loaded.batch.num_rows())
            .map(|row| BTreeMap::from_iter((0..fields.len()).map(|column| cell(row, column))));
        assert_eq!(Vec::from_iter(rows), expected, "{answer:?}");
    }
}

#[test]
#[ignore = "needs MARKHIVE_DATA"]
fn real_data_of_parquet_testing_reads_right() {
    let read = |file: &PathBuf| load_paths(std::slice::from_ref(file), &ReadOptions::default());
    for file in each("parquet-testing/*.parquet") {
        if file.ends_with("int96_from_spark.parquet") {
            assert_error(read(&file), &["outside the years"]);
            continue;
        }
        let plain = parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(
            std::fs::File::open(&file).unwrap(),
            1 << 20,
        );
        let plain = plain.unwrap().next().unwrap().unwrap();
        let expected = markhive_files::to_stored_types(&plain, markhive_types::time::Tz::UTC).unwrap();
        assert_eq!(read(&file).unwrap().batch, expected, "{file:?}");
    }
    let [binary, text] =
        [".parquet", "_expect.csv"].map(|end| read(&path(&format!("parquet-testing/delta_binary_packed{end}"))));
    assert_eq!(binary.unwrap().rows(), text.unwrap().rows());
}
