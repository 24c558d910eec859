//! JSON Lines.

use crate::*;

#[test]
fn keys_come_in_any_order_and_case() {
    let text = r#"{"tag": "a\u00e9", "p": 0.50}

{"P": 1e-3, "TAG": 12345678901234567890123, "note": true}
{"tag": null}
"#;
    assert_eq!(rows(text), ["tag|p|note", "aé|0.50|", "12345678901234567890123|1e-3|true", "||"]);
    assert_eq!(lines(text), [1, 3, 4]);
    assert_eq!(only_batch(text).numbers(1).unwrap()[..2], [0.5, 0.001]);
}

#[test]
fn keys_of_one_object_stay_apart() {
    assert_eq!(rows("{\"a\":1,\"A\":2}\r\n{\"A\":3}"), ["a|A", "1|2", "|3"]);
    assert_refused(r#"{"a":1,"a":2}"#, Some(1), "the key `a` twice");
}

#[test]
fn a_late_key_is_not_dropped_in_silence() {
    let text = format!("{}{{\"a\":1,\"b\":2}}\n", "{\"a\":1}\n".repeat(200_000));
    assert_refused(text, Some(200_001), "the key `b` first appears here");
}

#[test]
fn bad_json_is_refused_with_its_fix() {
    assert_refused("{\"a\":1}\n{\"a\":", Some(2), "not a JSON object");
    assert_refused("{\"a\":1}\n[1]\n", Some(2), "not a JSON object");
}

#[test]
fn objects_may_be_indented_or_in_an_array() {
    for text in ["{\n  \"a\": 1\n}\n", "[\n  {\"a\": 1}\n]\n", "# a comment\n{\"a\": 1}\n"] {
        assert_eq!(rows(text), ["a", "1"]);
    }
}
