//! `--resume`: a job takes up the results of an earlier one with the same output.
//!
//! A finished task is saved under a key that is a hash of all that went into it. So a task whose
//! input, code or settings have changed finds nothing, and runs.

mod ingredients;
mod keeper;
mod manifest;
mod shelf;

pub(crate) use self::ingredients::Programs;
pub use self::keeper::Keeper;
pub use self::manifest::{Inputs, Key, Manifest};
pub use self::shelf::Shelf;
