//! The DataFrame: what it holds, and the calls that run it.

mod combine;
mod group;
mod missing;
mod summary;
mod transform;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
pub use group::GroupedData;
pub use missing::DataFrameNaFunctions;

use super::dsl::count;
use super::session::ids;
use super::snapshot::Snapshot;
use super::stack::{Deep, guarded};
use super::{Batches, Column, Printer, Session};
use crate::analyzer::Analysis;
use crate::catalog::{EntryKind, Key, Place};
use crate::error::{Result, bail, error};
use crate::plan::fields;
use crate::plan::unresolved::{ExplainFormat, ExplainMode, ExprKind, MAX_DEPTH, Relation};
use crate::types::Field;
use crate::{plan, sql};

/// How many calls may stand on one another.
const MAX_CALLS: usize = 2 * MAX_DEPTH;

/// A result that grows past this size before its scans end has its inferred schemas verified, by a pass of their own.
pub(super) const UNVERIFIED_BYTES: usize = 32 << 20;

/// A query, built up call by call. Each call checks its own part at once and reads no rows; the query runs, optimized
/// as a whole, when an action such as [`collect`](Self::collect) or [`show`](Self::show) asks for them. Clones are
/// cheap.
///
/// ```
/// use zeolite::dsl::{col, sum};
///
/// let numbers = zeolite::Session::new().range(0..100)?;
/// let totals = numbers.with_column("digit", col("id") % 10)?.group_by(["digit"]).agg([sum("id").alias("total")])?;
/// assert_eq!(totals.columns(), ["digit", "total"]);
/// totals.sort([col("total").desc()])?.limit(3)?.show()?;
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone)]
pub struct DataFrame {
    snapshot: Arc<Snapshot>,
    plans: Arc<Deep<Plans>>,
    calls: usize,
    purpose: Purpose,
    /// What parsing and analyzing its text took, which counts towards the timeout.
    spent: Duration,
    /// Into how many parts a write cuts the rows, if [`repartition`](Self::repartition) has said.
    pub(super) parts: Option<usize>,
}

struct Plans {
    relation: Arc<Relation>,
    analysis: Arc<Analysis>,
}

/// What the rows of a statement are for, which decides how they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Rows,
    /// One value that people read, such as a plan.
    Text,
    /// They only confirm that a command ran.
    Acknowledgement,
}

impl DataFrame {
    pub(super) fn new(snapshot: &Snapshot, relation: Arc<Relation>) -> Result<DataFrame> {
        snapshot.replanning(|snapshot| {
            let analysis = Arc::new(snapshot.analyzer().analyze(&relation)?);
            let plans = Arc::new(Deep::new(Plans { relation: relation.clone(), analysis }));
            let snapshot = Arc::new(snapshot.clone());
            Ok(DataFrame { snapshot, plans, calls: 1, purpose: Purpose::Rows, spent: Duration::ZERO, parts: None })
        })
    }

    pub(super) fn after(self, spent: Duration) -> DataFrame {
        DataFrame { spent, ..self }
    }

    pub(super) fn with_purpose(self, purpose: Purpose) -> DataFrame {
        DataFrame { purpose, ..self }
    }

    pub(super) fn purpose(&self) -> Purpose {
        self.purpose
    }

    /// This query as the input of another, which need not analyze it again.
    pub(super) fn input(&self) -> Arc<Relation> {
        Arc::new(Relation::Analyzed { relation: self.plans.relation.clone(), analysis: self.plans.analysis.clone() })
    }

    /// The DataFrame of a node over this one.
    fn then(&self, relation: impl Into<Arc<Relation>>) -> Result<DataFrame> {
        self.then_with(self, relation.into())
    }

    /// The DataFrame of a node over this one and another.
    fn then_with(&self, other: &DataFrame, relation: Arc<Relation>) -> Result<DataFrame> {
        let calls = 1 + self.calls.max(other.calls);
        if calls > MAX_CALLS {
            bail!(QUERY_TOO_DEEP, "a DataFrame can stand on at most {MAX_CALLS} calls");
        }
        let snapshot = self.snapshot.renewed();
        Ok(DataFrame { calls, parts: self.parts, ..self.session().watched(|| snapshot.frame(relation))? })
    }

    /// Each column that the user sees, with an expression that means only that one.
    pub(super) fn outputs(&self) -> impl Iterator<Item = (&plan::Column, Column)> {
        self.plans.analysis.columns().iter().map(|column| (column, Column::leaf(ExprKind::Resolved(column.clone()))))
    }

    /// The session that made this DataFrame.
    pub fn session(&self) -> &Session {
        &self.snapshot.session
    }

    /// The names and types of the columns.
    pub fn schema(&self) -> Vec<Field> {
        fields(self.plans.analysis.columns())
    }

    /// The names of the columns.
    pub fn columns(&self) -> Vec<&str> {
        self.plans.analysis.columns().iter().map(|column| &*column.name).collect()
    }

    /// A column of this DataFrame, and of no other that has the same name.
    pub fn col(&self, name: &str) -> Column {
        let selected = self.select([name]);
        match selected.as_ref().map(|selected| selected.plans.analysis.columns()) {
            Ok([column]) if self.plans.analysis.columns().iter().any(|own| own.id == column.id) => {
                Column::leaf(ExprKind::Resolved(column.clone()))
            }
            Ok(_) => Column::named(name),
            Err(error) => Column::failed(error.clone()),
        }
    }

    /// Starts the query, and gives its rows as they are ready.
    ///
    /// The columns of CSV and JSON files are inferred from a sample. If a later row needs a wider type, the query is
    /// planned again before any row is given, and [`Batches::fields`] then differs from [`schema`](Self::schema).
    pub fn stream(&self) -> Result<Batches> {
        self.start(UNVERIFIED_BYTES)
    }

    /// Runs the query, and gives all its rows.
    pub fn collect(&self) -> Result<Vec<RecordBatch>> {
        guarded(|| self.start(usize::MAX)?.collect())
    }

    fn start(&self, held_bytes: usize) -> Result<Batches> {
        self.planned(|snapshot, query| snapshot.execute(query)?.settled(held_bytes)).map(Batches::new)
    }

    /// Does something with the query, under the settings that the session has now, until its schemas hold.
    pub(super) fn planned<T>(&self, mut work: impl FnMut(&Snapshot, plan::Query) -> Result<T>) -> Result<T> {
        let mut snapshot = Snapshot::clone(&self.snapshot);
        snapshot.context.config = self.session().config();
        let query = |snapshot: &Snapshot| match snapshot.config().inference > self.snapshot.config().inference {
            true => self.snapshot.inferring(snapshot.config().inference).analyzer().query(&self.plans.relation),
            false => Ok(self.plans.analysis.query(ids())),
        };
        self.session().watched_after(self.spent, || snapshot.replanning(|snapshot| work(snapshot, query(snapshot)?)))
    }

    /// Runs the query, and gives the number of its rows.
    pub fn count(&self) -> Result<u64> {
        let batches = self.agg([count(1)])?.collect()?;
        let counts = batches.iter().flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values());
        Ok(counts.map(|count| count.unsigned_abs()).sum())
    }

    /// Whether the query has no rows. It stops at the first.
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.limit(1)?.count()? == 0)
    }

    /// Runs the query now, and gives a DataFrame of its rows, which are kept for as long as that is held: in memory, or
    /// on disk if they do not fit.
    pub fn cache(&self) -> Result<DataFrame> {
        let rows = self.planned(|snapshot, query| snapshot.execute(query)?.into_cached())?;
        guarded(|| self.snapshot.frame(rows))
    }

    /// Prints the first 20 rows as a table on standard output.
    pub fn show(&self) -> Result<()> {
        self.show_rows(20)
    }

    /// Prints the first rows as a table on standard output.
    pub fn show_rows(&self, rows: usize) -> Result<()> {
        Printer::default().print_first(self, rows, &mut std::io::stdout().lock())
    }

    /// The plans of the query, as `EXPLAIN` gives them.
    pub fn explain(&self, mode: ExplainMode) -> Result<String> {
        self.explain_as(mode, ExplainFormat::Text)
    }

    /// As [`explain`](Self::explain), in any format.
    pub fn explain_as(&self, mode: ExplainMode, format: ExplainFormat) -> Result<String> {
        self.planned(|snapshot, query| snapshot.explain(&self.plans.relation, query, mode, format))
    }

    /// Lets SQL name this DataFrame, in place of any temporary view of that name.
    pub fn create_or_replace_temp_view(&self, name: &str) -> Result<()> {
        self.register(name, true)
    }

    /// Lets SQL name this DataFrame. It is an error if a temporary view has that name.
    pub fn create_temp_view(&self, name: &str) -> Result<()> {
        self.register(name, false)
    }

    fn register(&self, name: &str, replace: bool) -> Result<()> {
        let [name] = <[String; 1]>::try_from(sql::parse_name(name)?)
            .map_err(|_| error!(TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS, "a temporary name has only one part"))?;
        let key = Key::new(Place::Temp, &name);
        self.session().change_catalog(|catalog| {
            if !replace && catalog.table(&key).is_some() {
                bail!(TEMP_TABLE_OR_VIEW_ALREADY_EXISTS, "a temporary view `{name}` exists already");
            }
            catalog.put_table(key, EntryKind::Frame(self.input()).into())
        })
    }
}

impl fmt::Debug for DataFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.plans.analysis.columns().iter().map(|column| format!("{}: {}", column.name, column.ty));
        write!(f, "DataFrame[{}]", columns.collect::<Vec<_>>().join(", "))
    }
}
