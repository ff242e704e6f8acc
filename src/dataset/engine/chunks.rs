//! The elements of one partition, which pass from operator to operator a chunk at a time.
//!
//! So a dynamic call and a look at the cancellation cost once for each chunk, while the loop over its elements is
//! compiled with the user's closure.

use std::collections::VecDeque;

use crate::error::Result;
use crate::runtime::check_cancelled;

/// Few enough elements that the chunks of a chain of operators stay in a core's cache.
pub const CHUNK: usize = 512;

type Fill<T> = dyn FnMut(&mut Vec<T>, usize) -> Result<bool> + Send;

pub struct Chunks<T>(Option<Box<Fill<T>>>);

impl<T: Send + 'static> Chunks<T> {
    /// `fill` does as [`Chunks::fill`], and is dropped at the end.
    pub fn new(fill: impl FnMut(&mut Vec<T>, usize) -> Result<bool> + Send + 'static) -> Chunks<T> {
        Chunks(Some(Box::new(fill)))
    }

    pub fn empty() -> Chunks<T> {
        Chunks(None)
    }

    pub fn of(mut items: impl Iterator<Item = T> + Send + 'static) -> Chunks<T> {
        Chunks::new(move |chunk, wanted| {
            chunk.extend(items.by_ref().take(wanted));
            Ok(!chunk.is_empty())
        })
    }

    /// One after the other. Each starts when its turn comes.
    pub fn concat(mut pieces: impl Iterator<Item = Result<Chunks<T>>> + Send + 'static) -> Chunks<T> {
        let mut current = Chunks::empty();
        Chunks::new(move |chunk, wanted| {
            while !current.fill(chunk, wanted)? {
                let Some(next) = pieces.next() else { return Ok(false) };
                current = next?;
            }
            Ok(true)
        })
    }

    /// Replaces `chunk` with the next elements: about `wanted` of them, but perhaps none. At the end it gives false.
    pub fn fill(&mut self, chunk: &mut Vec<T>, wanted: usize) -> Result<bool> {
        chunk.clear();
        check_cancelled()?;
        let Some(fill) = &mut self.0 else { return Ok(false) };
        let has_more = fill(chunk, wanted)?;
        if !has_more {
            self.0 = None;
        }
        Ok(has_more)
    }

    /// Keeps `held`, such as a reservation, for as long as elements remain.
    pub fn holding(mut self, held: impl Send + 'static) -> Chunks<T> {
        Chunks::new(move |chunk, wanted| {
            let _ = &held;
            self.fill(chunk, wanted)
        })
    }

    /// Puts back a chunk that was read.
    pub fn after(self, first: Vec<T>) -> Chunks<T> {
        Chunks::concat([Chunks::of(first.into_iter()), self].into_iter().map(Ok))
    }

    /// `step` turns each chunk into another, which is empty at first.
    pub fn map<U: Send + 'static>(
        mut self,
        mut step: impl FnMut(&mut Vec<T>, &mut Vec<U>) -> Result<()> + Send + 'static,
    ) -> Chunks<U> {
        let mut input = Vec::new();
        Chunks::new(
            move |output, wanted| Ok(self.fill(&mut input, wanted)? && step(&mut input, output).map(|()| true)?),
        )
    }

    /// `step` changes each chunk in place.
    pub fn edit(mut self, mut step: impl FnMut(&mut Vec<T>) + Send + 'static) -> Chunks<T> {
        Chunks::new(move |chunk, wanted| {
            let has_more = self.fill(chunk, wanted)?;
            step(chunk);
            Ok(has_more)
        })
    }

    pub fn for_each(mut self, mut take: impl FnMut(&mut Vec<T>) -> Result<()>) -> Result<()> {
        let mut chunk = Vec::new();
        while self.fill(&mut chunk, CHUNK)? {
            if !chunk.is_empty() {
                take(&mut chunk)?;
            }
        }
        Ok(())
    }

    pub fn fold<A>(mut self, mut state: A, mut add: impl FnMut(A, T) -> A) -> Result<A> {
        let mut chunk = Vec::new();
        while self.fill(&mut chunk, CHUNK)? {
            state = chunk.drain(..).fold(state, &mut add);
        }
        Ok(state)
    }

    pub fn count(self) -> Result<u64> {
        self.fold(0, |count, _| count + 1)
    }

    /// The first so many elements.
    pub fn take(mut self, count: usize) -> Result<Vec<T>> {
        let (mut items, mut chunk, mut wanted) = (Vec::new(), Vec::new(), CHUNK.min(count));
        while items.len() < count && self.fill(&mut chunk, wanted)? {
            // Behind a filter it asks for more each time that it gets too few.
            wanted = CHUNK.min(if chunk.len() < wanted {
                2 * wanted
            } else {
                count.saturating_sub(items.len() + chunk.len())
            });
            items.append(&mut chunk);
        }
        items.truncate(count);
        Ok(items)
    }
}

/// Chunks for an operator that may stop in the middle of one.
pub struct Cursor<T> {
    input: Chunks<T>,
    pub ready: VecDeque<T>,
}

impl<T: Send + 'static> Cursor<T> {
    pub fn new(input: Chunks<T>) -> Cursor<T> {
        Cursor { input, ready: VecDeque::new() }
    }

    /// Reads on until some elements are ready. At the end it gives false.
    pub fn advance(&mut self, wanted: usize) -> Result<bool> {
        while self.ready.is_empty() {
            let mut chunk = Vec::from(std::mem::take(&mut self.ready));
            if !self.input.fill(&mut chunk, wanted)? {
                return Ok(false);
            }
            self.ready = chunk.into();
        }
        Ok(true)
    }

    pub fn into_chunks(self) -> Chunks<T> {
        self.input.after(self.ready.into())
    }
}
