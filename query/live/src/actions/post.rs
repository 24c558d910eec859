//! POST: one try.

use std::net::IpAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use markhive_types::{Error, Result};
use ureq::Agent;
use ureq::http::Uri;
use ureq::tls::TlsConfig;

use super::Failure;

/// So much of an answer is read, which lets its connection serve again.
const ANSWER_BYTES: u64 = 64 << 10;

pub fn check_url(url: &str) -> Result<()> {
    let is_web =
        |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(|h| !h.is_empty());
    if url.parse().is_ok_and(is_web) {
        return Ok(());
    }
    Err(Error::invalid(format!("`{url:.200}` is not a URL")).fix("write it as http://HOST/PATH or https://HOST/PATH"))
}

#[derive(Default)]
pub struct Client(OnceLock<Agent>);

impl Client {
    pub(super) fn post(&self, url: &str, id: &str, json: &str, timeout: Duration) -> Result<(), Failure> {
        // A path or a password may be a secret, so messages name the host alone.
        let host = url.parse::<Uri>().ok().and_then(|uri| uri.host().map(str::to_owned)).unwrap_or_default();
        let failure = |what: String, may_pass| Failure { cause: format!("POST to {host} {what}"), may_pass };
        let mut config = self.0.get_or_init(agent).post(url).config().timeout_global(Some(timeout));
        if is_loopback(&host) {
            config = config.proxy(None);
        }
        let request = config.build().content_type("application/json").header("Idempotency-Key", printable(id));
        let mut answer = request.send(json).map_err(|error| match error {
            ureq::Error::Timeout(_) => failure(format!("had no answer within {timeout:?}"), true),
            other => failure(format!("failed: {other}"), true),
        })?;
        let _ = answer.body_mut().with_config().limit(ANSWER_BYTES).read_to_vec();
        match answer.status().as_u16() {
            200..300 => Ok(()),
            code => Err(failure(format!("got status {}", answer.status()), matches!(code, 408 | 429 | 500..))),
        }
    }
}

/// It follows no redirect, which would drop the event or send it where the rule does not say.
fn agent() -> Agent {
    #[allow(deprecated, reason = "the other provider needs more tools to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
        .user_agent(concat!("markhive/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0);
    config.build().new_agent()
}

fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// An id holds a rule's name, which may be any text.
fn printable(id: &str) -> String {
    id.bytes()
        .map(|byte| if byte.is_ascii_graphic() { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}
