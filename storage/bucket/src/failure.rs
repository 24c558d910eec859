//! What a failed request means.
//!
//! Invariant: of a server's answer only the status and the error's code are repeated. The rest can quote credentials.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use markhive_types::Error;

pub enum Failure {
    /// Worth another try. It says what happened.
    Passing(String),
    /// `NotFound`, `AlreadyExists` for an unmet condition, `Unsupported`, `PermissionDenied` or `Other`.
    Lasting(io::Error),
}

impl Failure {
    pub fn of(error: &object_store::Error) -> Self {
        // The client keeps the status and the body to itself, except in its message.
        let text = error.to_string();
        let status = text.split_once("status code: ").and_then(|(_, rest)| rest.get(..3)?.parse::<u16>().ok());
        let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<')).map_or("", |(code, _)| code);
        let code: String = code.chars().filter(char::is_ascii_alphanumeric).take(64).collect();
        let answer = format!("the server answered {} {code}", status.unwrap_or(200)).trim_end().to_owned();
        let lasting = |kind, cause: &str, fix: &str| {
            Self::Lasting(io::Error::new(kind, Error::new(markhive_types::ErrorKind::Io(kind), cause).fix(fix)))
        };
        match (status, code.as_str(), error) {
            (_, "NoSuchBucket", _) => {
                lasting(ErrorKind::Other, "there is no such bucket", "check its name, or create it")
            }
            (Some(501), ..) | (_, _, object_store::Error::NotImplemented { .. }) => {
                Self::Lasting(io::Error::new(ErrorKind::Unsupported, "the server does not implement this request"))
            }
            (Some(408 | 409 | 429 | 500..), ..) | (_, "RequestTimeout" | "IncompleteBody", _) => Self::Passing(answer),
            (_, _, object_store::Error::Precondition { .. } | object_store::Error::AlreadyExists { .. }) => {
                Self::Lasting(ErrorKind::AlreadyExists.into())
            }
            (Some(404), ..) => Self::Lasting(ErrorKind::NotFound.into()),
            (Some(401 | 403), ..) => {
                let fix = "check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and what they are allowed to do";
                lasting(ErrorKind::PermissionDenied, &answer, fix)
            }
            (Some(416), ..) => Self::Lasting(io::Error::other(Error::damaged("this file is too short, so its stream"))),
            (Some(_), ..) => lasting(ErrorKind::Other, &answer, "check AWS_ENDPOINT_URL and AWS_REGION"),
            _ if text.contains("redirect without LOCATION") => {
                lasting(ErrorKind::Other, "the bucket is in another region", "set AWS_REGION")
            }
            _ if !code.is_empty() => Self::Passing(answer),
            _ => {
                let causes = std::iter::successors(error.source(), |&cause| cause.source());
                match causes.last().map_or(text, ToString::to_string) {
                    cause if cause.contains("certificate") => {
                        lasting(ErrorKind::Other, &cause, "if the server is yours, name its authority in AWS_CA_BUNDLE")
                    }
                    cause => Self::Passing(cause),
                }
            }
        }
    }
}

pub fn unreachable(cause: &str) -> io::Error {
    let cause = format!("the bucket could not be reached, even after retries: {cause}");
    let error = Error::new(markhive_types::ErrorKind::Io(ErrorKind::NotConnected), cause);
    io::Error::new(ErrorKind::NotConnected, error.fix("check the network and AWS_ENDPOINT_URL"))
}

/// `None` if the object does not exist.
pub fn if_there<T>(answer: io::Result<T>) -> io::Result<Option<T>> {
    match answer {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}
