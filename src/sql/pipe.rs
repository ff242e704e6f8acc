//! The operators that follow `|>`.

use std::sync::Arc;

use super::parser::Parser;
use super::query::SET_OPERATORS;
use crate::error::{Result, error};
use crate::functions::{self, Definition};
use crate::plan::unresolved::*;

impl Parser<'_> {
    pub fn pipe_operator(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        let token = self.peek();
        if self.at("SELECT") {
            let (_, select) = self.select_clause()?;
            let group_by = self.after("GROUP BY", Self::group_by)?;
            return Ok(Select { input, group_by, windows: self.window_clause()?, ..select }.into());
        }
        if self.at("WHERE") {
            return self.filtered(sealed(input));
        }
        if self.at("TABLESAMPLE") {
            return self.sample(input);
        }
        if self.at_extension() {
            return self.extension(input);
        }
        if token.is_any(&["ORDER", "CLUSTER", "DISTRIBUTE", "SORT", "LIMIT", "OFFSET"]) {
            return self.organization(sealed(input));
        }
        Ok(Arc::new(if self.eat("EXTEND") {
            let columns = self.list(Self::named_expr)?;
            if let Some(star) = columns.iter().find(|column| matches!(column.kind, ExprKind::Star { .. })) {
                return Err(error!(INVALID_USAGE_OF_STAR_OR_REGEX, "EXTEND cannot take `*`").at(star.span));
            }
            Relation::WithColumns { input, columns, replace: false }
        } else if self.eat("SET") {
            return self.pipe_set(input);
        } else if self.eat("DROP") {
            Relation::DropColumns { input, columns: self.list(Self::column)?, strict: true }
        } else if self.eat("AS") {
            Relation::Alias { input, name: self.identifier()?, columns: Vec::new() }
        } else if self.eat("AGGREGATE") {
            return self.pipe_aggregate(input).map_err(|error| error.at(token.span()));
        } else if let Some(op) = self.choose(SET_OPERATORS) {
            let all = self.choose(&[("ALL", true), ("DISTINCT", false)]).unwrap_or(false);
            let inputs = vec![input, self.query_primary()?];
            Relation::SetOperation { op, all, by_name: false, inputs, span: token.span() }
        } else {
            return Err(self.expected("a pipe operator"));
        }))
    }

    /// Each assignment sees those before it.
    fn pipe_set(&mut self, mut input: Arc<Relation>) -> Result<Arc<Relation>> {
        loop {
            let span = self.peek().span();
            let name = self.identifier()?;
            self.expect("=")?;
            let value = Box::new(self.expr()?);
            // Reading the old value in a branch that is never taken would change the type, so a filter proves it exists.
            let old = Expr { kind: ExprKind::Name(Name::Parts(vec![name.clone()])), span };
            let exists = ExprKind::Or(vec![Expr::literal(true), ExprKind::IsNull(Box::new(old)).into()]).into();
            let checked = Arc::new(Relation::Filter { input: sealed(input), predicate: exists });
            let column = Expr { kind: ExprKind::Alias { expr: value, names: vec![name] }, span };
            input = Arc::new(Relation::WithColumns { input: checked, columns: vec![column], replace: true });
            self.grow()?;
            if !self.eat(",") {
                return Ok(input);
            }
        }
    }

    fn pipe_aggregate(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        let aggregates = if self.at("GROUP BY") { Vec::new() } else { self.list(Self::named_expr)? };
        if let Some(plain) = aggregates.iter().find(|item| !item.any(&mut may_aggregate)) {
            let error =
                error!(PIPE_OPERATOR_AGGREGATE_EXPRESSION_CONTAINS_NO_AGGREGATE_FUNCTION, "this aggregates nothing");
            return Err(error.at(plain.span));
        }
        let mut items = self.after("GROUP BY", |parser| parser.list(Self::named_expr))?.unwrap_or_default();
        // A number is a position in the input, not in a select list.
        for key in &mut items {
            if matches!(&key.kind, ExprKind::Literal(value) if value.ty().is_integer()) {
                key.kind = ExprKind::call("input_column", vec![key.clone()]);
            }
        }
        let keys = items.iter().map(|key| GroupingElement::Keys(vec![key.clone().without_alias()])).collect();
        let group_by = (!items.is_empty()).then_some(GroupBy { elements: keys, declared: Vec::new(), ordinals: false });
        items.extend(aggregates);
        Ok(Select { group_by, ..Select::new(input, items) }.into())
    }
}

fn may_aggregate(expr: &Expr) -> bool {
    let ExprKind::Call(call) = &expr.kind else { return false };
    let Name::Parts(name) = &call.name else { return true };
    let definition = functions::lookup(&name.join(".").to_ascii_lowercase()).map(|function| &function.definition);
    call.over.is_none() && matches!(definition, None | Some(Definition::Aggregate(_) | Definition::Macro(_)))
}

/// Hides what a SELECT did not select from the operators after it.
fn sealed(input: Arc<Relation>) -> Arc<Relation> {
    match &*input {
        Relation::Select(_) => Arc::new(Relation::WithColumns { input, columns: Vec::new(), replace: false }),
        _ => input,
    }
}
