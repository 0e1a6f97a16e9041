//! Howdah's collectors, spill files and merge.
