//! Sorting distinct 64-bit words, about twice as fast as the standard library does.

use super::is_shared;
use crate::vector::simd;

/// Fewer words are left to the standard library.
const FEW: usize = 512;
/// More words than this, with their copy, outgrow the cache.
const MANY: usize = 1 << 17;
/// Two passes look at this many more bits than it takes to number the words, which leaves few of them out of order.
const EXTRA_BITS: u32 = 5;
const BUCKETS: usize = 1 << (MANY.ilog2() + EXTRA_BITS).div_ceil(2);

/// `spare` is any buffer.
pub fn sort_words(words: &mut [u64], spare: &mut Vec<u64>) {
    if words.len() < FEW || words.is_sorted() {
        return words.sort_unstable();
    }
    if words.len() <= MANY {
        return sort_by_radix(words, spare);
    }
    let is_shared = is_shared(words.len());
    let (low, high) = halves(words);
    // Sampling can be fooled, and the standard library cannot.
    if low.len().min(high.len()) * 8 < low.len().max(high.len()) {
        low.sort_unstable();
        high.sort_unstable();
    } else if is_shared {
        rayon::join(|| sort_words(low, spare), || sort_words(high, &mut Vec::new()));
    } else {
        sort_words(low, spare);
        sort_words(high, spare);
    }
}

/// The words below the median of a sample, and the others.
fn halves(words: &mut [u64]) -> (&mut [u64], &mut [u64]) {
    let mut sample: Vec<u64> = words.iter().copied().step_by(words.len() / 255).collect();
    let (half, mut below) = (sample.len() / 2, 0);
    let pivot = *sample.select_nth_unstable(half).1;
    for position in 0..words.len() {
        let word = words[position];
        words.swap(position, below);
        below += usize::from(word < pivot);
    }
    words.split_at_mut(below)
}

/// Sorts by the top bits of each word's distance from the least, and then the words that those leave out of order.
fn sort_by_radix(words: &mut [u64], spare: &mut Vec<u64>) {
    let (least, greatest) = simd(
        #[inline(always)]
        || words.iter().fold((u64::MAX, 0), |(least, greatest), &word| (least.min(word), greatest.max(word))),
    );
    let width = (words.len().ilog2() + EXTRA_BITS).div_ceil(2);
    let dropped = (64 - (greatest - least).leading_zeros()).saturating_sub(2 * width);
    let top = |word: u64| ((word - least) >> dropped) as usize;
    let (low, high) = (|word| top(word) & ((1 << width) - 1) & (BUCKETS - 1), |word| (top(word) >> width) % BUCKETS);
    let (mut lows, mut highs) = ([0; BUCKETS], [0; BUCKETS]);
    for &word in &*words {
        lows[low(word)] += 1;
        highs[high(word)] += 1;
    }
    spare.resize(spare.len().max(words.len()), 0);
    deal(words, spare, &mut lows, 1 << width, low);
    deal(&spare[..words.len()], words, &mut highs, 1 << width, high);
    let mut next = 1;
    while next < words.len() {
        if words[next - 1] > words[next] {
            let differs = |&word: &u64| top(word) != top(words[next]);
            let start = words[..next].iter().rposition(differs).map_or(0, |before| before + 1);
            next += words[next..].iter().position(differs).unwrap_or(words.len() - next);
            sort_words(&mut words[start..next], spare);
        }
        next += 1;
    }
}

/// One stable pass of a radix sort. `counts` has the size of each of so many buckets.
#[inline(always)]
fn deal(from: &[u64], to: &mut [u64], counts: &mut [u32; BUCKETS], buckets: usize, bucket: impl Fn(u64) -> usize) {
    counts[..buckets].iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    for &word in from {
        let next = &mut counts[bucket(word)];
        to[*next as usize] = word;
        *next += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_come_out_as_the_standard_library_sorts_them() {
        let mut random = fastrand::Rng::with_seed(8);
        for round in 0..60 {
            let count = if round % 20 == 0 { MANY * 2 + round } else { random.usize(..FEW * 12) };
            let (most_dropped, is_reversed) = (random.u32(..64), random.bool());
            let word = |row: usize| (random.u64(..) >> random.u32(..=most_dropped)) << 20 | row as u64;
            let mut words: Vec<u64> = (0..count).map(word).map(|word| if is_reversed { !word } else { word }).collect();
            let mut expected = words.clone();
            expected.sort_unstable();
            rayon::scope(|_| sort_words(&mut words, &mut Vec::new()));
            assert!(words == expected, "round {round}");
        }
    }
}
