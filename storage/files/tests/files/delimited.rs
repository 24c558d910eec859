//! Delimited text, as people and their programs save it.

use markhive_types::limits::{COLUMNS, LINE_BYTES};

use crate::*;

const PLAIN: &str = "tag,time,p\n007,1,0.5\nb,2,0.25\nc,3,1\n";
const ROWS: [&str; 4] = ["tag|time|p", "007|1|0.5", "b|2|0.25", "c|3|1"];

#[test]
fn every_dress_of_a_table_reads_the_same() {
    let dresses = [
        "{}",
        "\u{feff}{}",
        "\n\n{}\n \n",
        "Sleep report\n\n{}",
        "Sleep report,,\n,,\n{},,\n",
        "# Exported: today, at noon\n# Source: the lab\n{}# the end\n",
        "Subject,12\nDevice,A3\n{}",
        "Details,Values,\n{}",
        "-----------\n{}-----------\n",
    ];
    for separator in [",", ";", "\t", "|", ", ", " ; "] {
        for end in ["\n", "\r\n", "\r"] {
            for dress in dresses {
                let text = dress.replace("{}", PLAIN).replace(',', separator).replace('\n', end);
                assert_eq!(rows(&text), ROWS, "{text:?}");
            }
        }
    }
    for text in [
        PLAIN.trim_end().to_owned(),
        PLAIN.replace('\n', ",\n"),
        PLAIN.replace("5\n", "5,\n"),
        PLAIN.replace("p\n", "p,\n"),
        PLAIN.replace("p\n", "p\n---,----,-\n"),
        PLAIN.replace("b,", "\n,,\n\"b\","),
        PLAIN.replace(",1,", ", \"1\","),
        format!("sep=:\n{}", PLAIN.replace(',', ":")),
        format!("Report\n{}", PLAIN.replace(',', " ")),
        format!("# {PLAIN}"),
        format!("# {}", PLAIN.replace(',', " ")),
        " tag  time     p\n 007     1   0.5\n \"b\"     2  0.25 \n   c     3     1\n".to_owned(),
    ] {
        assert_eq!(rows(&text), ROWS, "{text:?}");
    }
}

#[test]
fn encodings_and_compression_are_found_from_the_bytes() {
    let units = || "\u{feff}".encode_utf16().chain(PLAIN.encode_utf16());
    assert_eq!(rows(units().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ROWS);
    assert_eq!(rows(gzip(&units().flat_map(u16::to_be_bytes).collect::<Vec<_>>())), ROWS);
    assert_eq!(rows([gzip(&PLAIN.as_bytes()[..9]), gzip(&PLAIN.as_bytes()[9..])].concat()), ROWS);
    assert_eq!(rows(zstd::encode_all(PLAIN.as_bytes(), 1).unwrap()), ROWS);
    assert_eq!(rows("PAR1,PAR2\n1,2\n"), ["PAR1|PAR2", "1|2"]);

    let packed = gzip(PLAIN.as_bytes());
    assert!(open(&packed[..packed.len() - 9]).is_err_and(|error| error.to_string().contains("cut short")));
    assert_refused(b"a,b\n1,2\ncaf\xe9,3\n", Some(3), "save it as UTF-8");
    assert_refused([b"a,b\n", "1,2\n".repeat(300_000).as_bytes(), b"\xe9,3\n"].concat(), Some(300_002), "UTF-8");
    assert_refused(b"PK\x03\x04rest", None, "zip archive");
    assert_refused(b"a\0,\0b\0\n\0", None, "not UTF-8 text");
    assert_refused(" \n\n", None, "empty");
}

#[test]
fn lines_are_those_that_an_editor_shows() {
    let text = "Title\n\na,b\n1,2\n\n\n\"x\ny\",3\n,\n4,5";
    for end in ["\n", "\r\n", "\r"] {
        assert_eq!(lines(text.replace('\n', end)), [4, 7, 10]);
    }
}

#[test]
fn a_first_row_of_numbers_is_data_unless_the_caller_knows_better() {
    assert_eq!(rows("0.5;-2e-3;\n1;nan;\n"), ["|", "0.5|-2e-3", "1|nan"]);
    assert_eq!(rows("0,5;0,5\n0,1;0,9\n"), ["|", "0,5|0,5", "0,1|0,9"]);
    assert_eq!(rows("# made today\n1 2 3\n"), ["||", "1|2|3"]);
    assert_eq!(rows("1,\n2,5\n3,6\n"), ["|", "1|", "2|5", "3|6"]);
    assert_eq!(rows(",0,1\n0,0.5,0.5\n"), ["|0|1", "0|0.5|0.5"]);

    let mut table = open("0,1\n0.5,0.5\n").unwrap();
    assert!(!table.has_header());
    assert_error(table.require("p"), None, "add a header");
    assert_error(table.name_columns(&["a".to_owned()]), None, "one name for each column");
    table.take_first_row_as_header();
    assert!(table.has_header());
    assert_eq!(rows_of(table).unwrap(), ["0|1", "0.5|0.5"]);

    let mut table = open("0,1\n").unwrap();
    table.name_columns(&["a".to_owned(), "b".to_owned()]).unwrap();
    assert_eq!(rows_of(table).unwrap(), ["a|b", "0|1"]);
}

#[test]
fn row_names_get_an_unnamed_column() {
    assert_eq!(rows("\"a\" \"b\"\n\"a\" 0.9 0.1\n\"b\" 0.2 0.8\n"), ["|a|b", "a|0.9|0.1", "b|0.2|0.8"]);
    assert_eq!(rows("a,b\n1,x,y\n2,x,y\n"), ["|a|b", "1|x|y", "2|x|y"]);
    assert_eq!(rows("#,a\n1,x\n2,y\n"), ["|a", "1|x", "2|y"]);
}

#[test]
fn missing_readings_are_kept() {
    assert_eq!(rows("time,symbol\n1,\n2,\n3,x\n4,\n"), ["time|symbol", "1|", "2|", "3|x", "4|"]);
    assert_eq!(rows("Title,\ntime,symbol\n1,\n2,\n"), ["time|symbol", "1|", "2|"]);
    assert_eq!(rows("\nsymbol\n\nx\n\n \ny\n\n\n"), ["symbol", "", "x", "", "", "y"]);
    assert_eq!(lines("symbol\nx\n\n\ny\n"), [2, 3, 4, 5]);
    assert_eq!(rows("symbol\nx\n\"\"\n"), ["symbol", "x", ""]);
    assert_eq!(rows("symbol,\nx,\n,\ny,\n,\n"), ["symbol", "x", "", "y"]);

    let mut table = open("door,lamp\nx,y\n,\n\nx,y\n,\n").unwrap();
    table.keep_empty_rows();
    assert_eq!(rows_of(table).unwrap(), ["door|lamp", "x|y", "|", "x|y"]);
}

#[test]
fn marks_inside_cells_are_not_separators() {
    assert_eq!(rows("room\nliving room\ndining room\nhall\n"), ["room", "living room", "dining room", "hall"]);
    assert_eq!(rows("a,b\nx;y,1\nz|w,2\n"), ["a|b", "x;y|1", "z|w|2"]);
    assert_eq!(rows("the time,p\n2024-03-01 22:00,1\n"), ["the time|p", "2024-03-01 22:00|1"]);
    assert_eq!(rows("a b\n0,5 0,5\n0,1 0,9\n"), ["a|b", "0,5|0,5", "0,1|0,9"]);
    assert_eq!(rows("tag,p\n#7,1\n-,-\n"), ["tag|p", "#7|1", "-|-"]);
    assert_eq!(rows("a,b\n"), ["a|b"]);
}

#[test]
fn a_row_that_does_not_fit_is_an_error() {
    assert_refused("a,b,c\n1,2,3\n4,5\n", Some(3), "has 2 cells, but the table that begins on line 1 has 3");
    assert_refused("a,b\n1,2\n3,4,5\n", Some(3), "has 3 cells");
    assert_refused("a,b\n1,2,3\n", Some(2), "has 3 cells");
    assert_refused("a,b\n1,2\n#3\n", Some(3), "has 1 cell,");
    assert_refused("a,b\n1\n2\n3\n", Some(2), "has 1 cell,");
    assert_refused("a,b\nx,1,2,3\ny,1,2,3\n", Some(2), "has 4 cells");
    assert_refused("1,2\n3,4,5\n6,7,8\n", Some(2), "has 3 cells");
    assert_refused("p\n0,5\n0,25\n", Some(2), "has 2 cells");
    assert_refused("symbol\nx,y\nx\nx\n", Some(2), "has 2 cells");
    assert_refused("a,b\n1,2\n\n3,\"x\n4,y\n", Some(4), "never closes");
    assert_refused("\"a,b\n1,2\n", Some(1), "never closes");
}

#[test]
fn limits_are_named() {
    let header = |columns| (0..columns).map(|column| format!("s{column}")).collect::<Vec<_>>().join(",");
    assert_eq!(open(header(COLUMNS)).unwrap().columns().len(), COLUMNS);
    assert_refused(header(COLUMNS + 1), Some(1), "limit of 10000");
    let long = "x".repeat(LINE_BYTES + 1);
    assert_refused(format!("a,b\n{long}"), Some(2), "limit of 16 MiB");
    assert_refused(format!("a,b\n{}{long}\n", "1,2\n".repeat(300_000)), Some(300_002), "limit of 16 MiB");
    assert_refused(format!("a,b\n1,\"{}", "123456,8\n".repeat(3 << 20)), Some(2), "close every quote");
}

#[test]
fn columns_are_found_by_name() {
    let table = open(" Time ,a,A,été,x,x\n").unwrap();
    let found = ["time", "a", "A", "ÉTÉ", "p"].map(|name| table.find(name).unwrap());
    assert_eq!(found, [Some(0), Some(1), Some(2), Some(3), None]);
    assert_error(table.find("x"), None, "both column 5 and column 6");
    assert_error(table.require("tiem"), None, "did you mean `Time`?");
}

#[test]
fn a_long_file_comes_in_order_in_several_batches() {
    let text: String = (0..100_000).map(|row| format!("x,{row},{}\n", row * 2)).collect();
    let batches: Vec<_> =
        open(format!("a,b,c\n{text}")).unwrap().read(&[2, 1, 2]).unwrap().map(Result::unwrap).collect();
    assert!(batches.len() > 1);
    let read =
        std::thread::spawn(move || batches.iter().flat_map(|batch| batch.numbers(2).unwrap()).collect::<Vec<_>>());
    assert!(read.join().unwrap().into_iter().eq((0..100_000).map(|row| f64::from(row * 2))));
}
