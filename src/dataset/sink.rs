//! Several results from one pass.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::engine::{Blocks, Disk, Job, Lineage, Writer, working_bytes};
use super::{Data, Dataset};
use crate::api::Session;
use crate::error::Result;

/// Takes the chunks of one partition, and then `None`.
type Tap<T> = Box<dyn FnMut(Option<&[T]>) -> Result<()>>;
type Open<T> = dyn Fn(&Session, usize) -> Tap<T> + Sync;
type Finish<R> = dyn FnOnce(&Session) -> Result<R>;

/// A place for elements to go, which then gives an `R`. [`and`](Self::and) joins sinks, so that one pass of
/// [`Dataset::drain_into`] feeds them all.
///
/// ```
/// use zeolite::dataset::Sink;
///
/// let numbers = zeolite::Session::new().parallelize(1..=10);
/// let (count, large) = numbers.drain_into(Sink::count().and(Sink::collect().only(|n| *n > 8)))?;
/// assert_eq!((count, large), (10, vec![9, 10]));
/// # Ok::<(), zeolite::Error>(())
/// ```
#[must_use]
pub struct Sink<T, R> {
    open: Box<Open<T>>,
    finish: Box<Finish<R>>,
}

impl<T: Send + 'static> Dataset<T> {
    /// Computes the elements once, and gives what the sink made of them.
    pub fn drain_into<R>(&self, sink: Sink<T, R>) -> Result<R> {
        let open = &sink.open;
        self.run(|partition, chunks| {
            let mut tap = open(&self.session, partition);
            chunks.for_each(|chunk| tap(Some(chunk)))?;
            tap(None)
        })?;
        Job::start(&self.session, |_| (sink.finish)(&self.session))
    }
}

impl<T: 'static, R: 'static> Sink<T, R> {
    /// A sink with a state for each partition. That of a task which is retried replaces the earlier one.
    fn of_states<S: 'static, E: Send + 'static>(
        start: impl Fn(&Session) -> S + Sync + 'static,
        add: impl Fn(S, &[T]) -> Result<S> + Send + Sync + 'static,
        end: fn(S) -> Result<E>,
        finish: impl FnOnce(&Session, Vec<E>) -> Result<R> + 'static,
    ) -> Sink<T, R> {
        let (ended, add) = (Arc::new(Mutex::new(BTreeMap::new())), Arc::new(add));
        let results = ended.clone();
        let open = move |session: &Session, partition| -> Tap<T> {
            let (mut slot, ended, add) = (Some(start(session)), ended.clone(), add.clone());
            Box::new(move |chunk| {
                let state = slot.take().expect("nothing follows the end or a failure");
                match chunk {
                    Some(chunk) => add(state, chunk).map(|state| slot = Some(state)),
                    None => end(state).map(|result| _ = ended.lock().insert(partition, result)),
                }
            })
        };
        let finish =
            move |session: &Session| finish(session, std::mem::take(&mut *results.lock()).into_values().collect());
        Sink { open: Box::new(open), finish: Box::new(finish) }
    }

    /// As [`Dataset::aggregate`].
    pub fn aggregate(
        zero: R,
        add: impl Fn(R, &T) -> R + Send + Sync + 'static,
        merge: impl Fn(R, R) -> R + 'static,
    ) -> Sink<T, R>
    where
        R: Clone + Send + Sync,
    {
        let empty = zero.clone();
        let add = move |state, chunk: &[T]| Ok(chunk.iter().fold(state, &add));
        Sink::of_states(
            move |_| zero.clone(),
            add,
            Ok,
            |_, states| Ok(states.into_iter().reduce(merge).unwrap_or(empty)),
        )
    }

    /// Keeps the elements, in memory or on disk, and after the pass runs any action on them, such as a write.
    pub fn then(action: impl FnOnce(Dataset<T>) -> Result<R> + 'static) -> Sink<T, R>
    where
        T: Data,
    {
        let disk = Disk::default();
        let start = move |session: &Session| Writer::new(1, &disk, working_bytes(session));
        let add = |mut writer: Writer<T>, chunk: &[T]| writer.add(&mut chunk.to_vec(), |_| 0).map(|()| writer);
        Sink::of_states(start, add, Writer::finish, |session, blocks| {
            let blocks = Blocks::new(blocks);
            action(Dataset::new(session, Lineage::new("sink", []), move |_| Ok(blocks.clone().by_blocks(1))))
        })
    }

    /// Gives the elements to both sinks. They finish in this order.
    pub fn and<Other: 'static>(self, other: Sink<T, Other>) -> Sink<T, (R, Other)> {
        let (Sink { open, finish }, Sink { open: open_other, finish: finish_other }) = (self, other);
        Sink {
            open: Box::new(move |session, partition| {
                let (mut tap, mut other) = (open(session, partition), open_other(session, partition));
                Box::new(move |chunk| tap(chunk).and_then(|()| other(chunk)))
            }),
            finish: Box::new(move |session| Ok((finish(session)?, finish_other(session)?))),
        }
    }

    /// Gives this sink only the elements that `keep` accepts.
    pub fn only(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Sink<T, R>
    where
        T: Clone,
    {
        self.of(move |item: &T| keep(item).then(|| item.clone()))
    }

    /// Gives this sink all that `f` makes of each element.
    pub fn of<U: 'static, I: IntoIterator<Item = T>>(self, f: impl Fn(&U) -> I + Send + Sync + 'static) -> Sink<U, R> {
        let (Sink { open, finish }, f) = (self, Arc::new(f));
        let open = move |session: &Session, partition| -> Tap<U> {
            let (mut tap, f) = (open(session, partition), f.clone());
            Box::new(move |chunk| tap(chunk.map(|chunk| chunk.iter().flat_map(&*f).collect::<Vec<T>>()).as_deref()))
        };
        Sink { open: Box::new(open), finish }
    }
}

impl<T: 'static> Sink<T, u64> {
    /// Counts the elements.
    pub fn count() -> Sink<T, u64> {
        Sink::aggregate(0, |count, _| count + 1, |a, b| a + b)
    }
}

impl<T: Clone + Send + 'static> Sink<T, Vec<T>> {
    /// Gives the elements, in order.
    pub fn collect() -> Sink<T, Vec<T>> {
        let add = |mut items: Vec<T>, chunk: &[T]| {
            items.extend_from_slice(chunk);
            Ok(items)
        };
        Sink::of_states(|_| Vec::new(), add, Ok, |_, parts| Ok(parts.into_iter().flatten().collect()))
    }
}

impl<T: 'static> Sink<T, ()> {
    /// As [`Dataset::for_each`].
    pub fn for_each(f: impl Fn(&T) + Send + Sync + 'static) -> Sink<T, ()> {
        Sink::aggregate((), move |(), item| f(item), |(), ()| ())
    }

    /// As [`Dataset::save_as_text_file`].
    pub fn text_file(folder: impl Into<PathBuf>) -> Sink<T, ()>
    where
        T: Display,
    {
        let folder = folder.into();
        Sink::then(move |lines: Dataset<String>| lines.save_as_text_file(folder)).of(|item: &T| [item.to_string()])
    }
}
