//! UNION, INTERSECT, EXCEPT and DISTINCT.

use std::sync::Arc;

use hashbrown::HashMap;

use super::bind::{self, shown};
use super::expr::with_field_names;
use super::resolver::{Resolved, Resolver};
use super::scope::{Entry, Scope, distinct, repeated};
use crate::error::{Error, Result, bail};
use crate::functions::coercion;
use crate::plan::unresolved::{Relation, SetOperator};
use crate::plan::{Branch, Column, Comparison, Expr, Generate, JoinKind, Named, Plan, Union};
use crate::types::Type;

impl Resolver<'_> {
    pub fn set_operation(
        &mut self,
        op: SetOperator,
        all: bool,
        by_name: bool,
        inputs: &[Arc<Relation>],
    ) -> Result<Resolved> {
        let inputs = inputs.iter().map(|input| self.relation(input)).collect::<Result<_>>()?;
        self.combine(op, all, by_name, inputs)
    }

    pub fn combine(&self, op: SetOperator, all: bool, by_name: bool, inputs: Vec<Resolved>) -> Result<Resolved> {
        let first: Vec<Entry> = inputs.first().into_iter().flat_map(|input| input.scope.visible()).cloned().collect();
        let branches = inputs.into_iter().map(|input| line_up(input, &first, by_name)).collect::<Result<Vec<_>>>()?;
        let common = |index: usize| {
            let mut types: Vec<Type> = branches.iter().map(|branch| branch.columns[index].ty.clone()).collect();
            // Structs that differ only in the names of their fields take those of the first input.
            let first = types[0].clone();
            types.retain(|ty| *ty == first || with_field_names(ty, &first) != first);
            types.dedup();
            coercion::common_type(&types).ok_or_else(|| {
                let types: Vec<String> = types.iter().take(10).map(shown).collect();
                Error::new(
                    "INCOMPATIBLE_COLUMN_TYPE",
                    format!("column {} has no common type: {}", index + 1, types.join(", ")),
                )
            })
        };
        // Where every input repeats a column, so does the result, and its name is not ambiguous.
        let mut earliest = HashMap::new();
        let sources = |index: usize| branches.iter().map(|branch| branch.columns[index].id).collect::<Vec<_>>();
        let originals: Vec<usize> =
            (0..first.len()).map(|index| *earliest.entry(sources(index)).or_insert(index)).collect();
        let types = (0..first.len()).map(common).collect::<Result<Vec<Type>>>()?;
        let branches =
            branches.into_iter().map(|branch| self.cast_branch(branch, &types)).collect::<Result<Vec<_>>>()?;
        let Branch { mut plan, columns } = match op {
            SetOperator::Union => self.union(branches),
            _ if all => self.count_rows(op, branches)?,
            _ => match_rows(op, branches)?,
        };
        if !all {
            plan = self.distinct(plan, columns.clone())?;
        }
        let entry = |(entry, original): (Entry, usize)| Entry {
            column: Column { name: entry.column.name, ..columns[original].clone() },
            ..entry
        };
        Ok(Resolved { plan, scope: first.into_iter().zip(originals).map(entry).collect() })
    }

    fn union(&self, branches: Vec<Branch>) -> Branch {
        let columns: Vec<Column> = branches[0].columns.iter().map(|column| self.like(column)).collect();
        Branch { plan: Plan::Union(Union { branches, columns: columns.clone() }), columns }
    }

    /// INTERSECT ALL and EXCEPT ALL count each row on both sides, and repeat it as often as those counts say.
    fn count_rows(&self, op: SetOperator, branches: Vec<Branch>) -> Result<Branch> {
        let tag = |(side, Branch { plan, mut columns }): (usize, Branch)| {
            let tag = self.define("is_left", Expr::literal(side == 0));
            let passed = distinct(columns.clone()).map(Named::from);
            columns.push(tag.column.clone());
            Branch { plan: plan.project(passed.chain([tag]).collect()), columns }
        };
        let Branch { plan, mut columns } = self.union(branches.into_iter().enumerate().map(tag).collect());
        let is_left = Expr::from(columns.remove(columns.len() - 1));
        require_comparable(&columns)?;
        let mut counts = Vec::new();
        for (name, filter) in [("left_rows", is_left.clone()), ("right_rows", is_left.negated())] {
            let mut count = bind::aggregate("count", Vec::new(), &self.context)?;
            count.filter = Some(filter);
            counts.push(Named { column: self.ids.column(name, Type::BigInt), expr: count });
        }
        let both = counts.iter().map(|count| count.column.clone().into()).collect();
        let times =
            self.cast(self.scalar(if op == SetOperator::Intersect { "least" } else { "-" }, both)?, &Type::Int)?;
        let (function, args) = bind::generator(
            "explode",
            vec![self.scalar("array_repeat", vec![Expr::literal(true), times])?],
            &self.context,
        )?;
        let input = Box::new(plan.aggregate(columns.iter().cloned().map(Named::from).collect(), counts));
        let copies = vec![self.ids.column("copy", Type::Boolean)];
        Ok(Branch { plan: Plan::Generate(Generate { input, function, args, columns: copies, outer: false }), columns })
    }

    pub fn distinct(&self, plan: Plan, columns: Vec<Column>) -> Result<Plan> {
        require_comparable(&columns)?;
        let mut keys: Vec<Named> = distinct(columns).map(Named::from).collect();
        if keys.is_empty() {
            // Without a key there would be a row even for no input.
            keys.push(self.define("key", Expr::literal(true)));
        }
        Ok(plan.aggregate(keys, Vec::new()))
    }

    pub fn cast_branch(&self, branch: Branch, types: &[Type]) -> Result<Branch> {
        if branch.columns.iter().map(|column| &column.ty).eq(types) {
            return Ok(branch);
        }
        let cast = |(column, ty): (Column, &Type)| Ok(self.define(&column.name.clone(), self.cast(column.into(), ty)?));
        let casts = branch.columns.into_iter().zip(types).map(cast).collect::<Result<Vec<Named>>>()?;
        Ok(Branch {
            columns: casts.iter().map(|named| named.column.clone()).collect(),
            plan: branch.plan.project(casts),
        })
    }
}

/// The columns of an input in the order of those of the first.
fn line_up(input: Resolved, first: &[Entry], by_name: bool) -> Result<Branch> {
    let mut branch = input.into_branch();
    if branch.columns.len() != first.len() {
        bail!(NUM_COLUMNS_MISMATCH, "one input has {} columns, and another has {}", first.len(), branch.columns.len());
    }
    if by_name {
        if let Some(name) = repeated(branch.columns.iter().map(|column| &*column.name)) {
            bail!(COLUMN_ALREADY_EXISTS, "an input has two columns `{name}`");
        }
        let own: Scope = branch.columns.into_iter().collect();
        branch.columns =
            first.iter().map(|entry| Ok(own.require(&entry.column.name)?.column.clone())).collect::<Result<_>>()?;
    }
    Ok(branch)
}

/// The rows of the first input that are in each other, or in none.
fn match_rows(op: SetOperator, branches: Vec<Branch>) -> Result<Branch> {
    let kind = if op == SetOperator::Intersect { JoinKind::Semi } else { JoinKind::Anti };
    let join = |left: Branch, right: Branch| {
        let equal =
            |(left, right): (&Column, Column)| Expr::from(left.clone()).compare(Comparison::NullSafeEq, right.into());
        let conditions = left.columns.iter().zip(right.columns).map(equal).collect();
        Branch { plan: left.plan.join(kind.clone(), right.plan, conditions), columns: left.columns }
    };
    branches.into_iter().reduce(join).ok_or_else(|| Error::internal("a set operation has no inputs"))
}

fn require_comparable(columns: &[Column]) -> Result<()> {
    match columns.iter().find(|column| bind::require_equality(&column.ty).is_err()) {
        Some(Column { name, ty, .. }) => {
            Err(Error::unsupported(format!("DISTINCT or a set operation on `{name}`, a {},", shown(ty))))
        }
        None => Ok(()),
    }
}
