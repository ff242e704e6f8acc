//! Our own decoder for one flat column of one row group. It reads a page only when one of its rows is asked for.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;

use super::body::{Body, Content};
use super::file::damaged;
use super::kernels::{BitTable, OVERRUN};
use super::large_pages::LARGE_PAGE_BYTES;
use super::pages::{Encoding, Header, PageKind, Pages};
use super::rows::Rows;
use super::schema::Storage;
use super::values::{Positions, Values};
use crate::error::Result;
use crate::vector::{Coded, Vector};

/// Strings keep their dictionary if it has at most this many entries, or this many rows for each.
const SMALL_DICTIONARY: usize = 1024;
const ROWS_PER_ENTRY: usize = 8;

pub struct Shape {
    pub storage: Storage,
    pub layout: DataType,
    pub is_optional: bool,
    /// What the statistics say, which may be wrong.
    pub expects_nulls: bool,
    pub rows: usize,
    /// The position of its file in the table.
    pub file: usize,
}

pub struct Chunk {
    pub shape: Shape,
    pages: Pages,
    dictionary_header: Option<Header>,
    dictionary: Option<Dictionary>,
    /// The data pages whose headers have been read, less those that were released.
    known: VecDeque<Page>,
    known_rows: usize,
    /// The time spent reading and decompressing.
    pub load_time: Duration,
}

struct Dictionary {
    values: Values,
    /// The values as batches share them, if they do.
    shared: Option<ArrayRef>,
}

struct Page {
    rows: Range<usize>,
    header: Header,
    body: Option<Arc<Body>>,
}

impl Chunk {
    pub fn new(pages: Pages, shape: Shape) -> Chunk {
        let dictionary =
            (shape.storage == Storage::Boolean).then(|| Dictionary { values: Values::booleans(), shared: None });
        let (known, load_time) = (VecDeque::new(), Duration::ZERO);
        Chunk { shape, pages, dictionary_header: None, dictionary, known, known_rows: 0, load_time }
    }

    /// Frees the pages that end before `row`. No row before it may be asked for again.
    pub fn release_before(&mut self, row: usize) {
        while self.known.pop_front_if(|page| page.rows.end <= row).is_some() {}
    }

    /// Reads the page of a row if it is large, unless another worker is at it.
    pub fn read_large_page(&mut self, row: usize) -> Result<()> {
        let index = self.find(row..row + 1)?.start;
        let Page { header, body, .. } = &self.known[index];
        if header.plain_bytes >= LARGE_PAGE_BYTES
            && body.is_none()
            && !self.pages.workspace.large_pages.is_being_read((self.shape.file, header.body_offset))
        {
            self.load(index)?;
        }
        Ok(())
    }

    /// The size of the dictionary, if it has all these rows.
    pub fn entries_for(&mut self, rows: &Rows) -> Result<Option<usize>> {
        let pages = self.find(rows.span())?;
        Ok(self.known.range(pages).all(|page| self.is_coded(&page.header)).then(|| self.entries()))
    }

    pub fn dictionary(&mut self) -> Result<&Values> {
        Ok(&self.load_dictionary()?.values)
    }

    /// The codes of rows that are all in the dictionary. That of NULL follows the last entry's.
    pub fn codes(&mut self, rows: &Rows) -> Result<Vec<u32>> {
        let mut codes = Vec::with_capacity(room_for(rows));
        for index in self.find(rows.span())? {
            let part = rows.within(&self.known[index].rows);
            if !part.is_empty() {
                self.append_positions(index, &part, &mut codes)?;
            }
        }
        Ok(codes)
    }

    /// The bit of `table` for each of these rows, which are all in the dictionary.
    pub fn look_up(&mut self, rows: Range<usize>, table: &BitTable) -> Result<BooleanBuffer> {
        let mut bits = BooleanBufferBuilder::new(rows.len());
        for index in self.find(rows.clone())? {
            let (page, entries) = (self.known[index].rows.clone(), self.entries());
            let within = rows.start.max(page.start) - page.start..rows.end.min(page.end) - page.start;
            bits.append_buffer(&self.load(index)?.look_up(within, entries, table)?);
        }
        Ok(bits.finish())
    }

    /// Whether the page of a row has codes that mostly repeat the one before.
    pub fn mostly_repeats(&mut self, row: usize) -> Result<bool> {
        let index = self.find(row..row + 1)?.start;
        Ok(matches!(&self.load(index)?.content, Content::Codes(codes) if codes.mostly_repeats))
    }

    /// The values of one or more rows.
    pub fn read(&mut self, rows: &Rows) -> Result<Vector> {
        let (mut parts, mut codes, mut has_nulls) = (Vec::new(), Vec::new(), false);
        for index in self.find(rows.span())? {
            let part = rows.within(&self.known[index].rows);
            if part.is_empty() {
                continue;
            }
            if self.is_coded(&self.known[index].header) {
                codes.reserve(room_for(rows).saturating_sub(codes.len()));
                has_nulls |= self.append_positions(index, &part, &mut codes)?;
            } else {
                parts.extend(self.decode(std::mem::take(&mut codes), has_nulls)?);
                parts.push(self.read_plain(index, &part)?);
            }
        }
        parts.extend(self.decode(codes, has_nulls)?);
        if parts.len() == 1 { Ok(parts.remove(0)) } else { Vector::concat(&parts.iter().collect::<Vec<_>>()) }
    }

    fn decode(&mut self, codes: Vec<u32>, has_nulls: bool) -> Result<Option<Vector>> {
        if codes.is_empty() {
            return Ok(None);
        }
        let Dictionary { values, shared } = self.load_dictionary()?;
        Ok(Some(match shared {
            Some(shared) if !has_nulls || shared.len() > values.count => {
                Vector::Coded(Coded { codes: codes.into(), values: shared.clone() })
            }
            _ => values.take(Positions::Listed { positions: &codes, has_nulls }),
        }))
    }

    fn read_plain(&mut self, index: usize, rows: &Rows) -> Result<Vector> {
        let origin = self.known[index].rows.start;
        let body = self.load(index)?;
        let Content::Plain(values) = &body.content else { unreachable!("the header says that the page is plain") };
        if let (Rows::Range(range), None) = (rows, &body.validity) {
            return Ok(values.take(Positions::Range(range.start - origin..range.end - origin)));
        }
        let mut positions = Vec::with_capacity(room_for(rows));
        body.append_positions(rows, origin, values.count, &mut positions)?;
        Ok(values.take(Positions::Listed { positions: &positions, has_nulls: body.validity.is_some() }))
    }

    /// Says whether the page has NULLs.
    fn append_positions(&mut self, index: usize, rows: &Rows, codes: &mut Vec<u32>) -> Result<bool> {
        let (origin, entries) = (self.known[index].rows.start, self.entries());
        let body = self.load(index)?;
        body.append_positions(rows, origin, entries, codes)?;
        Ok(body.validity.is_some())
    }

    fn is_coded(&self, header: &Header) -> bool {
        header.encoding == Encoding::Dictionary || self.shape.storage == Storage::Boolean
    }

    fn entries(&self) -> usize {
        match (&self.dictionary, &self.dictionary_header) {
            (Some(dictionary), _) => dictionary.values.count,
            (None, header) => header.as_ref().map_or(0, |header| header.values),
        }
    }

    /// The places in `known` of the pages that hold these rows.
    fn find(&mut self, rows: Range<usize>) -> Result<Range<usize>> {
        while self.known_rows < rows.end {
            let header = self.pages.next_header()?;
            match header.kind {
                PageKind::Dictionary if self.known_rows == 0 => self.dictionary_header = Some(header),
                PageKind::Dictionary => return Err(damaged("a dictionary follows a data page")),
                PageKind::Data | PageKind::DataV2 if header.values > 0 => {
                    let rows = self.known_rows..self.known_rows + header.values;
                    if rows.end > self.shape.rows {
                        return Err(damaged("a column has more values than its row group has rows"));
                    }
                    self.known_rows = rows.end;
                    self.known.push_back(Page { rows, header, body: None });
                }
                _ => {}
            }
        }
        let first = self.known.partition_point(|page| page.rows.end <= rows.start);
        Ok(first..self.known.partition_point(|page| page.rows.start < rows.end))
    }

    fn load_dictionary(&mut self) -> Result<&Dictionary> {
        if self.dictionary.is_none() {
            let (started, Shape { storage, layout, expects_nulls, rows, .. }) = (Instant::now(), &self.shape);
            let bytes = match &self.dictionary_header {
                Some(header) => self.pages.body(header)?.1,
                // A column of NULLs needs none.
                None => self.pages.workspace.pool.take(0).freeze(),
            };
            let values = Values::plain(bytes, self.entries(), *storage, layout, &self.pages.workspace.pool)?;
            let is_small = values.count <= SMALL_DICTIONARY.max(rows / ROWS_PER_ENTRY);
            let shared = if is_small { values.to_dictionary(*expects_nulls) } else { None };
            self.dictionary = Some(Dictionary { values, shared });
            self.load_time += started.elapsed();
        }
        Ok(self.dictionary.as_ref().expect("it was just loaded"))
    }

    fn load(&mut self, index: usize) -> Result<&Body> {
        let page = &mut self.known[index];
        if page.body.is_none() {
            let (started, header) = (Instant::now(), &page.header);
            let shared = (header.plain_bytes >= LARGE_PAGE_BYTES).then(|| self.pages.workspace.large_pages.clone());
            let mut read = || Body::read(&mut self.pages, header, &self.shape);
            page.body = Some(match shared {
                Some(shared) => shared.get_or_read((self.shape.file, header.body_offset), read)?,
                None => Arc::new(read()?),
            });
            self.load_time += started.elapsed();
        }
        Ok(page.body.as_deref().expect("it was just loaded"))
    }
}

/// How many codes the decoding of these rows writes.
fn room_for(rows: &Rows) -> usize {
    OVERRUN + if let Rows::Listed(list) = rows { list.len() } else { rows.span().len() }
}
