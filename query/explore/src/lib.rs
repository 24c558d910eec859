//! Features and clusters.
