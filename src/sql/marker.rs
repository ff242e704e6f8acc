//! Parameter markers. Besides standing for an expression, one may stand for a literal that the grammar itself reads, as
//! in `DECIMAL(:p, 2)`, `INTERVAL ? DAY` and `IDENTIFIER(:schema '.t')`.

use std::mem::discriminant;

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Result, error};
use crate::plan::unresolved::Parameter;
use crate::types::Scalar;

impl<'a> Parser<'a> {
    /// `?` or `:name`.
    pub fn parameter(&mut self) -> Result<Parameter> {
        let token = self.next();
        let marker = match token.is(":") {
            true => Parameter::Named(self.identifier()?),
            false => Parameter::Positional(self.markers.len()),
        };
        if self.markers.first().is_some_and(|first| discriminant(first) != discriminant(&marker)) {
            let error = error!(INVALID_QUERY_MIXED_QUERY_PARAMETERS, "a statement cannot have both `?` and `:name`");
            return Err(error.at(token.span()));
        }
        self.markers.push(marker.clone());
        Ok(marker)
    }

    /// If a marker that has a value stands at `offset`: that value, and the offset of the token after the marker.
    pub fn marked_value(&self, offset: usize) -> Option<(&'a Scalar, usize)> {
        let (marker, length) = match self.ahead(offset).text {
            ":" => (Parameter::Named(self.ahead(offset + 1).text.to_owned()), 2),
            "?" => {
                let between = (0..offset).filter(|&earlier| self.ahead(earlier).is("?")).count();
                (Parameter::Positional(self.markers.len() + between), 1)
            }
            _ => return None,
        };
        Some((self.values?.get(&marker)?, offset + length))
    }

    /// If a string, or a marker for one, stands at `offset`: the offset of the token after it.
    pub fn past_string(&self, offset: usize) -> Option<usize> {
        if self.ahead(offset).kind == Kind::String {
            return Some(offset + 1);
        }
        self.marked_value(offset).filter(|(value, _)| value.as_str().is_some()).map(|(_, next)| next)
    }
}
