//! Text files, typed files and DataFrames.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;

use serde::{Deserialize, Serialize};
use zeolite::Result;

use super::Calls;
use crate::common::{self, session};

#[test]
fn any_split_of_a_file_gives_its_records() -> Result<()> {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    let path = folder.path().join("text");
    for delimiter in [None, Some("\n\n"), Some("aba"), Some("é"), Some("\r\n")].into_iter().cycle().take(30) {
        let text: String =
            (0..random.usize(..70)).map(|_| random.choice(["a", "b", "é", "\n", "\r", "ab"]).unwrap()).collect();
        fs::write(&path, if random.bool() { format!("\u{feff}{text}") } else { text.clone() }).unwrap();
        let plain = if delimiter.is_some() { text.clone() } else { text.replace("\r\n", "\n").replace('\r', "\n") };
        let expected: Vec<&str> = plain.split_terminator(delimiter.unwrap_or("\n")).collect();
        for bytes in [1, 7, 40] {
            let reader =
                delimiter.iter().fold(session().read(), |reader, delimiter| reader.option("lineSep", delimiter));
            let found = reader.option("maxPartitionBytes", bytes).text_file(&path)?.collect()?;
            assert_eq!(found, expected, "{text:?} by {delimiter:?} in splits of {bytes}");
        }
    }
    Ok(())
}

#[test]
fn large_files_are_split_and_small_or_compressed_ones_are_not() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut lines: Vec<String> = (0..30_000).map(|n| format!("{n:099}")).collect();
    lines[9000] = "long".repeat(200_000);
    fs::write(folder.path().join("a.txt"), lines.join("\r\n")).unwrap();
    let large = session().text_file(folder.path())?;
    assert!(large.num_partitions()? == 4 && large.collect()? == lines);

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    gzip.write_all(b"third\nfourth\n").unwrap();
    let gzip = gzip.finish().unwrap();
    for (name, bytes) in [("b1.log", &b"first\nsecond"[..]), ("b2.log", b""), ("b3.log.gz", &gzip), ("b4.log", &gzip)] {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    let (glob, expected) = (folder.path().join("b*"), ["first", "second", "third", "fourth", "third", "fourth"]);
    assert_eq!(session().text_file(&glob)?.collect_partitions()?, [expected]);
    assert_eq!(session().read().option("maxPartitionBytes", 5).text_file(&glob)?.collect()?, expected);
    assert_eq!(session().read().option("wholeText", true).text_file(&glob)?.first()?.unwrap(), "first\nsecond");
    Ok(())
}

#[test]
fn bad_text_is_reported_with_its_line() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("latin.txt");
    assert_eq!(session().text_file(&path).unwrap_err().class(), "PATH_NOT_FOUND");
    fs::write(&path, [&b"plain line\n".repeat(9)[..], b"caf\xe9\n"].concat()).unwrap();
    let reader = || session().read().option("maxPartitionBytes", 30);
    let error = reader().text_file(&path)?.count().unwrap_err();
    assert!(error.message().contains("latin.txt, line 10: the text is not UTF-8"), "{error}");
    assert_eq!(reader().option("encoding", "latin1").text_file(&path)?.collect()?[8..], ["plain line", "café"]);
    assert_eq!(reader().option("lineSeparator", ";").text_file(&path).unwrap_err().class(), "INVALID_OPTIONS");
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flat {
    code: String,
    count: u64,
    weight: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Nested {
    flat: Flat,
    sizes: Vec<usize>,
    tags: BTreeMap<String, u64>,
    color: Color,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Color {
    Red,
    Green,
}

fn flat(n: u64) -> Flat {
    Flat { code: format!("{n:03}"), count: n, weight: (!n.is_multiple_of(3)).then_some(n as f64) }
}

#[test]
fn typed_files_read_back_what_was_written() -> Result<()> {
    let (folder, session) = (tempfile::tempdir().unwrap(), session());
    let path = |name| folder.path().join(name);
    let flats = session.parallelize_into((0..500).map(flat), 3);
    flats.write()?.csv(path("csv"))?;
    assert_eq!(session.read().csv_as::<Flat>(path("csv"))?.collect()?, flats.collect()?);
    let nested = flats.map(|flat| Nested {
        sizes: vec![7; flat.count as usize % 3],
        tags: [(flat.code.clone(), 1)].into(),
        color: if flat.count % 2 == 0 { Color::Red } else { Color::Green },
        flat,
    });
    nested.write()?.json(path("json"))?;
    nested.write()?.parquet(path("parquet"))?;
    assert_eq!(session.read().json_as::<Nested>(path("json"))?.collect()?, nested.collect()?);
    assert_eq!(session.read().parquet_as::<Nested>(path("parquet"))?.collect()?, nested.collect()?);
    Ok(())
}

#[test]
fn csv_fields_are_found_by_name_or_in_order() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let read = |text: &str| {
        fs::write(folder.path().join("a.csv"), text).unwrap();
        session().read().csv_as::<Flat>(folder.path())?.collect()
    };
    assert_eq!(read("Weight,other,count,code\n1,x,1,001\n,y,3,003\n")?, [flat(1), flat(3)]);
    assert_eq!(read("count,code\n3,003\n")?, [flat(3)]);
    assert_eq!(read("001,1,1\n002,2,2\n")?, [flat(1), flat(2)]);
    assert!(read("code,count\na,1\nb,x\n").unwrap_err().message().contains("a.csv, line 3"));
    assert!(read("code,weight\na,1\n").unwrap_err().message().contains("count"));
    fs::write(folder.path().join("b.csv"), "count,code\n2,1\n").unwrap();
    assert!(read("code,count\n1,2\n").unwrap_err().message().contains("header does not agree"));
    Ok(())
}

#[test]
fn a_failed_write_leaves_nothing_and_a_folder_is_not_replaced() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, numbers) = (folder.path().join("out"), session().parallelize(0..9000));
    assert!(numbers.try_filter(|n| if *n < 8000 { Ok(true) } else { Err("late") }).save_as_text_file(&path).is_err());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    numbers.save_as_text_file(&path)?;
    assert_eq!(numbers.save_as_text_file(&path).unwrap_err().class(), "PATH_ALREADY_EXISTS");
    assert_eq!(session().text_file(&path)?.try_map(|line| line.parse::<i32>()).collect()?, numbers.collect()?);
    Ok(())
}

#[test]
fn rows_become_the_types_that_are_asked_for() -> Result<()> {
    let session = session();
    let frame = session.sql("SELECT 2BD AS COUNT, 'x' AS other, 2 AS weight, '002' AS code")?;
    assert_eq!(frame.to_dataset::<Flat>()?.collect()?, [flat(2)]);
    assert_eq!(frame.to_dataset::<(u8, String)>().unwrap_err().class(), "SCHEMA_MISMATCH");
    let nulls = session.sql("VALUES (1), (NULL)")?;
    assert_eq!(nulls.to_dataset::<Option<i64>>()?.collect()?, [Some(1), None]);
    assert_eq!(nulls.to_dataset::<i64>()?.collect().unwrap_err().class(), "SCHEMA_MISMATCH");
    let pairs = session.parallelize([("a".to_owned(), 1u64)]).to_data_frame()?;
    assert_eq!(format!("{pairs:?}"), "DataFrame[_1: string, _2: bigint]");
    assert_eq!(session.parallelize([u64::MAX]).to_data_frame()?.count().unwrap_err().class(), "SCHEMA_MISMATCH");
    Ok(())
}

#[test]
fn types_that_fit_no_columns_give_errors_or_come_back() {
    fn through_rows<T: zeolite::dataset::Data + PartialEq>(value: T) {
        let dataset = session().parallelize([value.clone()]);
        match dataset.to_data_frame().and_then(|frame| frame.to_dataset::<T>()?.collect()) {
            Ok(found) => assert!(found == [value], "{dataset:?}"),
            Err(error) => assert!(!["TASK_FAILED", "INTERNAL_ERROR"].contains(&error.class()), "{dataset:?}: {error}"),
        }
    }

    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    struct Empty {}

    #[derive(Clone, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Fork(Vec<Tree>),
    }

    through_rows(());
    through_rows(Empty {});
    through_rows(Tree::Fork(vec![Tree::Leaf]));
    through_rows(Ok::<u8, String>(1));
    through_rows((u128::MAX, 'é'));
    through_rows(None::<(u8, Empty)>);
    through_rows(BTreeMap::from([(None::<u8>, 1u8)]));
}

#[test]
fn a_query_computes_a_dataset_only_as_far_as_it_reads() -> Result<()> {
    let (session, calls) = (session(), Calls::default());
    let endless = calls.watch(&session.parallelize([0i64]).flat_map(|n| n..));
    endless.to_data_frame()?.create_temp_view("naturals")?;
    assert_eq!(calls.take(), 0);
    assert_eq!(common::rows(&session, "SELECT value FROM naturals WHERE value % 5 = 1 LIMIT 2")?, ["1", "6"]);
    let through = session.range(0..300_000)?.to_dataset::<i64>()?.filter(|n| n % 1000 == 0).zip_with_index();
    through.to_data_frame()?.create_temp_view("through")?;
    assert_eq!(common::rows(&session, "SELECT count(*) FROM through a JOIN through b ON a._1 = 1000 * b._2")?, ["300"]);
    Ok(())
}
