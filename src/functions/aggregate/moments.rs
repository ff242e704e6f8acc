//! Running central moments, by the updates of Welford and of Pébay, which stay accurate when the mean is large.

use std::mem;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array};
use arrow::buffer::ScalarBuffer;
use bytemuck::Pod;

use super::count::any_nulls;
use super::scatter::scatter;
use super::{Accumulator, Aggregator, Frames, Groups, state};
use crate::error::Result;
use crate::types::Type;
use crate::vector::{Native, Vector};

/// A few DOUBLEs that summarize rows of DOUBLEs. They are all zero for no rows.
pub trait Moments: Copy + Default + Send + Sync + 'static {
    type Row: Pod + Send + Sync;
    /// An array of all the DOUBLEs.
    type Fields: Pod;

    fn to_fields(self) -> Self::Fields;
    fn from_fields(fields: Self::Fields) -> Self;
    fn count(&self) -> f64;
    fn add(self, row: Self::Row) -> Self;
    /// Both sides have rows.
    fn combine(self, later: Self) -> Self;
}

#[inline]
fn combine<M: Moments>(earlier: M, later: M) -> M {
    match (earlier.count(), later.count()) {
        (0.0, _) => later,
        (_, 0.0) => earlier,
        _ => earlier.combine(later),
    }
}

#[derive(Clone, Copy, Default)]
pub struct Spread {
    pub n: f64,
    pub mean: f64,
    /// The sum of the squared distances from the mean.
    pub m2: f64,
}

impl Moments for Spread {
    type Row = f64;
    type Fields = [f64; 3];

    fn to_fields(self) -> [f64; 3] {
        [self.n, self.mean, self.m2]
    }

    fn from_fields([n, mean, m2]: [f64; 3]) -> Spread {
        Spread { n, mean, m2 }
    }

    fn count(&self) -> f64 {
        self.n
    }

    #[inline]
    fn add(self, value: f64) -> Spread {
        let (n, delta) = (self.n + 1.0, value - self.mean);
        let step = delta / n;
        Spread { n, mean: self.mean + step, m2: self.m2 + delta * (delta - step) }
    }

    #[inline]
    fn combine(self, later: Spread) -> Spread {
        let (n, delta) = (self.n + later.n, later.mean - self.mean);
        let step = delta / n;
        Spread { n, mean: self.mean + step * later.n, m2: self.m2 + later.m2 + delta * step * self.n * later.n }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub spread: Spread,
    pub m3: f64,
    pub m4: f64,
}

impl Moments for Shape {
    type Row = f64;
    type Fields = [f64; 5];

    fn to_fields(self) -> [f64; 5] {
        [self.spread.n, self.spread.mean, self.spread.m2, self.m3, self.m4]
    }

    fn from_fields([n, mean, m2, m3, m4]: [f64; 5]) -> Shape {
        Shape { spread: Spread { n, mean, m2 }, m3, m4 }
    }

    fn count(&self) -> f64 {
        self.spread.n
    }

    #[inline]
    fn add(self, value: f64) -> Shape {
        let (spread, delta) = (self.spread.add(value), value - self.spread.mean);
        let step = delta / spread.n;
        let (delta2, step2) = (delta * delta, step * step);
        let m3 = self.m3 - 3.0 * step * spread.m2 + delta * (delta2 - step2);
        let m4 = self.m4 - 4.0 * step * m3 - 6.0 * step2 * spread.m2 + delta * (delta * delta2 - step * step2);
        Shape { spread, m3, m4 }
    }

    #[inline]
    fn combine(self, later: Shape) -> Shape {
        let (a, b) = (self.spread, later.spread);
        let (spread, delta) = (a.combine(b), b.mean - a.mean);
        let step = delta / spread.n;
        let weight = step * step * delta * a.n * b.n;
        let m3 = self.m3 + later.m3 + weight * (a.n - b.n) + 3.0 * step * (a.n * b.m2 - b.n * a.m2);
        let m4 = self.m4
            + later.m4
            + weight * step * (a.n * a.n - a.n * b.n + b.n * b.n)
            + 6.0 * step * step * (a.n * a.n * b.m2 + b.n * b.n * a.m2)
            + 4.0 * step * (a.n * later.m3 - b.n * self.m3);
        Shape { spread, m3, m4 }
    }
}

/// Pairs of a dependent `y` and an independent `x`.
#[derive(Clone, Copy, Default)]
pub struct Pairs {
    pub y: Spread,
    pub x: Spread,
    /// The sum of the products of the distances from the means.
    pub products: f64,
}

impl Moments for Pairs {
    type Row = [f64; 2];
    type Fields = [f64; 6];

    fn to_fields(self) -> [f64; 6] {
        [self.x.n, self.y.mean, self.y.m2, self.x.mean, self.x.m2, self.products]
    }

    fn from_fields([n, y_mean, y_m2, x_mean, x_m2, products]: [f64; 6]) -> Pairs {
        Pairs { y: Spread { n, mean: y_mean, m2: y_m2 }, x: Spread { n, mean: x_mean, m2: x_m2 }, products }
    }

    fn count(&self) -> f64 {
        self.x.n
    }

    #[inline]
    fn add(self, [y, x]: [f64; 2]) -> Pairs {
        let new_x = self.x.add(x);
        Pairs { y: self.y.add(y), x: new_x, products: self.products + (y - self.y.mean) * (x - new_x.mean) }
    }

    #[inline]
    fn combine(self, later: Pairs) -> Pairs {
        let (y, x) = (self.y.combine(later.y), self.x.combine(later.x));
        let between = (later.y.mean - self.y.mean) * ((later.x.mean - self.x.mean) / x.n) * self.x.n * later.x.n;
        Pairs { y, x, products: self.products + later.products + between }
    }
}

/// The aggregate that applies `statistic` to the moments of the rows without NULLs, or is NULL if there are none.
pub fn aggregator<M: Moments>(statistic: fn(M) -> Option<f64>) -> Aggregator {
    Aggregator::new(Type::Double, move || Statistic { moments: Vec::new(), statistic })
}

struct Statistic<M> {
    moments: Vec<M>,
    statistic: fn(M) -> Option<f64>,
}

/// The values of columns of DOUBLEs, row after row.
fn interleave(columns: &[ArrayRef]) -> ScalarBuffer<f64> {
    if let [only] = columns {
        return f64::values(only).clone();
    }
    let mut rows = vec![0.0; columns.len() * columns[0].len()];
    for (index, column) in columns.iter().enumerate() {
        rows.chunks_exact_mut(columns.len()).zip(f64::values(column)).for_each(|(row, &value)| row[index] = value);
    }
    rows.into()
}

fn rows_of(args: &[Vector]) -> Result<ScalarBuffer<f64>> {
    Ok(interleave(&args.iter().map(Vector::to_array).collect::<Result<Vec<_>>>()?))
}

impl<M: Moments> Accumulator for Statistic<M> {
    fn grow(&mut self, groups: usize) {
        self.moments.resize(groups.max(self.moments.len()), M::default());
    }

    fn update(&mut self, args: &[Vector], groups: Groups) -> Result<()> {
        let (rows, nulls) = (rows_of(args)?, any_nulls(args));
        scatter(
            &mut self.moments,
            (bytemuck::cast_slice(&rows), nulls.as_ref()),
            groups,
            M::default(),
            M::add,
            combine,
        );
        Ok(())
    }

    fn merge(&mut self, states: &ArrayRef, groups: Groups) -> Result<()> {
        let states = interleave(states.as_struct().columns());
        let states: &[M::Fields] = bytemuck::cast_slice(&states);
        groups.for_each(None, |row, group| {
            self.moments[group] = combine(self.moments[group], M::from_fields(states[row]))
        });
        Ok(())
    }

    fn update_frames(&mut self, args: &[Vector], frames: Frames) -> Result<bool> {
        let rows = rows_of(args)?;
        let rows: &[M::Row] = bytemuck::cast_slice(&rows);
        self.moments = frames.fold(any_nulls(args).as_ref(), M::default(), |row| M::default().add(rows[row]), combine);
        Ok(true)
    }

    fn export(&mut self) -> Result<ArrayRef> {
        let fields: Vec<M::Fields> = mem::take(&mut self.moments).into_iter().map(M::to_fields).collect();
        let (values, width) = (bytemuck::cast_slice::<_, f64>(&fields), size_of::<M::Fields>() / size_of::<f64>());
        let column = |index: usize| Float64Array::from_iter_values(values.chunks_exact(width).map(|row| row[index]));
        state::record((0..width).map(|index| Arc::new(column(index)) as ArrayRef).collect(), None)
    }

    fn finish(&mut self) -> Result<Vector> {
        let moments = mem::take(&mut self.moments).into_iter();
        let results = moments.map(|moments| Some(moments).filter(|it| it.count() > 0.0).and_then(self.statistic));
        Ok(Vector::Flat(Arc::new(results.collect::<Float64Array>())))
    }

    fn bytes(&self) -> usize {
        self.moments.capacity() * size_of::<M>()
    }
}
