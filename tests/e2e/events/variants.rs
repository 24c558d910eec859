//! The same data, as people really save it, gives the same rows in `ingest`, `import` and SQL in place.

use crate::support::Sandbox;

const PLAIN: &str = "entity,time,a,b\nada,2025-03-14 09:00:00,0.25,0.75\nada,2025-03-14 09:01:00,0.5,0.5\n";

fn variants() -> Vec<(&'static str, String)> {
    vec![
        ("tabs", PLAIN.replace(',', "\t")),
        ("bars", PLAIN.replace(',', "|")),
        ("decimal commas", PLAIN.replace(',', ";").replace('.', ",")),
        ("padding", PLAIN.replace(',', ", ")),
        ("a byte-order mark and CRLF", format!("\u{feff}{}", PLAIN.replace('\n', "\r\n"))),
        ("capitals", PLAIN.replace("entity,time", "ENTITY,Time")),
        ("empty rows", PLAIN.replace('\n', "\n\n,,,\n")),
        ("a title", format!("Badge export, March\n\n{PLAIN}")),
        ("ISO times", PLAIN.replace(" 09", "T10").replace(":00,", ":00+01:00,")),
        ("day first", PLAIN.replace("2025-03-14", "14/03/2025")),
        ("month first", PLAIN.replace("2025-03-14", "3/14/2025")),
        ("a month's name", PLAIN.replace("2025-03-14", "14-Mar-2025")),
        ("quotes", PLAIN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect()),
    ]
}

fn assert_all_alike(read: impl Fn(&Sandbox) -> String) {
    let rows_of = |text: &str| {
        let sandbox = Sandbox::new();
        sandbox.write("in.csv", text);
        read(&sandbox)
    };
    let plain = rows_of(PLAIN);
    assert!(plain.contains("ada,2025-03-14T09:01:00Z,"), "{plain}");
    for (name, text) in variants() {
        println!("with {name}");
        assert_eq!(rows_of(&text).to_lowercase(), plain.to_lowercase());
    }
}

#[test]
fn in_ingest() {
    assert_all_alike(|sandbox| {
        sandbox.run("ingest hive s in.csv");
        sandbox.csv("export hive s")
    });
}

#[test]
fn in_import() {
    assert_all_alike(|sandbox| {
        sandbox.run("import hive s --marginals in.csv --independent");
        sandbox.csv("export hive s")
    });
}

#[test]
fn in_place() {
    assert_all_alike(|sandbox| sandbox.csv("sql -c \"SELECT * FROM 'in.csv'\""));
}
