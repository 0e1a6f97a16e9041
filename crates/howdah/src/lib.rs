//! Typed MapReduce jobs in Rust.
