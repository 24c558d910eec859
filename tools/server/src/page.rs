//! The page's files, as `web` built them.

use axum::Router;
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use rust_embed::Embed;

#[derive(Embed)]
#[folder = "web/dist"]
struct Files;

pub fn routes(token: &str) -> Router {
    let index = Files::get("index.html").expect("the page is built in");
    let index = Html(String::from_utf8_lossy(&index.data).replace("{{token}}", token));
    Router::new().route("/", get(index)).route("/{name}", get(file))
}

async fn file(Path(name): Path<String>) -> Response {
    let Some(file) = Files::get(&name) else { return StatusCode::NOT_FOUND.into_response() };
    ([(header::CONTENT_TYPE, format!("{}; charset=utf-8", file.metadata.mimetype()))], file.data).into_response()
}
