//! `markhive ship`.

use std::path::PathBuf;

use clap::Args;
use markhive::Result;
use markhive_ship::ShipOptions;

use crate::Shell;
use crate::output::{Output, spare_archive};
use crate::sql::interrupt;

const EXAMPLES: &str = "\
Examples:
  markhive ship car.hive https://portal.example:7433 --token-file car1.token --follow
  markhive ship car.hive --status";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Ship {
    /// The node's archive
    archive: PathBuf,
    /// The portal: where `markhive serve --receive` listens
    #[arg(required_unless_present = "status")]
    url: Option<String>,
    /// A file with the token that `markhive portal add-node` printed [default: the variable MARKHIVE_TOKEN]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Go on sending new rows, and try again whenever the link fails
    #[arg(long)]
    follow: bool,
    /// The most that the buffers may take in all; the archive remembers it [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = markhive::parse_memory)]
    buffer_size: Option<usize>,
    /// Trust these certificates, and not the public authorities
    #[arg(long, value_name = "PEM")]
    ca: Option<PathBuf>,
    /// Allow plain HTTP to another machine
    #[arg(long)]
    allow_http: bool,
    /// Send nothing, and show each buffer's backlog and losses
    #[arg(long, conflicts_with_all = ["follow", "buffer_size"])]
    status: bool,
    #[command(flatten)]
    output: Output,
}

impl Ship {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let Self { archive: path, url, token_file, follow, buffer_size, ca, allow_http, status, output } = self;
        let archive = shell.archive(&path);
        let Some(url) = url.filter(|_| !status) else {
            spare_archive(&path, output.output.as_deref())?;
            return output.write(markhive_ship::status(&archive)?).map(drop);
        };
        if output.format.is_some() || output.output.is_some() {
            return Err(markhive::Error::invalid("--format and --output apply only with --status"));
        }
        let buffer_size = buffer_size.map(|bytes| bytes as u64);
        let options = ShipOptions { token: None, token_file, follow, buffer_size, ca, allow_http };
        interrupt::stop_process(shell.context.clone())?;
        shell.context.notice(markhive_ship::ship(&archive, &url, &options)?);
        Ok(())
    }
}
