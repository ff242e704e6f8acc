//! The interactive shell.

use std::process::ExitCode;

use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::runner::Runner;
use crate::Script;

pub fn run(mut runner: Runner) -> ExitCode {
    let Ok(mut editor) = DefaultEditor::new() else { return ExitCode::FAILURE };
    let mut text = String::new();
    loop {
        match editor.readline(if text.is_empty() { "zeolite> " } else { "       > " }) {
            Ok(line) => text.extend([&line, "\n"]),
            Err(ReadlineError::Interrupted) => text.clear(),
            Err(_) => return ExitCode::SUCCESS,
        }
        if Script::split(&text).unfinished.is_none() {
            _ = editor.add_history_entry(text.trim_end());
            _ = runner.run_stream(None, &mut std::mem::take(&mut text).as_bytes());
        }
    }
}
