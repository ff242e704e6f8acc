//! Finding where arrays and objects end, without reading what is in them.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use crate::formats::records::{between_quotes, line_end};
use crate::vector::simd_level;

/// Follows strings from one chunk of 64 bytes to the next.
#[derive(Default)]
struct Scanner {
    /// All ones if the last chunk ended in a string.
    in_string: u64,
    /// One if it ended in a backslash that escapes the next byte.
    escaped: u64,
}

impl Scanner {
    /// Marks the bytes outside strings. `None` at a comment or a single quote, which need a parser.
    #[inline(always)]
    fn outside_strings<S: Simd>(&mut self, bytes: u8x64<S>) -> Option<u64> {
        let mut escaped = std::mem::take(&mut self.escaped);
        let mut backslashes = bytes.simd_eq(b'\\').to_bitmask() & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, self.escaped) = (escaped | first << 1, first >> 63);
            backslashes &= !(first | first << 1);
        }
        let inside = between_quotes(bytes.simd_eq(b'"').to_bitmask() & !escaped, &mut self.in_string);
        ((bytes.simd_eq(b'\'') | bytes.simd_eq(b'/')).to_bitmask() & !inside == 0).then_some(!inside)
    }
}

/// The end of the array or object at `start` in a padded block, if that is on the same line.
#[inline(always)]
pub fn nested_end<S: Simd>(simd: S, text: &[u8], start: usize) -> Option<usize> {
    let (mut scanner, mut depth) = (Scanner::default(), 0);
    for at in (start..).step_by(64) {
        let bytes = u8x64::from_slice(simd, text.get(at..at + 64)?);
        let (outside, controls) = (scanner.outside_strings(bytes)?, bytes.simd_lt(b' ').to_bitmask());
        // A square bracket differs from a brace in one bit.
        let folded = bytes | u8x64::splat(simd, 0x20);
        let opens = folded.simd_eq(b'{').to_bitmask();
        let mut brackets =
            (opens | folded.simd_eq(b'}').to_bitmask()) & outside & (controls ^ controls.wrapping_sub(1));
        while brackets != 0 {
            let place = brackets.trailing_zeros();
            depth += (opens >> place & 1) as i32 * 2 - 1;
            if depth == 0 {
                return Some(at + place as usize + 1);
            }
            brackets &= brackets - 1;
        }
        if controls != 0 {
            break;
        }
    }
    None
}

/// The length of the text up to the last brace that closes an outermost object.
pub fn whole_objects(bytes: &[u8], has_comments: bool) -> usize {
    let quickly = dispatch!(simd_level(), simd => whole_standard_objects(simd, bytes));
    let whole = quickly.unwrap_or(0);
    whole + whole_objects_of_any_syntax(&bytes[whole..], has_comments)
}

/// It leaves out the last bytes, which make no whole chunk.
#[inline(always)]
fn whole_standard_objects<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let (mut scanner, mut depth, mut whole) = (Scanner::default(), 0usize, 0);
    for (index, chunk) in bytes.as_chunks::<64>().0.iter().enumerate() {
        let bytes = u8x64::from_slice(simd, chunk);
        let opens = bytes.simd_eq(b'{').to_bitmask();
        let mut braces = (opens | bytes.simd_eq(b'}').to_bitmask()) & scanner.outside_strings(bytes)?;
        while braces != 0 {
            let place = braces.trailing_zeros() as usize;
            depth = (depth + (opens >> place & 1) as usize * 2).saturating_sub(1);
            whole = if depth == 0 { index * 64 + place + 1 } else { whole };
            braces &= braces - 1;
        }
    }
    Some(whole)
}

fn whole_objects_of_any_syntax(bytes: &[u8], has_comments: bool) -> usize {
    let (mut depth, mut whole, mut at) = (0usize, 0, 0);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match byte {
            b'{' => depth += 1,
            b'}' => {
                depth = depth.saturating_sub(1);
                whole = if depth == 0 { at } else { whole };
            }
            b'"' | b'\'' => loop {
                let Some(length) = bytes.get(at..).and_then(|rest| memchr::memchr2(byte, b'\\', rest)) else {
                    return whole;
                };
                at += length + 1;
                if bytes[at - 1] == byte {
                    break;
                }
                at += 1;
            },
            b'/' if has_comments && bytes[at..].starts_with(b"*") => {
                at = memchr::memmem::find(&bytes[at + 1..], b"*/").map_or(bytes.len(), |length| at + length + 3);
            }
            b'/' if has_comments => at = line_end(bytes, at),
            _ => {}
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vector::testing::simd_levels;

    fn value(random: &mut fastrand::Rng, depth: u8) -> String {
        let parts = ["a", "word ", "\\\\", "\\\"", "{", "]", "'", "/"];
        let mut several = |make: &dyn Fn(&mut fastrand::Rng) -> String| {
            (0..random.usize(..5)).map(|_| make(random)).collect::<Vec<_>>().join(",")
        };
        match depth % 3 {
            0 => format!("\"{}\"", several(&|random| parts[random.usize(..parts.len())].repeat(random.usize(..9)))),
            1 => format!("[{}]", several(&|random| value(random, depth - 1))),
            _ => format!("{{{}}}", several(&|random| format!("\"k\":{}", value(random, depth - 1 - depth / 5)))),
        }
    }

    #[test]
    fn every_simd_level_finds_the_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..500 {
            let (first, second) = (value(&mut random, 2 + round as u8 % 2 * 3), value(&mut random, 2));
            let text = format!("{first},{second}{:64}", "").into_bytes();
            let part = &text[..random.usize(..text.len())];
            assert_eq!(whole_objects(part, false), whole_objects_of_any_syntax(part, false));
            for level in simd_levels() {
                assert_eq!(dispatch!(level, simd => nested_end(simd, &text, 0)), Some(first.len()), "{first}");
                let whole = dispatch!(level, simd => whole_standard_objects(simd, &text));
                assert_eq!(whole, Some(first.len() + 1 + second.len()));
            }
        }
    }
}
