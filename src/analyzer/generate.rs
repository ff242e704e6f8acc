//! Generators and table functions.

use std::sync::Arc;

use super::arguments::Signature;
use super::call::{Callee, refuse_clauses};
use super::resolver::{Resolved, Resolver};
use super::scope::Scope;
use crate::catalog::quoted;
use crate::error::{Error, Result, bail, error};
use crate::formats::RangeTable;
use crate::functions::{Definition, Function, coercion};
use crate::plan::unresolved::{self as ast, ExprKind, Relation};
use crate::plan::{Expr, Generate, Plan};
use crate::types::Type;

impl Resolver<'_> {
    /// The node, over no input yet, of a call that is a generator's. Its columns take `names` unless there are none.
    pub fn generator(&mut self, call: &ast::Call, names: &[String]) -> Result<Option<Generate>> {
        let parts = self.name(&call.name)?;
        let Some(Callee::Builtin(name, declared)) = self.callee(&parts) else { return Ok(None) };
        let Definition::Generator(bind) = declared.definition else { return Ok(None) };
        refuse_clauses(&name, call)?;
        let arguments = self.arguments(&name, &Signature::parse(declared.params), call)?;
        let (function, args) = self.bind((&name, declared.names[0]), bind, arguments, call)?;
        let fields = &function.fields;
        if !names.is_empty() && names.len() != fields.len() {
            bail!(
                UDTF_ALIAS_NUMBER_MISMATCH,
                "`{name}` makes {} columns, but {} names are given",
                fields.len(),
                names.len()
            );
        }
        let column =
            |index: usize| self.ids.column(names.get(index).unwrap_or(&fields[index].name), fields[index].ty.clone());
        let (columns, outer) = ((0..fields.len()).map(column).collect(), function.outer);
        Ok(Some(Generate { input: Box::new(Plan::one_row()), function, args, columns, outer }))
    }

    pub fn lateral_view(
        &mut self,
        input: &Relation,
        call: &ast::Expr,
        outer: bool,
        alias: &str,
        names: &[String],
    ) -> Result<Resolved> {
        let input = self.relation(input)?;
        let generate = self.over(&input.scope, "LATERAL VIEW", |resolver| {
            let generate = if let ExprKind::Call(call) = &call.kind { resolver.generator(call, names)? } else { None };
            match generate {
                Some(generate) => Ok(generate),
                None => resolver
                    .expr(call)
                    .and(Err(error!(UNSUPPORTED_GENERATOR, "LATERAL VIEW needs a generator, such as `explode`"))),
            }
        });
        let generate = generate.map_err(|error| error.at(call.span))?;
        let scope = input.scope.beside(&Scope::qualified(generate.columns.iter().cloned(), vec![alias.to_owned()]));
        Ok(Resolved {
            plan: Plan::Generate(Generate { input: Box::new(input.plan), outer: outer || generate.outer, ..generate }),
            scope,
        })
    }

    pub fn table_function(&mut self, call: &ast::Call) -> Result<Resolved> {
        const PLACE: &str = "the arguments of a table function";
        if let Some(generate) = self.over(&Scope::default(), PLACE, |resolver| resolver.generator(call, &[]))? {
            return Ok(Resolved { scope: generate.columns.iter().cloned().collect(), plan: Plan::Generate(generate) });
        }
        let parts = self.name(&call.name)?;
        match self.callee(&parts) {
            Some(Callee::Sql(key, function)) => self.sql_table(key, function, call),
            Some(Callee::Builtin(name, Function { names: ["range"], params, .. })) => {
                let signature = Signature::parse(params);
                let args =
                    self.over(&Scope::default(), PLACE, |resolver| resolver.argument_values(&name, &signature, call))?;
                self.range(args)
            }
            _ if call.name.is_any(&["sql_keywords", "collations"]) => Err(Error::unsupported(quoted(&parts))),
            Some(_) => bail!(NOT_A_TABLE_FUNCTION, "{} gives a value, not a table", quoted(&parts)),
            None => {
                let reads = parts.last().is_some_and(|name| name.to_lowercase().starts_with("read_"));
                let advice = if reads { "; a quoted path is a table, as in FROM 'file.csv'" } else { "" };
                bail!(UNRESOLVABLE_TABLE_VALUED_FUNCTION, "there is no table function {}{advice}", quoted(&parts))
            }
        }
    }

    fn range(&self, args: Vec<Expr>) -> Result<Resolved> {
        let number = |arg: Expr| {
            if !arg.is_constant() {
                bail!(NON_FOLDABLE_ARGUMENT, "the arguments of `range` must be constants");
            }
            let is_number = coercion::casts_implicitly(arg.ty(), &Type::BigInt);
            let value = if is_number { crate::eval::constant(&self.cast(arg, &Type::BigInt)?)?.as_i64() } else { None };
            value
                .ok_or_else(|| error!(UNEXPECTED_INPUT_TYPE, "the arguments of `range` must be integers, and not NULL"))
        };
        let table = match args.into_iter().map(number).collect::<Result<Vec<i64>>>()?[..] {
            [end] => RangeTable::new(0, end, 1),
            [start, end] => RangeTable::new(start, end, 1),
            [start, end, step, ..] => RangeTable::new(start, end, step),
            [] => Err(Error::internal("`range` has no arguments")),
        };
        Ok(self.scan(Arc::new(table?), "range", Vec::new()))
    }
}
