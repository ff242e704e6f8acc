//! The entry point of the library.

use std::path::Path;
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::Schema;
use parking_lot::{Mutex, MutexGuard};

use super::cache::Cache;
use super::extend::Extensions;
use super::snapshot::{Parameters, Snapshot};
use super::stack::guarded;
use super::{DataFrame, DataFrameReader, settings};
use crate::catalog::{Catalog, Lease, Warehouse};
use crate::config::Config;
use crate::error::{Error, Result, Span, bail, error};
use crate::formats::conform;
use crate::plan::Ids;
use crate::plan::unresolved::{Call, Expr, Name, Parameter, Relation, Statement};
use crate::runtime::Cancellation;
use crate::sql;
use crate::types::{Field, Scalar, Type};
use crate::vector::Batch;

/// Settings and named tables, and the place where queries start. Clones share them, and any number of threads may use
/// one session at once.
///
/// ```
/// let session = zeolite::Session::new();
/// session.sql("CREATE TEMP VIEW squares AS SELECT id, id * id AS square FROM range(10)")?;
/// assert_eq!(session.sql("SELECT * FROM squares WHERE square > 50")?.count()?, 2);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Session(Arc<Shared>);

/// A session equals its clones, and no other.
impl PartialEq for Session {
    fn eq(&self, other: &Session) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

#[derive(Debug, Default)]
struct Shared {
    config: Mutex<Arc<Config>>,
    catalog: Mutex<Arc<Catalog>>,
    /// Held by the one statement that is changing the catalog. Queries never wait for it.
    changing: Mutex<()>,
    extensions: Mutex<Extensions>,
    cache: Mutex<Cache>,
    /// Each query, with the thread that started it.
    running: Mutex<Vec<(ThreadId, Weak<Cancellation>)>>,
}

/// Shared by all sessions, so that their DataFrames can be joined.
pub(super) fn ids() -> &'static Ids {
    static IDS: std::sync::LazyLock<Ids> = std::sync::LazyLock::new(Ids::default);
    &IDS
}

impl Session {
    /// Makes a session with no tables, which uses all cores and the system's time zone.
    pub fn new() -> Session {
        Session::default()
    }

    /// Makes a session whose databases, tables, views and functions are kept in `folder`, which is made if it does not
    /// exist. Any number of sessions and processes may use one folder at once.
    pub fn with_warehouse(folder: impl AsRef<Path>) -> Result<Session> {
        let catalog = Mutex::new(Arc::new(Catalog::in_warehouse(folder.as_ref())?));
        Ok(Session(Arc::new(Shared { catalog, ..Shared::default() })))
    }

    /// Runs one statement. A query is checked now and runs when its rows are asked for; anything else runs now.
    pub fn sql(&self, text: &str) -> Result<DataFrame> {
        self.run(text, Parameters::new())
    }

    /// As [`sql`](Self::sql), with a value for each `?` in turn.
    ///
    /// ```
    /// let rows = zeolite::Session::new().sql_with("SELECT * FROM range(?) WHERE id >= ?", [10.into(), 7.into()])?;
    /// assert_eq!(rows.count()?, 3);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn sql_with(&self, text: &str, values: impl IntoIterator<Item = Scalar>) -> Result<DataFrame> {
        self.run(text, (0..).map(Parameter::Positional).zip(values).collect())
    }

    /// As [`sql`](Self::sql), with a value for each `:name`.
    pub fn sql_with_named<'a>(
        &self,
        text: &str,
        values: impl IntoIterator<Item = (&'a str, Scalar)>,
    ) -> Result<DataFrame> {
        self.run(text, values.into_iter().map(|(name, value)| (Parameter::Named(name.to_owned()), value)).collect())
    }

    fn run(&self, text: &str, parameters: Parameters) -> Result<DataFrame> {
        let (started, _lease) = (Instant::now(), self.refresh()?);
        let run = |text| {
            self.watched(|| match sql::parse_statement(text, &parameters)?.0 {
                Statement::Query(query) => Ok(self.snapshot(parameters.clone()).frame(query)?.after(started.elapsed())),
                statement => self.snapshot(parameters.clone()).run(statement),
            })
        };
        match settings::substitute(text, &self.config()) {
            Some(text) => run(&text).map_err(|error| error.moved_to(Span::default())),
            None => run(text),
        }
    }

    /// The rows of a table or view, named as in SQL.
    pub fn table(&self, name: &str) -> Result<DataFrame> {
        self.frame(Relation::Table { name: Name::Parts(sql::parse_name(name)?), span: Span::default() })
    }

    /// Starts to describe files to read.
    pub fn read(&self) -> DataFrameReader {
        DataFrameReader::new(self.clone())
    }

    /// One BIGINT column, `id`, that counts through `range`.
    pub fn range(&self, range: std::ops::Range<i64>) -> Result<DataFrame> {
        let call = Call::new("range", vec![Expr::literal(range.start), Expr::literal(range.end)]);
        self.frame(Relation::Function { call, span: Span::default() })
    }

    /// The rows of one or more Arrow batches with the same columns. Arrays that are in the layout of
    /// [`Type::to_arrow`] are shared, and others are converted.
    pub fn create_data_frame(&self, batches: impl IntoIterator<Item = RecordBatch>) -> Result<DataFrame> {
        let mut batches = batches.into_iter().peekable();
        let schema = batches.peek().map(RecordBatch::schema);
        let schema =
            schema.ok_or_else(|| error!(CANNOT_INFER_EMPTY_SCHEMA, "there is no batch to give the columns"))?;
        self.import(&schema, &mut batches.map(Ok))
    }

    /// All the rows of an Arrow stream, which is read now.
    pub fn read_arrow(&self, reader: impl RecordBatchReader) -> Result<DataFrame> {
        let schema = reader.schema();
        let unreadable = |cause| error!(FAILED_READ_ARROW, "cannot read the Arrow stream: {cause}");
        self.import(&schema, &mut reader.map(|batch| batch.map_err(unreadable)))
    }

    fn import(&self, schema: &Schema, batches: &mut dyn Iterator<Item = Result<RecordBatch>>) -> Result<DataFrame> {
        let field = |field: &Arc<arrow::datatypes::Field>| {
            Ok::<_, Error>(Field::new(field.name(), Type::from_arrow(field.data_type())?))
        };
        let fields = schema.fields().iter().map(field).collect::<Result<Vec<_>>>()?;
        let convert = |batch: Result<RecordBatch>| {
            let batch = batch?;
            if batch.schema_ref().fields() != schema.fields() {
                bail!(SCHEMA_MISMATCH, "a batch has the columns {}, but the first has {schema}", batch.schema());
            }
            let arrays = batch.columns().iter().zip(&fields).map(|(array, field)| conform(array, &field.ty));
            Ok(Batch::from_arrays(arrays.collect::<Result<Vec<_>>>()?, batch.num_rows()))
        };
        let batches = batches.map(convert).collect::<Result<_>>()?;
        guarded(|| self.snapshot(Parameters::new()).local(fields, batches))
    }

    /// Makes each file or subfolder of `folder` a table, named by its stem, but for documents and programs. Given a file,
    /// it makes that one table. Nothing is opened until a query uses it, and no warehouse keeps it.
    pub fn register_folder(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.change_catalog(|catalog| catalog.add_folder(folder.as_ref()))
    }

    /// Changes a setting, as `SET key = value` does.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        self.change_config(|config| settings::set(config, key, value))
    }

    /// The value of a setting, if it has one.
    pub fn get(&self, key: &str) -> Option<String> {
        match self.0.catalog.lock().warehouse() {
            Some(warehouse) if key == "zeolite.warehouse" => Some(warehouse.folder.display().to_string()),
            _ => settings::get(&self.config(), key),
        }
    }

    /// Stops all of this session's running queries, which end with a `QUERY_CANCELLED` error.
    pub fn interrupt_all(&self) {
        self.queries(|_| true).iter().for_each(|query| query.cancel());
    }

    /// Stops those of this session's running queries that one thread started.
    pub fn interrupt_thread(&self, thread: ThreadId) {
        self.queries(|starter| starter == thread).iter().for_each(|query| query.cancel());
    }

    /// About what share of its input, from 0 to 1, the latest running query has scanned. Another thread may ask.
    pub fn progress(&self) -> Option<f64> {
        self.queries(|_| true).last()?.progress().fraction()
    }

    fn queries(&self, started_by: impl Fn(ThreadId) -> bool) -> Vec<Arc<Cancellation>> {
        let running = self.0.running.lock();
        running.iter().filter(|(thread, _)| started_by(*thread)).filter_map(|(_, query)| query.upgrade()).collect()
    }

    /// A switch for a statement or a part of one, to which the timeout applies, and which has taken so long already.
    pub(super) fn start_statement(&self, spent: Duration) -> Arc<Cancellation> {
        self.watch(Cancellation::for_statement(self.config().statement_timeout, spent))
    }

    /// Lets [`Session::interrupt_all`] throw a switch, for as long as the result is held.
    pub(super) fn watch(&self, cancellation: Cancellation) -> Arc<Cancellation> {
        let (cancellation, mut running) = (Arc::new(cancellation), self.0.running.lock());
        running.retain(|(_, query)| query.strong_count() > 0);
        running.push((thread::current().id(), Arc::downgrade(&cancellation)));
        cancellation
    }

    pub(super) fn frame(&self, relation: Relation) -> Result<DataFrame> {
        let _lease = self.refresh()?;
        self.watched(|| self.snapshot(Parameters::new()).frame(Arc::new(relation)))
    }

    pub(super) fn cache(&self) -> MutexGuard<'_, Cache> {
        self.0.cache.lock()
    }

    pub(super) fn extensions(&self) -> Extensions {
        self.0.extensions.lock().clone()
    }

    pub(super) fn change_extensions<T>(&self, change: impl FnOnce(&mut Extensions) -> T) -> T {
        change(&mut self.0.extensions.lock())
    }

    /// Takes in what others have committed to the warehouse, whose files stay for as long as the result is held.
    fn refresh(&self) -> Result<Option<Arc<Lease>>> {
        let mut catalog = self.0.catalog.lock();
        let lease = catalog.warehouse().map(Warehouse::lease).transpose()?;
        if let Some(fresh) = catalog.refreshed()? {
            *catalog = Arc::new(fresh);
        }
        Ok(lease)
    }

    pub(super) fn config(&self) -> Arc<Config> {
        self.0.config.lock().clone()
    }

    pub(super) fn snapshot(&self, parameters: Parameters) -> Snapshot {
        let catalog = self.0.catalog.lock().clone();
        Snapshot::new(self.clone(), self.config(), catalog, parameters)
    }

    pub(super) fn change_config(&self, change: impl FnOnce(&mut Config) -> Result<()>) -> Result<()> {
        change(Arc::make_mut(&mut self.0.config.lock()))
    }

    /// Changes a copy of the catalog, and publishes it if that succeeds.
    pub(super) fn change_catalog(&self, change: impl FnOnce(&mut Catalog) -> Result<()>) -> Result<()> {
        let _turn = self.0.changing.lock();
        // It is dropped after the lock, and can then remove the files that the change left unused.
        let _lease = self.refresh()?;
        let warehouse = self.0.catalog.lock().warehouse().cloned();
        let _lock = warehouse.map(|warehouse| warehouse.lock()).transpose()?;
        self.refresh()?;
        let before = self.0.catalog.lock().clone();
        let mut catalog = Catalog::clone(&before);
        change(&mut catalog)?;
        catalog.commit(&before)?;
        *self.0.catalog.lock() = Arc::new(catalog);
        Ok(())
    }
}
