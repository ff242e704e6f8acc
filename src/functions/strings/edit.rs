//! Functions that pad, repeat or replace parts of a string.

use super::needle::Needle;
use super::substring::{advance, bytes_of, char_count, substring_of};
use super::{Slices, check_length, text_type};
use crate::error::{Result, bail};
use crate::functions::Definition::{Macro, Scalar};
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["lpad"],
        params: "str, len, pad?",
        doc: "Fills the start with `pad` up to `len` characters, or cuts the end. The default is a space, or a zero \
              byte for a BINARY.",
        examples: &[("lpad('7', 3, '0')", "007"), ("lpad('zeolite', 3)", "zeo")],
        definition: Scalar(|call| pad(call, true)),
    },
    Function {
        names: &["rpad"],
        params: "str, len, pad?",
        doc: "As `lpad`, filling the end.",
        examples: &[("rpad('a', 4, '.-')", "a.-.")],
        definition: Scalar(|call| pad(call, false)),
    },
    Function {
        names: &["repeat"],
        params: "str, n",
        doc: "Puts `n` copies of a string end to end.",
        examples: &[("repeat('ab', 3)", "ababab")],
        definition: Scalar(repeat),
    },
    Function {
        names: &["space"],
        params: "n",
        doc: "A string of `n` spaces.",
        examples: &[("'a' || space(2) || 'b'", "a  b")],
        definition: Macro("repeat(' ', n)"),
    },
    Function {
        names: &["replace"],
        params: "str, search, replacement=''",
        doc: "Replaces each occurrence of `search`.",
        examples: &[("replace('a-b-c', '-', ', ')", "a, b, c"), ("replace('a-b', '-')", "ab")],
        definition: Scalar(replace),
    },
    Function {
        names: &["overlay"],
        params: "input, replacement, pos, len=-1",
        doc: "Puts `replacement` in place of `len` characters, or bytes, from `pos` on; by default as many as it has. \
              SQL's `overlay(input PLACING replacement FROM pos [FOR len])` works too.",
        examples: &[
            ("overlay('zeolite', 'AB', 2)", "zABlite"),
            ("overlay('zeolite' PLACING '-' FROM 4 FOR 0)", "zeo-lite"),
        ],
        definition: Scalar(overlay),
    },
    Function {
        names: &["quote"],
        params: "str",
        doc: "Puts a string in single quotes, with a backslash before each one inside.",
        examples: &[(r#"quote("it's")"#, r"'it\'s'")],
        definition: Scalar(|call| super::rewrite(call, |text, out| out.extend(["'", &text.replace('\'', "\\'"), "'"]))),
    },
];

fn pad(call: &mut Call, at_start: bool) -> Result<Kernel> {
    let (ty, has_filler) = (text_type(call, [0, 2]), call.count() == 3);
    call.coerce_to(&[ty.clone(), Type::Int, ty.clone()])?;
    if ty == Type::Binary {
        return Ok(pad_bytes(has_filler, at_start));
    }
    Ok(Kernel::strict(ty, move |args| {
        let (texts, lengths, fillers) = (args.strings(0), args.numbers::<i32>(1), has_filler.then(|| args.strings(2)));
        // Whole copies of the latest filler, from which each row takes what it needs.
        let (mut latest, mut copies, mut copied_chars) = ("", String::new(), 0);
        args.write_strings(|row, out| {
            let (length, filler) = (lengths.at(row).max(0) as usize, fillers.map_or(" ", |fillers| fillers.at(row)));
            let text = &texts.at(row)[..advance(texts.at(row), length)];
            let missing = length - char_count(text);
            if !std::ptr::eq(filler, latest) || (missing > copied_chars && !filler.is_empty()) {
                let count = missing.div_ceil(char_count(filler).max(1));
                check_length(count * filler.len())?;
                copies.clear();
                push_copies(filler, count, &mut copies);
                (latest, copied_chars) = (filler, count * char_count(filler));
            }
            let filling = &copies
                [..if copied_chars == copies.len() { missing.min(copied_chars) } else { advance(&copies, missing) }];
            out.extend(if at_start { [filling, text] } else { [text, filling] });
            Ok(true)
        })
    }))
}

fn pad_bytes(has_filler: bool, at_start: bool) -> Kernel {
    Kernel::strict(Type::Binary, move |args| {
        let (values, lengths, fillers) =
            (args.binaries(0), args.numbers::<i32>(1), has_filler.then(|| args.binaries(2)));
        args.write_binaries(|row, out| {
            let (length, filler) =
                (lengths.at(row).max(0) as usize, fillers.map_or(&[0][..], |fillers| fillers.at(row)));
            check_length(length)?;
            let value = bytes_of(values.at(row), 1, length as i64);
            out.extend(filler.iter().cycle().take(length - value.len()));
            let at = if at_start { out.len() } else { 0 };
            out.splice(at..at, value.iter().copied());
            Ok(true)
        })
    })
}

/// Fills an empty buffer, doubling it at each step.
fn push_copies(text: &str, count: usize, out: &mut String) {
    let total = text.len() * count;
    out.push_str(if count > 0 { text } else { "" });
    while out.len() < total {
        out.extend_from_within(..out.len().min(total - out.len()));
    }
}

fn repeat(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::Int])?;
    Ok(Kernel::strict(Type::String, |args| {
        let (texts, counts) = (args.strings(0), args.numbers::<i32>(1));
        let count = |row| counts.get(row).unwrap_or(0).max(0) as usize;
        let bytes = |row| texts.get(row).map_or(0, str::len) * count(row);
        check_length((0..args.rows()).map(bytes).fold(0, usize::saturating_add))?;
        args.print(|row, out| push_copies(texts.at(row), count(row), out))
    }))
}

fn replace(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let finder = Needle::new(call, 1);
    let kernel = Kernel::strict(Type::String, move |args| {
        let (needles, replacements) = (args.strings(1), args.strings(2));
        Slices::edit(args, |row, text, out| {
            let (needle, replacement, mut copied) = (needles.at(row).as_bytes(), replacements.at(row), 0);
            while !needle.is_empty()
                && let Some(at) = finder.find(&text.as_bytes()[copied..], needle)
            {
                out.push_str(&text[copied..copied + at]);
                out.push_str(replacement);
                check_length(out.len())?;
                copied += at + needle.len();
            }
            if copied > 0 {
                out.push_str(&text[copied..]);
            }
            Ok(copied > 0)
        })
    });
    Ok(kernel.never_fails())
}

fn overlay(call: &mut Call) -> Result<Kernel> {
    let ty = text_type(call, [0, 1]);
    if ty == Type::String && call.types()[..2].contains(&Type::Binary) {
        bail!(DATATYPE_MISMATCH, "`overlay` takes two strings or two binaries");
    }
    call.coerce_to(&[ty.clone(), ty.clone(), Type::Int])?;
    let is_binary = ty == Type::Binary;
    let kernel = Kernel::strict(ty, move |args| {
        let (positions, lengths) = (args.numbers::<i32>(2), args.numbers::<i32>(3));
        // How many units stay at the start, and the position from which the rest stay.
        let bounds = |row, replacement_length: usize| {
            let (position, length) = (i64::from(positions.at(row)), i64::from(lengths.at(row)));
            (position - 1, position + if length < 0 { replacement_length as i64 } else { length })
        };
        if is_binary {
            let (values, replacements) = (args.binaries(0), args.binaries(1));
            return args.map(|row| {
                let (value, (kept, resumed)) = (values.at(row), bounds(row, replacements.at(row).len()));
                Ok([bytes_of(value, 1, kept), replacements.at(row), bytes_of(value, resumed, i32::MAX.into())].concat())
            });
        }
        let replacements = args.strings(1);
        Slices::edit(args, |row, text, out| {
            let (kept, resumed) = bounds(row, char_count(replacements.at(row)));
            out.extend([
                substring_of(text, 1, kept),
                replacements.at(row),
                substring_of(text, resumed, i32::MAX.into()),
            ]);
            Ok(true)
        })
    });
    Ok(kernel.never_fails())
}
