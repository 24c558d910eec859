//! JSON, on lines, in arrays and nested.

use crate::*;

fn at(path: &str) -> ReadOptions {
    ReadOptions { records: Some(path.to_owned()), ..ReadOptions::default() }
}

#[test]
fn objects_flatten_and_strings_stay_text() {
    let object = r#"{"at": "2024-03-01T10:00:00Z", "id": "12", "n": 1, "p": {"x": 0.5, "q": {"y": true}}, "l": [1, 2], "s": "]\"\u00e9", "e": ""}"#;
    let spread = object.replace(", \"", ",\n  \"");
    for text in [
        format!("# exported\n{object}\n\n{object}"),
        format!("[{object},{object}]"),
        format!("[\n{spread},\n{spread}\n]\n"),
        format!("{spread}\n{spread}"),
    ] {
        let loaded = events(&text);
        assert_eq!(loaded.columns(), "at:Timestamp id:Utf8 n:Int64 p.x:Float64 p.q.y:Boolean l:Utf8 s:Utf8 e:Null");
        assert_eq!(loaded.rows(), ["2024-03-01T10:00:00Z|12|1|0.5|true|[1, 2]|]\"é|∅"; 2]);
    }
}

#[test]
fn keys_and_strings_may_come_late() {
    let last = r#"{"A": "2", "b": 3}"#;
    for text in [format!("{}{last}\n", "{\"a\":1}\n".repeat(MANY)), format!("[{}{last}]", "{\"a\":1},".repeat(MANY))] {
        let loaded = table(text);
        assert_eq!(loaded.columns(), "a:Utf8 b:Int64");
        assert_eq!([loaded.row(0), loaded.row(MANY)], ["1|∅", "2|3"]);
    }
}

#[test]
fn nested_records_carry_the_values_around_them() {
    let text = r#"{"title": "all", "regions": {"north": {"name": "N", "2023": [{"title": "a"}], "2024": [{"title": "b"}, {}]}}, "v": 2}"#;
    assert_error(load(text, &ReadOptions::default()), &["--records 'regions.north.*'"]);
    assert_error(load(text, &at("region")), &["no records at `region`", "regions.north.*"]);
    let loaded = load(text, &at("regions.*.*")).unwrap();
    assert_eq!(loaded.columns(), "title_2:Utf8 v:Int64 key2:Utf8 name:Utf8 key3:Utf8 title:Utf8");
    assert_eq!(loaded.rows(), ["all|2|north|N|2023|a", "all|2|north|N|2024|b", "all|2|north|N|2024|∅"]);
    assert_eq!(load(text, &at(".")).unwrap().batch.num_rows(), 1);
    let array = r#"[{"id": 1, "l": [{"k": 5}, {"k": 6}]}, {"id": 2, "l": []}]"#;
    assert_eq!(load(array, &at("l")).unwrap().rows(), ["1|5", "1|6"]);
}

#[test]
fn bad_json_names_its_line() {
    let refusal = |text: String| load(text, &ReadOptions::default());
    assert_error(refusal("Export\n{\"a\":1}\n".into()), &["data:1", "not a JSON object"]);
    assert_error(
        refusal(format!("[\n{}{{\"a\":}}]", "{\"a\":1},\n".repeat(MANY))),
        &["data:300002", "not a JSON object"],
    );
    assert_error(refusal("[{\"a\":1},\n{\"a\":2}".into()), &["data:2", "cut short"]);
    assert_eq!(refusal(format!("{}1{}", "{\"a\":".repeat(9999), "}".repeat(9999))).unwrap().batch.num_rows(), 1);
}
