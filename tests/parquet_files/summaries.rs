//! `count`, `min` and `max` come from footers only where those are exact.

use std::fs::{self, File};
use std::path::Path;

use fastrand::Rng;
use parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use parquet::file::statistics::{Statistics, ValueStatistics};

use super::data::{assert_same, properties, register, table, write};
use crate::common::{rows, session};

#[test]
fn summaries_agree_with_the_values() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    for seed in 0..24 {
        let (random, path) = (&mut Rng::with_seed(seed), folder.path().join(format!("{seed}.parquet")));
        let rows = random.choice([1, 5, 300]).unwrap();
        let table = table(random, rows);
        write(&path, &table, Some(properties(random, &table)));
        register(&session, &path);
        let names = table.schema_ref().fields().iter().map(|field| field.name());
        let calls: Vec<String> = names.map(|name| format!("count({name}), min({name}), max({name})")).collect();
        assert_same(&session, &format!("SELECT {} FROM {{}}", calls.join(", ")), ["ours", "theirs"], seed);
    }
}

/// Gives the only chunk of a file other statistics.
fn restate(path: &Path, statistics: ValueStatistics<i64>) {
    let mut metadata =
        ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap().into_builder();
    let mut groups = metadata.take_row_groups();
    let chunk = &mut groups[0].columns_mut()[0];
    *chunk = chunk.clone().into_builder().set_statistics(Statistics::Int64(statistics)).build().unwrap();
    let (mut bytes, mut footer) = (fs::read(path).unwrap(), Vec::new());
    ParquetMetaDataWriter::new(&mut footer, &metadata.set_row_groups(groups).build()).finish().unwrap();
    bytes.extend(footer);
    fs::write(path, bytes).unwrap();
}

#[test]
fn loose_and_missing_statistics_are_not_answers() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let path = folder.path().join("ids.parquet");
    let batch = session.sql("SELECT nullif(id, 5) AS id FROM range(10)").unwrap().collect().unwrap().remove(0);
    let summary = |statistics| {
        write(&path, &batch, None);
        restate(&path, statistics);
        rows(&session, &format!("SELECT min(id), max(id), count(id) FROM '{}'", path.display())).unwrap()
    };
    let wide = || ValueStatistics::new(Some(-7), Some(70), None, Some(1), false);
    assert_eq!(summary(wide().with_min_is_exact(false).with_max_is_exact(false)), ["0\t9\t9"]);
    assert_eq!(
        summary(ValueStatistics::new(Some(0), Some(70), None, None, false).with_max_is_exact(false)),
        ["0\t9\t9"]
    );
    assert_eq!(summary(ValueStatistics::new(None, None, None, None, false)), ["0\t9\t9"]);
}
