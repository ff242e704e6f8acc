//! Describing where the rows of a stream go, and when.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::query::{Prepared, StreamingQuery};
use super::sinks::{Callback, CallbackSink, ConsoleSink, GrowingTable, MemorySink};
use crate::api::reader::path_text;
use crate::api::{DataFrame, Printer};
use crate::error::{Result, bail, error};
use crate::formats::{self, Destination, SaveMode};
use crate::options::check_options;
use crate::plan::unresolved::Relation;
use crate::runtime::Cancellation;
use crate::streaming::sinks::{self, FileSink};
use crate::streaming::{Clock, Job, OutputMode, Schedule, Sink, StreamingQueryProgress, Trigger};

const CONSOLE_ROWS: usize = 20;

/// Describes how a stream runs and where its rows go.
///
/// ```
/// use zeolite::dsl::{count, lit, window};
/// use zeolite::{OutputMode, Trigger};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let events = folder.path();
/// std::fs::write(events.join("1.json"), r#"{"page": "/", "at": "2030-01-01 10:07:00"}"#).unwrap();
/// let session = zeolite::Session::new();
/// let visits = session.read_stream().schema("page STRING, at TIMESTAMP").json(events)?;
/// let counts = visits.group_by([window("at", lit("5 minutes")), "page".into()]).agg([count(1)])?;
/// let writer = counts.write_stream().output_mode(OutputMode::Complete).trigger(Trigger::AvailableNow);
/// writer.format("memory").query_name("counts").start()?.await_termination()?;
/// assert_eq!(session.table("counts")?.count()?, 1);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[must_use]
pub struct DataStreamWriter {
    frame: DataFrame,
    destination: Destination,
    mode: OutputMode,
    name: Option<String>,
    callback: Option<Callback>,
    schedule: Schedule,
}

impl DataFrame {
    /// Starts to describe the running of a query that reads a stream.
    pub fn write_stream(&self) -> DataStreamWriter {
        let (destination, mode, schedule) = Default::default();
        DataStreamWriter { frame: self.clone(), destination, mode, name: None, callback: None, schedule }
    }

    /// Runs `COPY` of a stream, until it ends or is interrupted.
    pub(in crate::api) fn copy_stream(&self, destination: Destination) -> Result<()> {
        let running = self.session().start_statement(Duration::ZERO);
        let (prepared, schedule, mut sink) =
            DataStreamWriter { destination, ..self.write_stream() }.prepare(running)?;
        prepared.run(schedule, &mut *sink)
    }
}

impl DataStreamWriter {
    /// Names the sink: `console`, `memory`, `kafka`, or a format of files. Without it, files are Parquet.
    pub fn format(mut self, format: &str) -> DataStreamWriter {
        self.destination.format = Some(format.to_lowercase());
        self
    }

    /// Sets an option of the sink or of its format. Those of `COPY`, and `checkpointLocation`, are options too.
    pub fn option(mut self, key: &str, value: impl ToString) -> DataStreamWriter {
        self.destination.options.retain(|(known, _)| !known.eq_ignore_ascii_case(key));
        self.destination.options.push((key.to_owned(), value.to_string()));
        self
    }

    /// Says which rows each batch gives. By default each row comes once, when it is final.
    pub fn output_mode(self, mode: OutputMode) -> DataStreamWriter {
        DataStreamWriter { mode, ..self }
    }

    /// Says when batches run. By default one starts as soon as there is input.
    pub fn trigger(mut self, trigger: Trigger) -> DataStreamWriter {
        self.schedule.trigger = trigger;
        self
    }

    /// Keeps offsets and state in this folder, so that the query goes on from where its last run ended.
    pub fn checkpoint(mut self, folder: impl Into<PathBuf>) -> DataStreamWriter {
        self.schedule.checkpoint = Some(folder.into());
        self
    }

    /// Replaces the system's clock.
    pub fn clock(mut self, clock: Clock) -> DataStreamWriter {
        self.schedule.clock = clock;
        self
    }

    /// Names the temporary view that the `memory` sink fills.
    pub fn query_name(self, name: &str) -> DataStreamWriter {
        DataStreamWriter { name: Some(name.to_owned()), ..self }
    }

    /// Puts the rows that have the same values in these columns in a folder of their own.
    pub fn partition_by<'a>(mut self, columns: impl IntoIterator<Item = &'a str>) -> DataStreamWriter {
        self.destination.partition_by = columns.into_iter().map(str::to_owned).collect();
        self
    }

    /// Makes a function the sink. It gets the rows and the number of each batch, and an error from it ends the stream.
    /// After a crash it may get the last batch again, under the same number.
    pub fn foreach_batch(self, write: impl FnMut(DataFrame, u64) -> Result<()> + Send + 'static) -> DataStreamWriter {
        DataStreamWriter { callback: Some(Box::new(write)), ..self }
    }

    /// Calls a function after each batch.
    pub fn on_progress(mut self, mut listen: impl FnMut(&StreamingQueryProgress) + Send + 'static) -> DataStreamWriter {
        self.schedule.listeners.push(Box::new(move |progress| {
            listen(progress);
            Ok(())
        }));
        self
    }

    /// Starts a stream whose sink has no path. A query that cannot run, or a checkpoint that does not suit it, fails now.
    pub fn start(self) -> Result<StreamingQuery> {
        let running = self.frame.session().watch(Cancellation::default());
        let (prepared, schedule, sink) = self.prepare(running)?;
        prepared.spawn(schedule, sink)
    }

    /// Starts a stream into a folder of files.
    pub fn start_path(mut self, folder: impl AsRef<Path>) -> Result<StreamingQuery> {
        self.destination.path = path_text(folder.as_ref())?;
        self.start()
    }

    fn prepare(mut self, running: Arc<Cancellation>) -> Result<(Prepared, Schedule, Box<dyn Sink + Send>)> {
        for (key, value) in std::mem::take(&mut self.destination.options) {
            match key.to_lowercase().replace('_', "").as_str() {
                "checkpoint" | "checkpointlocation" => self.schedule.checkpoint = Some(formats::local_path(&value)?),
                "trigger" => self.schedule.trigger = value.parse()?,
                "outputmode" => self.mode = value.parse()?,
                "mode" => self.destination.mode = SaveMode::named(&value)?,
                "path" => self.destination.path = value,
                "progress" => self.log_progress(&formats::local_path(&value)?)?,
                _ => self.destination.options.push((key, value)),
            }
        }
        let prepared = Prepared::new(&self.frame, Some(self.mode), running)?;
        let sink = self.sink(prepared.job())?;
        Ok((prepared, self.schedule, sink))
    }

    /// Adds a line of JSON to a file for each batch.
    fn log_progress(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let failed = move |cause: io::Error| error!(TASK_WRITE_FAILED, "cannot write {name}: {cause}");
        let mut file = OpenOptions::new().append(true).create(true).open(path).map_err(&failed)?;
        self.schedule.listeners.push(Box::new(move |progress| {
            let line = serde_json::to_string(progress).map_err(io::Error::from);
            line.and_then(|line| file.write_all((line + "\n").as_bytes())).map_err(&failed)
        }));
        Ok(())
    }

    fn sink(&mut self, job: &Job) -> Result<Box<dyn Sink + Send>> {
        let (session, destination) = (self.frame.session().clone(), std::mem::take(&mut self.destination));
        let takes = |options: &[&str], sink: &str| {
            if !destination.partition_by.is_empty() {
                bail!(INVALID_OPTIONS, "only files can be partitioned");
            }
            check_options(&destination.options, &[options], sink)
        };
        Ok(match (self.callback.take(), destination.format.as_deref()) {
            (Some(_), Some(format)) => {
                bail!(INVALID_OPTIONS, "a stream has one sink, not both {format} and a callback")
            }
            (Some(callback), None) => {
                takes(&[], "a callback").map(|()| Box::new(CallbackSink { session, callback }))?
            }
            (None, Some("console")) => {
                takes(&["numRows"], "the console")?;
                let rows = destination.options.last().map_or(Ok(CONSOLE_ROWS), |(_, rows)| rows.parse());
                let rows = rows.map_err(|_| error!(INVALID_OPTIONS, "the option `numRows` must be a whole number"))?;
                let printer = Printer { max_rows: Some(rows), ..Printer::default() };
                Box::new(ConsoleSink::new(&session, printer, Box::new(io::stdout()))?)
            }
            (None, Some("memory")) => {
                takes(&[], "a memory table")?;
                let Some(name) = self.name.take() else {
                    bail!(INVALID_OPTIONS, "a memory table needs a `query_name`")
                };
                let table = GrowingTable::new(job.fields());
                session
                    .frame(Relation::Provided { name: name.clone(), table: table.clone() })?
                    .create_or_replace_temp_view(&name)?;
                Box::new(MemorySink { table, mode: self.mode })
            }
            (None, Some("kafka")) => sinks::kafka(&destination, job)?,
            _ if self.mode != OutputMode::Append => bail!(STREAMING_OUTPUT_MODE, "files can only be appended to"),
            _ => {
                self.check_checkpoint(&destination.path)?;
                Box::new(FileSink::new(destination, job.fields(), session.config())?)
            }
        })
    }

    fn check_checkpoint(&self, output: &str) -> Result<()> {
        let Some(checkpoint) = &self.schedule.checkpoint else {
            bail!(
                CHECKPOINT_LOCATION_NOT_SPECIFIED,
                "a stream into files needs a CHECKPOINT folder, to write each row once"
            );
        };
        let [checkpoint, output] =
            [checkpoint, &formats::local_path(output)?].map(|path| std::path::absolute(path).unwrap_or_default());
        let is_hidden = |inside: &Path| inside.iter().any(|part| part.to_string_lossy().starts_with(['_', '.']));
        if checkpoint.strip_prefix(&output).is_ok_and(|inside| !is_hidden(inside)) {
            bail!(
                INVALID_OPTIONS,
                "a checkpoint in the output folder would be read as data, unless its name starts with `_`"
            );
        }
        Ok(())
    }
}
