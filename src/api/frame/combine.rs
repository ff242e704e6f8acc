//! Calls that make one DataFrame from two, and DataFrames as subqueries.

use std::sync::Arc;

use super::DataFrame;
use crate::api::Column;
use crate::api::dsl::null;
use crate::error::{Result, Span};
use crate::plan::unresolved::{ExprKind, Join, JoinConstraint, JoinKind, Relation, SetOperator};

impl DataFrame {
    /// Pairs the rows for which `condition` is true.
    ///
    /// ```
    /// use zeolite::JoinKind;
    /// use zeolite::dsl::col;
    ///
    /// let numbers = zeolite::Session::new().range(0..10)?;
    /// let (half, whole) = (numbers.alias("half")?, numbers.alias("whole")?);
    /// assert_eq!(half.join(&whole, col("whole.id").eq(col("half.id") * 2), JoinKind::Inner)?.count()?, 5);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn join(&self, right: &DataFrame, condition: Column, kind: JoinKind) -> Result<DataFrame> {
        self.joined(right, kind, JoinConstraint::On(condition.into_expr()?))
    }

    /// Pairs the rows that agree in these columns, each of which comes out once.
    pub fn join_using<'a>(
        &self,
        right: &DataFrame,
        columns: impl IntoIterator<Item = &'a str>,
        kind: JoinKind,
    ) -> Result<DataFrame> {
        self.joined(right, kind, JoinConstraint::Using(columns.into_iter().map(str::to_owned).collect()))
    }

    /// Pairs every row with every row.
    pub fn cross_join(&self, right: &DataFrame) -> Result<DataFrame> {
        self.joined(right, JoinKind::Cross, JoinConstraint::None)
    }

    fn joined(&self, other: &DataFrame, kind: JoinKind, constraint: JoinConstraint) -> Result<DataFrame> {
        let (left, right) = (self.input(), other.input());
        self.then_with(other, Join { kind, left, right, constraint, lateral: false, span: Span::default() }.into())
    }

    /// The rows of both, duplicates included, with columns matched by position: SQL's `UNION ALL`.
    pub fn union(&self, other: &DataFrame) -> Result<DataFrame> {
        self.set_operation(other, SetOperator::Union, true, false)
    }

    /// As [`union`](Self::union), with columns matched by name. With `allow_missing_columns`, one that a side lacks is
    /// NULL there.
    ///
    /// ```
    /// let session = zeolite::Session::new();
    /// let both = session.sql("SELECT 1 AS a, 2 AS b")?.union_by_name(&session.sql("SELECT 3 AS c, 4 AS a")?, true)?;
    /// assert_eq!(both.columns(), ["a", "b", "c"]);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn union_by_name(&self, other: &DataFrame, allow_missing_columns: bool) -> Result<DataFrame> {
        if !allow_missing_columns {
            return self.set_operation(other, SetOperator::Union, true, true);
        }
        let completed = |frame: &DataFrame, other: &DataFrame| {
            let own: hashbrown::HashSet<String> = frame.columns().into_iter().map(str::to_lowercase).collect();
            let missing = other.columns().into_iter().filter(|name| !own.contains(&name.to_lowercase()));
            frame.with_columns(missing.map(|name| (name, null())))
        };
        completed(self, other)?.union_by_name(&completed(other, self)?, false)
    }

    /// The distinct rows that both have.
    pub fn intersect(&self, other: &DataFrame) -> Result<DataFrame> {
        self.set_operation(other, SetOperator::Intersect, false, false)
    }

    /// Each row as often as the side that has it less often.
    pub fn intersect_all(&self, other: &DataFrame) -> Result<DataFrame> {
        self.set_operation(other, SetOperator::Intersect, true, false)
    }

    /// The distinct rows that `other` lacks.
    pub fn except(&self, other: &DataFrame) -> Result<DataFrame> {
        self.set_operation(other, SetOperator::Except, false, false)
    }

    /// Each row as many more times as this has it than `other` does.
    pub fn except_all(&self, other: &DataFrame) -> Result<DataFrame> {
        self.set_operation(other, SetOperator::Except, true, false)
    }

    fn set_operation(&self, other: &DataFrame, op: SetOperator, all: bool, by_name: bool) -> Result<DataFrame> {
        let inputs = vec![self.input(), other.input()];
        self.then_with(other, Arc::new(Relation::SetOperation { op, all, by_name, inputs, span: Span::default() }))
    }

    /// The only value of this DataFrame, or NULL if it has no row, as a column of another.
    ///
    /// ```
    /// use zeolite::dsl::{avg, col};
    ///
    /// let numbers = zeolite::Session::new().range(0..10)?;
    /// assert_eq!(numbers.filter(col("id").gt(numbers.agg([avg("id")])?.scalar()))?.count()?, 5);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn scalar(&self) -> Column {
        Column::leaf(ExprKind::ScalarSubquery(self.input()))
    }

    /// Whether this DataFrame has a row, as a column of another.
    pub fn exists(&self) -> Column {
        Column::leaf(ExprKind::Exists(self.input()))
    }
}

impl Column {
    /// Whether the value equals one in the only column of `values`.
    pub fn isin_frame(self, values: &DataFrame) -> Column {
        let query = values.input();
        Column::over_all(vec![self], |mut value| Ok(ExprKind::InSubquery { values: value.remove(0).into_row(), query }))
    }
}
