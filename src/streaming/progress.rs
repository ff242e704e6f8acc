//! What a batch reports.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// What one batch of a stream did. It serializes with its durations in milliseconds.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct StreamingQueryProgress {
    /// The number of the batch, counted from 0 across restarts.
    pub batch_id: u64,
    /// The time of the batch, in microseconds since 1970.
    pub timestamp: i64,
    /// The rows that it read from the sources.
    pub input_rows: u64,
    /// The rows that it gave to the sink.
    pub output_rows: u64,
    /// The rows that it dropped as late. A row of a sliding window counts once for each closed window.
    pub late_rows: u64,
    /// How long it took, from logging its offsets to publishing its output.
    #[serde(rename = "duration_ms", serialize_with = "milliseconds")]
    pub duration: Duration,
    /// How long its oldest input had waited when its output was published.
    #[serde(rename = "lag_ms", serialize_with = "milliseconds")]
    pub lag: Duration,
    /// How many files or records are known to be waiting for later batches.
    pub backlog: u64,
    /// The event time up to which it closed state, in microseconds since 1970.
    pub watermark: Option<i64>,
    /// The rows that stateful operators hold after it.
    pub state_rows: u64,
    /// The memory that those take.
    pub state_bytes: u64,
    /// What its commit added to the checkpoint.
    pub checkpoint_bytes: u64,
}

fn milliseconds<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_micros() as f64 / 1000.0)
}

impl fmt::Display for StreamingQueryProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let StreamingQueryProgress { batch_id, input_rows, output_rows, late_rows, state_rows, .. } = self;
        let (duration, lag) = (self.duration.as_secs_f64(), self.lag.as_secs_f64());
        write!(f, "Batch {batch_id}: {input_rows} rows in, {output_rows} out, {late_rows} late, in {duration:.3} s")?;
        write!(f, "; lag {lag:.3} s; state {state_rows} rows, {} KB", self.state_bytes.div_ceil(1024))
    }
}
