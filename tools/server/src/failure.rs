//! An error as a response.

use axum::Json;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use markhive::{Error, ErrorKind, Mark};
use serde_json::json;

pub struct Failure {
    status: StatusCode,
    kind: &'static str,
    error: Error,
}

impl Failure {
    pub fn new(status: StatusCode, kind: &'static str, error: Error) -> Self {
        Self { status, kind, error }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let (status, kind) = match error.kind() {
            ErrorKind::Invalid => (StatusCode::BAD_REQUEST, "invalid"),
            ErrorKind::Forbidden => (StatusCode::FORBIDDEN, "forbidden"),
            ErrorKind::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            ErrorKind::Limit => (StatusCode::UNPROCESSABLE_ENTITY, "limit"),
            ErrorKind::Damaged => (StatusCode::INTERNAL_SERVER_ERROR, "damaged"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "failed"),
        };
        Self { status, kind, error }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (kind, message) = (self.kind, self.error.to_string());
        let error = match self.error.mark() {
            Some(Mark { line, column, length }) => {
                json!({ "kind": kind, "message": message, "line": line, "column": column, "length": length })
            }
            None => json!({ "kind": kind, "message": message }),
        };
        (self.status, Json(json!({ "error": error }))).into_response()
    }
}

/// Gives the router's own refusals the form of every other failure.
pub async fn explain(response: Response) -> Response {
    let (kind, error) = match response.status() {
        _ if response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it == "application/json") => {
            return response;
        }
        StatusCode::NOT_FOUND => ("not_found", Error::new(ErrorKind::NotFound, "there is nothing at this path")),
        StatusCode::METHOD_NOT_ALLOWED => {
            ("invalid", Error::invalid("this path takes another method").fix("POST a query, and GET anything else"))
        }
        StatusCode::PAYLOAD_TOO_LARGE => ("limit", Error::limit("the request is larger than 2 MiB")),
        _ => return response,
    };
    Failure::new(response.status(), kind, error).into_response()
}
