//! Files as people have them: read right or refused with the line, and written without loss.

mod credentials;
mod csv;
mod folders;
mod full_disk;
mod json;
mod kills;
mod s3;
mod server;
mod warehouse;
mod web;
mod writing;

use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use tempfile::TempDir;
use zeolite::{Result, Session};

use crate::common;

/// A session and a temporary folder, for which `@` stands in SQL.
struct Scratch {
    session: Session,
    folder: TempDir,
    root: String,
}

impl Scratch {
    fn new() -> Scratch {
        let folder = TempDir::with_prefix("zeolite").unwrap();
        Scratch { session: common::session(), root: folder.path().display().to_string(), folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> &Scratch {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn expand(&self, sql: &str) -> String {
        // One that follows a login is part of a URL.
        static ROOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(^|\W)@").unwrap());
        ROOT.replace_all(sql, format!("${{1}}{}/", self.root)).into_owned()
    }

    /// The rows, with `|` between values.
    fn try_rows(&self, sql: &str) -> Result<Vec<String>> {
        Ok(common::rows(&self.session, &self.expand(sql))?.iter().map(|row| row.replace('\t', "|")).collect())
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql).unwrap()
    }

    /// The names and types of a table's columns, as in `a bigint, b string`.
    #[track_caller]
    fn schema(&self, table: &str) -> String {
        let column = |row: &String| row.split('|').take(2).collect::<Vec<_>>().join(" ");
        self.rows(&format!("DESCRIBE QUERY SELECT * FROM {table}")).iter().map(column).collect::<Vec<_>>().join(", ")
    }

    /// Makes the view `t`. `definition` is what follows its name.
    #[track_caller]
    fn view(&self, definition: &str) -> &Scratch {
        self.rows(&format!("CREATE OR REPLACE TEMP VIEW t {definition}"));
        self
    }

    #[track_caller]
    fn fails(&self, sql: &str, words: &[&str]) {
        let error = self.try_rows(sql).expect_err(sql).to_string();
        assert!(words.iter().all(|word| error.contains(word)), "{error}");
    }
}

fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// 10,000 lines with an odd one after the 6,250th, where no sample looks. Padding at `~` makes each take 64 bytes.
fn with_late_line(line: &str, late: &str) -> String {
    let line = line.replace('~', &"x".repeat(65 - line.len()));
    [line.repeat(6250), late.to_string(), line.repeat(3750)].concat()
}
