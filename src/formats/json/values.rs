//! The values of a block as typed columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;

use super::walk::{Span, Walker};
use crate::formats::records::{Block, Cell, Nulls, Strings};
use crate::functions::semistructured::json::{Decoder, Outcome, Parser, Settings, Token};
use crate::types::Type;
use crate::vector::Native;

/// The values of one key.
pub struct Values<'a> {
    pub block: &'a Block<'a>,
    pub walker: &'a Walker,
    pub slot: usize,
    pub settings: &'a Settings,
}

impl<'a> Values<'a> {
    #[inline(always)]
    fn spans(&self) -> impl ExactSizeIterator<Item = Span> + 'a {
        let slot = self.slot;
        self.walker.spans.chunks_exact(self.walker.width).map(move |row| row[slot])
    }

    /// The place and text of a row's value.
    pub fn value(&self, row: usize) -> (usize, &'a str) {
        let (start, end) = self.walker.spans[row * self.walker.width + self.slot].range();
        (start, &self.block.text[start..end])
    }

    /// Reads the usual types in their usual spellings; `None` if there is anything else.
    pub fn read_quickly(&self, ty: &Type) -> Option<ArrayRef> {
        Some(match ty {
            Type::String => self.strings()?,
            Type::BigInt => {
                let (values, nulls) = self.parse(Cell::integer, &|token| match token {
                    Token::Integer(digits) => digits.parse().ok(),
                    _ => None,
                })?;
                i64::array(values.into(), nulls, &ty.to_arrow())
            }
            Type::Int => {
                let (values, nulls) = self.parse(|cell| cell.integer()?.try_into().ok(), &|_| None)?;
                i32::array(values.into(), nulls, &ty.to_arrow())
            }
            Type::Double => {
                let (values, nulls) = self.parse(Cell::double, &|token| match token {
                    Token::Real(number) => fast_float2::parse(number).ok(),
                    _ => None,
                })?;
                f64::array(values.into(), nulls, &ty.to_arrow())
            }
            Type::Boolean => {
                let (values, nulls) = self.parse(Cell::boolean, &|_| None)?;
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            _ => return None,
        })
    }

    /// Reads any type, and tells `note` of each row that did not fit exactly.
    pub fn read<E>(&self, ty: &Type, mut note: impl FnMut(usize) -> Result<(), E>) -> Result<Decoder, E> {
        let mut decoder = Decoder::new(ty, self.settings);
        for row in 0..self.spans().len() {
            match self.value(row).1 {
                "" => decoder.push_null(),
                "\"\"" if !matches!(ty, Type::String | Type::Binary | Type::Variant) => decoder.push_null(),
                text => match decoder.push(&mut Parser::new(text, self.settings.syntax)) {
                    Outcome::Exact => {}
                    _ => note(row)?,
                },
            }
        }
        Ok(decoder)
    }

    #[inline(never)]
    fn parse<T: Copy + Default>(
        &self,
        quick: impl Fn(Cell<'a>) -> Option<T>,
        general: &dyn Fn(Token) -> Option<T>,
    ) -> Option<(Vec<T>, Option<NullBuffer>)> {
        let (mut values, mut nulls) = (vec![T::default(); self.spans().len()], Nulls::new(self.spans().len()));
        for (row, (slot, span)) in values.iter_mut().zip(self.spans()).enumerate() {
            let (start, end) = span.range();
            if let Some(value) = quick(Cell::new(self.block.padded(), start, end)) {
                *slot = value;
                continue;
            }
            std::hint::cold_path();
            match &self.block.text[start..end] {
                "" | "null" => nulls.set(row),
                text => *slot = general(Parser::new(text, self.settings.syntax).token().ok()?)?,
            }
        }
        Some((values, nulls.finish()))
    }

    fn strings(&self) -> Option<ArrayRef> {
        let (mut strings, mut scratch) = (Strings::new(self.block, self.spans().len()), String::new());
        for span in self.spans() {
            let (start, end) = span.range();
            if !span.has_escapes() && self.block.padded()[start] == b'"' && start < end {
                strings.push_span(start + 1, end - 1);
            } else if let text = &self.block.text[start..end]
                && !matches!(text, "" | "null")
            {
                let Ok(Token::String(quoted)) = Parser::new(text, self.settings.syntax).token() else { return None };
                strings.push_copy(quoted.text(&mut scratch));
            } else {
                strings.push_null();
            }
        }
        Some(strings.finish())
    }
}
