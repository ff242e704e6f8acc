//! Streams. Their input is fed and their clock is moved by the tests, which therefore wait for no time to pass.

mod checkpoints;
#[cfg(feature = "kafka")]
mod kafka;
mod kills;
mod properties;
mod sources;
mod sql;

use std::cell::Cell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tempfile::TempDir;
use zeolite::{
    Clock, DataFrame, DataStreamWriter, OutputMode, Result, Session, StreamingQuery, StreamingQueryProgress, Trigger,
};

use crate::common;

const EVENTS: &str = "CREATE TEMP VIEW events (k STRING, at TIMESTAMP, v BIGINT) USING json OPTIONS (path '@in')";

/// A key, a time in seconds since 1970, and a value.
type Event = (&'static str, i64, i64);

fn json(&(key, seconds, value): &Event) -> String {
    format!(r#"{{"k": "{key}", "at": "{}", "v": {value}}}"#, jiff::Timestamp::from_second(seconds).unwrap())
}

/// A session with the view `events`, over the folder `in` of a scratch folder. In SQL, `@` stands for that folder.
struct Rig {
    folder: TempDir,
    session: Session,
    files: Cell<usize>,
}

/// The lines of each batch that a stream has given.
#[derive(Clone, Default)]
struct Output(Arc<Mutex<Vec<Vec<String>>>>);

impl Rig {
    fn new() -> Rig {
        let rig = Rig { folder: TempDir::new().unwrap(), session: common::session(), files: Cell::new(0) };
        fs::create_dir(rig.path("in")).unwrap();
        rig.sql(EVENTS).unwrap();
        rig
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sql(&self, text: &str) -> Result<DataFrame> {
        self.session.sql(&text.replace('@', &format!("{}/", self.folder.path().display())))
    }

    /// In order, with `|` between the values.
    fn rows(&self, text: &str) -> Vec<String> {
        sorted(&self.sql(text).unwrap())
    }

    #[track_caller]
    fn fails(&self, text: &str, class: &str, words: &str) {
        let error = self.sql(text).expect_err(text);
        assert!(error.class() == class && error.message().contains(words), "{text}: {error}");
    }

    /// Moves a whole file into place.
    fn put(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path("draft"), text).unwrap();
        fs::rename(self.path("draft"), self.path(name)).unwrap();
    }

    fn feed(&self, events: &[Event]) {
        let number = self.files.replace(self.files.get() + 1);
        self.put(&format!("in/{number:06}.json"), &events.iter().map(|event| json(event) + "\n").collect::<String>());
    }

    /// Runs a query over all that has been fed and that the checkpoint `ck` has not seen, and gives its reports.
    fn run_once(&self, frame: &DataFrame, mode: OutputMode, output: &Output) -> Result<Vec<StreamingQueryProgress>> {
        let query = output.of(frame, mode).checkpoint(self.path("ck")).trigger(Trigger::AvailableNow).start()?;
        query.await_termination().map(|()| query.recent_progress())
    }

    /// The command line, in the scratch folder.
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
        command.current_dir(self.folder.path()).env("TZ", "UTC").args(["-c", &script.replace('@', "")]);
        command
    }
}

impl Output {
    fn of(&self, frame: &DataFrame, mode: OutputMode) -> DataStreamWriter {
        let output = self.clone();
        frame.write_stream().output_mode(mode).foreach_batch(move |batch, _| {
            output.0.lock().unwrap().push(sorted(&batch));
            Ok(())
        })
    }

    /// Starts a query that, after its first look, runs batches only for `process_all_available`.
    fn stepped(&self, frame: &DataFrame, mode: OutputMode) -> StreamingQuery {
        let writer =
            self.of(frame, mode).clock(Clock::manual(0)).trigger(Trigger::ProcessingTime(Duration::from_secs(1)));
        let query = writer.start().unwrap();
        query.await_idle().unwrap();
        query
    }

    fn take_batches(&self) -> Vec<Vec<String>> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// The lines since the last call, in order.
    fn take(&self) -> Vec<String> {
        let mut lines = self.take_batches().concat();
        lines.sort();
        lines
    }
}

fn sorted(frame: &DataFrame) -> Vec<String> {
    let mut lines: Vec<String> = common::lines(frame).unwrap().iter().map(|line| line.replace('\t', "|")).collect();
    lines.sort();
    lines
}
