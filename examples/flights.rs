//! The query of `flights.sql` as a DataFrame program. Run it with `cargo run --release --example flights`.

use zeolite::dsl::{avg, col, count, round};
use zeolite::{DataFrame, ExplainMode, JoinKind, Result, Session};

/// How late did summer flights from New York leave, for each airport that they flew to?
pub fn delays(session: &Session) -> Result<DataFrame> {
    session.register_folder("data")?;
    let flights = session.table("flights")?.alias("f")?;
    let airports = session.table("airports")?.alias("a")?;
    let airlines = session.table("airlines")?.alias("l")?;

    flights
        .join(&airports, col("f.dest").eq(col("a.faa")), JoinKind::Inner)?
        .join(&airlines, col("f.carrier").eq(col("l.carrier")), JoinKind::Inner)?
        .filter(col("f.month").between(6, 8) & col("l.name").ne("SkyWest Airlines Inc."))?
        .group_by(["a.faa", "a.name", "a.lat", "a.lon"])
        .agg([count("*").alias("flights"), round(avg("f.dep_delay")).arg(1).alias("avg_delay")])?
        .sort([col("avg_delay").desc(), col("faa")])
}

fn main() -> Result<()> {
    let delays = delays(&Session::new())?;
    println!("{}", delays.explain(ExplainMode::Extended)?);
    delays.show()
}
