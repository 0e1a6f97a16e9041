//! One map or reduce attempt of a Howdah job.
