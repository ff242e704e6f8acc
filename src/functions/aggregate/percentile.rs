//! Exact percentiles.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;

use super::bag::Contents;
use super::fractions::Fractions;
use super::grouped::{Chunk, Grouped};
use super::ranked::{Bracketed, MOST_SELECTIONS, Ranked, Selected, Sliding, Weighted};
use super::{Aggregator, Frames, arguments};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Native, Ordinals, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["percentile"],
        params: "expr, percentage, frequency?",
        doc: "The exact percentile at a fraction from 0 to 1, or at each of an array of them, interpolated between the \
              nearest values. Each value counts `frequency` times.",
        examples: &[("percentile(x, array(0.25, 1)) FROM VALUES 2, NULL, 10 AS t(x)", "[4.0,10.0]")],
        definition: Definition::Aggregate(bind_percentile),
    },
    Function {
        names: &["median"],
        params: "expr",
        doc: "The middle value, or the mean of the two in the middle.",
        examples: &[("median(x) FROM VALUES 1, 20, 4, 2 AS t(x)", "3.0")],
        definition: Definition::Aggregate(|call| {
            let fractions = Fractions::half(result_type(call, 0)?);
            Ok(Percentile { fractions, discrete: false, descending: false }.aggregator(0, None).refusing_frames())
        }),
    },
    Function {
        names: &["percentile_cont"],
        params: "percentage",
        doc: "As `percentile`, for the values of WITHIN GROUP (ORDER BY …) in that order.",
        examples: &[("percentile_cont(0.25) WITHIN GROUP (ORDER BY x DESC) FROM VALUES 2, 10 AS t(x)", "8.0")],
        definition: Definition::Aggregate(|call| bind_ordered(call, false)),
    },
    Function {
        names: &["percentile_disc"],
        params: "percentage",
        doc: "The first value of WITHIN GROUP (ORDER BY …) at which that share of the values is reached.",
        examples: &[("percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FROM VALUES 2, 10 AS t(x)", "2.0")],
        definition: Definition::Aggregate(|call| bind_ordered(call, true)),
    },
];

fn result_type(call: &mut Call, index: usize) -> Result<Type> {
    let is_duration = |ty: &Type| matches!(ty, Type::YearMonth(..) | Type::DayTime(..) | Type::Time(_));
    Ok(match arguments::number_or(call, index, is_duration, "a number, a time or an interval")? {
        Type::YearMonth(..) => Type::YEAR_MONTH,
        Type::DayTime(..) => Type::DAY_TIME,
        time @ Type::Time(_) => time,
        _ => Type::Double,
    })
}

fn bind_percentile(call: &mut Call) -> Result<Aggregator> {
    let (ty, frequency) = (result_type(call, 0)?, (call.count() == 3).then_some(2));
    if frequency.is_some() && !call.ty(2).is_integer() && call.ty(2) != Type::Null {
        return Err(call.mismatch(2, "an integer"));
    }
    call.coerce(2, &Type::BigInt)?;
    Ok(Percentile { fractions: Fractions::of(call, 1, ty)?, discrete: false, descending: false }
        .aggregator(0, frequency))
}

fn bind_ordered(call: &mut Call, discrete: bool) -> Result<Aggregator> {
    let Some(options) = arguments::only_sort_key(call)? else {
        bail!(INVALID_WITHIN_GROUP_EXPRESSION, "`{}` needs WITHIN GROUP (ORDER BY …)", call.name);
    };
    let ty = result_type(call, 1)?;
    Ok(Percentile { fractions: Fractions::of(call, 0, ty)?, discrete, descending: options.descending }
        .aggregator(1, None)
        .refusing_distinct()
        .refusing_frames())
}

#[derive(Clone)]
struct Percentile {
    fractions: Fractions,
    discrete: bool,
    descending: bool,
}

/// The ordinals of the values as DOUBLEs, NULL in each row that does not count, and then any frequencies.
fn prepare(values: &Vector, frequencies: Option<&Vector>) -> Result<Vec<Vector>> {
    let mut ordinals = arguments::double_ordinals(values)?;
    if let Some(frequencies) = frequencies {
        let frequencies = arguments::ordinals(frequencies)?;
        ordinals.nulls = NullBuffer::union(ordinals.nulls.as_ref(), frequencies.nulls.as_ref());
        if let Some((least @ ..0, _)) = (Ordinals { nulls: ordinals.nulls.clone(), ..frequencies }).range() {
            bail!(NEGATIVE_VALUES_IN_FREQUENCY_EXPRESSION, "a frequency of `percentile` is negative: {least}");
        }
    }
    Ok([ordinals.into_vector(&DataType::Int64)].into_iter().chain(frequencies.cloned()).collect())
}

impl Percentile {
    /// `value` and `frequency` are positions of arguments.
    fn aggregator(self, value: usize, frequency: Option<usize>) -> Aggregator {
        let prepare = move |args: &[Vector]| prepare(&args[value], frequency.map(|index| &args[index]));
        let (sliding, columns) = (self.clone(), 1 + usize::from(frequency.is_some()));
        let mut contents = Contents::new(&[Type::BigInt, Type::BigInt][..columns]);
        if frequency.is_none() && self.fractions.values.len() <= MOST_SELECTIONS {
            let percentile = self.clone();
            contents.finish_in_place = Some(Arc::new(move |chunks| percentile.of_chunks(chunks)));
        }
        contents
            .aggregator(self.fractions.result_type(), move |rows| self.of_groups(&rows))
            .preparing(prepare)
            .sliding(move |args, frames| sliding.of_frames(&prepare(args)?, frames).map(Vector::Flat))
    }

    fn of_groups(&self, grouped: &Grouped) -> Result<ArrayRef> {
        let values = i64::values(&grouped.columns[0]);
        match grouped.columns.get(1) {
            Some(frequencies) => self.compute(Weighted::new(values, i64::values(frequencies)), grouped.iter()),
            None => self.compute(Selected::new(values, self.fractions.values.len()), grouped.iter()),
        }
    }

    fn of_chunks(&self, chunks: &[Chunk]) -> Result<ArrayRef> {
        let parts = chunks.iter().map(|chunk| Ok(arguments::ordinals(&chunk.columns[0])?.values));
        let rows = 0..chunks.iter().map(Chunk::rows).sum();
        self.compute(Bracketed::new(parts.collect::<Result<_>>()?), std::iter::once(rows))
    }

    fn of_frames(&self, columns: &[Vector], frames: Frames) -> Result<ArrayRef> {
        let frequencies = columns.get(1).map(arguments::ordinals).transpose()?;
        self.compute(Sliding::new(&arguments::ordinals(&columns[0])?, frequencies.map(|it| it.values)), frames.iter())
    }

    fn compute(&self, mut ranked: impl Ranked, sets: impl Iterator<Item = Range<usize>>) -> Result<ArrayRef> {
        let (mut has_values, mut positions, mut neighbours) = (Vec::new(), Vec::new(), Vec::new());
        for rows in sets {
            let count = ranked.load(rows);
            has_values.push(count > 0);
            for &fraction in self.fractions.values.iter().filter(|_| count > 0) {
                let position = match self.discrete {
                    true => (count as f64 * fraction).ceil().max(1.0) - 1.0,
                    false => (count - 1) as f64 * fraction,
                };
                positions.push(position);
                for index in [position.floor(), position.ceil()].map(|index| (index as u64).min(count - 1)) {
                    neighbours.push(ranked.nth(if self.descending { count - 1 - index } else { index }));
                }
            }
        }
        let neighbours = arguments::doubles_of_ordinals(neighbours)?;
        let interpolate = |(&[low, high], position): (&[f64; 2], f64)| match low == high {
            true => low,
            false => (position.ceil() - position) * low + (position - position.floor()) * high,
        };
        let percentiles = neighbours.as_chunks().0.iter().zip(positions).map(interpolate);
        self.fractions.results(percentiles.collect(), &has_values)
    }
}
