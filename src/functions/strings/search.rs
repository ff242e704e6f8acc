//! Where one string lies in another, and how far apart two strings are.

use memchr::memmem;

use super::needle::Needle;
use super::substring::{advance, char_count, parts};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::runtime::check_cancelled;
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["instr"],
        params: "str, substr, start=1, occurrence=1",
        doc: "The position of an occurrence of `substr`, counted from 1, or 0. The search runs from `start` on or, if \
              that is negative, backwards from that far before the end.",
        examples: &[("instr('banana', 'an')", "2"), ("instr('banana', 'a', -1, 2)", "4")],
        definition: Scalar(instr),
    },
    Function {
        names: &["locate", "position"],
        params: "substr, str, pos=1",
        doc: "The position of the first `substr` from `pos` on, counted from 1, or 0. SQL's `position(substr IN str)` \
              works too.",
        examples: &[("locate('an', 'banana', 3)", "4"), ("position('x' IN 'banana')", "0")],
        definition: Scalar(locate),
    },
    Function {
        names: &["find_in_set"],
        params: "str, str_array",
        doc: "The position of a string in a comma-separated list, counted from 1, or 0.",
        examples: &[("find_in_set('LGA', 'JFK,LGA,EWR')", "2")],
        definition: Scalar(find_in_set),
    },
    Function {
        names: &["levenshtein"],
        params: "str1, str2, threshold?",
        doc: "The fewest characters to insert, delete or replace to turn one string into the other; -1 if that is more \
              than `threshold`.",
        examples: &[("levenshtein('flaw', 'lawn')", "2"), ("levenshtein('flaw', 'lawn', 1)", "-1")],
        definition: Scalar(levenshtein),
    },
    Function {
        names: &["jaro_winkler_similarity"],
        params: "str1, str2",
        doc: "The Jaro-Winkler similarity of two strings, from 0 for unlike ones to 1 for equal ones.",
        examples: &[("round(jaro_winkler_similarity('DWAYNE', 'DUANE'), 2)", "0.84")],
        definition: Scalar(jaro_winkler),
    },
];

/// The position of an occurrence at or after position `start`. Occurrences may overlap.
#[inline]
fn search_forward(text: &str, needle: &[u8], finder: &Needle, start: i32, occurrence: i32) -> Option<usize> {
    let next = |from: usize, _| Some(from + finder.find(text.as_bytes().get(from..)?, needle)? + 1);
    let after_first_byte = (0..occurrence).try_fold(advance(text, start as usize - 1), next)?;
    Some(char_count(&text[..after_first_byte - 1]) + 1)
}

fn search_backward(text: &str, needle: &[u8], start: i32, occurrence: i32) -> Option<usize> {
    let latest_start = advance(text, char_count(text).checked_sub(start.unsigned_abs() as usize)?);
    let previous = |end: usize, _| Some(memmem::rfind(&text.as_bytes()[..end], needle)? + needle.len() - 1);
    let last_byte = (0..occurrence).try_fold(text.len().min(latest_start + needle.len()), previous)?;
    Some(char_count(&text[..last_byte + 1 - needle.len()]) + 1)
}

#[inline]
fn position(text: &str, needle: &str, finder: &Needle, start: i32, occurrence: i32) -> i32 {
    let found = match start {
        0 => None,
        _ if needle.is_empty() => Some(1),
        1.. => search_forward(text, needle.as_bytes(), finder, start, occurrence),
        _ => search_backward(text, needle.as_bytes(), start, occurrence),
    };
    found.unwrap_or(0) as i32
}

fn instr(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    let (finder, is_sound) =
        (Needle::new(call, 1), call.constant(3).and_then(|occurrence| occurrence.as_i64()) > Some(0));
    let kernel = Kernel::strict(Type::Int, move |args| {
        let (texts, needles) = (args.strings(0), args.strings(1));
        let (starts, occurrences) = (args.numbers::<i32>(2), args.numbers::<i32>(3));
        args.map(|row| match occurrences.at(row) {
            occurrence @ 1.. => Ok(position(texts.at(row), needles.at(row), &finder, starts.at(row), occurrence)),
            occurrence => bail!(INVALID_PARAMETER_VALUE, "occurrences are counted from 1, so {occurrence} is none"),
        })
    });
    Ok(if is_sound { kernel.never_fails() } else { kernel })
}

fn locate(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    let finder = Needle::new(call, 0);
    let kernel = Kernel::lenient(Type::Int, move |args| {
        let (needles, texts, starts) = (args.strings(0), args.strings(1), args.numbers::<i32>(2));
        args.map(|row| match (starts.get(row), texts.get(row)) {
            // As in Hive, a NULL start gives 0.
            (None, _) => Ok(Some(0)),
            (Some(start), Some(text)) if !needles.is_null(row) => {
                Ok(Some(position(text, needles.at(row), &finder, start.max(0), 1)))
            }
            _ => Ok(None),
        })
    });
    Ok(kernel.never_fails())
}

fn find_in_set(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::Int, |args| {
        let (texts, lists) = (args.strings(0), args.strings(1));
        args.map(|row| {
            Ok(parts(lists.at(row), ",").position(|item| item == texts.at(row)).map_or(0, |index| index as i32 + 1))
        })
    });
    Ok(kernel.never_fails())
}

fn levenshtein(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String, Type::String, Type::Int])?;
    let kernel = Kernel::strict(Type::Int, |args| {
        let (lefts, rights, mut places) = (args.strings(0), args.strings(1), [0; 256]);
        let thresholds = (args.vectors().len() > 2).then(|| args.numbers::<i32>(2));
        args.map(|row| {
            let distance = edit_distance(lefts.at(row), rights.at(row), &mut places)? as i32;
            Ok(if thresholds.is_some_and(|thresholds| distance > thresholds.at(row)) { -1 } else { distance })
        })
    });
    Ok(kernel.never_fails())
}

/// Myers' algorithm keeps a column of the distance table as two words of differences. `places` stays all zeros.
fn edit_distance(left: &str, right: &str, places: &mut [u64; 256]) -> Result<usize> {
    let (short, long) = if left.len() <= right.len() { (left, right) } else { (right, left) };
    if !(1..=64).contains(&short.len()) || !short.is_ascii() || !long.is_ascii() {
        return long_edit_distance(short, long);
    }
    short.bytes().zip(0..).for_each(|(byte, place)| places[usize::from(byte)] |= 1u64 << place);
    let (mut rises, mut falls) = (u64::MAX, 0);
    for byte in long.bytes() {
        let equal = places[usize::from(byte)];
        let (down, across) = (equal | falls, ((equal & rises).wrapping_add(rises) ^ rises) | equal);
        let (rises_across, falls_across) = ((falls | !(across | rises)) << 1 | 1, (rises & across) << 1);
        (rises, falls) = (falls_across | !(down | rises_across), rises_across & down);
    }
    short.bytes().for_each(|byte| places[usize::from(byte)] = 0);
    let count = |bits: u64| (bits << (64 - short.len())).count_ones() as usize;
    Ok(long.len() + count(rises) - count(falls))
}

/// A loop whose rounds take so many steps looks for a cancellation in those whose number has all of these bits.
fn cancellation_mask(steps: usize) -> usize {
    if steps > 1 << 16 { 0 } else { 255 }
}

/// It keeps one row of the distance table. Two long strings take long, so it can be cancelled, which `strsim` cannot.
fn long_edit_distance(short: &str, long: &str) -> Result<usize> {
    let short: Vec<char> = short.chars().collect();
    let mut distances: Vec<usize> = (0..=short.len()).collect();
    let pace = cancellation_mask(short.len());
    for (row, letter) in long.chars().enumerate() {
        if row & pace == pace {
            check_cancelled()?;
        }
        let (mut diagonal, mut left) = (row, row + 1);
        distances[0] = left;
        for (above, other) in distances[1..].iter_mut().zip(&short) {
            left = (left.min(*above) + 1).min(diagonal + usize::from(letter != *other));
            diagonal = std::mem::replace(above, left);
        }
    }
    Ok(distances[short.len()])
}

fn jaro_winkler(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::Double, |args| {
        let (lefts, rights, mut scratch) = (args.strings(0), args.strings(1), Default::default());
        let chars = |text: &str| text.chars().collect::<Vec<char>>();
        args.map(|row| match (lefts.at(row), rights.at(row)) {
            (left, right) if left.is_ascii() && right.is_ascii() => {
                similarity(left.as_bytes(), right.as_bytes(), &mut scratch)
            }
            (left, right) => similarity(&chars(left), &chars(right), &mut scratch),
        })
    });
    Ok(kernel.never_fails())
}

/// `strsim` rounds an odd number of transposed characters down, and gives no bonus below 0.7; Spark does neither.
fn similarity<T: Eq>(left: &[T], right: &[T], (matched, taken): &mut (Vec<usize>, Vec<bool>)) -> Result<f64> {
    let reach = (left.len().max(right.len()) / 2).saturating_sub(1);
    taken.clear();
    taken.resize(right.len(), false);
    matched.clear();
    let pace = cancellation_mask(right.len());
    for (at, letter) in left.iter().enumerate() {
        if at & pace == pace {
            check_cancelled()?;
        }
        let mut near = at.saturating_sub(reach)..right.len().min(at + reach + 1);
        if let Some(other) = near.find(|&other| (right[other] == *letter) & !taken[other]) {
            taken[other] = true;
            matched.push(at);
        }
    }
    if matched.is_empty() {
        return Ok(f64::from(left == right));
    }
    let pairs = (0..right.len()).filter(|&other| taken[other]).zip(&*matched);
    let (transposed, matches) =
        (pairs.filter(|&(other, &at)| right[other] != left[at]).count() as f64, matched.len() as f64);
    let jaro =
        (matches / left.len() as f64 + matches / right.len() as f64 + (matches - transposed / 2.0) / matches) / 3.0;
    let prefix = left.iter().zip(right).take(4).take_while(|(left, right)| left == right).count();
    Ok(jaro + prefix as f64 * 0.1 * (1.0 - jaro))
}
