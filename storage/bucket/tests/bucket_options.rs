//! What is decided before any request. tools/python/tests/test_buckets.py has the tests against a server.

use markhive_archive::Store;
use markhive_bucket::{BucketOptions, BucketStore};

#[test]
fn credentials_are_required_and_never_shown() {
    let options = BucketOptions::default().with("AWS_ENDPOINT_URL", "http://127.0.0.1:1");
    // Starting a file makes the client, and sends nothing.
    let start = |options: &BucketOptions| BucketStore::new("s3://lab/a.hive", options.clone()).create("file").map(drop);
    assert!(start(&options).unwrap_err().to_string().contains("there are no credentials"));

    let options = options.with("AWS_ACCESS_KEY_ID", "hush-1").with("AWS_SECRET_ACCESS_KEY", "hush-2");
    start(&options).unwrap();
    assert!(!format!("{options:?}").contains("hush"));
}
