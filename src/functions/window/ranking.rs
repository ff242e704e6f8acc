//! Functions of a row's place in its partition.

use std::sync::Arc;

use super::{Place, Reach, Ties, WindowInput, WindowKernel};
use crate::error::{Result, bail};
use crate::functions::{Call, Definition, Function};
use crate::types::Type;
use crate::vector::{Native, Vector};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["row_number"],
        params: "",
        doc: "Numbers the rows of the partition from 1.",
        examples: &[("row_number() OVER (ORDER BY x) AS n FROM VALUES 5, 5, 9 AS t(x) ORDER BY n", "1\n2\n3")],
        definition: Definition::Window(|_| {
            let number = |input: &WindowInput| input.partitions.map_rows(|rows, row| (row - rows.start + 1) as i32);
            Ok(WindowKernel { is_ranking: true, ..kernel(Type::Int, |place| (place.row + 1) as i32, number) })
        }),
    },
    Function {
        names: &["rank"],
        params: "ignored...",
        doc: "One more than the number of rows that sort before this one, so that ties leave gaps.",
        examples: &[("rank() OVER (ORDER BY x) FROM VALUES 5, 5, 9 AS t(x) ORDER BY x", "1\n1\n3")],
        definition: Definition::Window(|_| {
            Ok(WindowKernel { is_ranking: true, ..of_ties(Type::Int, |ties| (ties.rows.start + 1) as i32) })
        }),
    },
    Function {
        names: &["dense_rank"],
        params: "ignored...",
        doc: "Numbers the distinct sort keys of the partition from 1.",
        examples: &[("dense_rank() OVER (ORDER BY x) FROM VALUES 5, 5, 9 AS t(x) ORDER BY x", "1\n1\n2")],
        definition: Definition::Window(|_| {
            Ok(WindowKernel { is_ranking: true, ..of_ties(Type::Int, |ties| ties.number as i32) })
        }),
    },
    Function {
        names: &["percent_rank"],
        params: "ignored...",
        doc: "The share of the partition's other rows that sort before this one; 0 if there are none.",
        examples: &[("percent_rank() OVER (ORDER BY x) FROM VALUES 5, 7, 9 AS t(x) ORDER BY x", "0.0\n0.5\n1.0")],
        definition: Definition::Window(|_| {
            Ok(of_ties(Type::Double, |ties| f64::from(ties.rows.start) / f64::from((ties.partition_rows - 1).max(1))))
        }),
    },
    Function {
        names: &["cume_dist"],
        params: "",
        doc: "The share of the partition's rows that sort before this one or tie with it.",
        examples: &[("cume_dist() OVER (ORDER BY x) FROM VALUES 5, 9 AS t(x) ORDER BY x", "0.5\n1.0")],
        definition: Definition::Window(|_| {
            Ok(of_ties(Type::Double, |ties| f64::from(ties.rows.end) / f64::from(ties.partition_rows)))
        }),
    },
    Function {
        names: &["ntile"],
        params: "buckets?",
        doc: "Deals the rows into buckets of nearly equal size, the larger ones first, and numbers those from 1.",
        examples: &[("ntile(2) OVER (ORDER BY x) FROM VALUES 5, 7, 9 AS t(x) ORDER BY x", "1\n1\n2")],
        definition: Definition::Window(bind_ntile),
    },
];

/// `values` is the quick way to those of whole partitions.
fn kernel<T: Native>(
    ty: Type,
    value: impl Fn(&Place) -> T + Send + Sync + 'static,
    values: impl Fn(&WindowInput) -> Vec<T> + Send + Sync + 'static,
) -> WindowKernel {
    let layout = ty.to_arrow();
    let column = move |values: Vec<T>| Vector::Flat(T::array(values.into(), None, &layout));
    let of_places = column.clone();
    let reach = Reach::Place(Arc::new(move |places: &[Place]| of_places(places.iter().map(&value).collect())));
    WindowKernel::new(ty, reach, move |input| Ok(column(values(input))))
}

fn of_ties<T: Native>(ty: Type, value: impl Fn(&Ties) -> T + Copy + Send + Sync + 'static) -> WindowKernel {
    let values = move |input: &WindowInput| {
        let (mut values, mut partitions) = (Vec::with_capacity(input.peers.rows), input.partitions.iter());
        let (mut partition, mut number) = (0..0, 0);
        for peers in input.peers.iter() {
            if peers.start == partition.end {
                (partition, number) = (partitions.next().unwrap_or_default(), 0);
            }
            number += 1;
            let rows = peers.start - partition.start..peers.end - partition.start;
            let value = value(&Ties { rows, number, partition_rows: partition.end - partition.start });
            values.push(value);
            if peers.len() > 1 {
                values.resize(peers.end as usize, value);
            }
        }
        values
    };
    WindowKernel { uses_peers: true, ..kernel(ty, move |place| value(&place.ties), values) }
}

fn bind_ntile(call: &mut Call) -> Result<WindowKernel> {
    let buckets = match call.count() {
        0 => 1,
        _ if call.ty(0) != Type::Int => return Err(call.mismatch(0, "an INT")),
        _ => match call.require_constant(0)?.as_i64() {
            Some(buckets @ 1..) => buckets as usize,
            _ => bail!(DATATYPE_MISMATCH, "the number of buckets of `ntile` must be positive"),
        },
    };
    let bucket = move |place: &Place| {
        let (row, rows) = (place.row as usize, place.ties.partition_rows as usize);
        let (size, larger) = (rows / buckets, rows % buckets);
        1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size } as i32
    };
    Ok(kernel(Type::Int, bucket, move |input| {
        let mut numbers = Vec::with_capacity(input.partitions.rows);
        for rows in input.partitions.iter().map(|partition| partition.len()) {
            let (size, larger) = (rows / buckets, rows % buckets);
            for bucket in 1..=buckets.min(rows) {
                numbers.extend(std::iter::repeat_n(bucket as i32, size + usize::from(bucket <= larger)));
            }
        }
        numbers
    }))
}
