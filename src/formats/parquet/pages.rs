//! Walking the pages of a column chunk, and reading only the bodies that are asked for.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use parquet::basic::CompressionCodec;

use super::buffers::{Padded, Pool};
use super::file::{Input, damaged};
use super::footer::ChunkSummary;
use super::large_pages::LargePages;
use super::thrift::Value;
use super::{library, snappy};
use crate::error::{Result, bail};
use crate::runtime::{batch_limit, memory_limit};

/// Read after a page, in the hope that it covers the next header.
const HEADER_BYTES: usize = 512;
/// Pages below this size are read several at a time.
const SMALL_PAGE_BYTES: usize = 8 << 10;
const READ_AHEAD_BYTES: usize = 64 << 10;

/// What a worker reuses from page to page.
#[derive(Default)]
pub struct Workspace {
    pub pool: Pool,
    pub large_pages: Arc<LargePages>,
    zstd: Mutex<Option<zstd::bulk::Decompressor<'static>>>,
}

impl Workspace {
    pub fn sharing(large_pages: Arc<LargePages>) -> Workspace {
        Workspace { large_pages, ..Workspace::default() }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum PageKind {
    /// The first version, in which the levels are compressed with the values.
    Data,
    DataV2,
    Dictionary,
    #[default]
    Other,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Encoding {
    Plain,
    Dictionary,
    Rle,
    BitPacked,
    Deltas,
    DeltaLengths,
    SharedPrefixes,
    SplitStreams,
    #[default]
    Other,
}

impl Encoding {
    pub fn numbered(number: usize) -> Encoding {
        match number {
            0 => Encoding::Plain,
            2 | 8 => Encoding::Dictionary,
            3 => Encoding::Rle,
            4 => Encoding::BitPacked,
            5 => Encoding::Deltas,
            6 => Encoding::DeltaLengths,
            7 => Encoding::SharedPrefixes,
            9 => Encoding::SplitStreams,
            _ => Encoding::Other,
        }
    }
}

#[derive(Clone, Default)]
pub struct Header {
    pub kind: PageKind,
    /// Counts NULLs too.
    pub values: usize,
    pub encoding: Encoding,
    pub level_encoding: Encoding,
    /// In the second version, the lengths of the repetition and definition levels.
    pub level_bytes: [usize; 2],
    pub plain_bytes: usize,
    stored_bytes: usize,
    checksum: Option<u32>,
    is_uncompressed: bool,
    pub body_offset: u64,
}

impl Header {
    fn parse(input: &mut &[u8]) -> Option<Header> {
        let mut header = Header::default();
        Value::root(input).fields(|id, field| {
            match id {
                2 => header.plain_bytes = field.size()?,
                3 => header.stored_bytes = field.size()?,
                4 => header.checksum = Some(field.int()? as u32),
                5 => header.parse_details(PageKind::Data, field)?,
                7 => header.parse_details(PageKind::Dictionary, field)?,
                8 => header.parse_details(PageKind::DataV2, field)?,
                _ => field.skip()?,
            }
            Some(())
        })?;
        Some(header)
    }

    fn parse_details(&mut self, kind: PageKind, details: Value) -> Option<()> {
        use PageKind::*;
        self.kind = kind;
        details.fields(|id, field| {
            match (kind, id) {
                (_, 1) => self.values = field.size()?,
                (Data, 2) | (DataV2, 4) => self.encoding = Encoding::numbered(field.size()?),
                (Data, 3) => self.level_encoding = Encoding::numbered(field.size()?),
                (DataV2, 5) => self.level_bytes[1] = field.size()?,
                (DataV2, 6) => self.level_bytes[0] = field.size()?,
                (DataV2, 7) => self.is_uncompressed = !field.bool()?,
                _ => field.skip()?,
            }
            Some(())
        })
    }
}

/// A page is decompressed in one piece.
fn check_size(bytes: usize) -> Result<()> {
    let limit = memory_limit().max(batch_limit());
    if bytes > limit {
        bail!(LIMIT_EXCEEDED, "a page of {bytes} bytes is longer than the {} MB that queries may use", limit >> 20);
    }
    Ok(())
}

pub struct Pages {
    input: Input,
    pub workspace: Arc<Workspace>,
    codec: CompressionCodec,
    start: u64,
    /// From the next header to the end of the chunk.
    rest: Range<u64>,
    /// No page can be longer than the whole chunk.
    plain_bytes: usize,
    /// The latest read, and its offset.
    window: Option<(u64, Padded)>,
}

impl Pages {
    pub fn new(input: Input, chunk: &ChunkSummary, workspace: Arc<Workspace>) -> Result<Pages> {
        let rest = chunk.range.clone();
        if rest.end > input.len() {
            return Err(damaged("a column lies outside the file"));
        }
        let (codec, plain_bytes) = (chunk.codec()?, chunk.plain_bytes as usize);
        Ok(Pages { input, workspace, codec, start: rest.start, rest, plain_bytes, window: None })
    }

    pub fn next_header(&mut self) -> Result<Header> {
        let left = (self.rest.end - self.rest.start) as usize;
        let mut wanted = 1;
        while wanted <= left {
            let bytes = self.read_at_least(self.rest.start, wanted, wanted * 8 + HEADER_BYTES)?;
            let mut after = &bytes[..];
            if let Some(header) = Header::parse(&mut after) {
                check_size(header.plain_bytes)?;
                if header.stored_bytes > left - (bytes.len() - after.len()) {
                    break;
                }
                let body_offset = self.rest.start + (bytes.len() - after.len()) as u64;
                self.rest.start = body_offset + header.stored_bytes as u64;
                return Ok(Header { body_offset, ..header });
            }
            wanted = bytes.len() + 1;
        }
        Err(damaged("a page header is invalid or missing"))
    }

    /// The body that starts at `offset`, as it is stored.
    pub fn stored_at(&mut self, offset: u64) -> Result<Padded> {
        if offset < self.rest.start {
            self.rest.start = self.start;
        }
        loop {
            match self.next_header()? {
                header if header.body_offset < offset => {}
                header if header.body_offset == offset => return self.stored(&header),
                _ => return Err(damaged("a page header is invalid or missing")),
            }
        }
    }

    fn stored(&mut self, header: &Header) -> Result<Padded> {
        let len = header.stored_bytes;
        let ahead = if len < SMALL_PAGE_BYTES { READ_AHEAD_BYTES } else { len + HEADER_BYTES };
        let stored = self.read_at_least(header.body_offset, len, ahead)?.slice(0..len);
        stored
            .filter(|stored| header.checksum.is_none_or(|checksum| crc32fast::hash(stored) == checksum))
            .ok_or_else(|| damaged("a page does not match its checksum"))
    }

    /// The definition levels of a page of the second version, and the rest of the page, decompressed.
    pub fn body(&mut self, header: &Header) -> Result<(Padded, Padded)> {
        let (stored, [repetitions, definitions]) = (self.stored(header)?, header.level_bytes);
        let start = repetitions + definitions;
        let (Some(levels), Some(stored), Some(plain_bytes)) =
            (stored.slice(repetitions..start), stored.after(start), header.plain_bytes.checked_sub(start))
        else {
            return Err(damaged("the levels of a page are longer than the page"));
        };
        if header.is_uncompressed || self.codec == CompressionCodec::UNCOMPRESSED || stored.is_empty() {
            return Ok((levels, stored));
        }
        let plain = self.decompress(&stored, plain_bytes).ok_or_else(|| damaged("a page cannot be decompressed"))?;
        Ok((levels, plain))
    }

    fn decompress(&self, stored: &Padded, len: usize) -> Option<Padded> {
        if self.codec == CompressionCodec::SNAPPY
            && let Some(range) = snappy::lone_literal(stored, len)
        {
            return stored.slice(range);
        }
        // A damaged length must not claim gigabytes. Some writers understate the chunk's, so that alone proves nothing.
        if len > self.plain_bytes.max(stored.len() * 1024) {
            return None;
        }
        let mut plain = self.workspace.pool.take(len);
        match self.codec {
            CompressionCodec::SNAPPY => snappy::decompress(stored, &mut plain)?,
            CompressionCodec::ZSTD => {
                let mut context = self.workspace.zstd.lock();
                let written = context.get_or_insert_default().decompress_to_buffer(stored, &mut plain[..]).ok()?;
                (written == len).then_some(())?
            }
            CompressionCodec::GZIP => {
                let mut decoder = flate2::bufread::MultiGzDecoder::new(&stored[..]);
                decoder.read_exact(&mut plain).ok()?;
                // Reading on to the end verifies the checksum.
                (decoder.read(&mut [0]).ok()? == 0).then_some(())?
            }
            codec => plain.copy_from_slice(&library::decompress(codec, stored.clone().into_bytes(), len)?),
        }
        Some(plain.freeze())
    }

    /// The chunk from `offset` on: `needed` bytes or more, and `wanted` if they have to be read.
    fn read_at_least(&mut self, offset: u64, needed: usize, wanted: usize) -> Result<Padded> {
        if let Some((start, bytes)) = &self.window
            && let Some(bytes) = offset.checked_sub(*start).and_then(|skip| bytes.after(skip as usize))
            && bytes.len() >= needed
        {
            return Ok(bytes);
        }
        self.window = None;
        let mut bytes = self.workspace.pool.take(wanted.min((self.rest.end - offset) as usize));
        self.input.read_at(offset, &mut bytes)?;
        Ok(self.window.insert((offset, bytes.freeze())).1.clone())
    }
}
