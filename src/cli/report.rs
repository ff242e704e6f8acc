//! Errors on standard error.

use std::io::{self, Write};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet, Title};

use super::output::has_color;
use super::secrets;
use crate::Error;

/// The text in which a statement stands.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub file: Option<&'a str>,
    /// Whole lines around the statement.
    pub lines: &'a str,
    pub first_line: usize,
    /// Where in `lines` the statement starts.
    pub offset: usize,
}

pub fn plain(error: &Error) {
    write(&[annotate_snippets::Group::with_title(title(error))]);
}

fn title(error: &Error) -> Title<'_> {
    Level::ERROR.primary_title(secrets::hidden_in_message(error.message())).id(error.class())
}

/// Writes the error with a caret under its place. One that has no place in a file points at its statement.
pub fn located(error: &Error, place: Place) {
    let range = error.span().map(|span| place.offset + span.start..place.offset + span.end);
    let first_word =
        || place.lines[place.offset..].find(|letter: char| !letter.is_alphabetic() && letter != '.').unwrap_or(0);
    let range = range.filter(|range| place.lines.get(range.clone()).is_some());
    let Some(range) = range.or_else(|| place.file.map(|_| place.offset..place.offset + first_word())) else {
        return plain(error);
    };
    let snippet = Snippet::source(secrets::hidden(place.lines)).line_start(place.first_line).path(place.file);
    write(&[title(error).element(snippet.annotation(AnnotationKind::Primary.span(range)))]);
}

/// Tells the person at the shell something that is no result.
pub fn note(text: &str) {
    let (faint, reset) = if has_color(&io::stderr()) { ("\x1b[2m", "\x1b[0m") } else { ("", "") };
    _ = writeln!(io::stderr(), "{faint}{text}{reset}");
}

fn write(report: &[annotate_snippets::Group]) {
    let renderer = if has_color(&io::stderr()) { Renderer::styled() } else { Renderer::plain() };
    // With standard error closed, there is nowhere left to say so.
    _ = io::stderr().write_all((renderer.render(report) + "\n").as_bytes());
}
