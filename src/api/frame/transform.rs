//! Calls that make one DataFrame from another.

use super::DataFrame;
use crate::analyzer::WITHIN_WATERMARK;
use crate::api::Column;
use crate::api::Window;
use crate::api::column::{exprs, sort_keys};
use crate::api::dsl::{col, expr, lit};
use crate::error::{Result, bail};
use crate::plan::unresolved::{Expr, Relation, Select, Unpivot};

/// The name of a column that a call adds for its own use, and removes again.
const SCRATCH: &str = "__zeolite_scratch";
/// The names of more files would not sort in their order.
const MAX_PARTS: usize = 100_000;

impl DataFrame {
    /// Computes these columns.
    ///
    /// ```
    /// use zeolite::dsl::{col, explode, lit, split};
    ///
    /// let lines = zeolite::Session::new().sql("SELECT 7 AS line, 'to be or' AS text")?;
    /// let words = lines.select([col("line"), explode(split("text", lit(" "))).alias("word")])?;
    /// assert_eq!((words.columns(), words.count()?), (vec!["line", "word"], 3));
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.then(Select::new(self.input(), exprs(columns)?))
    }

    /// Computes columns that are written in SQL.
    pub fn select_expr<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> Result<DataFrame> {
        self.select(columns.into_iter().map(expr))
    }

    /// Keeps the rows for which `condition` is true.
    pub fn filter(&self, condition: Column) -> Result<DataFrame> {
        self.then(Relation::Filter { input: self.input(), predicate: condition.into_expr()? })
    }

    /// Adds a column, or replaces the one that has this name.
    pub fn with_column(&self, name: &str, column: Column) -> Result<DataFrame> {
        self.with_columns([(name, column)])
    }

    /// Adds or replaces several columns at once.
    pub fn with_columns<'a>(&self, columns: impl IntoIterator<Item = (&'a str, Column)>) -> Result<DataFrame> {
        let columns = exprs(columns.into_iter().map(|(name, column)| column.alias(name)))?;
        self.then(Relation::WithColumns { input: self.input(), columns, replace: true })
    }

    /// Renames a column, if there is one of that name.
    pub fn with_column_renamed(&self, name: &str, new_name: &str) -> Result<DataFrame> {
        let lower = name.to_lowercase();
        self.select(
            self.outputs()
                .map(|(own, column)| if own.name.to_lowercase() == lower { column.alias(new_name) } else { column }),
        )
    }

    /// Renames all columns, in order.
    pub fn to_df<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<DataFrame> {
        let (names, count) = (names.into_iter().collect::<Vec<_>>(), self.columns().len());
        if names.len() != count {
            bail!(ASSIGNMENT_ARITY_MISMATCH, "{count} columns cannot take {} names", names.len());
        }
        self.select(self.outputs().zip(names).map(|((_, column), name)| column.alias(name)))
    }

    /// Removes those of these columns that exist.
    pub fn drop(&self, columns: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.then(Relation::DropColumns { input: self.input(), columns: exprs(columns)?, strict: false })
    }

    /// Gives the rows a name that qualifies their columns, as in `col("f.origin")`.
    pub fn alias(&self, name: &str) -> Result<DataFrame> {
        self.then(Relation::Alias { input: self.input(), name: name.to_owned(), columns: Vec::new() })
    }

    /// Orders the rows. [`Column::desc`] and its kin give a key its direction.
    pub fn sort(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.then(Relation::Sort { input: self.input(), keys: sort_keys(keys)?, global: true, ordinals: false })
    }

    /// The same as [`sort`](Self::sort).
    pub fn order_by(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.sort(keys)
    }

    /// Keeps the first rows.
    pub fn limit(&self, rows: usize) -> Result<DataFrame> {
        self.then(Relation::Limit { input: self.input(), limit: Some(row_count(rows)?), offset: None })
    }

    /// Skips the first rows.
    pub fn offset(&self, rows: usize) -> Result<DataFrame> {
        self.then(Relation::Limit { input: self.input(), limit: None, offset: Some(row_count(rows)?) })
    }

    /// Keeps one of each set of equal rows.
    pub fn distinct(&self) -> Result<DataFrame> {
        self.then(Relation::Distinct { input: self.input() })
    }

    /// Keeps one of each set of rows that have the same keys.
    pub fn drop_duplicates(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.first_rows(&Window::new().partition_by(keys).order_by([lit(true)]))
    }

    /// As [`drop_duplicates`](Self::drop_duplicates), for a stream whose copies of a row are never further apart in
    /// event time than the delay of its watermark. A key is forgotten after that.
    pub fn drop_duplicates_within_watermark(
        &self,
        keys: impl IntoIterator<Item = impl Into<Column>>,
    ) -> Result<DataFrame> {
        self.first_rows(&Window::new().partition_by(keys).order_by([lit(WITHIN_WATERMARK)]))
    }

    fn first_rows(&self, window: &Window) -> Result<DataFrame> {
        let place = Column::call("row_number", Vec::new()).over(window);
        self.with_column(SCRATCH, place)?.filter(col(SCRATCH).eq(1))?.drop([SCRATCH])
    }

    /// Whether the query reads a stream, and so is run by `write_stream`.
    pub fn is_streaming(&self) -> bool {
        self.plans.analysis.is_streaming
    }

    /// Names the event time of a stream, and how far a row may lag behind the latest, such as `10 minutes`. Rows that
    /// are later than that are dropped, so that windows can close and their state be freed.
    pub fn with_watermark(&self, event_time: &str, delay: &str) -> Result<DataFrame> {
        let (time, delay) = (col(event_time).into_expr()?, Expr::literal(delay));
        self.then(Relation::Watermark { input: self.input(), time, delay })
    }

    /// Keeps each row with this probability.
    pub fn sample(&self, fraction: f64, seed: Option<i64>) -> Result<DataFrame> {
        if !(0.0..=1.0).contains(&fraction) {
            bail!(INVALID_SAMPLE_FRACTION, "a sample takes a fraction from 0 to 1, not {fraction}");
        }
        self.then(Relation::Sample { input: self.input(), fraction, seed })
    }

    /// Deals the rows into parts whose sizes follow `weights`. The parts depend on the rows and the seed alone, and
    /// not on their order, so they never overlap, however often they are computed.
    ///
    /// ```
    /// let parts = zeolite::Session::new().range(0..1000)?.random_split(&[0.8, 0.2], 42)?;
    /// assert_eq!(parts[0].count()? + parts[1].count()?, 1000);
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn random_split(&self, weights: &[f64], seed: i64) -> Result<Vec<DataFrame>> {
        const RANGE: i64 = 1 << 52;
        let total: f64 = weights.iter().sum();
        if !(total > 0.0 && total.is_finite()) || weights.iter().any(|&weight| weight < 0.0) {
            bail!(INVALID_PARAMETER_VALUE, "weights must not be negative, and must have a positive sum");
        }
        let values: Vec<_> = self.outputs().map(|(_, column)| column.cast(crate::Type::String)).collect();
        // Numbering the copies of a row lets each be dealt on its own.
        let copies = Window::new().partition_by(values.clone()).order_by([lit(true)]);
        let numbered = self.with_column(SCRATCH, Column::call("row_number", Vec::new()).over(&copies))?;
        let hash = Column::call("xxhash64", [vec![lit(seed), col(SCRATCH)], values].concat()).bitwise_and(RANGE - 1);
        let bound = |part: usize| (weights[..part].iter().sum::<f64>() / total * RANGE as f64) as i64;
        let part = |part| numbered.filter(hash.clone().between(bound(part), bound(part + 1) - 1))?.drop([SCRATCH]);
        (0..weights.len()).map(part).collect()
    }

    /// Makes a later write to a folder cut the rows, in their order, into so many files of equal length. It changes no
    /// answer, and a query uses all threads without it.
    pub fn repartition(&self, parts: usize) -> Result<DataFrame> {
        if !(1..=MAX_PARTS).contains(&parts) {
            bail!(INVALID_PARAMETER_VALUE, "there can be from 1 to {MAX_PARTS} partitions, not {parts}");
        }
        Ok(DataFrame { parts: Some(parts), ..self.clone() })
    }

    /// Asks that rows with the same keys be together, as `DISTRIBUTE BY` does. It changes no answer.
    pub fn repartition_by(&self, keys: impl IntoIterator<Item = impl Into<Column>>) -> Result<DataFrame> {
        self.then(Relation::Repartition { input: self.input(), keys: exprs(keys)? })
    }

    /// Advises a join on how to hold these rows: `broadcast` or `shuffle_hash`.
    pub fn hint(&self, name: &str) -> Result<DataFrame> {
        self.then(Relation::Hint { input: self.input(), name: name.to_owned(), args: Vec::new() })
    }

    /// Makes a row for each row and each of `values`, which has the `ids`, that column's name and its value.
    ///
    /// ```
    /// let wide = zeolite::Session::new().sql("SELECT 'tea' AS item, 5 AS spring, 7 AS fall")?;
    /// let long = wide.unpivot(&["item"], &["spring", "fall"], "season", "units")?;
    /// assert_eq!((long.columns(), long.count()?), (vec!["item", "season", "units"], 2));
    /// # Ok::<(), zeolite::Error>(())
    /// ```
    pub fn unpivot(&self, ids: &[&str], values: &[&str], name_column: &str, value_column: &str) -> Result<DataFrame> {
        let source = |&name: &&str| Ok((exprs([name])?, None));
        self.then(Relation::Unpivot(Box::new(Unpivot {
            input: self.select(ids.iter().chain(values).copied())?.input(),
            include_nulls: true,
            value_columns: vec![value_column.to_owned()],
            name_column: name_column.to_owned(),
            sources: values.iter().map(source).collect::<Result<_>>()?,
        })))
    }
}

fn row_count(rows: usize) -> Result<Expr> {
    let Ok(rows) = i32::try_from(rows) else {
        bail!(INVALID_LIMIT_LIKE_EXPRESSION, "a limit or an offset is at most {}", i32::MAX);
    };
    Ok(Expr::literal(rows))
}
