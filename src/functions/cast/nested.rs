//! Casts of arrays, maps and structs, part by part.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Fields};

use super::Cast;
use crate::error::{Result, bail};
use crate::functions::Kernel;
use crate::functions::args::OnFailure;
use crate::types::Type;
use crate::vector::take;

impl Cast {
    pub(super) fn nested(self) -> Option<Kernel> {
        let parts: Vec<Kernel> = match (&self.from, &self.to) {
            (Type::Array(from), Type::Array(to)) => vec![self.between(from, to)?],
            (Type::Map(from_key, from), Type::Map(to_key, to)) => {
                let key = Cast { on_failure: OnFailure::Raise, ..self.clone() }.between(from_key, to_key)?;
                // A key cannot turn into NULL.
                (self.on_failure == OnFailure::Raise || !key.may_fail).then_some(vec![key, self.between(from, to)?])?
            }
            (Type::Struct(from), Type::Struct(to)) if from.len() == to.len() => {
                from.iter().zip(to.iter()).map(|(from, to)| self.between(&from.ty, &to.ty)).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let may_fail = parts.iter().any(|part| part.may_fail);
        let kernel = Kernel::strict(self.to, move |args| Ok(convert(&args.array(0)?, &parts, args.layout())?.into()));
        Some(if may_fail { kernel } else { kernel.never_fails() })
    }
}

fn convert(array: &ArrayRef, parts: &[Kernel], layout: &DataType) -> Result<ArrayRef> {
    Ok(match layout {
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            let (offsets, values) = visible(list.offsets(), array, list.values())?;
            let values = apply(&parts[0], values)?;
            Arc::new(ListArray::try_new(element.clone(), offsets, values, array.nulls().cloned())?)
        }
        DataType::Map(entry, _) => {
            let DataType::Struct(fields) = entry.data_type() else { unreachable!("the entries of a map are structs") };
            let map = array.as_map();
            let (offsets, entries) = visible(map.offsets(), array, &(Arc::new(map.entries().clone()) as ArrayRef))?;
            let part = |index: usize| apply(&parts[index], entries.as_struct().column(index).clone());
            let keys = part(0)?;
            if keys.null_count() > 0 {
                bail!(NULL_MAP_KEY, "the cast makes the key of a map NULL");
            }
            let entries = StructArray::try_new(fields.clone(), vec![keys, part(1)?], None)?;
            Arc::new(MapArray::try_new(entry.clone(), offsets, entries, array.nulls().cloned(), false)?)
        }
        DataType::Struct(fields) => Arc::new(convert_fields(array.as_struct(), parts, fields)?),
        _ => unreachable!("only nested types have parts"),
    })
}

fn apply(part: &Kernel, values: ArrayRef) -> Result<ArrayRef> {
    let rows = values.len();
    part.apply(vec![values.into()], rows)?.to_array()
}

fn convert_fields(array: &StructArray, parts: &[Kernel], fields: &Fields) -> Result<StructArray> {
    let hidden = array.nulls().map(|nulls| BooleanArray::from(!nulls.inner()));
    let columns = array.columns().iter().zip(parts).map(|(column, part)| match &hidden {
        // What lies under a NULL must not raise an error.
        Some(hidden) if part.may_fail => apply(part, arrow::compute::nullif(column, hidden)?),
        _ => apply(part, column.clone()),
    });
    let columns = columns.collect::<Result<_>>()?;
    Ok(StructArray::try_new_with_length(fields.clone(), columns, array.nulls().cloned(), array.len())?)
}

/// Only the elements that belong to rows of `owner` that are not NULL, with their new offsets.
fn visible(offsets: &OffsetBuffer<i32>, owner: &ArrayRef, values: &ArrayRef) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let range = |row| offsets[row] as u32..if owner.is_null(row) { offsets[row] } else { offsets[row + 1] } as u32;
    let compact = OffsetBuffer::from_lengths((0..owner.len()).map(|row| range(row).len()));
    if compact[owner.len()] as usize == values.len() {
        return Ok((compact, values.clone()));
    }
    Ok((compact, take(values, &(0..owner.len()).flat_map(range).collect::<Vec<_>>())?))
}
