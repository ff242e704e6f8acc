//! Aggregates that keep one row of each group, of any type.

use std::mem;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;

use super::keys::Keys;
use super::{Accumulator, Aggregator, Frames, Groups, arguments, state};
use crate::error::Result;
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["first", "first_value"],
        params: "expr, ignoreNulls?",
        doc: "The value in the first row, or with `ignoreNulls` or IGNORE NULLS the first that is not NULL.",
        examples: &[("first(x), first(x) IGNORE NULLS FROM VALUES NULL, 7, 9 AS t(x)", "NULL\t7")],
        definition: Definition::Aggregate(|call| bind(call, Rule::First)),
    },
    Function {
        names: &["last", "last_value"],
        params: "expr, ignoreNulls?",
        doc: "The value in the last row, or with `ignoreNulls` or IGNORE NULLS the last that is not NULL.",
        examples: &[("last(x), last(x, true) FROM VALUES 7, 9, NULL AS t(x)", "NULL\t9")],
        definition: Definition::Aggregate(|call| bind(call, Rule::Last)),
    },
    Function {
        names: &["any_value"],
        params: "expr, ignoreNulls?",
        doc: "The value in some row, or with `ignoreNulls` or IGNORE NULLS one that is not NULL.",
        examples: &[("any_value(x, true) FROM VALUES NULL, 'only' AS t(x)", "only")],
        definition: Definition::Aggregate(|call| bind(call, Rule::First)),
    },
];

fn bind(call: &mut Call, rule: Rule) -> Result<Aggregator> {
    let skips_nulls = arguments::ignores_nulls(call, 1)?;
    Ok(aggregator(vec![call.ty(0)], rule, skips_nulls).in_row_order())
}

/// Which row is kept. `Least` and `Greatest` compare the last column, and take the later of rows that tie.
#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    First,
    Last,
    Least,
    Greatest,
}

impl Rule {
    fn compares(self) -> bool {
        matches!(self, Rule::Least | Rule::Greatest)
    }

    #[inline]
    fn prefers_later(self, later_to_earlier: impl FnOnce() -> std::cmp::Ordering) -> bool {
        match self {
            Rule::First => false,
            Rule::Last => true,
            Rule::Least => later_to_earlier().is_le(),
            Rule::Greatest => later_to_earlier().is_ge(),
        }
    }
}

/// Gives the first column of the chosen row. With `skips_nulls`, rows whose last column is NULL do not count.
pub fn aggregator(columns: Vec<Type>, rule: Rule, skips_nulls: bool) -> Aggregator {
    let nulls: Vec<ArrayRef> = columns.iter().map(|ty| new_null_array(&ty.to_arrow(), 1)).collect();
    Aggregator::new(columns[0].clone(), move || Pick {
        rule,
        skips_nulls,
        places: Vec::new(),
        bars: Vec::new(),
        chunks: vec![Chunk { columns: nulls.clone(), keys: None }],
        rows_held: 0,
        bytes_held: 0,
    })
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Place {
    chunk: u32,
    row: u32,
}

struct Chunk {
    columns: Vec<ArrayRef>,
    keys: Option<Keys>,
}

struct Pick {
    rule: Rule,
    skips_nulls: bool,
    places: Vec<Place>,
    /// For a rule that compares, the coarse key of each group's row, inverted for `Least`. A row below it has no chance.
    bars: Vec<i64>,
    /// A row of NULLs, which is the place of groups without rows, and then the rows that each batch won.
    chunks: Vec<Chunk>,
    rows_held: usize,
    bytes_held: usize,
}

impl Pick {
    fn keys(&self, columns: &[ArrayRef]) -> Result<Option<Keys>> {
        columns.last().filter(|_| self.rule.compares()).map(Keys::of).transpose()
    }

    fn push(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        let columns = columns.into_iter().map(crate::vector::detach).collect::<Result<Vec<_>>>()?;
        self.rows_held += columns[0].len();
        self.bytes_held += columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
        self.chunks.push(Chunk { keys: self.keys(&columns)?, columns });
        Ok(())
    }

    /// Points each group that a row wins at that row of the next chunk, and gives those groups.
    fn contest(&mut self, keys: Option<Keys>, nulls: Option<&NullBuffer>, groups: Groups) -> Vec<usize> {
        let (new, rule, mut won) = (self.chunks.len() as u32, self.rule, Vec::new());
        let Some(keys) = keys else {
            groups.for_each(nulls, |row, group| {
                let place = &mut self.places[group];
                if place.chunk == 0 || rule == Rule::Last {
                    won.extend((place.chunk != new).then_some(group));
                    *place = Place { chunk: new, row: row as u32 };
                }
            });
            return won;
        };
        // Kept out of the loop below, as few rows get this far.
        let challenge: &mut dyn FnMut(usize, usize) = &mut |row, group| {
            let place = &mut self.places[group];
            let held_keys = self.chunks.get(place.chunk as usize).map_or(Some(&keys), |chunk| chunk.keys.as_ref());
            if held_keys.is_none_or(|held| rule.prefers_later(|| keys.compare(row, held, place.row as usize))) {
                won.extend((place.chunk != new).then_some(group));
                *place = Place { chunk: new, row: row as u32 };
            }
        };
        let (coarse, bars, flip) = (&keys.coarse()[..], &mut self.bars[..], if rule == Rule::Least { !0 } else { 0 });
        groups.for_each(nulls, |row, group| {
            if coarse[row] ^ flip >= bars[group] {
                bars[group] = coarse[row] ^ flip;
                challenge(row, group);
            }
        });
        won
    }

    fn offer(&mut self, columns: &[Vector], nulls: Option<&NullBuffer>, groups: Groups) -> Result<()> {
        let compared = columns.last().filter(|_| self.rule.compares());
        let won = self.contest(compared.map(|column| Keys::of(&column.to_array()?)).transpose()?, nulls, groups);
        if won.is_empty() {
            return Ok(());
        }
        let renumber = |(index, group): (usize, usize)| mem::replace(&mut self.places[group].row, index as u32);
        let rows: Vec<u32> = won.into_iter().enumerate().map(renumber).collect();
        self.push(columns.iter().map(|column| column.take(&rows)?.to_array()).collect::<Result<_>>()?)?;
        if self.rows_held > 2 * self.places.len() + 64 { self.drop_beaten_rows() } else { Ok(()) }
    }

    fn drop_beaten_rows(&mut self) -> Result<()> {
        let columns = self.chosen(self.width())?;
        let moved = |(group, place): (usize, &Place)| match place.chunk {
            0 => *place,
            _ => Place { chunk: 1, row: group as u32 },
        };
        let places = self.places.iter().enumerate().map(moved).collect();
        let bars = mem::take(&mut self.bars);
        self.clear();
        (self.places, self.bars) = (places, bars);
        self.push(columns)
    }

    fn width(&self) -> usize {
        self.chunks[0].columns.len()
    }

    /// The first `width` columns of the row of each group.
    fn chosen(&self, width: usize) -> Result<Vec<ArrayRef>> {
        let places: Vec<_> = self.places.iter().map(|place| (place.chunk as usize, place.row as usize)).collect();
        let column = |index: usize| {
            let arrays: Vec<&dyn Array> = self.chunks.iter().map(|chunk| chunk.columns[index].as_ref()).collect();
            Ok(interleave(&arrays, &places)?)
        };
        (0..width).map(column).collect()
    }

    fn clear(&mut self) {
        self.chunks.truncate(1);
        (self.places, self.bars, self.rows_held, self.bytes_held) = (Vec::new(), Vec::new(), 0, 0);
    }

    fn skipped(&self, args: &[Vector]) -> Option<NullBuffer> {
        if self.skips_nulls { args[self.width() - 1].nulls() } else { None }
    }
}

impl Accumulator for Pick {
    fn grow(&mut self, groups: usize) {
        self.places.resize(groups.max(self.places.len()), Place::default());
        if self.rule.compares() {
            self.bars.resize(self.places.len(), i64::MIN);
        }
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        self.offer(&args[..self.width()], self.skipped(args).as_ref(), groups)
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let columns: Vec<Vector> = states.as_struct().columns().iter().cloned().map(Vector::Flat).collect();
        self.offer(&columns, states.nulls(), groups)
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        let columns = args[..self.width()].iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?;
        let (rule, keys) = (self.rule, self.keys(&columns)?);
        let choose = |earlier: Place, later: Place| {
            let order = || {
                let keys = keys.as_ref().expect("a rule that compares has keys");
                keys.compare(later.row as usize, keys, earlier.row as usize)
            };
            if earlier.chunk == 0 || (later.chunk != 0 && rule.prefers_later(order)) { later } else { earlier }
        };
        let place = |row| Place { chunk: 1, row: row as u32 };
        self.places = frames.fold(self.skipped(args).as_ref(), Place::default(), place, choose);
        self.chunks.push(Chunk { columns, keys });
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        let columns = self.chosen(self.width())?;
        let present = BooleanBuffer::collect_bool(self.places.len(), |group| self.places[group].chunk != 0);
        self.clear();
        state::record(columns, Some(present.into()))
    }

    fn finish(&mut self) -> Result<Vector> {
        let result = self.chosen(1)?.remove(0);
        self.clear();
        Ok(result.into())
    }

    fn bytes(&self) -> usize {
        self.places.capacity() * size_of::<Place>() + self.bars.capacity() * size_of::<i64>() + self.bytes_held
    }
}
