//! `LIKE` and the other tests for a literal part of a string.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use memchr::memmem::{self, Finder};

use super::characters::case_kernel;
use super::sweep::Sweep;
use super::{Pattern, text_type};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["like"],
        params: "str, pattern, escape?",
        doc: "Tests the whole of `str` against a pattern in which `%` is any text and `_` is one character. The \
              escape character, a backslash by default, makes either of them literal.",
        examples: &[("like('zeolite', 'z_o%')", "true"), ("'50%' LIKE '50!%' ESCAPE '!'", "true")],
        definition: Scalar(like),
    },
    Function {
        names: &["ilike"],
        params: "str, pattern, escape?",
        doc: "As `like`, ignoring case.",
        examples: &[("ilike('Zeolite', 'z%LITE')", "true")],
        definition: Scalar(ilike),
    },
    Function {
        names: &["contains"],
        params: "left, right",
        doc: "Tests whether `right` occurs in `left`; both are strings or both are binary.",
        examples: &[("contains('zeolite', 'oli')", "true"), ("contains(x'0102', x'03')", "false")],
        definition: Scalar(|call| affix(call, true, true, |whole, part| memmem::find(whole, part).is_some())),
    },
    Function {
        names: &["startswith"],
        params: "left, right",
        doc: "Tests whether `left` begins with `right`; both are strings or both are binary.",
        examples: &[("startswith('zeolite', 'zeo')", "true")],
        definition: Scalar(|call| affix(call, false, true, <[u8]>::starts_with)),
    },
    Function {
        names: &["endswith"],
        params: "left, right",
        doc: "Tests whether `left` ends with `right`; both are strings or both are binary.",
        examples: &[("endswith('zeolite', 'zeo')", "false")],
        definition: Scalar(|call| affix(call, true, false, <[u8]>::ends_with)),
    },
];

fn like(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let escape = escape_character(call)?;
    let pattern = Pattern::new(call, 1, move |text| Like::compile(text, escape));
    Ok(matcher(pattern))
}

fn matcher(pattern: Pattern<Like>) -> Kernel {
    let may_fail = pattern.constant().is_none();
    let kernel = Kernel::strict(Type::Boolean, move |args| {
        if let (Some(like), Vector::Flat(texts)) = (pattern.constant(), &args.vectors()[0]) {
            let matches = like.matches_all(texts.as_string_view());
            return Ok(Vector::Flat(Arc::new(BooleanArray::new(matches, texts.nulls().cloned()))));
        }
        let (texts, mut patterns) = (args.strings(0), pattern.reader(args));
        args.map(|row| Ok(patterns.at(row)?.matches(texts.at(row))))
    });
    if may_fail { kernel } else { kernel.never_fails() }
}

fn ilike(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let escape = escape_character(call)?;
    let pattern = Pattern::new(call, 1, move |text| Like::compile(&text.to_lowercase(), escape));
    let (lower, like) = (case_kernel(false), matcher(pattern));
    let may_fail = like.may_fail;
    let kernel = Kernel::strict(Type::Boolean, move |args| {
        let lowered = lower.apply(vec![args.vectors()[0].clone()], args.rows())?;
        like.apply(vec![lowered, args.vectors()[1].clone()], args.rows())
    });
    Ok(if may_fail { kernel } else { kernel.never_fails() })
}

fn escape_character(call: &Call) -> Result<char> {
    if call.count() < 3 {
        return Ok('\\');
    }
    match call.require_constant(2)?.as_str().map(str::parse) {
        Some(Ok(escape)) => Ok(escape),
        _ => bail!(INVALID_ESCAPE_CHAR, "the escape of `{}` must be one character", call.name),
    }
}

/// Binds a test for a literal part, which other text may precede or follow.
fn affix(call: &mut Call, before: bool, after: bool, test: fn(&[u8], &[u8]) -> bool) -> Result<Kernel> {
    let ty = text_type(call, 0..2);
    call.coerce_to(std::slice::from_ref(&ty))?;
    let pattern = Pattern::new(call, 1, move |part| {
        let any = |wanted: bool| wanted.then_some(Token::Any);
        Ok(Like::new(any(before).into_iter().chain(part.chars().map(Token::Exact)).chain(any(after)).collect()))
    });
    let kernel = match ty {
        Type::Binary => Kernel::strict(Type::Boolean, move |args| {
            let (wholes, parts) = (args.binaries(0), args.binaries(1));
            args.map(|row| Ok(test(wholes.at(row), parts.at(row))))
        }),
        _ if pattern.constant().is_some() => matcher(pattern),
        _ => Kernel::strict(Type::Boolean, move |args| {
            let (wholes, parts) = (args.strings(0), args.strings(1));
            args.map(|row| Ok(test(wholes.at(row).as_bytes(), parts.at(row).as_bytes())))
        }),
    };
    Ok(kernel.never_fails())
}

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Exact(char),
    One,
    Any,
}

/// A compiled pattern.
enum Like {
    Equal(String),
    /// Literals with `%` between them.
    Chain(Chain),
    /// A pattern with `_`, and the same with `%` in its place, which quickly rules out most texts.
    General(Vec<Token>, Box<Like>),
}

struct Chain {
    prefix: String,
    middle: Vec<Finder<'static>>,
    suffix: String,
}

impl Like {
    fn compile(pattern: &str, escape: char) -> Result<Like> {
        let (mut tokens, mut chars) = (Vec::new(), pattern.chars());
        while let Some(next) = chars.next() {
            tokens.push(match next {
                _ if next == escape => match chars.next() {
                    Some(literal) if matches!(literal, '_' | '%') || literal == escape => Token::Exact(literal),
                    Some(other) => bail!(INVALID_FORMAT, "the escape in '{pattern}' may not come before '{other}'"),
                    None => bail!(INVALID_FORMAT, "the pattern '{pattern}' may not end with its escape"),
                },
                '_' => Token::One,
                '%' => Token::Any,
                _ => Token::Exact(next),
            });
        }
        Ok(Like::new(tokens))
    }

    fn new(tokens: Vec<Token>) -> Like {
        if tokens.contains(&Token::One) {
            let relaxed = tokens.iter().map(|&token| if token == Token::One { Token::Any } else { token }).collect();
            return Like::General(tokens, Box::new(Like::new(relaxed)));
        }
        let exact = |token: &Token| if let Token::Exact(exact) = token { Some(*exact) } else { None };
        let mut literals =
            tokens.split(|token| *token == Token::Any).map(|run| run.iter().filter_map(exact).collect::<String>());
        let prefix = literals.next().unwrap_or_default();
        let Some(suffix) = literals.next_back() else { return Like::Equal(prefix) };
        let middle = literals.filter(|literal| !literal.is_empty()).map(|literal| Finder::new(&literal).into_owned());
        Like::Chain(Chain { prefix, middle: middle.collect(), suffix })
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Like::Equal(literal) => text == literal,
            Like::Chain(chain) => chain.matches(text.as_bytes()),
            Like::General(tokens, _) => matches_tokens(tokens, text),
        }
    }

    fn matches_all(&self, texts: &StringViewArray) -> BooleanBuffer {
        let chain = match self {
            Like::Chain(chain) => chain,
            Like::Equal(literal) => return BooleanBuffer::collect_bool(texts.len(), |row| texts.value(row) == literal),
            Like::General(_, relaxed) => {
                let possible = relaxed.matches_all(texts);
                return BooleanBuffer::collect_bool(texts.len(), |row| {
                    possible.value(row) && self.matches(texts.value(row))
                });
            }
        };
        let matches = |row| chain.matches(texts.value(row).as_bytes());
        match chain.middle.iter().max_by_key(|finder| finder.needle().len()) {
            Some(finder) if chain.prefix.is_empty() => {
                let mut sweep = Sweep::new(texts, finder);
                BooleanBuffer::collect_bool(texts.len(), |row| sweep.may_hold(row) && matches(row))
            }
            _ => {
                // A view holds its first four bytes, which reject most rows without a look at the buffers.
                let head = chain.prefix.bytes().take(4).rev();
                let (bits, mask) = head.fold((0, 0), |(bits, mask), byte| (bits << 8 | byte as u32, mask << 8 | 0xff));
                let views = texts.views();
                BooleanBuffer::collect_bool(texts.len(), |row| (views[row] >> 32) as u32 & mask == bits && matches(row))
            }
        }
    }
}

impl Chain {
    #[inline]
    fn matches(&self, text: &[u8]) -> bool {
        let (prefix, suffix) = (self.prefix.as_bytes(), self.suffix.as_bytes());
        // An inlined comparison beats a call of `memcmp`, since most rows differ at once.
        let equal = |left: &[u8], right: &[u8]| left.iter().zip(right).all(|(left, right)| left == right);
        if text.len() < prefix.len() + suffix.len() {
            return false;
        }
        let end = text.len() - suffix.len();
        equal(text, prefix)
            && equal(&text[end..], suffix)
            && self.middle.iter().try_fold(&text[prefix.len()..end], skip_past).is_some()
    }
}

fn skip_past<'a>(text: &'a [u8], finder: &Finder) -> Option<&'a [u8]> {
    finder.find(text).map(|start| &text[start + finder.needle().len()..])
}

/// Only the last `%` ever needs to take more text, so one saved position replaces backtracking.
fn matches_tokens(tokens: &[Token], text: &str) -> bool {
    let (mut next, mut chars, mut retry) = (0, text.chars(), None);
    loop {
        let advanced = match tokens.get(next) {
            Some(Token::Any) if next + 1 == tokens.len() => return true,
            Some(Token::Any) => {
                retry = Some((next + 1, chars.clone()));
                true
            }
            Some(Token::One) => chars.next().is_some(),
            Some(&Token::Exact(exact)) => chars.next() == Some(exact),
            None if chars.as_str().is_empty() => return true,
            None => false,
        };
        if advanced {
            next += 1;
            continue;
        }
        let Some((after_any, rest)) = &mut retry else { return false };
        if rest.next().is_none() {
            return false;
        }
        if let Some(&Token::Exact(exact @ '\0'..='\x7f')) = tokens.get(*after_any) {
            let Some(skipped) = memchr::memchr(exact as u8, rest.as_str().as_bytes()) else { return false };
            *rest = rest.as_str()[skipped..].chars();
        }
        (next, chars) = (*after_any, rest.clone());
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::ArrayRef;

    use super::*;

    fn plain_match(pattern: &[char], text: &[char]) -> bool {
        match pattern.split_first() {
            None => text.is_empty(),
            Some(('%', rest)) => (0..=text.len()).any(|skipped| plain_match(rest, &text[skipped..])),
            Some((&first, rest)) => {
                text.first().is_some_and(|&next| first == '_' || first == next) && plain_match(rest, &text[1..])
            }
        }
    }

    #[test]
    fn compiled_patterns_agree_with_a_plain_matcher() {
        let mut random = fastrand::Rng::with_seed(7);
        let word = |random: &mut fastrand::Rng, alphabet: &[char], longest: usize| -> Vec<char> {
            (0..random.usize(..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
        };
        for round in 0..600 {
            let pattern = word(&mut random, &['a', 'b', 'é', 'c', '%', '%', '_'][..6 + round % 2], 7);
            let words: Vec<Vec<char>> = (0..80).map(|_| word(&mut random, &['a', 'b', 'é', 'c'], 24)).collect();
            let stored: ArrayRef = Arc::new(StringViewArray::from_iter_values(words.iter().map(String::from_iter)));
            let mut rows: Vec<u32> = (0..80).filter(|_| random.usize(..4) >= round % 4).collect();
            if round % 5 == 0 {
                random.shuffle(&mut rows);
            }
            let texts = crate::vector::take(&stored, &rows).unwrap();
            let found = Like::compile(&String::from_iter(&pattern), '\\').unwrap().matches_all(texts.as_string_view());
            let expected: Vec<bool> = rows.iter().map(|&row| plain_match(&pattern, &words[row as usize])).collect();
            assert_eq!(found.iter().collect::<Vec<_>>(), expected, "{pattern:?}");
        }
    }
}
