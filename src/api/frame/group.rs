//! Grouping and pivoting.

use super::DataFrame;
use crate::api::column::{columns, exprs};
use crate::api::dsl::count;
use crate::api::{Column, Operand};
use crate::error::{Result, bail};
use crate::plan::unresolved::{Expr, GroupBy, GroupingElement, Pivot, Relation, Select};
use crate::types::Scalar;

/// The most values for which a pivot makes columns unasked, as in Spark.
const MAX_PIVOT_VALUES: usize = 10_000;

/// Rows in groups, waiting for their aggregates.
///
/// ```
/// use zeolite::dsl::sum;
///
/// let sales = zeolite::Session::new().sql("VALUES ('tea', 2023, 5), ('tea', 2024, 7) AS sales(item, year, units)")?;
/// let by_year = sales.group_by(["item"]).pivot("year")?.agg([sum("units")])?;
/// assert_eq!(by_year.columns(), ["item", "2023", "2024"]);
/// # Ok::<(), zeolite::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupedData {
    frame: DataFrame,
    keys: Vec<Column>,
    grouping: Grouping,
    pivot: Option<(Column, Vec<Column>)>,
}

#[derive(Clone, Debug)]
enum Grouping {
    Plain,
    Rollup,
    Cube,
    Sets(Vec<Vec<Column>>),
}

impl DataFrame {
    /// Groups the rows that have the same keys.
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(columns(keys), Grouping::Plain)
    }

    /// Groups by all the keys, then by all but the last, and so on to none.
    pub fn rollup(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(columns(keys), Grouping::Rollup)
    }

    /// Groups by every subset of the keys.
    pub fn cube(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> GroupedData {
        self.grouped(columns(keys), Grouping::Cube)
    }

    /// Groups by each of `sets`, which are subsets of `keys`.
    pub fn grouping_sets(
        &self,
        sets: Vec<Vec<Column>>,
        keys: impl IntoIterator<Item = impl Into<Column>>,
    ) -> GroupedData {
        self.grouped(columns(keys), Grouping::Sets(sets))
    }

    /// Aggregates all rows into one.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Column>) -> Result<DataFrame> {
        self.grouped(Vec::new(), Grouping::Plain).agg(aggregates)
    }

    fn grouped(&self, keys: Vec<Column>, grouping: Grouping) -> GroupedData {
        GroupedData { frame: self.clone(), keys, grouping, pivot: None }
    }
}

impl GroupedData {
    /// A row for each group, with its keys and then these aggregates.
    pub fn agg(self, aggregates: impl IntoIterator<Item = Column>) -> Result<DataFrame> {
        let (input, keys, aggregates) = (self.frame.input(), exprs(self.keys)?, exprs(aggregates)?);
        if let Some((column, values)) = self.pivot {
            if !matches!(self.grouping, Grouping::Plain) {
                bail!(UNSUPPORTED_FEATURE, "only the groups of `group_by` can be pivoted");
            }
            let pivot =
                Pivot { input, keys: Some(keys), aggregates, column: column.into_expr()?, values: exprs(values)? };
            return self.frame.then(Relation::Pivot(Box::new(pivot)));
        }
        let plain: Vec<Expr> = keys.iter().cloned().map(Expr::without_alias).collect();
        let each = |keys: Vec<Expr>| keys.into_iter().map(|key| vec![key]).collect();
        let (element, declared) = match self.grouping {
            Grouping::Plain => (GroupingElement::Keys(plain), Vec::new()),
            Grouping::Rollup => (GroupingElement::Rollup(each(plain)), Vec::new()),
            Grouping::Cube => (GroupingElement::Cube(each(plain)), Vec::new()),
            Grouping::Sets(sets) => {
                let sets = sets.into_iter().map(|set| exprs(set).map(GroupingElement::Keys));
                (GroupingElement::Sets(sets.collect::<Result<_>>()?), plain)
            }
        };
        let group_by = Some(GroupBy { elements: vec![element], declared, ordinals: false });
        self.frame.then(Select { group_by, ..Select::new(input, [keys, aggregates].concat()) })
    }

    /// A row for each group, with its keys and its number of rows as `count`.
    pub fn count(self) -> Result<DataFrame> {
        self.agg([count(1).alias("count")])
    }

    /// Computes the aggregates apart for each of these values of `column`, each in a column of its own.
    pub fn pivot_values(
        self,
        column: impl Into<Column>,
        values: impl IntoIterator<Item = impl Operand>,
    ) -> GroupedData {
        GroupedData { pivot: Some((column.into(), values.into_iter().map(Operand::into_column).collect())), ..self }
    }

    /// As [`pivot_values`](Self::pivot_values), for all the values of `column` in order. It runs a query to find them.
    pub fn pivot(self, column: impl Into<Column>) -> Result<GroupedData> {
        let column = column.into();
        let distinct = self.frame.select([column.clone().alias("value")])?.distinct()?;
        let ty = distinct.schema().remove(0).ty;
        let mut values = Vec::new();
        for batch in distinct.sort(["value"])?.limit(MAX_PIVOT_VALUES + 1)?.collect()? {
            values.extend((0..batch.num_rows()).map(|row| Scalar::at(ty.clone(), batch.column(0), row)));
        }
        if values.len() > MAX_PIVOT_VALUES {
            bail!(PIVOT_TOO_MANY_VALUES, "{column} has more than {MAX_PIVOT_VALUES} values: list those that you need");
        }
        Ok(self.pivot_values(column, values))
    }
}
