//! Brings comparisons into the form that scans and estimates know: a bare column against constants.

use std::mem;

use hashbrown::HashMap;

use super::{is_null, remove_repeats};
use crate::config::Config;
use crate::functions::{cast, coercion};
use crate::optimizer::columns::any_of;
use crate::optimizer::driver::Rule;
use crate::plan::{ColumnId, Comparison, Expr};
use crate::types::{Scalar, Type};

/// Puts a literal on the right, and turns `x <=> NULL` into `x IS NULL`.
pub const SIMPLIFY_COMPARISONS: Rule = Rule::exprs("SimplifyComparisons", |expr, _| {
    let Expr::Compare { op, left, right } = expr else { return Ok(false) };
    let swap = left.as_literal().is_some() && right.as_literal().is_none();
    if swap {
        mem::swap(left, right);
        *op = op.flipped();
    }
    if *op == Comparison::NullSafeEq && is_null(right) {
        *expr = Expr::IsNull(Box::new(left.take()));
        return Ok(true);
    }
    Ok(swap)
});

/// `CAST(x AS BIGINT) < 5L` is `x < 5`, if the cast loses nothing and the narrower type holds the constant exactly.
pub const UNWRAP_CAST_IN_COMPARISON: Rule = Rule::exprs("UnwrapCastInComparison", |expr, env| {
    let (value, constants) = match expr {
        Expr::Compare { left, right, .. } => (left, std::slice::from_mut(&mut **right)),
        Expr::InList { value, list } => (value, &mut list[..]),
        _ => return Ok(false),
    };
    let Expr::Cast { input, to, .. } = &mut **value else { return Ok(false) };
    if !is_lossless(input.ty(), to) {
        return Ok(false);
    }
    let narrow = |constant: &Expr| narrowed(constant.as_literal()?, input.ty(), &env.context.config);
    let Some(narrow) = constants.iter().map(narrow).collect::<Option<Vec<Scalar>>>() else { return Ok(false) };
    constants.iter_mut().zip(narrow).for_each(|(constant, narrow)| *constant = Expr::Literal(narrow));
    **value = input.take();
    Ok(true)
});

/// Whether a cast keeps all values apart and in order.
pub fn is_lossless(from: &Type, to: &Type) -> bool {
    match (coercion::precision_and_scale(from), coercion::precision_and_scale(to)) {
        (Some(_), Some(_)) if to.is_integer() && !from.is_integer() => false,
        (Some((from_digits, from_scale)), Some((digits, scale))) => {
            scale >= from_scale && digits - scale >= from_digits - from_scale
        }
        (Some((digits, _)), None) => *to == Type::Double && digits <= 15,
        _ => matches!((from, to), (Type::Float, Type::Double)),
    }
}

fn narrowed(constant: &Scalar, to: &Type, config: &Config) -> Option<Scalar> {
    let narrow = cast::scalar(constant, to, config).ok()?;
    (cast::scalar(&narrow, constant.ty(), config).ok()? == *constant).then_some(narrow)
}

/// Gathers `x = 1 OR x = 2` into one list, drops repeated items, and turns a list of one into `=`.
pub const OPTIMIZE_IN: Rule = Rule::exprs("OptimizeIn", |expr, _| match expr {
    Expr::InList { value, list } => {
        let count = list.len();
        remove_repeats(list);
        if let [item] = &mut list[..] {
            *expr = value.take().compare(Comparison::Eq, item.take());
            return Ok(true);
        }
        Ok(list.len() < count)
    }
    Expr::Or(operands) => {
        let count = operands.len();
        gather_lists(operands);
        if operands.len() == count {
            return Ok(false);
        }
        *expr = any_of(mem::take(operands));
        Ok(true)
    }
    _ => Ok(false),
});

fn gather_lists(operands: &mut Vec<Expr>) {
    let mut positions = HashMap::new();
    for operand in mem::take(operands) {
        let Some(column) = tested_column(&operand) else {
            operands.push(operand);
            continue;
        };
        let position = *positions.entry(column).or_insert(operands.len());
        if position == operands.len() {
            operands.push(operand);
        } else {
            let (value, mut list) = into_list(operands[position].take());
            list.extend(into_list(operand).1);
            operands[position] = Expr::InList { value, list };
        }
    }
}

/// The column that a predicate looks for among constants.
fn tested_column(predicate: &Expr) -> Option<ColumnId> {
    let value = match predicate {
        Expr::Compare { op: Comparison::Eq, left, right } if right.as_literal().is_some() => left,
        Expr::InList { value, list } if list.iter().all(|item| item.as_literal().is_some()) => value,
        _ => return None,
    };
    value.as_column().filter(|column| !column.ty.is_nested()).map(|column| column.id)
}

fn into_list(predicate: Expr) -> (Box<Expr>, Vec<Expr>) {
    match predicate {
        Expr::Compare { left, right, .. } => (left, vec![*right]),
        Expr::InList { value, list } => (value, list),
        _ => unreachable!("only these test a column"),
    }
}
