//! Functions on STRING and BINARY values.

mod aes;
mod character_class;
mod characters;
mod charsets;
mod concat;
mod digests;
mod edit;
mod encodings;
mod java_regex;
mod java_syntax;
mod like;
mod marks;
mod needle;
mod pattern;
mod printf;
mod regexp;
mod search;
mod sentences;
mod short_regex;
mod slices;
mod substring;
mod sweep;
mod url;

pub(super) use characters::reverse_text;
pub(super) use concat::concat_text;
pub(super) use encodings::write_base64;
use java_regex::JavaRegex;
pub(super) use marks::Marks;
pub(super) use needle::find;
pub(super) use pattern::Pattern;
pub(super) use regexp::Delimiter;
pub(super) use slices::Slices;

use super::args::check_length;
use super::{Call, Kernel, Output};
use crate::error::Result;
use crate::types::Type;

pub const FAMILY: super::Family = &[
    aes::FUNCTIONS,
    characters::FUNCTIONS,
    charsets::FUNCTIONS,
    concat::FUNCTIONS,
    digests::FUNCTIONS,
    edit::FUNCTIONS,
    encodings::FUNCTIONS,
    like::FUNCTIONS,
    printf::FUNCTIONS,
    regexp::FUNCTIONS,
    search::FUNCTIONS,
    sentences::FUNCTIONS,
    substring::FUNCTIONS,
    url::FUNCTIONS,
];

/// BINARY if all the given arguments that are present have that type, else STRING.
fn text_type(call: &Call, indexes: impl IntoIterator<Item = usize>) -> Type {
    let mut present = indexes.into_iter().filter(|&index| index < call.count()).peekable();
    let binary = present.peek().is_some() && present.all(|index| call.ty(index) == Type::Binary);
    if binary { Type::Binary } else { Type::String }
}

/// Binds a function that writes a new string for each one that it is given.
fn rewrite(call: &mut Call, write: fn(&str, &mut String)) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::String, move |args| {
        Slices::edit(args, |_, text, out| {
            write(text, out);
            Ok(true)
        })
    });
    Ok(kernel.never_fails())
}

/// Binds a function of one string that cannot fail.
fn measure<R: Output>(
    call: &mut Call,
    ty: Type,
    compute: impl Fn(&str) -> R + Send + Sync + 'static,
) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(ty, move |args| {
        let texts = args.strings(0);
        args.map(|row| Ok(compute(texts.at(row))))
    });
    Ok(kernel.never_fails())
}

/// Requires the first `count` arguments to be strings, for the functions that cast nothing implicitly.
pub(super) fn require_strings(call: &mut Call, count: usize) -> Result<()> {
    (0..count).try_for_each(|index| match call.ty(index) {
        Type::String | Type::Null => call.coerce(index, &Type::String),
        _ => Err(call.mismatch(index, "a STRING")),
    })
}
