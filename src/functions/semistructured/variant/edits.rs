//! Functions that give a changed copy of a VARIANT.

use super::node::{Elements, Entries, Open};
use super::path::{self, Step};
use super::{Node, require};
use crate::error::{Result, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::collections::check_elements;
use crate::functions::strings::Pattern;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["variant_set"],
        params: "v, path, val, create_if_missing=true",
        doc: "Replaces what is at a path. What is missing on the way is made, unless `create_if_missing` is false.",
        examples: &[("variant_set(parse_json('{}'), '$.a[1]', 5)", r#"{"a":[null,5]}"#)],
        definition: Scalar(|call| set(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_variant_set"],
        params: "v, path, val, create_if_missing=true",
        doc: "As `variant_set`, with NULL if the path does not fit the value.",
        examples: &[("try_variant_set(parse_json('[]'), '$.a', 5)", "NULL")],
        definition: Scalar(|call| set(call, OnFailure::Null)),
    },
    Function {
        names: &["variant_insert"],
        params: "v, path, val",
        doc: "Adds a new key to an object, or an element before the one at an index.",
        examples: &[("variant_insert(parse_json('[5, 7]'), '$[1]', 6)", "[5,6,7]")],
        definition: Scalar(|call| put(call, Action::Insert, OnFailure::Raise)),
    },
    Function {
        names: &["try_variant_insert"],
        params: "v, path, val",
        doc: "As `variant_insert`, with NULL if the key exists or the path does not fit the value.",
        examples: &[(r#"try_variant_insert(parse_json('{"a": 5}'), '$.a', 6)"#, "NULL")],
        definition: Scalar(|call| put(call, Action::Insert, OnFailure::Null)),
    },
    Function {
        names: &["variant_array_append"],
        params: "v, path, val",
        doc: "Adds an element at the end of the array at a path, if the path exists.",
        examples: &[("variant_array_append(parse_json('[[5]]'), '$[0]', 6)", "[[5,6]]")],
        definition: Scalar(|call| put(call, Action::Append, OnFailure::Raise)),
    },
    Function {
        names: &["try_variant_array_append"],
        params: "v, path, val",
        doc: "As `variant_array_append`, with NULL if the path leads to something other than an array.",
        examples: &[("try_variant_array_append(parse_json('[5]'), '$[0]', 6)", "NULL")],
        definition: Scalar(|call| put(call, Action::Append, OnFailure::Null)),
    },
    Function {
        names: &["variant_delete"],
        params: "v, path, more...",
        doc: "Removes what is at each path in turn. Paths that are NULL or lead nowhere do nothing.",
        examples: &[("variant_delete(parse_json('[5, 6, 7]'), '$[0]', '$[1]')", "[6]")],
        definition: Scalar(delete),
    },
    Function {
        names: &["variant_strip_nulls"],
        params: "v, include_arrays=true",
        doc: "Removes, at any depth, the keys whose value is `null`, and by default such elements of arrays too.",
        examples: &[(r#"variant_strip_nulls(parse_json('[null, {"a": null}]'))"#, "[{}]")],
        definition: Scalar(strip_nulls),
    },
];

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Set,
    /// As `Set`, only where there is a value.
    Replace,
    Insert,
    Append,
    Delete,
}

struct Edit<'a> {
    action: Action,
    value: Node<'a>,
}

impl Edit<'_> {
    fn creates(&self) -> bool {
        matches!(self.action, Action::Set | Action::Insert)
    }

    /// Writes `node`, or what is made in place of a missing one, changed at the end of `steps`.
    fn apply(&self, node: Option<Node>, steps: &[Step], out: &mut Vec<u8>) -> Result<()> {
        match (node, steps) {
            (Some(Node::Array(elements)), []) if self.action == Action::Append => {
                let array = Open::array(out);
                elements.chain([self.value]).for_each(|element| element.write(out));
                array.close(out);
            }
            (_, []) if self.action != Action::Append => self.value.write(out),
            (None, [Step::Key(key), rest @ ..]) => self.in_object(Entries::default(), key, rest, out)?,
            (None, [Step::Index(index), rest @ ..]) => self.in_array(Elements::default(), *index, rest, out)?,
            (Some(Node::Object(entries)), [Step::Key(key), rest @ ..]) => self.in_object(entries, key, rest, out)?,
            (Some(Node::Array(elements)), [Step::Index(index), rest @ ..]) => {
                self.in_array(elements, *index, rest, out)?
            }
            (Some(node), _) if self.action == Action::Delete => node.write(out),
            _ => return Err(error!(VARIANT_PATH_TYPE_MISMATCH, "the path does not fit the VARIANT")),
        }
        Ok(())
    }

    fn in_object(&self, entries: Entries, key: &str, rest: &[Step], out: &mut Vec<u8>) -> Result<()> {
        let (object, old) = (Open::object(out), entries.get(key));
        if old.is_some() && rest.is_empty() && self.action == Action::Insert {
            return Err(error!(VARIANT_DUPLICATE_KEY, "the object has the key `{key}` already"));
        }
        entries.filter(|(other, _)| *other < key).for_each(|entry| write_entry(entry, out));
        if (old.is_some() || self.creates()) && !(rest.is_empty() && self.action == Action::Delete) {
            Node::String(key).write(out);
            self.apply(old, rest, out)?;
        }
        entries.filter(|(other, _)| *other > key).for_each(|entry| write_entry(entry, out));
        object.close(out);
        Ok(())
    }

    fn in_array(&self, mut elements: Elements, index: usize, rest: &[Step], out: &mut Vec<u8>) -> Result<()> {
        let array = Open::array(out);
        let passed = elements.by_ref().take(index).inspect(|element| element.write(out)).count();
        let old = if rest.is_empty() && self.action == Action::Insert { None } else { elements.next() };
        if (old.is_some() || self.creates()) && !(rest.is_empty() && self.action == Action::Delete) {
            check_elements(index)?;
            (passed..index).for_each(|_| Node::Null.write(out));
            self.apply(old, rest, out)?;
        }
        elements.for_each(|element| element.write(out));
        array.close(out);
        Ok(())
    }
}

fn write_entry((key, value): (&str, Node), out: &mut Vec<u8>) {
    Node::String(key).write(out);
    value.write(out);
}

fn target(call: &mut Call, index: usize, action: Action) -> Result<Pattern<Vec<Step>>> {
    call.coerce(index, &Type::String)?;
    Ok(Pattern::new(call, index, move |text| {
        let steps = path::parse(text).filter(|steps| !steps.is_empty() || action == Action::Append);
        steps.ok_or_else(|| error!(INVALID_VARIANT_PATH, "'{text}' is not a path into a value, such as $.a[0]"))
    }))
}

/// A constant BOOLEAN argument. If it is NULL, so is the result of a strict kernel.
fn flag(call: &mut Call, index: usize) -> Result<bool> {
    call.coerce(index, &Type::Boolean)?;
    Ok(call.require_constant(index)?.as_bool().unwrap_or_default())
}

fn set(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    let action = if flag(call, 3)? { Action::Set } else { Action::Replace };
    put(call, action, on_failure)
}

fn put(call: &mut Call, action: Action, on_failure: OnFailure) -> Result<Kernel> {
    require(call)?;
    let path = target(call, 1, action)?;
    call.args.cast(2, &Type::Variant)?;
    Ok(Kernel::strict(Type::Variant, move |args| {
        let (variants, mut paths, values) = (args.binaries(0), path.reader(args), args.binaries(2));
        args.write_binaries(|row, out| {
            let edit = Edit { action, value: Node::read(values.at(row)) };
            let done = edit.apply(Some(Node::read(variants.at(row))), paths.at(row)?, out);
            if on_failure == OnFailure::Raise { done.map(|()| true) } else { Ok(done.is_ok()) }
        })
    }))
}

fn delete(call: &mut Call) -> Result<Kernel> {
    require(call)?;
    let paths = (1..call.count()).map(|index| target(call, index, Action::Delete)).collect::<Result<Vec<_>>>()?;
    Ok(Kernel::lenient(Type::Variant, move |args| {
        let (variants, mut before) = (args.binaries(0), Vec::new());
        let mut paths: Vec<_> =
            paths.iter().zip(1..).map(|(path, index)| (args.strings(index), path.reader(args))).collect();
        args.write_binaries(|row, out| {
            let Some(variant) = variants.get(row) else { return Ok(false) };
            out.extend_from_slice(variant);
            for (_, paths) in paths.iter_mut().filter(|(texts, _)| !texts.is_null(row)) {
                std::mem::swap(&mut before, out);
                out.clear();
                Edit { action: Action::Delete, value: Node::Null }.apply(
                    Some(Node::read(&before)),
                    paths.at(row)?,
                    out,
                )?;
            }
            Ok(true)
        })
    }))
}

fn strip_nulls(call: &mut Call) -> Result<Kernel> {
    require(call)?;
    let in_arrays = flag(call, 1)?;
    let kernel = Kernel::strict(Type::Variant, move |args| {
        let variants = args.binaries(0);
        args.write_binaries(|row, out| {
            write_without_nulls(Node::read(variants.at(row)), in_arrays, out);
            Ok(true)
        })
    });
    Ok(kernel.never_fails())
}

fn write_without_nulls(node: Node, in_arrays: bool, out: &mut Vec<u8>) {
    match node {
        Node::Array(elements) => {
            let (array, kept) = (Open::array(out), elements.filter(|element| !in_arrays || *element != Node::Null));
            kept.for_each(|element| write_without_nulls(element, in_arrays, out));
            array.close(out);
        }
        Node::Object(entries) => {
            let object = Open::object(out);
            for (key, value) in entries.filter(|(_, value)| *value != Node::Null) {
                Node::String(key).write(out);
                write_without_nulls(value, in_arrays, out);
            }
            object.close(out);
        }
        _ => node.write(out),
    }
}
