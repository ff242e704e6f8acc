//! What the tests share.

use std::path::{Path, PathBuf};

use zeolite::{DataFrame, Format, Printer, Result, Session};

/// A session in UTC, with two workers on any machine.
pub fn session() -> Session {
    let session = Session::new();
    session.set("spark.sql.session.timeZone", "UTC").unwrap();
    session.set("zeolite.threads", "2").unwrap();
    session
}

/// The rows as `spark-sql` prints them: a line for each, with tabs between the values.
pub fn lines(frame: &DataFrame) -> Result<Vec<String>> {
    let mut printer = Printer::default();
    (printer.format, printer.header) = (Format::Tsv, false);
    let mut text = Vec::new();
    printer.print(frame, &mut text)?;
    Ok(String::from_utf8(text).unwrap().split_terminator('\n').map(str::to_owned).collect())
}

/// Runs a statement, and gives its [`lines`].
pub fn rows(session: &Session, sql: &str) -> Result<Vec<String>> {
    lines(&session.sql(sql)?)
}

/// The files under a folder of the project that have this extension, in order.
pub fn files(folder: impl AsRef<Path>, extension: &str) -> Vec<PathBuf> {
    let pattern = folder.as_ref().join("**/*").with_extension(extension);
    glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap).collect()
}
