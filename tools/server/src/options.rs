//! Where to listen, and for how long a query may run.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use markhive::{Duration, Error, Result};

const USUAL_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(60);

/// By default, only this machine is served, on any free port.
#[derive(Clone, Debug)]
pub struct ServeOptions {
    /// The address to listen on.
    pub host: IpAddr,
    /// 0 takes a free one.
    pub port: u16,
    /// The host names by which clients may ask for the server, beside `localhost` and its addresses.
    pub names: Vec<String>,
    /// Serve beyond this machine although nothing is encrypted.
    pub allow_http: bool,
    /// How long a query may take. The default is a minute.
    pub time_limit: Option<Duration>,
    /// Be a portal: store the rows of nodes that have its tokens.
    pub receive: bool,
    /// Serve HTTPS, with the certificate and its chain in this PEM file.
    pub cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    pub key: Option<PathBuf>,
}

impl Default for ServeOptions {
    fn default() -> Self {
        Self {
            host: Ipv4Addr::LOCALHOST.into(),
            port: 0,
            names: Vec::new(),
            allow_http: false,
            time_limit: None,
            receive: false,
            cert: None,
            key: None,
        }
    }
}

impl ServeOptions {
    pub(crate) fn check(&self) -> Result<()> {
        if self.cert.is_some() != self.key.is_some() {
            return Err(Error::invalid("HTTPS needs a certificate and its key").fix("give both --cert and --key"));
        }
        if !self.host.is_loopback() && !self.allow_http && self.cert.is_none() {
            return Err(Error::invalid(format!(
                "on {}, tokens and data would cross the network unencrypted",
                self.host
            ))
            .fix("give --cert and --key for HTTPS, or --allow-http if you trust the network"));
        }
        Ok(())
    }

    pub(crate) fn time_limit(&self) -> Result<std::time::Duration> {
        match self.time_limit {
            None => Ok(USUAL_TIME_LIMIT),
            Some(Duration::Nanoseconds(length @ 1..)) => Ok(std::time::Duration::from_nanos(length.unsigned_abs())),
            Some(_) => Err(Error::invalid("--time-limit needs a length of time").fix("write it as 30s or 5m")),
        }
    }

    /// The host and port that a browser should ask for.
    pub(crate) fn authority(&self, port: u16) -> String {
        match self.names.first() {
            Some(name) => format!("{name}:{port}"),
            None if self.host.is_unspecified() => format!("localhost:{port}"),
            None => SocketAddr::new(self.host, port).to_string(),
        }
    }
}
