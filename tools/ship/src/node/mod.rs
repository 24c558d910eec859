//! The node's side: it takes the portal's queries, runs them into its buffers, and sends the most valuable rows first.

mod contact;
mod link;
mod pace;
mod queries;
mod status;

use std::path::PathBuf;
use std::time::Duration;

use markhive::{Archive, Context, Error, ErrorKind, Result};
use markhive_live::buffers::{self, Buffers, Change};
use markhive_sql::Filler;

use self::contact::Contact;
use self::link::{Failure, Link};
pub use self::status::status;

/// Holds the token, if no option gives one.
pub const TOKEN_VARIABLE: &str = "MARKHIVE_TOKEN";
const LEAST_BUFFER_SIZE: u64 = 4 << 10;
/// A contact may last only seconds, so the wait between two tries stays short.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const LONGEST_WAIT: Duration = Duration::from_millis(250);

/// How to ship an archive's buffers.
#[derive(Clone, Default)]
pub struct ShipOptions {
    /// The node's token. By default it is read from `token_file`, or else from [`TOKEN_VARIABLE`].
    pub token: Option<String>,
    /// A file that holds the token.
    pub token_file: Option<PathBuf>,
    /// Goes on until it is cancelled, and tries again whenever the link fails.
    pub follow: bool,
    /// The most bytes that the buffers may take in all. The archive remembers it, and at first it is 64 MiB.
    pub buffer_size: Option<u64>,
    /// A PEM file of the certificates to trust, in the place of the public authorities.
    pub ca: Option<PathBuf>,
    /// Allows plain HTTP to a host other than this one.
    pub allow_http: bool,
}

/// What a run of [`ship`] did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shipped {
    /// The rows that the portal has said it has stored.
    pub rows: u64,
    /// The size of their batches.
    pub bytes: u64,
}

impl std::fmt::Display for Shipped {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counted = markhive::messages::counted;
        write!(f, "shipped {} in {}", counted(self.rows, "row", "rows"), counted(self.bytes, "byte", "bytes"))
    }
}

/// Takes the queries of the portal at `url`, runs them on the archive's streams, and sends their rows until none are
/// left. After any failure, run it again: no row is lost or stored twice.
///
/// ```no_run
/// use markhive_ship::{ShipOptions, ship};
///
/// let options = ShipOptions { token_file: Some("car1.token".into()), ..ShipOptions::default() };
/// let shipped = ship(&markhive::Archive::at("car.hive"), "https://portal.example:7433", &options)?;
/// println!("{shipped}");
/// # Ok::<(), markhive::Error>(())
/// ```
pub fn ship(archive: &Archive, url: &str, options: &ShipOptions) -> Result<Shipped> {
    let (link, storage, context) = (Link::new(url, options)?, archive.storage(), archive.context());
    if options.buffer_size.is_some_and(|size| size < LEAST_BUFFER_SIZE) {
        return Err(Error::invalid("--buffer-size must be at least 4 KiB"));
    }
    Change::make(storage, |change| {
        change.ledger.capacity = options.buffer_size.unwrap_or(change.ledger.capacity);
        Ok(())
    })?;
    // Two at once would end each other's sessions.
    let Some(_claim) = storage.claim_soon(buffers::claim_key("ship"))? else {
        return Err(Error::conflict(format!("another process is shipping `{storage}`")).fix("stop it first"));
    };
    Buffers::make_room(storage)?;
    let mut contact = Contact::new(link, storage, Filler::new(storage, context)?, context);
    let (mut wait, mut said) = (FIRST_WAIT, None);
    loop {
        let failure = match contact.run(options.follow) {
            Ok(()) => return Ok(contact.shipped),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Link(cause) | Failure::Refused(cause)) => cause,
        };
        if !options.follow {
            let kind = ErrorKind::Io(std::io::ErrorKind::ConnectionAborted);
            let fix = format!("{}, and the rest wait: run it again, or use --follow", contact.shipped);
            return Err(Error::new(kind, failure).fix(fix));
        }
        wait = if contact.take_was_heard() { FIRST_WAIT } else { LONGEST_WAIT.min(2 * wait) };
        if said.as_ref() != Some(&failure) {
            context.notice(format_args!("{failure}; trying again"));
        }
        said = Some(failure);
        pause(wait, context)?;
    }
}

fn pause(length: Duration, context: &Context) -> Result<()> {
    std::thread::sleep(length);
    context.check_cancelled()
}
