//! Keeps out other users of this machine, and other sites' pages in the user's browser.
//!
//! The token is never a cookie, since a browser would send that to every port of the host.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use markhive::{Error, ErrorKind, Result};
use ring::rand::{SystemRandom, generate};
use subtle::ConstantTimeEq;

use crate::ServeOptions;
use crate::failure::Failure;

const PROTECTIONS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Guard {
    token: String,
    names: Vec<String>,
    is_local: bool,
}

impl Guard {
    pub fn new(options: &ServeOptions) -> Result<Self> {
        let secret = generate::<[u8; 16]>(&SystemRandom::new()).map_err(std::io::Error::other)?.expose();
        let names = options.names.iter().cloned().chain(["localhost".to_owned()]).collect();
        Ok(Self { token: hex::encode(secret), names, is_local: options.host.is_loopback() })
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// Another site can point a name of its own at this address. The port may be a tunnel's.
    fn is_own(&self, authority: &Authority) -> bool {
        match authority.host().trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) if address.is_loopback() || !self.is_local => true,
            _ => self.names.iter().any(|name| name.eq_ignore_ascii_case(authority.host())),
        }
    }

    fn check(&self, request: &Request) -> Result<(), Failure> {
        let text = |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let forbidden = |cause| Error::new(ErrorKind::Forbidden, cause);
        let authority = request.uri().authority().cloned().or_else(|| text(header::HOST)?.parse().ok());
        let Some(authority) = authority.filter(|authority| self.is_own(authority)) else {
            return Err(forbidden("this server does not answer to that host name").fix("serve with --name").into());
        };
        let is_same = |origin: &str| origin.split_once("://").is_some_and(|(_, rest)| authority == rest);
        if !text(header::ORIGIN).is_none_or(is_same) {
            return Err(forbidden("the request comes from another origin").into());
        }
        let query = Query::<HashMap<String, String>>::try_from_uri(request.uri()).unwrap_or_default();
        let credentials = text(header::AUTHORIZATION).and_then(|value| value.split_once(' '));
        let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("Bearer")).map(|(_, token)| token);
        let token = bearer.or(query.get("token").map(String::as_str)).unwrap_or_default();
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            let error = forbidden("the token is missing or wrong").fix("use the URL that markhive serve printed");
            return Err(Failure::new(StatusCode::UNAUTHORIZED, "token", error));
        }
        Ok(())
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(failure) => failure.into_response(),
    }
}

pub async fn protect(mut response: Response) -> Response {
    response.headers_mut().extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
