//! An argument that is compiled before use, such as a regular expression.

use arrow::array::StringViewArray;

use crate::error::Result;
use crate::functions::args::Reader;
use crate::functions::{Args, Call};

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// A STRING argument that is compiled once if it is constant, and otherwise whenever it changes between rows.
pub struct Pattern<T> {
    index: usize,
    constant: Option<T>,
    compile: Box<Compile<T>>,
}

impl<T> Pattern<T> {
    /// A constant that does not compile is left to fail at run time, where a guard may skip it.
    pub fn new(call: &Call, index: usize, compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static) -> Pattern<T> {
        let constant = call.constant(index).and_then(|value| compile(value.as_str()?).ok());
        Pattern { index, constant, compile: Box::new(compile) }
    }

    /// As [`Pattern::new`] for an optional argument.
    pub fn or_default(
        call: &Call,
        index: usize,
        default: &str,
        compile: impl Fn(&str) -> Result<T> + Send + Sync + 'static,
    ) -> Result<Pattern<T>> {
        if index < call.count() {
            return Ok(Pattern::new(call, index, compile));
        }
        Ok(Pattern { index, constant: Some(compile(default)?), compile: Box::new(compile) })
    }

    pub fn constant(&self) -> Option<&T> {
        self.constant.as_ref()
    }

    pub fn reader<'a>(&'a self, args: &Args<'a>) -> PatternReader<'a, T> {
        match &self.constant {
            Some(constant) => PatternReader::Constant(constant),
            None => PatternReader::Varying { texts: args.strings(self.index), compile: &*self.compile, last: None },
        }
    }
}

pub enum PatternReader<'a, T> {
    Constant(&'a T),
    Varying { texts: Reader<'a, &'a StringViewArray>, compile: &'a Compile<T>, last: Option<(&'a str, T)> },
}

impl<T> PatternReader<'_, T> {
    /// The compiled argument of a row where it is not NULL.
    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&T> {
        match self {
            PatternReader::Constant(constant) => Ok(constant),
            PatternReader::Varying { texts, compile, last } => {
                let text = texts.at(row);
                let current = match last.take() {
                    Some(held) if held.0 == text => held,
                    _ => (text, compile(text)?),
                };
                Ok(&last.insert(current).1)
            }
        }
    }
}
