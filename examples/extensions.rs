//! A function, an aggregate, a table source and an optimizer rule of one's own, all in one query. Run it with
//! `cargo run --example extensions`.

use std::sync::Arc;

use zeolite::arrow::array::{ArrayRef, Int32Array, RecordBatch};
use zeolite::extend::rules::{Expr, Rule};
use zeolite::extend::{Aggregator, Comparison, Filter, Partition, Selection, TableSource};
use zeolite::{DataFrame, ExplainMode, Field, Result, Session, Type};

/// A table of all dominoes, in a partition for each number of pips on the higher half.
struct Dominoes;

impl TableSource for Dominoes {
    fn fields(&self) -> Vec<Field> {
        vec![Field::new("high", Type::Int), Field::new("low", Type::Int)]
    }

    fn scan(&self, selection: &Selection) -> Result<Vec<Partition>> {
        let rules_out = |filter: &Filter, high: i32| {
            filter.column == 0 && filter.op == Comparison::GtEq && filter.value.as_i64() > Some(high.into())
        };
        let partition = |high: i32| {
            let highs: ArrayRef = Arc::new(Int32Array::from_iter_values((0..=high).map(|_| high)));
            let lows: ArrayRef = Arc::new(Int32Array::from_iter_values(0..=high));
            let batch = RecordBatch::try_from_iter([("high", highs), ("low", lows)])?.project(&selection.columns)?;
            Ok(Box::new(std::iter::once(Ok(batch))) as Partition)
        };
        (0..=6).filter(|&high| !selection.filters.iter().any(|filter| rules_out(filter, high))).map(partition).collect()
    }
}

/// The distance from the least value to the greatest.
struct Spread;

impl Aggregator for Spread {
    type Input = i32;
    type Buffer = (i32, i32);
    type Output = Option<i64>;

    fn zero(&self) -> (i32, i32) {
        (i32::MAX, i32::MIN)
    }

    fn reduce(&self, bounds: &mut (i32, i32), value: i32) {
        self.merge(bounds, (value, value));
    }

    fn merge(&self, bounds: &mut (i32, i32), (least, most): (i32, i32)) {
        *bounds = (bounds.0.min(least), bounds.1.max(most));
    }

    fn finish(&self, (least, most): (i32, i32)) -> Option<i64> {
        (least <= most).then(|| i64::from(most) - i64::from(least))
    }
}

/// The optimizer cannot know that `mirror(mirror(x))` is `x`.
const MIRROR_TWICE: Rule = Rule::exprs("MirrorTwice", |expr, _| {
    let mirrored = |expr: &Expr| match expr {
        Expr::Call { function, args } if &*function.name == "mirror" => Some(args[0].clone()),
        _ => None,
    };
    let Some(original) = mirrored(expr).as_ref().and_then(mirrored) else { return Ok(false) };
    *expr = original;
    Ok(true)
});

/// Extends the session, and gives a query that uses all of it.
pub fn extended_query(session: &Session) -> Result<DataFrame> {
    session.register_function("mirror", |pips: i32| 6 - pips)?;
    session.register_aggregate("spread", Spread)?;
    session.read_source(Dominoes)?.create_temp_view("dominoes")?;
    session.register_rule(MIRROR_TWICE);
    session.sql(
        "SELECT mirror(high) AS mirrored, spread(high + low) AS spread FROM dominoes
         WHERE mirror(mirror(high)) >= 5 GROUP BY high ORDER BY high",
    )
}

fn main() -> Result<()> {
    let query = extended_query(&Session::new())?;
    println!("{}", query.explain(ExplainMode::Rules)?);
    query.show()
}
