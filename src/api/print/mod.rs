//! Results as text, for people and for programs.

mod grid;
mod html;
mod table;

use std::io::{self, Write};

use arrow::error::ArrowError;
use arrow::ipc::writer::StreamWriter;
use grid::Grid;

use super::frame::Purpose;
use super::stack::guarded;
use super::{Batches, DataFrame};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::formats::{EncoderBuffers, RowEncoder};
use crate::functions::text::{Style, check_printed, printer};
use crate::runtime::map_in_parallel;
use crate::types::Field;
use crate::vector::Batch;

/// About how many bytes of values a worker turns into text at a time.
const RUN_BYTES: usize = 2 << 20;

/// A way to write rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns in a frame, with their types.
    #[default]
    #[cfg_attr(feature = "cli", value(aliases = ["box", "duckbox"]))]
    Table,
    /// A line for each value, for wide rows.
    #[cfg_attr(feature = "cli", value(alias = "line"))]
    Vertical,
    /// A Markdown table.
    Markdown,
    /// An HTML table.
    Html,
    /// Comma-separated values.
    Csv,
    /// Tab-separated values, as spark-sql prints them.
    #[cfg_attr(feature = "cli", value(alias = "tabs"))]
    Tsv,
    /// A JSON object on each line, with nulls written.
    #[cfg_attr(feature = "cli", value(alias = "jsonlines"))]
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
        guarded(|| self.write_rows(frame, out))
    }

    fn write_rows(&self, frame: &DataFrame, out: &mut dyn Write) -> Result<Option<u64>> {
        let (batches, config) = (frame.stream()?, &*frame.session().config());
        let fields = batches.fields().to_vec();
        let rows = match self.format {
            Format::Table | Format::Vertical | Format::Markdown if frame.purpose() == Purpose::Text => {
                return write_lines(batches, config, out, &|batches, buffers| {
                    tsv(batches, &fields, config, &mut buffers.text)
                })
                .map(|_| None);
            }
            Format::Html if frame.purpose() == Purpose::Text => {
                let grid = Grid::gather(batches, None, &config.time_zone)?;
                return html::text(&grid, out).map(|()| None).map_err(Printer::write_error);
            }
            Format::Table | Format::Vertical | Format::Markdown | Format::Html => {
                let max_rows = self.max_rows.filter(|_| matches!(self.format, Format::Table | Format::Vertical));
                let grid = Grid::gather(batches, max_rows, &config.time_zone)?;
                self.draw(&grid, out).map_err(Printer::write_error)?;
                grid.total_rows
            }
            Format::Tsv => {
                if self.header {
                    let names: Vec<&str> = fields.iter().map(|field| field.name.as_str()).collect();
                    writeln!(out, "{}", names.join("\t")).map_err(Printer::write_error)?;
                }
                write_lines(batches, config, out, &|batches, buffers| tsv(batches, &fields, config, &mut buffers.text))?
            }
            Format::Csv | Format::Json => {
                let encoder = match self.format {
                    Format::Csv => RowEncoder::csv(&fields, &[], config)?,
                    _ => RowEncoder::json(&fields, &[("ignoreNullFields".to_owned(), "false".to_owned())], config)?,
                };
                if self.header {
                    out.write_all(encoder.header().as_bytes()).map_err(Printer::write_error)?;
                }
                write_lines(batches, config, out, &|batches, buffers| encoder.encode(batches, &mut buffers.encoder))?
            }
            Format::Arrow => write_arrow(batches, out)?,
        };
        Ok(Some(rows))
    }

    /// Writes the first rows, and computes no more. The formats for people also say whether there are others.
    pub fn print_first(&self, frame: &DataFrame, rows: usize, out: &mut dyn Write) -> Result<()> {
        if frame.purpose() != Purpose::Rows {
            return self.print(frame, out).map(drop);
        }
        if !matches!(self.format, Format::Table | Format::Vertical | Format::Markdown | Format::Html) {
            return self.print(&frame.limit(rows)?, out).map(drop);
        }
        let batches = frame.limit(rows.saturating_add(1))?.stream()?;
        let mut grid = Grid::gather(batches, None, &frame.session().config().time_zone)?;
        let has_more = grid.truncate(rows);
        self.draw(&grid, out).map_err(Printer::write_error)?;
        if has_more { writeln!(out, "only showing top {rows} rows").map_err(Printer::write_error) } else { Ok(()) }
    }

    /// The error for output that could not be written: `BROKEN_PIPE` if its reader has gone, else `CANNOT_WRITE_OUTPUT`.
    pub fn write_error(cause: io::Error) -> Error {
        let cause = match cause.downcast::<Error>() {
            Ok(own) => return own,
            Err(cause) => cause,
        };
        let class = if cause.kind() == io::ErrorKind::BrokenPipe { "BROKEN_PIPE" } else { "CANNOT_WRITE_OUTPUT" };
        Error::new(class, format!("cannot write the result: {cause}"))
    }
}

/// The memory that one worker uses again in each turn.
#[derive(Default)]
struct Buffers {
    encoder: EncoderBuffers,
    text: String,
}

type Encode<'a> = &'a (dyn for<'b> Fn(&[Batch], &'b mut Buffers) -> Result<&'b [u8]> + Sync);

/// Encodes runs of batches side by side, and writes them in order.
fn write_lines(mut batches: Batches, config: &Config, out: &mut dyn Write, encode: Encode) -> Result<u64> {
    let mut buffers: Vec<Buffers> = std::iter::repeat_with(Buffers::default).take(config.threads).collect();
    let (mut batches, mut total) = (Batch::cut_to_write(std::iter::from_fn(move || batches.next_batch())), 0);
    loop {
        let mut runs = Vec::new();
        while runs.len() < config.threads
            && let run = next_run(&mut batches)?
            && !run.is_empty()
        {
            runs.push(run);
        }
        if runs.is_empty() {
            return Ok(total);
        }
        total += runs.iter().flatten().map(|batch| batch.rows as u64).sum::<u64>();
        let work = runs.into_iter().zip(&mut buffers).collect();
        let texts = map_in_parallel(config.threads, work, |(run, buffers)| encode(&run, buffers))?;
        texts.into_iter().try_for_each(|text| out.write_all(text)).map_err(Printer::write_error)?;
    }
}

fn next_run(batches: &mut dyn Iterator<Item = Result<Batch>>) -> Result<Vec<Batch>> {
    let (mut run, mut bytes) = (Vec::new(), 0);
    while bytes < RUN_BYTES
        && let Some(batch) = batches.next().transpose()?
    {
        bytes += batch.written_bytes().max(batch.rows * batch.columns.len().max(1) * size_of::<u64>());
        run.push(batch);
    }
    Ok(run)
}

fn tsv<'a>(batches: &[Batch], fields: &[Field], config: &Config, text: &'a mut String) -> Result<&'a [u8]> {
    text.clear();
    for batch in batches {
        let arrays = batch.to_arrays()?;
        let columns = arrays.iter().zip(fields);
        let printers: Vec<_> =
            columns.map(|(array, field)| printer(array, &field.ty, Style::Shell, &config.time_zone)).collect();
        for row in 0..batch.rows {
            for (position, (print, field)) in printers.iter().zip(fields).enumerate() {
                if position > 0 {
                    text.push('\t');
                }
                let start = text.len();
                print(row, text);
                check_printed(&field.ty, text.len() - start)?;
            }
            text.push('\n');
        }
    }
    Ok(text.as_bytes())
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
