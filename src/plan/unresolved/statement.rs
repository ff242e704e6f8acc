//! Statements as they were written.

use std::sync::Arc;

use super::{ColumnDefinition, Expr, Files, Name, Relation, Returns, SchemaBinding};
use crate::error::Span;
use crate::types::Type;

/// The keys and values of OPTIONS or TBLPROPERTIES.
pub type Properties = Vec<(String, String)>;

/// The columns of `PARTITION (a = 1, b)`, each with its value if one is given.
pub type Partition = Vec<(String, Option<Expr>)>;

#[derive(Clone, Debug)]
pub enum Statement {
    Query(Arc<Relation>),
    Explain {
        mode: ExplainMode,
        format: ExplainFormat,
        statement: Box<Statement>,
    },
    Summarize(Arc<Relation>),
    Show(Show),
    Describe(Describe),
    Setting(Setting),
    Variable(VariableCommand),
    ExecuteImmediate {
        sql: Expr,
        into: Vec<Target>,
        using: Vec<Expr>,
    },
    Database(Target, DatabaseCommand),
    CreateTable(Box<CreateTable>),
    CreateView(Box<CreateView>),
    CreateFunction(Box<CreateFunction>),
    Alter {
        kind: ObjectKind,
        target: Target,
        change: Change,
    },
    Drop {
        kind: ObjectKind,
        target: Target,
        if_exists: bool,
    },
    Truncate {
        target: Target,
        partition: Partition,
    },
    /// Several, if they follow one FROM.
    Insert(Vec<Insert>),
    Copy(Box<CopyTo>),
    Cache {
        target: Target,
        query: Option<Box<ViewQuery>>,
    },
    /// UNCACHE TABLE, or without a target CLEAR CACHE.
    Uncache {
        target: Option<Target>,
        if_exists: bool,
    },
    /// REFRESH, ANALYZE and REPAIR, which only concern cached rows: each query lists and measures its files anew.
    Refresh(Option<Target>),
}

/// The name of what a statement acts on.
#[derive(Clone, Debug)]
pub struct Target {
    pub name: Name,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Table,
    View,
    Function,
    TemporaryFunction,
}

/// What a CREATE does if its name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Keep,
    Replace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    Lasting,
    Temporary,
    GlobalTemporary,
}

/// What EXPLAIN tells about a query.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExplainMode {
    /// The physical plan.
    #[default]
    Simple,
    /// The parsed, analyzed, optimized and physical plans.
    Extended,
    /// The optimized plan with the estimated rows of each node, and the physical plan.
    Cost,
    /// Each optimizer rule that changed the plan, and how.
    Rules,
    /// The physical plan with what each operator did. It runs the query.
    Analyze,
}

/// How EXPLAIN writes its answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExplainFormat {
    /// Trees of text, as Spark draws them.
    #[default]
    Text,
    /// One JSON object.
    Json,
    /// One web page that needs no other file.
    Html,
}

#[derive(Clone, Debug)]
pub enum Show {
    Catalogs,
    CurrentDatabase,
    Databases { pattern: Option<String> },
    Tables { only_views: bool, database: Option<Target>, pattern: Option<String> },
    Functions { system: bool, user: bool, database: Option<Target>, pattern: Option<String> },
    Columns { table: Target, database: Option<Target> },
    Properties { table: Target, key: Option<String> },
    Partitions { table: Target, partition: Partition },
    CreateTable(Target),
}

#[derive(Clone, Debug)]
pub enum Describe {
    Table { table: Target, column: Option<String>, extended: bool },
    Query(Arc<Relation>),
    Function { name: Target, extended: bool },
    Database { name: Target, extended: bool },
}

#[derive(Clone, Debug)]
pub enum Setting {
    /// `SET`, or `SET -v` with every setting and its meaning.
    List {
        verbose: bool,
    },
    Get(String),
    Set {
        key: String,
        value: String,
    },
    /// One setting, or all.
    Reset(Option<String>),
    /// A name or an interval; `None` is LOCAL.
    TimeZone(Option<Expr>),
}

#[derive(Clone, Debug)]
pub enum VariableCommand {
    /// `default` is the text of an expression.
    Declare {
        targets: Vec<Target>,
        ty: Option<Type>,
        default: Option<String>,
        replace: bool,
    },
    /// A value of `None` is DEFAULT.
    Assign(Vec<(Target, Option<Expr>)>),
    AssignRow {
        targets: Vec<Target>,
        query: Arc<Relation>,
    },
    Drop {
        target: Target,
        if_exists: bool,
    },
}

#[derive(Clone, Debug)]
pub enum DatabaseCommand {
    Create { if_not_exists: bool, comment: Option<String>, properties: Properties },
    SetProperties(Properties),
    Drop { if_exists: bool, cascade: bool },
    Use,
    UseCatalog,
}

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub target: Target,
    pub if_exists: IfExists,
    pub columns: Vec<ColumnDefinition>,
    pub like: Option<Target>,
    pub query: Option<Arc<Relation>>,
    /// What USING, OPTIONS and LOCATION say. A table with no path is Zeolite's to store.
    pub files: Files,
    pub partition_by: Vec<String>,
    pub comment: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub target: Target,
    pub if_exists: IfExists,
    pub lifetime: Lifetime,
    pub source: ViewSource,
    pub comment: Option<String>,
    pub properties: Properties,
}

#[derive(Clone, Debug)]
pub enum ViewSource {
    Query(ViewQuery),
    Files(Files),
}

#[derive(Clone, Debug)]
pub struct ViewQuery {
    pub query: Arc<Relation>,
    pub text: String,
    /// Names and comments, in place of the query's own names.
    pub columns: Vec<(String, Option<String>)>,
    pub binding: SchemaBinding,
}

#[derive(Clone, Debug)]
pub struct CreateFunction {
    pub target: Target,
    pub if_exists: IfExists,
    pub temporary: bool,
    pub parameters: Vec<ColumnDefinition>,
    pub returns: Returns,
    /// The text after RETURN.
    pub body: String,
    pub is_query: bool,
    pub comment: Option<String>,
    /// READS SQL DATA (true) or CONTAINS SQL (false).
    pub reads_data: Option<bool>,
}

#[derive(Clone, Debug)]
pub enum Change {
    Rename(Target),
    SetComment(Option<String>),
    SetProperties(Properties),
    UnsetProperties(Vec<String>),
    AddColumns(Vec<ColumnDefinition>),
    Column { name: String, change: ColumnChange },
    DropPartitions(Vec<Partition>),
    Query(ViewQuery),
    Binding(SchemaBinding),
}

#[derive(Clone, Debug, Default)]
pub struct ColumnChange {
    pub ty: Option<Type>,
    pub comment: Option<String>,
    /// `Some(None)` is DROP DEFAULT.
    pub default: Option<Option<String>>,
    pub drop_not_null: bool,
}

#[derive(Clone, Debug)]
pub struct Insert {
    pub target: Target,
    pub overwrite: bool,
    pub partition: Partition,
    pub columns: Vec<String>,
    pub by_name: bool,
    pub query: Arc<Relation>,
}

#[derive(Clone, Debug)]
pub struct CopyTo {
    pub query: Arc<Relation>,
    pub path: String,
    /// Whether `path` is to be a folder even if it has the extension of a file.
    pub is_folder: bool,
    pub partition_by: Vec<String>,
    /// With `format` and `mode`.
    pub options: Properties,
}
