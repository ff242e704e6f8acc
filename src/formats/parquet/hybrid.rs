//! Parquet's mixture of repeated and bit-packed runs, which holds dictionary codes, booleans and definition levels.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::buffer::{BooleanBuffer, Buffer};

use super::buffers::Padded;
use super::kernels::{Kernels, Packed};
use super::thrift::varint;
use crate::vector::simd;

/// A repeat up to this long is written as whole vectors.
const SHORT_REPEAT: usize = 24;

/// A repeated run is read as a packed one whose values all lie in the same place, so neither needs a branch.
#[derive(Clone, Copy)]
struct Run {
    start: u32,
    end: u32,
    offset: u32,
    /// How many bits there are from one value to the next.
    stride: u32,
}

/// A walk over the runs of `count` values of `width` bits. Each header says where the next one is, so the general step
/// mostly waits. Common patterns have quicker steps.
struct Walk<'a> {
    /// With padding after `page_len`.
    bytes: &'a [u8],
    page_len: usize,
    width: usize,
    count: usize,
    at: usize,
    done: usize,
}

impl Walk<'_> {
    #[inline(always)]
    fn new(page: &Padded, width: usize, count: usize) -> Walk<'_> {
        Walk { bytes: page.with_padding(), page_len: page.len(), width, count, at: 0, done: 0 }
    }

    /// `None` if the bytes end early.
    #[inline(always)]
    fn next_run(&mut self) -> Option<Run> {
        let Walk { bytes, width, at, done, .. } = *self;
        let (mut head, mut offset) = (usize::from(*bytes.get(at)?), at + 1);
        if head >= 0x80 {
            let mut rest = &bytes[at..];
            (head, offset) = (varint(&mut rest)? as u32 as usize, bytes.len() - rest.len());
        }
        let (is_packed, number) = (head & 1 == 1, head / 2);
        let len = select_unpredictable(is_packed, number * 8, number).min(self.count - done);
        let stride = select_unpredictable(is_packed, width, 0);
        self.at = offset + select_unpredictable(is_packed, number * width, width.div_ceil(8));
        // The last run need not be stored beyond its last value.
        if self.at > self.page_len && (!is_packed || offset + (len * width).div_ceil(8) > self.page_len) {
            return None;
        }
        self.done += len;
        Some(Run { start: done as u32, end: self.done as u32, offset: offset as u32, stride: stride as u32 })
    }

    /// The next four runs, if they are short repeats, which all take the same room.
    #[inline(always)]
    fn four_repeats(&mut self) -> Option<[Run; 4]> {
        let size = 1 + self.width.div_ceil(8);
        let bytes = self.bytes[..self.page_len].get(self.at..self.at + 4 * size)?;
        let heads = [bytes[0], bytes[size], bytes[2 * size], bytes[3 * size]].map(usize::from);
        let is_unusual = heads.iter().fold(0, |bits, head| bits | head | head.wrapping_sub(2)) & 0x81 != 0;
        if is_unusual || self.done + heads.iter().sum::<usize>() / 2 > self.count {
            return None;
        }
        let mut repeat = |head: usize| {
            let (start, offset) = (self.done as u32, self.at as u32 + 1);
            (self.at, self.done) = (self.at + size, self.done + head / 2);
            Run { start, end: self.done as u32, offset, stride: 0 }
        };
        Some([repeat(heads[0]), repeat(heads[1]), repeat(heads[2]), repeat(heads[3])])
    }

    /// In levels with scattered NULLs, a repeat of ones and a short packed run take turns. If such a pair is next, this
    /// puts it in `bits`, in which all from the pair on are set.
    #[inline(always)]
    fn pair_of_levels(&mut self, bits: &mut [u8]) -> Option<()> {
        let bytes: &[u8; 16] = self.bytes.get(self.at..)?.first_chunk()?;
        let word = u64::from_le_bytes(bytes.as_chunks().0[0]) as usize;
        let is_long = word >> 7 & 1;
        let (ones, rest) = (((word & 0x7f) + (word >> 1 & 0x7f80) * is_long) / 2, word >> (8 + 8 * is_long));
        let groups = rest >> 9 & 7;
        let (row, size) = (self.done + ones, 3 + is_long + groups);
        let is_pair = (word & 1 == 0) & (rest & 0xf1ff == 0x0101) & (8..1 << 13).contains(&ones);
        if !is_pair || self.at + size > self.page_len || row + 8 * groups > self.count {
            return None;
        }
        let nulls = !u64::from_le_bytes(*bytes[3 + is_long..].first_chunk()?) & ((1 << (8 * groups)) - 1);
        // The repeat covers the bits of this byte before the row.
        *bits[row / 8..].first_chunk_mut()? = (!(nulls << (row % 8))).to_le_bytes();
        (self.at, self.done) = (self.at + size, row + 8 * groups);
        Some(())
    }
}

/// The codes of a page, to be read in any order.
pub struct Codes {
    bytes: Padded,
    width: usize,
    runs: Vec<Run>,
    /// Whether it takes far less to look at each repeat and each packed code than at each code.
    pub mostly_repeats: bool,
}

impl Codes {
    /// `None` if the bytes do not hold `count` values.
    pub fn new(bytes: Padded, width: usize, count: usize) -> Option<Codes> {
        let (mut walk, mut packed) = (Walk::new(&bytes, width, count), 0);
        let mut runs = Vec::with_capacity(bytes.len().min(count / 8));
        while walk.done < count {
            if let Some(repeats) = walk.four_repeats() {
                runs.extend_from_slice(&repeats);
            } else if let run = walk.next_run()?
                && run.start < run.end
            {
                packed += (run.end - run.start) as usize * usize::from(run.stride != 0);
                runs.push(run);
            }
        }
        Some(Codes { mostly_repeats: (runs.len() + packed) * 5 < count, bytes, width, runs })
    }

    /// Bits with no runs, as plain booleans are.
    pub fn bits(bytes: Padded, count: usize) -> Option<Codes> {
        let runs = vec![Run { start: 0, end: count as u32, offset: 0, stride: 1 }];
        (count <= bytes.len() * 8).then_some(Codes { bytes, width: 1, runs, mostly_repeats: false })
    }

    /// For each code in `range` its flag, which is 0 or 1, looked up once for each repeat. `None` if a code has none.
    pub fn look_up_runs(&self, range: Range<usize>, flags: &[u8]) -> Option<BooleanBuffer> {
        let (bytes, width) = (self.bytes.with_padding(), self.width);
        let runs = &self.runs[self.runs.partition_point(|run| run.end as usize <= range.start)..];
        let runs = &runs[..runs.partition_point(|run| (run.start as usize) < range.end)];
        let (mut words, mask) = (vec![0u64; range.len() / 64 + 1], ((1u64 << width) - 1) as u32);
        simd(
            #[inline(always)]
            || {
                // First a bit is set wherever the flag changes. As locals, these stay in registers.
                let (range, bytes, flags, mask) = (range.clone(), bytes, flags, mask);
                let (words, mut word, mut latest, mut previous) = (&mut words[..], 0, 0, 0);
                let mut mark = |bit: usize, code: u32| {
                    let flag = *flags.get(code as usize)?;
                    word = select_unpredictable(bit / 64 == latest, word, 0) | u64::from(flag ^ previous) << (bit % 64);
                    (words[bit / 64], latest, previous) = (word, bit / 64, flag);
                    Some(())
                };
                for run in runs {
                    let (start, offset) = (run.start as usize, run.offset as usize);
                    if run.stride == 0 {
                        let code = u32::from_le_bytes(bytes.get(offset..offset + 4)?.try_into().ok()?) & mask;
                        mark(start.saturating_sub(range.start), code)?;
                        continue;
                    }
                    let bytes = &bytes[offset..];
                    for index in start.max(range.start)..range.end.min(run.end as usize) {
                        mark(index - range.start, Packed { bytes, width, stride: width }.value(index - start))?;
                    }
                }
                Some(())
            },
        )?;
        let mut before = 0;
        for word in &mut words {
            let flags = [1, 2, 4, 8, 16, 32].iter().fold(*word, |bits, shift| bits ^ bits << shift) ^ before;
            (*word, before) = (flags.to_le(), (flags as i64 >> 63) as u64);
        }
        Some(BooleanBuffer::new(Buffer::from_vec(words), 0, range.len()))
    }

    /// Appends the codes in `range`.
    pub fn read(&self, range: Range<usize>, out: &mut Vec<u32>) {
        let (bytes, width, kernels) = (self.bytes.with_padding(), self.width, Kernels::best());
        let runs = &self.runs[self.runs.partition_point(|run| run.end as usize <= range.start)..];
        simd(
            #[inline(always)]
            || {
                let (mut next, mut codes) = (range.start, std::mem::take(out));
                for run in runs {
                    let packed = Packed { bytes: &bytes[run.offset as usize..], width, stride: run.stride as usize };
                    let end = range.end.min(run.end as usize);
                    if self.mostly_repeats && run.stride == 0 && end - next <= SHORT_REPEAT {
                        let len = codes.len() + end - next;
                        codes.extend_from_slice(&[packed.value(0); SHORT_REPEAT]);
                        codes.truncate(len);
                    } else {
                        kernels.unpack(packed, next - run.start as usize, end - next, &mut codes);
                    }
                    next = end;
                    if end == range.end {
                        break;
                    }
                }
                *out = codes;
            },
        )
    }

    /// Replaces each index by its code. The indexes must not descend.
    pub fn pick(&self, indexes: &mut [u32]) {
        let Some(&first) = indexes.first() else { return };
        let (bytes, width) = (self.bytes.with_padding(), self.width);
        let mut runs = self.runs[self.runs.partition_point(|run| run.end <= first)..].iter();
        simd(
            #[inline(always)]
            || {
                let (mut start, mut end, mut packed) = (0, 0, Packed { bytes, width, stride: 0 });
                for index in indexes {
                    if *index >= end {
                        let run = runs.find(|run| *index < run.end).expect("the index is in the page");
                        (start, end) = (run.start, run.end);
                        packed = Packed { bytes: &bytes[run.offset as usize..], width, stride: run.stride as usize };
                    }
                    *index = packed.value((*index - start) as usize);
                }
            },
        )
    }
}

/// Which rows of a page hold a value.
pub struct Validity {
    pub bits: BooleanBuffer,
    /// For each 64 rows, and one more, their bits and how many values come before them.
    words: Vec<(u64, u32)>,
}

impl Validity {
    /// Reads definition levels of one bit. `Some(None)` if no row is NULL, and `None` if they are damaged.
    pub fn new(levels: &Padded, rows: usize) -> Option<Option<Validity>> {
        let mut words = Vec::new();
        simd(
            #[inline(always)]
            || {
                let mut walk = Walk::new(levels, 1, rows);
                while walk.done < rows {
                    clear_nulls(walk.next_run()?, walk.bytes, rows, &mut words);
                    let bits = bytemuck::cast_slice_mut(&mut words);
                    while !bits.is_empty() && walk.pair_of_levels(bits).is_some() {}
                }
                let (count, mut values) = (words.len(), 0);
                let mut ranked = vec![(0, 0); count];
                for (ranked, &word) in ranked.iter_mut().zip(&words) {
                    (*ranked, values) = ((u64::from_le(word), values), values + word.count_ones());
                }
                let has_nulls = values as usize != count * 64;
                Some(
                    has_nulls.then(|| Validity {
                        bits: BooleanBuffer::new(Buffer::from_vec(words), 0, rows),
                        words: ranked,
                    }),
                )
            },
        )
    }

    /// How many values come before a row.
    #[inline(always)]
    pub fn rank(&self, row: usize) -> usize {
        let (word, before) = self.words[row / 64];
        (before + (word & !(u64::MAX << (row % 64))).count_ones()) as usize
    }

    #[inline(always)]
    pub fn is_valid(&self, row: usize) -> bool {
        self.words[row / 64].0 >> (row % 64) & 1 == 1
    }
}

/// Clears the bits of the NULLs in a run of levels. The little-endian `words` stay empty until there may be one.
#[inline(always)]
fn clear_nulls(run: Run, levels: &[u8], rows: usize, words: &mut Vec<u64>) {
    let (offset, is_packed) = (run.offset as usize, run.stride != 0);
    if !is_packed && levels[offset] & 1 == 1 {
        return;
    }
    if words.is_empty() {
        *words = vec![u64::MAX; rows / 64 + 2];
    }
    let (mut row, mut at) = (run.start as usize, offset);
    while row < run.end as usize {
        let valid = if is_packed { u64::from_le_bytes(levels[at..at + 8].try_into().unwrap()) } else { 0 };
        let nulls = !valid & u64::MAX >> 64usize.saturating_sub(run.end as usize - row);
        words[row / 64] &= !(nulls << (row % 64)).to_le();
        words[row / 64 + 1] &= !(nulls >> 1 >> (63 - row % 64)).to_le();
        (row, at) = (row + 64, at + 8);
    }
}

#[cfg(test)]
mod tests {
    use super::super::buffers::Pool;
    use super::*;

    /// Runs of either kind and any length, and the values that they hold. A share of them are repeats.
    fn random_runs(random: &mut fastrand::Rng, width: usize) -> (Vec<u8>, Vec<u32>) {
        let (mut bytes, mut values, share, take_turns) = (Vec::new(), Vec::new(), random.f32(), random.bool());
        for turn in 0..random.usize(1..60) {
            let is_repeat = if take_turns { turn % 2 == 0 } else { random.f32() < share };
            let number = random.usize(..if is_repeat { 20_000 } else { 100 }) >> random.u32(..14);
            let mut head = number * 2 + usize::from(!is_repeat);
            while head >= 0x80 {
                bytes.push(head as u8 | 0x80);
                head >>= 7;
            }
            bytes.push(head as u8);
            if is_repeat {
                let value = if width == 1 { (random.u8(..9) > 0).into() } else { random.u32(..1 << width) };
                bytes.extend(&value.to_le_bytes()[..width.div_ceil(8)]);
                values.extend(std::iter::repeat_n(value, number));
            } else {
                let packed: Vec<u8> = (0..number * width).map(|_| random.u8(..)).collect();
                let bit = |at: usize| u32::from(packed[at / 8] >> (at % 8) & 1);
                values.extend(
                    (0..number * 8).map(|index| (0..width).map(|at| bit(index * width + at) << at).sum::<u32>()),
                );
                bytes.extend(packed);
            }
        }
        values.truncate(values.len().saturating_sub(random.usize(..8)));
        (bytes, values)
    }

    fn padded(bytes: &[u8]) -> Padded {
        let mut page = Pool::default().take(bytes.len());
        page.copy_from_slice(bytes);
        page.freeze()
    }

    #[test]
    fn every_way_to_read_runs_gives_their_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let width = random.choice([0, 1, 1, 1, 3, 8, 11]).unwrap();
            let (bytes, values) = random_runs(&mut random, width);
            let (codes, mut read) = (Codes::new(padded(&bytes), width, values.len()).unwrap(), Vec::new());
            let start = random.usize(..=values.len());
            let range = start..random.usize(start..=values.len());
            codes.read(range.clone(), &mut read);
            assert_eq!(read, values[range.clone()]);
            let flags: Vec<u8> = (0..1 << width).map(|_| random.u8(..2)).collect();
            let passing = codes.look_up_runs(range, &flags).unwrap();
            assert!(passing.iter().eq(read.iter().map(|&code| flags[code as usize] == 1)));
            if width == 1 {
                let validity = Validity::new(&padded(&bytes), values.len()).unwrap();
                let is_valid = |row| validity.as_ref().is_none_or(|it| it.is_valid(row) && it.bits.value(row));
                assert!((0..values.len()).all(|row| is_valid(row) == (values[row] == 1)));
                let count = validity.map_or(values.len(), |validity| validity.rank(values.len()));
                assert_eq!(count, values.iter().sum::<u32>() as usize);
            }
        }
    }

    #[test]
    fn damaged_runs_are_refused_or_stay_within_their_page() {
        let (mut random, mut refused) = (fastrand::Rng::with_seed(2), 0);
        for _ in 0..300 {
            let width = random.choice([1, 1, 11]).unwrap();
            let (mut bytes, values) = random_runs(&mut random, width);
            let at = random.usize(..bytes.len());
            if random.bool() {
                bytes.truncate(at)
            } else {
                bytes[at] = random.u8(..)
            }
            let codes = Codes::new(padded(&bytes), width, values.len());
            assert!(width > 1 || Validity::new(&padded(&bytes), values.len()).is_some() == codes.is_some());
            refused += usize::from(codes.is_none());
            if let Some(codes) = codes {
                let mut read = Vec::new();
                codes.read(0..values.len(), &mut read);
                assert_eq!(codes.look_up_runs(0..values.len(), &[1; 2]).is_some(), read.iter().all(|&code| code < 2));
            }
        }
        assert!(refused > 100);
    }
}
