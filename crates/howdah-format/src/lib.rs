//! Splits, record readers, record writers and codecs.

mod batch;

pub use batch::{Batch, BatchBuf, RecordSink, Span};
