//! A panic fails its own query or task, and nothing else.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Result};

/// Does `work`. If that panics, `report` makes an error of the message.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>, report: fn(&str) -> Error) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(report(message.unwrap_or("a panic without a message")))
    })
}
