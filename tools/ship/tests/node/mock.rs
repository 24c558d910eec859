//! The least that a portal can be, on loopback. It keeps each batch apart, so that their order can be seen.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use markhive_ship::protocol::{self, Hello, Partial, QueryChange, Welcome};
use markhive_sql::ShippingQuery;

/// What becomes of an upload.
#[derive(Clone, Copy)]
pub enum Fate {
    Stored,
    AnswerLost,
    CutHalfWay,
    Refused,
    /// Something on the way answers, as a hotel's network does.
    Intercepted,
}

#[derive(Default)]
pub struct State {
    changes: Vec<QueryChange>,
    partial: Option<(String, Vec<u8>)>,
    /// Of the next uploads. Any later ones are stored.
    pub fates: VecDeque<Fate>,
    /// Each with its buffer and its size.
    pub batches: Vec<(String, RecordBatch, usize)>,
    pub offsets: Vec<u64>,
    pub hellos: Vec<Hello>,
    pub summaries: Vec<RecordBatch>,
    /// The values of the summary's first column, the best first.
    pub ranking: Vec<i64>,
}

pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

fn unpack(packed: &[u8]) -> RecordBatch {
    StreamReader::try_new(&zstd::decode_all(packed).unwrap()[..], None).unwrap().next().unwrap().unwrap()
}

impl Mock {
    pub fn new(queries: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        queries.iter().for_each(|text| mock.set(&ShippingQuery::parse(text, "query").unwrap().buffer, Some(text)));
        let state = mock.state.clone();
        std::thread::spawn(move || listener.incoming().for_each(|stream| _ = serve(stream.unwrap(), &state)));
        mock
    }

    pub fn set(&self, name: &str, text: Option<&str>) {
        let changes = &mut self.state().changes;
        changes.push(QueryChange { name: name.into(), revision: changes.len() as u64 + 1, text: text.map(Into::into) });
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// One column of each of a buffer's batches.
    pub fn column(&self, buffer: &str, column: &str) -> Vec<Vec<i64>> {
        let state = self.state();
        state.batches.iter().filter(|it| it.0 == buffer).map(|it| crate::integers(&it.1, column)).collect()
    }
}

/// Answers one request.
fn serve(stream: TcpStream, state: &Mutex<State>) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(|line| line.ok().filter(|line| !line.is_empty())).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body)?;
    let url = url::Url::parse(&format!("http://mock{}", head[0].split(' ').nth(1).unwrap())).unwrap();
    let Some((status, answer)) = state.lock().unwrap().answer(&url, body) else { return Ok(()) };
    write!(
        reader.get_mut(),
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{answer}",
        answer.len()
    )
}

impl State {
    fn answer(&mut self, url: &url::Url, body: Vec<u8>) -> Option<(u16, String)> {
        let json = match url.path() {
            protocol::HELLO => serde_json::to_string(&self.welcome(serde_json::from_slice(&body).unwrap())),
            protocol::RANK => {
                let summary = unpack(&body);
                let parts = crate::integers(&summary, summary.schema().field(0).name());
                self.summaries.push(summary);
                let places = self.ranking.iter().filter_map(|best| parts.iter().position(|part| part == best));
                serde_json::to_string(&places.collect::<Vec<_>>())
            }
            _ => return self.upload(&url.query_pairs().into_owned().collect(), body),
        };
        Some((200, json.unwrap()))
    }

    fn welcome(&mut self, hello: Hello) -> Welcome {
        let queries = self.changes[hello.revision as usize..].to_vec();
        self.hellos.push(hello);
        Welcome {
            node: "node".into(),
            session: self.hellos.len() as u64,
            committed: self.batches.len() as u64,
            partial: self.partial.clone().map(|(digest, start)| Partial { digest, bytes: start.len() as u64 }),
            revision: self.changes.len() as u64,
            queries,
        }
    }

    fn upload(&mut self, query: &HashMap<String, String>, body: Vec<u8>) -> Option<(u16, String)> {
        assert_eq!(query["batch"], (self.batches.len() + 1).to_string());
        let offset = query["offset"].parse().unwrap();
        self.offsets.push(offset);
        let start = self.partial.take().filter(|_| offset > 0).map_or(Vec::new(), |(_, start)| start);
        let (whole, fate) = ([&start[..], &body].concat(), self.fates.pop_front().unwrap_or(Fate::Stored));
        assert_eq!(protocol::digest(&whole), query["digest"]);
        match fate {
            Fate::Stored | Fate::AnswerLost => {
                self.batches.push((query["buffer"].clone(), unpack(&whole), whole.len()));
                matches!(fate, Fate::Stored).then(|| (200, String::new()))
            }
            Fate::CutHalfWay => {
                self.partial = Some((query["digest"].clone(), whole[..start.len() + body.len() / 2].to_vec()));
                None
            }
            Fate::Refused => Some((protocol::REFUSED, "these rows do not fit".into())),
            Fate::Intercepted => Some((200, "<h1>Welcome</h1>".into())),
        }
    }
}
