//! Putting columns end to end, in their compact form where they have one.

use arrow::array::{Array, ArrayRef, NullBufferBuilder, new_empty_array};
use arrow::datatypes::DataType;

use super::views::release_unused_bytes;
use super::{Coded, Narrow, Vector, same_array};
use crate::error::Result;

/// Arrays of `layout`, end to end.
pub fn concat(arrays: &[ArrayRef], layout: &DataType) -> Result<ArrayRef> {
    match arrays {
        [] => Ok(new_empty_array(layout)),
        [only] => Ok(only.clone()),
        _ => {
            // Arrow lists every buffer of every part of strings, so parts that share buffers would multiply them.
            let all = arrow::compute::concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
            Ok(release_unused_bytes(&all))
        }
    }
}

impl Vector {
    /// One or more columns of the same type, end to end.
    pub fn concat(parts: &[&Vector]) -> Result<Vector> {
        if let [only] = parts {
            return Ok((*only).clone());
        }
        let (layout, rows) = (parts[0].data_type(), parts.iter().map(|part| part.len()).sum());
        if let Some(narrow) = concat_narrow(parts, rows) {
            return Ok(Vector::Narrow(narrow));
        }
        if let Some(coded) = concat_coded(parts, rows, &layout)? {
            return Ok(Vector::Coded(coded));
        }
        let arrays = parts.iter().map(|part| part.to_array()).collect::<Result<Vec<_>>>()?;
        concat(&arrays, &layout).map(Vector::Flat)
    }
}

fn concat_narrow(parts: &[&Vector], rows: usize) -> Option<Narrow> {
    let parts = parts.iter().map(|part| part.to_narrow()).collect::<Option<Vec<_>>>()?;
    let (mut values, mut nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
    for part in &parts {
        values.extend_from_slice(&part.values);
        match &part.nulls {
            Some(part) => nulls.append_buffer(part),
            None => nulls.append_n_non_nulls(part.values.len()),
        }
    }
    let bound = parts.iter().map(|part| part.bound).max()?;
    Some(Narrow { values: values.into(), nulls: nulls.finish(), bound, ..parts[0] })
}

/// Joins the dictionaries too, if there is only one or they stay short beside the rows.
fn concat_coded(parts: &[&Vector], rows: usize, layout: &DataType) -> Result<Option<Coded>> {
    let Some(parts) = parts.iter().map(|part| part.as_coded()).collect::<Option<Vec<_>>>() else { return Ok(None) };
    let runs = || parts.chunk_by(|a, b| same_array(&a.values, &b.values));
    let dictionaries: Vec<ArrayRef> = runs().map(|run| run[0].values.clone()).collect();
    if dictionaries.len() > 1 && dictionaries.iter().map(Array::len).sum::<usize>() > rows / 2 {
        return Ok(None);
    }
    let (mut codes, mut first) = (Vec::with_capacity(rows), 0);
    for run in runs() {
        run.iter().for_each(|part| codes.extend(part.codes.iter().map(|code| first + code)));
        first += run[0].values.len() as u32;
    }
    Ok(Some(Coded { codes: codes.into(), values: concat(&dictionaries, layout)? }))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::StringViewArray;

    use super::*;

    #[test]
    fn cutting_and_joining_strings_again_and_again_takes_no_more_memory() {
        let texts = (0..1000).map(|n| format!("a string too long for its view: {n}"));
        let original: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
        let mut array = original.clone();
        for _ in 0..4 {
            let parts: Vec<ArrayRef> = (0..10).map(|part| array.slice(part * 100, 100)).collect();
            array = concat(&parts, original.data_type()).unwrap();
        }
        assert_eq!(&array, &original);
        assert!(array.get_buffer_memory_size() <= 2 * original.get_buffer_memory_size());
    }
}
