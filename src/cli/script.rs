//! Running scripts, statement by statement.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::report::{self, Place};
use crate::{Error, Result, Script};

const READ_BYTES: usize = 64 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why the rest of the input is not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The error has been reported.
    Failed,
    /// Nobody reads standard output any more.
    OutputClosed,
}

/// What runs each statement.
pub trait Executor {
    fn execute(&mut self, sql: &str) -> Result<()>;

    /// Says whether to go on, after a statement has failed.
    fn survives_failure(&mut self) -> bool {
        false
    }
}

pub fn run_file(executor: &mut dyn Executor, path: &Path) -> Result<(), Stop> {
    let name = path.to_string_lossy();
    run(executor, Some(&name), &mut File::open(path).map_err(|cause| unreadable(&name, &cause))?)
}

/// Runs each statement as soon as the line that ends it has arrived.
pub fn run(executor: &mut dyn Executor, file: Option<&str>, input: &mut dyn Read) -> Result<(), Stop> {
    let failed = |cause: &dyn Display| unreadable(file.unwrap_or("standard input"), cause);
    // `pending` starts with the line in which the last statement began. That statement ends at `done`.
    let (mut pending, mut done, mut first_line) = (Vec::new(), 0, 1);
    loop {
        let held = pending.len();
        pending.resize(held + held.max(READ_BYTES), 0);
        let count = input.read(&mut pending[held..]).map_err(|cause| failed(&cause))?;
        pending.truncate(held + count);
        if done == 0 && pending.starts_with(BYTE_ORDER_MARK) {
            pending.drain(..BYTE_ORDER_MARK.len());
        }
        let is_last = count == 0;
        if !is_last && !pending[done..].contains(&b';') {
            continue;
        }
        let whole_lines = if is_last { pending.len() } else { line_start(&pending, pending.len()) };
        let text = std::str::from_utf8(&pending[..whole_lines]).map_err(|cause| failed(&cause))?;
        let (script, base, mut from) = (Script::split(&text[done..]), done, 0);
        for Range { start, end } in script.statements.into_iter().chain(script.unfinished.filter(|_| is_last)) {
            let (start, end) = (base + start, base + end);
            let line = from + line_start(&text.as_bytes()[from..], start - from);
            first_line += text[from..line].matches('\n').count();
            (from, done) = (line, end);
            let Err(error) = executor.execute(&text[start..end]) else { continue };
            if error.class() == "BROKEN_PIPE" {
                return Err(Stop::OutputClosed);
            }
            let to = text[end..].find('\n').map_or(text.len(), |length| end + length);
            report::located(&error, Place { file, lines: &text[from..to], first_line, offset: start - from });
            if !executor.survives_failure() {
                return Err(Stop::Failed);
            }
        }
        if is_last {
            return Ok(());
        }
        pending.drain(..from);
        done -= from;
    }
}

/// Where the line that holds `position` starts.
fn line_start(text: &[u8], position: usize) -> usize {
    memchr::memrchr(b'\n', &text[..position]).map_or(0, |newline| newline + 1)
}

fn unreadable(name: &str, cause: &dyn Display) -> Stop {
    report::plain(&Error::new("CANNOT_READ_SCRIPT", format!("cannot read {name}: {cause}")));
    Stop::Failed
}
