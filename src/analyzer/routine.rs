//! Calls of functions defined in SQL, which are replaced by their bodies.

use super::arguments::{Parameter, Signature};
use super::relation::projected;
use super::resolver::{Block, Resolved, Resolver, Routine};
use super::scope::Scope;
use crate::catalog::{Key, SqlFunction};
use crate::error::{Result, Span, bail};
use crate::plan::Expr;
use crate::plan::unresolved::{self as ast, Relation, Returns};
use crate::sql;

impl Resolver<'_> {
    pub fn sql_scalar(&mut self, key: &Key, function: &SqlFunction, call: &ast::Call) -> Result<Expr> {
        if matches!(function.returns, Returns::Table(_)) {
            bail!(NOT_A_SCALAR_FUNCTION, "`{}` gives a table, so it belongs after FROM", key.name);
        }
        let args = self.sql_arguments(key, function, call)?;
        self.sharing(args, |resolver, args| resolver.scalar_body(key, function, args))
            .map_err(|error| error.moved_to(Span::default()))
    }

    pub fn sql_table(&mut self, key: &Key, function: &SqlFunction, call: &ast::Call) -> Result<Resolved> {
        if matches!(function.returns, Returns::Scalar(_)) {
            bail!(NOT_A_TABLE_FUNCTION, "`{}` gives a value, not a table", key.name);
        }
        let args = self
            .over(&Scope::default(), "the arguments of a table function", |it| it.sql_arguments(key, function, call))?;
        if !args.iter().all(Expr::is_deterministic) {
            bail!(UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY, "a random argument of a table function is not supported");
        }
        let Resolved { plan, scope } =
            self.table_body(key, function, &args).map_err(|error| error.moved_to(Span::default()))?;
        Ok(Resolved { plan, scope: Scope::qualified(scope.columns(), key.parts()) })
    }

    fn sql_arguments(&mut self, key: &Key, function: &SqlFunction, call: &ast::Call) -> Result<Vec<Expr>> {
        if key.is_temporary() {
            self.use_temporary("function", &key.name)?;
        }
        let parameters = function.parameters.iter().map(|parameter| {
            let default = parameter.default.as_deref();
            Parameter { name: &parameter.name, is_optional: default.is_some(), default }
        });
        let signature = Signature { parameters: parameters.collect(), is_variadic: false };
        let args = self.argument_values(&key.name, &signature, call)?;
        args.into_iter().zip(&function.parameters).map(|(arg, parameter)| self.cast(arg, &parameter.ty)).collect()
    }

    /// Runs `resolve` where the function's parameters stand for `args`.
    fn in_body<T>(
        &mut self,
        key: &Key,
        function: &SqlFunction,
        args: &[Expr],
        resolve: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let arguments = function.parameters.iter().map(|parameter| parameter.name.clone()).zip(args.iter().cloned());
        let block =
            Block { function: Some((key.name.clone(), arguments.collect())), ..Block::empty("the body of a function") };
        self.in_definition(Routine::Function, key, &function.origin, |resolver| Ok(resolver.within(block, resolve)?.0))
    }

    pub fn scalar_body(&mut self, key: &Key, function: &SqlFunction, args: &[Expr]) -> Result<Expr> {
        self.in_body(key, function, args, |resolver| {
            let value = if function.is_query {
                let query = sql::parse_query(&function.body)?;
                match only_value(&query) {
                    Some(value) => resolver.expr(value)?,
                    None => resolver.scalar_subquery(&query)?,
                }
            } else {
                resolver.expr(&sql::parse_expr(&function.body)?)?
            };
            if let Returns::Scalar(Some(ty)) = &function.returns { resolver.cast(value, ty) } else { Ok(value) }
        })
    }

    pub fn table_body(&mut self, key: &Key, function: &SqlFunction, args: &[Expr]) -> Result<Resolved> {
        let query =
            self.in_body(key, function, args, |resolver| resolver.relation(&*sql::parse_query(&function.body)?))?;
        let (Returns::Table(declared), found) = (&function.returns, query.scope.columns()) else { return Ok(query) };
        if declared.is_empty() {
            return Ok(query);
        }
        if declared.len() != found.len() {
            let (declared, found) = (declared.len(), found.len());
            bail!(USER_DEFINED_FUNCTIONS, "`{}` returns {declared} columns, but its query has {found}", key.name);
        }
        let columns = found
            .into_iter()
            .zip(declared)
            .map(|(column, to)| Ok(self.define(&to.name, self.cast(column.into(), &to.ty)?)));
        Ok(projected(query.plan, columns.collect::<Result<_>>()?))
    }
}

/// The `x` of a query that is no more than `SELECT x`, so needs no subquery.
fn only_value(query: &Relation) -> Option<&ast::Expr> {
    let Relation::Select(select) = query else { return None };
    let is_plain = matches!(*select.input, Relation::OneRow) && select.group_by.is_none() && select.having.is_none();
    let needs_rows = |expr: &ast::Expr| {
        super::call::is_aggregate(expr) || matches!(&expr.kind, ast::ExprKind::Call(call) if call.over.is_some())
    };
    match &select.items[..] {
        [value] if is_plain && select.qualify.is_none() && !value.any(&mut |expr| needs_rows(expr)) => Some(value),
        _ => None,
    }
}
