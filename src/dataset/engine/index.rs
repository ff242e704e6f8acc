//! The hash join of two partitions.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{Blocks, CHUNK, Chunks, Cursor, Disk, FAN_OUT, Keys, MAX_CUTS, Writer, bucket_of, bytes_of};
use crate::dataset::persist::make_room;
use crate::dataset::{Data, Key};
use crate::error::Result;
use crate::runtime::Reservation;
use crate::vector::{ABSENT, prefetch};

/// How many probes ahead the values are asked for.
const LOOKAHEAD: usize = 12;

/// The values of each key, side by side and in their order.
pub struct Index<K, V> {
    keys: Keys<K>,
    /// Where the values of each key start, and where the last end.
    starts: Vec<usize>,
    values: Vec<V>,
    _memory: Reservation,
}

impl<K: Key, V: Data> Index<K, V> {
    fn new(pairs: Vec<(K, V)>, memory: Reservation) -> Index<K, V> {
        let mut keys = Keys::with_capacity(pairs.len() / 16);
        let rows: Vec<(u32, V)> = pairs.into_iter().map(|(key, value)| (keys.number(key) as u32, value)).collect();
        let mut starts = vec![0; keys.as_slice().len() + 1];
        rows.iter().for_each(|(number, _)| starts[*number as usize] += 1);
        (1..starts.len()).for_each(|number| starts[number] += starts[number - 1]);
        // Each key's places are filled from its end, which leaves its start.
        let mut places: Vec<Option<V>> = rows.iter().map(|_| None).collect();
        for (number, value) in rows.into_iter().rev() {
            starts[number as usize] -= 1;
            places[starts[number as usize]] = Some(value);
        }
        let values = places.drain(..).map(|value| value.expect("each place has a row")).collect();
        Index { keys, starts, values, _memory: memory }
    }

    fn rows(&self, number: usize) -> Range<usize> {
        self.starts[number]..self.starts[number + 1]
    }

    /// Starts loading the values of a key that may be [`ABSENT`].
    #[inline]
    fn prefetch(&self, number: u32) {
        if let Some(&[start, end]) = self.starts.get(number as usize..).and_then(<[_]>::first_chunk) {
            prefetch(&self.values, start);
            prefetch(&self.values, end - 1);
        }
    }
}

/// One input of a join.
pub struct Side<'a, K, V> {
    pub start: &'a dyn Fn() -> Result<Chunks<(K, V)>>,
    /// Where the index of a loop's invariant stays from round to round.
    pub kept: Option<&'a OnceLock<Arc<Index<K, V>>>>,
}

/// A join that indexes one side, and probes that with the other.
#[derive(Clone, Copy)]
pub struct Join<F> {
    /// Makes an element of the result. A value is missing only where the other side is outer.
    pub pair: F,
    pub is_probe_outer: bool,
    pub is_index_outer: bool,
    pub working_bytes: usize,
}

impl<F: Copy + Send + 'static> Join<F> {
    pub fn run<K: Key, P: Data, V: Data, O: Send + 'static>(
        self,
        probes: Chunks<(K, P)>,
        indexed: Side<K, V>,
        cut: u64,
    ) -> Result<Chunks<O>>
    where
        F: Fn(K, Option<P>, Option<V>) -> O,
    {
        let mut probes = Cursor::new(probes);
        if !probes.advance(CHUNK)? && !self.is_index_outer {
            return Ok(Chunks::empty());
        }
        if let Some(index) = indexed.kept.and_then(OnceLock::get) {
            return Ok(self.probe(probes, index.clone()));
        }
        let (mut input, mut pairs, mut chunk) = ((indexed.start)()?, Vec::new(), Vec::new());
        let mut memory = Reservation::new("joining datasets");
        while input.fill(&mut chunk, CHUNK)? {
            let reserved = memory.grow(bytes_of(&chunk) + chunk.len() * size_of::<usize>());
            pairs.append(&mut chunk);
            if cut > MAX_CUTS {
                reserved?;
            } else if memory.bytes() > self.working_bytes {
                return self.in_pieces(probes.into_chunks(), input.after(pairs), cut);
            }
        }
        let index = Arc::new(Index::new(pairs, memory));
        if let Some(kept) = indexed.kept.filter(|_| make_room()) {
            _ = kept.set(index.clone());
        }
        Ok(self.probe(probes, index))
    }

    /// Cuts both sides alike, and joins each pair of pieces.
    fn in_pieces<K: Key, P: Data, V: Data, O: Send + 'static>(
        self,
        probes: Chunks<(K, P)>,
        indexed: Chunks<(K, V)>,
        cut: u64,
    ) -> Result<Chunks<O>>
    where
        F: Fn(K, Option<P>, Option<V>) -> O,
    {
        let (indexed, probes) = (pieces(indexed, self.working_bytes, cut)?, pieces(probes, self.working_bytes, cut)?);
        Ok(Chunks::concat((0..FAN_OUT).map(move |piece| {
            self.run(probes.read(0..1, piece), Side { start: &|| Ok(indexed.read(0..1, piece)), kept: None }, cut + 1)
        })))
    }

    fn probe<K: Key, P: Data, V: Data, O: Send + 'static>(
        self,
        mut probes: Cursor<(K, P)>,
        index: Arc<Index<K, V>>,
    ) -> Chunks<O>
    where
        F: Fn(K, Option<P>, Option<V>) -> O,
    {
        let Join { pair, is_probe_outer, is_index_outer, .. } = self;
        let mut is_matched = vec![false; if is_index_outer { index.keys.as_slice().len() } else { 0 }];
        // How many matches of the first probe are out already; and after the probes, the next key and row of the index.
        let (mut given, mut number, mut row) = (0, 0, 0);
        // The number of the key of each probe of the chunk, of which the last are still ready.
        let mut numbers = Vec::new();
        Chunks::new(move |output, wanted| {
            if !probes.advance(wanted)? {
                while output.len() < wanted && number < is_matched.len() {
                    if is_matched[number] || row == index.rows(number).end {
                        (row, number) = (index.rows(number).end, number + 1);
                    } else {
                        output.push(pair(index.keys.as_slice()[number].clone(), None, Some(index.values[row].clone())));
                        row += 1;
                    }
                }
                return Ok(!output.is_empty());
            }
            if numbers.is_empty() {
                numbers = index.keys.find_all(probes.ready.make_contiguous(), &index.starts);
            }
            while output.len() < wanted
                && let Some((key, probe)) = probes.ready.pop_front()
            {
                let position = numbers.len() - 1 - probes.ready.len();
                index.prefetch(numbers.get(position + LOOKAHEAD).copied().unwrap_or(ABSENT));
                let found = numbers[position] as usize;
                if found == ABSENT as usize {
                    output.extend(is_probe_outer.then(|| pair(key, Some(probe), None)));
                    continue;
                }
                if is_index_outer {
                    is_matched[found] = true;
                }
                let matches = &index.values[index.rows(found)][given..];
                let copied = (matches.len() - 1).min(CHUNK);
                let copy = |value: &V| pair(key.clone(), Some(probe.clone()), Some(value.clone()));
                output.extend(matches[..copied].iter().map(copy));
                if let [last] = &matches[copied..] {
                    output.push(pair(key, Some(probe), Some(last.clone())));
                    given = 0;
                } else {
                    probes.ready.push_front((key, probe));
                    given += copied;
                }
            }
            if probes.ready.is_empty() {
                numbers.clear();
            }
            Ok(true)
        })
    }
}

fn pieces<K: Key, V: Data>(input: Chunks<(K, V)>, working_bytes: usize, cut: u64) -> Result<Blocks<(K, V)>> {
    let writer = Writer::new(FAN_OUT, &Disk::default(), working_bytes);
    Ok(Blocks::new(vec![writer.write(input, |(key, _)| bucket_of(key, FAN_OUT, cut))?]))
}
