//! Rules that replace an expression by a simpler one of the same type.

pub mod boolean;
pub mod comparisons;
pub mod periods;

use std::mem;

pub use boolean::remove_repeats;
pub use comparisons::is_lossless;

use super::driver::Rule;
use crate::eval;
use crate::plan::{Comparison, Expr};
use crate::types::Type;

/// An expression that fails is left for run time, when a guard may keep it from being computed.
pub const CONSTANT_FOLDING: Rule = Rule::exprs("ConstantFolding", |expr, _| {
    let is_known = |operand: &Expr| matches!(operand, Expr::Literal(_) | Expr::Lambda { .. });
    if matches!(expr, Expr::Lambda { .. }) || !expr.children().into_iter().all(is_known) || !expr.is_constant() {
        return Ok(false);
    }
    Ok(eval::constant(expr).map(|value| *expr = Expr::Literal(value)).is_ok())
});

pub const NULL_PROPAGATION: Rule = Rule::exprs("NullPropagation", |expr, _| {
    let is_always_null = match &*expr {
        Expr::Call { function, args } => function.null_in_null_out && args.iter().any(is_null),
        Expr::Compare { op, left, right } => *op != Comparison::NullSafeEq && (is_null(left) || is_null(right)),
        Expr::InList { value, list } => is_null(value) && !list.is_empty(),
        _ => false,
    };
    if is_always_null {
        *expr = Expr::null(expr.ty().clone());
    }
    Ok(is_always_null)
});

/// Drops a cast to the same type, and one that only widens an integer or a decimal for a cast to another.
pub const SIMPLIFY_CASTS: Rule = Rule::exprs("SimplifyCasts", |expr, env| {
    let Expr::Cast { input, to, kernel } = expr else { return Ok(false) };
    *expr = match &mut **input {
        // One that may fail checks the length of a CHAR or VARCHAR.
        same if same.ty() == to && !kernel.may_fail => same.take(),
        Expr::Cast { input: narrow, to: wide, kernel: widen }
            if ([narrow.ty(), wide, to].iter().all(|ty| ty.is_integer())
                || [narrow.ty(), wide, to].iter().all(|ty| matches!(ty, Type::Decimal(..)))
                    && is_lossless(narrow.ty(), wide))
                && !widen.may_fail
                && [&*widen.name, &*kernel.name] == ["cast"; 2] =>
        {
            crate::analyzer::bind::cast(narrow.take(), to, env.context)?
        }
        _ => return Ok(false),
    };
    Ok(true)
});

/// `a || b || c` copies each part once.
pub const COMBINE_CONCATS: Rule = Rule::exprs("CombineConcats", |expr, env| {
    let is_concat = |expr: &Expr| matches!(expr, Expr::Call { function, .. } if &*function.name == "concat" && function.ty == Type::String);
    if !is_concat(expr) || !expr.children().into_iter().any(is_concat) {
        return Ok(false);
    }
    let parts = |arg: &mut Expr| match is_concat(arg) {
        true => arg.children_mut().into_iter().map(Expr::take).collect(),
        false => vec![arg.take()],
    };
    *expr = crate::analyzer::bind::scalar(
        "concat",
        expr.children_mut().into_iter().flat_map(parts).collect(),
        env.context,
    )?;
    Ok(true)
});

/// Drops the branches of CASE and the operands of COALESCE that cannot be reached or cannot be chosen.
pub const SIMPLIFY_CONDITIONALS: Rule = Rule::exprs("SimplifyConditionals", |expr, _| match expr {
    Expr::Case { branches, otherwise } => {
        let count = branches.len();
        if let Some(certain) = branches.iter().position(|(condition, _)| as_bool(condition) == Some(true)) {
            **otherwise = branches[certain].1.take();
            branches.truncate(certain);
        }
        branches.retain(|(condition, _)| condition.as_literal().is_none());
        let changed = branches.len() < count;
        if branches.is_empty() {
            *expr = otherwise.take();
        }
        Ok(changed)
    }
    Expr::Coalesce(operands) => {
        let (count, ty) = (operands.len(), operands[0].ty().clone());
        operands.retain(|operand| !is_null(operand));
        if let Some(certain) = operands.iter().position(|operand| operand.as_literal().is_some()) {
            operands.truncate(certain + 1);
        }
        if operands.len() > 1 {
            return Ok(operands.len() < count);
        }
        *expr = mem::take(operands).pop().unwrap_or_else(|| Expr::null(ty));
        Ok(true)
    }
    _ => Ok(false),
});

pub fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(|value| value.is_null())
}

pub fn as_bool(expr: &Expr) -> Option<bool> {
    expr.as_literal()?.as_bool()
}
