//! Numbers from 0, at a steady rate, each with its time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Source, Taken, parse_offsets};
use crate::analyzer::Unbounded;
use crate::error::Result;
use crate::formats::MemoryTable;
use crate::options::{Options, check_options};
use crate::streaming::Clock;
use crate::streaming::sinks::Start;
use crate::types::Field;
use crate::vector::{Batch, Native};

/// `numPartitions` changes no rows.
const OPTIONS: &[&str] = &["rowsPerSecond", "numPartitions"];
const BATCH_ROWS: u64 = 1 << 22;
const MICROS: i128 = 1_000_000;

pub struct Rate {
    fields: Vec<Field>,
    rows_per_second: u64,
    clock: Clock,
    /// Those of the last batch.
    offsets: Offsets,
    /// How many rows were due at the last look.
    due: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Offsets {
    /// The time of row 0.
    start: i64,
    from: u64,
    to: u64,
}

impl Rate {
    pub fn new(source: &Unbounded, clock: &Clock) -> Result<Rate> {
        check_options(&source.files.options, &[OPTIONS], "the rate source")?;
        let options: Options = source.files.options.iter().cloned().collect();
        let rows_per_second = options.positive("rowsPerSecond")?.unwrap_or(1);
        let offsets = Offsets { start: clock.now(), from: 0, to: 0 };
        Ok(Rate { fields: source.fields.clone(), rows_per_second, clock: clock.clone(), offsets, due: 0 })
    }

    fn time(&self, row: u64) -> i64 {
        self.offsets.start + (i128::from(row) * MICROS / i128::from(self.rows_per_second)) as i64
    }

    fn current(&self) -> Taken {
        let Offsets { from, to, .. } = self.offsets;
        let table = || {
            let columns = [(from..to).map(|row| self.time(row)).collect(), (from..to).map(|row| row as i64).collect()];
            let arrays = columns
                .into_iter()
                .zip(&self.fields)
                .map(|(values, field)| i64::array(values, None, &field.ty.to_arrow()));
            Arc::new(MemoryTable::new(self.fields.clone(), vec![Batch::from_arrays(arrays, (to - from) as usize)])) as _
        };
        let (arrived, is_cut_short) = ((from < to).then(|| self.time(from)), to < self.due);
        Taken { offsets: json!(self.offsets), table: (from < to).then(table), arrived, is_cut_short }
    }
}

impl Source for Rate {
    fn signature(&self) -> String {
        format!("rate of {} rows a second", self.rows_per_second)
    }

    fn open(&mut self, _: &Start, last: Option<&Value>) -> Result<()> {
        self.offsets = last.map_or(Ok(self.offsets), parse_offsets)?;
        Ok(())
    }

    fn look(&mut self, _: bool) -> Result<()> {
        let elapsed = i128::from(self.clock.now().saturating_sub(self.offsets.start).max(0));
        self.due = (elapsed * i128::from(self.rows_per_second) / MICROS).min(i64::MAX.into()) as u64;
        Ok(())
    }

    fn backlog(&self) -> u64 {
        self.due.saturating_sub(self.offsets.to)
    }

    fn take(&mut self) -> Result<Taken> {
        self.offsets =
            Offsets { from: self.offsets.to, to: self.offsets.to + self.backlog().min(BATCH_ROWS), ..self.offsets };
        Ok(self.current())
    }

    fn take_again(&mut self, _: &Value) -> Result<Taken> {
        Ok(self.current())
    }
}
