//! The Rust side of `benches/run interfaces features`: the queries of `harness/features/workload.py` as SQL, DataFrames,
//! datasets and streams, in a warm session. Each line of input is a request in JSON, and is answered with its seconds.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::mpsc::channel;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use zeolite::arrow::array::RecordBatch;
use zeolite::dataset::Data;
use zeolite::dsl::{col, sum};
use zeolite::{DataFrame, Dataset, Format, JoinKind, OutputMode, Printer, Result, Session, Trigger, Window};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The rows of a run, which become a DataFrame once the clock has stopped.
type Answer = Option<Box<dyn FnOnce(&Session) -> Result<DataFrame>>>;

#[derive(Serialize, Deserialize)]
struct Trip {
    id: i64,
    rider: i64,
    kind: String,
    km: i64,
    fare: i64,
}

#[derive(Deserialize)]
struct Ride {
    kind: String,
    km: i64,
    fare: i64,
}

fn batches(batches: Vec<RecordBatch>) -> Answer {
    Some(Box::new(|session| session.create_data_frame(batches)))
}

fn values<T: Data>(dataset: Dataset<T>) -> Result<Answer> {
    let values = dataset.collect()?;
    Ok(Some(Box::new(|session| session.parallelize(values).to_data_frame())))
}

fn table_of(feature: &str) -> &'static str {
    match feature {
        "csv" => "trips_csv",
        "json" => "trips_json",
        _ => "trips",
    }
}

fn by_calls(feature: &str, trips: DataFrame) -> Result<DataFrame> {
    match feature {
        "filter" => trips.filter(col("km").gt(80) & col("fare").lt(900))?.select(["id", "kind"]),
        "aggregate" => trips.group_by(["rider"]).agg([sum("fare")]),
        "join" => {
            let riders = trips.session().table("riders")?;
            trips.join_using(&riders, ["rider"], JoinKind::Inner)?.group_by(["city"]).agg([sum("fare")])
        }
        "window" => {
            let so_far = Window::new()
                .partition_by(["rider"])
                .order_by(["id"])
                .rows_between(Window::UNBOUNDED_PRECEDING, Window::CURRENT_ROW);
            trips.select([col("id"), sum("fare").over(&so_far).alias("paid")])?.filter((col("paid") % 100).eq(0))
        }
        "sort" => trips.select(["fare", "id"])?.sort(["fare", "id"]),
        "csv" | "json" => trips.group_by(["kind"]).agg([sum(col("fare") * col("km"))]),
        _ => trips.filter(col("km").gt(20)),
    }
}

fn as_batch(feature: &str, frame: DataFrame, output: &Path) -> Result<Answer> {
    if feature == "write" { frame.write().save_file(output).map(|()| None) } else { frame.collect().map(batches) }
}

fn as_dataset(feature: &str, session: &Session, data: &Path, output: &Path) -> Result<Answer> {
    fn columns<T: DeserializeOwned + Send + 'static>(frame: &DataFrame, names: &[&str]) -> Result<Dataset<T>> {
        frame.select(names.iter().copied())?.to_dataset()
    }
    let (trips, add) = (session.table("trips")?, |a: i64, b: i64| a + b);
    let weights = |rides: Dataset<Ride>| values(rides.map(|ride| (ride.kind, ride.fare * ride.km)).reduce_by_key(add));
    match feature {
        "filter" => {
            let trips = columns::<(i64, String, i64, i64)>(&trips, &["id", "kind", "km", "fare"])?;
            values(trips.filter_map(|(id, kind, km, fare)| (km > 80 && fare < 900).then_some((id, kind))))
        }
        "aggregate" => values(columns::<(i64, i64)>(&trips, &["rider", "fare"])?.reduce_by_key(add)),
        "join" => {
            let riders = session.table("riders")?.to_dataset::<(i64, String)>()?;
            let fares = columns::<(i64, i64)>(&trips, &["rider", "fare"])?.join(&riders);
            values(fares.map(|(_, (fare, city))| (city, fare)).reduce_by_key(add))
        }
        "sort" => values(columns::<(i64, i64)>(&trips, &["fare", "id"])?.sort_by(|&pair| pair)),
        "csv" => weights(session.read().csv_as(data.join("trips_csv.csv"))?),
        "json" => weights(session.read().json_as(data.join("trips_json.json"))?),
        _ => trips.to_dataset::<Trip>()?.filter(|trip| trip.km > 20).write()?.save_file(output).map(|()| None),
    }
}

/// From the start of the stream until it has worked off the table.
fn as_stream(feature: &str, session: &Session, data: &Path, output: &Path) -> Result<Answer> {
    let text = || session.read_stream().schema("rider BIGINT, kind STRING, km BIGINT, fare BIGINT");
    let trips = match feature {
        "csv" => text().option("header", true).csv(data.join("trips_csv.csv"))?,
        "json" => text().json(data.join("trips_json.json"))?,
        _ => session.read_stream().parquet(data.join("trips.parquet"))?,
    };
    let writer = by_calls(feature, trips)?.write_stream().trigger(Trigger::AvailableNow);
    if feature == "write" {
        return writer.checkpoint(output.join("_checkpoint")).start_path(output)?.await_termination().map(|()| None);
    }
    let (mode, (sender, received)) =
        (if feature == "filter" { OutputMode::Append } else { OutputMode::Complete }, channel());
    let keep = move |rows: DataFrame, _| rows.collect().map(|rows| _ = sender.send(rows));
    writer.output_mode(mode).foreach_batch(keep).start()?.await_termination()?;
    Ok(batches(received.try_iter().flatten().collect()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if std::env::args().nth(1).as_deref() != Some("serve") {
        println!("`benches/run interfaces features` runs this program.");
        return Ok(());
    }
    let (mut sessions, mut answer) = (HashMap::<String, Session>::new(), None);
    for line in std::io::stdin().lines() {
        let request: Vec<String> = serde_json::from_str(&line?)?;
        let last: Answer = answer.take();
        let [interface, feature, sql, data, output] = &request[..] else {
            // A path alone asks for the last run's rows.
            if let Some(rows) = last {
                let mut printer = Printer::default();
                printer.format = Format::Arrow;
                printer.print(&rows(&Session::new())?, &mut BufWriter::new(File::create(&request[0])?))?;
            }
            println!("0");
            continue;
        };
        drop(last);
        let session = sessions.entry(data.clone()).or_default();
        session.register_folder(data)?;
        let (data, output, start) = (Path::new(data), Path::new(output), Instant::now());
        answer = match interface.as_str() {
            "sql" => as_batch(feature, session.sql(sql)?, output)?,
            "dataframe" => as_batch(feature, by_calls(feature, session.table(table_of(feature))?)?, output)?,
            "dataset" => as_dataset(feature, session, data, output)?,
            _ => as_stream(feature, session, data, output)?,
        };
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
