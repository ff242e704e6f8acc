//! What the fuzz targets share.

use std::io::Write;

use tempfile::NamedTempFile;
use zeolite::{Format, Printer, Result, Session};

/// The engine turns the panics of the libraries that it calls on damaged files into errors, so one that it catches is
/// no fault in itself. Its own come out as `INTERNAL_ERROR`, which [`sound`] refuses.
pub fn let_panics_unwind() {
    drop(std::panic::take_hook());
}

/// A session whose queries stay on the calling thread, and take less time and memory than a small file can ask.
pub fn session() -> Session {
    let session = Session::new();
    session.set("zeolite.threads", "1").unwrap();
    session.set("zeolite.statementTimeout", "2s").unwrap();
    session.set("zeolite.memoryLimit", "512MB").unwrap();
    session
}

pub fn file(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::with_prefix("fuzz").unwrap();
    file.write_all(bytes).unwrap();
    file
}

/// The outcome, unless it is a fault of the engine.
pub fn sound<T>(outcome: Result<T>) -> Result<T> {
    outcome.inspect_err(|error| assert_ne!(error.class(), "INTERNAL_ERROR", "{error}"))
}

/// The rows of a query as text, which makes it read every value.
pub fn text(session: &Session, sql: &str) -> Result<String> {
    let (mut printer, mut text) = (Printer::default(), Vec::new());
    (printer.format, printer.header) = (Format::Tsv, false);
    sound(session.sql(sql).and_then(|frame| printer.print(&frame, &mut text)))?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
