//! Between VARIANT and the other types.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::datatypes::BinaryViewType;
use jiff::tz::TimeZone;

use super::super::column::{Leaves, Value};
use super::Node;
use super::json::write_node;
use super::node::Open;
use crate::config::Config;
use crate::error::{Result, bail};
use crate::functions::args::{OnFailure, check_length};
use crate::functions::collections::{Rows, Source, element_layout, struct_array, take_slots};
use crate::functions::datetime::Zone;
use crate::functions::{Kernel, cast};
use crate::types::{MAX_PRECISION, Type};
use crate::vector::{self, Native, ViewBuilder};

/// The kernel of a cast from or to VARIANT, if there is such a cast.
pub fn cast(from: &Type, to: &Type, on_failure: OnFailure, zone: &TimeZone) -> Option<Kernel> {
    if *to == Type::Variant {
        // The fields of a struct or a map would lose their order, so those need `to_variant_object`.
        let is_unordered = from.contains(&|ty| matches!(ty, Type::Struct(_) | Type::Map(..)));
        return (holds(from) && !is_unordered).then(|| to_variant(from.clone()).never_fails());
    }
    let config = Arc::new(Config { time_zone: zone.clone(), ..Config::default() });
    let (target, conversion) = (to.clone(), Conversion { on_failure, config });
    let kernel = Kernel::strict(to.clone(), move |args| {
        let variants = args.binaries(0);
        let nodes: Vec<_> = (0..args.rows()).map(|row| variants.get(row).map(Node::read)).collect();
        Ok(conversion.column(&nodes, &target)?.into())
    });
    holds(to).then(|| kernel.failing(on_failure))
}

/// Whether VARIANT has a counterpart for every part of a type.
pub(super) fn holds(ty: &Type) -> bool {
    !ty.contains(&|ty| match ty {
        Type::Map(key, _) => !key.is_string(),
        _ => matches!(ty, Type::Time(_) | Type::YearMonth(..) | Type::DayTime(..) | Type::CalendarInterval),
    })
}

pub(super) fn to_variant(from: Type) -> Kernel {
    Kernel::strict(Type::Variant, move |args| {
        let values = args.array(0)?;
        let encode = encoder(&values, &from);
        args.write_binaries(|row, out| encode(row, out).map(|()| true))
    })
}

type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) -> Result<()> + 'a>;

fn scalars<'a>(node: impl Fn(usize) -> Node<'a> + 'a) -> Encoder<'a> {
    Box::new(move |row, out| {
        node(row).write(out);
        Ok(())
    })
}

fn slots<'a, T: Native>(array: &'a ArrayRef, node: impl Fn(T) -> Node<'a> + 'a) -> Encoder<'a> {
    let values = T::values(array);
    scalars(move |row| node(values[row]))
}

fn encoder<'a>(array: &'a ArrayRef, ty: &'a Type) -> Encoder<'a> {
    let encode = match ty {
        Type::Boolean => scalars(|row| Node::Boolean(array.as_boolean().value(row))),
        Type::TinyInt => slots(array, |value: i8| Node::Integer(value.into())),
        Type::SmallInt => slots(array, |value: i16| Node::Integer(value.into())),
        Type::Int => slots(array, |value: i32| Node::Integer(value.into())),
        Type::BigInt => slots(array, Node::Integer),
        Type::Float => slots(array, Node::Float),
        Type::Double => slots(array, Node::Double),
        &Type::Decimal(_, scale) => slots(array, move |digits| Node::Decimal(digits, scale)),
        Type::Date => slots(array, Node::Date),
        Type::Timestamp => slots(array, Node::Timestamp),
        Type::TimestampNtz => slots(array, Node::TimestampNtz),
        Type::Binary => scalars(|row| Node::Binary(array.as_binary_view().value(row))),
        Type::Variant => scalars(|row| Node::read(array.as_binary_view().value(row))),
        _ if ty.is_string() => scalars(|row| Node::String(array.as_string_view().value(row))),
        _ => nested_encoder(array, ty),
    };
    let null = scalars(|_| Node::Null);
    Box::new(move |row, out| if array.is_null(row) { null(row, out) } else { encode(row, out) })
}

fn nested_encoder<'a>(array: &'a ArrayRef, ty: &'a Type) -> Encoder<'a> {
    let close = |object: Open, out: &mut Vec<u8>| {
        if !object.sort_and_close(out) {
            bail!(VARIANT_DUPLICATE_KEY, "an object in a VARIANT cannot have a key twice");
        }
        Ok(())
    };
    match ty {
        Type::Array(element) => {
            let lists = array.as_list::<i32>();
            let (offsets, element) = (lists.value_offsets(), encoder(lists.values(), element));
            Box::new(move |row, out| {
                let open = Open::array(out);
                (offsets[row]..offsets[row + 1]).try_for_each(|slot| element(slot as usize, out))?;
                open.close(out);
                Ok(())
            })
        }
        Type::Map(key, value) => {
            let (maps, offsets) = (array.as_map(), array.as_map().value_offsets());
            let (key, value) = (encoder(maps.keys(), key), encoder(maps.values(), value));
            Box::new(move |row, out| {
                let object = Open::object(out);
                for slot in offsets[row] as usize..offsets[row + 1] as usize {
                    key(slot, out).and_then(|()| value(slot, out))?;
                }
                close(object, out)
            })
        }
        Type::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let fields: Vec<_> = columns.map(|(field, column)| (&field.name, encoder(column, &field.ty))).collect();
            Box::new(move |row, out| {
                let object = Open::object(out);
                for (name, value) in &fields {
                    Node::String(name).write(out);
                    value(row, out)?;
                }
                check_length(out.len())?;
                close(object, out)
            })
        }
        _ => scalars(|_| Node::Null),
    }
}

/// Turns the values in variants into a column of some type.
pub(super) struct Conversion {
    pub on_failure: OnFailure,
    pub config: Arc<Config>,
}

impl Conversion {
    pub fn column(&self, nodes: &[Option<Node>], ty: &Type) -> Result<ArrayRef> {
        let column = match ty {
            Type::Variant => return Ok(variants(nodes)),
            _ if ty.is_nested() => self.nested(nodes, ty)?,
            _ => self.scalars(nodes, ty)?,
        };
        let is_lost =
            |(row, node): &(usize, &Option<Node>)| column.is_null(*row) && !matches!(node, None | Some(Node::Null));
        if self.on_failure == OnFailure::Raise
            && let Some((_, &Some(node))) = nodes.iter().enumerate().find(is_lost)
        {
            let mut json = String::new();
            write_node(node, &Zone::new(&self.config.time_zone), &mut json);
            bail!(INVALID_VARIANT_CAST, "the VARIANT {json} cannot be cast to {}", ty.to_string().to_uppercase());
        }
        Ok(column)
    }

    fn nested(&self, nodes: &[Option<Node>], ty: &Type) -> Result<ArrayRef> {
        let (layout, mut keys, mut members) = (ty.to_arrow(), Vec::new(), Vec::new());
        let object = |row: usize| if let Some(Node::Object(entries)) = nodes[row] { Some(entries) } else { None };
        match ty {
            Type::Array(element) => {
                let rows = Rows::from_ends(nodes.len(), |row| {
                    let Some(Node::Array(elements)) = nodes[row] else { return Ok(None) };
                    members.extend(elements.map(Some));
                    Ok(Some(members.len()))
                })?;
                rows.into_array(self.column(&members, element)?, &layout)
            }
            Type::Map(key, value) => {
                let rows = Rows::from_ends(nodes.len(), |row| {
                    for (key, value) in object(row).unwrap_or_default() {
                        keys.push(Some(Node::String(key)));
                        members.push(Some(value));
                    }
                    Ok(object(row).map(|_| members.len()))
                })?;
                let columns = vec![self.column(&keys, key)?, self.column(&members, value)?];
                rows.into_array(struct_array(element_layout(&layout), columns, None, keys.len())?, &layout)
            }
            Type::Struct(fields) => {
                let values = |name| (0..nodes.len()).map(|row| object(row)?.get(name)).collect::<Vec<_>>();
                let columns = fields.iter().map(|field| self.column(&values(&field.name), &field.ty));
                let nulls = (0..nodes.len()).map(|row| object(row).is_some()).collect();
                struct_array(&layout, columns.collect::<Result<_>>()?, Some(nulls), nodes.len())
            }
            _ => unreachable!("only these types are nested"),
        }
    }

    /// Sorts the values by their own types, and lets `TRY_CAST` convert each sort.
    fn scalars(&self, nodes: &[Option<Node>], to: &Type) -> Result<ArrayRef> {
        let (mut sorts, mut json, zone) =
            (Vec::<(Type, Leaves, Vec<usize>)>::new(), String::new(), Zone::new(&self.config.time_zone));
        for (row, node) in nodes.iter().enumerate() {
            let (from, value) = match *node {
                Some(node @ (Node::Array(_) | Node::Object(_))) if to.is_string() => {
                    json.clear();
                    write_node(node, &zone, &mut json);
                    check_length(json.len())?;
                    (Type::String, Value::Text(&json))
                }
                Some(Node::Decimal(digits, scale)) => (Type::Decimal(MAX_PRECISION, scale), Value::Decimal(digits)),
                Some(node) if let Some(value) = scalar_value(node) => (node.scalar_type(), value),
                _ => continue,
            };
            let sort = sorts.iter().position(|(ty, ..)| *ty == from).unwrap_or_else(|| {
                sorts.push((from.clone(), Leaves::new(&from), Vec::new()));
                sorts.len() - 1
            });
            sorts[sort].1.push(value);
            sorts[sort].2.push(row);
        }
        let (mut converted, mut slots, mut next_slot) = (Vec::new(), vec![Source::NULL; nodes.len()], 0..);
        for (from, values, rows) in sorts {
            converted.push(match cast::bind(&from, to, true, &self.config) {
                Ok(kernel) => kernel.apply(vec![values.finish().into()], rows.len())?.to_array()?,
                Err(_) => new_null_array(&to.to_arrow(), rows.len()),
            });
            rows.into_iter().zip(&mut next_slot).for_each(|(row, slot)| slots[row] = slot);
        }
        take_slots(&vector::concat(&converted, &to.to_arrow())?, slots)
    }
}

fn scalar_value(node: Node) -> Option<Value> {
    Some(match node {
        Node::Boolean(value) => Value::Integer(value.into()),
        Node::Integer(value) | Node::Timestamp(value) | Node::TimestampNtz(value) => Value::Integer(value),
        Node::Date(days) => Value::Integer(days.into()),
        Node::Float(value) => Value::Floating(value.into()),
        Node::Double(value) => Value::Floating(value),
        Node::Decimal(digits, _) => Value::Decimal(digits),
        Node::String(text) => Value::Text(text),
        Node::Binary(bytes) => Value::Bytes(bytes),
        Node::Null | Node::Array(_) | Node::Object(_) => return None,
    })
}

/// A column of VARIANT.
pub fn variants(nodes: &[Option<Node>]) -> ArrayRef {
    let (mut column, mut bytes) = (ViewBuilder::<BinaryViewType>::new(nodes.len()), Vec::new());
    for node in nodes {
        let Some(node) = node else {
            column.push_null();
            continue;
        };
        bytes.clear();
        node.write(&mut bytes);
        column.push(&bytes);
    }
    Arc::new(column.finish())
}
