//! When batches start.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use crate::config;
use crate::error::{Error, Result, error};

/// When a stream runs its batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// At each multiple of this interval, if there is input. With zero, as soon as there is input.
    ProcessingTime(Duration),
    /// Until the input that is there at the start is worked off. Then the query ends.
    AvailableNow,
}

impl Default for Trigger {
    fn default() -> Trigger {
        Trigger::ProcessingTime(Duration::ZERO)
    }
}

/// Reads `available now`, or a time such as `1 second` or `10 ms`.
impl FromStr for Trigger {
    type Err = Error;

    fn from_str(text: &str) -> Result<Trigger> {
        let text = text.trim().to_lowercase();
        if text.replace([' ', '_'], "") == "availablenow" {
            return Ok(Trigger::AvailableNow);
        }
        let unknown =
            |_| error!(INVALID_OPTIONS, "a trigger is 'available now' or a time such as '1 second', not '{text}'");
        config::duration(&text).map(Trigger::ProcessingTime).map_err(unknown)
    }
}

/// The time as a stream sees it, for triggers, `current_timestamp()`, the rate source and the times of arrival. Clones
/// share it.
#[derive(Clone, Debug, Default)]
pub struct Clock(Option<Arc<AtomicI64>>);

impl Clock {
    /// The time of day.
    pub fn system() -> Clock {
        Clock(None)
    }

    /// A clock for tests, which stands at so many microseconds since 1970 until it is advanced.
    pub fn manual(micros: i64) -> Clock {
        Clock(Some(Arc::new(micros.into())))
    }

    /// Microseconds since 1970 UTC.
    pub fn now(&self) -> i64 {
        self.0.as_ref().map_or_else(|| jiff::Timestamp::now().as_microsecond(), |time| time.load(Ordering::SeqCst))
    }

    /// Moves a manual clock on.
    ///
    /// # Panics
    ///
    /// If this is the system's clock.
    pub fn advance(&self, by: Duration) {
        self.0.as_ref().expect("only a manual clock can be advanced").fetch_add(micros(by), Ordering::SeqCst);
    }

    /// How long to sleep before looking again whether it is `time`; `None` if it is.
    pub(super) fn until(&self, time: i64) -> Option<Duration> {
        let left = u64::try_from(time.saturating_sub(self.now())).ok().filter(|&left| left > 0)?;
        Some(if self.0.is_some() { Duration::from_millis(1) } else { Duration::from_micros(left) })
    }
}

/// Short enough that adding a time cannot overflow.
pub(super) fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 60) as i64
}
