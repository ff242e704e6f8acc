//! Generators that make a row of each element of a collection, or of each group of arguments.

use arrow::array::AsArray;

use super::{Generated, Generator};
use crate::error::{Result, bail};
use crate::functions::collections::{Lists, check_elements, field_of};
use crate::functions::{Call, Definition, Function};
use crate::types::{Field, Type};
use crate::vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["explode"],
        params: "collection",
        doc: "Makes a row of each element of an array, in `col`, or of each entry of a map, in `key` and `value`.",
        examples: &[("sum(col) FROM explode(array(5, 6))", "11")],
        definition: Definition::Generator(|call| explode(call, false)),
    },
    Function {
        names: &["explode_outer"],
        params: "collection",
        doc: "As `explode`, with one row of NULLs for a collection that is empty or NULL.",
        examples: &[("explode_outer(array())", "NULL")],
        definition: Definition::Generator(|call| explode(call, false).map(Generator::outer)),
    },
    Function {
        names: &["posexplode"],
        params: "collection",
        doc: "As `explode`, with the position of each element, counted from 0, in a first column `pos`.",
        examples: &[("pos FROM posexplode(array(5, 6)) WHERE col = 6", "1")],
        definition: Definition::Generator(|call| explode(call, true)),
    },
    Function {
        names: &["posexplode_outer"],
        params: "collection",
        doc: "As `posexplode`, with one row of NULLs for a collection that is empty or NULL.",
        examples: &[("pos FROM (SELECT posexplode_outer(array()))", "NULL")],
        definition: Definition::Generator(|call| explode(call, true).map(Generator::outer)),
    },
    Function {
        names: &["inline"],
        params: "input",
        doc: "Makes a row of each struct in an array, with a column for each field.",
        examples: &[("sum(a * b) FROM inline(array(struct(2 AS a, 3 AS b), struct(4 AS a, 5 AS b)))", "26")],
        definition: Definition::Generator(inline),
    },
    Function {
        names: &["inline_outer"],
        params: "input",
        doc: "As `inline`, with one row of NULLs for an array that is empty or NULL.",
        examples: &[("inline_outer(CAST(NULL AS ARRAY<STRUCT<a: INT>>))", "NULL")],
        definition: Definition::Generator(|call| inline(call).map(Generator::outer)),
    },
    Function {
        names: &["stack"],
        params: "n, expr, more...",
        doc: "Deals the values, row by row, into `n` rows with the columns `col0`, `col1` and so on. NULLs fill the rest.",
        examples: &[("sum(col1) FROM stack(2, 'a', 5, 'b', 6)", "11")],
        definition: Definition::Generator(stack),
    },
];

fn explode(call: &mut Call, with_position: bool) -> Result<Generator> {
    let mut fields = Vec::from_iter(with_position.then(|| Field::new("pos", Type::Int)));
    match call.ty(0) {
        Type::Array(element) => fields.push(Field::new("col", Type::clone(&element))),
        Type::Map(key, value) => {
            fields.extend([Field::new("key", Type::clone(&key)), Field::new("value", Type::clone(&value))])
        }
        _ => return Err(call.mismatch(0, "an ARRAY or a MAP")),
    }
    Ok(Generator::new(fields, move |arguments, count| {
        let (rows, elements) = Lists::flat(&arguments[0]).unpacked(count)?;
        let mut columns = Vec::from_iter(with_position.then(|| rows.positions()));
        match arguments[0].as_map_opt() {
            Some(_) => columns.extend_from_slice(elements.as_struct().columns()),
            None => columns.push(elements),
        }
        Ok(Generated { owners: rows.owners(), columns })
    }))
}

fn inline(call: &mut Call) -> Result<Generator> {
    let ty = call.ty(0);
    let element = if let Type::Array(element) = &ty { element } else { &Type::Null };
    let Type::Struct(fields) = element else { return Err(call.mismatch(0, "an ARRAY of structs")) };
    let width = fields.len();
    Ok(Generator::new(fields.to_vec(), move |arguments, count| {
        let (rows, structs) = Lists::flat(&arguments[0]).unpacked(count)?;
        let columns = (0..width).map(|position| field_of(&structs, position)).collect::<Result<_>>()?;
        Ok(Generated { owners: rows.owners(), columns })
    }))
}

fn stack(call: &mut Call) -> Result<Generator> {
    let height = match call.require_constant(0)?.as_i64() {
        Some(height @ 1..) if call.ty(0) == Type::Int => height as usize,
        _ => return Err(call.mismatch(0, "a positive INT")),
    };
    let width = (call.count() - 1).div_ceil(height);
    let fields = (0..width).map(|column| stacked_field(call, column, width)).collect::<Result<_>>()?;
    Ok(Generator::new(fields, move |arguments, count| {
        check_elements(count * height)?;
        let column = |column: usize| {
            let cells: Vec<_> = arguments[1 + column..].iter().step_by(width).cloned().collect();
            let filled = cells.len();
            let slots = (0..count)
                .flat_map(|row| (0..height).map(move |cell| (cell < filled).then(|| (cell * count + row) as u32)));
            vector::take_or_null(&vector::concat(&cells, cells[0].data_type())?, &slots.collect())
        };
        let owners = (0..count as u32).flat_map(|row| std::iter::repeat_n(row, height)).collect();
        Ok(Generated { owners, columns: (0..width).map(column).collect::<Result<_>>()? })
    }))
}

/// Gives the bare NULLs of a column the one type that its other cells must have.
fn stacked_field(call: &mut Call, column: usize, width: usize) -> Result<Field> {
    let cells = (1 + column..call.count()).step_by(width);
    let ty = cells.clone().map(|index| call.ty(index)).find(|ty| *ty != Type::Null).unwrap_or(Type::Null);
    for index in cells {
        if call.ty(index) != ty && call.ty(index) != Type::Null {
            bail!(DATATYPE_MISMATCH, "column {column} of `stack` has both {ty} and {}", call.ty(index));
        }
        call.args.cast(index, &ty)?;
    }
    Ok(Field::new(format!("col{column}"), ty))
}
