//! A portal and its nodes as real processes: who may send, and over what. `tools/bench/ship-soak` adds bad links.

use std::io::{BufRead, BufReader};
use std::process::Child;

use serde_json::Value;

use crate::support::{Sandbox, assert_mentions};

struct Server {
    process: Child,
    address: String,
    token: String,
}

impl Server {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let (mut process, mut url) = (sandbox.command(&format!("serve hive {flags}")).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut url).unwrap();
        let (address, token) = url.trim().split_once("/?token=").unwrap_or_default();
        Self { process, address: address.to_owned(), token: token.to_owned() }
    }

    /// The status and the body. It is a `GET` if there is no body.
    fn ask(&self, path: &str, token: &str, body: Option<&str>) -> (u16, String) {
        let agent = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
        let (url, bearer) = (format!("{}{path}", self.address), format!("Bearer {token}"));
        let mut response = match body {
            Some(body) => agent.post(url).header("Authorization", bearer).send(body).unwrap(),
            None => agent.get(url).header("Authorization", bearer).call().unwrap(),
        };
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    fn ship(&self) -> String {
        format!("ship car.hive {} --token-file car.token", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// A portal with one query, and a node with two rows for it. It also gives the node's token.
fn fleet() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.run("portal add-query hive 'SELECT time, speed FROM gps WHERE speed > 50 BUFFER IN fast PRIORITY 2'");
    let token = sandbox.run("portal add-node hive car").stdout;
    sandbox.write("car.token", &token);
    sandbox.pipe(b"time,speed\n1,40\n2,60\n3,70\n", "ingest car.hive gps -");
    (sandbox, token.trim().to_owned())
}

#[test]
fn rows_arrive_and_the_portal_shows_the_node() {
    let (sandbox, _) = fleet();
    let server = Server::start(&sandbox, "--receive");
    sandbox.run(&server.ship());
    sandbox.run(&server.ship());
    assert_eq!(sandbox.sql("SELECT * FROM fast"), "car,2,60\ncar,3,70");

    let nodes = sandbox.rows("portal nodes hive");
    let cells = ["node", "received", "backlog_rows", "evicted", "up_to_date"].map(|column| &nodes[0][column]);
    assert_eq!(cells, ["car", "2", "0", "0", "true"]);
    let shown: Value = serde_json::from_str(&server.ask("/api/nodes", &server.token, None).1).unwrap();
    assert_eq!(shown["queries"][0]["priority"], 2);
    assert_eq!(shown["nodes"][0]["buffers"][0]["received"], 2);
    assert!(shown["nodes"][0]["last_contact"].as_str().unwrap().ends_with('Z'));
    assert!(!shown.to_string().contains("sha256"));
}

#[test]
fn each_token_opens_only_its_own_paths() {
    let (sandbox, token) = fleet();
    let server = Server::start(&sandbox, "--receive");
    let hello = r#"{"protocol": 1, "instance": "a", "revision": 0, "buffers": []}"#;
    assert_eq!(server.ask("/ship/hello", &token, Some(hello)).0, 200);
    for path in ["/ship/hello", "/ship/rank", "/ship/rows"] {
        assert_eq!(server.ask(path, &server.token, Some("")).0, 401, "{path}");
    }
    for path in ["/", "/api/streams", "/api/nodes"] {
        assert_eq!(server.ask(path, &token, None).0, 401, "{path}");
    }
    sandbox.run(&server.ship());
    let insert = r#"{"query": "INSERT INTO fast VALUES ('car', 4, 99)"}"#;
    assert_eq!(server.ask("/api/sql", &server.token, Some(insert)).0, 403);

    sandbox.run("portal revoke hive car");
    sandbox.refuses(&server.ship(), &["revoked"]);
}

#[test]
fn receiving_is_off_unless_asked_for() {
    let (sandbox, _) = fleet();
    sandbox.refuses(&Server::start(&sandbox, "").ship(), &["--receive"]);
    let _server = Server::start(&sandbox, "--receive");
    sandbox.refuses("serve hive --receive", &["another server is receiving"]);
    // This is refused before anything listens.
    sandbox.refuses("serve hive --receive --host 0.0.0.0", &["--cert", "--allow-http"]);
}

#[test]
fn https_needs_a_certificate_that_the_node_trusts() {
    let (sandbox, _) = fleet();
    for name in ["portal", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        sandbox.write(&format!("{name}.pem"), made.cert.pem());
        sandbox.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    sandbox.refuses("serve hive --cert portal.pem", &["--key"]);
    sandbox.refuses("serve hive --cert portal.key --key portal.key", &["portal.key", "no certificate"]);
    sandbox.refuses("serve hive --cert portal.pem --key other.key", &["other.key", "portal.pem"]);

    let server = Server::start(&sandbox, "--receive --cert portal.pem --key portal.key");
    assert_mentions(&server.address, &["https://"]);
    sandbox.refuses(&server.ship(), &["certificate"]);
    sandbox.refuses(&format!("{} --ca other.pem", server.ship()), &["certificate"]);
    sandbox.run(&format!("{} --ca portal.pem", server.ship()));
    assert_eq!(sandbox.sql("SELECT count(*) FROM fast"), "2");
}

#[test]
fn mistakes_leave_the_portal_as_it_was() {
    let (sandbox, _) = fleet();
    sandbox.pipe(b"time,x\n1,2\n", "ingest hive mine -");
    let before = sandbox.files("hive");
    sandbox.refuses(
        "portal add-query hive 'SELECT 1 FROM gps BUFFER IN a; SELECT 1 FROM gps BUFFER IN mine'",
        &["`mine`"],
    );
    sandbox.refuses("portal add-query hive 'SELECT time FROM gps'", &["BUFFER IN"]);
    sandbox.refuses("portal drop-query hive fats", &["`fast`"]);
    sandbox.refuses("portal add-node hive car", &["--replace"]);
    sandbox.refuses("portal add-node hive ''", &["name"]);
    sandbox.refuses("portal revoke hive cars", &["`car`"]);
    assert_eq!(sandbox.files("hive"), before);
    sandbox.refuses("portal revoke elsewhere car", &["no archive"]);
    assert!(!sandbox.path("elsewhere").exists());
}
