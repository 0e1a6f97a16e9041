//! Users' own handling of map output.

use anyhow::Result;
use howdah_format::RecordSink;

use crate::context::Outlet;
use crate::writable::read;
use crate::{Context, Task, Writable};

/// Takes a map's output on its way to the engine's sorter, to thin it out or to gather it in a way
/// of its own. Each map attempt works on its own clone.
pub trait Collector<K: ?Sized, V: ?Sized>: Clone + Send + Sync + 'static {
    /// Runs before the map. An error declines the job, and the next collector is tried.
    #[allow(unused_variables)]
    fn init(&mut self, task: &Task) -> Result<()> {
        Ok(())
    }

    /// Takes one record, and writes any number to `sorter`.
    fn collect(&mut self, key: &K, value: &V, sorter: &mut Context<K, V>) -> Result<()>;

    /// Writes what it still holds. Runs after the map, unless the attempt has failed.
    #[allow(unused_variables)]
    fn flush(&mut self, sorter: &mut Context<K, V>) -> Result<()> {
        Ok(())
    }

    /// Runs last, also in an attempt that has failed, unless the collector declined.
    fn close(&mut self) {}
}

/// A collector at work.
pub(crate) trait Collecting: RecordSink {
    fn flush(self: Box<Self>) -> Result<()>;
}

/// Gives a collector that has accepted the job its way to the sorter.
pub(crate) type Connect = Box<dyn for<'a> FnOnce(Outlet<'a>) -> Box<dyn Collecting + 'a>>;

/// Offers the job to a clone of `prototype`.
pub(crate) fn init<K: Writable + ?Sized, V: Writable + ?Sized>(
    prototype: &impl Collector<K, V>,
    task: &Task,
) -> Result<Connect> {
    let mut collector = prototype.clone();
    collector.init(task)?;
    let open = Open { collector, close: Collector::close };
    Ok(Box::new(move |outlet| Box::new(Typed { open, sorter: Context::<K, V>::new(outlet) })))
}

/// Closes a collector however the attempt ends.
struct Open<C> {
    collector: C,
    close: fn(&mut C),
}

impl<C> Drop for Open<C> {
    fn drop(&mut self) {
        (self.close)(&mut self.collector);
    }
}

struct Typed<'a, C, K: ?Sized, V: ?Sized> {
    open: Open<C>,
    sorter: Context<'a, K, V>,
}

impl<C: Collector<K, V>, K: Writable + ?Sized, V: Writable + ?Sized> RecordSink
    for Typed<'_, C, K, V>
{
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.open.collector.collect(&*read(key)?, &*read(value)?, &mut self.sorter)
    }
}

impl<C: Collector<K, V>, K: Writable + ?Sized, V: Writable + ?Sized> Collecting
    for Typed<'_, C, K, V>
{
    fn flush(mut self: Box<Self>) -> Result<()> {
        let outcome = self.open.collector.flush(&mut self.sorter);
        self.sorter.finish(outcome)
    }
}
