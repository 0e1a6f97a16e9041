//! The derive macro of the howdah crate.
