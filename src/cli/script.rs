//! Running scripts, statement by statement. A line that starts with a dot, between statements, is a command.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::report::{self, Place};
use super::shell::{Shell, commands};
use crate::{Error, Result, Script};

const READ_BYTES: usize = 64 << 10;
/// How many files may be open, each read by the one before.
const MAX_FILES: usize = 32;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Why the rest of the input is not run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The error has been reported.
    Failed,
    /// It was asked for, or nobody reads standard output any more.
    Quit,
}

pub fn run_file(shell: &mut Shell, path: &Path) -> Result<(), Stop> {
    let name = path.to_string_lossy();
    if shell.open_files == MAX_FILES {
        return Err(unreadable(&name, &format!("scripts read each other more than {MAX_FILES} deep")));
    }
    let mut file = File::open(path).map_err(|cause| unreadable(&name, &cause))?;
    shell.open_files += 1;
    let outcome = run(shell, Some(&name), &mut file);
    shell.open_files -= 1;
    outcome
}

/// Runs each statement as soon as the line that ends it has arrived.
pub fn run(shell: &mut Shell, file: Option<&str>, input: &mut dyn Read) -> Result<(), Stop> {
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
        let unseen = &pending[done..];
        let may_have_command = || unseen.starts_with(b".") || memchr::memmem::find(unseen, b"\n.").is_some();
        if !is_last && !unseen.contains(&b';') && !may_have_command() {
            continue;
        }
        let whole_lines = if is_last { pending.len() } else { line_start(&pending, pending.len()) };
        let text = std::str::from_utf8(&pending[..whole_lines]).map_err(|cause| failed(&cause))?;
        let mut from = 0;
        for Range { start, end } in steps(text, done, is_last) {
            let line = from + line_start(&text.as_bytes()[from..], start - from);
            first_line += text[from..line].matches('\n').count();
            (from, done) = (line, end);
            let lines = || &text[from..line_end(text, end)];
            let report = |error: &Error| {
                report::located(error, Place { file, lines: lines(), first_line, offset: start - from })
            };
            match run_step(shell, &text[start..end], report) {
                Err(Stop::Failed) if shell.keep_going => shell.has_failed = true,
                outcome => outcome?,
            }
        }
        if is_last {
            return Ok(());
        }
        pending.drain(..from);
        done -= from;
    }
}

/// Whether `text` does not end inside a statement.
pub fn is_finished(text: &str) -> bool {
    commands::parse(text).is_some() && !text.contains('\n') || steps(text, 0, true) == steps(text, 0, false)
}

/// The whole statements and commands in `text`, from `start` on.
fn steps(text: &str, mut start: usize, is_last: bool) -> Vec<Range<usize>> {
    let mut steps = Vec::new();
    'rest: loop {
        let (script, base) = (Script::split(&text[start..]), start);
        let finished = script.statements.len();
        for (position, step) in script.statements.into_iter().chain(script.unfinished).enumerate() {
            let step = base + step.start..base + step.end;
            if text[step.clone()].starts_with('.') {
                // A quote in its line opens no string, so what follows is split anew.
                start = line_end(text, step.start);
                steps.push(step.start..start);
                continue 'rest;
            }
            steps.extend((position < finished || is_last).then_some(step));
        }
        return steps;
    }
}

fn run_step(shell: &mut Shell, text: &str, report: impl Fn(&Error)) -> Result<(), Stop> {
    let outcome = match commands::parse(text) {
        Some(("quit" | "exit", _)) => return Err(Stop::Quit),
        Some(("read", path)) if !path.is_empty() => return run_file(shell, &commands::path_in(path)),
        Some((name, argument)) => shell.command(name, argument),
        None => shell.execute(text),
    };
    outcome.map_err(|error| {
        if error.class() == "BROKEN_PIPE" {
            return Stop::Quit;
        }
        report(&error);
        Stop::Failed
    })
}

fn line_end(text: &str, position: usize) -> usize {
    text[position..].find('\n').map_or(text.len(), |length| position + length)
}

/// Where the line that holds `position` starts.
fn line_start(text: &[u8], position: usize) -> usize {
    memchr::memrchr(b'\n', &text[..position]).map_or(0, |newline| newline + 1)
}

fn unreadable(name: &str, cause: &dyn Display) -> Stop {
    report::plain(&Error::new("CANNOT_READ_SCRIPT", format!("cannot read {name}: {cause}")));
    Stop::Failed
}
