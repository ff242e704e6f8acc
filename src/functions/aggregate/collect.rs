//! Gathering the values of a group into an array or a string, and picking them by another column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewBuilder};
use arrow::compute::SortOptions;

use super::bag::Contents;
use super::grouped::Grouped;
use super::pick::{self, Rule};
use super::{Aggregator, arguments};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::runtime::Reservation;
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["collect_list", "array_agg"],
        params: "expr",
        doc: "An array of the values in row order, without NULLs unless RESPECT NULLS is given.",
        examples: &[("collect_list(x) FROM VALUES 8, NULL, 3, 8 AS t(x)", "[8,3,8]")],
        definition: Definition::Aggregate(bind_list),
    },
    Function {
        names: &["listagg", "string_agg"],
        params: "expr, delimiter?",
        doc: "Joins the strings or binaries that are not NULL, in the order of WITHIN GROUP (ORDER BY …) if given; NULL \
              if there are none.",
        examples: &[("listagg(x, '-') WITHIN GROUP (ORDER BY x) FROM VALUES 'b', NULL, 'a' AS t(x)", "a-b")],
        definition: Definition::Aggregate(bind_listagg),
    },
    Function {
        names: &["max_by"],
        params: "x, y, k?",
        doc: "The `x` of the row with the greatest `y`. With `k`, an array of those of the `k` greatest, in that order.",
        examples: &[("max_by(x, y), max_by(x, y, 2) FROM VALUES (1, 5), (2, 9), (3, 4) AS t(x, y)", "2\t[2,1]")],
        definition: Definition::Aggregate(|call| bind_by(call, Rule::Greatest)),
    },
    Function {
        names: &["min_by"],
        params: "x, y, k?",
        doc: "As `max_by`, for the least `y`.",
        examples: &[("min_by(x, y) FROM VALUES (1, 5), (2, NULL), (3, 4) AS t(x, y)", "3")],
        definition: Definition::Aggregate(|call| bind_by(call, Rule::Least)),
    },
];

const MAX_K: i64 = 100_000;
/// The longest value that a view holds.
const MAX_JOINED_BYTES: usize = i32::MAX as usize;

fn bind_list(call: &mut Call) -> Result<Aggregator> {
    let mut contents = Contents::new(&call.types());
    contents.required = call.ignore_nulls.take().unwrap_or(true).then_some(0);
    Ok(contents.aggregator(Type::array(call.ty(0)), |rows| rows.arrays(rows.columns[0].clone(), true)).in_row_order())
}

fn bind_by(call: &mut Call, rule: Rule) -> Result<Aggregator> {
    let types = [call.ty(0), arguments::orderable(call, 1)?];
    if call.count() == 2 {
        return Ok(pick::aggregator(types.into(), rule, true));
    }
    call.coerce(2, &Type::Int)?;
    let mut contents = Contents::new(&types);
    contents.required = Some(1);
    contents.order = vec![SortOptions::new(rule == Rule::Greatest, false)];
    contents.limit = arguments::integer_in(call, 2, 1..=MAX_K)?;
    let aggregator = contents.aggregator(Type::array(call.ty(0)), |rows| rows.arrays(rows.columns[0].clone(), false));
    Ok(aggregator.preparing(|args| Ok(args[..2].to_vec())))
}

fn bind_listagg(call: &mut Call) -> Result<Aggregator> {
    let order = std::mem::take(&mut call.within_group);
    let first_key = call.count() - order.len();
    let ty = if call.ty(0) == Type::Binary { Type::Binary } else { Type::String };
    call.coerce(0, &ty)?;
    let mut delimiter = Vec::new();
    if first_key == 2 && call.ty(1) != Type::Null {
        if (call.ty(1) == Type::Binary) != (ty == Type::Binary) {
            return Err(call.mismatch(1, &ty.to_string().to_uppercase()));
        }
        call.coerce(1, &ty)?;
        let value = call.require_constant(1)?;
        delimiter.extend(value.as_str().map(str::as_bytes).or(value.as_bytes()).unwrap_or_default());
    }
    let keys = (first_key..call.count()).map(|index| arguments::orderable(call, index));
    let mut contents = Contents::new(&[Ok(ty.clone())].into_iter().chain(keys).collect::<Result<Vec<_>>>()?);
    let is_sorted = !order.is_empty();
    contents.order = order;
    let aggregator = contents.aggregator(ty, move |rows| join(&rows, &delimiter)).in_row_order();
    let aggregator = aggregator.preparing(move |args| Ok([&args[..1], &args[first_key..]].concat()));
    Ok(if is_sorted { aggregator.refusing_frames() } else { aggregator })
}

fn join(grouped: &Grouped, delimiter: &[u8]) -> Result<ArrayRef> {
    let strings = grouped.columns[0].as_string_view_opt();
    let values = strings.map_or_else(|| grouped.columns[0].as_binary_view().clone(), |it| it.clone().to_binary_view());
    // Values that share their bytes, and the delimiter, have not been reserved for each row.
    let (mut memory, bytes) = (Reservation::new("an aggregate"), values.lengths().map(|length| length as usize));
    memory.grow(bytes.sum::<usize>() + values.len() * delimiter.len())?;
    let (mut results, mut joined) = (BinaryViewBuilder::with_capacity(grouped.len()), Vec::new());
    for rows in grouped.iter() {
        joined.clear();
        for row in rows.clone() {
            if row > rows.start {
                joined.extend_from_slice(delimiter);
            }
            joined.extend_from_slice(values.value(row));
            if joined.len() > MAX_JOINED_BYTES {
                bail!(LIMIT_EXCEEDED, "the result of `listagg` cannot be longer than {MAX_JOINED_BYTES} bytes");
            }
        }
        results.append_option((!rows.is_empty()).then_some(&joined));
    }
    Ok(if strings.is_some() { Arc::new(results.finish().to_string_view()?) } else { Arc::new(results.finish()) })
}
