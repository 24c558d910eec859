//! `markhive portal`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use markhive::{IoContext, Result};

use crate::Shell;
use crate::output::{Output, spare_archive};

pub const EXAMPLE: &str = "\
Example:
  markhive portal add-query fleet.hive 'SELECT time, speed FROM gps EVERY 5s BUFFER IN speeds'
  markhive portal add-node fleet.hive car1 > car1.token
  markhive serve fleet.hive --receive --port 8000";

#[derive(Subcommand)]
pub enum Portal {
    /// Have every node run a query, in the place of any that has the same buffer
    AddQuery {
        /// The archive's directory
        archive: PathBuf,
        /// SELECT ... BUFFER IN name, or several such statements
        #[arg(required_unless_present = "file", allow_hyphen_values = true)]
        query: Option<String>,
        /// Read the statements from a file
        #[arg(short, long, value_name = "FILE", conflicts_with = "query")]
        file: Option<PathBuf>,
    },
    /// Stop a query; its stream stays, and takes the rows that nodes still hold
    DropQuery {
        /// The archive's directory
        archive: PathBuf,
        /// The name after BUFFER IN
        buffer: String,
    },
    /// List the queries
    Queries {
        /// The archive's directory
        archive: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Print a new token, with which one node can send its rows
    AddNode {
        /// The archive's directory
        archive: PathBuf,
        /// What its rows will have in the column `node`
        node: String,
        /// Revoke the token that the node has
        #[arg(long)]
        replace: bool,
    },
    /// Revoke a node's token; its rows stay
    Revoke {
        /// The archive's directory
        archive: PathBuf,
        /// The node's name
        node: String,
    },
    /// Show each node's last contact, backlog and losses
    Nodes {
        /// The archive's directory
        archive: PathBuf,
        /// Print a row for each buffer of each node
        #[arg(long)]
        buffers: bool,
        #[command(flatten)]
        output: Output,
    },
}

impl Portal {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let portal = |archive: &Path| markhive_ship::portal::Portal::new(&shell.archive(archive));
        let status = |archive: &Path, output: &Output| {
            spare_archive(archive, output.output.as_deref())?;
            portal(archive).status()
        };
        match self {
            Self::AddQuery { archive, file: Some(file), .. } => {
                let text = match file.to_str() {
                    Some("-") => std::io::read_to_string(std::io::stdin()),
                    _ => std::fs::read_to_string(&file),
                };
                portal(&archive).add_query(&text.for_path(&file)?, &file.to_string_lossy()).map(drop)
            }
            Self::AddQuery { archive, query, .. } => {
                portal(&archive).add_query(&query.unwrap_or_default(), "query").map(drop)
            }
            Self::DropQuery { archive, buffer } => portal(&archive).drop_query(&buffer),
            Self::Queries { archive, output } => {
                let rows = status(&archive, &output)?.query_rows();
                output.exact().write(rows).map(drop)
            }
            Self::AddNode { archive, node, replace } => {
                Ok(writeln!(std::io::stdout(), "{}", portal(&archive).add_node(&node, replace)?)?)
            }
            Self::Revoke { archive, node } => portal(&archive).revoke(&node),
            Self::Nodes { archive, buffers, output } => {
                let status = status(&archive, &output)?;
                output.exact().write(if buffers { status.buffer_rows() } else { status.node_rows() }).map(drop)
            }
        }
    }
}
