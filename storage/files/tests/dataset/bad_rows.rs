//! Rows that cannot be read.

use crate::*;

#[test]
fn a_bad_row_stops_the_load_or_is_set_aside() {
    let bad: [(&[u8], _); 7] = [
        (b"a,5", "has 2 cells"),
        (b"a,soon,1", "`soon` is not an integer"),
        (b"a,,1", "the time is missing"),
        (b",5,1", "the entity is empty"),
        (b"a,5,many", "`many` is not a float"),
        (b"caf\xe9,5,1", "not UTF-8"),
        (b"\"a,5,1", "never closes"),
    ];
    let good = format!("entity,time,v\n{}", "a,1,2\n".repeat(MANY));
    let options = ReadOptions { time: TimeColumn::Find, ..typed("v", ColumnType::Float) };
    for (row, cause) in bad {
        assert_error(
            load([good.as_bytes(), row, b"\na,1,2\n"].concat(), &options),
            &["data:300002", cause, "--rejects"],
        );
    }

    let rows = bad.map(|(row, _)| [row, b"\nb,2,3\n"].concat()).concat();
    let (folder, paths) = write(&[("data", [good.as_bytes(), &rows].concat())]);
    let rejects = folder.path().join("rejects.csv");
    let loaded = load_paths(&paths, &ReadOptions { rejects: Some(rejects.clone()), ..options }).unwrap();
    assert_eq!((loaded.batch.num_rows(), loaded.rejected, loaded.row(MANY + 6)), (MANY + 7, 7, "b|2|3.0".into()));
    let records = Vec::from_iter(csv::Reader::from_path(rejects).unwrap().into_records().map(Result::unwrap));
    assert_eq!(records.len(), bad.len());
    for ((record, (row, cause)), line) in records.iter().zip(bad).zip((MANY + 2..).step_by(2)) {
        assert_eq!(
            [&record[0], &record[1], &record[3]],
            [paths[0].to_str().unwrap(), &line.to_string(), &String::from_utf8_lossy(row)]
        );
        assert!(record[2].contains(cause), "{record:?}");
    }
}

#[test]
fn rejects_never_overwrite_an_input() {
    let (folder, paths) = write(&[("data", "a,b\n1\n")]);
    let link = folder.path().join("link");
    std::fs::hard_link(&paths[0], &link).unwrap();
    for rejects in [paths[0].clone(), folder.path().join(".").join("data"), link] {
        assert_error(
            load_paths(&paths, &ReadOptions { rejects: Some(rejects), ..ReadOptions::default() }),
            &["overwrite"],
        );
    }
    assert_eq!(std::fs::read(&paths[0]).unwrap(), b"a,b\n1\n");
}

#[test]
fn mangled_text_never_panics() {
    let texts = [
        "Title\ntime,\"a\",b\n2024-03-01 10:00,\"x\"\"é\",1.5\n13/02/2024,\"y\nz\",\"0,5\"\n",
        "1551112805\t\ta\t7\r\n1551112806\tb\t\t8\r\n",
        "[{\"time\":1,\"l\":[{\"a\":\"\\u00e9\"},{\"b\":{\"c\":null}}]},\n{\"time\":2}]",
        "{\"time\":1,\"l\":[{\"a\":2}]}\n{\"time\":\"x\"}\n",
    ];
    let (mut roll, marks) = (dice(4), b"\"\n\r\t ,;|{}[]\\:#-.0\xff\xc3");
    for round in 0..4000 {
        let mut text = texts[round % texts.len()].as_bytes().to_vec();
        for _ in 0..=roll(4) {
            let place = roll(text.len());
            text[place] = marks[roll(marks.len())];
        }
        text.truncate(roll(3 * text.len()));
        let records = (round % 8 > 5).then(|| "l".to_owned());
        _ = load(text, &ReadOptions { records, ..if round % 3 == 0 { timed() } else { ReadOptions::default() } });
    }
}
