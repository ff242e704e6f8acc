//! `greatest` and `least`.

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::compute::kernels::zip::zip;

use crate::error::Result;
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{Comparison, Vector, compare};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["greatest"],
        params: "first, second, more...",
        doc: "The largest argument, leaving NULLs aside.",
        examples: &[("greatest(3, NULL, 7.5)", "7.5"), ("greatest(1D, double('NaN'))", "NaN")],
        definition: Scalar(|call| extreme(call, Comparison::Gt)),
    },
    Function {
        names: &["least"],
        params: "first, second, more...",
        doc: "The smallest argument, leaving NULLs aside.",
        examples: &[("least('pear', NULL, 'fig')", "fig")],
        definition: Scalar(|call| extreme(call, Comparison::Lt)),
    },
];

/// `beats` holds between a new value and the best so far if the new one replaces it.
fn extreme(call: &mut Call, beats: Comparison) -> Result<Kernel> {
    let text = call.types().iter().position(Type::is_string);
    let ty = call.unify(0..call.count())?;
    if let Some(index) = text.filter(|_| !ty.is_string()) {
        return Err(crate::error::error!(
            DATATYPE_MISMATCH,
            "argument {} of `{}` is a STRING, but others are not",
            index + 1,
            call.name
        ));
    }
    if !ty.is_orderable() {
        return Err(call.mismatch(0, "of a type that has an order"));
    }
    if ty == Type::Null {
        return Ok(Kernel::null(ty));
    }
    let kernel = Kernel::lenient(ty, move |args| {
        let mut best = args.array(0)?;
        for index in 1..args.vectors().len() {
            let next = args.array(index)?;
            let wins = compare(beats, &next.clone().into(), &best.clone().into())?.to_array()?;
            let mut replaces = wins.as_boolean().values().clone();
            if let Some(nulls) = next.nulls() {
                replaces &= nulls.inner();
            }
            if let Some(nulls) = best.nulls() {
                replaces |= &!nulls.inner();
            }
            best = zip(&BooleanArray::new(replaces, None), &next, &best)?;
        }
        Ok(Vector::Flat(best))
    });
    Ok(kernel.never_fails())
}
