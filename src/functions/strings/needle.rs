//! Searching for literal text.

use memchr::memmem::{self, Finder};

use crate::functions::Call;

/// The offset of the first occurrence of `needle`, without the set-up that pays only in long texts.
#[inline]
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [] => Some(0),
        &[byte] => memchr::memchr(byte, text),
        &[first, ..] if text.len() < 256 => memchr::memchr_iter(first, text).find(|&at| text[at..].starts_with(needle)),
        _ => memmem::find(text, needle),
    }
}

/// An argument to search for, which is prepared once if it is constant.
pub struct Needle(Option<Finder<'static>>);

impl Needle {
    pub fn new(call: &Call, index: usize) -> Needle {
        Needle(call.constant(index).and_then(|value| Some(Finder::new(value.as_str()?).into_owned())))
    }

    /// As [`find`], where `needle` is the argument's value.
    #[inline]
    pub fn find(&self, text: &[u8], needle: &[u8]) -> Option<usize> {
        self.0.as_ref().map_or_else(|| find(text, needle), |finder| finder.find(text))
    }
}
