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

#[test]
fn row_names_need_evidence() {
    for rows in ["1741932600,20,5\n1741932660,21,7", "1741932600,20,5\n1741932601,21,7", "1,20,5\n2,21,7"] {
        assert_error(load(format!("time,level\n{rows}\n"), &timed()), &["data:2", "has 3 cells"]);
    }
    assert_error(load("name,level\nada,20,5\nbo,21,7\n", &ReadOptions::default()), &["data:2", "has 3 cells"]);
    for rows in ["\"7\",2024-03-01,5\n\"3\",2024-03-02,7", "7,2024-03-01,5\n8,2024-03-02,7"] {
        let loaded = events(format!("date,level\n{rows}\n"));
        assert_eq!(loaded.row(0), "7|2024-03-01T00:00:00Z|5");
        loaded.assert_notice("read as a row name");
    }
    assert_eq!(table("a b\na 0.9 0.1\nb 0.2 0.8\n").row(1), "b|0.2|0.8");
}

#[test]
fn compression_leaves_the_fingerprint_alone() {
    let packed = zstd::encode_all(PLAIN.as_bytes(), 0).unwrap();
    let (_folder, paths) = write(&[("a", PLAIN.as_bytes()), ("b", &packed), ("c", PLAIN.trim_end().as_bytes())]);
    let prints = Dataset::open(&paths, &timed(), &Context::default()).unwrap().fingerprints().unwrap();
    assert!(prints[0] == prints[1] && prints[0] != prints[2]);
}
