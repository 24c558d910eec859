//! Archives on S3-compatible storage.
