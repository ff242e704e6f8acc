//! Approximate percentiles, by the summary of Greenwald and Khanna with Spark's choices, so that they agree with its.

use std::mem;

use arrow::buffer::ScalarBuffer;

use super::fractions::Fractions;
use super::summary::{self, Summary};
use super::{Aggregator, arguments};
use crate::error::Result;
use crate::functions::{Call, Definition, Function};
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["approx_percentile", "percentile_approx"],
    params: "expr, percentage, accuracy?",
    doc: "A value near the percentile at a fraction from 0 to 1, or at each of an array of them, in bounded memory. Its \
          rank is off by at most one `accuracy`th of the values (10,000 unless given).",
    examples: &[("approx_percentile(id, array(0.1, 0.5)) FROM range(1, 101)", "[10,50]")],
    definition: Definition::Aggregate(bind),
}];

const DEFAULT_ACCURACY: usize = 10_000;
/// How many values wait to be sorted into the samples.
const MOST_PENDING: usize = 50_000;

fn bind(call: &mut Call) -> Result<Aggregator> {
    let ty = arguments::number_or_time(call, 0)?;
    let fractions = Fractions::of(call, 1, ty)?;
    let accuracy =
        if call.count() == 3 { arguments::integer_in(call, 2, 1..=i32::MAX.into())? } else { DEFAULT_ACCURACY };
    let empty = Quantiles { error: 1.0 / accuracy as f64, pending: Vec::new(), samples: Vec::new(), count: 0 };
    Ok(summary::aggregator(fractions.result_type(), empty, move |groups| {
        let (mut percentiles, mut has_values) = (Vec::new(), Vec::new());
        for mut quantiles in groups {
            quantiles.settle();
            has_values.push(quantiles.count > 0);
            if quantiles.count > 0 {
                percentiles.extend(fractions.values.iter().map(|&fraction| quantiles.query(fraction)));
            }
        }
        fractions.results(arguments::doubles_of_ordinals(percentiles)?.into(), &has_values)
    }))
}

#[derive(Clone, Copy)]
struct Sample {
    /// The ordinal of a DOUBLE.
    value: i64,
    /// Its least possible rank, less that of the sample before it.
    gap: u64,
    /// Its greatest possible rank, less its least.
    slack: u64,
}

#[derive(Clone)]
struct Quantiles {
    error: f64,
    pending: Vec<i64>,
    /// Ascending.
    samples: Vec<Sample>,
    /// How many values the samples stand for.
    count: u64,
}

impl Quantiles {
    /// The most that a sample's rank may be uncertain by, among `count` values.
    fn allowance(&self, count: u64) -> f64 {
        2.0 * self.error * count as f64
    }

    /// Moves the pending values into the samples.
    fn settle(&mut self) {
        if self.pending.is_empty() {
            return;
        }
        let mut pending = mem::take(&mut self.pending);
        pending.sort_unstable();
        let mut samples = Vec::with_capacity(self.samples.len() + pending.len());
        let mut known = mem::take(&mut self.samples).into_iter().peekable();
        for (index, &value) in pending.iter().enumerate() {
            samples.extend(std::iter::from_fn(|| known.next_if(|sample| sample.value <= value)));
            self.count += 1;
            let is_extreme = samples.is_empty() || (index + 1 == pending.len() && known.peek().is_none());
            samples.push(Sample {
                value,
                gap: 1,
                slack: if is_extreme { 0 } else { self.allowance(self.count) as u64 },
            });
        }
        samples.extend(known);
        self.compress(samples);
    }

    /// Keeps those of `samples` that the allowance needs, and always the first and the last.
    fn compress(&mut self, mut samples: Vec<Sample>) {
        let (allowance, mut kept) = (self.allowance(self.count), samples.len() - 1);
        for index in (0..kept).rev() {
            let (sample, next) = (samples[index], &mut samples[kept]);
            if index > 0 && ((sample.gap + next.gap + next.slack) as f64) < allowance {
                next.gap += sample.gap;
            } else {
                kept -= 1;
                samples[kept] = sample;
            }
        }
        self.samples = samples.split_off(kept);
    }

    fn query(&self, fraction: f64) -> i64 {
        let (first, last) = (self.samples[0].value, self.samples[self.samples.len() - 1].value);
        if fraction <= self.error || fraction >= 1.0 - self.error {
            return if fraction <= self.error { first } else { last };
        }
        let tolerance = self.samples.iter().map(|sample| sample.gap + sample.slack).max().unwrap_or(0) / 2;
        let (rank, mut least) = ((fraction * self.count as f64).ceil() as u64, 0);
        let found = self.samples.iter().find(|sample| {
            least += sample.gap;
            least + sample.slack <= rank + tolerance && rank <= least + tolerance
        });
        found.map_or(last, |sample| sample.value)
    }

    fn merge_samples(&mut self, others: Vec<Sample>) {
        let other_count = others.iter().map(|sample| sample.gap).sum();
        let (own, mut merged) = (mem::take(&mut self.samples), Vec::new());
        let (mut next_own, mut next_other) = (0, 0);
        // A sample that falls among those of the other side takes on that side's uncertainty.
        while let (Some(&a), Some(&b)) = (own.get(next_own), others.get(next_other)) {
            let (sample, cursor, passed, count) = match a.value < b.value {
                true => (a, &mut next_own, next_other, other_count),
                false => (b, &mut next_other, next_own, self.count),
            };
            *cursor += 1;
            merged.push(Sample {
                slack: sample.slack + if passed > 0 { self.allowance(count) as u64 } else { 0 },
                ..sample
            });
        }
        merged.extend(own[next_own..].iter().chain(&others[next_other..]));
        self.count += other_count;
        if own.is_empty() { self.samples = merged } else { self.compress(merged) }
    }

    #[inline]
    fn push(&mut self, value: i64) {
        self.pending.push(value);
        if self.pending.len() >= MOST_PENDING {
            self.settle();
        }
    }
}

/// A state is a word that says whether it holds samples, and then three words for each, or else the bare values. Those
/// are kept while no sample could be dropped, so that merging many small states costs no more than adding their rows.
impl Summary for Quantiles {
    type Column = ScalarBuffer<i64>;

    fn read(argument: &Vector) -> Result<ScalarBuffer<i64>> {
        Ok(arguments::double_ordinals(argument)?.values)
    }

    #[inline]
    fn add(&mut self, column: &ScalarBuffer<i64>, row: usize) -> Result<()> {
        self.push(column[row]);
        Ok(())
    }

    fn merge(&mut self, state: &[u8]) -> Result<()> {
        let mut words = summary::words(state);
        if words.next() == Some(0) {
            words.for_each(|word| self.push(word as i64));
            return Ok(());
        }
        let sample = || Some(Sample { value: words.next()? as i64, gap: words.next()?, slack: words.next()? });
        self.merge_samples(std::iter::from_fn(sample).collect());
        Ok(())
    }

    fn export(mut self, state: &mut Vec<u8>) {
        if self.count == 0 && self.allowance(self.pending.len() as u64) < 2.0 {
            return summary::write_words(
                state,
                [0].into_iter().chain(self.pending.into_iter().map(i64::cast_unsigned)),
            );
        }
        self.settle();
        let samples = self.samples.iter().flat_map(|sample| [sample.value as u64, sample.gap, sample.slack]);
        summary::write_words(state, [1].into_iter().chain(samples));
    }

    fn bytes(&self) -> usize {
        self.pending.capacity() * size_of::<i64>() + self.samples.capacity() * size_of::<Sample>()
    }
}
