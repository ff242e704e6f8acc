//! Sharing large pages among the workers of a scan. Some writers put all of a column's millions of rows in one.

use std::sync::{Arc, Weak};

use hashbrown::HashMap;
use parking_lot::Mutex;

use super::body::Body;
use crate::error::Result;

/// The size, once decompressed, from which a page is large.
pub const LARGE_PAGE_BYTES: usize = 4 << 20;

/// The position of a file in its table, and an offset in it.
pub type Place = (usize, u64);

/// A page is shared only while some worker holds it. Its lock is held while it is read.
#[derive(Default)]
pub struct LargePages(Mutex<HashMap<Place, Arc<Mutex<Weak<Body>>>>>);

impl LargePages {
    pub fn is_being_read(&self, place: Place) -> bool {
        self.0.lock().get(&place).is_some_and(|page| page.is_locked())
    }

    pub fn get_or_read(&self, place: Place, read: impl FnOnce() -> Result<Body>) -> Result<Arc<Body>> {
        let page = self.0.lock().entry(place).or_default().clone();
        let mut page = page.lock();
        let body = page.upgrade().map_or_else(|| read().map(Arc::new), Ok)?;
        *page = Arc::downgrade(&body);
        Ok(body)
    }
}
