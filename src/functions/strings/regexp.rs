//! Functions that take a regular expression.

use arrow::array::AsArray;
use memchr::memmem::Finder;

use super::java_regex::Groups;
use super::substring::char_count;
use super::{JavaRegex, Marks, Pattern, Slices, check_length};
use crate::error::{Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::collections::Rows;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["rlike", "regexp", "regexp_like"],
        params: "str, regexp",
        doc: "Tests whether a Java regular expression matches anywhere in `str`.",
        examples: &[("rlike('gate 42', '[0-9]+$')", "true")],
        definition: Scalar(rlike),
    },
    Function {
        names: &["regexp_count"],
        params: "str, regexp",
        doc: "Counts the matches of a regular expression.",
        examples: &[("regexp_count('banana', 'an')", "2")],
        definition: Scalar(regexp_count),
    },
    Function {
        names: &["regexp_instr"],
        params: "str, regexp, idx?",
        doc: "The position of the first match, counted from 1, or 0 if there is none.",
        examples: &[("regexp_instr('gate 42', '[0-9]')", "6")],
        definition: Scalar(regexp_instr),
    },
    Function {
        names: &["regexp_substr"],
        params: "str, regexp",
        doc: "The text of the first match; NULL if there is none or it is empty.",
        examples: &[("regexp_substr('gate 42', '[0-9]+')", "42"), ("regexp_substr('gate', '[0-9]+')", "NULL")],
        definition: Scalar(regexp_substr),
    },
    Function {
        names: &["regexp_extract"],
        params: "str, regexp, idx=1",
        doc: "Group `idx` of the first match, where 0 is the whole match; empty if there is none.",
        examples: &[("regexp_extract('JFK-LAX', '(.+)-(.+)', 2)", "LAX")],
        definition: Scalar(regexp_extract),
    },
    Function {
        names: &["regexp_extract_all"],
        params: "str, regexp, idx=1",
        doc: "Group `idx` of every match, as an array.",
        examples: &[("regexp_extract_all('a=1 b=2', '(.)=(.)')", r#"["a","b"]"#)],
        definition: Scalar(regexp_extract_all),
    },
    Function {
        names: &["regexp_replace"],
        params: "str, regexp, rep, position=1",
        doc: "Replaces every match from `position` on. In `rep`, `$1` and `${name}` stand for groups.",
        examples: &[("regexp_replace('JFK-LAX', '(.+)-(.+)', '$2-$1')", "LAX-JFK")],
        definition: Scalar(regexp_replace),
    },
    Function {
        names: &["split"],
        params: "str, regex, limit=-1",
        doc: "Cuts `str` at the matches of a regular expression, into at most `limit` parts if that is positive.",
        examples: &[("split('a, b,c', ', ?')", r#"["a","b","c"]"#), ("split('a:b:c', ':', 2)", r#"["a","b:c"]"#)],
        definition: Scalar(split),
    },
];

/// Coerces a string, a pattern and an optional INT.
fn regex_argument(call: &mut Call) -> Result<Pattern<JavaRegex>> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    Ok(Pattern::new(call, 1, JavaRegex::new))
}

fn rlike(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    let may_fail = pattern.constant().is_none_or(JavaRegex::may_give_up);
    let kernel = Kernel::strict(Type::Boolean, move |args| {
        let (texts, mut regexes) = (args.strings(0), pattern.reader(args));
        let mut sweep = match &args.vectors()[0] {
            Vector::Flat(texts) => pattern.constant().and_then(|regex| regex.sweep(texts.as_string_view())),
            _ => None,
        };
        args.map(|row| {
            let is_possible = sweep.as_mut().is_none_or(|sweep| sweep.may_hold(row));
            Ok(is_possible && regexes.at(row)?.is_match(texts.at(row))?)
        })
    });
    Ok(if may_fail { kernel } else { kernel.never_fails() })
}

fn regexp_count(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    Ok(Kernel::strict(Type::Int, move |args| {
        let (texts, mut regexes) = (args.strings(0), pattern.reader(args));
        args.map(|row| {
            let (regex, mut from, mut count) = (regexes.at(row)?, 0, 0i32);
            while regex.next_match(texts.at(row), &mut from, None)?.is_some() {
                count += 1;
            }
            Ok(count)
        })
    }))
}

fn regexp_instr(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    Ok(Kernel::strict(Type::Int, move |args| {
        let (texts, mut regexes) = (args.strings(0), pattern.reader(args));
        args.map(|row| {
            let found = regexes.at(row)?.next_match(texts.at(row), &mut 0, None)?;
            Ok(found.map_or(0, |found| char_count(&texts.at(row)[..found.start]) as i32 + 1))
        })
    }))
}

fn regexp_substr(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    Ok(Kernel::strict(Type::String, move |args| {
        let mut regexes = pattern.reader(args);
        Slices::map(args, 0, |row, text| {
            let found = regexes.at(row)?.next_match(text, &mut 0, None)?;
            Ok(found.filter(|found| !found.is_empty()).map(|found| &text[found]))
        })
    }))
}

/// A group of the next match. As in Spark, a group that does not exist is an error only if something matches.
fn next_group<'a>(
    regex: &JavaRegex,
    text: &'a str,
    from: &mut usize,
    group: i32,
    groups: &mut Groups,
) -> Result<Option<&'a str>> {
    let Some(found) = regex.next_match(text, from, (group != 0).then_some(&mut *groups))? else { return Ok(None) };
    match usize::try_from(group) {
        Ok(0) => Ok(Some(&text[found])),
        Ok(group) if group <= regex.group_count() => Ok(Some(groups.text(group, text))),
        _ => bail!(INVALID_PARAMETER_VALUE, "there is no group {group}: the pattern has {}", regex.group_count()),
    }
}

fn regexp_extract(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    Ok(Kernel::strict(Type::String, move |args| {
        let (mut regexes, indexes, mut groups) = (pattern.reader(args), args.numbers::<i32>(2), Groups::default());
        Slices::map(args, 0, |row, text| {
            Ok(next_group(regexes.at(row)?, text, &mut 0, indexes.at(row), &mut groups)?.or(Some("")))
        })
    }))
}

fn regexp_extract_all(call: &mut Call) -> Result<Kernel> {
    let pattern = regex_argument(call)?;
    Ok(Kernel::strict(Type::array(Type::String), move |args| {
        let (mut regexes, indexes, mut groups) = (pattern.reader(args), args.numbers::<i32>(2), Groups::default());
        lists_of_parts(args, |row, text, parts| {
            let (regex, mut from) = (regexes.at(row)?, 0);
            while let Some(part) = next_group(regex, text, &mut from, indexes.at(row), &mut groups)? {
                parts.push_element(row, part);
            }
            Ok(())
        })
    }))
}

/// Runs a strict kernel that gives an array of parts of its first argument.
fn lists_of_parts(args: &Args, mut cut: impl FnMut(usize, &str, &mut Slices) -> Result<()>) -> Result<Vector> {
    let (texts, mut parts) = (args.strings(0), Slices::new(args, 0));
    let rows = Rows::build(args, |row| {
        cut(row, texts.at(row), &mut parts)?;
        Ok(Some(parts.len()))
    })?;
    rows.finish(parts.finish(), args.layout())
}

/// A regular expression at which to cut, with faster forms for the usual ones.
pub enum Delimiter {
    /// The empty pattern, which cuts between characters.
    Nothing,
    Byte(u8),
    Literal(Box<Finder<'static>>),
    Regex(Box<JavaRegex>),
}

impl Delimiter {
    pub fn new(pattern: &str) -> Result<Delimiter> {
        let is_literal = !pattern.contains(|next| r"\.[]{}()*+?^$|".contains(next));
        Ok(match pattern.as_bytes() {
            [] => Delimiter::Nothing,
            &[b'\\', byte] if byte.is_ascii_punctuation() => Delimiter::Byte(byte),
            &[byte] if is_literal => Delimiter::Byte(byte),
            _ if is_literal => Delimiter::Literal(Box::new(Finder::new(pattern).into_owned())),
            _ => Delimiter::Regex(Box::new(JavaRegex::new(pattern)?)),
        })
    }

    #[inline]
    pub fn split<'a>(&self, text: &'a str, limit: i32, mut part: impl FnMut(&'a str)) -> Result<()> {
        let most_cuts = if limit > 0 { limit as usize - 1 } else { usize::MAX };
        let mut start = 0;
        let mut cut = |at: usize, width: usize| {
            part(&text[start..at]);
            start = at + width;
        };
        match self {
            Delimiter::Nothing => text.char_indices().skip(1).take(most_cuts).for_each(|(at, _)| cut(at, 0)),
            &Delimiter::Byte(byte) => {
                let (mut marks, mut from) = (Marks::new(text.as_bytes(), [byte; 2], 0), 0);
                for _ in 0..most_cuts {
                    let Some(at) = marks.next(from) else { break };
                    cut(at, 1);
                    from = at + 1;
                }
            }
            Delimiter::Literal(finder) => {
                finder.find_iter(text.as_bytes()).take(most_cuts).for_each(|at| cut(at, finder.needle().len()));
            }
            Delimiter::Regex(regex) => return regex.split(text, limit, part),
        }
        part(&text[start..]);
        Ok(())
    }
}

fn split(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    let pattern = Pattern::new(call, 1, Delimiter::new);
    Ok(Kernel::strict(Type::array(Type::String), move |args| {
        let (mut delimiters, limits) = (pattern.reader(args), args.numbers::<i32>(2));
        lists_of_parts(args, |row, text, parts| {
            delimiters.at(row)?.split(text, limits.at(row), |part| parts.push_element(row, part))
        })
    }))
}

fn regexp_replace(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::String, Type::Int])?;
    let position = call.require_constant(3)?.as_i64().unwrap_or(1);
    if position < 1 {
        bail!(DATATYPE_MISMATCH, "the position of `regexp_replace` must be positive, but is {position}");
    }
    let pattern = Pattern::new(call, 1, JavaRegex::new);
    Ok(Kernel::strict(Type::String, move |args| {
        let (texts, mut regexes, replacements) = (args.strings(0), pattern.reader(args), args.strings(2));
        let mut groups = Groups::default();
        args.write_strings(|row, out| {
            let (text, regex) = (texts.at(row), regexes.at(row)?);
            let (kept, searched) = text.split_at(super::substring::advance(text, position as usize - 1));
            out.push_str(kept);
            if position == 1 || !searched.is_empty() {
                replace_all(regex, searched, replacements.at(row), &mut groups, out)?;
            }
            Ok(true)
        })
    }))
}

fn replace_all(regex: &JavaRegex, text: &str, replacement: &str, groups: &mut Groups, out: &mut String) -> Result<()> {
    let is_literal = !replacement.bytes().any(|byte| byte == b'$' || byte == b'\\');
    let (mut from, mut copied) = (0, 0);
    while let Some(found) = regex.next_match(text, &mut from, (!is_literal).then_some(&mut *groups))? {
        out.push_str(&text[copied..found.start]);
        copied = found.end;
        if is_literal {
            out.push_str(replacement);
        } else {
            expand(replacement, regex, |group| groups.text(group, text), out).ok_or_else(|| {
                error!(INVALID_REGEXP_REPLACE, "'{replacement}' has a stray `\\` or `$`, or names a missing group")
            })?;
        }
        check_length(out.len())?;
    }
    out.push_str(&text[copied..]);
    Ok(())
}

/// Writes a replacement in Java's syntax.
fn expand<'a>(replacement: &str, regex: &JavaRegex, group: impl Fn(usize) -> &'a str, out: &mut String) -> Option<()> {
    let mut chars = replacement.chars();
    while let Some(next) = chars.next() {
        match next {
            '\\' => out.push(chars.next()?),
            '$' if chars.as_str().starts_with('{') => {
                let (name, rest) = chars.as_str()[1..].split_once('}')?;
                out.push_str(group(regex.group_named(name)?));
                chars = rest.chars();
            }
            '$' => {
                // Digits belong to the number for as long as such a group exists.
                let longer = |number: usize, digit: Option<char>| {
                    Some(number * 10 + digit?.to_digit(10)? as usize).filter(|&number| number <= regex.group_count())
                };
                let mut number = longer(0, chars.next())?;
                while let Some(extended) = longer(number, chars.clone().next()) {
                    number = extended;
                    chars.next();
                }
                out.push_str(group(number));
            }
            _ => out.push(next),
        }
    }
    Some(())
}
