//! An argument that is compiled before use, such as a regular expression.

use arrow::array::StringViewArray;

use crate::error::Result;
use crate::functions::args::Reader;
use crate::functions::{Args, Call};

/// How many compiled arguments a reader keeps.
const RECENT: usize = 16;

type Compile<T> = dyn Fn(&str) -> Result<T> + Send + Sync;

/// A STRING argument that is compiled once if it is constant, and otherwise when no recent row had the same text.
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
            None => PatternReader::Varying {
                texts: args.strings(self.index),
                compile: &*self.compile,
                recent: Vec::new(),
                next: 0,
            },
        }
    }
}

pub enum PatternReader<'a, T> {
    Constant(&'a T),
    Varying { texts: Reader<'a, &'a StringViewArray>, compile: &'a Compile<T>, recent: Vec<(&'a str, T)>, next: usize },
}

impl<T> PatternReader<'_, T> {
    /// The compiled argument of a row where it is not NULL.
    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&T> {
        match self {
            PatternReader::Constant(constant) => Ok(constant),
            PatternReader::Varying { texts, compile, recent, next } => {
                let text = texts.at(row);
                if let Some(known) = recent.iter().position(|(known, _)| *known == text) {
                    return Ok(&recent[known].1);
                }
                let (slot, compiled) = (*next % RECENT, (text, compile(text)?));
                *next += 1;
                match recent.get_mut(slot) {
                    Some(oldest) => *oldest = compiled,
                    None => recent.push(compiled),
                }
                Ok(&recent[slot].1)
            }
        }
    }
}
