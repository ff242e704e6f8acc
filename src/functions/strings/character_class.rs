//! The characters that a regular expression accepts in one place, and skipping runs of them.

use std::ops::{Range, RangeInclusive};

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};
use regex_syntax::hir::ClassUnicode;

/// As many as `\w` has in ASCII.
const RANGES: usize = 4;

pub struct CharacterClass {
    ascii: [bool; 256],
    /// The first byte of each range of ASCII members and the distance to its last, in every lane, if they are few.
    lanes: Option<[([u8; 16], [u8; 16]); RANGES]>,
    /// The ranges that reach past ASCII, ascending.
    others: Vec<RangeInclusive<char>>,
}

impl CharacterClass {
    pub fn new(class: &ClassUnicode) -> CharacterClass {
        let ranges = class.ranges().iter().map(|range| range.start()..=range.end());
        let in_ascii = ranges.clone().filter(|range| range.start().is_ascii());
        let in_ascii: Vec<_> = in_ascii.map(|range| *range.start() as u8..=*range.end().min(&'\x7f') as u8).collect();
        let lane = |range: &RangeInclusive<u8>| ([*range.start(); 16], [range.end() - range.start(); 16]);
        CharacterClass {
            ascii: std::array::from_fn(|byte| in_ascii.iter().any(|range| range.contains(&(byte as u8)))),
            lanes: (1..=RANGES)
                .contains(&in_ascii.len())
                .then(|| std::array::from_fn(|at| lane(&in_ascii[at % in_ascii.len()]))),
            others: ranges.filter(|range| !range.end().is_ascii()).collect(),
        }
    }

    pub fn may_start_with(&self, byte: u8) -> bool {
        self.ascii[usize::from(byte)] || (!byte.is_ascii() && !self.others.is_empty())
    }

    /// The first of the places `within` that holds no ASCII member, or else their end.
    #[inline(always)]
    pub fn skip_ascii(&self, text: &[u8], within: Range<usize>) -> usize {
        let (Some(lanes), Some(last_load), 4..) = (&self.lanes, text.len().checked_sub(16), within.len()) else {
            return within.start + text[within].iter().take_while(|&&byte| self.ascii[usize::from(byte)]).count();
        };
        // The baseline needs no test at run time, which would cost more than wider registers save.
        dispatch!(Level::baseline(), simd => {
            let mut at = within.start;
            while at < within.end {
                let start = last_load.min(at);
                let loaded = u8x16::from_slice(simd, &text[start..start + 16]);
                let [a, b, c, d] = lanes.each_ref().map(|(first, distance)| {
                    (loaded - u8x16::from_slice(simd, first)).simd_le(u8x16::from_slice(simd, distance))
                });
                let members = ((a | b | c | d).to_bitmask() >> (at - start)).trailing_ones() as usize;
                at += members;
                if at < start + 16 {
                    break;
                }
            }
            at.min(within.end)
        })
    }

    /// The length of the character at the start of `text`, if it is a member outside ASCII.
    #[inline(always)]
    pub fn wide_member(&self, text: &[u8]) -> Option<usize> {
        let width = text.first().filter(|byte| !byte.is_ascii())?.leading_ones() as usize;
        let character = str::from_utf8(text.get(..width)?).ok()?.chars().next()?;
        let range = self.others.get(self.others.partition_point(|range| *range.end() < character))?;
        range.contains(&character).then_some(width)
    }
}
