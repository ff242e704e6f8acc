//! What runs statements and dot commands, for a script or for a person at a terminal.

pub mod commands;
mod completion;
mod editor;
mod margin;
mod progress;

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use editor::Assistant;
use progress::Progress;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{ColorMode, CompletionType, Config, Editor, EventHandler, KeyCode, KeyEvent, Modifiers};

use super::output::{self, fitted};
use super::script::{self, Stop};
use super::{report, secrets};
use crate::{DataFrame, Error, Printer, Result, Session};

/// The most rows of a table that go to the pager.
const PAGED_ROWS: usize = 100_000;

pub struct Shell {
    session: Session,
    printer: Printer,
    /// The last query that gave rows.
    last: Option<DataFrame>,
    /// Where results go in place of standard output.
    output: Option<File>,
    timer: bool,
    pager: bool,
    is_interactive: bool,
    /// Whether a script goes on after a statement fails, and whether one has.
    pub keep_going: bool,
    pub has_failed: bool,
    pub open_files: usize,
}

impl Shell {
    pub fn new(session: Session, printer: Printer) -> Shell {
        Shell {
            session,
            printer,
            last: None,
            output: None,
            timer: false,
            pager: false,
            is_interactive: false,
            keep_going: false,
            has_failed: false,
            open_files: 0,
        }
    }

    pub fn interact(mut self) -> ExitCode {
        (self.is_interactive, self.timer) = (true, true);
        match self.converse() {
            Ok(()) => ExitCode::SUCCESS,
            Err(cause) => {
                report::plain(&Error::new("TERMINAL_ERROR", format!("cannot use the terminal: {cause}")));
                ExitCode::FAILURE
            }
        }
    }

    fn converse(&mut self) -> Result<(), ReadlineError> {
        let session = self.session.clone();
        ctrlc::set_handler(move || session.interrupt_all()).map_err(io::Error::other)?;
        // The highlighter also draws the margin, so it must run where colours are unwanted too.
        let highlight = if io::stdout().is_terminal() { ColorMode::Forced } else { ColorMode::Disabled };
        let config = Config::builder().completion_type(CompletionType::List).color_mode(highlight);
        let config = config.max_history_size(10_000)?.build();
        // The editor recalls all input, but only what has no credentials is saved.
        let (mut saved, mut editor) = (FileHistory::with_config(&config), Editor::with_config(config)?);
        for key in [KeyCode::Enter, KeyCode::Backspace] {
            editor.bind_sequence(KeyEvent(key, Modifiers::NONE), EventHandler::Conditional(Box::new(margin::Keys)));
        }
        editor.set_helper(Some(Assistant::new(self.session.clone(), self.printer.color)));
        let history = history_file();
        // The shell works without a history, so a home that cannot be read or written is no reason to stop.
        history.iter().for_each(|file| _ = editor.load_history(file).and_then(|()| saved.load(file)));
        eprintln!("Zeolite {}. End a statement with a semicolon; .help lists the commands.", env!("CARGO_PKG_VERSION"));
        loop {
            let input = match editor.readline(margin::PROMPT) {
                Ok(input) => input,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(()),
                Err(cause) => return Err(cause),
            };
            editor.add_history_entry(&input)?;
            if !secrets::has_any(&input) {
                saved.add(&input)?;
                history.iter().for_each(|file| _ = saved.append(file));
            }
            if script::run(self, None, &mut margin::removed(&input).as_bytes()) == Err(Stop::Quit) {
                return Ok(());
            }
        }
    }

    fn print(&self, frame: &DataFrame, progress: Progress) -> Result<Option<u64>> {
        if let Some(file) = &self.output {
            let mut printer = self.printer.clone();
            (printer.max_rows, printer.color) = (None, false);
            return output::print(&printer, frame, &mut BufWriter::new(file));
        }
        if !self.pager || frame.columns().is_empty() || frame.is_streaming() {
            return output::print(&fitted(&self.printer), frame, &mut progress.until_written(output::stdout()?));
        }
        drop(progress);
        let command = std::env::var("PAGER").unwrap_or_else(|_| "less -FRSX".to_owned());
        let failed = |cause| Error::new("PAGER_FAILED", format!("cannot run `{command}`: {cause}"));
        let mut words = command.split_whitespace();
        let mut pager =
            Command::new(words.next().unwrap_or("cat")).args(words).stdin(Stdio::piped()).spawn().map_err(failed)?;
        let mut printer = self.printer.clone();
        printer.max_rows = printer.max_rows.map(|rows| rows.max(PAGED_ROWS));
        let rows = pager.stdin.take().map_or(Ok(None), |mut input| output::print(&printer, frame, &mut input));
        pager.wait().map_err(failed)?;
        rows.or_else(|error| if error.class() == "BROKEN_PIPE" { Ok(None) } else { Err(error) })
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        let (started, progress) =
            (Instant::now(), if self.is_interactive { Progress::start(&self.session) } else { Progress::default() });
        let frame = self.session.sql(sql)?;
        let rows = self.print(&frame, progress)?;
        let time = self.timer.then(|| format!("{:.3} s", started.elapsed().as_secs_f64()));
        let count = rows
            .filter(|_| self.is_interactive || self.timer)
            .map(|rows| format!("{rows} row{}", if rows == 1 { "" } else { "s" }));
        let summary: Vec<String> = count.into_iter().chain(time).collect();
        if !summary.is_empty() {
            report::note(&summary.join(" in "));
        }
        if self.is_interactive
            && editor::starts_with_words(sql, &["CREATE", "TABLE"])
            && self.session.get("zeolite.warehouse").is_none_or(|folder| folder.is_empty())
        {
            report::note("Tables end with this shell, unless it is started with --warehouse DIR.");
        }
        if rows.is_some() {
            self.last = Some(frame);
        }
        Ok(())
    }
}

fn history_file() -> Option<PathBuf> {
    std::env::var_os("ZEOLITE_HISTORY")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".zeolite_history")))
}
