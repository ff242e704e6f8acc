//! The form in which maps are grouped.

use arrow::array::{Array, ArrayRef, AsArray, make_array};

use crate::error::Result;
use crate::functions::Kernel;
use crate::types::Type;
use crate::vector::{Vector, comparator, take};

/// Sorts the entries of every map within a value of `ty` by key, so that maps with the same entries are stored alike.
pub fn sort_maps(ty: Type) -> Kernel {
    Kernel::strict(ty, |args| sorted(&args.array(0)?).map(Vector::Flat)).never_fails()
}

fn sorted(array: &ArrayRef) -> Result<ArrayRef> {
    if !array.data_type().is_nested() {
        return Ok(array.clone());
    }
    let data = array.to_data();
    let children = data.child_data().iter().map(|child| sorted(&make_array(child.clone())));
    let mut children = children.collect::<Result<Vec<ArrayRef>>>()?;
    if let Some(map) = array.as_map_opt() {
        let keys = children[0].as_struct().column(0);
        let compare = comparator(keys, keys)?;
        let mut order: Vec<u32> = (0..keys.len() as u32).collect();
        for bounds in map.value_offsets().windows(2) {
            order[bounds[0] as usize..bounds[1] as usize].sort_unstable_by(|&a, &b| compare(a as usize, b as usize));
        }
        children[0] = take(&children[0], &order)?;
    }
    Ok(make_array(data.into_builder().child_data(children.iter().map(|child| child.to_data()).collect()).build()?))
}
