//! The state of one analysis.

use std::borrow::Cow;
use std::collections::HashMap as StdHashMap;
use std::mem;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Analyzer;
use super::aggregate::Inherited;
use super::analysis::Frames;
use super::cte::Cte;
use super::grouping::GroupingCall;
use super::projection::Items;
use super::scope::Scope;
use crate::catalog::{Catalog, Key, Origin};
use crate::config::Config;
use crate::error::{Result, bail, error};
use crate::functions::Context;
use crate::plan::unresolved::{self as ast, MAX_DEPTH, Parameter, too_deep};
use crate::plan::{
    AggregateCall, Branch, Column, ColumnId, Expr, Ids, JoinStrategy, Named, Plan, Table, Window, WindowCall,
};
use crate::runtime::check_cancelled;
use crate::types::Scalar;

/// Views or functions that each use the one before twice would otherwise exhaust memory.
const MOST_EXPANDED: usize = 1_000_000;

/// The small result of a command is always analyzed, so that none is reported as cancelled after it has taken effect.
const UNINTERRUPTED_NODES: usize = 16;

pub(super) struct Resolver<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub ids: &'a Ids,
    pub parameters: Option<&'a StdHashMap<Parameter, Scalar>>,
    pub context: Arc<Context>,
    pub text: Text,
    /// The views and functions that are being expanded, outermost first.
    pub expanding: Vec<(Routine, Key)>,
    /// The outermost of `expanding` is being created.
    pub is_defining: bool,
    pub reads_table: bool,
    pub reads_stream: bool,
    /// Tables by name, and files by their description. The optimizer knows scans of one table by its address.
    pub opened: HashMap<String, Arc<dyn Table>>,
    pub frames: Frames,
    /// What each column stands for that an aggregate or window call left in its place.
    pub roles: HashMap<ColumnId, Role>,
    pub lambda_parameters: HashSet<ColumnId>,
    /// The lengths of CHAR columns, to which comparisons pad their other side.
    pub char_lengths: HashMap<ColumnId, u32>,
    depth: usize,
    visited: usize,
    /// How many nodes the definitions of views and functions have added.
    expanded: usize,
}

/// What belongs to one SQL text. The definition of a view or function sees nothing of the text that uses it.
#[derive(Default)]
pub(super) struct Text {
    /// Where names without a database are looked for.
    pub database: String,
    /// The text of a lasting object, which temporary objects do not shadow.
    pub is_lasting: bool,
    /// The blocks of the enclosing queries, and last the one being resolved.
    pub blocks: Vec<Block>,
    pub ctes: Vec<Cte>,
    /// Those of the enclosing WINDOW clauses, innermost last.
    pub named_windows: Vec<(String, ast::WindowSpec)>,
    /// Join hints that wait for a table of this name.
    pub hints: Vec<(Vec<String>, JoinStrategy)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Routine {
    View,
    Function,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Aggregate,
    Window,
}

/// A relation that has been resolved. Its plan may output more columns than its scope names.
pub(super) struct Resolved {
    pub plan: Plan,
    pub scope: Scope,
}

impl Resolved {
    pub fn map_plan(self, wrap: impl FnOnce(Plan) -> Plan) -> Resolved {
        Resolved { plan: wrap(self.plan), scope: self.scope }
    }

    pub fn into_branch(self) -> Branch {
        Branch { columns: self.scope.columns(), plan: self.plan }
    }
}

/// Where an expression stands, which decides what its names mean and which calls it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    Select,
    GroupBy,
    Having,
    Qualify,
    OrderBy,
    Where,
    /// Any other place, as messages name it.
    Other(&'static str),
}

impl Clause {
    pub fn name(self) -> &'static str {
        match self {
            Clause::Select => "this select list",
            Clause::GroupBy => "GROUP BY",
            Clause::Having => "HAVING",
            Clause::Qualify => "QUALIFY",
            Clause::OrderBy => "this ORDER BY",
            Clause::Where => "WHERE",
            Clause::Other(name) => name,
        }
    }
}

/// The expressions over one input: what they can name, and the calls that were taken out of them.
pub(super) struct Block {
    pub scope: Scope,
    pub clause: Clause,
    pub allows_aggregates: bool,
    /// Names may also come from the scopes beneath `scope`. Those that did are in `reached`.
    pub reaches_beneath: bool,
    pub reached: Vec<Column>,
    /// The parameters of the enclosing lambdas or macro, innermost last.
    pub locals: Vec<(String, Expr)>,
    /// In the body of a SQL function, its name and its arguments.
    pub function: Option<(String, Vec<(String, Expr)>)>,
    pub items: Items,
    /// In HAVING and ORDER BY, the input columns that come before an item of the same name.
    pub preferred: HashSet<ColumnId>,
    /// The kind of call whose arguments are being resolved.
    pub inside: Option<Role>,
    pub inherited: Inherited,
    pub aggregates: Vec<Named<AggregateCall>>,
    pub aggregate_columns: HashMap<AggregateCall, Column>,
    pub grouping_calls: Vec<GroupingCall>,
    /// In the order in which they run, over no input yet.
    pub windows: Vec<Window>,
    /// By the position of the window.
    pub window_columns: HashMap<(usize, WindowCall), Column>,
}

impl Block {
    pub fn new(scope: Scope, clause: Clause) -> Block {
        Block {
            scope,
            clause,
            allows_aggregates: false,
            reaches_beneath: false,
            reached: Vec::new(),
            locals: Vec::new(),
            function: None,
            items: Items::default(),
            preferred: HashSet::new(),
            inside: None,
            inherited: Inherited::default(),
            aggregates: Vec::new(),
            aggregate_columns: HashMap::new(),
            grouping_calls: Vec::new(),
            windows: Vec::new(),
            window_columns: HashMap::new(),
        }
    }

    /// A block for expressions that have no input.
    pub fn empty(place: &'static str) -> Block {
        Block::new(Scope::default(), Clause::Other(place))
    }
}

impl<'a> Resolver<'a> {
    pub fn new(analyzer: Analyzer<'a>) -> Resolver<'a> {
        let Analyzer { catalog, context, ids, parameters } = analyzer;
        Resolver {
            catalog,
            ids,
            parameters,
            context: Arc::new(context.clone()),
            text: Text { database: catalog.current_database().to_owned(), ..Text::default() },
            expanding: Vec::new(),
            is_defining: false,
            reads_table: false,
            reads_stream: false,
            opened: HashMap::new(),
            frames: Frames::default(),
            roles: HashMap::new(),
            lambda_parameters: HashSet::new(),
            char_lengths: HashMap::new(),
            depth: 0,
            visited: 0,
            expanded: 0,
        }
    }

    pub fn block(&self) -> &Block {
        self.text.blocks.last().expect("an expression is resolved within a block")
    }

    pub fn block_mut(&mut self) -> &mut Block {
        self.text.blocks.last_mut().expect("an expression is resolved within a block")
    }

    /// The block of the enclosing query. As in Spark, a subquery sees no further out than that.
    pub fn outer_block(&self) -> Option<&Block> {
        self.text.blocks.iter().rev().nth(1)
    }

    /// Runs `resolve` with `block` as the current one, and gives the block back.
    pub fn within<T>(&mut self, block: Block, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, Block)> {
        self.text.blocks.push(block);
        let result = resolve(self);
        let block = self.text.blocks.pop().expect("blocks are popped by what pushed them");
        Ok((result?, block))
    }

    /// Runs `resolve` for expressions over `scope` that hold no aggregate or window call.
    pub fn over<T>(
        &mut self,
        scope: &Scope,
        place: &'static str,
        resolve: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        Ok(self.within(Block::new(scope.clone(), Clause::Other(place)), resolve)?.0)
    }

    /// Counts a level of recursion. The parser bounds one text, but views and functions stack texts.
    pub fn deeper<T>(&mut self, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth > 2 * MAX_DEPTH {
            return Err(too_deep());
        }
        self.visited += 1;
        if self.visited > UNINTERRUPTED_NODES {
            check_cancelled()?;
        }
        self.expanded += usize::from(!self.expanding.is_empty());
        if self.expanded > MOST_EXPANDED {
            bail!(QUERY_TOO_LARGE, "the views and functions of the query expand to more than {MOST_EXPANDED} nodes");
        }
        self.depth += 1;
        let result = resolve(self);
        self.depth -= 1;
        result
    }

    /// Runs `resolve` for the stored text of a view or function.
    pub fn in_definition<T>(
        &mut self,
        routine: Routine,
        key: &Key,
        origin: &Origin,
        resolve: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.is_expanding(routine, key) {
            match routine {
                Routine::View => bail!(RECURSIVE_VIEW, "the view `{}` would be defined by itself", key.name),
                Routine::Function => bail!(CYCLIC_FUNCTION_REFERENCE, "the function `{}` would call itself", key.name),
            }
        }
        let config = Arc::new(Config { time_zone: origin.time_zone.clone(), ..Config::clone(&self.context.config) });
        let context = Arc::new(Context { config, ..Context::clone(&self.context) });
        // While an object is created its text sees temporary objects, so that using one can be refused.
        let is_new = self.is_defining && self.expanding.is_empty();
        let text =
            Text { database: origin.database.clone(), is_lasting: !key.is_temporary() && !is_new, ..Text::default() };
        let saved = (mem::replace(&mut self.text, text), mem::replace(&mut self.context, context));
        self.expanding.push((routine, key.clone()));
        let result = resolve(self);
        self.expanding.pop();
        (self.text, self.context) = saved;
        result
    }

    pub fn is_expanding(&self, routine: Routine, key: &Key) -> bool {
        self.expanding.iter().any(|(kind, other)| *kind == routine && other == key)
    }

    /// Refuses a temporary view, function or variable in the definition of something that outlasts it.
    pub fn use_temporary(&self, kind: &str, name: &str) -> Result<()> {
        match self.expanding.first() {
            Some((_, key)) if self.is_defining && !key.is_temporary() => {
                bail!(
                    INVALID_TEMP_OBJ_REFERENCE,
                    "`{}` is not temporary, so it cannot use the temporary {kind} `{name}`",
                    key.name
                )
            }
            _ => Ok(()),
        }
    }

    pub fn constant(&mut self, expr: &ast::Expr) -> Result<Scalar> {
        let (resolved, _) = self.within(Block::empty("a constant"), |resolver| resolver.expr(expr))?;
        if !resolved.is_constant() {
            return Err(error!(NON_FOLDABLE_ARGUMENT, "this must be a constant").at(expr.span));
        }
        crate::eval::constant(&resolved).map_err(|error| error.at(expr.span))
    }

    pub fn name<'n>(&mut self, name: &'n ast::Name) -> Result<Cow<'n, [String]>> {
        let expr = match name {
            ast::Name::Parts(parts) => return Ok(Cow::Borrowed(parts)),
            ast::Name::Computed(expr) => expr,
        };
        let value = self.constant(expr)?;
        let Some(text) = value.as_str() else {
            return Err(error!(NOT_A_CONSTANT_STRING, "IDENTIFIER takes a STRING that is not NULL").at(expr.span));
        };
        crate::sql::parse_name(text).map(Cow::Owned).map_err(|error| error.moved_to(expr.span))
    }

    /// A new column that `expr` defines.
    pub fn define(&self, name: &str, expr: Expr) -> Named {
        Named { column: self.ids.column(name, expr.ty().clone()), expr }
    }

    /// A new column of the same name and type.
    pub fn like(&self, column: &Column) -> Column {
        Column { id: self.ids.next(), ..column.clone() }
    }

    pub fn uses(&self, expr: &Expr, role: Role) -> bool {
        !self.roles.is_empty()
            && expr.any(&mut |expr| expr.as_column().is_some_and(|column| self.roles.get(&column.id) == Some(&role)))
    }
}
