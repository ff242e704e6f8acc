//! Which casts Spark inserts by itself, in ANSI mode.

use crate::types::Type;

/// Whether an argument of type `from` is accepted for a parameter of type `to`.
pub fn casts_implicitly(from: &Type, to: &Type) -> bool {
    from == to
}

/// The least type that holds all of `types`: that of a CASE, a UNION column or `array(…)`. VOID for no types.
pub fn common_type(types: &[Type]) -> Option<Type> {
    types.iter().all(|ty| *ty == types[0]).then(|| types.first().cloned().unwrap_or(Type::Null))
}

/// The type in which `=` and `<` compare two operands. Each has its value beside it if it is written as a literal.
pub fn comparison_type(
    left: (&Type, Option<&crate::types::Scalar>),
    right: (&Type, Option<&crate::types::Scalar>),
) -> Option<Type> {
    common_type(&[left.0.clone(), right.0.clone()])
}

/// Whether INSERT may put a value of type `from` in a column of type `to`.
pub fn assignable(from: &Type, to: &Type) -> bool {
    from == to
}
