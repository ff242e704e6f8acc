//! What a loop builds once.
//!
//! The step of a loop is a closure that makes new datasets in each round, on the thread that runs the loop. An operator
//! that finds one of its inputs to be older than a running loop takes what it needs of that input from the loop.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use crate::dataset::engine::Lineage;
use crate::dataset::{Data, Dataset, Storage};

struct Built {
    /// The number of a lineage that was made as the loop started.
    since: u64,
    /// By the number of the invariant, the purpose, and its variant, such as a number of partitions.
    values: HashMap<(u64, &'static str, usize), Box<dyn Any>>,
}

thread_local! {
    /// From the outermost loop in.
    static LOOPS: RefCell<Vec<Built>> = const { RefCell::new(Vec::new()) };
}

/// A loop runs on this thread for as long as this is held.
pub struct Loop(());

impl Loop {
    pub fn enter() -> Loop {
        LOOPS.with_borrow_mut(|loops| loops.push(Built { since: Lineage::next_number(), values: HashMap::new() }));
        Loop(())
    }
}

impl Drop for Loop {
    fn drop(&mut self) {
        LOOPS.with_borrow_mut(Vec::pop);
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// If this is an invariant of a running loop, the value that `build` gave when it was first asked for this purpose.
    pub(in crate::dataset) fn once_per_loop<R: Clone + 'static>(
        &self,
        purpose: &'static str,
        variant: usize,
        build: impl FnOnce() -> R,
    ) -> Option<R> {
        let depth = LOOPS.with_borrow(|loops| loops.iter().position(|built| self.known_since < built.since))?;
        let key = (self.lineage.number, purpose, variant);
        LOOPS.with_borrow(|loops| loops[depth].values.get(&key)?.downcast_ref().cloned()).or_else(|| {
            let value = build();
            LOOPS.with_borrow_mut(|loops| loops[depth].values.insert(key, Box::new(value.clone())));
            Some(value)
        })
    }

    /// What `derive` makes of this dataset alone. That of an invariant is made once, and is an invariant too.
    pub(in crate::dataset) fn derived_once<U: Send + 'static>(
        &self,
        purpose: &'static str,
        variant: usize,
        derive: impl Fn() -> Dataset<U>,
    ) -> Dataset<U> {
        let invariant = || Dataset { known_since: self.known_since, ..derive() };
        self.once_per_loop(purpose, variant, invariant).unwrap_or_else(derive)
    }
}

impl<T: Data> Dataset<T> {
    /// The same elements, which are computed only once if they are an invariant of a running loop.
    pub(in crate::dataset) fn kept_by_loop(&self) -> Dataset<T> {
        let kept = || self.once_per_loop("kept", 0, || self.persist(Storage::MemoryAndDisk));
        self.cache.is_none().then(kept).flatten().unwrap_or_else(|| self.clone())
    }

    /// `key_by` for a join. A closure that captures nothing is the same in each round, so it keeps an invariant one.
    pub(in crate::dataset) fn keyed_once<K: Send + 'static, F>(&self, key: F) -> Dataset<(K, T)>
    where
        F: Fn(&T) -> K + Send + Sync + 'static,
    {
        if size_of::<F>() > 0 {
            return self.kept_by_loop().key_by(key);
        }
        let keyed = self.key_by(key);
        self.derived_once("key_by", FixedState::default().hash_one(TypeId::of::<F>()) as usize, || keyed.clone())
    }
}
