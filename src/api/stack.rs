//! Plans are walked by recursion, and the stack of a caller's thread may be too small for the deepest.

use std::ops::{Deref, DerefMut};

use crate::error::{Error, Result};
use crate::runtime::catch_panic;

/// Twice what the deepest query that is accepted needs. Only the pages that are used are ever touched.
const STACK_BYTES: usize = 128 << 20;

fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

/// Runs the engine for a caller, who is owed an error in place of a panic.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    with_room(|| catch_panic(work, |message| Error::internal(message)))
}

/// A value that recurses when it is dropped.
pub struct Deep<T>(Option<T>);

impl<T> Deep<T> {
    pub fn new(value: T) -> Deep<T> {
        Deep(Some(value))
    }
}

impl<T> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes the value")
    }
}

impl<T> DerefMut for Deep<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("only dropping takes the value")
    }
}

impl<T> Drop for Deep<T> {
    fn drop(&mut self) {
        with_room(|| self.0 = None);
    }
}
