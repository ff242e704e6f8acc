//! Filters inside the scan. The one that rejects the most rows for its cost runs first.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::{BooleanBuffer, Buffer};

use super::bounds::{Bounds, Outcomes};
use super::column::ColumnReader;
use super::kernels::{BitTable, Kernels};
use super::rows::{Rows, deposit, mask_bytes};
use crate::error::{Error, Result};
use crate::eval::Evaluator;
use crate::plan::{ColumnId, Comparison, Expr, ScanRequest};
use crate::runtime::Tally;
use crate::types::Scalar;
use crate::vector::{Batch, KeyFilter, Vector, filled};

/// How many rows or dictionary entries are tested at once.
const PIECE_ROWS: usize = 4096;
/// A share of the rows.
const DENSE: f64 = 0.75;
/// A join's filter that passes more than this share of the rows costs more than it saves.
const USELESS_SHARE: f64 = 0.85;
/// What reading and decompressing a byte counts for, in nanoseconds. Other uses of the column share the cost.
const BYTE_COST: f64 = 0.2;

#[derive(Clone)]
pub enum Test {
    /// Their conjunction.
    Predicates(Arc<Expr>, Evaluator),
    Keys(Arc<KeyFilter>),
}

/// One step of filtering, and what a worker has learned about it.
#[derive(Clone)]
pub struct Filter {
    pub test: Test,
    /// Positions in the request's columns.
    pub columns: Vec<usize>,
    /// It may fail or be random, so it sees just the rows that all filters before it pass.
    keeps_place: bool,
    is_deterministic: bool,
    has_fixed_width: bool,
    history: History,
    /// Statistics show that the rows of this morsel all pass.
    is_redundant: bool,
    /// For this row group's dictionary, once it was tested. `None` inside if an entry made the test fail.
    verdicts: Option<Option<Verdicts>>,
}

/// Recent work counts most.
#[derive(Clone)]
struct History {
    seen: f64,
    passed: f64,
    nanoseconds: f64,
    /// How many more times a join's filter is left out, and how many it was the last time.
    rest: u32,
    last_rest: u32,
}

#[derive(Clone)]
enum Verdicts {
    Same(bool),
    /// A bit for each entry of a dictionary, and one for NULL.
    Each(BitTable),
}

impl Filter {
    /// The steps for a request, in an order that is safe. Predicates on the same lone column make one step.
    pub fn plan(request: &ScanRequest) -> Result<Vec<Filter>> {
        let position = |id: ColumnId| {
            let position = request.columns.iter().position(|(_, column)| column.id == id);
            position.ok_or_else(|| Error::internal("a filter uses a column that the scan does not read"))
        };
        let (mut groups, mut after_random) = (Vec::<(Vec<ColumnId>, Vec<Expr>, bool)>::new(), false);
        for predicate in request.filters.iter().cloned().flat_map(Expr::conjuncts) {
            after_random |= !predicate.is_deterministic();
            let keeps_place = after_random || predicate.may_fail();
            let ids: Vec<ColumnId> = predicate.columns().iter().map(|column| column.id).collect();
            match groups.iter_mut().find(|group| !keeps_place && !group.2 && group.0 == ids) {
                Some(group) => group.1.push(predicate),
                None => groups.push((ids, vec![predicate], keeps_place)),
            }
        }
        let mut filters = Vec::new();
        for (ids, predicates, keeps_place) in groups {
            let evaluator = Evaluator::new(&predicates, &ids)?;
            let columns = ids.into_iter().map(position).collect::<Result<_>>()?;
            let test = Test::Predicates(Arc::new(Expr::all(predicates)), evaluator);
            filters.push(Filter::new(test, columns, keeps_place, request));
        }
        for (id, keys) in &request.key_filters {
            filters.push(Filter::new(Test::Keys(keys.clone()), vec![position(*id)?], after_random, request));
        }
        Ok(filters)
    }

    /// A filter for a predicate that cannot fail, on the column at this position.
    pub fn on_column(predicate: Expr, column: usize, request: &ScanRequest) -> Result<Filter> {
        let evaluator = Evaluator::new([&predicate], &[request.columns[column].1.id])?;
        Ok(Filter::new(Test::Predicates(Arc::new(predicate), evaluator), vec![column], false, request))
    }

    /// Takes on the test of a filter on the same columns, and keeps what it has learned.
    pub fn replace_test(&mut self, other: Filter) {
        (self.test, self.verdicts, self.is_redundant) = (other.test, None, false);
    }

    fn new(test: Test, columns: Vec<usize>, keeps_place: bool, request: &ScanRequest) -> Filter {
        let is_deterministic =
            if let Test::Predicates(predicate, _) = &test { predicate.is_deterministic() } else { true };
        let has_fixed_width = columns.iter().all(|&at| request.columns[at].1.ty.to_arrow().is_primitive());
        let history = History { seen: 2.0, passed: 1.0, nanoseconds: 1.0, rest: 0, last_rest: 0 };
        Filter {
            test,
            columns,
            keeps_place,
            is_deterministic,
            has_fixed_width,
            history,
            is_redundant: false,
            verdicts: None,
        }
    }

    /// The keys of the join that it comes from, if it does.
    pub fn keys(&self) -> Option<&Arc<KeyFilter>> {
        if let Test::Keys(keys) = &self.test { Some(keys) } else { None }
    }

    pub fn is_redundant(&self) -> bool {
        self.is_redundant
    }

    /// Whether a value within the bounds may pass a filter that has one column.
    pub fn may_pass(&self, bounds: Bounds) -> bool {
        match &self.test {
            Test::Predicates(predicate, _) => Outcomes::of(predicate, &|_| bounds).true_,
            Test::Keys(keys) => bounds.may_have_key(keys),
        }
    }

    /// The constants of which the filter's column must equal one, if it says so.
    pub fn wanted_values(&self) -> Option<Vec<&Scalar>> {
        let Test::Predicates(predicate, _) = &self.test else { return None };
        let conjuncts =
            if let Expr::And(conjuncts) = &**predicate { conjuncts } else { std::slice::from_ref(&**predicate) };
        conjuncts.iter().find_map(|conjunct| match conjunct {
            Expr::Compare { op: Comparison::Eq, left, right } => match (&**left, &**right) {
                (Expr::Column(_), Expr::Literal(value)) | (Expr::Literal(value), Expr::Column(_)) => Some(vec![value]),
                _ => None,
            },
            Expr::InList { value, list } if value.as_column().is_some() => list.iter().map(Expr::as_literal).collect(),
            _ => None,
        })
    }

    pub fn start_morsel(&mut self, is_redundant: bool, is_new_group: bool) {
        self.is_redundant = is_redundant;
        self.verdicts.take_if(|_| is_new_group);
    }

    /// The cost of each row that it rejects.
    fn rank(&self, readers: &[ColumnReader]) -> f64 {
        let History { seen, passed, nanoseconds, .. } = self.history;
        let bytes: f64 = self.columns.iter().map(|&column| readers[column].weight).sum();
        (nanoseconds / seen + bytes * BYTE_COST) / (1.001 - passed / seen)
    }

    /// Narrows `rows`, and learns from it.
    fn run(&mut self, rows: Rows<'static>, readers: &mut [ColumnReader], share_of_rest: f64) -> Result<Rows<'static>> {
        if self.is_redundant {
            return Ok(rows);
        }
        if self.history.rest > 0 {
            self.history.rest -= 1;
            return Ok(rows);
        }
        let loading = |filter: &Filter, readers: &[ColumnReader]| -> Duration {
            filter.columns.iter().map(|&column| readers[column].load_time()).sum()
        };
        let (started, loaded, seen) = (Instant::now(), loading(self, readers), rows.count() as f64);
        let rows = self.narrow(rows, readers, seen / share_of_rest)?;
        let time = started.elapsed().saturating_sub(loading(self, readers) - loaded);
        Tally::RowsSkipped.add_for(self.keys(), seen as usize - rows.count());
        let history = &mut self.history;
        history.seen = history.seen * 0.75 + seen;
        history.passed = history.passed * 0.75 + rows.count() as f64;
        history.nanoseconds = history.nanoseconds * 0.75 + time.as_nanos() as f64;
        if let Test::Keys(_) = self.test {
            let is_useless = history.passed > history.seen * USELESS_SHARE;
            history.last_rest = if is_useless { (history.last_rest * 2 + 1).min(64) } else { 0 };
            history.rest = history.last_rest;
        }
        Ok(rows)
    }

    fn narrow(
        &mut self,
        rows: Rows<'static>,
        readers: &mut [ColumnReader],
        expected_rows: f64,
    ) -> Result<Rows<'static>> {
        let mut uses_codes = false;
        if let ([column], true) = (&self.columns[..], self.is_deterministic) {
            let (reader, span) = (&mut readers[*column], rows.span());
            // The later pages of a chunk may be plain.
            if let Some(entries) = reader.entries_for(&Rows::Range(span.start..span.start + 1))? {
                if self.verdicts.is_none()
                    && entries as f64 * if self.has_fixed_width { 1.5 } else { 1.0 } <= expected_rows
                {
                    self.verdicts = Some(self.test_dictionary(reader, entries)?);
                }
                uses_codes = matches!(self.verdicts, Some(Some(_))) && reader.entries_for(&rows)?.is_some();
            }
        }
        if let (Some(Some(Verdicts::Same(passes))), true) = (&self.verdicts, uses_codes) {
            return Ok(if *passes { rows } else { Rows::Range(0..0) });
        }
        let (span, has_short_table) =
            (rows.span(), matches!(&self.verdicts, Some(Some(Verdicts::Each(table))) if table.is_short()));
        let rows = rows.thinned();
        let Rows::Marked { bits: marks, .. } = &rows else {
            let passing = self.test_all(&rows, readers)?;
            let Rows::Listed(list) = rows else { return Ok(Rows::marked(span.start, passing)) };
            let mut list = list.into_owned();
            Kernels::best().compress(&mut list, 0, &mask_bytes(&passing));
            return Ok(Rows::Listed(list.into()));
        };
        // For a cheap and harmless test, picking the rows costs more than it saves.
        let is_dense = rows.count() as f64 > span.len() as f64 * DENSE;
        let is_cheap = uses_codes || (self.has_fixed_width && !self.keeps_place);
        let tests_all = (is_cheap && is_dense)
            || (uses_codes && (has_short_table || readers[self.columns[0]].mostly_repeats(span.start)?));
        let passing = if tests_all {
            marks & &self.test_all(&Rows::Range(span.clone()), readers)?
        } else {
            deposit(&self.test_all(&rows, readers)?, marks)
        };
        Ok(Rows::marked(span.start, passing))
    }

    /// A bit for each of the rows.
    fn test_all(&self, rows: &Rows, readers: &mut [ColumnReader]) -> Result<BooleanBuffer> {
        if let (Rows::Range(range), Some(Some(Verdicts::Each(table)))) = (rows, &self.verdicts)
            && let reader = &mut readers[self.columns[0]]
            && reader.entries_for(rows)?.is_some()
        {
            return reader.look_up(range.clone(), table);
        }
        let (mut bits, Range { mut start, end }) = (BooleanBufferBuilder::new(rows.count()), rows.span());
        while start < end {
            let (piece, next) = rows.piece(start, PIECE_ROWS);
            if !piece.is_empty() {
                bits.append_buffer(&self.test_rows(&piece, readers)?);
            }
            start = next;
        }
        Ok(bits.finish())
    }

    fn test_rows(&self, rows: &Rows, readers: &mut [ColumnReader]) -> Result<BooleanBuffer> {
        if let Some(Some(verdicts)) = &self.verdicts
            && let reader = &mut readers[self.columns[0]]
            && reader.entries_for(rows)?.is_some()
        {
            return Ok(match verdicts {
                Verdicts::Same(passes) => filled(rows.count(), *passes),
                Verdicts::Each(table) => {
                    let bits = Kernels::best().look_up(table, &reader.codes(rows)?);
                    BooleanBuffer::new(Buffer::from_vec(bits), 0, rows.count())
                }
            });
        }
        let columns = self.columns.iter().map(|&column| readers[column].read(rows)).collect::<Result<_>>()?;
        self.test_values(columns, rows.count())
    }

    fn test_values(&self, columns: Vec<Vector>, rows: usize) -> Result<BooleanBuffer> {
        match &self.test {
            Test::Predicates(_, evaluator) => evaluator.test(&Batch::new(columns, rows)),
            Test::Keys(keys) => keys.test(&columns[0]),
        }
    }

    /// `None` if the test fails for an entry, which no remaining row need have.
    fn test_dictionary(&self, reader: &mut ColumnReader, entries: usize) -> Result<Option<Verdicts>> {
        let mut bits = BooleanBufferBuilder::new(0);
        for start in (0..entries).step_by(PIECE_ROWS) {
            let piece = start..entries.min(start + PIECE_ROWS);
            let Ok(passing) = self.test_values(vec![reader.entries(piece.clone())?], piece.len()) else {
                return Ok(None);
            };
            bits.append_buffer(&passing);
        }
        if reader.is_optional() {
            let Ok(passing) = self.test_values(vec![reader.nulls(1)], 1) else { return Ok(None) };
            bits.append_buffer(&passing);
        }
        let bits = bits.finish();
        if !bits.has_true() || !bits.has_false() {
            return Ok(Some(Verdicts::Same(bits.has_true())));
        }
        Ok(Some(Verdicts::Each(BitTable::new(&mask_bytes(&bits), bits.len()))))
    }
}

/// Those of `rows` that pass all the filters. They span this share of what is left of the morsel.
pub fn select(
    filters: &mut [Filter],
    mut rows: Rows<'static>,
    readers: &mut [ColumnReader],
    share_of_rest: f64,
) -> Result<Rows<'static>> {
    let mut waiting: Vec<(f64, &mut Filter)> =
        filters.iter_mut().map(|filter| (filter.rank(readers), filter)).collect();
    while !rows.is_empty() {
        let ready = (0..waiting.len()).filter(|&at| at == 0 || !waiting[at].1.keeps_place);
        let Some(best) = ready.min_by(|&a, &b| waiting[a].0.total_cmp(&waiting[b].0)) else { break };
        rows = waiting.remove(best).1.run(rows, readers, share_of_rest)?;
    }
    Ok(rows)
}
