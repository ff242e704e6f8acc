//! Estimating the number of distinct values by HyperLogLog++, with Spark's hash and constants, so that they agree.

use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::DataType;

use super::summary::{self, Summary};
use super::{Aggregator, arguments};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function, numeric};
use crate::types::Type;
use crate::vector::{Native, Vector, normalize_floats};

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["approx_count_distinct"],
    params: "expr, relativeSD?",
    doc: "Estimates the number of distinct values that are not NULL in little memory, with a relative standard \
          deviation of `relativeSD` (0.05 unless given).",
    examples: &[("approx_count_distinct(id % 1000) FROM range(100000)", "1026")],
    definition: Definition::Aggregate(bind),
}];

const MIN_PRECISION: u32 = 4;
const MAX_PRECISION: u32 = 24;
/// For each precision, the estimate up to which counting the empty registers is the more accurate.
const LINEAR_LIMITS: [u32; 15] = [10, 20, 40, 80, 220, 400, 900, 1800, 3100, 6500, 15500, 20000, 50000, 120000, 350000];
/// How many measured biases are averaged.
const NEIGHBOURS: usize = 6;

/// For each precision, raw estimates with their measured biases.
static BIASES: LazyLock<Vec<Vec<(f64, f64)>>> = LazyLock::new(|| {
    let pair = |text: &str| text.split_once(':').and_then(|(raw, bias)| raw.parse().ok().zip(bias.parse().ok()));
    let lines = include_str!("cardinality_bias.txt").lines().filter(|line| !line.starts_with('#'));
    lines.map(|line| line.split(' ').filter_map(pair).collect()).collect()
});

fn bind(call: &mut Call) -> Result<Aggregator> {
    let deviation = match call.count() {
        1 => 0.05,
        _ if !matches!(call.ty(1), Type::Double | Type::Decimal(..)) => return Err(call.mismatch(1, "a DOUBLE")),
        _ => call.require_constant(1)?.as_f64().unwrap_or(f64::NAN),
    };
    let precision = (2.0 * (1.106 / deviation).log2()).ceil() as u32;
    if !(MIN_PRECISION..=MAX_PRECISION).contains(&precision) {
        bail!(DATATYPE_MISMATCH, "the deviation of `approx_count_distinct` must be from 0.0003 to 0.39");
    }
    let finish = |groups: Vec<Registers>| -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(groups.into_iter().map(Registers::estimate))))
    };
    let (ty, empty) = (call.ty(0), Registers { precision, few: Vec::new(), all: Vec::new() });
    Ok(summary::aggregator(Type::BigInt, empty, finish).ignoring_duplicates().preparing(move |args| {
        let hashes = numeric::xxhash64(&normalize_floats(&args[0].to_array()?)?, &ty);
        Ok(vec![i64::array(hashes.into(), args[0].nulls(), &DataType::Int64).into()])
    }))
}

/// The first bits of a hash choose a register, which holds the latest place of a first one among the other bits.
#[derive(Clone)]
struct Registers {
    precision: u32,
    /// Until they would take more room than the registers, the hashes themselves.
    few: Vec<u64>,
    all: Vec<u8>,
}

impl Registers {
    fn len(&self) -> usize {
        1 << self.precision
    }

    /// The register of a hash, and its value there.
    #[inline]
    fn split(&self, hash: u64) -> (usize, u8) {
        let rest = hash << self.precision | 1 << (self.precision - 1);
        ((hash >> (64 - self.precision)) as usize, rest.leading_zeros() as u8 + 1)
    }

    #[inline]
    fn insert(&mut self, hash: u64) {
        let (index, value) = self.split(hash);
        if let Some(register) = self.all.get_mut(index) {
            *register = value.max(*register);
            return;
        }
        self.few.push(hash);
        if size_of_val(&self.few[..]) >= self.len() {
            self.expand();
        }
    }

    #[cold]
    fn expand(&mut self) {
        self.all.resize(self.len(), 0);
        std::mem::take(&mut self.few).into_iter().for_each(|hash| self.insert(hash));
    }

    fn estimate(mut self) -> i64 {
        let (size, level) = (self.len() as f64, (self.precision - MIN_PRECISION) as usize);
        let linear = |empty: usize| size * (size / empty as f64).ln();
        if self.all.is_empty() {
            // So few registers are in use that the empty ones decide.
            self.few.sort_unstable();
            self.few.dedup_by_key(|hash| *hash >> (64 - self.precision));
            return linear(self.len() - self.few.len()).round() as i64;
        }
        let alpha = [0.673, 0.697, 0.709].get(level).copied().unwrap_or(0.7213 / (1.0 + 1.079 / size));
        let raw = alpha * size * size / self.all.iter().map(|&value| 1.0 / (1u64 << value) as f64).sum::<f64>();
        let by_empty = linear(self.all.iter().filter(|&&value| value == 0).count());
        let is_low = raw <= 2.5 * size || LINEAR_LIMITS.get(level).is_some_and(|&limit| by_empty <= limit.into());
        let estimate = match BIASES.get(level) {
            _ if by_empty.is_finite() && is_low => by_empty,
            Some(biases) if raw < 5.0 * size => raw - bias_near(biases, raw),
            _ => raw,
        };
        estimate.round() as i64
    }
}

fn bias_near(biases: &[(f64, f64)], raw: f64) -> f64 {
    let distance = |index: usize| (raw - biases[index].0).abs();
    let mut low = (biases.partition_point(|&(known, _)| known < raw) + 1).saturating_sub(NEIGHBOURS);
    let mut high = biases.len().min(low + NEIGHBOURS);
    while high < biases.len() && distance(high) < distance(low) {
        (low, high) = (low + 1, high + 1);
    }
    biases[low..high].iter().map(|&(_, bias)| bias).sum::<f64>() / (high - low) as f64
}

/// A state is the registers or, if it is shorter than they are, the hashes.
impl Summary for Registers {
    type Column = ScalarBuffer<i64>;

    fn read(hashes: &Vector) -> Result<ScalarBuffer<i64>> {
        Ok(arguments::ordinals(hashes)?.values)
    }

    #[inline]
    fn add(&mut self, hashes: &ScalarBuffer<i64>, row: usize) -> Result<()> {
        self.insert(hashes[row] as u64);
        Ok(())
    }

    fn merge(&mut self, state: &[u8]) -> Result<()> {
        if state.len() < self.len() {
            summary::words(state).for_each(|hash| self.insert(hash));
        } else {
            self.expand();
            self.all.iter_mut().zip(state).for_each(|(register, &other)| *register = other.max(*register));
        }
        Ok(())
    }

    fn export(self, state: &mut Vec<u8>) {
        state.extend(self.all);
        summary::write_words(state, self.few);
    }

    fn bytes(&self) -> usize {
        self.few.capacity() * size_of::<u64>() + self.all.capacity()
    }
}
