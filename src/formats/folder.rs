//! Files as a table: their own columns, those of their partitions, and their names.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringViewArray};
use jiff::tz::TimeZone;

use super::partitions::unescape;
use super::{DataFile, FileTable, Files};
use crate::config::Config;
use crate::error::Result;
use crate::eval::Evaluator;
use crate::plan::{Column, ColumnId, ColumnStatistics, ExactSummary, Expr, Reader, ScanRequest, Source, Table};
use crate::runtime::Tally;
use crate::types::Field;
use crate::vector::{Batch, Vector, set_rows};

#[derive(Debug)]
pub struct Folder {
    pub table: Arc<dyn FileTable>,
    /// What it was opened from.
    pub source: Files,
    pub files: Vec<DataFile>,
    /// The one in which it was opened.
    pub time_zone: TimeZone,
    fields: Vec<Field>,
    origins: Vec<Origin>,
    _guard: Option<Arc<dyn Debug + Send + Sync>>,
}

#[derive(Clone, Debug)]
enum Origin {
    /// A field of the files.
    Field(usize),
    /// A value for each file.
    Files(ArrayRef),
}

impl Folder {
    /// A partition column takes the place of a field with its name.
    pub fn new(
        table: Arc<dyn FileTable>,
        source: &Files,
        files: Vec<DataFile>,
        partitions: Vec<(Field, ArrayRef)>,
        config: &Config,
    ) -> Folder {
        let mut fields = table.fields().to_vec();
        let mut origins: Vec<Origin> = (0..fields.len()).map(Origin::Field).collect();
        for (field, values) in partitions {
            let known = fields.iter().position(|known| known.name.to_lowercase() == field.name.to_lowercase());
            match known {
                Some(position) => (fields[position], origins[position]) = (field, Origin::Files(values)),
                None => {
                    fields.push(field);
                    origins.push(Origin::Files(values));
                }
            }
        }
        Folder {
            table,
            source: source.clone(),
            files,
            time_zone: config.time_zone.clone(),
            fields,
            origins,
            _guard: None,
        }
    }

    pub fn holding(self, guard: Arc<dyn Debug + Send + Sync>) -> Folder {
        Folder { _guard: Some(guard), ..self }
    }

    pub fn partition_columns(&self) -> Vec<String> {
        self.files.iter().take(1).flat_map(|file| &file.partition).map(|(key, _)| unescape(key)).collect()
    }

    pub fn note(&self, field: usize) -> Option<String> {
        match self.origins[field] {
            Origin::Field(field) => self.table.note(field),
            Origin::Files(_) => Some("partition".to_string()),
        }
    }

    fn origin(&self, field: usize) -> Origin {
        let url = |file: &DataFile| Some(file.location.url());
        let names = || Origin::Files(Arc::new(self.files.iter().map(url).collect::<StringViewArray>()));
        match self.table.row_number_field() {
            Some(stored) if self.row_number_field() == Some(field) => Origin::Field(stored),
            _ => self.origins.get(field).cloned().unwrap_or_else(names),
        }
    }

    /// Takes out the filters that whole files pass or fail, and gives the files that pass.
    fn prune(&self, request: &mut ScanRequest, constants: &[(Column, ArrayRef)]) -> Result<Vec<usize>> {
        let layout: Vec<ColumnId> = constants.iter().map(|(column, _)| column.id).collect();
        let batch = Batch::from_arrays(constants.iter().map(|(_, values)| values.clone()), self.files.len());
        let mut passing = crate::vector::filled(batch.rows, true);
        request.filters.retain(|filter| {
            let decides = filter.is_deterministic() && filter.columns().iter().all(|it| layout.contains(&it.id));
            // One that fails is left for the rows, where another filter may guard it.
            let passed = decides.then(|| Evaluator::new([filter], &layout)?.test(&batch)).and_then(Result::ok);
            passed.map(|passed| passing = &passing & &passed).is_none()
        });
        Tally::FilesSkipped.add(batch.rows - passing.count_set_bits());
        for (id, filter) in request.key_filters.extract_if(.., |(id, _)| layout.contains(id)) {
            let position = layout.iter().position(|known| *known == id).expect("it was just found");
            let before = passing.count_set_bits();
            passing = &passing & &filter.test(&batch.columns[position])?;
            Tally::FilesSkipped.add_for(Some(&filter), before - passing.count_set_bits());
        }
        Ok(set_rows(&passing).into_iter().map(|file| file as usize).collect())
    }

    /// Takes out the columns that have one value for each file, and numbers the others as the files do.
    fn take_constants(&self, request: &mut ScanRequest) -> Vec<(Column, ArrayRef)> {
        let mut constants = Vec::new();
        request.columns.retain_mut(|(field, column)| match self.origin(*field) {
            Origin::Field(stored) => {
                *field = stored;
                true
            }
            Origin::Files(values) => {
                constants.push((column.clone(), values));
                false
            }
        });
        constants
    }

    /// The positions of the files that the filters on partition columns leave.
    pub fn files_for(&self, mut request: ScanRequest) -> Result<Vec<usize>> {
        let constants = self.take_constants(&mut request);
        self.prune(&mut request, &constants)
    }
}

impl Table for Folder {
    fn format(&self) -> &'static str {
        self.table.format()
    }

    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn file_name_field(&self) -> Option<usize> {
        Some(self.fields.len())
    }

    fn row_number_field(&self) -> Option<usize> {
        self.table.row_number_field().map(|_| self.fields.len() + 1)
    }

    fn exact_summary(&self, field: usize) -> ExactSummary {
        match self.origins.get(field) {
            Some(&Origin::Field(field)) => self.table.exact_summary(field),
            _ => ExactSummary::default(),
        }
    }

    fn row_count(&self) -> f64 {
        self.table.row_count()
    }

    fn statistics(&self, field: usize) -> ColumnStatistics {
        let distinct_count = match self.origins.get(field) {
            Some(&Origin::Field(field)) => return self.table.statistics(field),
            Some(Origin::Files(values)) => {
                (1..values.len()).filter(|&it| values.slice(it, 1) != values.slice(it - 1, 1)).count() + 1
            }
            None if self.row_number_field() == Some(field) => self.row_count() as usize,
            None => self.files.len(),
        };
        ColumnStatistics { distinct_count: Some(distinct_count as f64), ..ColumnStatistics::default() }
    }

    fn sample(&self, fields: &[usize]) -> Option<Batch> {
        let stored =
            |&field: &usize| if let Origin::Field(field) = self.origins.get(field)? { Some(*field) } else { None };
        self.table.sample(&fields.iter().map(stored).collect::<Option<Vec<_>>>()?)
    }

    fn applies_filters(&self) -> bool {
        self.table.applies_filters()
    }

    fn verify(&self) -> Result<()> {
        self.table.verify()
    }

    fn scan(self: Arc<Self>, mut request: ScanRequest) -> Result<Arc<dyn Source>> {
        let wanted: Vec<Column> = request.columns.iter().map(|(_, column)| column.clone()).collect();
        let constants = self.take_constants(&mut request);
        Tally::Files.add(self.files.len());
        if constants.is_empty() {
            return self.table.clone().scan(request);
        }
        let files = self.prune(&mut request, &constants)?;
        let is_constant = |column: &Column| constants.iter().any(|(constant, _)| constant == column);
        request.sort_bound = request.sort_bound.filter(|(column, _)| !is_constant(column));

        // Filters on both kinds of column run here, and so do those that they might guard.
        let first_mixed = request.filters.iter().position(|filter| filter.columns().iter().any(is_constant));
        let is_late = |filter: &mut Expr| filter.may_fail() || filter.columns().iter().any(is_constant);
        let mut late: Vec<Expr> =
            request.filters.extract_if(first_mixed.unwrap_or(request.filters.len()).., is_late).collect();
        let width = if self.applies_filters() { request.output_width } else { wanted.len() };
        late.retain(|_| self.applies_filters());
        let needed: Vec<Column> = late.iter().flat_map(Expr::columns).chain(wanted[..width].iter().cloned()).collect();
        request.columns.sort_by_key(|(_, column)| !needed.contains(column));
        request.output_width = request.columns.iter().filter(|(_, column)| needed.contains(column)).count();

        let stored = request.columns[..request.output_width].iter().map(|(_, column)| column.id);
        let layout: Vec<ColumnId> = stored.chain(constants.iter().map(|(column, _)| column.id)).collect();
        let position = |column: &Column| layout.iter().position(|&id| id == column.id).expect("it is needed");
        Ok(Arc::new(FolderScan {
            output: wanted[..width].iter().map(position).collect(),
            filters: (!late.is_empty()).then(|| Evaluator::new(&late, &layout)).transpose()?,
            constants: constants.into_iter().map(|(_, values)| values).collect(),
            source: self.table.clone().scan_files(request, files)?,
        }))
    }
}

struct FolderScan {
    source: Arc<dyn Source>,
    /// The columns to add after those of the source, with a value for each file.
    constants: Vec<ArrayRef>,
    filters: Option<Evaluator>,
    output: Vec<usize>,
}

impl Source for FolderScan {
    fn morsels(&self) -> usize {
        self.source.morsels()
    }

    fn reader(self: Arc<Self>) -> Result<Box<dyn Reader>> {
        Ok(Box::new(FolderReader { reader: self.source.clone().reader()?, filters: self.filters.clone(), scan: self }))
    }
}

struct FolderReader {
    scan: Arc<FolderScan>,
    reader: Box<dyn Reader>,
    filters: Option<Evaluator>,
}

impl Reader for FolderReader {
    fn claim(&mut self) -> Result<Option<usize>> {
        self.reader.claim()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while let Some(mut batch) = self.reader.next_batch()? {
            let (file, rows) = (self.reader.file(), batch.rows);
            let constant = |values: &ArrayRef| Vector::Constant { value: values.slice(file, 1), rows };
            batch.columns.extend(self.scan.constants.iter().map(constant));
            let output = batch.project(&self.scan.output);
            let output = match &self.filters {
                Some(filters) => output.keep(&filters.select(&batch)?)?,
                None => output,
            };
            if output.rows > 0 {
                return Ok(Some(output));
            }
        }
        Ok(None)
    }
}
