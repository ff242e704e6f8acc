//! Folding the values of each key into one state, in as little memory as a task may use.

use std::mem::needs_drop;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Blocks, CHUNK, Chunks, Disk, FAN_OUT, Keys, MAX_CUTS, Writer, bucket_of, bytes_of, is_text};
use crate::dataset::{Data, Key};
use crate::error::Result;
use crate::runtime::Reservation;

/// After how many pairs it is first judged whether combining before the shuffle pays.
const FIRST_TRIAL_ROWS: usize = 4 << 10;

/// A table with more keys has outgrown a core's cache.
const CACHED_KEYS: usize = 32 << 10;

/// Keys that own memory are read in shorter chunks, so that it is still in the nearest cache when it is used again.
const OWNING_KEYS_CHUNK: usize = 96;

/// A state for each key.
struct Table<K, S> {
    keys: Keys<K>,
    /// `None` only while a closure has the state.
    states: Vec<Option<S>>,
    rows: usize,
    /// States grow unseen, so the table is walked whenever it has taken a quarter more pairs.
    next_measure: usize,
    memory: Reservation,
    is_over_limit: Result<()>,
}

impl<K: Key, S: Data> Table<K, S> {
    fn new(capacity: usize) -> Table<K, S> {
        let (keys, states) = (Keys::with_capacity(capacity), Vec::with_capacity(capacity));
        let memory = Reservation::new("grouping a dataset by key");
        Table { keys, states, rows: 0, next_measure: 0, memory, is_over_limit: Ok(()) }
    }

    fn add<V>(&mut self, pairs: &mut Vec<(K, V)>, create: impl Fn(V) -> S, add: impl Fn(S, V) -> S) {
        let Table { keys, states, rows, .. } = self;
        *rows += pairs.len();
        let put = |states: &mut Vec<Option<S>>, number: usize, value| match states.get_mut(number) {
            Some(state) => *state = state.take().map(|state| add(state, value)),
            None => states.push(Some(create(value))),
        };
        if is_text::<K>() {
            let guesses = keys.guess_texts(pairs, states);
            for ((key, value), guess) in pairs.drain(..).zip(&guesses) {
                put(states, keys.number_text(key, guess), value);
            }
            return;
        }
        if states.len() <= CACHED_KEYS && !needs_drop::<K>() {
            let guesses = keys.guess_all(pairs);
            for ((key, value), guess) in pairs.drain(..).zip(guesses) {
                put(states, keys.number_guessed(key, guess), value);
            }
            return;
        }
        let numbers = keys.find_all(pairs, states);
        for ((key, value), found) in pairs.drain(..).zip(numbers) {
            put(states, keys.number_found(key, found), value);
        }
    }

    /// Whether too few keys repeat in a trial of so many rows. Where they come at random, a quarter of the rows has a
    /// quarter of the share of repeats, so a first trial that is far from passing ends early.
    fn fails(&self, trial_rows: usize) -> bool {
        let repeats = self.rows - self.states.len();
        (self.rows >= trial_rows && repeats < self.rows / 10)
            || (trial_rows == FIRST_TRIAL_ROWS && self.rows >= trial_rows / 4 && repeats < self.rows / 200)
    }

    fn bytes(&mut self) -> usize {
        if self.rows >= self.next_measure {
            self.next_measure = self.rows + self.rows / 4;
            self.is_over_limit = self.memory.resize(self.keys.bytes() + bytes_of(&self.states));
        }
        self.memory.bytes()
    }

    /// Leaves the table empty.
    fn take(&mut self) -> Chunks<(K, S)> {
        let Table { keys, states, memory, .. } = std::mem::replace(self, Table::new(0));
        Chunks::of(keys.into_vec().into_iter().zip(states.into_iter().flatten())).holding(memory)
    }
}

type Add<K, V, S> = dyn Fn(&mut Table<K, S>, &mut Vec<(K, V)>) + Send + Sync;
type Create<K, V, S> = dyn Fn(&mut Vec<(K, V)>, &mut Vec<(K, S)>) + Send + Sync;

/// The loops that call the user's closures. All else is compiled once for each combination of types.
pub struct Combiner<K, V, S> {
    create: Box<Create<K, V, S>>,
    add: Box<Add<K, V, S>>,
    merge: Arc<Add<K, S, S>>,
    /// How many keys the last partition had. The next has about as many, so its table need not grow.
    last_keys: AtomicUsize,
}

impl<K: Key, V: Send + 'static, S: Data> Combiner<K, V, S> {
    pub fn new(
        create: impl Fn(V) -> S + Send + Sync + 'static,
        add: impl Fn(S, V) -> S + Send + Sync + 'static,
        merge: impl Fn(S, S) -> S + Send + Sync + 'static,
    ) -> Arc<Combiner<K, V, S>> {
        let create = Arc::new(create);
        let first = create.clone();
        Arc::new(Combiner {
            create: Box::new(move |pairs, states| {
                states.extend(pairs.drain(..).map(|(key, value)| (key, create(value))))
            }),
            add: Box::new(move |table, pairs| table.add(pairs, &*first, &add)),
            merge: Arc::new(move |table, states| table.add(states, |state| state, &merge)),
            last_keys: AtomicUsize::new(0),
        })
    }

    /// Combines what is worth it before a shuffle: a key may come out several times, in the order of its values.
    pub fn partly(self: Arc<Self>, mut input: Chunks<(K, V)>, working_bytes: usize) -> Chunks<(K, S)> {
        let (mut table, mut pairs, mut leaving) = (Table::new(0), Vec::new(), Chunks::empty());
        let (mut trial_rows, mut rows_to_pass) = (FIRST_TRIAL_ROWS, 0usize);
        Chunks::new(move |output, wanted| {
            if leaving.fill(output, wanted)? {
                return Ok(true);
            }
            if !input.fill(&mut pairs, if needs_drop::<K>() { OWNING_KEYS_CHUNK } else { CHUNK })? {
                leaving = table.take();
                return leaving.fill(output, wanted);
            }
            if rows_to_pass > 0 {
                rows_to_pass = rows_to_pass.saturating_sub(pairs.len());
                (self.create)(&mut pairs, output);
                return Ok(true);
            }
            (self.add)(&mut table, &mut pairs);
            // While keys seldom repeat the table steps aside, and later has a longer trial.
            if table.fails(trial_rows) {
                (rows_to_pass, trial_rows) = (trial_rows * 32, trial_rows * 4);
            }
            if rows_to_pass > 0 || table.bytes() > working_bytes {
                leaving = table.take();
            }
            Ok(true)
        })
    }

    /// Combines all the values of each key.
    pub fn values(&self, input: Chunks<(K, V)>, working_bytes: usize) -> Result<Chunks<(K, S)>> {
        combine(input, &*self.add, &self.merge, &self.last_keys, working_bytes, 1)
    }

    /// Combines all the states of each key.
    pub fn states(&self, input: Chunks<(K, S)>, working_bytes: usize) -> Result<Chunks<(K, S)>> {
        combine(input, &*self.merge, &self.merge, &self.last_keys, working_bytes, 1)
    }
}

/// Whenever the table is full its states are dealt into buckets, each of which is merged on its own in the end.
fn combine<K: Key, V: Send + 'static, S: Data>(
    input: Chunks<(K, V)>,
    add: &Add<K, V, S>,
    merge: &Arc<Add<K, S, S>>,
    last_keys: &AtomicUsize,
    working_bytes: usize,
    cut: u64,
) -> Result<Chunks<(K, S)>> {
    let (mut table, mut overflow) = (Table::new(last_keys.load(Relaxed).min(CACHED_KEYS)), None);
    let route = |(key, _): &(K, S)| bucket_of(key, FAN_OUT, cut);
    input.for_each(|pairs| {
        add(&mut table, pairs);
        if table.bytes() <= working_bytes {
            return Ok(());
        }
        if table.states.len() == 1 || cut > MAX_CUTS {
            return table.is_over_limit.clone();
        }
        let writer = overflow.get_or_insert_with(|| Writer::new(FAN_OUT, &Disk::default(), working_bytes));
        table.take().for_each(|states| writer.add(states, route))
    })?;
    last_keys.store(table.states.len(), Relaxed);
    let Some(writer) = overflow else { return Ok(table.take()) };
    let (buckets, merge) = (Blocks::new(vec![writer.write(table.take(), route)?]), merge.clone());
    let merged = move |bucket| {
        combine(buckets.read(0..1, bucket), &*merge, &merge, &AtomicUsize::new(0), working_bytes, cut + 1)
    };
    Ok(Chunks::concat((0..FAN_OUT).map(merged)))
}
