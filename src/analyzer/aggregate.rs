//! Aggregate calls. Each is handed to the block that computes it, and leaves a column in its place.

use std::mem;

use super::arguments::{Argument, Signature};
use super::bind;
use super::equivalence::equivalent;
use super::naming::column_name;
use super::resolver::{Block, Clause, Resolver, Role};
use super::window::Over;
use crate::error::{Result, bail, error};
use crate::functions::{Aggregator, Call, Function};
use crate::plan::unresolved::{self as ast, ExprKind};
use crate::plan::{AggregateCall, Column, Expr, Named, WindowFunction};

/// The clauses on a call of a macro, which pass to the aggregates that it expands to.
#[derive(Clone, Default)]
pub(super) struct Inherited {
    distinct: bool,
    filter: Option<Expr>,
    over: Option<Over>,
}

impl Resolver<'_> {
    pub fn aggregate_call(
        &mut self,
        (name, function): (&str, &Function),
        bind: fn(&mut Call) -> Result<Aggregator>,
        call: &ast::Call,
        whole: &ast::Expr,
    ) -> Result<Expr> {
        let Inherited { distinct, filter, over } = self.clauses(call)?;

        let role = if over.is_some() { Role::Window } else { Role::Aggregate };
        let (function, args) = self.inside(role, |resolver| {
            let arguments = resolver.aggregate_arguments((name, function), call)?;
            resolver.bind((name, function.names[0]), bind, arguments, call)
        })?;
        if function.refuses_frames && over.as_ref().is_some_and(|over| !over.is_whole()) {
            bail!(INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC, "the window of `{name}` cannot have an order or a frame");
        }
        if function.refuses_distinct && distinct {
            bail!(INVALID_WITHIN_GROUP_EXPRESSION, "`{name}` cannot take DISTINCT");
        }
        let aggregate = AggregateCall { function, args, distinct, filter };
        if over.is_none() && aggregate.exprs().into_iter().any(|expr| self.uses(expr, Role::Window)) {
            bail!(
                INVALID_WINDOW_SPEC_FOR_AGGREGATION_FUNC,
                "a window function cannot stand in an aggregate: use a subquery"
            );
        }
        if distinct && aggregate.args.iter().any(|arg| arg.ty().contains(&|ty| *ty == crate::types::Type::Variant)) {
            bail!(DATATYPE_MISMATCH, "values of VARIANT cannot be told apart by DISTINCT");
        }
        match over {
            Some(_) if distinct => {
                bail!(DISTINCT_WINDOW_FUNCTION_UNSUPPORTED, "DISTINCT over a window is not supported")
            }
            Some(over) => self.add_window(WindowFunction::Aggregate(aggregate), over, &column_name(whole)),
            None => self.add_aggregate(aggregate, &column_name(whole)),
        }
    }

    fn aggregate_arguments<'q>(
        &mut self,
        (name, function): (&str, &Function),
        call: &'q ast::Call,
    ) -> Result<Vec<Argument<'q>>> {
        let is_count = function.names[0] == "count";
        if is_count
            && !call.distinct
            && let [arg] = &call.args[..]
        {
            match &arg.kind {
                ExprKind::Literal(value) if !value.is_null() => return Ok(Vec::new()),
                ExprKind::Star { qualifier, except } if qualifier.is_empty() && except.is_empty() => {
                    return Ok(Vec::new());
                }
                ExprKind::Star { qualifier, .. }
                    if self.block().scope.visible().any(|entry| !qualifier.is_empty() && entry.is_in(qualifier)) =>
                {
                    bail!(INVALID_USAGE_OF_STAR_WITH_TABLE_IDENTIFIER_IN_COUNT, "write `count(*)`, or name the columns")
                }
                _ => {}
            }
        }
        let mut arguments = self.arguments(name, &Signature::parse(function.params), call)?;
        if is_count && arguments.is_empty() {
            bail!(WRONG_NUM_ARGS, "`count` takes `*` or at least 1 argument");
        }
        for key in &call.within_group {
            let value = self.expr(&key.expr)?;
            bind::require_order(value.ty())?;
            if call.distinct && !arguments.iter().any(|argument| equivalent(&argument.value, &value)) {
                bail!(INVALID_WITHIN_GROUP_EXPRESSION, "with DISTINCT, `{name}` can be ordered only by its arguments");
            }
            arguments.push(value.into());
        }
        Ok(arguments)
    }

    /// The DISTINCT, FILTER and OVER of a call, with those that it inherits.
    fn clauses(&mut self, call: &ast::Call) -> Result<Inherited> {
        let inherited = self.block().inherited.clone();
        let over = call.over.as_ref().map(|spec| self.window_spec(spec)).transpose()?.or(inherited.over);
        let mut filters = Vec::from_iter(inherited.filter);
        if let Some(written) = &call.filter {
            let role = if over.is_some() { Role::Window } else { Role::Aggregate };
            let filter = self.inside(role, |resolver| resolver.predicate(written))?;
            if !filter.is_deterministic() {
                return Err(error!(INVALID_AGGREGATE_FILTER, "a FILTER must be deterministic").at(written.span));
            }
            filters.push(filter);
        }
        let filter = (!filters.is_empty()).then(|| Expr::all(filters));
        Ok(Inherited { distinct: call.distinct || inherited.distinct, filter, over })
    }

    pub fn aggregate_macro(
        &mut self,
        name: &str,
        signature: &Signature,
        body: &ast::Expr,
        call: &ast::Call,
    ) -> Result<Expr> {
        if call.ignore_nulls.is_some() || !call.within_group.is_empty() {
            bail!(INVALID_SQL_SYNTAX, "`{name}` does not take IGNORE NULLS, RESPECT NULLS or WITHIN GROUP");
        }
        let clauses = self.clauses(call)?;
        let role = if clauses.over.is_some() { Role::Window } else { Role::Aggregate };
        let args = self.inside(role, |resolver| resolver.argument_values(name, signature, call))?;
        let outer = mem::replace(&mut self.block_mut().inherited, clauses);
        let expanded = self.expand_macro(signature, body, &args);
        self.block_mut().inherited = outer;
        expanded
    }

    /// Runs `resolve` for the arguments of an aggregate or window call.
    pub fn inside<T>(&mut self, role: Role, resolve: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.block_mut().inside.replace(role);
        let result = resolve(self);
        self.block_mut().inside = outer;
        result
    }

    fn add_aggregate(&mut self, call: AggregateCall, name: &str) -> Result<Expr> {
        let exprs = call.exprs();
        if exprs.iter().any(|expr| self.uses(expr, Role::Aggregate)) {
            bail!(NESTED_AGGREGATE_FUNCTION, "an aggregate cannot stand in another: use a subquery");
        }
        if !exprs.iter().all(|expr| expr.is_deterministic()) {
            bail!(
                AGGREGATE_FUNCTION_WITH_NONDETERMINISTIC_EXPRESSION,
                "the arguments of an aggregate must be deterministic"
            );
        }
        let columns: Vec<Column> = exprs.iter().flat_map(|expr| expr.columns()).collect();
        self.refuse_lambda_parameters(&columns)?;
        let owner = self.text.blocks.len() - 1 - usize::from(self.belongs_to_outer(&columns)?);
        let block = &mut self.text.blocks[owner];
        block.require_aggregates()?;
        if let Some(column) = block.aggregate_columns.get(&call).filter(|column| column.ty == call.function.ty) {
            return Ok(column.clone().into());
        }
        let column = self.ids.column(name, call.function.ty.clone());
        self.roles.insert(column.id, Role::Aggregate);
        block.aggregate_columns.insert(call.clone(), column.clone());
        block.aggregates.push(Named { column: column.clone(), expr: call });
        Ok(column.into())
    }

    pub fn refuse_lambda_parameters(&self, columns: &[Column]) -> Result<()> {
        match columns.iter().find(|column| self.lambda_parameters.contains(&column.id)) {
            Some(column) => bail!(
                INVALID_LAMBDA_FUNCTION_CALL,
                "an aggregate or window call cannot use the lambda's `{}`",
                column.name
            ),
            None => Ok(()),
        }
    }

    /// An aggregate of nothing but the enclosing query's columns is computed by that query.
    fn belongs_to_outer(&self, columns: &[Column]) -> Result<bool> {
        let Some(outer) = self.outer_block() else { return Ok(false) };
        match columns.iter().filter(|column| outer.scope.contains(column.id)).count() {
            0 => Ok(false),
            count if count == columns.len() && matches!(self.block().clause, Clause::Where | Clause::Having) => {
                Ok(true)
            }
            _ => bail!(
                UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY,
                "an aggregate of an outer query's columns is not supported, unless it uses no others and is in WHERE or HAVING"
            ),
        }
    }
}

impl Block {
    pub fn require_aggregates(&self) -> Result<()> {
        match self.clause {
            Clause::GroupBy => bail!(GROUP_BY_AGGREGATE, "GROUP BY cannot hold an aggregate"),
            Clause::Where => bail!(INVALID_WHERE_CONDITION, "WHERE cannot hold an aggregate: use HAVING"),
            _ if self.allows_aggregates => Ok(()),
            clause => bail!(UNSUPPORTED_EXPR_FOR_OPERATOR, "{} cannot hold an aggregate", clause.name()),
        }
    }
}
