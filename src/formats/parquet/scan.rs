//! A running scan. A worker takes a row group, filters a stripe of it column by column, and then decodes the other
//! columns for the rows that are left.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::ParquetTable;
use super::bounds::{Bounds, Outcomes};
use super::column::{ColumnReader, Morsel};
use super::file::{Input, blame};
use super::filter::{Filter, Test, select};
use super::large_pages::LargePages;
use super::pages::Workspace;
use super::rows::Rows;
use super::skipping;
use crate::error::{Error, Result};
use crate::formats::store::{Contents, Lookahead};
use crate::plan::{ColumnId, Expr, Reader, ScanRequest, Source, Table};
use crate::runtime::Tally;
use crate::types::{Field, Type};
use crate::vector::Batch;

/// How many rows are filtered at once. Their pages stay in memory until they are delivered.
const STRIPE_ROWS: usize = 64 << 10;
/// A worker's stripes start small, for a query that needs few rows, and so that filters soon find their order.
const FIRST_STRIPE_ROWS: usize = 4096;
/// A row group is split only if each part gets this many rows, since each has to read the dictionaries.
const MIN_SPLIT_ROWS: usize = 128 << 10;
/// Or this many, where a worker would otherwise have nothing to do.
const MIN_SPLIT_ROWS_FOR_IDLE: usize = 40 << 10;
const MAX_SPLIT_ROWS: usize = 1 << 20;

pub struct Scan {
    table: Arc<ParquetTable>,
    request: ScanRequest,
    filters: Vec<Filter>,
    morsels: Vec<Morsel>,
    claimed: AtomicUsize,
    lookahead: Mutex<Lookahead>,
    large_pages: Arc<LargePages>,
}

/// Cuts row groups so that all workers have morsels, and run out of them at about the same time.
fn split(groups: Vec<Morsel>, threads: usize) -> Vec<Morsel> {
    let (mut rows_left, mut morsels) = (groups.iter().map(|group| group.rows.len()).sum::<usize>(), Vec::new());
    let (share, workers_each) = (rows_left / (threads * 4), threads / groups.len().max(1));
    for group in groups {
        let rows = group.rows.len();
        let is_last_round = rows_left < rows * threads;
        let part_rows = match (threads, is_last_round) {
            (1, _) => MAX_SPLIT_ROWS,
            (_, true) => share.min(rows / (threads * 4)),
            (_, false) => share,
        };
        let for_idle = workers_each.min(rows / MIN_SPLIT_ROWS_FOR_IDLE);
        let parts = (rows / part_rows.clamp(MIN_SPLIT_ROWS, MAX_SPLIT_ROWS)).max(for_idle).max(1);
        let part = |part| Morsel { rows: rows * part / parts..rows * (part + 1) / parts, ..group };
        morsels.extend((0..parts).map(part));
        rows_left -= rows;
    }
    morsels
}

impl Scan {
    pub fn new(table: Arc<ParquetTable>, request: ScanRequest, files: Vec<usize>) -> Result<Scan> {
        if table.row_number_field().is_none() && request.columns.iter().any(|(field, _)| *field >= table.fields.len()) {
            return Err(Error::internal("a part of a table does not know the numbers of its rows"));
        }
        let filters = Filter::plan(&request)?;
        let (morsels, claimed, lookahead, large_pages) = Default::default();
        let mut scan = Scan { table, request, filters, morsels, claimed, lookahead, large_pages };
        let groups: Vec<Morsel> = files
            .into_iter()
            .flat_map(|file| scan.table.groups_of(file))
            .filter(|group| {
                let excluding = scan.excluding(&scan.filters, group);
                Tally::RowGroups.add(1);
                if let Some(filter) = excluding {
                    Tally::RowGroupsSkipped.add_for(filter.keys(), 1);
                    Tally::RowsSkipped.add_for(filter.keys(), group.rows.len());
                }
                excluding.is_none()
            })
            .collect();
        scan.morsels = split(groups, scan.table.threads);
        Ok(scan)
    }

    /// The columns of a morsel, if its file is remote. Later morsels are fetched meanwhile.
    fn fetched(&self, number: usize) -> Option<Input> {
        let fetch = |number: usize, before: Option<&Contents>| {
            let (Morsel { file, group, rows }, fields) = (&self.morsels[number], self.request.columns.iter());
            let member = &self.table.members[*file];
            let columns = fields.filter_map(|(field, _)| member.layout.columns.get(*field)?.as_ref());
            let leaves = columns.flat_map(|column| column.leaves.clone());
            if rows.start > 0 { before.cloned() } else { member.file.fetch_chunks(*group, leaves) }
        };
        let is_remote = self.table.members[self.morsels[number].file].file.source.is_remote();
        is_remote.then(|| self.lookahead.lock().take(number, self.morsels.len(), fetch))?.map(Input)
    }

    fn bounds(&self, morsel: &Morsel, column: usize) -> Bounds<'_> {
        let (member, field) = (&self.table.members[morsel.file], self.request.columns[column].0);
        let first = member.first_rows[morsel.group];
        match self.table.fields.get(field) {
            Some(Field { ty, .. }) => Bounds::of_group(member, morsel.group, field, ty),
            None => Bounds::of_row_numbers(first + morsel.rows.start..first + morsel.rows.end),
        }
    }

    fn outcomes(&self, morsel: &Morsel, filter: &Filter) -> Option<Outcomes> {
        let Test::Predicates(predicate, _) = &filter.test else { return None };
        let position = |id: ColumnId| filter.columns.iter().find(|&&column| self.request.columns[column].1.id == id);
        Some(Outcomes::of(predicate, &|id| position(id).map_or(Bounds::UNKNOWN, |&column| self.bounds(morsel, column))))
    }

    /// A filter that no row of the group can pass.
    fn excluding<'a>(&self, filters: &'a [Filter], group: &Morsel) -> Option<&'a Filter> {
        filters.iter().find(|filter| !match &filter.test {
            Test::Keys(keys) => self.bounds(group, filter.columns[0]).may_have_key(keys),
            Test::Predicates(..) => self.outcomes(group, filter).is_none_or(|outcomes| outcomes.true_),
        })
    }
}

impl Source for Scan {
    fn morsels(&self) -> usize {
        self.morsels.len()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Worker {
            filters: self.filters.clone(),
            workspace: Arc::new(Workspace::sharing(self.large_pages.clone())),
            scan: self,
            input: None,
            morsel: Morsel { file: 0, group: 0, rows: 0..0 },
            shares_group: false,
            readers: Vec::new(),
            ruled_out: Vec::new(),
            selected: Rows::Range(0..0),
            delivered: 0,
            stripe_rows: FIRST_STRIPE_ROWS,
            sort_predicate: None,
        }))
    }
}

struct Worker {
    scan: Arc<Scan>,
    filters: Vec<Filter>,
    workspace: Arc<Workspace>,
    /// The file of the latest morsel, if it was opened.
    input: Option<Input>,
    /// Its rows are those that have not been filtered yet.
    morsel: Morsel,
    shares_group: bool,
    /// They serve all the morsels of a row group that this worker gets.
    readers: Vec<ColumnReader>,
    /// Rows that need not be looked at, the first last.
    ruled_out: Vec<Range<usize>>,
    /// The rows of the latest stripe that passed, and the first that may not have been decoded.
    selected: Rows<'static>,
    delivered: usize,
    stripe_rows: usize,
    /// That of the last filter, once a sort above has given a bound.
    sort_predicate: Option<Expr>,
}

impl Worker {
    fn open_columns(&mut self) -> Result<()> {
        let Scan { table, request, .. } = &*self.scan;
        let member = &table.members[self.morsel.file];
        for &(field, _) in &request.columns[self.readers.len()..] {
            let input = match &mut self.input {
                Some(input) => input,
                closed => closed.insert(member.file.open()?),
            };
            let field = (field, table.fields.get(field).cloned().unwrap_or_else(|| Field::new("row", Type::BigInt)));
            self.readers.push(ColumnReader::new(member, input, &self.morsel, field, &self.workspace)?);
        }
        self.ruled_out.clear();
        for filter in self.filters.iter().filter(|filter| !filter.is_redundant()) {
            let (&[column], Some(input)) = (&filter.columns[..], &self.input) else { continue };
            let field = request.columns[column].0;
            let ranges = match table.fields.get(field) {
                // Each index would cost a request, and the pages are on their way already.
                Some(_) if member.file.source.is_remote() => None,
                Some(Field { ty, .. }) => skipping::ruled_out(member, input, self.morsel.group, (field, ty), filter),
                None => Some(skipping::unwanted_rows(&self.morsel.rows, member.first_rows[self.morsel.group], filter)),
            };
            self.ruled_out.extend(ranges.into_iter().flatten());
        }
        self.ruled_out.sort_by_key(|rows| Reverse(rows.start));
        Ok(())
    }

    fn follow_sort_bound(&mut self) -> Result<()> {
        let request = &self.scan.request;
        let Some((column, bound)) = &request.sort_bound else { return Ok(()) };
        let position = request.columns.iter().position(|(_, scanned)| scanned == column);
        let predicate = bound.predicate(column).filter(|predicate| self.sort_predicate.as_ref() != Some(predicate));
        let (Some(position), Some(predicate)) = (position, predicate) else { return Ok(()) };
        let filter = Filter::on_column(predicate.clone(), position, request)?;
        match (self.sort_predicate.replace(predicate), self.filters.last_mut()) {
            (Some(_), Some(last)) => last.replace_test(filter),
            _ => self.filters.push(filter),
        }
        Ok(())
    }

    /// At most `limit` more rows that pass; `None` at the end of the morsel.
    fn decode(&mut self, limit: usize) -> Result<Option<Batch>> {
        loop {
            while self.delivered < self.selected.span().end {
                // Freed at once, a page's buffer is still in the cache when the next one needs it.
                self.readers.iter_mut().for_each(|reader| reader.release_before(self.delivered));
                let (rows, next) = self.selected.piece(self.delivered, limit);
                self.delivered = next;
                if !rows.is_empty() {
                    let readers = &mut self.readers[..self.scan.request.output_width];
                    if self.shares_group {
                        readers.iter_mut().try_for_each(|reader| reader.read_large_page(rows.span().start))?;
                    }
                    let columns = readers.iter_mut().map(|reader| reader.read(&rows)).collect::<Result<_>>()?;
                    return Ok(Some(Batch::new(columns, rows.count())));
                }
            }
            while let Some(skipped) = self.ruled_out.pop_if(|skipped| skipped.start <= self.morsel.rows.start) {
                let rest = &mut self.morsel.rows;
                Tally::RowsSkipped.add(skipped.end.min(rest.end).saturating_sub(rest.start));
                rest.start = rest.start.max(skipped.end);
            }
            if self.morsel.rows.is_empty() {
                return Ok(None);
            }
            self.follow_sort_bound()?;
            let rest = &mut self.morsel.rows;
            // Without filters, nothing is gained by keeping pages.
            let stripe_rows = if self.filters.is_empty() { limit } else { self.stripe_rows };
            self.stripe_rows = STRIPE_ROWS.min(self.stripe_rows * 2);
            let end = self.ruled_out.last().map_or(rest.end, |skipped| rest.end.min(skipped.start));
            let stripe = rest.start..end.min(rest.start + stripe_rows);
            let share_of_rest = stripe.len() as f64 / rest.len() as f64;
            rest.start = stripe.end;
            self.readers.iter_mut().for_each(|reader| reader.release_before(stripe.start));
            for filter in self.filters.iter().filter(|filter| self.shares_group && !filter.is_redundant()) {
                filter.columns.iter().try_for_each(|&column| self.readers[column].read_large_page(stripe.start))?;
            }
            let selected = select(&mut self.filters, Rows::Range(stripe), &mut self.readers, share_of_rest)?;
            self.selected = selected.thinned();
            self.delivered = self.selected.span().start;
        }
    }
}

impl Reader for Worker {
    fn claim(&mut self) -> Result<Option<usize>> {
        let number = self.scan.claimed.fetch_add(1, Ordering::Relaxed);
        self.follow_sort_bound()?;
        let Some(morsel) = self.scan.morsels.get(number) else {
            self.readers.clear();
            return Ok(None);
        };
        let is_new_group = (morsel.file, morsel.group) != (self.morsel.file, self.morsel.group);
        if is_new_group {
            self.readers.clear();
        }
        self.shares_group =
            morsel.rows.len() < self.scan.table.members[morsel.file].file.footer.groups[morsel.group].rows;
        self.input = self.scan.fetched(number).or(self.input.take().filter(|_| morsel.file == self.morsel.file));
        for filter in &mut self.filters {
            filter.start_morsel(self.scan.outcomes(morsel, filter).is_some_and(Outcomes::is_always_true), is_new_group);
        }
        (self.morsel, self.selected, self.delivered) = (morsel.clone(), Rows::Range(0..0), 0);
        if self.sort_predicate.is_some() && self.scan.excluding(&self.filters, morsel).is_some() {
            Tally::RowsSkipped.add(morsel.rows.len());
            self.morsel.rows = 0..0;
            return Ok(Some(number));
        }
        self.open_columns().map_err(|cause| blame(&self.scan.table.members[self.morsel.file].file.source, cause))?;
        Ok(Some(number))
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let (limit, mut parts, mut rows) = (self.scan.request.batch_rows, Vec::new(), 0);
        // Small batches are joined, since every later operator pays for each one.
        while rows <= limit / 4
            && let Some(batch) = self.decode(limit - rows)?
        {
            rows += batch.rows;
            parts.push(batch);
        }
        if parts.len() > 1 { Batch::concat(&parts).map(Some) } else { Ok(parts.pop()) }
    }

    fn file(&self) -> usize {
        self.morsel.file
    }
}
