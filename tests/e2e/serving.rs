//! The HTTP API of `markhive serve`, and what it refuses.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Child;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use markhive::arrow::ipc::reader::StreamReader;
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_mentions, lines};

const ENDLESS: &str = "SELECT sum(value) FROM generate_series(1, 1000000000000000)";

struct Served {
    child: Child,
    address: String,
    token: String,
}

impl Served {
    fn start(sandbox: &Sandbox, options: &str) -> Self {
        let mut child = sandbox.command(&format!("serve hive {options}")).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let (address, token) = url.strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        Self { child, address: address.to_owned(), token: token.to_owned() }
    }

    /// With a body, it is a POST.
    fn ask(&self, path: &str, headers: &[(&str, &str)], body: Option<&Value>) -> (u16, Vec<u8>) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let request = ureq::http::Request::builder().uri(format!("http://{}{path}", self.address));
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = match body {
            Some(body) => agent.run(request.method("POST").body(body.to_string()).unwrap()),
            None => agent.run(request.body(()).unwrap()),
        };
        let mut response = response.unwrap();
        (response.status().as_u16(), response.body_mut().read_to_vec().unwrap())
    }

    fn post(&self, job: &str, body: &Value) -> (u16, Vec<u8>) {
        self.ask(&format!("/api/{job}"), &[("Authorization", &format!("Bearer {}", self.token))], Some(body))
    }

    #[track_caller]
    fn json(&self, job: &str, body: &Value, status: u16) -> Value {
        let (found, bytes) = self.post(job, body);
        assert_eq!(found, status, "{body}: {}", String::from_utf8_lossy(&bytes));
        serde_json::from_slice(&bytes).unwrap()
    }

    #[track_caller]
    fn refuses(&self, job: &str, body: &Value, status: u16, part: &str) {
        assert_mentions(self.json(job, body, status)["error"]["message"].as_str().unwrap(), &[part]);
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Adds 100 steps in which `a` has 0.25, and 100 rows in which `n` is 1.
fn append(sandbox: &Sandbox, round: usize) {
    let times = || round * 100..round * 100 + 100;
    sandbox.write("m.csv", lines("entity,time,a,b", times().map(|time| format!("x,{time},0.25,0.75"))));
    sandbox.write("e.csv", lines("time,n,kind", times().map(|time| format!("{time},1,k{}", time % 2))));
    sandbox.run("import hive s --append --marginals m.csv --independent");
    sandbox.run("ingest hive log e.csv --append");
}

fn archive() -> Sandbox {
    let sandbox = Sandbox::new();
    append(&sandbox, 0);
    sandbox
}

#[test]
fn each_job_gives_its_command_s_rows() {
    let sandbox = archive();
    let served = Served::start(&sandbox, "");
    let cases = [
        ("match", json!({"stream": "s", "pattern": "a b", "per": 30, "entity": ["x"]}), "s 'a b' --per 30 --entity x"),
        ("match", json!({"stream": "s", "pattern": "a", "counts": true, "until": "5"}), "s a --counts --until 5"),
        ("summary", json!({"stream": "s", "states": "a,b", "unit": "step"}), "s --states a,b --unit step"),
        ("timeline", json!({"stream": "s", "points": 7, "since": null}), "s --points 7"),
        (
            "explore",
            json!({"stream": "log", "series": "SIZE 7", "by": ["kind"], "cluster": 2}),
            "log 'SIZE 7' --by kind --cluster 2",
        ),
        ("sql", json!({"query": "SELECT kind, -n AS n FROM log"}), "-c 'SELECT kind, -n AS n FROM log'"),
    ];
    for (job, mut body, arguments) in cases {
        let printed = sandbox.csv(&format!("{job} hive {arguments}"));
        let rows = printed.lines().count() - 1;
        assert_eq!(served.json(job, &body, 200)["rows"].as_array().unwrap().len(), rows, "{body}");
        body["format"] = "csv".into();
        assert_eq!(String::from_utf8(served.post(job, &body).1).unwrap(), printed);
        body["format"] = "arrow".into();
        let bytes = served.post(job, &body).1;
        let reader = StreamReader::try_new(&bytes[..], None).unwrap();
        assert_eq!(reader.schema().metadata().contains_key("plan"), job == "match");
        assert_eq!(reader.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), rows);
    }
    assert_eq!(
        served.json("entities", &json!({"stream": "s", "containing": "X"}), 200)["rows"],
        json!([["x", 0, 99, 100]])
    );
    for (limit, is_truncated) in [(99, true), (100, false)] {
        let answer = served.json("sql", &json!({"query": "SELECT * FROM log", "limit": limit}), 200);
        assert_eq!((answer["rows"].as_array().unwrap().len(), &answer["truncated"]), (limit, &json!(is_truncated)));
    }
}

#[test]
fn faults_are_placed() {
    let sandbox = archive();
    let served = Served::start(&sandbox, "");
    let error = &served.json("match", &json!({"stream": "s", "pattern": "a nope b"}), 400)["error"];
    assert_eq!([&error["line"], &error["column"], &error["length"]], [1, 3, 4]);
    served.refuses("match", &json!({"stream": "s", "pattern": "a", "minp": 0.5}), 400, "min_p");
    served.refuses("match", &json!({"stream": "t", "pattern": "a"}), 404, "no stream");
    served.refuses("sql", &json!([]), 400, "JSON object");
}

#[test]
fn a_wrong_path_or_method_is_a_failure_like_any_other() {
    let sandbox = archive();
    let served = Served::start(&sandbox, "");
    served.refuses("streams", &json!({}), 405, "GET");
    served.refuses("sql/more", &json!({}), 404, "path");
    let (status, body) = served.ask("/api/sql", &[("Authorization", &format!("bearer {}", served.token))], None);
    assert_eq!((status, &serde_json::from_slice::<Value>(&body).unwrap()["error"]["kind"]), (405, &json!("invalid")));
}

#[test]
fn text_that_looks_like_a_formula_is_guarded_in_csv() {
    let sandbox = archive();
    let query = "SELECT '=1+1' AS \"@sum\", '+x' AS b, ' -y' AS c, -1 AS d, 'a=b' AS e";
    let (_, csv) = Served::start(&sandbox, "").post("sql", &json!({"query": query, "format": "csv"}));
    assert_eq!(String::from_utf8(csv).unwrap(), "'@sum,b,c,d,e\n'=1+1,'+x,' -y,-1,a=b\n");
}

#[test]
fn only_the_token_s_holder_on_this_origin_is_answered() {
    let sandbox = archive();
    let mut served = Served::start(&sandbox, "--name lab.example");
    served.address = served.address.replace("lab.example", "127.0.0.1");
    let (own, query) = (format!("http://{}", served.address), json!({"query": "SELECT 1"}));
    for (path, body) in [("/", None), ("/app.js", None), ("/api/streams", None), ("/api/sql", Some(&query))] {
        let status = |token: &str, headers: &[_]| served.ask(&format!("{path}?token={token}"), headers, body).0;
        assert_eq!(served.ask(path, &[], body).0, 401);
        assert_eq!([status("", &[]), status(&served.token[1..], &[]), status(&served.token, &[])], [401, 401, 200]);
        for (header, expected) in [
            (("Origin", own.as_str()), 200),
            (("Origin", "http://other.example"), 403),
            (("Origin", "http://127.0.0.1:1"), 403),
            (("Origin", "null"), 403),
            (("Host", "localhost:1234"), 200),
            (("Host", "lab.example"), 200),
            (("Host", "other.example"), 403),
            (("Host", "localhost.other.example"), 403),
        ] {
            assert_eq!(status(&served.token, &[header]), expected, "{path} with {header:?}");
        }
    }
    sandbox.refuses("serve hive --host 0.0.0.0", &["unencrypted", "--allow-http"]);
    sandbox.refuses("serve nowhere", &["nowhere"]);
}

#[test]
fn queries_neither_write_nor_read_files() {
    let sandbox = archive();
    sandbox.run("sql hive -c 'CREATE MODEL VIEW v AS INTERPOLATE n USING time FROM log'");
    append(&sandbox, 1);
    sandbox.write("uses.csv", "use,kind\nsecret,k0\n");
    let (before, served) = (sandbox.files("hive"), Served::start(&sandbox, ""));
    for query in [
        "DROP STREAM log",
        "DROP VIEW v",
        "SELECT 1; INSERT INTO log SELECT * FROM log",
        "CREATE STREAM t AS SELECT * FROM log",
        "CREATE MODEL VIEW w AS INTERPOLATE n USING time FROM log",
        "COPY log TO 'out.csv'",
        "SET indexes = off",
        "SELECT * FROM 'e.csv'",
        "SELECT * FROM '*.csv'",
        "SELECT * FROM 'missing.csv'",
        "SELECT * FROM '-'",
        "DESCRIBE 'e.csv'",
        "EXPLAIN SELECT (SELECT count(*) FROM 'e.csv')",
        "SELECT * FROM cluster('e.csv', 2)",
        "SELECT * FROM explore('log', 'SIZE 9', by => 'uses.csv')",
    ] {
        served.json("sql", &json!({ "query": query }), 403);
    }
    for body in [
        json!({"stream": "log", "series": "SIZE 9", "by": "uses.csv"}),
        json!({"stream": "log", "series": "SIZE 9", "cluster": 2, "labels": "e.csv"}),
    ] {
        served.refuses("explore", &body, 403, "no file outside the archive");
    }
    served.refuses("explore", &json!({"stream": "log", "series": "SIZE 9", "by": "knid"}), 400, "`kind`");
    assert_eq!(served.json("sql", &json!({"query": "SELECT integral(n) FROM v"}), 200)["rows"], json!([[199.0]]));
    assert!(sandbox.files("hive") == before && !sandbox.path("out.csv").exists());
}

#[test]
fn queries_stay_within_time_and_memory() {
    let sandbox = archive();
    let served = Served::start(&sandbox, "--time-limit 0.2s");
    served.refuses("sql", &json!({ "query": ENDLESS }), 504, "time limit");
    let served = Served::start(&sandbox, "--memory 64MiB");
    for query in [
        "SELECT repeat('x', 1000) FROM generate_series(1, 100000000)",
        "SELECT length(repeat(kind, 10000000)) FROM log",
        "SELECT length(lpad('x', 2000000000))",
        "SELECT length(replace(repeat('x', 30000), 'x', repeat('y', 30000)))",
        "SELECT cardinality(range(2000000000))",
        "SELECT cardinality(array_repeat('some text', 100000000))",
        "SELECT cardinality(array_resize([1], 1000000000))",
        "SELECT generate_series(TIMESTAMP '1700-01-01', TIMESTAMP '2200-01-01', INTERVAL '1' SECOND)",
    ] {
        served.refuses("sql", &json!({ "query": query }), 422, "--memory");
    }
    let small =
        "SELECT repeat('ab', 2), lpad('x', 3, '-'), range(DATE '2026-01-01', DATE '2026-01-02', INTERVAL '1' DAY)";
    assert_eq!(served.json("sql", &json!({ "query": small }), 200)["rows"], json!([["abab", "--x", ["2026-01-01"]]]));
    let replaced = "SELECT replace(kind, 'q', repeat('y', 1000000)) = kind, replace('ab', 'b', 'cd'), replace(kind, NULL, 'x') FROM log LIMIT 1";
    assert_eq!(served.json("sql", &json!({ "query": replaced }), 200)["rows"], json!([[true, "acd", null]]));
}

/// Endless queries take every turn, so the last one is answered only if they stop.
#[test]
fn a_query_stops_when_its_client_leaves() {
    let sandbox = archive();
    let served = Served::start(&sandbox, "");
    let (Served { address, token, .. }, body) = (&served, json!({ "query": ENDLESS }).to_string());
    let begin = |_| {
        let mut client = TcpStream::connect(address).unwrap();
        let head = format!("POST /api/sql?token={token} HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}", body.len());
        write!(client, "{head}\r\n\r\n{body}").map(|()| client).unwrap()
    };
    let clients: Vec<_> = (0..8).map(begin).collect();
    thread::sleep(std::time::Duration::from_millis(300));
    let has_left = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            served.json("sql", &json!({"query": "SELECT 1"}), 200);
            assert!(has_left.load(Ordering::SeqCst), "the endless queries never ran");
        });
        thread::sleep(std::time::Duration::from_millis(100));
        has_left.store(true, Ordering::SeqCst);
        drop(clients);
    });
}

#[test]
fn many_clients_see_whole_commits_while_another_process_appends() {
    const ROUNDS: usize = 12;
    let sandbox = archive();
    let (served, is_done) = (Served::start(&sandbox, ""), AtomicBool::new(false));
    let rounds_seen = |client: usize| {
        let rows = |job, body| served.json(job, &body, 200)["rows"].clone();
        let steps = match client % 3 {
            0 => {
                let found = &rows("sql", json!({"query": "SELECT sum(n), max(time) + 1 FROM log"}))[0];
                assert_eq!(found[0], found[1]);
                found[0].as_u64()
            }
            1 => {
                let found = &rows("timeline", json!({"stream": "s", "points": 1}))[0];
                assert_eq!(found[4], 0.25);
                found[2].as_u64()
            }
            _ => {
                let found = &rows("match", json!({"stream": "s", "pattern": "a", "per": "all"}))[0];
                assert_eq!(found[4].as_f64().map(|expected| expected * 4.0), found[2].as_f64());
                found[2].as_u64()
            }
        };
        assert_eq!(steps.unwrap() % 100, 0);
        steps.unwrap() as usize / 100
    };
    thread::scope(|scope| {
        for client in 0..32 {
            let (rounds_seen, is_done) = (&rounds_seen, &is_done);
            scope.spawn(move || {
                let mut seen = 0;
                while !is_done.load(Ordering::SeqCst) {
                    assert!(std::mem::replace(&mut seen, rounds_seen(client)) <= seen);
                }
                assert_eq!(rounds_seen(client), ROUNDS);
            });
        }
        let writer = scope.spawn(|| {
            (1..ROUNDS).for_each(|round| append(&sandbox, round));
            sandbox.run("compact hive");
        });
        let outcome = writer.join();
        is_done.store(true, Ordering::SeqCst);
        outcome.unwrap();
    });
}
