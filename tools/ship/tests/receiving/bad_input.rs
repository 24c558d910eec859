use arrow::array::{BooleanArray, Date32Array, DictionaryArray, Float64Array, NullArray, StringArray};
use arrow::datatypes::Int32Type;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use markhive_ship::protocol::{MOST_PACKED_BYTES, MOST_UNPACKED_BYTES, REFUSED};

use super::*;

const ANYTHING: &str = "SELECT * FROM gps BUFFER IN speeds";

fn texts(values: &[Option<&str>]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn written(batches: usize, options: IpcWriteOptions) -> Vec<u8> {
    let rows = RecordBatch::try_from_iter([("time", integers(0..1000))]).unwrap();
    let mut writer = StreamWriter::try_new_with_options(Vec::new(), rows.schema_ref(), options).unwrap();
    (0..batches).for_each(|_| writer.write(&rows).unwrap());
    zstd::encode_all(&writer.into_inner().unwrap()[..], 1).unwrap()
}

#[test]
fn rows_must_fit_the_query_and_the_stream() {
    let site = Site::new(SPEEDS);
    let car = site.node("car");
    car.send(&site, 1, &speeds(1..2)).unwrap();
    let with = |name, values| packed([("time", integers([2])), (name, values)]);
    for (rows, words) in [
        (with("heading", integers([1])), "has no column `heading`"),
        (with("Node", texts(&[Some("boat")])), "fills in the column `node`"),
        (with("TIME", integers([1])), "two columns"),
        (with("speed", texts(&[Some("fast")])), "cannot hold"),
        (packed([("speed", integers([1]))]), "is the time"),
    ] {
        assert_refused(car.send(&site, 2, &rows), REFUSED, words);
    }
    let (rows, buffer) = (speeds(2..3), "secrets".to_owned());
    assert_refused(car.send_as(&site, Upload { buffer, ..car.upload(2, &rows) }, &rows), REFUSED, "no query `secrets`");

    car.send(&site, 2, &with("speed", Arc::new(Float64Array::from(vec![2.5])))).unwrap();
    assert_eq!(site.sql("SELECT * FROM speeds"), "car,1,10.0 car,2,2.5");
    assert_eq!(site.archive.stream_names().unwrap(), ["speeds"]);
}

#[test]
fn a_small_body_cannot_become_a_large_one() {
    let site = Site::new(ANYTHING);
    let car = site.node("car");
    let dictionary: DictionaryArray<Int32Type> = ["a"].into_iter().collect();
    let compressed = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).unwrap();
    for (body, words) in [
        (vec![0; MOST_PACKED_BYTES + 1], "more than 4 MiB"),
        (zstd::bulk::compress(&vec![0; MOST_UNPACKED_BYTES + 1], 1).unwrap(), "more than 16 MiB"),
        (packed([("nothing", Arc::new(NullArray::new(2_000_000)))]), "at most 1048576 rows"),
        (packed([("word", Arc::new(dictionary))]), "cannot be shipped"),
        (written(1, compressed), "compressed"),
        (written(2, IpcWriteOptions::default()), "after the first batch"),
        (packed([("day", Arc::new(Date32Array::from(vec![i32::MAX])))]), "out of range"),
        (b"time,speed\n1,2\n".to_vec(), "not one batch of Arrow"),
        (Vec::new(), "not one batch of Arrow"),
    ] {
        assert_refused(car.send(&site, 1, &body), REFUSED, words);
    }
    assert!(site.archive.stream_names().unwrap().is_empty());
    car.send(&site, 1, &written(1, IpcWriteOptions::default())).unwrap();
}

#[test]
fn a_batch_with_any_byte_changed_is_refused_or_stored_whole() {
    let site = Site::new("SELECT time, name, moving FROM gps BUFFER IN speeds");
    let (car, moving) = (site.node("car"), Arc::new(BooleanArray::from(vec![Some(true), None])));
    let good = packed([("time", integers([1, 2])), ("name", texts(&[Some("é"), None])), ("moving", moving)]);
    car.send(&site, 1, &good).unwrap();
    let (plain, mut stored, mut refused) = (zstd::decode_all(&good[..]).unwrap(), 1, 0);
    for place in 0..plain.len() {
        let mut bytes = plain.clone();
        bytes[place] ^= [0x01, 0x80, 0xff][place % 3];
        match car.send(&site, stored + 1, &zstd::bulk::compress(&bytes, 1).unwrap()) {
            Ok(()) => stored += 1,
            Err(Refusal::Refused(_)) => refused += 1,
            Err(other) => panic!("byte {place}: {other:?}"),
        }
    }
    assert!(refused > plain.len() / 3, "{refused} of {}", plain.len());
    site.archive.verify(None).unwrap();
    assert_eq!(site.sql("SELECT count(*), min(node), max(node) FROM speeds"), format!("{},car,car", 2 * stored));
}

#[test]
fn a_hello_keeps_only_what_the_portal_asked_for() {
    let site = Site::new(SPEEDS);
    let mut car = site.node("car");
    assert_refused(site.receiver.hello(&car.caller, b"hello"), REFUSED, "not a hello");
    assert_refused(site.receiver.hello(&car.caller, br#"{"protocol": 99}"#), REFUSED, "version 99");

    let error = Some("\u{1b}[2J".repeat(1000));
    let backlog =
        |name: &str| Backlog { name: name.into(), evicted: u64::MAX, error: error.clone(), ..Default::default() };
    car.hello(&site, vec![backlog("speeds"), backlog("other")]);
    let status = site.portal.status().unwrap();
    let [buffer] = &status.nodes[0].buffers[..] else { panic!("{status:?}") };
    assert_eq!(buffer.error, Some(" [2J".repeat(125)));
    assert_eq!(buffer.counts.evicted, i64::MAX as u64);
}
