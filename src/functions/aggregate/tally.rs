//! Aggregates of the distinct values of a group and how often each occurs.

use std::collections::BTreeSet;
use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, UInt32Array};
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;

use super::grouped::{Chunk, Grouped, Owners};
use super::keys::Keys;
use super::{Accumulator, Aggregator, Frames, Groups, arguments};
use crate::error::{Result, bail};
use crate::functions::collections::Lists;
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{KeyTable, Native, Vector, set_rows, sort_order, take_or_null};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["collect_set"],
        params: "expr",
        doc: "An array of the distinct values, without NULL unless RESPECT NULLS is given.",
        examples: &[("collect_set(x) FROM VALUES 8, NULL, 3, 8 AS t(x)", "[3,8]")],
        definition: Definition::Aggregate(|call| bind_set(call, call.ty(0), false)),
    },
    Function {
        names: &["collect_union"],
        params: "array",
        doc: "An array of the distinct elements of all the arrays, without NULL unless RESPECT NULLS is given.",
        examples: &[("collect_union(x) FROM VALUES array(4, 2), array(2, 7) AS t(x)", "[2,4,7]")],
        definition: Definition::Aggregate(|call| match call.ty(0) {
            Type::Array(element) => bind_set(call, Type::clone(&element), true),
            _ => Err(call.mismatch(0, "an ARRAY")),
        }),
    },
    Function {
        names: &["mode"],
        params: "expr?, deterministic?",
        doc: "The most frequent value that is not NULL, and the least of several. `mode() WITHIN GROUP (ORDER BY x)` \
              takes the first of several in that order.",
        examples: &[
            ("mode(x) FROM VALUES 8, 3, 8 AS t(x)", "8"),
            ("mode() WITHIN GROUP (ORDER BY x DESC) FROM VALUES 3, 5 AS t(x)", "5"),
        ],
        definition: Definition::Aggregate(bind_mode),
    },
];

fn bind_set(call: &mut Call, element: Type, explodes: bool) -> Result<Aggregator> {
    if element.contains(&|ty| matches!(ty, Type::Map(..))) {
        return Err(call.mismatch(0, "of a type without maps"));
    }
    let (layout, skips_nulls) = (element.to_arrow(), call.ignore_nulls.take().unwrap_or(true));
    let create = move || Tally::new(layout.clone(), Outcome::Set, skips_nulls, explodes);
    Ok(Aggregator::new(Type::array(element), create).ignoring_duplicates())
}

fn bind_mode(call: &mut Call) -> Result<Aggregator> {
    let descending = match (arguments::only_sort_key(call)?, call.count()) {
        (Some(options), 1) => arguments::orderable(call, 0).map(|_| options.descending)?,
        (None, 1..) => arguments::flag(call, 1).map(|_| false)?,
        _ => bail!(INVALID_WITHIN_GROUP_EXPRESSION, "`mode` takes either an argument or WITHIN GROUP (ORDER BY …)"),
    };
    let layout = call.ty(0).to_arrow();
    let create = move || Tally::new(layout.clone(), Outcome::Mode { descending }, true, false);
    Ok(Aggregator::new(call.ty(0), create)
        .refusing_distinct()
        .sliding(move |args, frames| sliding_modes(&args[0], frames, descending)))
}

#[derive(Clone, Copy)]
enum Outcome {
    /// The values in ascending order, which does not depend on how the work was shared out.
    Set,
    Mode {
        descending: bool,
    },
}

struct Tally {
    /// Pairs of a group and a value.
    pairs: KeyTable,
    counts: Vec<i64>,
    groups: usize,
    layout: DataType,
    outcome: Outcome,
    skips_nulls: bool,
    /// The values are the elements of the argument.
    explodes: bool,
}

impl Tally {
    fn new(layout: DataType, outcome: Outcome, skips_nulls: bool, explodes: bool) -> Tally {
        let pairs = KeyTable::new([DataType::Int32, layout.clone()]);
        Tally { pairs, counts: Vec::new(), groups: 0, layout, outcome, skips_nulls, explodes }
    }

    /// The number of the pair of each row, whose value is in the last column.
    fn insert(&mut self, rows: &Chunk) -> Result<Vec<u32>> {
        if rows.rows() == 0 {
            return Ok(Vec::new());
        }
        let groups = Int32Array::from_iter_values(rows.groups().into_iter().map(|group| group as i32));
        let values = rows.columns[rows.columns.len() - 1].clone();
        let pairs = self.pairs.insert(&[Vector::Flat(Arc::new(groups)), values])?;
        self.counts.resize(self.pairs.len(), 0);
        Ok(pairs)
    }

    fn add(&mut self, values: &Vector, groups: Groups) -> Result<()> {
        let rows = values.nulls().filter(|_| self.skips_nulls).map(|nulls| set_rows(nulls.inner()));
        let pairs = self.insert(&Chunk::new(std::slice::from_ref(values), groups, rows.as_deref())?)?;
        pairs.into_iter().for_each(|pair| self.counts[pair as usize] += 1);
        Ok(())
    }

    /// The counts and the values.
    fn drain(&mut self) -> Result<Grouped> {
        let empty = Tally::new(self.layout.clone(), self.outcome, self.skips_nulls, self.explodes);
        let Tally { pairs, counts, groups, layout, .. } = mem::replace(self, empty);
        let mut columns = pairs.into_columns()?;
        let owners = mem::replace(&mut columns[0], Vector::Flat(Arc::new(Int64Array::from(counts)))).to_array()?;
        let owners = Owners::Each(i32::values(&owners).iter().map(|&group| group as u32).collect());
        Grouped::new(&[Chunk { columns, owners }], groups, &[DataType::Int64, layout])
    }
}

impl Accumulator for Tally {
    fn grow(&mut self, groups: usize) {
        self.groups = self.groups.max(groups);
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        if !self.explodes {
            return self.add(&args[0], groups);
        }
        let (rows, elements) = Lists::flat(&args[0].to_array()?).unpacked(groups.rows())?;
        let owners: Vec<u32> = rows.owners().into_iter().map(|row| groups.of_row(row as usize)).collect();
        self.add(&elements.into(), Groups::Each(&owners))
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let rows = Chunk::import(states, groups);
        let (pairs, counts) = (self.insert(&rows)?, rows.columns[0].to_array()?);
        pairs.into_iter().zip(i64::values(&counts)).for_each(|(pair, count)| self.counts[pair as usize] += count);
        Ok(())
    }

    fn export(&mut self) -> Result<ArrayRef> {
        self.drain()?.export()
    }

    fn finish(&mut self) -> Result<Vector> {
        let grouped = self.drain()?;
        Ok(Vector::Flat(match self.outcome {
            Outcome::Mode { descending } => modes(&grouped, descending)?,
            Outcome::Set => {
                let sorted = grouped.sorted(&[SortOptions::default()], usize::MAX)?;
                sorted.arrays(sorted.columns[1].clone(), true)?
            }
        }))
    }

    fn bytes(&self) -> usize {
        self.pairs.bytes() + self.counts.capacity() * size_of::<i64>()
    }
}

fn modes(grouped: &Grouped, descending: bool) -> Result<ArrayRef> {
    let (counts, values) = (i64::values(&grouped.columns[0]), &grouped.columns[1]);
    let keys = Keys::of(values)?;
    let preference = |a, b| if descending { keys.compare(a, &keys, b) } else { keys.compare(b, &keys, a) };
    let best =
        grouped.iter().map(|rows| rows.max_by(|&a, &b| counts[a].cmp(&counts[b]).then_with(|| preference(a, b))));
    take_or_null(values, &best.map(|row| row.map(|row| row as u32)).collect())
}

fn sliding_modes(values: &Vector, frames: Frames, descending: bool) -> Result<Vector> {
    let (array, nulls) = (values.to_array()?, values.nulls());
    let is_valid = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    // Among equally frequent values, the one with the highest rank wins.
    let mut order = sort_order(&[(values.clone(), SortOptions::new(!descending, false))], values.len())?;
    order.truncate(values.len() - nulls.as_ref().map_or(0, |nulls| nulls.null_count()));
    let (keys, mut ranks, mut examples) = (Keys::of(&array)?, vec![0; values.len()], Vec::new());
    for ties in order.chunk_by(|&a, &b| keys.compare(a as usize, &keys, b as usize).is_eq()) {
        ties.iter().for_each(|&row| ranks[row as usize] = examples.len());
        examples.push(ties[0]);
    }
    let (mut counts, mut present, mut frame) = (vec![0; examples.len()], BTreeSet::new(), 0..0);
    let modes = frames.iter().map(|rows| {
        let (leaving, entering) = super::frames::step(&mut frame, rows);
        let changes =
            leaving.filter(is_valid).map(|row| (row, -1)).chain(entering.filter(is_valid).map(|row| (row, 1)));
        for (rank, change) in changes.map(|(row, change)| (ranks[row], change)) {
            present.remove(&(counts[rank], rank));
            counts[rank] += change;
            if counts[rank] > 0 {
                present.insert((counts[rank], rank));
            }
        }
        present.last().map(|&(_, rank)| examples[rank])
    });
    take_or_null(&array, &modes.collect::<UInt32Array>()).map(Vector::Flat)
}
