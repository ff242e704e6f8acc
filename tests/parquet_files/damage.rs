//! Damaged files give errors that name them, never a crash.

use std::fs;

use fastrand::Rng;

use super::data::{properties, table, write};
use crate::common::{rows, session};

#[test]
fn damaged_pages_and_footers_never_crash() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let rounds = std::env::var("PARQUET_ROUNDS").map_or(30, |rounds| rounds.parse().unwrap());
    let mut refused = 0;
    for seed in 0..rounds {
        let (random, path) = (&mut Rng::with_seed(seed), folder.path().join("sound.parquet"));
        let table = table(random, 300);
        let table = table.project(&[random.usize(..table.num_columns())]).unwrap();
        write(&path, &table, Some(properties(random, &table)));
        let (sound, column) = (fs::read(&path).unwrap(), table.schema().field(0).name().clone());
        for attempt in 0..25 {
            let (mut bytes, path) = (sound.clone(), folder.path().join(format!("{seed}-{attempt}.parquet")));
            for _ in 0..random.usize(1..4) {
                let reach = random.choice([60, bytes.len(), bytes.len()]).unwrap();
                bytes[random.usize(..reach)] = random.u8(..);
            }
            fs::write(&path, bytes).unwrap();
            let filter = if random.bool() { "true".into() } else { format!("hash({column}) % 9 = 0") };
            let query = format!("SELECT * FROM '{}' WHERE {filter}", path.display());
            if let Err(error) = session.sql(&query).and_then(|frame| frame.collect()) {
                assert_ne!(error.class(), "INTERNAL_ERROR", "seed {seed}, attempt {attempt}: {error}");
                refused += 1;
            }
        }
    }
    assert!(refused > rounds * 4, "only {refused} were refused");
}

#[test]
fn files_that_are_cut_short_or_are_not_parquet_are_named() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let path = folder.path().join("cut.parquet");
    write(&path, &table(&mut Rng::with_seed(1), 50), None);
    let sound = fs::read(&path).unwrap();
    let cases = [
        (&sound[..sound.len() - 1], "truncated"),
        (&sound[..4], "truncated"),
        (&sound[sound.len() - 100..], "footer is longer than the file"),
        (b"a,b\n1,2\n", "not a Parquet file"),
    ];
    for (bytes, expected) in cases {
        fs::write(&path, bytes).unwrap();
        let error = rows(&session, &format!("SELECT * FROM parquet.`{}`", path.display())).unwrap_err();
        assert!(error.message().contains(expected) && error.message().contains("cut.parquet"), "{error}");
    }
}

#[test]
fn a_count_reads_no_pages() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let path = folder.path().join("blank.parquet");
    write(&path, &table(&mut Rng::with_seed(1), 50), None);
    let mut bytes = fs::read(&path).unwrap();
    bytes[4..200].fill(0xff);
    fs::write(&path, bytes).unwrap();
    let query = |text: &str| rows(&session, &text.replace("{}", &format!("'{}'", path.display())));
    assert_eq!(query("SELECT count(*) FROM {}").unwrap(), ["50"]);
    // Statistics decide these filters.
    assert_eq!(query("SELECT count(*) FROM {} WHERE id >= 0").unwrap(), ["50"]);
    assert_eq!(query("SELECT count(id) FROM {} WHERE id >= 50").unwrap(), ["0"]);
    let error = query("SELECT sum(id) FROM {}").unwrap_err();
    assert!(error.message().contains("blank.parquet") && error.message().contains("`id`"), "{error}");
}

/// The sample was written by pyarrow, uncompressed and with `write_page_checksum`.
#[test]
fn a_changed_value_fails_its_checksum() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let (sound, path) = (include_bytes!("checksums.parquet"), folder.path().join("sample.parquet"));
    let query = format!("SELECT * FROM '{}'", path.display());
    fs::write(&path, sound).unwrap();
    assert_eq!(rows(&session, &query).unwrap(), ["1001\t[\"alpha\"]", "1002\t[]", "1003\t[\"beta\",\"gamma\"]"]);
    for (value, column) in [(&1002i64.to_le_bytes()[..], "`n`"), (b"gamma", "`words`")] {
        let mut bytes = sound.to_vec();
        bytes[sound.windows(value.len()).position(|window| window == value).unwrap()] += 1;
        fs::write(&path, bytes).unwrap();
        let error = rows(&session, &query).unwrap_err();
        assert!(error.message().contains("checksum") && error.message().contains(column), "{error}");
    }
}
