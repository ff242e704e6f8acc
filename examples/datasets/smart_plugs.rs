//! The houses whose smart plugs together draw 350 W or more: closures parse the readings, and SQL does the rest.

use serde::{Deserialize, Serialize};
use zeolite::dataset::Failure;
use zeolite::{DataFrame, Result, Session};

#[derive(Serialize, Deserialize)]
struct Reading {
    house: u32,
    value: f64,
    /// Else it is of work done.
    is_load: bool,
}

fn parse(line: String) -> Result<Reading, Failure> {
    let [_id, _time, value, property, _plug, _household, house] = line.split(',').collect::<Vec<_>>()[..] else {
        return Err(format!("a reading has seven fields: {line}").into());
    };
    Ok(Reading { house: house.parse()?, value: value.parse()?, is_load: property == "1" })
}

pub fn busy_houses(session: &Session, path: &str) -> Result<DataFrame> {
    session.text_file(path)?.try_map(parse).to_data_frame()?.create_or_replace_temp_view("readings")?;
    session.sql(
        "SELECT house, sum(value) AS watts FROM readings WHERE is_load
         GROUP BY house HAVING watts >= 350 ORDER BY house",
    )
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    busy_houses(session, path)?.show()
}
