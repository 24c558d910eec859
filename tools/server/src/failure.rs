//! An error as a response.

use axum::Json;
use axum::http::StatusCode;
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
