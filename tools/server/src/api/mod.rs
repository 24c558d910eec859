//! The HTTP API: a path for each command that only reads.

mod answer;
mod jobs;
mod keys;
mod queue;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use markhive::{Archive, Context, Result};
use markhive_ship::portal::Portal;
use serde_json::json;

use crate::ServeOptions;
use crate::failure::Failure;
use answer::Answer;
use jobs::Jobs;
use keys::Keys;
use queue::Queue;

struct Api {
    name: String,
    receives: bool,
    jobs: Jobs,
    queue: Queue,
}

pub fn routes(archive: Archive, name: &str, options: &ServeOptions, context: &Context) -> Result<Router> {
    let context = context.clone().without_files();
    let (jobs, queue) = (Jobs::new(archive, &context)?, Queue::new(options.time_limit()?, &context)?);
    let api = Arc::new(Api { name: name.to_owned(), receives: options.receive, jobs, queue });
    Ok(Router::new()
        .route("/api/streams", get(streams))
        .route("/api/nodes", get(nodes))
        .route("/api/{job}", post(job))
        .with_state(api))
}

async fn streams(State(api): State<Arc<Api>>) -> Result<Response, Failure> {
    let own = api.clone();
    let describe = move |context: Context| {
        let streams = own.jobs.streams(&context)?;
        let portal = own.receives || Portal::new(&own.jobs.archive(&context)).exists()?;
        Ok(Json(json!({ "archive": own.name, "portal": portal, "streams": streams })).into_response())
    };
    api.queue.run(describe).await
}

async fn nodes(State(api): State<Arc<Api>>) -> Result<Response, Failure> {
    let own = api.clone();
    api.queue.run(move |context| Ok(Json(Portal::new(&own.jobs.archive(&context)).status()?).into_response())).await
}

async fn job(State(api): State<Arc<Api>>, Path(name): Path<String>, body: Bytes) -> Result<Response, Failure> {
    let own = api.clone();
    let answer = move |context: Context| {
        let mut keys = Keys::parse(&body)?;
        let (answer, context) = Answer::begin(&mut keys, context)?;
        let (rows, plan) = own.jobs.start(&name, keys, &context)?;
        answer.give(rows, plan, &context)
    };
    api.queue.run(answer).await
}
