//! POST against a server on the loopback interface that each test starts, and RUN.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use markhive_live::Action;
use markhive_live::actions::{Delivery, Outbox};
use markhive_types::{Context, ErrorKind, Observer};

struct Request {
    head: String,
    body: String,
    at: Instant,
}

/// Answers with these statuses in turn, and then with 200. For a status of 0 it does not answer.
fn serve(statuses: &[u16]) -> (String, Receiver<Request>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, (sender, requests)) = (format!("http://{}/hook", listener.local_addr().unwrap()), channel());
    let statuses = statuses.to_vec();
    thread::spawn(move || {
        let mut unanswered = Vec::new();
        for status in statuses.into_iter().chain(std::iter::repeat(200)) {
            let (mut stream, mut head) = (BufReader::new(listener.accept().unwrap().0), String::new());
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).unwrap() > 0 {}
            let head = head.to_lowercase();
            let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            let _ = sender.send(Request { head, body: String::from_utf8(body).unwrap(), at: Instant::now() });
            match status {
                0 => unanswered.push(stream),
                _ => write!(stream.get_mut(), "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: 0\r\n\r\n")
                    .unwrap(),
            }
        }
    });
    (url, requests)
}

#[derive(Default)]
struct Notices(Mutex<String>);

impl Observer for Notices {
    fn notice(&self, message: &str) {
        self.0.lock().unwrap().push_str(message);
    }
}

fn post(url: &str, milliseconds: u64, retries: u32) -> Action {
    Action::Post { url: url.into(), timeout: Duration::from_millis(milliseconds), retries }
}

fn delivery(number: usize, action: &Action) -> Delivery {
    Delivery { id: format!("rule-{number}"), action: action.clone(), json: format!("{{\"n\":{number}}}") }
}

/// Gives the notices.
fn deliver(deliveries: impl IntoIterator<Item = Delivery>, failures: u64) -> String {
    let notices = Arc::new(Notices::default());
    let outbox = Outbox::new(&Context::default().with_observer(notices.clone()));
    deliveries.into_iter().for_each(|delivery| outbox.send(delivery).unwrap());
    outbox.drain().unwrap();
    let notices = notices.0.lock().unwrap().clone();
    assert_eq!((outbox.failed(), outbox.pending()), (failures, Vec::new()), "{notices}");
    notices
}

#[test]
fn posts_arrive_in_order_and_are_retried_with_the_same_id_after_growing_pauses() {
    let (url, requests) = serve(&[503, 429]);
    assert_eq!(deliver((0..20).map(|number| delivery(number, &post(&url, 20_000, 2))), 0), "");
    let requests: Vec<_> = requests.try_iter().collect();
    assert_eq!(requests.len(), 22);
    for (request, number) in requests.iter().zip([0, 0].into_iter().chain(0..)) {
        assert!(request.head.starts_with("post /hook ") && request.head.contains("content-type: application/json"));
        assert!(request.head.contains(&format!("idempotency-key: rule-{number}\r")), "{}", request.head);
        assert_eq!(request.body, format!("{{\"n\":{number}}}"));
    }
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(250));
    assert!(requests[2].at - requests[1].at >= Duration::from_millis(500));
}

#[test]
fn a_post_is_given_up_with_a_notice() {
    for (statuses, tries, cause) in
        [(&[500, 500][..], 2, "status 500"), (&[404], 1, "status 404"), (&[0, 0], 2, "no answer within 1s")]
    {
        let (url, requests) = serve(statuses);
        let notices = deliver([delivery(1, &post(&url, 1000, 1))], 1);
        assert!(notices.contains("rule-1") && notices.contains(cause), "{notices}");
        assert_eq!(requests.try_iter().count(), tries);
    }
}

#[test]
fn a_stuck_receiver_holds_up_only_its_own_action_and_then_the_sender() {
    let ((stuck, _requests), (other, answered)) = (serve(&[0]), serve(&[]));
    let (context, stuck) = (Context::default(), post(&stuck, 60_000, 0));
    let outbox = Outbox::new(&context);
    (0..3).for_each(|number| outbox.send(delivery(number, &stuck)).unwrap());
    outbox.send(delivery(3, &post(&other, 20_000, 0))).unwrap();
    assert_eq!(answered.recv_timeout(Duration::from_secs(20)).unwrap().body, "{\"n\":3}");

    // Only a full queue waits, and so sees that it is cancelled.
    context.cancel();
    let refusal = (3..10_000).find_map(|number| Some((number, outbox.send(delivery(number, &stuck)).err()?)));
    let (last, error) = refusal.unwrap();
    assert!(error.kind() == ErrorKind::Cancelled && last > 1000);
    let pending: Vec<_> = outbox.pending().into_iter().filter(|pending| pending.action == stuck).collect();
    assert!(pending == (0..=last).map(|number| delivery(number, &stuck)).collect::<Vec<_>>());
}

#[cfg(unix)]
mod run {
    use super::*;

    fn run(program: &str, arguments: &[&str], milliseconds: u64) -> Action {
        let arguments = arguments.iter().map(|&argument| argument.to_owned()).collect();
        Action::Run { program: program.into(), arguments, timeout: Duration::from_millis(milliseconds) }
    }

    #[test]
    fn a_program_gets_the_event_and_its_arguments_as_they_are() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a b;$HOME *");
        let action = run("sh", &["-c", "{ echo $MARKHIVE_ACTION_ID; cat; } >> \"$0\"", file.to_str().unwrap()], 20_000);
        deliver((0..2).map(|number| delivery(number, &action)), 0);
        assert_eq!(std::fs::read_to_string(file).unwrap(), "rule-0\n{\"n\":0}\nrule-1\n{\"n\":1}\n");
    }

    #[test]
    fn a_program_that_fails_or_hangs_is_reported() {
        assert!(deliver([delivery(0, &run("false", &[], 20_000))], 1).contains("`false` failed with exit status: 1"));
        assert!(deliver([delivery(0, &run("./no-such-program", &[], 20_000))], 1).contains("could not be started"));
        // More than a pipe holds, and it is never read.
        let large = Delivery { json: "x".repeat(1 << 20), ..delivery(0, &run("sleep", &["60"], 100)) };
        assert!(deliver([large], 1).contains("was killed after 100ms"));
    }
}
