//! A bit for each row, which can be counted and searched.

use std::ops::Range;

use arrow::buffer::BooleanBuffer;

pub struct Marks {
    words: Vec<u64>,
    /// How many marks come before each word.
    counts: Vec<u32>,
    rows: usize,
}

impl Marks {
    pub fn new(bits: &BooleanBuffer) -> Marks {
        let words: Vec<u64> = bits.bit_chunks().iter().chain([bits.bit_chunks().remainder_bits(), 0]).collect();
        let counts = words.iter().scan(0, |count, word| Some(std::mem::replace(count, *count + word.count_ones())));
        Marks { counts: counts.collect(), words, rows: bits.len() }
    }

    /// How many marks come before `row`, which may be one past the last.
    pub fn before(&self, row: usize) -> usize {
        (self.counts[row / 64] + (self.words[row / 64] & ((1 << (row % 64)) - 1)).count_ones()) as usize
    }

    /// The row of the mark that comes after so many, or else one past the last row.
    pub fn after(&self, marks: usize) -> usize {
        let word = self.counts.partition_point(|&count| count as usize <= marks) - 1;
        if word + 1 == self.words.len() {
            return self.rows;
        }
        let rest = (self.counts[word] as usize..marks).fold(self.words[word], |bits, _| bits & (bits - 1));
        word * 64 + rest.trailing_zeros() as usize
    }

    /// Where marks start runs of rows, the run that `row` is in.
    pub fn run_at(&self, row: usize) -> Range<usize> {
        let (from_row, runs) = (self.words[row / 64] >> (row % 64), self.before(row + 1));
        let start = if from_row & 1 == 1 { row } else { self.after(runs - 1) };
        start..if from_row > 1 { row + 1 + (from_row >> 1).trailing_zeros() as usize } else { self.after(runs) }
    }

    /// The run that each of `rows` is in.
    pub fn runs(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        rows.scan(0..0, |run, row| {
            if row >= run.end {
                *run = self.run_at(row);
            }
            Some(run.clone())
        })
    }
}

/// The rows that a function takes notice of: all of them, or those that are marked.
pub struct Noticed(pub Option<Marks>);

impl Noticed {
    pub fn before(&self, row: usize) -> usize {
        self.0.as_ref().map_or(row, |marks| marks.before(row))
    }

    pub fn after(&self, count: usize) -> usize {
        self.0.as_ref().map_or(count, |marks| marks.after(count))
    }
}
