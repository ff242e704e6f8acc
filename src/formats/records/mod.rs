//! What CSV, JSON and text files share: they are cut into blocks of whole records, which workers decode side by side.

mod blocks;
mod cell;
mod columns;
mod input;
mod ranges;
mod survey;
mod table;

use arrow::buffer::Buffer;
pub use blocks::{BLOCK_BYTES, MAX_RECORD_BYTES};
pub use cell::Cell;
pub use columns::{Nulls, Strings};
pub use input::{Codec, Inputs, Rest, fill, read_start};
pub use ranges::WRONG_CUT;
pub use table::{WRONG_GUESS, open};

use crate::config::Inference;
use crate::error::{Error, Result, bail};
use crate::options::Options;
use crate::types::{Field, Type};
use crate::vector::{Batch, Vector};

/// A file's compression is told by its content, so the option is only accepted.
pub const OPTIONS: &[&str] = &["encoding", "charset", "compression"];

/// How many zero bytes follow a block, so that wide loads near its end need no special case.
pub const PADDING: usize = 64;

/// How much of a file is read to find its layout.
pub const HEAD_BYTES: usize = 256 << 10;

/// A format of text files whose records follow one another.
pub trait RecordFormat: Send + Sync + 'static {
    const NAME: &'static str;
    /// What the start of one file says about the rest.
    type Layout: Send + Sync;
    /// What some records say about the columns.
    type Evidence: Default + Send;
    /// The state of one worker.
    type Scratch: Default + Send;

    /// Looks at the start of a file, and also gives the number of bytes before its first record.
    fn layout(&self, head: &[u8], is_whole: bool) -> Result<(Self::Layout, usize), Fault>;

    /// The length of the whole records in `bytes`, which start with a record; 0 if there is none yet.
    fn cut(&self, layout: &Self::Layout, bytes: &[u8]) -> usize;

    /// Whether these bytes, which follow the whole records that [`RecordFormat::cut`] found, start no other record.
    fn is_filler(bytes: &[u8]) -> bool {
        bytes.is_empty()
    }

    /// What it has found out about the files, for [`RecordFormat::learn`].
    fn learned(&self) -> postcard::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    /// Takes over what a format with the same options has found out, in place of looking at the files.
    fn learn(&mut self, _learned: &[u8]) -> postcard::Result<()> {
        Ok(())
    }

    /// Whether the columns are still to be inferred.
    fn infers(&self) -> bool;

    /// Whether `inference` calls for every record, and not just the start of every file.
    fn needs_all_records(inference: Inference) -> bool {
        inference == Inference::All
    }

    /// Adds to the evidence. Malformed records are passed over: the scan reports them.
    fn observe(&self, layout: &Self::Layout, block: &Block, scratch: &mut Self::Scratch, evidence: &mut Self::Evidence);

    /// Fixes the columns, or returns false if the evidence changed how files are read, and must be gathered again.
    fn conclude(&mut self, evidence: Vec<Self::Evidence>, is_guess: bool) -> Result<bool>;

    fn fields(&self) -> &[Field];

    /// See [`super::FileTable::note`].
    fn note(&self, _field: usize) -> Option<String> {
        None
    }

    /// Reads some fields of a block. One `scratch` always comes with the same `fields`.
    fn decode(
        &self,
        layout: &Self::Layout,
        block: &Block,
        fields: &[usize],
        scratch: &mut Self::Scratch,
    ) -> Result<Batch, Fault>;
}

/// Whole records of one file.
pub struct Block<'a> {
    pub text: &'a str,
    /// The text and its padding.
    buffer: &'a Buffer,
    pub file: usize,
    pub is_last: bool,
    /// It was taken from the middle of a file for a sample, and so may start inside a record.
    pub is_excerpt: bool,
}

impl<'a> Block<'a> {
    /// Takes a buffer that ends in padding.
    pub fn new(buffer: &'a Buffer, file: usize, is_last: bool) -> Result<Block<'a>, Fault> {
        let text = simdutf8::compat::from_utf8(&buffer[..buffer.len() - PADDING]);
        let text = text.map_err(|error| Fault::not_utf8(error.valid_up_to()))?;
        Ok(Block { text, buffer, file, is_last, is_excerpt: false })
    }

    #[inline(always)]
    pub fn padded(&self) -> &'a [u8] {
        self.buffer.as_slice()
    }
}

/// Something wrong at a place in a block.
#[derive(Debug)]
pub struct Fault {
    pub offset: usize,
    pub cause: String,
    /// Whether a schema inferred from all records might not meet it.
    pub contradicts: bool,
}

impl Fault {
    #[cold]
    pub fn malformed(offset: usize, cause: impl Into<String>) -> Fault {
        Fault { offset, cause: cause.into(), contradicts: false }
    }

    #[cold]
    pub fn contradiction(offset: usize, cause: impl Into<String>) -> Fault {
        Fault { offset, cause: cause.into(), contradicts: true }
    }

    pub fn not_utf8(offset: usize) -> Fault {
        let advice = "name its encoding with the option `encoding`, such as 'windows-1252'";
        Fault::malformed(offset, format!("the text is not UTF-8; {advice}"))
    }

    /// A value that the type of its column cannot hold.
    #[cold]
    pub fn misfit(offset: usize, value: &str, field: &Field) -> Fault {
        let (value, ty) = (excerpt(value), field.ty.to_string().to_uppercase());
        Fault::contradiction(offset, format!("the value `{value}` of `{}` is not a valid {ty}", field.name))
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::malformed(0, error.message())
    }
}

/// The start of a text, short enough for a message.
pub fn excerpt(text: &str) -> String {
    let shown: String = text.chars().take_while(|&next| next != '\n' && next != '\r').take(60).collect();
    if shown.len() < text.trim_end().len() { shown + "…" } else { shown }
}

/// The length of the whole lines in `bytes`.
pub fn whole_lines(bytes: &[u8]) -> usize {
    memchr::memrchr(b'\n', bytes).or_else(|| memchr::memrchr(b'\r', bytes)).map_or(0, |last| last + 1)
}

/// The position of the first line break from `start` on, or else the end.
pub fn line_end(bytes: &[u8], start: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &bytes[start..]).map_or(bytes.len(), |length| start + length)
}

/// For a bit at each quote of 64 bytes, a bit for each byte from an opening quote to just before its closing one. `open`
/// carries the state to the next 64.
#[inline(always)]
pub fn between_quotes(quotes: u64, open: &mut u64) -> u64 {
    let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ parity << shift) ^ *open;
    *open = (inside.cast_signed() >> 63).cast_unsigned();
    inside
}

/// What becomes of malformed records: the options `mode` and `columnNameOfCorruptRecord`.
#[derive(Debug)]
pub struct Recovery {
    mode: Mode,
    /// The declared field that receives their text.
    pub corrupt_field: Option<usize>,
}

#[derive(Debug, PartialEq, Eq)]
enum Mode {
    FailFast,
    Permissive,
    DropMalformed,
}

impl Recovery {
    pub fn new(options: &Options, schema: Option<&[Field]>) -> Result<Recovery> {
        let mode = match options.get("mode").map(str::to_uppercase).as_deref() {
            None | Some("FAILFAST") => Mode::FailFast,
            Some("PERMISSIVE") => Mode::Permissive,
            Some("DROPMALFORMED") => Mode::DropMalformed,
            Some(other) => bail!(INVALID_OPTIONS, "`mode` must be FAILFAST, PERMISSIVE or DROPMALFORMED, not {other}"),
        };
        let name = options.get("columnNameOfCorruptRecord").unwrap_or("_corrupt_record");
        let schema = schema.unwrap_or_default();
        let corrupt_field = schema.iter().position(|field| field.name == name);
        if corrupt_field.is_some_and(|field| schema[field].ty != Type::String) {
            bail!(INVALID_CORRUPT_RECORD_TYPE, "the column `{name}` holds malformed records, and must be a STRING");
        }
        Ok(Recovery { mode, corrupt_field })
    }

    pub fn fails_fast(&self) -> bool {
        self.mode == Mode::FailFast
    }

    pub fn keeps_malformed(&self) -> bool {
        self.mode == Mode::Permissive
    }

    /// Notes that `row` is malformed, or fails.
    #[cold]
    pub fn note(&self, malformed: &mut Vec<u32>, row: usize, fault: impl FnOnce() -> Fault) -> Result<(), Fault> {
        malformed.push(row as u32);
        if self.fails_fast() { Err(fault()) } else { Ok(()) }
    }

    /// Makes the batch. A column that is `None` gets the text of each malformed record.
    pub fn finish<'a>(
        &self,
        columns: Vec<Option<Vector>>,
        rows: usize,
        mut malformed: Vec<u32>,
        record: impl Fn(usize) -> &'a str,
    ) -> Result<Batch> {
        malformed.sort_unstable();
        let is_malformed = |row: usize| malformed.binary_search(&(row as u32)).is_ok();
        let records = || {
            let texts = (0..rows).map(|row| is_malformed(row).then(|| record(row)));
            Vector::Flat(std::sync::Arc::new(texts.collect::<arrow::array::StringViewArray>()))
        };
        let batch = Batch::new(columns.into_iter().map(|column| column.unwrap_or_else(records)).collect(), rows);
        if self.mode != Mode::DropMalformed || malformed.is_empty() {
            return Ok(batch);
        }
        batch.keep(&(0..rows as u32).filter(|&row| !is_malformed(row as usize)).collect::<Vec<_>>())
    }
}
