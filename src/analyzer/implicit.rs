//! Calls that add a column to the input of the clause that they stand in: `window`, `session_window` and
//! `input_file_name`. The column is hidden, under a name that only the call looks for.

use super::arguments::Signature;
use super::bind;
use super::equivalence::equivalent;
use super::resolver::{Resolved, Resolver};
use super::scope::Entry;
use super::sort::ordinal;
use crate::error::{Error, Result, bail};
use crate::functions;
use crate::plan::unresolved::{self as ast, ExprKind};
use crate::plan::{
    Column, Comparison, Expr, Frame, FrameBound, Generate, Named, Plan, SortKey, Window, WindowCall, WindowFunction,
};
use crate::types::Type;

pub(super) const TIME_WINDOWS: &[&str] = &["window", "session_window"];

impl Resolver<'_> {
    /// Adds to `input` the columns that the calls in `exprs` and in the grouping `keys` stand for.
    pub fn add_implicit_columns(
        &mut self,
        input: &mut Resolved,
        exprs: &[&ast::Expr],
        keys: &[&ast::Expr],
    ) -> Result<()> {
        let (mut calls, mut pending) = (Vec::new(), [exprs, keys].concat());
        while let Some(expr) = pending.pop() {
            if let ExprKind::Call(call) = &expr.kind
                && (call.name.is_any(TIME_WINDOWS) || call.name.is_any(&["input_file_name"]))
            {
                calls.push((&**call, expr.span));
            }
            pending.extend(expr.children());
        }
        let (windows, files): (Vec<_>, Vec<_>) =
            calls.into_iter().partition(|(call, _)| call.name.is_any(TIME_WINDOWS));
        let mut added = Vec::new();
        if let Some((_, span)) = files.first() {
            let column = self.ids.column("input_file_name()", Type::String);
            self.name_files(&mut input.plan, &column).map_err(|error| error.at(*span))?;
            added.push(column);
        }
        if let Some((_, span)) = windows.first() {
            let calls: Vec<&ast::Call> = windows.iter().map(|(call, _)| *call).collect();
            added.push(self.time_window(input, &calls, keys).map_err(|error| error.at(*span))?);
        }
        if !added.is_empty() {
            let added = added.into_iter().map(|column| Entry { hidden: true, ..column.into() }).collect();
            let beneath = input.scope.beneath.take();
            input.scope = input.scope.beside(&added);
            input.scope.beneath = beneath;
        }
        Ok(())
    }

    /// The column that [`Resolver::add_implicit_columns`] added for the function `name`.
    pub fn implicit_column(&self, name: &str) -> Option<Column> {
        let scope = &self.block().scope;
        let &position = scope.positions(&format!("{}()", name.to_lowercase())).last()?;
        Some(&scope.entries()[position]).filter(|entry| entry.hidden).map(|entry| entry.column.clone())
    }

    /// Makes `plan` output `column` with the file that each row came from, or the empty string.
    fn name_files(&mut self, plan: &mut Plan, column: &Column) -> Result<()> {
        if self.open_stub(plan) {
            return self.name_files(plan, column);
        }
        match plan {
            Plan::Scan(scan) if let Some(field) = scan.table.file_name_field() => {
                match scan.columns.iter().find(|(position, _)| *position == field) {
                    Some((_, earlier)) => {
                        let expr = earlier.clone().into();
                        extend(plan, Named { column: column.clone(), expr });
                    }
                    None => scan.columns.push((field, column.clone())),
                }
            }
            Plan::Project(project) => {
                project.columns.push(column.clone().into());
                self.name_files(&mut project.input, column)?;
            }
            Plan::Filter(_) | Plan::Generate(_) | Plan::Hint(_) | Plan::With(_) => {
                plan.inputs_mut().pop().map_or(Ok(()), |input| self.name_files(input, column))?;
            }
            Plan::Scan(_) | Plan::Values(_) | Plan::Aggregate(_) => {
                extend(plan, Named { column: column.clone(), expr: Expr::literal("") })
            }
            _ => return Err(Error::unsupported("`input_file_name` above a join, union, sort, limit, window or CTE")),
        }
        Ok(())
    }

    fn time_window(&mut self, input: &mut Resolved, calls: &[&ast::Call], keys: &[&ast::Expr]) -> Result<Column> {
        let name = calls[0].name.to_string().to_lowercase();
        let signature = Signature::parse(functions::lookup(&name).map_or("", |function| function.params));
        let resolve =
            |resolver: &mut Self| calls.iter().map(|call| resolver.argument_values(&name, &signature, call)).collect();
        let mut all: Vec<Vec<Expr>> = self.over(&input.scope, "a time window", resolve)?;
        let args = all.swap_remove(0);
        let is_same =
            |other: &Vec<Expr>| other.len() == args.len() && other.iter().zip(&args).all(|(a, b)| equivalent(a, b));
        if !all.iter().all(is_same) || !calls.iter().all(|call| call.name.is_any(&[&name])) {
            return Err(Error::unsupported("more than one time window in a query block"));
        }
        if name == "session_window" {
            return self.session_window(input, args, keys);
        }
        let (function, args) = bind::generator("time_windows", args, &self.context)?;
        let column = self.ids.column("window()", function.fields[0].ty.clone());
        let below = Box::new(input.plan.take());
        input.plan =
            Plan::Generate(Generate { input: below, function, args, columns: vec![column.clone()], outer: false });
        Ok(column)
    }

    /// In order of time within a group, a session starts at each row that comes after all earlier rows' gaps.
    fn session_window(&mut self, input: &mut Resolved, mut args: Vec<Expr>, keys: &[&ast::Expr]) -> Result<Column> {
        let is_session =
            |key: &ast::Expr| matches!(&key.kind, ExprKind::Call(call) if call.name.is_any(&["session_window"]));
        if !keys.iter().any(|key| is_session(key)) || keys.iter().any(|key| ordinal(key).is_some()) {
            bail!(UNSUPPORTED_FEATURE, "`session_window` is not supported outside GROUP BY, or beside a position");
        }
        let others = keys.iter().copied().filter(|key| !is_session(key));
        let mut partition = self.over(&input.scope, "GROUP BY", |resolver| resolver.exprs(others))?;
        let (mut time, mut gap) = (args[0].take(), args[1].take());
        if *time.ty() != Type::TimestampNtz {
            time = self.cast(time, &Type::Timestamp)?;
        }
        if gap.ty().is_string() {
            gap = self.cast(gap, &Type::CalendarInterval)?;
        }
        let until = self.scalar("+", vec![time.clone(), gap])?;
        let mut plan = input.plan.take().filter(vec![self.compare(Comparison::Gt, until.clone(), time.clone())?]);
        let by_time = vec![SortKey { expr: time.clone(), descending: false, nulls_first: true }];
        let mut latest = |value: Expr, partition: &[Expr], order: &[SortKey], end: FrameBound| -> Result<Expr> {
            let column = self.ids.column("latest", value.ty().clone());
            let function = WindowFunction::Aggregate(bind::aggregate("max", vec![value], &self.context)?);
            let expr = WindowCall { function, frame: Frame { start: FrameBound::Unbounded, end } };
            let functions = vec![Named { column: column.clone(), expr }];
            plan = Plan::Window(Window {
                input: Box::new(plan.take()),
                functions,
                ..super::window::unattached(partition.to_vec(), order.to_vec())
            });
            Ok(column.into())
        };
        let reach = latest(until.clone(), &partition, &by_time, FrameBound::Rows(-1))?;
        let continues = vec![(time.clone().compare(Comparison::LtEq, reach), Expr::null(time.ty().clone()))];
        let start = latest(
            Expr::Case { branches: continues, otherwise: Box::new(time) },
            &partition,
            &by_time,
            FrameBound::Peers,
        )?;
        partition.push(start.clone());
        let end = latest(until, &partition, &[], FrameBound::Unbounded)?;
        let span = self.scalar("named_struct", vec![Expr::literal("start"), start, Expr::literal("end"), end])?;
        let span = self.define("session_window()", span);
        let column = span.column.clone();
        extend(&mut plan, span);
        input.plan = plan;
        Ok(column)
    }
}

fn extend(plan: &mut Plan, column: Named) {
    let columns = plan.output().into_iter().map(Named::from).chain([column]).collect();
    *plan = plan.take().project(columns);
}
