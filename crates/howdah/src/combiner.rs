//! Reducers, combiners and folds as the engine calls them.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::Result;
use howdah_format::Kinds;
use howdah_task::ReduceInput;

use crate::context::Outlet;
use crate::writable::{Slot, kinds, read};
use crate::{Context, Groups, Reducer, Values, Writable};

/// A [`Reducer`] with its types forgotten.
pub(crate) trait AnyReducer: Send + Sync {
    fn output_kinds(&self) -> Kinds;

    fn run_clone(&self, input: &mut dyn ReduceInput, outlet: Outlet<'_>) -> Result<()>;
}

impl<R: Reducer> AnyReducer for R {
    fn output_kinds(&self) -> Kinds {
        kinds::<R::Key, R::Value>()
    }

    fn run_clone(&self, input: &mut dyn ReduceInput, outlet: Outlet<'_>) -> Result<()> {
        let mut context = Context::new(outlet);
        let outcome = Groups::scope(input, |groups| self.clone().run(groups, &mut context));
        context.finish(outcome)
    }
}

/// A function that merges two values, as a reducer and as the hash collector's fold.
pub(crate) struct Fold<K: ?Sized, V: ?Sized, F> {
    merge: Arc<F>,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: ?Sized, V: ?Sized, F> Fold<K, V, F> {
    pub(crate) fn new(merge: F) -> Self {
        Self { merge: Arc::new(merge), types: PhantomData }
    }
}

impl<K: ?Sized, V: ?Sized, F> Clone for Fold<K, V, F> {
    fn clone(&self) -> Self {
        Self { merge: Arc::clone(&self.merge), types: PhantomData }
    }
}

impl<K, V, F> Reducer for Fold<K, V, F>
where
    K: Writable + ?Sized,
    V: Writable + ?Sized,
    F: Fn(&mut V::Owned, &V) + Send + Sync + 'static,
{
    type InKey = K;
    type InValue = V;
    type Key = K;
    type Value = V;

    fn reduce(&mut self, key: &K, mut values: Values<K, V>, out: &mut Context<K, V>) -> Result<()> {
        let Some(mut total) = values.next() else { return Ok(()) };
        while let Some(value) = values.read() {
            (self.merge)(&mut total, &value);
        }
        out.write(key, total.borrow())
    }
}

impl<K, V, F> howdah_sort::Fold for Fold<K, V, F>
where
    K: ?Sized,
    V: Writable + ?Sized,
    F: Fn(&mut V::Owned, &V) + Send + Sync,
{
    fn width(&self) -> usize {
        V::WIDTH.expect("only values of a fixed width are folded in place")
    }

    #[inline]
    fn fold(&self, total: &mut [u8], value: &[u8]) -> Result<()> {
        let mut sum = read::<V>(total)?.into_owned();
        (self.merge)(&mut sum, &*read(value)?);
        sum.borrow().overwrite(Slot(total));
        Ok(())
    }
}
