//! What the catalog keeps under a name.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::plan::unresolved::{Files, Relation};
use crate::types::{Field, Type};
use crate::vector::Batch;

/// A table or a view.
#[derive(Clone, Debug)]
pub struct Entry {
    pub kind: EntryKind,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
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
        Entry { kind, comment: None, properties: BTreeMap::new() }
    }
}

/// A declared column of a table or view, or a parameter of a SQL function.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: String,
    /// May be, or hold, CHAR and VARCHAR.
    pub ty: Type,
    pub not_null: bool,
    /// The text of an expression.
    pub default: Option<String>,
    pub comment: Option<String>,
}

impl ColumnDefinition {
    pub fn new(name: impl Into<String>, ty: Type) -> ColumnDefinition {
        ColumnDefinition { name: name.into(), ty, not_null: false, default: None, comment: None }
    }

    /// The column as expressions see it.
    pub fn field(&self) -> Field {
        Field::new(&self.name, plain_type(&self.ty))
    }
}

/// `ty` with STRING in place of each CHAR and VARCHAR.
pub fn plain_type(ty: &Type) -> Type {
    match ty {
        Type::Char(_) | Type::Varchar(_) => Type::String,
        Type::Array(element) => Type::array(plain_type(element)),
        Type::Map(key, value) => Type::map(plain_type(key), plain_type(value)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Field::new(&field.name, plain_type(&field.ty))).collect())
        }
        _ => ty.clone(),
    }
}

/// A table whose rows are in memory.
#[derive(Clone, Debug, Default)]
pub struct StoredTable {
    /// Partition columns come last.
    pub columns: Vec<ColumnDefinition>,
    pub partition_by: Vec<String>,
    /// What `USING` named.
    pub format: Option<String>,
    pub batches: Vec<Batch>,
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

/// What a view does when the columns of its query have changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchemaBinding {
    /// Keeps its types if that loses nothing, and fails otherwise.
    Binding,
    /// Casts to its types.
    #[default]
    Compensation,
    /// Takes the new types.
    TypeEvolution,
    /// Takes the new columns.
    Evolution,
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

#[derive(Clone, Debug)]
pub enum Returns {
    /// `None` until the analyzer has inferred it.
    Scalar(Option<Type>),
    /// Empty until the analyzer has inferred them.
    Table(Vec<ColumnDefinition>),
}
