use markhive_hmm::Model;
use markhive_types::{ErrorKind, Result};
use serde_json::json;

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
    assert_eq!(model.columns()[0].name, "C");
}

#[test]
fn names_may_be_numbers_or_booleans() {
    assert_eq!(Model::from_json(&MODEL.replace(r#""a", "b""#, "0, 1.50")).unwrap().states(), ["0", "1.50"]);
    assert_eq!(with_symbols("[true, false]").columns()[0].symbols.clone().unwrap(), ["true", "false"]);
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
        assert_eq!(with_symbols(symbols).columns()[0].symbol(text), expected, "{text} among {symbols}");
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
        ("[0.4, 0.6]", r#"{"a": 0.4, "bb": 0.6}"#, "`transition[1]` has `bb`, which is not a state; did you mean `b`?"),
        ("[0.4, 0.6]", r#"{"a": -1}"#, "`transition[1].a` is -1; give a probability"),
        ("[0.4, 0.6]", "{}", "`transition[1]` sums to 0"),
        ("[[0.7, 0.3], [0.4, 0.6]]", r#"{"b": {"b": 1}}"#, "`transition` has no `a`"),
        (r#""initial""#, r#""fitted": {"since": "1"}, "initial""#, "`fitted` cannot be read (missing field `until`"),
        ("categorical", "cauchy", "`emissions[0].type` is `cauchy`, which is not supported"),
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

fn with_emission(fields: &str) -> Result<Model> {
    Model::from_json(&format!("{}[{{{fields}}}]}}", &MODEL[..MODEL.find("[{").unwrap()]))
}

#[test]
fn errors_in_an_emission_name_its_field() {
    let gaussian =
        |rest: &str| format!(r#""type": "gaussian", "columns": ["u", "v"], "mean": [[0, 0], [1, 1]], {rest}"#);
    let second = |matrix: &str| gaussian(&format!(r#""covariance": [[[1, 0], [0, 1]], {matrix}]"#));
    let one = |kind: &str, rest: &str| format!(r#""type": "{kind}", "column": "u", {rest}"#);
    for (fields, expected) in [
        (second("[[1, 2], [2, 1]]"), "covariance[1]` is not positive definite"),
        (second("[[1, 0.5], [0, 1]]"), "covariance[1]` is not symmetric"),
        (second("[[1, 0], [0, 0]]"), "covariance[1][1]` has the variance 0.0"),
        (second("[[1, 0.5], [0.5, 1]]") + r#", "diagonal": true"#, "covariance[1]` is not diagonal"),
        (gaussian(r#""covariance": [[1, 1], [1, -1]]"#), "covariance[1][1]` is -1; give a number above 0"),
        (gaussian(r#""covariance": [[1, 1], [1, 1]]"#).replace("\"v\"", "\"u\""), "has the column `u` twice"),
        (one("poisson", r#""rate": [1, -2]"#), "rate[1]` is -2"),
        (one("gamma", r#""shape": [1, 2], "scale": [1, 1], "zero": [0, 1.5]"#), "zero[1]` is 1.5"),
        (one("von_mises", r#""mean": [0, 1]"#), "`emissions[0]` has no `concentration`"),
        (
            r#""type": "likelihood", "columns": ["u"]"#.to_owned(),
            "columns` has length 1, but the number of states is 2",
        ),
        (r#""type": "likelihood", "columns": ["u", "v"], "prior": [1, 0]"#.to_owned(), "prior[1]` is 0"),
    ] {
        let message = with_emission(&fields).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_column_refuses_what_its_emission_is_not_defined_for() {
    let model = with_emission(r#""type": "poisson", "column": "n", "rate": [1, 2]"#).unwrap();
    let check = |value| model.columns()[0].check(value).map_err(|error| error.to_string());
    assert!(check(3.0).is_ok() && check(f64::NAN).is_ok());
    assert!(check(-1.0).unwrap_err().starts_with("-1.0 in `n` is negative"));
    assert!(check(0.5).unwrap_err().starts_with("0.5 in `n` is not a whole number"));
    assert!(check(f64::INFINITY).unwrap_err().starts_with("inf in `n` is too large"));
}

#[test]
fn a_model_is_written_with_a_row_on_each_line() {
    let text = with_emission(r#""type": "poisson", "column": "n", "rate": [1, 2.5]"#).unwrap().to_json();
    let expected = r#"{
  "states": ["a", "b"],
  "initial": [0.6, 0.4],
  "transition": [
    [0.7, 0.3],
    [0.4, 0.6]
  ],
  "emissions": [
    {
      "type": "poisson",
      "column": "n",
      "rate": [1.0, 2.5]
    }
  ]
}
"#;
    assert_eq!(text, expected);
}

#[test]
fn a_large_sparse_matrix_is_written_as_successors() {
    let states: Vec<_> = (0..64).map(|state| format!("c{state}")).collect();
    let rows: Vec<_> = (0..64).map(|state| json!({&states[state]: 0.75, &states[(state + 1) % 64]: 0.25})).collect();
    let emission = json!({"type": "poisson", "column": "n", "rate": vec![1; 64]});
    let model = json!({"states": states, "initial": vec![1.0 / 64.0; 64], "transition": rows, "emissions": [emission]});
    let text = Model::from_json(&model.to_string()).unwrap().to_json();
    assert!(text.contains(r#"    "c63": {"c0": 0.25, "c63": 0.75}"#), "{text}");
    assert_eq!(Model::from_json(&text).unwrap().to_json(), text);
}
