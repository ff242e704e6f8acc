//! A data page that has been read: which rows hold a value, and where their values are.

use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};

use super::buffers::Padded;
use super::chunk::Shape;
use super::file::damaged;
use super::hybrid::{Codes, Validity};
use super::kernels::{BitTable, Kernels, OVERRUN};
use super::pages::{Encoding, Header, PageKind, Pages};
use super::rows::{Rows, deposit, mask_bytes};
use super::schema::Storage;
use super::values::Values;
use crate::error::{Error, Result};
use crate::vector::simd;

/// So many codes stay in the nearest cache between being unpacked and being looked up.
const PIECE: usize = 2048;

pub struct Body {
    pub validity: Option<Validity>,
    pub content: Content,
}

pub enum Content {
    Codes(Codes),
    Plain(Values),
}

/// Splits off a part that follows its length.
fn split_sized(bytes: &Padded) -> Option<(Padded, Padded)> {
    let end = 4 + u32::from_le_bytes(*bytes.first_chunk()?) as usize;
    Some((bytes.slice(4..end)?, bytes.after(end)?))
}

impl Body {
    pub fn read(pages: &mut Pages, header: &Header, shape: &Shape) -> Result<Body> {
        let bad_levels = || damaged("the definition levels of a page are invalid");
        let (mut levels, mut bytes) = pages.body(header)?;
        if shape.is_optional && header.kind == PageKind::Data {
            let parts = split_sized(&bytes).filter(|_| header.level_encoding == Encoding::Rle);
            (levels, bytes) = parts.ok_or_else(bad_levels)?;
        }
        let validity =
            if shape.is_optional { Validity::new(&levels, header.values).ok_or_else(bad_levels)? } else { None };
        let count = validity.as_ref().map_or(header.values, |validity| validity.rank(header.values));
        let codes = match (header.encoding, shape.storage) {
            (Encoding::Dictionary, _) | (_, Storage::Boolean) if count == 0 => Codes::bits(bytes, 0),
            (Encoding::Plain, Storage::Boolean) => Codes::bits(bytes, count),
            (Encoding::Rle, Storage::Boolean) => split_sized(&bytes).and_then(|(runs, _)| Codes::new(runs, 1, count)),
            (_, Storage::Boolean) | (Encoding::Rle | Encoding::Other, _) => None,
            (Encoding::Dictionary, _) => match bytes.first() {
                Some(&width @ ..=32) => bytes.after(1).and_then(|runs| Codes::new(runs, width.into(), count)),
                _ => None,
            },
            (encoding, storage) => {
                let values = Values::decode(bytes, count, encoding, storage, &shape.layout, &pages.workspace.pool)?;
                return Ok(Body { validity, content: Content::Plain(values) });
            }
        };
        let codes = codes.ok_or_else(|| damaged("the values of a page are invalid"))?;
        Ok(Body { validity, content: Content::Codes(codes) })
    }

    /// Appends, for each row, the position of its value among `count` values, or `count` for NULL. The page starts at
    /// the row `origin`.
    pub fn append_positions(&self, rows: &Rows, origin: usize, count: usize, out: &mut Vec<u32>) -> Result<()> {
        let (start, kernels) = (out.len(), Kernels::best());
        if let Rows::Listed(list) = rows {
            return self.append_listed(list, origin as u32, count, out);
        }
        let span = rows.span().start - origin..rows.span().end - origin;
        match &self.validity {
            None => self.append_range(span, count, out)?,
            Some(validity) => {
                let mut present = Vec::with_capacity(span.len() + OVERRUN);
                // From a multiple of eight, packed codes are stored in whole, aligned vectors.
                let (first, end) = (validity.rank(span.start), validity.rank(span.end));
                self.append_range(first - first % 8..end, count, &mut present)?;
                present.extend([0; 8]);
                let bits = mask_bytes(&validity.bits.slice(span.start, span.len()));
                kernels.spread(&present[first % 8..], &bits, span.len(), count as u32, out);
            }
        }
        if let Rows::Marked { bits, .. } = rows {
            kernels.compress(out, start, &mask_bytes(bits));
        }
        Ok(())
    }

    /// Only the values are looked up. Their bits are then put in the places of their rows.
    pub fn look_up(&self, rows: Range<usize>, entries: usize, table: &BitTable) -> Result<BooleanBuffer> {
        let Some(validity) = &self.validity else { return self.look_up_values(rows, entries, table) };
        let passing = self.look_up_values(validity.rank(rows.start)..validity.rank(rows.end), entries, table)?;
        let is_valid = validity.bits.slice(rows.start, rows.len());
        let passing = deposit(&passing, &is_valid);
        Ok(if table.flags()[entries] == 1 { &passing | &!&is_valid } else { passing })
    }

    fn look_up_values(&self, indexes: Range<usize>, entries: usize, table: &BitTable) -> Result<BooleanBuffer> {
        if let Content::Codes(codes @ Codes { mostly_repeats: true, .. }) = &self.content {
            return codes.look_up_runs(indexes, &table.flags()[..entries]).ok_or_else(unknown_code);
        }
        // From a multiple of eight, packed codes are stored in whole, aligned vectors.
        let skipped = indexes.start % 8;
        let (mut bits, mut codes) = (Vec::with_capacity(indexes.len() / 8 + 2), Vec::with_capacity(PIECE + OVERRUN));
        for start in (indexes.start - skipped..indexes.end).step_by(PIECE) {
            codes.clear();
            self.append_range(start..indexes.end.min(start + PIECE), entries, &mut codes)?;
            bits.extend(Kernels::best().look_up(table, &codes));
        }
        Ok(BooleanBuffer::new(Buffer::from_vec(bits), skipped, indexes.len()))
    }

    fn append_range(&self, indexes: Range<usize>, count: usize, out: &mut Vec<u32>) -> Result<()> {
        let start = out.len();
        let Content::Codes(codes) = &self.content else {
            out.extend(indexes.start as u32..indexes.end as u32);
            return Ok(());
        };
        codes.read(indexes, out);
        check_codes(&out[start..], count)
    }

    fn append_listed(&self, rows: &[u32], origin: u32, count: usize, out: &mut Vec<u32>) -> Result<()> {
        let start = out.len();
        let Some(validity) = &self.validity else {
            out.extend(rows.iter().map(|row| row - origin));
            return self.pick(&mut out[start..], count);
        };
        let Some(last) = validity.rank(validity.bits.len()).checked_sub(1) else {
            out.resize(start + rows.len(), count as u32);
            return Ok(());
        };
        // A NULL borrows the value of a neighbour, which keeps the indexes in order and the loops free of branches.
        simd(
            #[inline(always)]
            || {
                out.resize(start + rows.len(), 0);
                for (index, row) in out[start..].iter_mut().zip(rows) {
                    *index = validity.rank((row - origin) as usize).min(last) as u32;
                }
            },
        );
        self.pick(&mut out[start..], count)?;
        for (position, row) in out[start..].iter_mut().zip(rows) {
            let is_valid = validity.is_valid((row - origin) as usize);
            *position = std::hint::select_unpredictable(is_valid, *position, count as u32);
        }
        Ok(())
    }

    fn pick(&self, indexes: &mut [u32], count: usize) -> Result<()> {
        let Content::Codes(codes) = &self.content else { return Ok(()) };
        codes.pick(indexes);
        check_codes(indexes, count)
    }
}

fn check_codes(codes: &[u32], entries: usize) -> Result<()> {
    let highest = Kernels::best().highest(codes);
    if codes.is_empty() || (highest as usize) < entries { Ok(()) } else { Err(unknown_code()) }
}

fn unknown_code() -> Error {
    damaged("a code is not in the dictionary")
}
