//! Tests against a real store. `.ci/s3` starts one, and names it in `ZEOLITE_TEST_S3`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use tokio::runtime::Runtime;

use super::{Scratch, gzip};

const KEYS: [&str; 2] = ["zeolite-test", "zeolite-test-secret"];

/// A new folder of the bucket, for which `@` stands in SQL, and a client of the test's own.
struct Remote {
    scratch: Scratch,
    endpoint: String,
    folder: String,
    store: AmazonS3,
    runtime: Runtime,
}

impl Remote {
    fn new() -> Remote {
        let (endpoint, mut scratch) = (std::env::var("ZEOLITE_TEST_S3").unwrap(), Scratch::new());
        for (key, value) in [("endpoint", &*endpoint), ("access.key", KEYS[0]), ("secret.key", KEYS[1])] {
            scratch.session.set(&format!("fs.s3a.{key}"), value).unwrap();
        }
        let folder = scratch.folder.path().file_name().unwrap().to_str().unwrap().to_owned();
        scratch.root = format!("s3://test/{folder}");
        #[expect(deprecated, reason = "it is the one that Zeolite is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let builder = AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true).with_bucket_name("test");
        let store = builder.with_access_key_id(KEYS[0]).with_secret_access_key(KEYS[1]).build().unwrap();
        Remote { scratch, endpoint, folder, store, runtime: Runtime::new().unwrap() }
    }

    fn key(&self, name: &str) -> Path {
        Path::parse(format!("{}/{name}", self.folder)).unwrap()
    }

    fn put(&self, name: &str, content: impl Into<Vec<u8>>) -> &Remote {
        self.runtime.block_on(self.store.put(&self.key(name), content.into().into())).unwrap();
        self
    }

    fn get(&self, name: &str) -> Vec<u8> {
        self.runtime.block_on(async { self.store.get(&self.key(name)).await?.bytes().await }).unwrap().into()
    }

    /// All that another program finds below a folder, with each part file as `part`.
    fn names(&self, folder: &str) -> Vec<String> {
        let objects: Vec<_> = self.runtime.block_on(self.store.list(Some(&self.key(folder))).try_collect()).unwrap();
        let names = objects.iter().map(|object| &object.location.as_ref()[self.key(folder).as_ref().len() + 1..]);
        names.map(|name| name.find("part-").map_or(name, |at| &name[..at + 4]).to_owned()).collect()
    }
}

#[test]
#[ignore = "needs .ci/s3"]
fn folders_globs_and_partitions() {
    let remote = Remote::new();
    remote
        .put("t/k=1/a.csv", "n,s\n1,x\n")
        .put("t/k=a%2Fb c/b.csv.gz", gzip("s,n\ny,2.5\n"))
        .put("t/k=1/empty.csv", "");
    remote.put("t/_SUCCESS", "{}").put("t/k=1/.a.csv.crc", "x").put("t/_tmp/c.csv", "x\n").put("t2/d.csv", "n\n9\n");
    let scratch = &remote.scratch;
    assert_eq!(scratch.rows("FROM '@t'"), ["1.0|x|1", "2.5|y|a/b c"]);
    assert_eq!(scratch.rows("SELECT input_file_name() FROM '@t/' WHERE k = '1'"), [scratch.expand("@t/k=1/a.csv")]);
    assert_eq!(scratch.rows("FROM '@t/k=1'"), ["1|x"]);
    assert_eq!(scratch.rows("SELECT s FROM '@t/*/*.gz'"), ["y"]);
    assert_eq!(scratch.rows("SELECT s FROM '@t/k=[0-9]'"), ["x"]);
    assert_eq!(scratch.rows("SELECT n FROM '@t?/**/{d,e}.csv'"), ["9"]);
    scratch.view("USING csv OPTIONS (path '@t/k=1', basePath '@t')");
    assert_eq!(scratch.rows("FROM t"), ["1|x|1"]);
    scratch.fails("FROM '@none'", &["PATH_NOT_FOUND", "/none"]);
    scratch.fails("FROM 's3://no-such-bucket/t'", &["NoSuchBucket"]);
    remote.put("t2/_delta_log/0.json", "{}").scratch.fails("FROM '@t2'", &["Delta"]);
    scratch.rows("SET fs.s3a.secret.key = wrong");
    scratch.fails("FROM '@t'", &["403", "SignatureDoesNotMatch"]);
}

#[test]
#[ignore = "needs .ci/s3"]
fn what_is_written_reads_back_alike() {
    let remote = Remote::new();
    let summary = |table: &str| remote.scratch.rows(&format!("SELECT count(*), sum(id * k), max(s) FROM {table}"));
    // The first file has several parts.
    for (name, rows, options) in [
        ("t.csv", 40_000, ""),
        ("t.parquet", 40_000, ""),
        ("t.json.zst", 1000, ""),
        ("none.csv", 1, ""),
        ("many", 3000, "(PARTITION_BY k)"),
        ("texts", 3000, "(FORMAT csv, PARTITION_BY k)"),
    ] {
        let query = format!("(SELECT id, repeat(md5(string(id)), 16) AS s, id % 300 AS k FROM range({rows}))");
        remote.scratch.rows(&format!("COPY {query} TO '@{name}' {options}"));
        assert_eq!(summary(&format!("'@{name}'")), summary(&query), "{name}");
    }
    assert!(remote.get("t.csv").len() > 20_000_000);
    remote.scratch.rows("COPY (VALUES (1, '../up'), (2, 'é +?')) TO '@odd' (PARTITION_BY col2)");
    assert_eq!(remote.names("odd"), ["_SUCCESS", "_commit", "col2=..%2Fup/part", "col2=é +%3F/part"]);
    assert_eq!(remote.scratch.rows("FROM '@odd'"), ["1|../up", "2|é +?"]);
}

#[test]
#[ignore = "needs .ci/s3"]
fn save_modes_and_tables() {
    let remote = Remote::new();
    let scratch = &remote.scratch;
    for name in ["t.csv", "t"] {
        let copy = |query: &str, mode: &str| format!("COPY ({query}) TO '@{name}' (FORMAT csv, MODE {mode})");
        scratch.rows(&copy("SELECT 1 AS a", "error"));
        scratch.fails(&copy("SELECT 2 AS a", "error"), &["PATH_ALREADY_EXISTS"]);
        scratch.rows(&copy("SELECT 2 AS a", "ignore"));
        scratch.rows(&copy(&format!("SELECT a + 10 AS a FROM '@{name}'"), "overwrite"));
        scratch.fails(&copy("SELECT 1 / (150000 - id) AS a FROM range(200000)", "overwrite"), &["DIVIDE_BY_ZERO"]);
        assert_eq!(scratch.rows(&format!("FROM '@{name}'")), ["11"]);
    }
    scratch.rows("COPY (SELECT a + 1 AS a FROM '@t') TO '@t' (FORMAT csv, MODE append)");
    scratch.fails("COPY (SELECT 1 AS a) TO '@t' (FORMAT json, MODE append)", &["holds csv files"]);
    scratch.fails("COPY (SELECT 1 AS a) TO '@t.csv' (MODE append)", &["one file"]);
    assert_eq!(scratch.rows("FROM '@t' ORDER BY a"), ["11", "12"]);
    assert_eq!(remote.names("t"), ["_SUCCESS", "_commit", "part", "part"]);

    scratch.rows("CREATE TABLE e (a INT, k INT) PARTITIONED BY (k) LOCATION '@e'");
    assert_eq!(scratch.rows("SELECT count(*) FROM e"), ["0"]);
    scratch.rows("INSERT INTO e VALUES (1, 1), (2, 2)");
    scratch.rows("INSERT OVERWRITE e SELECT a + 1, k FROM e WHERE k = 2");
    scratch.rows("CREATE TABLE c USING json LOCATION '@c' AS FROM e");
    scratch.rows("DROP TABLE c");
    assert_eq!(scratch.rows("FROM '@c'"), ["3|2"]);
}

#[test]
#[ignore = "needs .ci/s3"]
fn a_dead_write_is_undone_or_finished() {
    let (remote, sample) = (Remote::new(), include_str!("s3-commit-v1.json"));
    for (table, is_done, row) in [("undone", "false", "1"), ("done", "true", "2")] {
        remote.put(&format!("{table}/k=1/old.csv"), "a\n1\n").put(&format!("{table}/k=1/new.csv"), "a\n2\n");
        remote.put(&format!("{table}/_commit"), sample.replace("false", is_done));
        for path in [table.to_owned(), format!("{table}/k=1"), format!("{table}/*/*.csv"), format!("{table}*")] {
            assert_eq!(remote.scratch.rows(&format!("SELECT a FROM '@{path}'")), [row], "{path}");
        }
        remote
            .scratch
            .rows(&format!("COPY (SELECT 3 AS a, 2 AS k) TO '@{table}' (FORMAT csv, PARTITION_BY k, MODE append)"));
        assert_eq!(remote.scratch.rows(&format!("SELECT a FROM '@{table}'")), [row, "3"]);
        assert_eq!(remote.names(table).len(), 4);
    }
    remote.put("done/_commit", sample.replace(":1,", ":2,")).scratch.fails("FROM '@done'", &["later Zeolite"]);
}

fn write(generation: usize, mode: &str) -> String {
    let rows = format!("SELECT id, {generation} AS generation, id % 5 AS k FROM range(300)");
    format!("COPY ({rows}) TO '@{mode}' (PARTITION_BY k, MODE {mode})")
}

/// The generations in a folder, each of which must be whole.
fn generations(scratch: &Scratch, folder: &str) -> zeolite::Result<Vec<usize>> {
    let rows =
        scratch.try_rows(&format!("SELECT generation, count(*), sum(id) FROM '@{folder}' GROUP BY 1 ORDER BY 1"))?;
    Ok(rows.iter().map(|row| row.strip_suffix("|300|44850").expect(row).parse().unwrap()).collect())
}

#[test]
#[ignore = "needs .ci/s3"]
fn writers_take_turns_and_readers_see_whole_writes() {
    let scratch = &Remote::new().scratch;
    for mode in ["append", "overwrite"] {
        scratch.rows(&write(0, mode));
        std::thread::scope(|scope| {
            let writer = |first: usize| {
                scope.spawn(move || (first..first + 4).for_each(|it| _ = scratch.rows(&write(it, mode))))
            };
            let writers = [1, 5, 9].map(writer);
            while !writers.iter().all(|writer| writer.is_finished()) {
                match generations(scratch, mode) {
                    Ok(found) => assert!(found.len() == 1 || (mode == "append" && !found.is_empty()), "{found:?}"),
                    Err(error) => assert!(mode == "overwrite" && error.message().contains("changed"), "{error}"),
                }
            }
        });
        assert_eq!(generations(scratch, mode).unwrap().len(), if mode == "append" { 13 } else { 1 });
    }
    std::thread::scope(|scope| {
        let writers = [1, 2, 3].map(|generation| scope.spawn(move || scratch.try_rows(&write(generation, "error"))));
        assert_eq!(writers.into_iter().filter_map(|writer| writer.join().unwrap().ok()).count(), 1);
    });
    assert_eq!(generations(scratch, "error").unwrap().len(), 1);
    for round in 0..5 {
        let file = format!("'@{round}.csv'");
        let create =
            |n: usize| scratch.try_rows(&format!("COPY (SELECT {n} AS n) TO {file}")).ok().map(|_| n.to_string());
        let winners: Vec<String> = std::thread::scope(|scope| {
            let writers = [1, 2, 3].map(|n| scope.spawn(move || create(n)));
            writers.into_iter().filter_map(|writer| writer.join().unwrap()).collect()
        });
        assert_eq!(scratch.rows(&format!("FROM {file}")), winners);
    }
}

#[test]
#[ignore = "needs .ci/s3"]
fn kills_lose_nothing_and_show_nothing_partial() {
    let (remote, mut random) = (Remote::new(), fastrand::Rng::with_seed(1));
    for mode in ["append", "overwrite"] {
        let mut newest = 0;
        for _ in 0..15 {
            let script: String =
                (newest + 1..newest + 50).map(|it| format!("{}; SELECT {it};", write(it, mode))).collect();
            let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
            command.env_clear().env("TMPDIR", remote.scratch.path("")).env("AWS_ENDPOINT_URL", &remote.endpoint);
            command.env("AWS_ACCESS_KEY_ID", KEYS[0]).env("AWS_SECRET_ACCESS_KEY", KEYS[1]);
            command.args(["--format", "tsv", "--no-header", "-c", &remote.scratch.expand(&script)]);
            let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
            let lines = BufReader::new(child.stdout.take().unwrap()).lines();
            let mut done = lines.filter_map(|line| line.unwrap().parse::<usize>().ok());
            let first = done.next().unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..200)));
            child.kill().unwrap();
            child.wait().unwrap();
            let acknowledged = done.last().unwrap_or(first);
            // The store may still be at work on the last request.
            std::thread::sleep(Duration::from_millis(200));

            let found = generations(&remote.scratch, mode).unwrap();
            newest = *found.last().unwrap();
            assert!(newest == acknowledged || newest == acknowledged + 1, "{newest} after {acknowledged}");
            assert_eq!(found, Vec::from_iter(if mode == "append" { 1 } else { newest }..=newest));
            // The next writer would wait for the lease to end.
            let note = String::from_utf8(remote.get(&format!("{mode}/_commit"))).unwrap();
            remote.put(&format!("{mode}/_commit"), note.replace("\"lease_seconds\":10", "\"lease_seconds\":0"));
        }
    }
}
