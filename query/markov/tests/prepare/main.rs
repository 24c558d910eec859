//! The making of steps and the best path, against plain dense references.

mod best_path;
mod estimator;
mod follower;
mod joined;
mod simulated;
