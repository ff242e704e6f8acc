//! What the catalog keeps under a name.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::Rows;
use crate::plan::unresolved::{ColumnDefinition, Files, Relation, Returns, SchemaBinding};

/// A table or a view.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
    /// It stands for a file of a registered folder, and no warehouse keeps it.
    pub is_registered: bool,
}

#[derive(Clone, Debug)]
pub enum EntryKind {
    Table(StoredTable),
    View(View),
    /// A DataFrame under a name.
    Frame(Arc<Relation>),
    /// Opened anew by each statement that uses them.
    Files(Files),
}

impl From<EntryKind> for Entry {
    fn from(kind: EntryKind) -> Entry {
        Entry { kind, comment: None, properties: BTreeMap::new(), is_registered: false }
    }
}

/// A table whose rows Zeolite keeps itself.
#[derive(Clone, Debug, Default)]
pub struct StoredTable {
    /// Partition columns come last.
    pub columns: Vec<ColumnDefinition>,
    pub partition_by: Vec<String>,
    /// What `USING` named.
    pub format: Option<String>,
    pub rows: Rows,
}

/// The settings under which stored SQL text was written, and under which it is read again.
#[derive(Clone, Debug)]
pub struct Origin {
    pub database: String,
    pub time_zone: TimeZone,
}

#[derive(Clone, Debug)]
pub struct View {
    /// The text of the query.
    pub text: String,
    pub origin: Origin,
    pub columns: Vec<ColumnDefinition>,
    /// What the query called each column when the view was made.
    pub query_columns: Vec<String>,
    pub binding: SchemaBinding,
}

/// A function made by `CREATE FUNCTION … RETURN`.
#[derive(Clone, Debug)]
pub struct SqlFunction {
    pub parameters: Vec<ColumnDefinition>,
    pub returns: Returns,
    /// The text after RETURN.
    pub body: String,
    /// Whether `body` is a query, not an expression.
    pub is_query: bool,
    pub origin: Origin,
    pub comment: Option<String>,
}
