//! Which queries are not worth a task.

use super::travel;
use crate::formats::Part;
use crate::physical::{Operator, Plan};

/// Few rows of a file may be very wide, and the count of a text file's rows is a guess.
const FILE_BYTES_PER_ROW: u64 = 32;

/// Whether the driver had best run a plan itself, when a task costs as much as `task_rows` rows.
pub fn is_local(plan: &Plan, task_rows: usize) -> bool {
    let mut operators = Vec::new();
    collect(plan, &mut operators);
    let (mut rows, mut shared_bytes) = (0.0, None);
    for operator in &operators {
        match operator {
            Operator::Values(values) => rows += values.len() as f64,
            Operator::Scan(scan) => {
                rows += scan.table.row_count();
                if let Some(bytes) = Part::stored_bytes(&*scan.table) {
                    *shared_bytes.get_or_insert(0) += bytes;
                }
            }
            _ => {}
        }
    }
    let is_light = |bytes: u64| bytes / FILE_BYTES_PER_ROW < task_rows as u64;
    rows < task_rows as f64
        && shared_bytes.is_none_or(|bytes| is_light(bytes) && operators.into_iter().all(has_only_built_ins))
}

fn collect<'a>(plan: &'a Plan, operators: &mut Vec<&'a Operator>) {
    operators.push(&plan.operator);
    plan.inputs.iter().for_each(|input| collect(input, operators));
}

/// A user's function may take any time for a row, or need what only the workers have.
fn has_only_built_ins(operator: &Operator) -> bool {
    let packed = match operator {
        Operator::Scan(scan) => travel::pack(&scan.filters),
        other => travel::pack(other),
    };
    packed.is_ok_and(|(_, registered)| registered.is_empty())
}
