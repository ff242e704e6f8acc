//! Missing values: NULL, and in floating-point columns NaN.

use super::DataFrame;
use crate::api::dsl::{lit, when};
use crate::api::{Column, Operand};
use crate::error::Result;
use crate::types::{Scalar, Type};

/// The calls of [`DataFrame::na`], which treat NULL and NaN as missing.
///
/// ```
/// let readings = zeolite::Session::new().sql("VALUES (1, NULL), (NULL, 'b'), (3, 'c') AS readings(level, label)")?;
/// assert_eq!(readings.na().drop_any()?.count()?, 1);
/// assert_eq!(readings.na().fill(0)?.na().drop_any()?.count()?, 2);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct DataFrameNaFunctions {
    frame: DataFrame,
    subset: Option<Vec<String>>,
}

impl DataFrame {
    /// Starts to drop, fill or replace values.
    pub fn na(&self) -> DataFrameNaFunctions {
        DataFrameNaFunctions { frame: self.clone(), subset: None }
    }
}

impl DataFrameNaFunctions {
    /// Looks only at these columns.
    pub fn subset<'a>(self, columns: impl IntoIterator<Item = &'a str>) -> DataFrameNaFunctions {
        DataFrameNaFunctions { subset: Some(columns.into_iter().map(str::to_owned).collect()), ..self }
    }

    /// Drops the rows in which any value is missing.
    pub fn drop_any(self) -> Result<DataFrame> {
        self.frame.filter(self.presence()?.into_iter().fold(lit(true), |all, present| all & present))
    }

    /// Drops the rows in which all values are missing.
    pub fn drop_all(self) -> Result<DataFrame> {
        self.frame.filter(self.presence()?.into_iter().fold(lit(false), |any, present| any | present))
    }

    /// Drops the rows that have fewer than `least` values.
    pub fn drop_below(self, least: i32) -> Result<DataFrame> {
        let mut counts: Vec<Column> = self.presence()?.into_iter().map(|present| present.cast(Type::Int)).collect();
        // Summed in pairs, since a chain over thousands of columns would nest too deeply.
        while counts.len() > 1 {
            counts = counts.chunks(2).filter_map(|pair| pair.iter().cloned().reduce(|a, b| a + b)).collect();
        }
        self.frame.filter(counts.pop().unwrap_or_else(|| lit(0)).ge(least))
    }

    /// Puts `value` in place of what is missing, in the columns of its kind: numbers, strings, or its own type.
    pub fn fill(self, value: impl Into<Scalar>) -> Result<DataFrame> {
        let value = value.into();
        self.rewrite(value.ty(), |column, ty| {
            when(is_present(column.clone(), ty), column).otherwise(lit(value.clone()).cast(ty.clone()))
        })
    }

    /// Puts the second value of each pair in place of the first, in the columns of their kind.
    pub fn replace<T: Into<Scalar>>(self, pairs: impl IntoIterator<Item = (T, T)>) -> Result<DataFrame> {
        let pairs: Vec<(Scalar, Scalar)> = pairs.into_iter().map(|(old, new)| (old.into(), new.into())).collect();
        let Some((first, _)) = pairs.first() else { return Ok(self.frame) };
        self.rewrite(first.ty(), |column, ty| {
            let branch = |case: Column, (old, new): &(Scalar, Scalar)| {
                case.when(column.clone().eq(old.clone()), new.clone().into_column().cast(ty.clone()))
            };
            pairs.iter().fold(when(lit(false), column.clone()), branch).otherwise(column)
        })
    }

    fn chosen(&self) -> Result<DataFrame> {
        self.subset.as_ref().map_or_else(|| Ok(self.frame.clone()), |names| self.frame.select(names))
    }

    fn presence(&self) -> Result<Vec<Column>> {
        Ok(self.chosen()?.outputs().map(|(own, column)| is_present(column, &own.ty)).collect())
    }

    /// Changes the chosen columns whose type is of the same kind as `kind`.
    fn rewrite(&self, kind: &Type, change: impl Fn(Column, &Type) -> Column) -> Result<DataFrame> {
        let chosen: hashbrown::HashSet<_> = self.chosen()?.outputs().map(|(own, _)| own.id).collect();
        self.frame.select(self.frame.outputs().map(|(own, column)| {
            let fits = own.ty == *kind || own.ty.is_numeric() && kind.is_numeric();
            if fits && chosen.contains(&own.id) { change(column, &own.ty).alias(&own.name) } else { column }
        }))
    }
}

fn is_present(column: Column, ty: &Type) -> Column {
    if ty.is_floating() { column.clone().is_not_null() & !column.is_nan() } else { column.is_not_null() }
}
