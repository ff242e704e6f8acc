//! Results as text, for people and for programs.

mod grid;
mod table;

use std::io::{self, Write};

use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use grid::Grid;

use super::frame::Purpose;
use super::{Batches, DataFrame};
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::functions::text::{Style, printer};
use crate::runtime::map_in_parallel;
use crate::types::Field;
use crate::vector::Batch;

/// How many rows each worker turns into text before any is written.
const ROWS_PER_TURN: usize = 32 << 10;

/// A way to write rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns in a frame, with their types.
    #[default]
    Table,
    /// A line for each value, for wide rows.
    Vertical,
    /// A Markdown table.
    Markdown,
    /// Comma-separated values.
    Csv,
    /// Tab-separated values, as spark-sql prints them.
    Tsv,
    /// A JSON object on each line, with nulls written.
    Json,
    /// An Arrow IPC stream.
    Arrow,
}

/// Runs a query and writes its rows.
///
/// ```
/// let mut printer = zeolite::Printer::default();
/// printer.format = zeolite::Format::Tsv;
/// let mut text = Vec::new();
/// printer.print(&zeolite::Session::new().sql("SELECT 1 AS a, array('x') AS b")?, &mut text)?;
/// assert_eq!(text, b"a\tb\n1\t[\"x\"]\n");
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Printer {
    /// The format.
    pub format: Format,
    /// Whether a table, CSV or TSV starts with the names of its columns.
    pub header: bool,
    /// The most rows that a table or a vertical view shows, and holds in memory: the first ones and the last.
    pub max_rows: Option<usize>,
    /// The width in characters that a table must fit, by cutting values short and leaving columns out.
    pub width: Option<usize>,
    /// Whether a table uses terminal colours.
    pub color: bool,
}

impl Default for Printer {
    fn default() -> Printer {
        Printer { format: Format::Table, header: true, max_rows: None, width: None, color: false }
    }
}

impl Printer {
    /// Writes the rows, and gives their number; `None` for a command that has no result, of which nothing is written.
    pub fn print(&self, frame: &DataFrame, out: &mut dyn Write) -> Result<Option<u64>> {
        if frame.purpose() == Purpose::Acknowledgement {
            return Ok(None);
        }
        let (batches, config) = (frame.stream()?, frame.snapshot().config());
        let fields = batches.fields().to_vec();
        let rows = match self.format {
            Format::Table | Format::Vertical | Format::Markdown if frame.purpose() == Purpose::Text => {
                return write_lines(batches, config, out, &|batch, text| tsv(batch, &fields, config, text))
                    .map(|_| None);
            }
            Format::Table | Format::Vertical | Format::Markdown => {
                let max_rows = self.max_rows.filter(|_| self.format != Format::Markdown);
                let grid = Grid::gather(batches, max_rows, &config.time_zone)?;
                self.draw(&grid, out).map_err(Printer::write_error)?;
                grid.total_rows
            }
            Format::Tsv => {
                if self.header {
                    let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
                    writeln!(out, "{}", names.join("\t")).map_err(Printer::write_error)?;
                }
                write_lines(batches, config, out, &|batch, text| tsv(batch, &fields, config, text))?
            }
            Format::Csv | Format::Json => return Err(Error::unsupported("printing CSV or JSON")),
            Format::Arrow => write_arrow(batches, out)?,
        };
        Ok(Some(rows))
    }

    /// Writes a table of the first rows, and computes no more than it must to tell whether there are others.
    pub(super) fn print_first(&self, frame: &DataFrame, rows: usize, out: &mut dyn Write) -> Result<()> {
        let batches = frame.limit(rows.saturating_add(1))?.stream()?;
        let mut grid = Grid::gather(batches, None, &frame.snapshot().config().time_zone)?;
        let has_more = grid.truncate(rows);
        self.draw(&grid, out).map_err(Printer::write_error)?;
        if has_more { writeln!(out, "only showing top {rows} rows").map_err(Printer::write_error) } else { Ok(()) }
    }

    /// The error for output that could not be written: `BROKEN_PIPE` if its reader has gone, else `CANNOT_WRITE_OUTPUT`.
    pub fn write_error(cause: io::Error) -> Error {
        let class = if cause.kind() == io::ErrorKind::BrokenPipe { "BROKEN_PIPE" } else { "CANNOT_WRITE_OUTPUT" };
        Error::new(class, format!("cannot write the result: {cause}"))
    }
}

/// Encodes batches side by side, and writes them in order.
fn write_lines(
    mut batches: Batches,
    config: &Config,
    out: &mut dyn Write,
    encode: &(dyn Fn(&Batch, &mut String) -> Result<()> + Sync),
) -> Result<u64> {
    let mut total = 0;
    loop {
        let (mut turn, mut rows) = (Vec::new(), 0);
        while rows < ROWS_PER_TURN * config.threads
            && let Some(batch) = batches.next_batch().transpose()?
        {
            rows += batch.rows;
            turn.push(batch);
        }
        let threads = if rows < config.batch_rows { 1 } else { config.threads };
        let texts = map_in_parallel(threads, turn, |batch| {
            let mut text = String::with_capacity(batch.bytes());
            encode(&batch, &mut text).map(|()| text)
        })?;
        texts.iter().try_for_each(|text| out.write_all(text.as_bytes())).map_err(Printer::write_error)?;
        total += rows as u64;
        if rows < ROWS_PER_TURN * config.threads {
            return Ok(total);
        }
    }
}

fn tsv(batch: &Batch, fields: &[Field], config: &Config, text: &mut String) -> Result<()> {
    let arrays = batch.to_arrays()?;
    let columns = arrays.iter().zip(fields);
    let printers: Vec<_> =
        columns.map(|(array, field)| printer(array, &field.ty, Style::Shell, &config.time_zone)).collect();
    for row in 0..batch.rows {
        for (position, print) in printers.iter().enumerate() {
            if position > 0 {
                text.push('\t');
            }
            print(row, text);
        }
        text.push('\n');
    }
    Ok(())
}

fn write_arrow(batches: Batches, out: &mut dyn Write) -> Result<u64> {
    let failed = |cause| match cause {
        ArrowError::IoError(_, cause) => Printer::write_error(cause),
        cause => cause.into(),
    };
    let mut writer = StreamWriter::try_new(out, &batches.schema()).map_err(failed)?;
    let mut rows = 0;
    for batch in batches {
        let batch = batch?;
        rows += batch.num_rows() as u64;
        writer.write(&batch).map_err(failed)?;
    }
    writer.finish().map_err(failed)?;
    Ok(rows)
}
