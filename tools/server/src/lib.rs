//! The web page, and the HTTP API under it: a face on the library, with no query logic of its own.
//!
//! ```
//! use markhive::{Archive, Context};
//! use markhive_server::{ServeOptions, Server};
//!
//! # let archive = Archive::in_memory();
//! # archive.sql()?.query("CREATE STREAM one AS SELECT 1 AS time")?;
//! let server = Server::start(archive, "lab.hive", &ServeOptions::default(), &Context::default())?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//! # Ok::<(), markhive::Error>(())
//! ```

mod api;
mod connection;
mod failure;
mod guard;
mod options;
mod page;
mod portal;
mod tls;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::{from_fn_with_state, map_response};
use markhive::{Archive, Context, Error, Result};
use tokio::runtime::{Builder, Runtime};

use guard::Guard;
pub use options::ServeOptions;

/// Enough for connections, since queries have threads of their own.
const THREADS: usize = 2;
/// As large as a main thread's, since SQL is planned by recursion.
const STACK_BYTES: usize = 8 << 20;
const LEAST_SILENCE: Duration = Duration::from_secs(120);
const PATIENCE: Duration = Duration::from_millis(50);

/// Serves on threads of its own, until it is dropped.
pub struct Server {
    address: String,
    url: String,
    context: Context,
    runtime: Option<Runtime>,
}

impl Server {
    /// `name` is how the commands that the page shows spell the archive. The context's memory is for all queries together.
    pub fn start(archive: Archive, name: &str, options: &ServeOptions, context: &Context) -> Result<Self> {
        options.check()?;
        let tls = options.cert.as_ref().zip(options.key.as_ref()).map(|(cert, key)| tls::acceptor(cert, key));
        let tls = tls.transpose()?;
        // A portal's commits have half of the memory, and the page's queries the rest.
        let memory = (context.memory() / (1 + usize::from(options.receive))).max(markhive::limits::LEAST_MEMORY);
        let context = context.for_one_job().with_memory(memory)?;
        let listener = listen(SocketAddr::new(options.host, options.port))?;
        let node_routes = match options.receive {
            true => portal::routes(&archive.clone().with_context(context.clone()))?,
            false => archive.stream_names().map(|_| portal::closed())?,
        };
        let guard = Arc::new(Guard::new(options)?);
        let scheme = if tls.is_some() { "https" } else { "http" };
        let address = format!("{scheme}://{}", options.authority(listener.local_addr()?.port()));
        let url = format!("{address}/?token={}", guard.token());

        let routes = api::routes(archive, name, options, &context)?.merge(page::routes(guard.token()));
        let routes = routes.layer(map_response(failure::explain));
        let routes = routes.layer(from_fn_with_state(guard, guard::admit)).layer(map_response(guard::protect));

        let runtime =
            Builder::new_multi_thread().worker_threads(THREADS).thread_stack_size(STACK_BYTES).enable_all().build()?;
        let _entered = runtime.enter();
        // A client is silent while its query runs.
        let plain = connection::Acceptor { silence: options.time_limit()?.saturating_mul(2).max(LEAST_SILENCE) };
        let (server, service) = (axum_server::from_tcp(listener)?, node_routes.merge(routes).into_make_service());
        match tls {
            Some(tls) => runtime.spawn(server.acceptor(tls.acceptor(plain)).serve(service)),
            None => runtime.spawn(server.acceptor(plain).serve(service)),
        };
        Ok(Self { address, url, context, runtime: Some(runtime) })
    }

    /// The page's address, with its token.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The same without the token, for nodes to ship to.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Serves until the context is cancelled.
    pub fn wait(&self) {
        while self.context.check_cancelled().is_ok() {
            std::thread::sleep(PATIENCE);
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.context.cancel();
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    let refused = |error| Error::from(error).in_file(address).fix("choose another --port or --host");
    let listener = TcpListener::bind(address).map_err(refused)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}
