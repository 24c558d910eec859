//! Delimited text, as people and their programs save it.

use crate::*;

const PLAIN: &str = "time,room,litres\n2024-03-01 10:00:00,hall,0.5\n2024-03-01 10:00:07,bath,1.125\n";

#[test]
fn every_dress_of_a_table_reads_the_same() {
    let utf16 = format!("\u{feff}{PLAIN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let dresses = [
        format!("\u{feff}Water use,,\nExported 2024-03-02,,\n,,\n{PLAIN},,\n"),
        PLAIN.replace(',', ";").replace('.', ","),
        PLAIN.replace('\n', "\r\n\r\n"),
        PLAIN.replace('\n', "\r"),
        PLAIN.replace(',', "|").replace('\n', "\t\t\r\n"),
        PLAIN.replace(',', "\t").replace("\thall\t", "\t\thall\t\t\t").replace("\tbath", "\t\tbath"),
        format!("{}Length: 2", PLAIN.replace("s\n", "s\n----,----,--\n")),
    ];
    for bytes in dresses.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(events(&bytes).batch, events(PLAIN).batch, "{}", bytes.escape_ascii());
    }
}

#[test]
fn a_first_row_like_the_others_is_data() {
    let body = PLAIN.split_once('\n').unwrap().1;
    assert_eq!(events(body).columns(), "column1:Timestamp column2:Utf8 column3:Float64");
    assert_eq!(table("14,leave\n15,sleep\n").rows(), ["14|leave", "15|sleep"]);
    assert_eq!(table("country,2019,2020\nDE,5,7\n").columns(), "country:Utf8 2019:Int64 2020:Int64");
    assert_eq!(load_files(&[("a", body), ("b", PLAIN)], &timed()).unwrap().columns(), events(PLAIN).columns());

    let named = ReadOptions { columns: Some(vec!["a".into(), "b".into()]), ..ReadOptions::default() };
    let rows = |text| load(text, &named).unwrap().rows();
    assert_eq!(rows("x,y\nz,w\n"), ["x|y", "z|w"]);
    assert_eq!(rows("A,B\nz,w\n"), ["z|w"]);
    assert_eq!(rows("name,size\nz,1\n"), ["z|1"]);
    assert_error(load("1,2,3\n", &named), &["one name for each column"]);
}

#[test]
fn quotes_that_enclose_no_cell_are_kept() {
    let loaded = table("id|text\n1|\"Hi\" she said\n2|\"open\n3|5\" nail\n4|\"a|b\"\n");
    assert_eq!(loaded.rows(), ["1|\"Hi\" she said", "2|\"open", "3|5\" nail", "4|a|b"]);
    assert_eq!(table("id|text\n1|a\n\"2|a \"\"b\"\"\"\n3|c\n").rows(), ["1|a", "2|a \"b\"", "3|c"]);
    assert_eq!(table("a,b\r\n\"x\r\ny\",1\r\n").rows(), ["x\r\ny|1"]);
}

#[test]
fn blocks_split_as_the_csv_crate_does() {
    let pieces = ["a", "long enough to pass eight bytes", "é", ",", "\t", "\"", "\n", "\r\n", " "];
    for (seed, separator, kinds) in [(1, b',', pieces.len()), (2, b'\t', pieces.len()), (3, b',', 3)] {
        let mut roll = dice(seed);
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["n", "a", "b"]).unwrap();
        for row in 0..60_000 {
            let mut cell = || String::from_iter((0..roll(6)).map(|_| pieces[roll(kinds)]));
            writer.write_record([row.to_string(), cell(), cell()]).unwrap();
        }
        let mut text = writer.into_inner().unwrap();
        let loaded = table(&text);
        let plain =
            csv::ReaderBuilder::new().delimiter(separator).from_reader(&text[..]).into_records().map(|record| {
                Vec::from_iter(
                    record.unwrap().iter().map(|cell| if cell.trim().is_empty() { "∅" } else { cell.trim() }),
                )
                .join("|")
            });
        assert!(loaded.rows().into_iter().eq(plain), "seed {seed}");

        let line = text.iter().filter(|&&byte| byte == b'\n').count() + 1;
        text.extend(b"short\n");
        assert_error(load(&text, &ReadOptions::default()), &[&format!("data:{line}:"), "has 1 cell"]);
    }
}
