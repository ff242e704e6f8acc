//! Window calls and their frames. Each call is handed to its block, and leaves a column in its place.

use super::arguments::Signature;
use super::bind::{self, shown};
use super::naming::column_name;
use super::resolver::{Block, Clause, Resolver, Role};
use super::scope::same_name;
use crate::error::{Result, bail, error};
use crate::functions::{self, Call, Function, WindowKernel};
use crate::plan::unresolved as ast;
use crate::plan::{Column, Expr, Frame, FrameBound, Named, Plan, SortKey, Window, WindowCall, WindowFunction};
use crate::types::{IntervalField, Scalar, Type};

/// A resolved OVER clause.
#[derive(Clone)]
pub(super) struct Over {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    frame: Option<Frame>,
}

impl Over {
    /// Whether each row's frame is its whole partition, in no order.
    pub fn is_whole(&self) -> bool {
        let is_unbounded = |frame: &Frame| frame.start == FrameBound::Unbounded && frame.end == FrameBound::Unbounded;
        self.order.is_empty() && self.frame.as_ref().is_none_or(is_unbounded)
    }
}

impl Resolver<'_> {
    pub fn window_call(
        &mut self,
        (name, function): (&str, &Function),
        bind: fn(&mut Call) -> Result<WindowKernel>,
        call: &ast::Call,
        whole: &ast::Expr,
    ) -> Result<Expr> {
        let Some(spec) = &call.over else {
            bail!(WINDOW_FUNCTION_WITHOUT_OVER_CLAUSE, "`{name}` needs an OVER clause")
        };
        if call.distinct || call.filter.is_some() || !call.within_group.is_empty() {
            bail!(INVALID_SQL_SYNTAX, "`{name}` cannot take DISTINCT, FILTER or WITHIN GROUP");
        }
        let over = self.window_spec(spec)?;
        let (function, args) = self.inside(Role::Window, |resolver| {
            let arguments = resolver.arguments(name, &Signature::parse(function.params), call)?;
            resolver.bind((name, function.names[0]), bind, arguments, call)
        })?;
        if function.needs_order && over.order.is_empty() {
            bail!(WINDOW_FUNCTION_FRAME_NOT_ORDERED, "the window of `{name}` needs an ORDER BY");
        }
        // Those that read another row by its offset take no frame, and those that rank take the one that they imply.
        let own_end = if name == "cume_dist" { FrameBound::Peers } else { FrameBound::Rows(0) };
        let is_own = |frame: &Frame| {
            !matches!(name, "lead" | "lag") && frame.start == FrameBound::Unbounded && frame.end == own_end
        };
        if !function.uses_frame && !over.frame.as_ref().is_none_or(is_own) {
            bail!(WINDOW_FUNCTION_AND_FRAME_MISMATCH, "`{name}` cannot take this frame");
        }
        self.add_window(WindowFunction::Builtin { function, args }, over, &column_name(whole))
    }

    pub fn add_window(
        &mut self,
        function: WindowFunction,
        Over { partition, order, frame }: Over,
        name: &str,
    ) -> Result<Expr> {
        match self.block().clause {
            Clause::Select | Clause::Qualify | Clause::OrderBy => {}
            clause => bail!(WINDOW_FUNCTION_NOT_ALLOWED_IN_CLAUSE, "{} cannot hold a window function", clause.name()),
        }
        let ty = match &function {
            WindowFunction::Aggregate(call) => call.function.ty.clone(),
            WindowFunction::Builtin { function, .. } => function.ty.clone(),
        };
        let end = if order.is_empty() { FrameBound::Unbounded } else { FrameBound::Peers };
        let call = WindowCall { function, frame: frame.unwrap_or(Frame { start: FrameBound::Unbounded, end }) };
        let exprs = || call.exprs().into_iter().chain(&partition).chain(order.iter().map(|key| &key.expr));
        self.refuse_lambda_parameters(&exprs().flat_map(Expr::columns).collect::<Vec<Column>>())?;
        let runs_last = exprs().any(|expr| self.uses(expr, Role::Window) || !expr.is_deterministic());
        let column = self.ids.column(name, ty);
        self.roles.insert(column.id, Role::Window);
        let Block { windows, window_columns, .. } = self.block_mut();
        let same =
            windows.iter().position(|window| !runs_last && window.partition == partition && window.order == order);
        let position = same.unwrap_or_else(|| {
            windows.push(unattached(partition, order));
            windows.len() - 1
        });
        let first = window_columns.entry((position, call.clone())).or_insert_with(|| column.clone());
        if first.id != column.id && first.ty == column.ty {
            return Ok(first.clone().into());
        }
        windows[position].functions.push(Named { column: column.clone(), expr: call });
        Ok(column.into())
    }

    pub fn window_spec(&mut self, spec: &ast::WindowSpec) -> Result<Over> {
        let windows = &self.text.named_windows;
        let mut spec = spec;
        for step in 0.. {
            let Some(name) = &spec.name else { break };
            let named = windows.iter().rfind(|(window, _)| same_name(window, name)).filter(|_| step < windows.len());
            spec =
                &named.ok_or_else(|| error!(MISSING_WINDOW_SPECIFICATION, "the WINDOW clause defines no `{name}`"))?.1;
        }
        let spec = spec.clone();
        self.inside(Role::Window, |resolver| {
            let partition = resolver.exprs(&spec.partition)?;
            partition.iter().try_for_each(|key| bind::require_equality(key.ty()))?;
            let order = spec.order.iter().map(|key| resolver.sort_key(key)).collect::<Result<Vec<_>>>()?;
            let frame = spec.frame.as_ref().map(|frame| resolver.frame(frame, &order)).transpose()?;
            Ok(Over { partition, order, frame })
        })
    }

    fn frame(&mut self, frame: &ast::Frame, order: &[SortKey]) -> Result<Frame> {
        use ast::FrameBound::{UnboundedFollowing, UnboundedPreceding};
        if matches!(frame.start, UnboundedFollowing) || matches!(frame.end, UnboundedPreceding) {
            bail!(DATATYPE_MISMATCH, "a frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING");
        }
        let ((start, from), (end, to)) =
            (self.frame_bound(&frame.start, frame, order)?, self.frame_bound(&frame.end, frame, order)?);
        if from.zip(to).is_some_and(|(from, to)| from > to) {
            bail!(DATATYPE_MISMATCH, "the frame starts after its end");
        }
        if frame.is_range && order.is_empty() && (start != FrameBound::Unbounded || end != FrameBound::Unbounded) {
            bail!(DATATYPE_MISMATCH, "a RANGE frame needs an ORDER BY");
        }
        Ok(Frame { start, end })
    }

    /// A bound, and its signed distance from the current row if it has an offset that is a number of some unit.
    fn frame_bound(
        &mut self,
        bound: &ast::FrameBound,
        frame: &ast::Frame,
        order: &[SortKey],
    ) -> Result<(FrameBound, Option<f64>)> {
        let (written, is_before) = match bound {
            ast::FrameBound::Preceding(offset) => (offset, true),
            ast::FrameBound::Following(offset) => (offset, false),
            ast::FrameBound::CurrentRow if frame.is_range => return Ok((FrameBound::Peers, None)),
            ast::FrameBound::CurrentRow => return Ok((FrameBound::Rows(0), None)),
            _ => return Ok((FrameBound::Unbounded, None)),
        };
        let offset = self.constant(written)?;
        let sign = if is_before { -1 } else { 1 };
        let distance =
            offset.as_f64().or(offset.stored_integer().map(|units| units as f64)).map(|size| size * sign as f64);
        let bound = match offset.as_i64() {
            _ if offset.is_null() => Err(error!(DATATYPE_MISMATCH, "the offset of a frame cannot be NULL")),
            _ if frame.is_range => self.range_bound(offset, is_before, order),
            Some(rows) if i32::try_from(rows).is_ok() => Ok(FrameBound::Rows(rows * sign)),
            _ => Err(error!(DATATYPE_MISMATCH, "the offset of a ROWS frame must be an INT")),
        };
        Ok((bound.map_err(|error| error.at(written.span))?, distance))
    }

    fn range_bound(&self, offset: Scalar, is_before: bool, order: &[SortKey]) -> Result<FrameBound> {
        let [SortKey { expr: key, descending, .. }] = order else {
            bail!(DATATYPE_MISMATCH, "a RANGE frame with an offset needs an ORDER BY of exactly one key");
        };
        let mut key = key.clone();
        let offset = match (key.ty(), offset.ty()) {
            (Type::Date, Type::Int | Type::YearMonth(..) | Type::DayTime(IntervalField::Day, IntervalField::Day))
            | (
                Type::Timestamp | Type::TimestampNtz,
                Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval,
            )
            | (Type::YearMonth(..), Type::YearMonth(..))
            | (Type::DayTime(..) | Type::Time(_), Type::DayTime(..)) => offset,
            (ty, other) if ty.is_numeric() && (other.is_numeric() || other.is_string()) => {
                functions::cast::scalar(&offset, ty, &self.context.config)?
            }
            (ty, other) => {
                bail!(DATATYPE_MISMATCH, "a RANGE frame over {} cannot have an offset of {}", shown(ty), shown(other))
            }
        };
        if key.ty().is_integer() {
            // So that the limit cannot overflow at the ends of a narrow type.
            key = self.cast(key, &Type::BigInt)?;
        }
        let limit =
            self.scalar(if is_before == *descending { "+" } else { "-" }, vec![key.clone(), Expr::Literal(offset)])?;
        Ok(FrameBound::Range { key: self.cast(key, limit.ty())?, limit })
    }
}

/// A window node that has no input or functions yet.
pub(super) fn unattached(partition: Vec<Expr>, order: Vec<SortKey>) -> Window {
    Window { input: Box::new(Plan::one_row()), partition, order, functions: Vec::new() }
}
