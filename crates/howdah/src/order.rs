//! A job's own order and grouping of keys.

use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use howdah_sort::Partitioner;
use howdah_task::{GroupPrefix, Grouping, SortKey};

use crate::partitioner::hash_partition;
use crate::writable::read;
use crate::{Writable, hash_code};

/// Sorts by a group and then by a place within it, with the types forgotten.
pub(crate) trait Order: SortKey {
    fn grouping(self: Arc<Self>) -> Grouping;

    /// Sends all keys of a group to one reducer.
    fn partitioner(self: Arc<Self>, reducers: u32) -> Arc<dyn Partitioner>;
}

pub(crate) fn order<K: Writable + ?Sized, G: Writable, P: Writable>(
    group: impl Fn(&K) -> G + Send + Sync + 'static,
    place: impl Fn(&K) -> P + Send + Sync + 'static,
) -> Arc<dyn Order> {
    Arc::new(ByGroup { group, place, types: PhantomData })
}

struct ByGroup<K: ?Sized, G, P, GroupOf, PlaceOf> {
    group: GroupOf,
    place: PlaceOf,
    types: PhantomData<fn(&K, G, P)>,
}

impl<K, G, P, GroupOf, PlaceOf> Order for ByGroup<K, G, P, GroupOf, PlaceOf>
where
    K: Writable + ?Sized,
    G: Writable,
    P: Writable,
    GroupOf: Fn(&K) -> G + Send + Sync + 'static,
    PlaceOf: Fn(&K) -> P + Send + Sync + 'static,
{
    fn grouping(self: Arc<Self>) -> Grouping {
        match P::WIDTH {
            Some(0) => Grouping::SortKey,
            _ => Grouping::Prefix(Arc::new(GroupLength::<G, P>(PhantomData))),
        }
    }

    fn partitioner(self: Arc<Self>, reducers: u32) -> Arc<dyn Partitioner> {
        hash_partition(reducers, move |key| Ok(hash_code(&(self.group)(&*read(key)?))))
    }
}

impl<K, G, P, GroupOf, PlaceOf> SortKey for ByGroup<K, G, P, GroupOf, PlaceOf>
where
    K: Writable + ?Sized,
    G: Writable,
    P: Writable,
    GroupOf: Fn(&K) -> G + Send + Sync,
    PlaceOf: Fn(&K) -> P + Send + Sync,
{
    fn encode(&self, key: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let key = read::<K>(key)?;
        (self.group)(&key).encode(out);
        (self.place)(&key).encode(out);
        Ok(())
    }
}

struct GroupLength<G, P>(PhantomData<fn(G, P)>);

impl<G: Writable, P: Writable> GroupPrefix for GroupLength<G, P> {
    fn prefix_len(&self, sort_key: &[u8]) -> Result<usize> {
        if let Some(width) = G::WIDTH.or_else(|| sort_key.len().checked_sub(P::WIDTH?)) {
            return Ok(width);
        }
        let mut rest = sort_key;
        G::decode(&mut rest)?;
        Ok(sort_key.len() - rest.len())
    }
}
