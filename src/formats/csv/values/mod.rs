//! The fields of a block as typed columns.

mod short;

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use short::{Fields, LANES, Reader};

use super::dialect::{Dialect, NO_QUOTE, RawField};
use super::evidence::{Evidence, Judge, Reading};
use super::grid::Grid;
use super::spelling::{self, Notation, Order};
use crate::formats::records::{Block, Cell, Nulls, Strings};
use crate::functions::datetime::Zone;
use crate::functions::semistructured::csv::Cells;
use crate::functions::text;
use crate::types::Type;
use crate::vector::{Narrow, Native, Vector, simd_level};

/// The fields of a block, and the options that say what they mean.
pub struct Values<'a> {
    pub grid: &'a Grid,
    /// The text to which the grid points.
    pub block: &'a Block<'a>,
    pub dialect: &'a Dialect,
    pub judge: Judge<'a>,
    pub zone: Zone,
    pub null: Option<&'a str>,
    pub empty: Option<&'a str>,
    /// Whether the types are inferred, so that words such as `NA` are NULL too.
    pub is_inferred: bool,
}

/// The row of the first value that does not fit.
pub type Misfit = usize;

impl<'a> Values<'a> {
    /// The place of a value without its quotes; `None` for NULL.
    #[inline(always)]
    fn unquoted(&self, (start, end): (usize, usize)) -> Option<RawField> {
        let is_quoted = Some(self.block.padded()[start]) == self.dialect.quote;
        let field = RawField { start: start + usize::from(is_quoted), end: end - usize::from(is_quoted), is_quoted };
        let is_null = start == end || self.null.is_some_and(|null| null == &self.block.text[field.start..field.end]);
        (!is_null).then_some(field)
    }

    fn text(&self, field: RawField) -> &'a str {
        &self.block.text[field.start..field.end]
    }

    fn spans(&self, column: usize) -> impl ExactSizeIterator<Item = (usize, usize)> + 'a {
        self.grid.column(self.block.padded(), column)
    }

    pub fn value(&self, column: usize, row: usize) -> &'a str {
        self.spans(column).nth(row).and_then(|span| self.unquoted(span)).map_or("", |field| self.text(field))
    }

    pub fn first_filled(&self, column: usize) -> Option<usize> {
        self.spans(column).position(|span| self.unquoted(span).is_some_and(|field| field.start < field.end))
    }

    pub fn observe(&self, column: usize, evidence: &mut Evidence) {
        for field in self.spans(column).filter_map(|span| self.unquoted(span)).filter(|field| field.start < field.end) {
            if evidence.is_text() {
                return;
            }
            evidence.add(Cell::new(self.block.padded(), field.start, field.end), self.text(field), &self.judge);
        }
    }

    pub fn read(&self, column: usize, reading: Reading) -> Result<Vector, Misfit> {
        let layout = reading.ty().to_arrow();
        let zone = &self.zone;
        Ok(Vector::Flat(match reading {
            Reading::Text => self.strings(column),
            Reading::Int => {
                let quick = |cell: Cell| cell.integer()?.try_into().ok();
                let (values, nulls) =
                    self.parse(column, None, quick, &|text| Notation::Plain.plain(text)?.integer()?.try_into().ok())?;
                i32::array(values.into(), nulls, &layout)
            }
            Reading::BigInt(notation) => {
                let (values, nulls) =
                    self.parse(column, Some(Fields::integers), Cell::integer, &|text| notation.plain(text)?.integer())?;
                i64::array(values.into(), nulls, &layout)
            }
            Reading::Double(notation) => {
                let is_plain = notation != Notation::DecimalComma && self.judge.words.is_empty();
                let many = is_plain.then_some(Fields::doubles as Reader<f64>);
                let quick = |cell: Cell| cell.double().filter(|_| is_plain);
                let (values, nulls) = self.parse(column, many, quick, &|text| self.judge.double(text, notation))?;
                f64::array(values.into(), nulls, &layout)
            }
            Reading::Decimal(precision, scale) => return self.decimals(column, precision, scale),
            Reading::Boolean => {
                let (values, nulls) = self.parse(column, None, Cell::boolean, &spelling::boolean)?;
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            Reading::Date(order) => {
                let quick = |cell: Cell| cell.date().filter(|_| order == Order::Evident);
                let (values, nulls) = self.parse(column, None, quick, &|text| spelling::date(text, order))?;
                i32::array(values.into(), nulls, &layout)
            }
            Reading::Timestamp(order) => {
                let quick = |cell: Cell| cell.timestamp(zone).filter(|_| order == Order::Evident);
                let (values, nulls) =
                    self.parse(column, None, quick, &|text| spelling::timestamp(text, order, zone))?;
                i64::array(values.into(), nulls, &layout)
            }
            Reading::PatternDate | Reading::PatternTimestamp => match self.read_as_spark(column, &reading.ty()) {
                (_, misfits) if !misfits.is_empty() => return Err(misfits[0]),
                (values, _) => values,
            },
        }))
    }

    /// Reads any type by Spark's rules. The rows that do not fit are NULL, and are listed.
    pub fn read_as_spark(&self, column: usize, ty: &Type) -> (ArrayRef, Vec<Misfit>) {
        let (mut cells, mut misfits, mut scratch) = (Cells::new(ty, self.judge.settings), Vec::new(), Vec::new());
        for (row, span) in self.spans(column).enumerate() {
            let text = self.unquoted(span).map(|field| self.unescaped(field, &mut scratch).unwrap_or(self.text(field)));
            match text.map(|text| if *ty == Type::Binary { text } else { text.trim() }) {
                Some(text) if !self.is_missing(text) => misfits.extend((!cells.push(text)).then_some(row)),
                _ => cells.push_null(),
            }
        }
        (cells.finish(), misfits)
    }

    fn is_missing(&self, text: &str) -> bool {
        text.is_empty() || (self.is_inferred && spelling::is_null_word(text))
    }

    fn decimals(&self, column: usize, precision: u8, scale: u8) -> Result<Vector, Misfit> {
        let exact = |text: &str| {
            let number = Notation::Plain.plain(text).filter(|number| number.places <= Some(scale.into()))?;
            text::parse_decimal(&number.text, precision, scale).filter(|_| !number.has_exponent)
        };
        if precision > 18 {
            let (values, nulls) = self.parse(column, None, |_| None, &exact)?;
            return Ok(i128::array(values.into(), nulls, &Type::Decimal(precision, scale).to_arrow()).into());
        }
        let limit = 10u64.pow(precision.into());
        let quick = |cell: Cell| cell.decimal(scale.into()).filter(|digits| digits.unsigned_abs() < limit);
        let (values, nulls) = self.parse(column, None, quick, &|text| exact(text).map(|digits| digits as i64))?;
        Ok(Vector::Narrow(Narrow::new(values.into(), nulls, precision, scale)))
    }

    /// Tries each reader in turn: `many` for a run of rows, then `quick` and `general` for a row.
    #[inline(never)]
    fn parse<T: Copy + Default>(
        &self,
        column: usize,
        many: Option<Reader<T>>,
        quick: impl Fn(Cell<'a>) -> Option<T>,
        general: &dyn Fn(&str) -> Option<T>,
    ) -> Result<(Vec<T>, Option<NullBuffer>), Misfit> {
        let (mut values, mut nulls) = (vec![T::default(); self.grid.rows], Nulls::new(self.grid.rows));
        // A word for NULL such as -999 must not be taken for a value.
        let is_quick = self.null.is_none_or(|null| general(null).is_none());
        let (quick, mut done) = (is_quick.then_some(&quick), 0);
        let is_in_numbers = |quote: u8| quote.is_ascii_digit() || quote == b'-';
        if let Some(many) = many.filter(|_| is_quick && !self.dialect.quote.is_some_and(is_in_numbers)) {
            let (mut fields, padded, level) = (Fields::EMPTY, self.block.padded(), simd_level());
            for slots in values.as_chunks_mut().0 {
                fields.load(padded, |lane| self.grid.span(padded, column, done + lane));
                let mut unread = many(&fields, level, slots);
                // These numbers are long or quoted, or there are few of them.
                if unread.count_ones() as usize > LANES / 2 {
                    break;
                }
                while unread != 0 {
                    let lane = unread.trailing_zeros() as usize;
                    slots[lane] = self.parse_one(column, done + lane, quick, general, &mut nulls)?;
                    unread &= unread - 1;
                }
                done += LANES;
            }
        }
        for (slot, row) in values[done..].iter_mut().zip(done..) {
            *slot = self.parse_one(column, row, quick, general, &mut nulls)?;
        }
        Ok((values, nulls.finish()))
    }

    #[inline(always)]
    fn parse_one<T: Default>(
        &self,
        column: usize,
        row: usize,
        quick: Option<&impl Fn(Cell<'a>) -> Option<T>>,
        general: &dyn Fn(&str) -> Option<T>,
        nulls: &mut Nulls,
    ) -> Result<T, Misfit> {
        let padded = self.block.padded();
        let (start, end) = self.grid.span(padded, column, row);
        let quotes = usize::from(padded[start] == self.dialect.quote.unwrap_or(NO_QUOTE));
        if let Some(quick) = quick
            && let Some(value) = quick(Cell::new(padded, start + quotes, end - quotes))
        {
            return Ok(value);
        }
        std::hint::cold_path();
        match self.unquoted((start, end)).map(|field| self.text(field).trim()) {
            Some(text) if !self.is_missing(text) => general(text).ok_or(row),
            _ => {
                nulls.set(row);
                Ok(T::default())
            }
        }
    }

    /// The value of a field, if it is not the text between its quotes.
    #[inline(always)]
    fn unescaped<'b>(&self, field: RawField, scratch: &'b mut Vec<u8>) -> Option<&'b str> {
        let quote = self.dialect.quote.filter(|_| self.grid.has_escapes && field.is_quoted)?;
        memchr::memchr(quote, self.text(field).as_bytes())?;
        scratch.clear();
        self.dialect.write_value(self.block.padded(), field, scratch);
        simdutf8::basic::from_utf8(scratch).ok()
    }

    #[inline(never)]
    fn strings(&self, column: usize) -> ArrayRef {
        let (mut strings, mut scratch) = (Strings::new(self.block, self.grid.rows), Vec::new());
        for span in self.spans(column) {
            match self.unquoted(span) {
                None => strings.push_null(),
                Some(field) if let Some(text) = self.unescaped(field, &mut scratch) => strings.push_copy(text),
                Some(field) if let Some(empty) = self.empty.filter(|_| field.start == field.end) => {
                    strings.push_copy(empty)
                }
                Some(field) => strings.push_span(field.start, field.end),
            }
        }
        strings.finish()
    }
}
