//! The paths that nodes use. Each needs a node's token, which opens no other path; and the page's opens none of these.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::StreamExt;
use markhive::{Archive, Error, Result};
use markhive_ship::portal::{Caller, Receiver, Refusal};
use markhive_ship::protocol::{self, MOST_PACKED_BYTES, Ranking, Welcome};
use serde::de::DeserializeOwned;

/// For a hello, which nothing but this bounds.
const MOST_JSON_BYTES: usize = 1 << 20;

pub fn routes(archive: &Archive) -> Result<Router> {
    let routes = Router::new().route(protocol::HELLO, post(hello)).route(protocol::RANK, post(rank));
    Ok(routes.route(protocol::ROWS, post(rows)).with_state(Arc::new(Receiver::open(archive)?)))
}

/// Tells a node that comes to a plain server why it is turned away.
pub fn closed() -> Router {
    let refusal = post((StatusCode::FORBIDDEN, "this server does not receive; start it with --receive"));
    [protocol::HELLO, protocol::RANK, protocol::ROWS]
        .into_iter()
        .fold(Router::new(), |routes, path| routes.route(path, refusal.clone()))
}

struct Refused(Refusal);

impl<E: Into<Refusal>> From<E> for Refused {
    fn from(refusal: E) -> Self {
        Self(refusal.into())
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, self.0.to_string()).into_response()
    }
}

async fn hello(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<Json<Welcome>, Refused> {
    let (caller, request) = authenticate(&receiver, request).await?;
    let body = read_whole(request.into_body(), MOST_JSON_BYTES).await?;
    blocking(move || receiver.hello(&caller, &body)).await.map(Json)
}

async fn rank(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<Json<Ranking>, Refused> {
    let (caller, request) = authenticate(&receiver, request).await?;
    let rank = parameters(&request)?;
    let body = read_whole(request.into_body(), MOST_PACKED_BYTES).await?;
    blocking(move || receiver.rank(&caller, &rank, &body)).await.map(Json)
}

async fn rows(State(receiver): State<Arc<Receiver>>, request: Request) -> Result<(), Refused> {
    let (caller, request) = authenticate(&receiver, request).await?;
    let transfer = receiver.begin(&caller, parameters(&request)?)?;
    read(request.into_body(), |chunk| transfer.add(chunk)).await?;
    blocking(move || receiver.store(transfer)).await
}

async fn authenticate(receiver: &Arc<Receiver>, request: Request) -> Result<(Caller, Request), Refused> {
    let token = request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = token.and_then(|value| value.strip_prefix("Bearer ")).ok_or(Refusal::Unauthorized)?.to_owned();
    let receiver = receiver.clone();
    Ok((blocking(move || receiver.authenticate(&token)).await?, request))
}

fn parameters<T: DeserializeOwned>(request: &Request) -> Result<T> {
    Query::try_from_uri(request.uri()).map(|Query(parameters)| parameters).map_err(Error::invalid)
}

async fn read(body: Body, mut keep: impl FnMut(&[u8]) -> Result<(), Refusal>) -> Result<(), Refusal> {
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        keep(&chunk.map_err(|_| Refusal::OutOfStep("end of the body"))?)?;
    }
    Ok(())
}

async fn read_whole(body: Body, most: usize) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    let keep = |chunk: &[u8]| {
        if bytes.len() + chunk.len() > most {
            return Err(Error::limit(format!("the body has more than {} MiB", most >> 20)).into());
        }
        bytes.extend_from_slice(chunk);
        Ok(())
    };
    read(body, keep).await?;
    Ok(bytes)
}

/// The work goes on to its end even if the node leaves.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refused> {
    let outcome = tokio::task::spawn_blocking(work).await;
    Ok(outcome.map_err(|error| Refusal::Failed(std::io::Error::other(error).into()))??)
}
