//! Running scripts, statement by statement.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use super::output::{Output, has_color};
use super::report::{self, Place};
use crate::{Error, Printer, Result, Script, Session};

const READ_BYTES: usize = 64 << 10;

/// Why the rest of the input is not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Failed,
    /// Nobody reads standard output any more.
    OutputClosed,
}

pub struct Runner {
    pub session: Session,
    pub printer: Printer,
    pub has_failed: bool,
    keep_going: bool,
}

impl Runner {
    pub fn new(session: Session, keep_going: bool) -> Runner {
        let printer = Printer { color: has_color(&io::stdout()), ..Printer::default() };
        Runner { session, printer, has_failed: false, keep_going }
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Stop> {
        let name = path.to_string_lossy();
        match File::open(path) {
            Ok(mut file) => self.run_stream(Some(&name), &mut file),
            Err(cause) => Err(unreadable(&name, cause)),
        }
    }

    /// Runs each statement as soon as the line that ends it has arrived.
    pub fn run_stream(&mut self, file: Option<&str>, input: &mut dyn Read) -> Result<(), Stop> {
        let failed = |cause: &dyn std::fmt::Display| unreadable(file.unwrap_or("standard input"), cause);
        // `pending` starts with the line in which the last statement ended, at `done`.
        let (mut pending, mut done, mut first_line) = (Vec::new(), 0, 1);
        loop {
            let held = pending.len();
            pending.resize(held + held.max(READ_BYTES), 0);
            let count = input.read(&mut pending[held..]).map_err(|cause| failed(&cause))?;
            pending.truncate(held + count);
            if first_line == 1 && pending.starts_with("\u{feff}".as_bytes()) {
                pending.drain(.."\u{feff}".len());
            }
            let end = if count == 0 { pending.len() } else { line_start(&pending, pending.len()) };
            let text = std::str::from_utf8(&pending[..end]).map_err(|cause| failed(&cause))?;
            let script = Script::split(&text[done..]);
            let base = done;
            let mut counted = 0;
            for Range { start, end } in script.statements.into_iter().chain(script.unfinished.filter(|_| count == 0)) {
                let (start, end) = (base + start, base + end);
                let from = counted + line_start(&text.as_bytes()[counted..], start - counted);
                first_line += text[counted..from].matches('\n').count();
                (counted, done) = (from, end);
                self.run_statement(&text[start..end], |error| {
                    let to = text[end..].find('\n').map_or(text.len(), |length| end + length);
                    report::located(error, Place { file, lines: &text[from..to], first_line, offset: start - from });
                })?;
            }
            if count == 0 {
                return Ok(());
            }
            pending.drain(..counted);
            done -= counted;
        }
    }

    fn run_statement(&mut self, sql: &str, report: impl FnOnce(&Error)) -> Result<(), Stop> {
        match self.print(sql) {
            Ok(()) => Ok(()),
            Err(error) if error.class() == "BROKEN_PIPE" => Err(Stop::OutputClosed),
            Err(error) => {
                report(&error);
                self.has_failed = true;
                if self.keep_going { Ok(()) } else { Err(Stop::Failed) }
            }
        }
    }

    fn print(&mut self, sql: &str) -> Result<()> {
        let mut output = Output::default();
        self.printer.print(&self.session.sql(sql)?, &mut output)?;
        output.finish().map_err(Printer::write_error)
    }
}

/// Where the line that holds `position` starts.
fn line_start(text: &[u8], position: usize) -> usize {
    memchr::memrchr(b'\n', &text[..position]).map_or(0, |newline| newline + 1)
}

fn unreadable(name: &str, cause: impl std::fmt::Display) -> Stop {
    report::plain(&Error::new("CANNOT_READ_SCRIPT", format!("cannot read {name}: {cause}")));
    Stop::Failed
}
