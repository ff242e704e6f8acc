//! Operators that bring the elements of each key together.

use std::sync::Arc;

use crate::dataset::engine::{Chunks, Combiner, working_bytes};
use crate::dataset::{Data, Dataset, Key};

impl<K: Key, V: Data> Dataset<(K, V)> {
    /// One pair for each key, whose values `reduce` has made one, in their order. It must be associative, as each task
    /// reduces its own pairs before the shuffle.
    pub fn reduce_by_key(&self, reduce: impl Fn(V, V) -> V + Send + Sync + 'static) -> Dataset<(K, V)> {
        let reduce = Arc::new(reduce);
        let merge = reduce.clone();
        self.combine("reduce_by_key", Combiner::new(|value| value, move |a, b| reduce(a, b), move |a, b| merge(a, b)))
    }

    /// Each key with all its values, in their order. Those of one key must fit in memory, so where the values are only
    /// summed up, [`reduce_by_key`](Self::reduce_by_key) and [`aggregate_by_key`](Self::aggregate_by_key) are better.
    pub fn group_by_key(&self) -> Dataset<(K, Vec<V>)> {
        let add = |mut values: Vec<V>, value| {
            values.push(value);
            values
        };
        let merge = |mut values: Vec<V>, more| {
            values.extend(more);
            values
        };
        self.by_key().combine("group_by_key", Combiner::new(|value| vec![value], add, merge))
    }

    /// What `f` makes of each key and all its values.
    pub fn reduce_group<U: Send + 'static>(&self, f: impl Fn(K, Vec<V>) -> U + Send + Sync + 'static) -> Dataset<U> {
        self.group_by_key().map_as("reduce_group", move |(key, values)| f(key, values))
    }
}

impl<K: Key, V: Send + 'static> Dataset<(K, V)> {
    /// A state for each key. It starts as `zero`, `add` puts a value into it, and `merge` joins the states that
    /// different tasks made.
    ///
    /// ```
    /// let marks = zeolite::Session::new().parallelize([('a', 4.0), ('b', 1.0), ('a', 5.0)]);
    /// let add = |a: (f64, f64), b: (f64, f64)| (a.0 + b.0, a.1 + b.1);
    /// let sums = marks.aggregate_by_key((0.0, 0.0), move |sum, mark| add(sum, (mark, 1.0)), add);
    /// assert_eq!(sums.map_values(|(sum, count)| sum / count).collect_as_map()?[&'a'], 4.5);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn aggregate_by_key<S: Data>(
        &self,
        zero: S,
        add: impl Fn(S, V) -> S + Send + Sync + 'static,
        merge: impl Fn(S, S) -> S + Send + Sync + 'static,
    ) -> Dataset<(K, S)> {
        let add = Arc::new(add);
        let first = add.clone();
        let create = move |value| first(zero.clone(), value);
        self.combine("aggregate_by_key", Combiner::new(create, move |state, value| add(state, value), merge))
    }

    fn combine<S: Data>(&self, name: &'static str, combiner: Arc<Combiner<K, V, S>>) -> Dataset<(K, S)> {
        let session = self.session.clone();
        if self.hashed_into.is_some() {
            let whole = move |_, pairs| combiner.values(pairs, working_bytes(&session));
            return self.transform(name, whole).hashed_into(self.hashed_into);
        }
        let (early, early_session) = (combiner.clone(), session.clone());
        let partly = move |_, pairs: Chunks<(K, V)>| Ok(early.clone().partly(pairs, working_bytes(&early_session)));
        let states = self.transform("combine", partly).by_key();
        let whole = move |_, states| combiner.states(states, working_bytes(&session));
        states.transform(name, whole).hashed_into(states.hashed_into)
    }
}

impl<T: Data> Dataset<T> {
    /// As [`reduce_by_key`](Self::reduce_by_key), for elements whose key a function gives.
    pub fn reduce_by<K: Key>(
        &self,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
        reduce: impl Fn(T, T) -> T + Send + Sync + 'static,
    ) -> Dataset<T> {
        self.key_by(key).reduce_by_key(reduce).values()
    }

    /// As [`group_by_key`](Self::group_by_key), for elements whose key a function gives.
    pub fn group_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Dataset<(K, Vec<T>)> {
        self.key_by(key).group_by_key()
    }

    /// The first element of each key.
    pub fn distinct_by<K: Key>(&self, key: impl Fn(&T) -> K + Send + Sync + 'static) -> Dataset<T> {
        self.reduce_by(key, |first, _| first)
    }
}

impl<T: Key> Dataset<T> {
    /// Each element once.
    pub fn distinct(&self) -> Dataset<T> {
        self.as_set().keys()
    }

    /// Each element that both datasets have, once.
    pub fn intersection(&self, other: &Dataset<T>) -> Dataset<T> {
        self.as_set().join(&other.as_set()).keys()
    }

    /// The elements that the other dataset lacks, each as often as this one has it.
    pub fn subtract(&self, other: &Dataset<T>) -> Dataset<T> {
        let pairs = self.derived_once("keyed", 0, || self.map_as("key_by", |item| (item, ())));
        pairs.without(&other.as_set()).keys()
    }

    fn as_set(&self) -> Dataset<(T, ())> {
        self.derived_once("set", 0, || self.map_as("key_by", |item| (item, ())).key_set())
    }
}

impl<K: Key, V: Data> Dataset<(K, V)> {
    /// The pairs whose key the other dataset lacks.
    pub fn subtract_by_key<W: Data>(&self, other: &Dataset<(K, W)>) -> Dataset<(K, V)> {
        self.without(&other.derived_once("keys", 0, || other.key_set()))
    }

    fn without(&self, keys: &Dataset<(K, ())>) -> Dataset<(K, V)> {
        self.left_outer_join(keys).filter(|(_, (_, found))| found.is_none()).map_values(|(value, _)| value)
    }

    fn key_set(&self) -> Dataset<(K, ())> {
        self.combine("distinct", Combiner::new(drop, |(), _| (), |(), ()| ()))
    }
}
