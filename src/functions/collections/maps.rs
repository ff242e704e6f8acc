//! Building maps and taking them apart.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use jiff::tz::TimeZone;

use super::lists::{Seen, element_layout, has_room, interleave, null_test};
use super::{Lists, Rows, Source, coerce_to_array, element_type, entry_types, struct_array};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::strings::{Delimiter, Pattern, Slices, require_strings};
use crate::functions::text::{self, Style};
use crate::functions::{Call, Function, Kernel};
use crate::types::{Field, Type};
use crate::vector::{self, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["map"],
        params: "keys_and_values...",
        doc: "Makes a map from keys, each followed by its value. Keys must be distinct and not NULL.",
        examples: &[("map('a', 1, 'b', NULL)", r#"{"a":1,"b":null}"#)],
        definition: Scalar(map),
    },
    Function {
        names: &["map_from_arrays"],
        params: "keys, values",
        doc: "Makes a map from two arrays of the same length.",
        examples: &[("map_from_arrays(array(1, 2), array('a', 'b'))", r#"{1:"a",2:"b"}"#)],
        definition: Scalar(map_from_arrays),
    },
    Function {
        names: &["map_from_entries"],
        params: "arrayOfEntries",
        doc: "Makes a map from an array of structs of a key and a value; NULL if one of the structs is NULL.",
        examples: &[("map_from_entries(array(struct(1, 'a')))", r#"{1:"a"}"#)],
        definition: Scalar(map_from_entries),
    },
    Function {
        names: &["map_concat"],
        params: "maps...",
        doc: "Puts the entries of maps together. No key may occur twice.",
        examples: &[("map_concat(map(1, 'a'), map(2, 'b'))", r#"{1:"a",2:"b"}"#)],
        definition: Scalar(map_concat),
    },
    Function {
        names: &["str_to_map"],
        params: "text, pairDelim?, keyValueDelim?",
        doc: "Makes a map of strings by cutting a text at two regular expressions, `,` and `:` by default.",
        examples: &[("str_to_map('a=1;b', ';', '=')", r#"{"a":"1","b":null}"#)],
        definition: Scalar(str_to_map),
    },
    Function {
        names: &["map_keys"],
        params: "map",
        doc: "The keys, as an array.",
        examples: &[("map_keys(map(1, 'a', 2, 'b'))", "[1,2]")],
        definition: Scalar(|call| listed(call, Some(0))),
    },
    Function {
        names: &["map_values"],
        params: "map",
        doc: "The values, as an array.",
        examples: &[("map_values(map('a', 1, 'b', 2))", "[1,2]")],
        definition: Scalar(|call| listed(call, Some(1))),
    },
    Function {
        names: &["map_entries"],
        params: "map",
        doc: "The entries, as an array of structs with the fields `key` and `value`.",
        examples: &[("map_entries(map(1, 'a'))", r#"[{"key":1,"value":"a"}]"#)],
        definition: Scalar(|call| listed(call, None)),
    },
];

pub(super) fn map_type(call: &Call, key: Type, value: Type) -> Result<Type> {
    if key.contains(&|ty| matches!(ty, Type::Map(..) | Type::Variant)) {
        bail!(DATATYPE_MISMATCH, "`{}` cannot make a map with keys of type {key}", call.name);
    }
    Ok(Type::map(key, value))
}

/// Maps of keys and values, provided that the keys of each are distinct and not NULL.
pub fn checked_maps(rows: Rows, keys: &ArrayRef, values: ArrayRef, layout: &DataType) -> Result<Vector> {
    check_keys(&rows, keys)?;
    rows.finish_maps(vector::normalize_floats(keys)?, values, layout)
}

fn check_keys(rows: &Rows, keys: &ArrayRef) -> Result<()> {
    if keys.logical_null_count() > 0 {
        bail!(NULL_MAP_KEY, "the key of a map cannot be NULL");
    }
    let mut seen = Seen::new(keys)?;
    for row in 0..rows.len() {
        if let Some(slot) = rows.range(row).find(|&slot| !seen.insert(row, slot as u32)) {
            let (mut key, ty) = (String::new(), Type::from_arrow(keys.data_type())?);
            text::printer(keys, &ty, Style::Cast, &TimeZone::UTC)(slot, &mut key);
            bail!(DUPLICATED_MAP_KEY, "the key {key} occurs twice in a map");
        }
    }
    Ok(())
}

fn map(call: &mut Call) -> Result<Kernel> {
    if call.count() % 2 == 1 {
        bail!(WRONG_NUM_ARGS, "`map` takes pairs of a key and a value, but has {} arguments", call.count());
    }
    let (key, value) = (call.unify((0..call.count()).step_by(2))?, call.unify((1..call.count()).step_by(2))?);
    let layouts = [key.to_arrow(), value.to_arrow()];
    Ok(Kernel::lenient(map_type(call, key, value)?, move |args| {
        let side = |first: usize, rows| {
            interleave(&Vec::from_iter(args.vectors().iter().skip(first).step_by(2)), rows, &layouts[first])
        };
        let ((rows, keys), (_, values)) = (side(0, args.rows())?, side(1, args.rows())?);
        if !args.vectors().iter().step_by(2).all(|keys| matches!(keys, Vector::Constant { .. })) {
            return checked_maps(rows, &keys, values, args.layout());
        }
        // Constant keys are sound in all rows if they are in one.
        let (first_row, first_keys) = side(0, 1)?;
        check_keys(&first_row, &first_keys)?;
        rows.finish_maps(vector::normalize_floats(&keys)?, values, args.layout())
    }))
}

fn map_from_arrays(call: &mut Call) -> Result<Kernel> {
    let (key, value) = (coerce_to_array(call, 0)?, coerce_to_array(call, 1)?);
    Ok(Kernel::strict(map_type(call, key, value)?, |args| {
        let (rows, columns) = super::arrays::zipped(args, 2)?;
        let (keys, values) = (Lists::of(args, 0), Lists::of(args, 1));
        if (0..args.rows()).any(|row| !rows.is_null(row) && keys.range(row).len() != values.range(row).len()) {
            bail!(MAP_KEY_VALUE_DIFF_SIZES, "the arrays of keys and of values differ in length");
        }
        checked_maps(rows, &columns[0], columns[1].clone(), args.layout())
    }))
}

fn from_entries(rows: Rows, entries: &ArrayRef, layout: &DataType) -> Result<Vector> {
    checked_maps(rows, entries.as_struct().column(0), entries.as_struct().column(1).clone(), layout)
}

fn map_from_entries(call: &mut Call) -> Result<Kernel> {
    let ty = match element_type(call, 0)? {
        Type::Struct(pair) if pair.len() == 2 => map_type(call, pair[0].ty.clone(), pair[1].ty.clone())?,
        _ => return Err(call.mismatch(0, "an ARRAY of structs with two fields")),
    };
    Ok(Kernel::strict(ty, |args| {
        let (lists, mut slots) = (Lists::of(args, 0), Vec::new());
        let is_null = null_test(&lists.values);
        let rows = Rows::build(args, |row| {
            Ok((!lists.range(row).any(&is_null)).then(|| {
                slots.extend(lists.range(row).map(|slot| slot as u32));
                slots.len()
            }))
        })?;
        from_entries(rows, &vector::take(&lists.values, &slots)?, args.layout())
    }))
}

fn map_concat(call: &mut Call) -> Result<Kernel> {
    (0..call.count()).try_for_each(|index| entry_types(call, index).map(drop))?;
    let ty = if call.count() == 0 { Type::map(Type::String, Type::String) } else { call.unify(0..call.count())? };
    Ok(Kernel::strict(ty, |args| {
        let (source, mut slots) = (Source::of_all(args)?, Vec::new());
        let rows = Rows::build(args, |row| {
            slots.extend(source.all(row));
            Ok(Some(slots.len()))
        })?;
        from_entries(rows, &vector::take(&source.values, &slots)?, args.layout())
    }))
}

fn str_to_map(call: &mut Call) -> Result<Kernel> {
    require_strings(call, call.count())?;
    let between_pairs = Pattern::or_default(call, 1, ",", Delimiter::new)?;
    let within_pair = Pattern::or_default(call, 2, ":", Delimiter::new)?;
    Ok(Kernel::strict(Type::map(Type::String, Type::String), move |args| {
        let (texts, mut outer, mut inner) = (args.strings(0), between_pairs.reader(args), within_pair.reader(args));
        let (mut keys, mut values, mut pairs) = (Slices::new(args, 0), Slices::new(args, 0), Vec::new());
        let rows = Rows::build(args, |row| {
            outer.at(row)?.split(texts.at(row), -1, |pair| pairs.extend(has_room(pairs.len()).then_some(pair)))?;
            for pair in pairs.drain(..) {
                let mut sides = [None, None];
                inner.at(row)?.split(pair, 2, |side| sides[usize::from(sides[0].is_some())] = Some(side))?;
                keys.push(row, sides[0]);
                values.push(row, sides[1]);
            }
            Ok(Some(keys.len()))
        })?;
        checked_maps(rows, &keys.finish(), values.finish(), args.layout())
    }))
}

/// Binds a function that gives one side of a map's entries, or both, as an array.
fn listed(call: &mut Call, side: Option<usize>) -> Result<Kernel> {
    if call.ty(0) == Type::Null {
        call.args.cast(0, &Type::map(Type::Null, Type::Null))?;
    }
    let (key, value) = entry_types(call, 0)?;
    let fields = [Field::new("key", key), Field::new("value", value)];
    let element = side.map_or_else(|| Type::Struct(fields.clone().into()), |side| fields[side].ty.clone());
    let kernel = Kernel::strict(Type::array(element), move |args| {
        let (rows, entries) = Lists::of(args, 0).unpacked(args.rows())?;
        let columns = entries.as_struct().columns();
        let elements = match side {
            Some(side) => columns[side].clone(),
            None => struct_array(element_layout(args.layout()), columns.to_vec(), None, entries.len())?,
        };
        rows.finish(elements, args.layout())
    });
    Ok(kernel.never_fails())
}
