//! Builds calls, casts and comparisons from resolved operands.

use std::cell::Cell;

use arrow::compute::SortOptions;

use crate::error::{Error, Result, bail, error};
use crate::functions::{self, Arguments, Call, Context, Definition, Generator, Recipe, coercion};
use crate::plan::unresolved::plain_type;
use crate::plan::{AggregateCall, Bound, Comparison, Expr, WindowFunction, list};
use crate::types::{Scalar, Type};

/// A call of a built-in scalar function. It takes all arguments that have defaults, and no lambdas.
pub fn scalar(name: &str, args: Vec<Expr>, context: &Context) -> Result<Expr> {
    let (name, Definition::Scalar(bind)) = definition(name)? else { return Err(wrong_kind(name)) };
    let (function, args) = Operands::new(args, context).bind(name, name, *bind)?;
    Ok(Expr::Call { function, args })
}

/// A call of a built-in aggregate function; `count` without arguments counts rows.
pub fn aggregate(name: &str, args: Vec<Expr>, context: &Context) -> Result<AggregateCall> {
    let (name, Definition::Aggregate(bind)) = definition(name)? else { return Err(wrong_kind(name)) };
    let (function, args) = Operands::new(args, context).bind(name, name, *bind)?;
    Ok(AggregateCall { function, args, distinct: false, filter: None })
}

/// A call of a function that exists only over a window.
pub fn window(name: &str, args: Vec<Expr>, context: &Context) -> Result<WindowFunction> {
    let (name, Definition::Window(bind)) = definition(name)? else { return Err(wrong_kind(name)) };
    let (function, args) = Operands::new(args, context).bind(name, name, *bind)?;
    Ok(WindowFunction::Builtin { function, args })
}

pub(super) fn generator(name: &str, args: Vec<Expr>, context: &Context) -> Result<(Bound<Generator>, Vec<Expr>)> {
    let (name, Definition::Generator(bind)) = definition(name)? else { return Err(wrong_kind(name)) };
    Operands::new(args, context).bind(name, name, *bind)
}

fn definition(name: &str) -> Result<(&'static str, &'static Definition)> {
    let function = functions::lookup(name).ok_or_else(|| Error::unsupported(format!("the function `{name}`")))?;
    Ok((function.names[0], &function.definition))
}

fn wrong_kind(name: &str) -> Error {
    Error::internal(format!("`{name}` is another kind of function"))
}

/// `CAST(expr AS to)`, or `expr` itself if it has that type. CHAR and VARCHAR check lengths, as for an INSERT.
pub fn cast(expr: Expr, to: &Type, context: &Context) -> Result<Expr> {
    convert(expr, to, false, context)
}

pub(super) fn convert(expr: Expr, to: &Type, null_on_failure: bool, context: &Context) -> Result<Expr> {
    if expr.ty() == to {
        return Ok(expr);
    }
    let plain = plain_type(to);
    if matches!(&expr, Expr::Literal(value) if *value.ty() == Type::Null) {
        return Ok(Expr::null(plain));
    }
    if let Some(text) = expr
        .as_literal()
        .and_then(Scalar::as_str)
        .filter(|_| matches!(to, Type::Date | Type::Timestamp | Type::TimestampNtz))
        && let Some(value) = functions::datetime::special_value(text, to, context)
    {
        return Ok(Expr::Literal(value));
    }
    let recipe = cast_recipe(expr.ty(), to, null_on_failure, context);
    if plain != *to {
        // Its result is no cast's, as it pads or checks a length.
        return Ok(Expr::Call { function: Bound::of(&format!("to {to}"), recipe)?, args: vec![expr] });
    }
    let kernel = Bound::of(if null_on_failure { "try_cast" } else { "cast" }, recipe)?;
    Ok(Expr::Cast { input: Box::new(expr), to: plain, kernel })
}

pub(super) fn cast_recipe(from: &Type, to: &Type, null_on_failure: bool, context: &Context) -> Recipe {
    Recipe::Cast { from: from.clone(), to: to.clone(), null_on_failure, zone: context.config.time_zone.clone() }
}

/// A comparison, with both sides cast to the type in which Spark compares them.
pub fn compare(op: Comparison, left: Expr, right: Expr, context: &Context) -> Result<Expr> {
    let Some(ty) = coercion::comparison_type((left.ty(), left.as_literal()), (right.ty(), right.as_literal())) else {
        bail!(DATATYPE_MISMATCH, "`{op}` cannot compare {} with {}", shown(left.ty()), shown(right.ty()));
    };
    require_order(&ty)?;
    Ok(cast(left, &ty, context)?.compare(op, cast(right, &ty, context)?))
}

/// Casts all of `exprs` to their least common type; `what` names them in the error.
pub(super) fn unify<'a>(exprs: impl IntoIterator<Item = &'a mut Expr>, what: &str, context: &Context) -> Result<Type> {
    let exprs: Vec<&mut Expr> = exprs.into_iter().collect();
    let mut types: Vec<Type> = exprs.iter().map(|expr| expr.ty().clone()).collect();
    types.dedup();
    let Some(common) = coercion::common_type(&types) else {
        let types: Vec<String> = types.iter().take(10).map(shown).collect();
        bail!(DATATYPE_MISMATCH, "{what} have no common type: {}", types.join(", "));
    };
    for expr in exprs.into_iter().filter(|expr| *expr.ty() != common) {
        *expr = cast(expr.take(), &common, context)?;
    }
    Ok(common)
}

pub(super) fn require_order(ty: &Type) -> Result<()> {
    if ty.is_orderable() {
        Ok(())
    } else {
        Err(error!(DATATYPE_MISMATCH, "values of {} cannot be compared or sorted", shown(ty)))
    }
}

pub(super) fn require_equality(ty: &Type) -> Result<()> {
    if ty.contains(&|ty| matches!(ty, Type::Map(..) | Type::Variant)) {
        bail!(DATATYPE_MISMATCH, "values of {} cannot be compared", shown(ty));
    }
    Ok(())
}

/// A type as messages show it.
pub(super) fn shown(ty: &Type) -> String {
    ty.to_string().to_uppercase()
}

/// Resolves the lambda at a position for parameters of some types, given what stands there so far.
pub(super) type LambdaResolver<'a> = &'a mut dyn FnMut(usize, &[Type], Expr) -> Result<Expr>;

/// The arguments and clauses of a call that is being bound.
pub(super) struct Operands<'a> {
    /// A lambda is a NULL until it is bound.
    pub exprs: Vec<Expr>,
    /// The names that the arguments were written with. It may be short, as may `lambda_arities`.
    pub names: Vec<Option<String>>,
    pub lambda_arities: Vec<Option<usize>>,
    pub resolve_lambda: Option<LambdaResolver<'a>>,
    pub ignore_nulls: Option<bool>,
    pub within_group: Vec<SortOptions>,
    pub context: &'a Context,
    /// Whether binding read the name of an argument, which the arguments alone then no longer decide.
    pub reads_names: Cell<bool>,
}

impl<'a> Operands<'a> {
    pub fn new(exprs: Vec<Expr>, context: &'a Context) -> Operands<'a> {
        let (names, lambda_arities, within_group) = Default::default();
        Operands {
            exprs,
            names,
            lambda_arities,
            resolve_lambda: None,
            ignore_nulls: None,
            within_group,
            context,
            reads_names: Cell::new(false),
        }
    }

    /// Runs a function's `bind`. The function was called as `name`, and plans print it as `label`.
    pub fn bind<T>(
        mut self,
        name: &str,
        label: &str,
        bind: fn(&mut Call) -> Result<T>,
    ) -> Result<(Bound<T>, Vec<Expr>)> {
        let (context, ignore_nulls) = (self.context, self.ignore_nulls);
        let within_group = std::mem::take(&mut self.within_group);
        let mut label = label.to_owned();
        if let Some(ignores) = ignore_nulls {
            label += if ignores { " ignore nulls" } else { " respect nulls" };
        }
        for key in &within_group {
            label += if key.descending { " desc" } else { " asc" };
            label += if key.nulls_first == key.descending { " reversed nulls" } else { "" };
        }
        let mut call = Call { name, context, args: &mut self, ignore_nulls, within_group };
        let (implementation, recipe) = Recipe::record(bind, &mut call)?;
        if call.ignore_nulls.is_some() {
            bail!(INVALID_SQL_SYNTAX, "`{name}` does not take IGNORE NULLS or RESPECT NULLS");
        }
        if !call.within_group.is_empty() {
            bail!(INVALID_SQL_SYNTAX, "`{name}` does not take WITHIN GROUP");
        }
        if self.reads_names.get() {
            label += &format!("<{}>", list((0..self.count()).map(|index| self.name(index).unwrap_or_default())));
        }
        let mut arities = self.lambda_arities.iter().zip(&self.exprs);
        if arities.any(|(arity, expr)| arity.is_some() && !matches!(expr, Expr::Lambda { .. })) {
            bail!(INVALID_LAMBDA_FUNCTION_CALL, "`{name}` does not take a lambda there");
        }
        Ok((Bound::with_recipe(&label, implementation, recipe), self.exprs))
    }
}

impl Arguments for Operands<'_> {
    fn count(&self) -> usize {
        self.exprs.len()
    }

    fn ty(&self, index: usize) -> Type {
        self.exprs[index].ty().clone()
    }

    fn constant(&self, index: usize) -> Option<Scalar> {
        let expr = &self.exprs[index];
        let is_value = self.lambda_arity(index).is_none() && !matches!(expr, Expr::Lambda { .. });
        (is_value && expr.is_constant()).then(|| crate::eval::constant(expr).ok())?
    }

    fn is_literal(&self, index: usize) -> bool {
        self.exprs[index].as_literal().is_some()
    }

    fn name(&self, index: usize) -> Option<String> {
        self.reads_names.set(true);
        match self.names.get(index) {
            Some(name) => name.clone(),
            None => self.exprs[index].as_column().map(|column| column.name.to_string()),
        }
    }

    fn cast(&mut self, index: usize, to: &Type) -> Result<()> {
        let expr = match &mut self.exprs[index] {
            Expr::Lambda { body, .. } => body,
            expr => expr,
        };
        *expr = cast(expr.take(), to, self.context)?;
        Ok(())
    }

    fn lambda_arity(&self, index: usize) -> Option<usize> {
        self.lambda_arities.get(index).copied().flatten()
    }

    fn bind_lambda(&mut self, index: usize, parameters: &[Type]) -> Result<Type> {
        let resolve = self.resolve_lambda.as_mut().ok_or_else(|| Error::internal("a lambda outside a query"))?;
        self.exprs[index] = resolve(index, parameters, self.exprs[index].take())?;
        Ok(self.ty(index))
    }
}
