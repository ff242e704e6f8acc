//! The streaming histogram of Ben-Haim and Tom-Tov.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};

use super::summary::{self, Summary};
use super::{Aggregator, arguments};
use crate::error::Result;
use crate::functions::collections::{Rows, struct_array};
use crate::functions::{Call, Definition, Function};
use crate::types::{Field, Type};
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["histogram_numeric"],
    params: "expr, nb",
    doc: "An approximate histogram of at most `nb` bins of uneven width, as an array of their centres `x` and heights \
          `y`; NULL if there are no values.",
    examples: &[("histogram_numeric(x, 2) FROM VALUES 1, 3, 20 AS t(x)", r#"[{"x":2,"y":2.0},{"x":20,"y":1.0}]"#)],
    definition: Definition::Aggregate(bind),
}];

fn bind(call: &mut Call) -> Result<Aggregator> {
    let centre = arguments::number_or_time(call, 0)?;
    call.coerce(1, &Type::Int)?;
    let most_bins = arguments::integer_in(call, 1, 2..=i32::MAX.into())?;
    let bin = Type::Struct([Field::new("x", centre.clone()), Field::new("y", Type::Double)].into());
    let empty = Histogram { bins: Vec::new(), most_bins, ties: JavaRandom::new(31183) };
    Ok(summary::aggregator(Type::array(bin.clone()), empty, move |groups| finish(&groups, &centre, &bin)))
}

fn finish(groups: &[Histogram], centre: &Type, bin: &Type) -> Result<ArrayRef> {
    let (mut centres, mut heights) = (Vec::new(), Vec::new());
    let rows = Rows::from_ends(groups.len(), |group| {
        centres.extend(groups[group].bins.iter().map(|bin| bin.centre));
        heights.extend(groups[group].bins.iter().map(|bin| bin.height));
        Ok((!groups[group].bins.is_empty()).then_some(centres.len()))
    })?;
    let length = centres.len();
    let fields = vec![arguments::from_doubles(centres, None, centre)?, Arc::new(Float64Array::from(heights))];
    rows.into_array(struct_array(&bin.to_arrow(), fields, None, length)?, &Type::array(bin.clone()).to_arrow())
}

/// The generator of `java.util.Random`, with which Spark chooses between equally close pairs of bins.
#[derive(Clone)]
struct JavaRandom(u64);

impl JavaRandom {
    const MULTIPLIER: u64 = 0x5_deec_e66d;

    fn new(seed: u64) -> JavaRandom {
        JavaRandom(seed ^ Self::MULTIPLIER)
    }

    fn bits(&mut self, bits: u32) -> u64 {
        self.0 = self.0.wrapping_mul(Self::MULTIPLIER).wrapping_add(11) & ((1 << 48) - 1);
        self.0 >> (48 - bits)
    }

    fn fraction(&mut self) -> f64 {
        (self.bits(26) << 27 | self.bits(27)) as f64 / (1u64 << 53) as f64
    }
}

#[derive(Clone, Copy)]
struct Bin {
    centre: f64,
    height: f64,
}

#[derive(Clone)]
struct Histogram {
    /// Ascending.
    bins: Vec<Bin>,
    most_bins: usize,
    ties: JavaRandom,
}

impl Histogram {
    fn insert(&mut self, bin: Bin) {
        let place = self.bins.partition_point(|known| known.centre < bin.centre);
        match self.bins.get_mut(place) {
            Some(known) if known.centre == bin.centre => known.height += bin.height,
            _ => self.bins.insert(place, bin),
        }
    }

    /// Joins the closest neighbours until few enough remain.
    fn trim(&mut self) {
        while self.bins.len() > self.most_bins {
            let (mut closest, mut least, mut ties) = (0, self.bins[1].centre - self.bins[0].centre, 1.0);
            for (index, pair) in self.bins.windows(2).enumerate().skip(1) {
                let distance = pair[1].centre - pair[0].centre;
                if distance < least {
                    (closest, least, ties) = (index, distance, 1.0);
                } else if distance == least {
                    ties += 1.0;
                    closest = if self.ties.fraction() <= 1.0 / ties { index } else { closest };
                }
            }
            let (left, right) = (self.bins[closest], self.bins.remove(closest + 1));
            let height = left.height + right.height;
            let centre = left.centre * (left.height / height) + right.centre / height * right.height;
            self.bins[closest] = Bin { centre, height };
        }
    }
}

impl Summary for Histogram {
    type Column = Float64Array;

    fn read(argument: &Vector) -> Result<Float64Array> {
        arguments::to_doubles(argument)
    }

    fn add(&mut self, column: &Float64Array, row: usize) -> Result<()> {
        self.insert(Bin { centre: column.value(row), height: 1.0 });
        self.trim();
        Ok(())
    }

    fn merge(&mut self, state: &[u8]) -> Result<()> {
        let mut numbers = summary::words(state).map(f64::from_bits);
        while let (Some(centre), Some(height)) = (numbers.next(), numbers.next()) {
            self.insert(Bin { centre, height });
        }
        self.trim();
        Ok(())
    }

    fn export(self, state: &mut Vec<u8>) {
        summary::write_words(state, self.bins.iter().flat_map(|bin| [bin.centre.to_bits(), bin.height.to_bits()]));
    }

    fn bytes(&self) -> usize {
        self.bins.capacity() * size_of::<Bin>()
    }
}
