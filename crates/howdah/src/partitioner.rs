//! Which reducer a record goes to.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;

use crate::writable::read;
use crate::{Task, Writable};

/// Picks each record's reducer. Each map attempt works on its own clone.
///
/// A function of the same arguments as [`partition`](Self::partition) is one, through
/// [`Job::partition_by`](crate::Job::partition_by).
pub trait Partitioner<K: ?Sized, V: ?Sized>: Clone + Send + Sync + 'static {
    /// Runs before the first record, to read properties or side files.
    #[allow(unused_variables)]
    fn setup(&mut self, task: &Task) -> Result<()> {
        Ok(())
    }

    /// A number below `reducers`, which is at least 2.
    fn partition(&self, key: &K, value: &V, reducers: u32) -> u32;
}

#[derive(Clone)]
pub(crate) struct PartitionBy<F>(pub(crate) F);

impl<K: ?Sized, V: ?Sized, F> Partitioner<K, V> for PartitionBy<F>
where
    F: Fn(&K, &V, u32) -> u32 + Clone + Send + Sync + 'static,
{
    fn partition(&self, key: &K, value: &V, reducers: u32) -> u32 {
        self.0(key, value, reducers)
    }
}

/// Sets up a clone of `prototype` for the engine.
pub(crate) fn start<K: Writable + ?Sized, V: Writable + ?Sized>(
    prototype: &impl Partitioner<K, V>,
    task: &Task,
) -> Result<Arc<dyn howdah_sort::Partitioner>> {
    let mut partitioner = prototype.clone();
    partitioner.setup(task)?;
    Ok(Arc::new(Typed { partitioner, reducers: task.config().reducers(), types: PhantomData }))
}

struct Typed<P, K: ?Sized, V: ?Sized> {
    partitioner: P,
    reducers: u32,
    types: PhantomData<fn(&K, &V)>,
}

impl<P, K, V> howdah_sort::Partitioner for Typed<P, K, V>
where
    P: Partitioner<K, V>,
    K: Writable + ?Sized,
    V: Writable + ?Sized,
{
    fn partition(&self, key: &[u8], value: &[u8]) -> Result<u32> {
        Ok(self.partitioner.partition(&*read(key)?, &*read(value)?, self.reducers))
    }

    fn reads_value(&self) -> bool {
        true
    }
}

/// Hadoop's rule, applied to a `hash` of the key's bytes.
pub(crate) fn hash_partition(
    reducers: u32,
    hash: impl Fn(&[u8]) -> Result<i32> + Send + Sync + 'static,
) -> Arc<dyn howdah_sort::Partitioner> {
    Arc::new(Hashed { hash, reducers })
}

struct Hashed<H> {
    hash: H,
    reducers: u32,
}

impl<H: Fn(&[u8]) -> Result<i32> + Send + Sync> howdah_sort::Partitioner for Hashed<H> {
    fn partition(&self, key: &[u8], _value: &[u8]) -> Result<u32> {
        Ok(((self.hash)(key)? & i32::MAX).cast_unsigned() % self.reducers)
    }

    fn reads_value(&self) -> bool {
        false
    }
}
