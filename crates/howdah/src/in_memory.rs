//! A job run over records that are at hand, as a unit test wants it.

use std::borrow::{Borrow, Cow};
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use howdah_format::{BatchBuf, Kinds, RecordSink, RecordWriter, WriteContext};
use howdah_job::property;

use crate::mapper::Decoder;
use crate::output::AnyOutput;
use crate::{
    Config, InputFormat, Job, Mapper, Record, RecordReader, Report, Result, Settings, Split,
    Writable,
};

impl<M: Mapper> Job<M> {
    /// Runs the job over `records`, and gives the records that it writes, part after part.
    ///
    /// This is for tests. It is the real engine, so the combiner, the partitioner and the order all
    /// take part. The records are one split, and stand in for the job's input and output formats.
    /// It runs on this machine, gives each task one attempt, and leaves no file and no history.
    pub fn run_in_memory<K, V>(
        &self,
        settings: &Settings,
        records: impl IntoIterator<Item = (impl Borrow<M::InKey>, impl Borrow<M::InValue>)>,
    ) -> Result<(Vec<(K, V)>, Report)>
    where
        K: Writable<Owned = K>,
        V: Writable<Owned = V>,
    {
        let (mut bytes, mut count) = (Vec::new(), 0);
        for (key, value) in records {
            key.borrow().encode(&mut bytes);
            value.borrow().encode(&mut bytes);
            count += 1;
        }
        let (bytes, types) = (bytes.into(), PhantomData);
        let mut job =
            self.clone().input_format(Given::<M::InKey, M::InValue> { bytes, at: 0, count, types });
        let decoder = Decoder::<K, V>::new(
            self.output_kinds(settings.config()?.reducers()),
            "the job's output is of other types",
        )?;
        let parts = Parts::default();
        job.output = Some(Arc::new(parts.clone()));
        // A sample runs here and keeps nothing.
        let settings = settings.clone().set(property::SAMPLE, u64::MAX);
        let report =
            job.run(&settings.set(property::MAP_ATTEMPTS, 1).set(property::REDUCE_ATTEMPTS, 1))?;

        let parts = parts.0.lock().unwrap_or_else(PoisonError::into_inner);
        let written = parts.values().flat_map(|part| part.batch().records()).map(|(key, value)| {
            let (key, value) = decoder.decode(key, value)?;
            Ok((key.into_owned(), value.into_owned()))
        });
        Ok((written.collect::<Result<_>>()?, report))
    }
}

/// The input, and a reader of it.
struct Given<K: ?Sized, V: ?Sized> {
    bytes: Arc<[u8]>,
    at: usize,
    /// A record may take no bytes.
    count: u64,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> InputFormat for Given<K, V> {
    type Reader = Self;

    fn splits(&self, _: &Config) -> Result<Vec<Split>> {
        Ok(vec![Split::new(&(), self.bytes.len() as u64)])
    }

    fn open(&self, _: &Split, _: &Config) -> Result<Self> {
        Ok(Self { bytes: self.bytes.clone(), ..*self })
    }
}

impl<K: Writable + ?Sized, V: Writable + ?Sized> RecordReader for Given<K, V> {
    type Key = K;
    type Value = V;

    fn read(&mut self) -> Result<Option<Record<'_, K, V>>> {
        let Some(count) = self.count.checked_sub(1) else { return Ok(None) };
        let mut rest = &self.bytes[self.at..];
        let record = (Cow::Owned(K::decode(&mut rest)?), Cow::Owned(V::decode(&mut rest)?));
        (self.count, self.at) = (count, self.bytes.len() - rest.len());
        Ok(Some(record))
    }
}

/// The finished parts, by name.
#[derive(Clone, Default)]
struct Parts(Arc<Mutex<BTreeMap<String, BatchBuf>>>);

impl AnyOutput for Parts {
    fn bind(&self, _: &Config, _: Kinds) -> Result<Box<dyn howdah_format::OutputFormat>> {
        Ok(Box::new(self.clone()))
    }
}

impl howdah_format::OutputFormat for Parts {
    fn create(&self, context: &WriteContext<'_>) -> Result<Box<dyn RecordWriter>> {
        let (parts, name) = (self.clone(), context.name.to_owned());
        Ok(Box::new(Part { parts, name, records: BatchBuf::default() }))
    }
}

struct Part {
    parts: Parts,
    name: String,
    records: BatchBuf,
}

impl RecordSink for Part {
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.records.write(key, value)
    }
}

impl RecordWriter for Part {
    fn finish(self: Box<Self>) -> Result<u64> {
        let Self { parts, name, records } = *self;
        parts.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name, records);
        Ok(0)
    }
}
