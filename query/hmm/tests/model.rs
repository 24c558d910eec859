use markhive_hmm::Model;
use markhive_types::ErrorKind;

const MODEL: &str = r#"{"states": ["a", "b"], "initial": [0.6, 0.4], "transition": [[0.7, 0.3], [0.4, 0.6]],
    "emissions": [{"type": "categorical", "column": "c", "symbols": ["x", "y"], "p": [[0.9, 0.1], [0.2, 0.8]]}]}"#;

fn with_symbols(symbols: &str) -> Model {
    Model::from_json(&MODEL.replace(r#"["x", "y"]"#, symbols)).unwrap()
}

#[test]
fn accepts_a_bom_any_letter_case_extra_fields_and_rounded_rows() {
    let text = MODEL.to_uppercase().replace("[0.6, 0.4]", r#"[0.6, 0.37], "note": null"#);
    let model = Model::from_json(&format!("\u{feff} {text}")).unwrap();
    assert_eq!(model.states(), ["A", "B"]);
    assert_eq!(model.emissions()[0].column(), "C");
}

#[test]
fn names_may_be_numbers_or_booleans() {
    assert_eq!(Model::from_json(&MODEL.replace(r#""a", "b""#, "0, 1.50")).unwrap().states(), ["0", "1.50"]);
    assert_eq!(with_symbols("[true, false]").emissions()[0].symbols(), ["true", "false"]);
}

#[test]
fn a_symbol_matches_by_text_then_number_then_case() {
    for (symbols, text, expected) in [
        ("[0, 1]", "1.0", Some(1)),
        ("[0.0, 1.0]", "-0", Some(0)),
        ("[true, false]", "False", Some(1)),
        (r#"["007", "7"]"#, "7", Some(1)),
        (r#"["007", "7"]"#, "07", None),
        (r#"["on", "ON"]"#, "ON", Some(1)),
        (r#"["on", "ON"]"#, "On", None),
        ("[0, 9007199254740992]", "9007199254740993", None),
        (r#"["x", "y"]"#, "z", None),
    ] {
        assert_eq!(with_symbols(symbols).emissions()[0].symbol(text), expected, "{text} among {symbols}");
    }
}

#[test]
fn errors_name_the_field_the_cause_and_the_fix() {
    for (old, new, expected) in [
        (MODEL, "", "the model is not valid JSON: EOF"),
        (MODEL, "[1]", "the model is a list; give an object"),
        ("0.6, 0.4", "NaN, 0.4", "at line 1 column"),
        ("transition", "transmat", "has no `transition` (its fields are `emissions`, `initial`, `states`, `transmat`)"),
        (r#""initial""#, r#""States": 1, "initial""#, "has both `States` and `states`; remove one"),
        (r#"["a", "b"]"#, "[]", "`states` is empty; give at least one state"),
        (r#""b""#, r#""a""#, "`states` has `a` twice; name each state once"),
        (r#""y""#, "null", "`emissions[0].symbols[1]` is null; give a name"),
        ("[0.6, 0.4]", "[1]", "`initial` has length 1, but the number of states is 2; give a list"),
        ("[0.4, 0.6]", "[0.5, 0.3]", "`transition[1]` sums to 0.8; give one probability for each state"),
        ("[0.2, 0.8]", "[1.2, -0.2]", "`emissions[0].p[1][1]` is -0.2; give a probability"),
        ("0.9", "1e999", "`emissions[0].p[0][0]` is 1e999"),
        ("0.9", r#""0.9""#, r#"`emissions[0].p[0][0]` is "0.9""#),
        ("categorical", "gaussian", "`emissions[0].type` is `gaussian`, which is not supported"),
    ] {
        let message = Model::from_json(&MODEL.replace(old, new)).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn too_many_states_or_symbols_are_past_a_limit() {
    let many = format!("{:?}", (0..65_536).collect::<Vec<_>>());
    for list in [r#"["a", "b"]"#, r#"["x", "y"]"#] {
        let error = Model::from_json(&MODEL.replace(list, &many)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.to_string().contains("the limit is 65535"), "{error}");
    }
}
