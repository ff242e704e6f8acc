//! Finds the function of a call, and expands those that are defined as expressions.

use std::mem;
use std::sync::Arc;

use super::arguments::Signature;
use super::resolver::{Resolver, Routine};
use crate::catalog::{Key, SqlFunction, quoted};
use crate::error::{Error, Result, bail, did_you_mean, error};
use crate::functions::{self, Definition, Function, Recipe};
use crate::plan::unresolved::{self as ast, ExprKind, Name};
use crate::plan::{Bound, Expr, Named};
use crate::types::Type;

/// What other dialects call a function, and Spark's nearest to it, which no likeness of the names would find.
const FOREIGN_NAMES: &[(&[&str], &str)] = &[
    (&["arg_max", "argmax"], "max_by"),
    (&["arg_min", "argmin"], "min_by"),
    (&["epoch"], "unix_seconds"),
    (&["generate_series"], "sequence"),
    (&["group_concat"], "listagg"),
    (&["json_extract", "json_extract_string"], "get_json_object"),
    (&["list"], "collect_list"),
    (&["list_contains"], "array_contains"),
    (&["quantile", "quantile_cont"], "percentile"),
    (&["regexp_matches"], "regexp_like"),
    (&["strftime"], "date_format"),
    (&["string_split", "str_split"], "split"),
    (&["strpos"], "instr"),
    (&["strptime"], "to_timestamp"),
    (&["today"], "current_date"),
    (&["unnest"], "explode"),
];

pub(super) enum Callee<'a> {
    /// With the name that it was called by, in lower case.
    Builtin(String, &'static Function),
    Sql(&'a Key, &'a Arc<SqlFunction>),
}

impl<'a> Resolver<'a> {
    /// A temporary function comes before a built-in one, and that before one in the database.
    pub fn callee(&self, name: &[String]) -> Option<Callee<'a>> {
        let catalog = self.catalog;
        let stored = catalog.find_function(name, &self.text.database);
        // The body of a temporary function may call the function that it shadows, which it meant when it was made.
        let is_usable =
            |key: &Key| !self.text.is_lasting && (self.is_defining || !self.is_expanding(Routine::Function, key));
        if let Some((key, function)) = stored.filter(|(key, _)| key.is_temporary() && is_usable(key)) {
            return Some(Callee::Sql(key, function));
        }
        let (last, qualifier) = name.split_last()?;
        let last = last.to_lowercase();
        if matches!(qualifier.join(".").to_lowercase().as_str(), "" | "builtin" | "system.builtin")
            && let Some(function) = self.context.registered.lookup(&last)
        {
            return Some(Callee::Builtin(last, function));
        }
        let lasting = Key::in_database(name, &self.text.database).ok()?.parts();
        catalog.find_function(&lasting, &self.text.database).map(|(key, function)| Callee::Sql(key, function))
    }

    pub fn no_such_function(&self, name: &[String]) -> Error {
        let builtins = functions::all().filter(|function| !function.doc.is_empty()).flat_map(|function| function.names);
        let known = self.catalog.functions().map(|(key, _)| key.name.as_str()).chain(builtins.map(|name| &**name));
        let known = known.chain(self.context.registered.names().map(|name| -> &str { name }));
        let last = name.last().map_or("", String::as_str);
        let foreign = FOREIGN_NAMES.iter().find(|(names, _)| names.iter().any(|name| name.eq_ignore_ascii_case(last)));
        let advice = foreign.map_or_else(|| did_you_mean(last, known), |(_, ours)| format!("; did you mean `{ours}`?"));
        error!(UNRESOLVED_ROUTINE, "there is no function {}{advice}", quoted(name))
    }

    /// `whole` is the expression that the call is.
    pub fn call(&mut self, call: &ast::Call, whole: &ast::Expr) -> Result<Expr> {
        let parts = self.name(&call.name)?;
        let (name, function) = match self.callee(&parts).ok_or_else(|| self.no_such_function(&parts))? {
            Callee::Builtin(name, function) => (name, function),
            Callee::Sql(key, function) => {
                refuse_clauses(&key.name, call)?;
                return self.sql_scalar(key, function, call).map_err(|error| error.at(whole.span));
            }
        };
        let signature = Signature::parse(function.params);
        match function.definition {
            Definition::Scalar(bind) => {
                refuse_aggregate_clauses(&name, call)?;
                let arguments = self.arguments(&name, &signature, call)?;
                let (function, args) = self.bind((&name, function.names[0]), bind, arguments, call)?;
                Ok(Expr::Call { function, args })
            }
            Definition::Aggregate(bind) => self.aggregate_call((&name, function), bind, call, whole),
            Definition::Window(bind) => self.window_call((&name, function), bind, call, whole),
            Definition::Generator(_) => {
                bail!(UNSUPPORTED_GENERATOR, "`{name}` makes rows, so it must be a whole item of a select list")
            }
            Definition::Macro(body) => {
                let body = crate::sql::parse_expr(body).map_err(Error::internal)?;
                if body.any(&mut is_aggregate) {
                    return self.aggregate_macro(&name, &signature, &body, call);
                }
                refuse_clauses(&name, call)?;
                let args = self.argument_values(&name, &signature, call)?;
                self.sharing(args, |resolver, args| resolver.expand_macro(&signature, &body, args))
            }
            Definition::Syntax => {
                refuse_clauses(&name, call)?;
                self.syntax_call((&name, function), &signature, call)
            }
        }
    }

    pub fn expand_macro(&mut self, signature: &Signature, body: &ast::Expr, args: &[Expr]) -> Result<Expr> {
        let values = args.iter().cloned().chain(std::iter::repeat(Expr::null(Type::Null)));
        let locals = signature.parameters.iter().map(|parameter| parameter.name.to_owned()).zip(values).collect();
        // The user's temporary functions must not change what a built-in one means.
        let saved = (mem::replace(&mut self.block_mut().locals, locals), mem::replace(&mut self.text.is_lasting, true));
        let expanded = self.expr(body);
        (self.block_mut().locals, self.text.is_lasting) = saved;
        expanded.map_err(|error| error.moved_to(Default::default()))
    }

    /// Lets `build` use each of `values` any number of times. One that is random or large is still evaluated once.
    pub fn sharing(
        &mut self,
        mut values: Vec<Expr>,
        build: impl FnOnce(&mut Self, &[Expr]) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut shared = Vec::new();
        for value in values.iter_mut().filter(|value| !is_repeatable(value)) {
            let named = self.define("value", value.take());
            *value = named.column.clone().into();
            shared.push(named);
        }
        let mut result = build(self, &values)?;
        for Named { column, expr } in shared {
            let mut uses = 0;
            result.any(&mut |expr| {
                uses += usize::from(expr.as_column() == Some(&column));
                false
            });
            if uses <= 1 || result.has_subquery() {
                result.replace(&mut |inner| (inner.as_column() == Some(&column)).then(|| expr.clone()));
            } else {
                let function = Bound::of("let", Recipe::Let(result.ty().clone()))?;
                let body = Expr::Lambda { parameters: vec![column], body: Box::new(result) };
                result = Expr::Call { function, args: vec![expr, body] };
            }
        }
        Ok(result)
    }
}

/// Whether copies of an expression are harmless. The bound on their size keeps nested calls from doubling it each.
fn is_repeatable(expr: &Expr) -> bool {
    const MOST_NODES: usize = 100;
    let mut nodes = 0;
    let is_large = expr.any(&mut |_| {
        nodes += 1;
        nodes > MOST_NODES
    });
    !is_large && !expr.has_subquery() && expr.is_deterministic()
}

/// Whether this is a call of a built-in aggregate that is not over a window.
pub(super) fn is_aggregate(expr: &ast::Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    let Name::Parts(name) = &call.name else { return false };
    call.over.is_none()
        && functions::lookup(&name.join(".").to_lowercase()).is_some_and(|function| match function.definition {
            Definition::Aggregate(_) => true,
            Definition::Macro(body) => crate::sql::parse_expr(body).is_ok_and(|body| body.any(&mut is_aggregate)),
            _ => false,
        })
}

fn refuse_aggregate_clauses(name: &str, call: &ast::Call) -> Result<()> {
    if call.over.is_some() {
        bail!(UNSUPPORTED_EXPR_FOR_WINDOW, "`{name}` is not an aggregate or window function, so it cannot take OVER");
    }
    if call.distinct || call.filter.is_some() || !call.within_group.is_empty() {
        bail!(INVALID_SQL_SYNTAX, "`{name}` is not an aggregate, so it cannot take DISTINCT, FILTER or WITHIN GROUP");
    }
    Ok(())
}

pub(super) fn refuse_clauses(name: &str, call: &ast::Call) -> Result<()> {
    if call.ignore_nulls.is_some() {
        bail!(INVALID_SQL_SYNTAX, "`{name}` does not take IGNORE NULLS or RESPECT NULLS");
    }
    refuse_aggregate_clauses(name, call)
}
