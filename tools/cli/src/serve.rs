//! `markhive serve`.

use std::io::Write;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use clap::Args;
use markhive::{Duration, Result};
use markhive_server::{ServeOptions, Server};

use crate::Shell;

const EXAMPLE: &str = "\
It prints the page's URL, and serves until Ctrl-C. The page and its API only read.

Example:
  markhive serve lab.hive --port 8000";

#[derive(Args)]
#[command(after_help = EXAMPLE)]
pub struct Serve {
    /// The archive's directory
    archive: PathBuf,
    /// The port [default: a free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value_t = ServeOptions::default().host)]
    host: IpAddr,
    /// Also answer to this host name; may be repeated
    #[arg(long = "name", value_name = "NAME")]
    names: Vec<String>,
    /// Serve beyond this machine although nothing is encrypted
    #[arg(long)]
    allow_http: bool,
    /// Stop a query after this long [default: 1m]
    #[arg(long, value_name = "DURATION")]
    time_limit: Option<Duration>,
    /// Be a portal: store the rows of nodes that have a token from `markhive portal add-node`
    #[arg(long)]
    receive: bool,
    /// Serve HTTPS, with the certificate and its chain in this PEM file
    #[arg(long, value_name = "FILE")]
    cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Serve {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { archive, port, host, names, allow_http, time_limit, receive, cert, key } = self;
        let port = port.unwrap_or(0);
        serve(&archive, &ServeOptions { host, port, names, allow_http, time_limit, receive, cert, key }, shell)
    }
}

pub fn serve(archive: &Path, options: &ServeOptions, shell: &Shell) -> Result<()> {
    let name = archive.to_string_lossy();
    let server = Server::start(shell.archive(archive), &name, options, &shell.context)?;
    if options.receive {
        shell.console.say(format_args!("nodes can ship to {}", server.address()));
    }
    shell.console.say(format_args!("serving {name} until Ctrl-C, at"));
    writeln!(std::io::stdout(), "{}", server.url())?;
    server.wait();
    Ok(())
}
