//! Requests to the portal.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use markhive::{Context, Error, ErrorKind, IoContext, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::Agent;
use ureq::config::AutoHeaderValue;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use url::{Host, Url};

use super::{ShipOptions, TOKEN_VARIABLE};
use crate::protocol::{self, MOST_PACKED_BYTES, REFUSED, UNAUTHORIZED};

const CONNECTING: Duration = Duration::from_secs(5);
/// A link that has carried nothing for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(30);
/// How long a cancellation may go unheard.
const TICK: Duration = Duration::from_millis(50);

pub enum Failure {
    /// Another try may do better. Whether the portal acted on the request is not known.
    Link(String),
    /// The portal did nothing, and would not take the same again.
    Refused(String),
    Final(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

pub struct Link {
    agent: Agent,
    url: Url,
    token: String,
}

impl Link {
    pub fn new(url: &str, options: &ShipOptions) -> Result<Self> {
        let (url, is_loopback) = checked(url, options)?;
        #[allow(deprecated, reason = "the other provider needs more tools to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider).root_certs(roots(options)?);
        // A redirect would send the token elsewhere, and each header takes the link from the rows.
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(AutoHeaderValue::None)
            .accept(AutoHeaderValue::None)
            .timeout_resolve(Some(CONNECTING))
            .timeout_connect(Some(CONNECTING))
            .timeout_per_read(Some(SILENCE))
            .timeout_per_write(Some(SILENCE));
        let config = if is_loopback { config.proxy(None) } else { config };
        Ok(Self { agent: config.build().new_agent(), url, token: token(options)? })
    }

    /// Tells one portal's node from another's, and gives nothing of the token away.
    pub fn identity(&self) -> String {
        protocol::digest(self.token.as_bytes())
    }

    /// For a request that is answered with JSON.
    pub fn ask<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &impl Serialize,
        body: Vec<u8>,
        context: &Context,
    ) -> Result<T, Failure> {
        let answer = self.post(path, query, body, context)?;
        serde_json::from_slice(&answer)
            .map_err(|_| Failure::Link(format!("{} does not answer as a portal", self.host())))
    }

    /// The fields of `query` become the query string.
    pub fn post(
        &self,
        path: &str,
        query: &impl Serialize,
        body: Vec<u8>,
        context: &Context,
    ) -> Result<Vec<u8>, Failure> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        for (key, value) in serde_json::to_value(query).map_err(Error::invalid)?.as_object().into_iter().flatten() {
            url.query_pairs_mut().append_pair(key, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        let request = self.agent.post(url.as_str()).header("authorization", format!("Bearer {}", self.token));
        let exchange = move || {
            let mut answer = request.send(&body[..])?;
            let text = answer.body_mut().with_config().limit(MOST_PACKED_BYTES as u64).read_to_vec()?;
            Ok::<_, ureq::Error>((answer.status(), text))
        };
        // On another thread, since a request cannot be cancelled.
        let (sender, receiver) = channel();
        std::thread::Builder::new().spawn(move || sender.send(exchange())).map_err(Error::from)?;
        let outcome = loop {
            match receiver.recv_timeout(TICK) {
                Ok(outcome) => break outcome,
                Err(RecvTimeoutError::Timeout) => context.check_cancelled()?,
                Err(RecvTimeoutError::Disconnected) => break Err(ureq::Error::ConnectionFailed),
            }
        };
        let host = self.host();
        let (status, text) = outcome.map_err(|error| Failure::Link(explained(&host, &error)))?;
        let said = || format!("{:.300}", String::from_utf8_lossy(&text).lines().next().unwrap_or_default());
        match status.as_u16() {
            200 => Ok(text),
            UNAUTHORIZED => {
                let error =
                    Error::new(ErrorKind::Forbidden, format!("{host} says that the token is unknown or revoked"));
                Err(error.fix("get one with `markhive portal add-node`").into())
            }
            REFUSED => Err(Failure::Refused(said())),
            404 => Err(Failure::Link(format!("{host} is not receiving, as `markhive serve --receive` does"))),
            _ => Err(Failure::Link(format!("{host} answered {status}: {}", said()))),
        }
    }

    fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

fn explained(host: &str, error: &ureq::Error) -> String {
    let cause = error.to_string();
    let advice = if cause.contains("UnknownIssuer") { " (--ca names a certificate to trust)" } else { "" };
    format!("the link to {host} failed: {}{advice}", cause.trim_start_matches("io: "))
}

/// The URL without its query, and whether it is this machine's.
fn checked(text: &str, options: &ShipOptions) -> Result<(Url, bool)> {
    let Some(mut url) = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(Error::invalid(format!("`{text:.200}` is not a URL")).fix("write it as https://HOST:PORT"));
    };
    url.set_query(None);
    url.set_fragment(None);
    let is_loopback = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    if url.scheme() == "http" && !is_loopback && !options.allow_http {
        let cause = format!("plain HTTP to {} would show the token and the rows", url.host_str().unwrap_or_default());
        return Err(Error::invalid(cause).fix("use https://, or --allow-http on a network that you trust"));
    }
    Ok((url, is_loopback))
}

fn token(options: &ShipOptions) -> Result<String> {
    let token = match (&options.token, &options.token_file) {
        (Some(token), _) => token.clone(),
        (None, Some(path)) => String::from_utf8_lossy(&std::fs::read(path).for_path(path)?).into_owned(),
        (None, None) => std::env::var(TOKEN_VARIABLE).map_err(|_| {
            let fix =
                format!("get one with `markhive portal add-node`, and give it by --token-file or {TOKEN_VARIABLE}");
            Error::invalid("there is no token").fix(fix)
        })?,
    };
    let token = token.trim();
    if !(1..=256).contains(&token.len()) || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(
            Error::invalid("the token is not one word").fix("give just what `markhive portal add-node` printed")
        );
    }
    Ok(token.to_owned())
}

fn roots(options: &ShipOptions) -> Result<RootCerts> {
    let Some(path) = &options.ca else { return Ok(RootCerts::WebPki) };
    let pem = std::fs::read(path).for_path(path)?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    match &parse_pem(&pem).filter_map(certificate).collect::<Vec<_>>()[..] {
        [] => Err(Error::invalid("this file holds no certificate").fix("give one in PEM form").in_file(path.display())),
        certificates => Ok(RootCerts::new_with_certs(certificates)),
    }
}
