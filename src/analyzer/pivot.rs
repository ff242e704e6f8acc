//! PIVOT and UNPIVOT.

use hashbrown::HashSet;

use super::bind::{self, shown};
use super::grouping::Grouping;
use super::naming::column_name;
use super::relation::projected_to;
use super::resolver::{Block, Clause, Resolved, Resolver, Role};
use super::scope::{Entry, Scope, distinct};
use super::select::Clauses;
use super::star::Expansion;
use crate::error::{Result, bail, error};
use crate::functions;
use crate::plan::unresolved::{self as ast, ExprKind};
use crate::plan::{Column, Comparison, Expand, Expr, Named, Plan};
use crate::types::{Scalar, Type};

/// What the first of a pivot's two aggregations tells the second.
struct Cells {
    /// Each value of the pivot column, with its name.
    values: Vec<(String, Scalar)>,
    /// What each aggregate gives where no row has a value.
    absent: Vec<Option<Scalar>>,
}

impl Resolver<'_> {
    /// Aggregates by the keys and the pivot column, and then spreads those few rows over the new columns.
    pub fn pivot(&mut self, pivot: &ast::Pivot) -> Result<Resolved> {
        let input = self.relation(&pivot.input)?;
        let block = Block { allows_aggregates: true, ..Block::new(input.scope.clone(), Clause::Other("PIVOT")) };
        let ((grouping, cells), block) = self.within(block, |resolver| resolver.pivot_items(pivot))?;
        let Resolved { plan, scope } =
            self.build_block(input, block, Clauses { grouping: Some(grouping), ..Clauses::default() })?;
        let (results, rest) = scope.entries().split_at(pivot.aggregates.len());
        let (column, mut entries) = (&rest[0].column, rest[1..].to_vec());
        let keys = distinct(entries.iter().map(|entry| entry.column.clone())).map(Named::from).collect();
        let (mut aggregates, mut computed) = (Vec::new(), Vec::new());
        for (label, value) in cells.values {
            let filter = Expr::from(column.clone()).compare(Comparison::NullSafeEq, Expr::Literal(value));
            for (Entry { column: result, .. }, absent) in results.iter().zip(&cells.absent) {
                let name = if results.len() == 1 { label.clone() } else { format!("{label}_{}", result.name) };
                let mut pick = bind::aggregate("first", vec![result.clone().into()], &self.context)?;
                pick.filter = Some(filter.clone());
                let mut cell = self.ids.column(&name, result.ty.clone());
                aggregates.push(Named { column: cell.clone(), expr: pick });
                if let Some(absent) = absent {
                    let filled = self.define(&name, Expr::Coalesce(vec![cell.into(), Expr::Literal(absent.clone())]));
                    cell = filled.column.clone();
                    computed.push(filled);
                }
                entries.push(cell.into());
            }
        }
        projected_to(plan.aggregate(keys, aggregates), entries, computed)
    }

    /// Makes the items of the first aggregation: the aggregates, the pivot column and the keys.
    fn pivot_items(&mut self, pivot: &ast::Pivot) -> Result<(Grouping, Cells)> {
        let mut absent = Vec::new();
        for aggregate in &pivot.aggregates {
            let expr = self.expr(aggregate)?;
            if !self.uses(&expr, Role::Aggregate) {
                return Err(error!(NON_AGGREGATE_PIVOT_EXPRESSION, "PIVOT needs an aggregate here").at(aggregate.span));
            }
            let call = self.block().aggregates.iter().find(|call| Some(&call.column) == expr.as_column());
            let empty = call.map(|call| call.expr.function.empty_result()).transpose()?;
            absent.push(empty.map(|array| Scalar::at(expr.ty().clone(), &array, 0)).filter(|value| !value.is_null()));
            self.add_unaliased(Expansion { expr, name: column_name(aggregate), qualifier: Default::default() });
        }
        // Spark gives NULL, even for a count, as long as all results are numbers or truth values.
        if self
            .block()
            .items
            .entries
            .iter()
            .all(|entry| entry.column.ty.is_numeric() || entry.column.ty == Type::Boolean)
        {
            absent.fill(None);
        }
        self.block_mut().allows_aggregates = false;
        let column = self.expr(&pivot.column)?;
        if !column.ty().is_orderable() {
            return Err(error!(INCOMPARABLE_PIVOT_COLUMN, "values of {} cannot be pivoted", shown(column.ty()))
                .at(pivot.column.span));
        }
        let values =
            pivot.values.iter().map(|value| self.pivot_value(value, column.ty()).map_err(|error| error.at(value.span)));
        let values = values.collect::<Result<_>>()?;
        let block = self.block();
        let exprs = block.aggregates.iter().flat_map(|call| call.expr.exprs()).chain([&column]);
        let used: HashSet<Column> = exprs.flat_map(Expr::columns).collect();
        let mut keys =
            vec![Expansion { expr: column, name: column_name(&pivot.column), qualifier: Default::default() }];
        match &pivot.keys {
            None => {
                keys.extend(block.scope.visible().filter(|entry| !used.contains(&entry.column)).map(Expansion::from))
            }
            Some(written) => {
                for key in written {
                    keys.push(Expansion {
                        expr: self.expr(key)?,
                        name: column_name(key),
                        qualifier: Default::default(),
                    });
                }
            }
        }
        let mut grouping = Grouping::default();
        for key in keys {
            grouping.add(key.expr.clone())?;
            self.add_unaliased(key);
        }
        self.block_mut().items.complete();
        Ok((grouping, Cells { values, absent }))
    }

    fn pivot_value(&mut self, written: &ast::Expr, ty: &Type) -> Result<(String, Scalar)> {
        let expr = self.expr(written)?;
        if !expr.is_constant() {
            bail!(NON_LITERAL_PIVOT_VALUES, "the values of PIVOT must be constants");
        }
        let (value, config) = (crate::eval::constant(&expr)?, &self.context.config);
        let label = match &written.kind {
            ExprKind::Alias { names, .. } => names.concat(),
            _ => functions::cast::scalar(&value, &Type::String, config)?.as_str().unwrap_or("null").to_owned(),
        };
        let cast = functions::cast::scalar(&value, ty, config);
        Ok((label, cast.map_err(|error| error!(PIVOT_VALUE_DATA_TYPE_MISMATCH, "{}", error.message()))?))
    }

    pub fn unpivot(&mut self, unpivot: &ast::Unpivot) -> Result<Resolved> {
        let input = self.relation(&unpivot.input)?;
        let width = unpivot.value_columns.len();
        if unpivot.sources.is_empty() || unpivot.sources.iter().any(|(columns, _)| columns.len() != width) {
            bail!(UNPIVOT_VALUE_SIZE_MISMATCH, "each entry of UNPIVOT must have {width} columns");
        }
        let resolve =
            |resolver: &mut Self| unpivot.sources.iter().map(|(columns, _)| resolver.exprs(columns)).collect();
        let mut sources: Vec<Vec<Expr>> = self.over(&input.scope, "UNPIVOT", resolve)?;
        let used: HashSet<Column> = sources.iter().flatten().flat_map(Expr::columns).collect();
        let kept: Vec<&Entry> = input.scope.visible().filter(|entry| !used.contains(&entry.column)).collect();
        let mut entries: Vec<Entry> =
            kept.iter().map(|&entry| Entry { column: self.like(&entry.column), ..entry.clone() }).collect();
        entries.push(self.ids.column(&unpivot.name_column, Type::String).into());
        let mut present = Vec::new();
        for (index, name) in unpivot.value_columns.iter().enumerate() {
            let has_text = sources.iter().any(|source| source[index].ty().is_string());
            let ty = bind::unify(sources.iter_mut().map(|source| &mut source[index]), "", &self.context).ok();
            let Some(ty) = ty.filter(|ty| ty.is_string() || !has_text) else {
                bail!(UNPIVOT_VALUE_DATA_TYPE_MISMATCH, "the columns that make `{name}` have no common type");
            };
            let column = self.ids.column(name, ty);
            present.push(Expr::IsNull(Box::new(column.clone().into())).negated());
            entries.push(column.into());
        }
        let projection = |((written, label), values): (&(Vec<ast::Expr>, Option<String>), Vec<Expr>)| {
            let label = label.clone().unwrap_or_else(|| written.iter().map(column_name).collect::<Vec<_>>().join("_"));
            kept.iter().map(|entry| entry.column.clone().into()).chain([Expr::literal(label)]).chain(values).collect()
        };
        let projections = unpivot.sources.iter().zip(sources).map(projection).collect();
        let scope: Scope = entries.into_iter().collect();
        let plan = Plan::Expand(Expand { input: Box::new(input.plan), columns: scope.columns(), projections });
        let any_present = if present.len() == 1 { present } else { vec![Expr::Or(present)] };
        Ok(Resolved { plan: if unpivot.include_nulls { plan } else { plan.filter(any_present) }, scope })
    }
}
