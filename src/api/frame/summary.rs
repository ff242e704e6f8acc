//! Statistics of every column.

use super::DataFrame;
use crate::api::Column;
use crate::api::dsl::{avg, col, count, lit, max, min, null};
use crate::config::Inference;
use crate::error::Result;
use crate::types::Type;

impl DataFrame {
    /// A row for each column, as `SUMMARIZE` gives: its name and type, least and greatest values, estimated distinct
    /// values, mean, standard deviation, estimated quartiles, number of rows and percentage of NULLs.
    pub fn summarize(&self) -> Result<DataFrame> {
        let row = |(own, column): (&crate::plan::Column, Column)| {
            let when = |applies: bool, value: Column, ty: Type| if applies { value } else { null() }.cast(ty);
            let (ordered, numeric) = (own.ty.is_orderable() && own.ty != Type::Null, own.ty.is_numeric());
            let call = |name, extra: Option<f64>| {
                Column::call(name, [column.clone()].into_iter().chain(extra.map(lit)).collect())
            };
            let quartile = |fraction| when(numeric, call("percentile_approx", Some(fraction)), Type::String);
            let nulls = Column::call("try_divide", vec![(count(1) - count(column.clone())) * 100.0, count(1)]);
            record([
                ("column_name", lit(&*own.name)),
                ("column_type", lit(own.ty.to_string())),
                ("min", when(ordered, min(column.clone()), Type::String)),
                ("max", when(ordered, max(column.clone()), Type::String)),
                (
                    "approx_unique",
                    when(ordered && !own.ty.is_nested(), call("approx_count_distinct", None), Type::BigInt),
                ),
                ("avg", when(numeric, avg(column.clone().cast(Type::Double)), Type::Double)),
                ("std", when(numeric, call("stddev", None), Type::Double)),
                ("q25", quartile(0.25)),
                ("q50", quartile(0.5)),
                ("q75", quartile(0.75)),
                ("count", count(1)),
                ("null_percentage", nulls.cast(Type::Decimal(5, 2))),
            ])
        };
        let frame = self.with_final_types()?;
        frame.rows_of_aggregates(frame.outputs().map(row).collect())
    }

    /// Spark's `describe`: the count, mean, standard deviation, least and greatest value of each column of numbers or
    /// strings, as strings.
    pub fn describe(&self) -> Result<DataFrame> {
        let frame = self.with_final_types()?;
        let row = |(label, function): (&str, &str)| {
            let described = frame.outputs().filter(|(own, _)| own.ty.is_numeric() || own.ty.is_string());
            let cells = described.map(|(own, column)| {
                let needs_number = own.ty.is_string() && matches!(function, "avg" | "stddev");
                let value = if needs_number { column.try_cast(Type::Double) } else { column };
                (&*own.name, Column::call(function, vec![value]).cast(Type::String))
            });
            record([("summary", lit(label))].into_iter().chain(cells))
        };
        let statistics = [("count", "count"), ("mean", "avg"), ("stddev", "stddev"), ("min", "min"), ("max", "max")];
        frame.rows_of_aggregates(statistics.map(row).into())
    }

    /// The statistics that a column gets depend on its type, so that must be no guess.
    fn with_final_types(&self) -> Result<DataFrame> {
        let frame =
            self.session().watched(|| self.snapshot.inferring(Inference::All).frame(self.plans.relation.clone()))?;
        Ok(DataFrame { calls: self.calls, ..frame })
    }

    fn rows_of_aggregates(&self, rows: Vec<Column>) -> Result<DataFrame> {
        self.agg([Column::call("array", rows).alias("rows")])?.select([Column::call("inline", vec![col("rows")])])
    }
}

fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Column)>) -> Column {
    Column::call("named_struct", fields.into_iter().flat_map(|(name, value)| [lit(name), value]).collect())
}
