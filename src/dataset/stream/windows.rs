//! Windows over the last so many batches. Each batch's elements stay in a store, as pages, until they leave the window.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::BinaryViewArray;

use super::encoding::{byte_store, bytes_in, column, decode, describe, encode};
use super::{DStream, State};
use crate::api::Session;
use crate::dataset::engine::{Chunks, Lineage, Part, parallelism, parts};
use crate::dataset::{Data, Dataset, Key};
use crate::error::Result;
use crate::streaming::Store;
use crate::vector::Batch;

/// A window with fewer bytes than this for each partition has fewer partitions.
const PARTITION_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
struct Window {
    /// In batches.
    length: u64,
    slide: u64,
    state: usize,
}

impl Window {
    fn new<T: Data>(input: &DStream<T>, length: Duration, slide: Duration) -> Window {
        let purpose =
            format!("a window of {length:?} over {} every {:?}", describe::<T>(), input.context.time_of(input.slide));
        Window {
            length: input.context.batches_in(length, input.slide, "length"),
            slide: input.context.batches_in(slide, input.slide, "slide"),
            state: input.context.add_state(purpose, byte_store()),
        }
    }

    /// Puts the elements of a batch into the window, and gives those that leave it.
    fn advance<T: Data>(self, store: &mut Store, batch: u64, entering: &Dataset<T>) -> Result<Dataset<T>> {
        let leaving = store.expire(batch.cast_signed())?;
        let pages = entering.transform("encode", |_, chunks| {
            Ok(chunks.map(|items, pages| {
                (!items.is_empty()).then(|| encode(items)).transpose().map(|page| pages.extend(page))
            }))
        });
        let pages = pages.collect()?;
        // A page's key is its batch and its place there, in bytes that sort as the numbers do.
        let key = |place: u64| [batch.to_be_bytes(), place.to_be_bytes()].concat();
        let keys: Vec<_> = (0..).take(pages.len()).map(key).collect();
        let rows = Batch::new(vec![column(&keys), column(&pages)], pages.len());
        store.put(rows, Some(&vec![(batch + self.length).cast_signed(); pages.len()]))?;
        of_pages(&entering.session, &[leaving])
    }

    fn ends_with(self, batch: u64) -> bool {
        (batch + 1).is_multiple_of(self.slide)
    }
}

fn pages_in_order(rows: &[Batch]) -> Result<Arc<[BinaryViewArray]>> {
    let mut pages = Vec::new();
    for batch in rows.iter().filter(|batch| batch.rows > 0) {
        let (keys, bytes) = (bytes_in(batch, 0)?, bytes_in(batch, 1)?);
        pages.extend((0..batch.rows).map(|row| (keys.value(row).to_vec(), bytes.slice(row, 1))));
    }
    pages.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(pages.into_iter().map(|(_, page)| page).collect())
}

fn of_pages<T: Data>(session: &Session, rows: &[Batch]) -> Result<Dataset<T>> {
    let pages = pages_in_order(rows)?;
    let bytes: usize = pages.iter().map(|page| page.value(0).len()).sum();
    let count = bytes.div_ceil(PARTITION_BYTES).min(parallelism(session));
    Ok(Dataset::new(session, Lineage::new("window", []), move |_| {
        let pages = pages.clone();
        Ok(parts((0..count).map(move |number| {
            let pages = pages.clone();
            Part::new(bytes / count, move || {
                let (own, pages) = (number * pages.len() / count..(number + 1) * pages.len() / count, pages.clone());
                Ok(Chunks::concat(
                    own.map(move |page| Ok(Chunks::of(decode::<Vec<T>>(pages[page].value(0))?.into_iter()))),
                ))
            })
        })))
    }))
}

impl<T: Data> DStream<T> {
    /// After each `slide`, the elements of the last `length`, in order. Both are multiples of this stream's own slide.
    pub fn window(&self, length: Duration, slide: Duration) -> DStream<T> {
        let (window, input) = (Window::new(self, length, slide), self.clone());
        DStream::new(&self.context, window.slide, move |tick| {
            let Some(entering) = input.at(tick)? else { return Ok(None) };
            let store = &mut tick.states[window.state].store;
            drop(window.advance(store, tick.time.id, &entering)?);
            window.ends_with(tick.time.id).then(|| of_pages(&entering.session, &store.all()?)).transpose()
        })
    }
}

/// A key's value, and in how many of the window's batches the key is.
type Totals<K, V> = Dataset<(K, (V, u64))>;

impl<K: Key, V: Data> DStream<(K, V)> {
    /// As [`window`](Self::window) and then [`reduce_by_key`](Self::reduce_by_key), but each batch is reduced before it
    /// is kept.
    pub fn reduce_by_key_and_window(
        &self,
        reduce: impl Fn(V, V) -> V + Send + Sync + 'static,
        length: Duration,
        slide: Duration,
    ) -> DStream<(K, V)> {
        let reduce = Arc::new(reduce);
        let early = reduce.clone();
        self.reduce_by_key(move |a, b| early(a, b)).window(length, slide).reduce_by_key(move |a, b| reduce(a, b))
    }

    /// The same result from the last one: `inverse` takes out of a key's total the value of a batch that leaves. So the
    /// cost does not grow with the number of batches in the window. A key goes when its last value does.
    pub fn reduce_by_key_and_window_with_inverse(
        &self,
        reduce: impl Fn(V, V) -> V + Send + Sync + 'static,
        inverse: impl Fn(V, V) -> V + Send + Sync + 'static,
        length: Duration,
        slide: Duration,
    ) -> DStream<(K, V)> {
        let (reduce, inverse): (Operation<V>, Operation<V>) = (Arc::new(reduce), Arc::new(inverse));
        let early = reduce.clone();
        let input = self.reduce_by_key(move |a, b| early(a, b));
        let window = Window::new(&input, length, slide);
        DStream::new(&self.context, window.slide, move |tick| {
            let Some(entering) = input.at(tick)? else { return Ok(None) };
            let State { store, derived } = &mut tick.states[window.state];
            let totals: Totals<K, V> = match derived.take().and_then(|totals| totals.downcast().ok()) {
                Some(totals) => *totals,
                None => totals_of(&of_pages(&entering.session, &store.all()?)?, reduce.clone()),
            };
            let leaving = window.advance(store, tick.time.id, &entering)?;
            let totals = with(&without(&totals, &leaving, inverse.clone()), &entering, reduce.clone()).checkpoint()?;
            *derived = Some(Box::new(totals.clone()));
            Ok(window.ends_with(tick.time.id).then(|| totals.map_values(|(total, _)| total)))
        })
    }
}

type Operation<V> = Arc<dyn Fn(V, V) -> V + Send + Sync>;

fn totals_of<K: Key, V: Data>(pairs: &Dataset<(K, V)>, reduce: Operation<V>) -> Totals<K, V> {
    pairs.map_values(|value| (value, 1)).reduce_by_key(move |(a, m), (b, n)| (reduce(a, b), m + n))
}

fn without<K: Key, V: Data>(totals: &Totals<K, V>, leaving: &Dataset<(K, V)>, inverse: Operation<V>) -> Totals<K, V> {
    totals.left_outer_join(leaving).flat_map_values(move |((total, batches), left)| match left {
        Some(value) => (batches > 1).then(|| (inverse(total, value), batches - 1)),
        None => Some((total, batches)),
    })
}

fn with<K: Key, V: Data>(totals: &Totals<K, V>, entering: &Dataset<(K, V)>, reduce: Operation<V>) -> Totals<K, V> {
    totals.full_outer_join(entering).flat_map_values(move |sides| match sides {
        (Some((total, batches)), Some(value)) => Some((reduce(total, value), batches + 1)),
        (total, value) => total.or(value.map(|value| (value, 1))),
    })
}
