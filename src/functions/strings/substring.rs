//! Functions that give a part of a string.

use std::ops::Range;

use memchr::memmem;

use super::{Slices, find, text_type};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["substring", "substr"],
        params: "str, pos, len?",
        doc: "Up to `len` characters, or bytes of a BINARY, from `pos` on. Positions count from 1, or from the end if \
              they are negative.",
        examples: &[("substring('zeolite', 4)", "lite"), ("substr('zeolite', -4, 3)", "lit")],
        definition: Scalar(substring),
    },
    Function {
        names: &["left"],
        params: "str, len",
        doc: "The first `len` characters, or bytes of a BINARY.",
        examples: &[("left('zeolite', 3)", "zeo")],
        definition: Scalar(left),
    },
    Function {
        names: &["right"],
        params: "str, len",
        doc: "The last `len` characters.",
        examples: &[("right('zeolite', 4)", "lite")],
        definition: Scalar(right),
    },
    Function {
        names: &["btrim"],
        params: "str, trimStr?",
        doc: "Removes spaces, or the characters of `trimStr`, from both ends.",
        examples: &[("btrim('--a-b+', '+-')", "a-b")],
        definition: Scalar(|call| trim(call, 0, true, true)),
    },
    Function {
        names: &["trim"],
        params: "first, second?",
        doc: "`trim(str)` removes spaces from both ends, and `trim(chars, str)` the given characters. SQL's \
              `trim([BOTH | LEADING | TRAILING] [chars] FROM str)` works too.",
        examples: &[("trim('  a b ')", "a b"), ("trim(LEADING '0' FROM '00700')", "700")],
        definition: Scalar(|call| trim(call, call.count() - 1, true, true)),
    },
    Function {
        names: &["ltrim"],
        params: "first, second?",
        doc: "`ltrim(str)` removes spaces from the start, and `ltrim(chars, str)` the given characters.",
        examples: &[("ltrim('  a')", "a"), ("ltrim('0', '00700')", "700")],
        definition: Scalar(|call| trim(call, call.count() - 1, true, false)),
    },
    Function {
        names: &["rtrim"],
        params: "first, second?",
        doc: "`rtrim(str)` removes spaces from the end, and `rtrim(chars, str)` the given characters.",
        examples: &[("rtrim('a  ')", "a"), ("rtrim('0', '00700')", "007")],
        definition: Scalar(|call| trim(call, call.count() - 1, false, true)),
    },
    Function {
        names: &["split_part"],
        params: "str, delimiter, partNum",
        doc: "One of the parts between literal delimiters, counted from 1 or, if negative, from the end; empty if \
              there are too few.",
        examples: &[("split_part('a.b.c', '.', 2)", "b"), ("split_part('a.b.c', '.', -1)", "c")],
        definition: Scalar(|call| delimited(call, split_part)),
    },
    Function {
        names: &["substring_index"],
        params: "str, delim, count",
        doc: "The text before the `count`th delimiter or, if `count` is negative, after that one from the end.",
        examples: &[("substring_index('a.b.c', '.', 2)", "a.b"), ("substring_index('a.b.c', '.', -2)", "b.c")],
        definition: Scalar(|call| Ok(delimited(call, substring_index)?.never_fails())),
    },
];

#[inline]
pub(super) fn char_count(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// The offset after the first `chars` characters, or the end.
#[inline]
pub(super) fn advance(text: &str, chars: usize) -> usize {
    if chars >= text.len() {
        text.len()
    } else if text.as_bytes()[..chars].is_ascii() {
        chars
    } else {
        text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset)
    }
}

/// The units that `substring` takes from a value of `size` units. The range may reach past the end.
#[inline]
fn selected(size: impl FnOnce() -> usize, position: i64, length: i64) -> Range<usize> {
    let start = if position < 0 { size() as i64 + position } else { (position - 1).max(0) };
    start.max(0) as usize..(start + length).max(start).max(0) as usize
}

#[inline]
pub(super) fn substring_of(text: &str, position: i64, length: i64) -> &str {
    let chars = selected(|| char_count(text), position, length);
    let rest = &text[advance(text, chars.start)..];
    &rest[..advance(rest, chars.len())]
}

pub(super) fn bytes_of(bytes: &[u8], position: i64, length: i64) -> &[u8] {
    let range = selected(|| bytes.len(), position, length);
    &bytes[range.start.min(bytes.len())..range.end.min(bytes.len())]
}

fn substring(call: &mut Call) -> Result<Kernel> {
    let (length, ty) = ((call.count() == 3).then_some(2), text_type(call, [0]));
    call.coerce_to(&[ty.clone(), Type::Int])?;
    Ok(part(ty, Some(1), length))
}

fn left(call: &mut Call) -> Result<Kernel> {
    let ty = text_type(call, [0]);
    call.coerce_to(&[ty.clone(), Type::Int])?;
    Ok(part(ty, None, Some(1)))
}

/// The kernel of `substring`, given which arguments hold the position and the length.
fn part(ty: Type, position: Option<usize>, length: Option<usize>) -> Kernel {
    let is_binary = ty == Type::Binary;
    let kernel = Kernel::strict(ty, move |args| {
        let [positions, lengths] = [position, length].map(|index| index.map(|index| args.numbers::<i32>(index)));
        let position = |row| positions.map_or(1, |positions| positions.at(row)).into();
        let length = |row| lengths.map_or(i32::MAX, |lengths| lengths.at(row)).into();
        if is_binary {
            let values = args.binaries(0);
            return args.map(|row| Ok(bytes_of(values.at(row), position(row), length(row))));
        }
        Slices::map(args, 0, |row, text| Ok(Some(substring_of(text, position(row), length(row)))))
    });
    kernel.never_fails()
}

fn right(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::Int])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let lengths = args.numbers::<i32>(1);
        Slices::map(args, 0, |row, text| {
            let length = i64::from(lengths.at(row));
            Ok(Some(substring_of(text, -length, length)))
        })
    });
    Ok(kernel.never_fails())
}

/// Trims argument `source`; the other one, if any, lists the characters to remove.
fn trim(call: &mut Call, source: usize, start: bool, end: bool) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = if call.count() == 1 {
        Kernel::strict(Type::String, move |args| {
            Slices::map(args, 0, |_, text| {
                let is_space = |byte: &u8| *byte == b' ';
                let text = if start { &text[text.bytes().take_while(is_space).count()..] } else { text };
                let trailing = if end { text.bytes().rev().take_while(is_space).count() } else { 0 };
                Ok(Some(&text[..text.len() - trailing]))
            })
        })
    } else {
        Kernel::strict(Type::String, move |args| {
            let sets = args.strings(1 - source);
            Slices::map(args, source, |row, text| {
                let is_listed = |next: char| sets.at(row).chars().any(|listed| listed == next);
                let text = if start { text.trim_start_matches(is_listed) } else { text };
                Ok(Some(if end { text.trim_end_matches(is_listed) } else { text }))
            })
        })
    };
    Ok(kernel.never_fails())
}

fn delimited(call: &mut Call, pick: for<'a> fn(&'a str, &str, i32) -> Result<&'a str>) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    Ok(Kernel::strict(Type::String, move |args| {
        let (delimiters, numbers) = (args.strings(1), args.numbers::<i32>(2));
        Slices::map(args, 0, |row, text| pick(text, delimiters.at(row), numbers.at(row)).map(Some))
    }))
}

/// The parts of a text between the occurrences of a delimiter that is not empty.
pub(super) fn parts<'a>(text: &'a str, delimiter: &str) -> impl Iterator<Item = &'a str> + Clone {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = find(text.as_bytes(), delimiter.as_bytes());
        rest = end.map(|end| &text[end + delimiter.len()..]);
        Some(&text[..end.unwrap_or(text.len())])
    })
}

fn split_part<'a>(text: &'a str, delimiter: &str, number: i32) -> Result<&'a str> {
    if number == 0 {
        bail!(INVALID_INDEX_OF_ZERO, "parts are counted from 1, or from -1 at the end");
    }
    if delimiter.is_empty() {
        return Ok(if number.unsigned_abs() == 1 { text } else { "" });
    }
    let (mut parts, distance) = (parts(text, delimiter), number.unsigned_abs() as usize);
    let index = if number > 0 { Some(distance - 1) } else { parts.clone().count().checked_sub(distance) };
    Ok(index.and_then(|index| parts.nth(index)).unwrap_or(""))
}

/// Unlike `split_part`, this counts delimiters that overlap.
fn substring_index<'a>(text: &'a str, delimiter: &str, count: i32) -> Result<&'a str> {
    let (bytes, needle) = (text.as_bytes(), delimiter.as_bytes());
    if needle.is_empty() || count == 0 {
        return Ok("");
    }
    let found = if count > 0 {
        let next = |from: usize, _| Some(from + find(&bytes[from..], needle)? + 1);
        (0..count).try_fold(0, next).map(|after_start| &text[..after_start - 1])
    } else {
        let previous = |end: usize, _| Some(memmem::rfind(&bytes[..end], needle)? + needle.len() - 1);
        (count..0).try_fold(bytes.len(), previous).map(|last| &text[last + 1..])
    };
    Ok(found.unwrap_or(text))
}
