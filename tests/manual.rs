//! The examples of the manual run. Those of `python.md` are doctests, and `.ci/crate` runs the program of `library.md`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tempfile::TempDir;
use zeolite::dataset::Sink;
use zeolite::dsl::{col, count, lit, window};
use zeolite::{Dataset, Result, Session};

use crate::common::{files, rows, session};

const VISITS: &str = "{\"id\":1,\"page\":\"/\",\"at\":\"2030-01-01 10:00:00\",\"day\":1}\n\
    {\"id\":2,\"page\":\"/\",\"at\":\"2030-01-01 11:00:00\",\"day\":1}\n";

/// The blocks of a page that are in this language.
fn blocks(page: impl AsRef<Path>, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).map(str::to_owned).collect()
}

/// A folder with the files that the examples name.
fn workplace() -> TempDir {
    let folder = TempDir::new().unwrap();
    for shared in ["data", "examples"] {
        std::os::unix::fs::symlink(fs::canonicalize(shared).unwrap(), folder.path().join(shared)).unwrap();
    }
    for (name, text) in [
        ("in/1.json", VISITS),
        ("logs/2025-01-01.json", VISITS),
        ("export.dat", "id,total\n1,2.50\n"),
        ("orders/year=2025/1.csv", "id;total\n1;2.50\n"),
        ("words.txt", "to be or not to be\n"),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    script(&folder, "COPY (FROM 'in') TO 'logs/2025-02-01.json.gz'; COPY (FROM 'in') TO 'exports/orders.csv.gz'");
    folder
}

/// Runs a command line that must succeed.
fn shell(folder: &TempDir, line: &str) {
    let programs = Path::new(env!("CARGO_BIN_EXE_zeolite")).parent().unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-ec", line]).env("PATH", programs).current_dir(folder).stdin(Stdio::null());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
}

fn script(folder: &TempDir, sql: &str) {
    fs::write(folder.path().join("example.sql"), sql).unwrap();
    shell(folder, "zeolite -f example.sql");
}

#[test]
fn command_lines_run() {
    let folder = workplace();
    for page in ["README.md", "docs/shell.md", "docs/statements.md", "docs/memory.md"] {
        let text = blocks(page, "sh").concat().replace("cargo run --release --", "zeolite");
        let lines: Vec<&str> =
            text.lines().filter(|line| line.starts_with("zeolite") || line.starts_with("echo")).collect();
        assert!(!lines.is_empty(), "{page}");
        lines.into_iter().for_each(|line| shell(&folder, line));
    }
}

#[test]
fn sql_runs() {
    let on_page = |page: &str| blocks(format!("docs/{page}.md"), "sql");
    script(&workplace(), &on_page("files").concat());
    script(&workplace(), &on_page("shell").concat());

    // Local folders stand for the servers, which have tests of their own.
    let remote = ["https://example.org/", "s3://shop/", "s3a://shop/"];
    let local = remote.iter().fold(on_page("remote").concat(), |sql, server| sql.replace(server, ""));
    assert!(!local.contains("://"), "{local}");
    script(&workplace(), &local.replace("USING parquet", "USING csv"));

    // The first stream ends with its input. The second never would, and Kafka needs its feature.
    let streams = on_page("streaming");
    let visits = "CREATE TEMP VIEW visits (page STRING, at TIMESTAMP) USING json OPTIONS (path 'in');";
    let (folder, first) = (workplace(), streams[0].replace("'1 second'", "'available now'"));
    script(&folder, &format!("{first} {visits} EXPLAIN {}", streams[1]));
    assert_eq!(session().read().parquet(folder.path().join("out")).unwrap().count().unwrap(), 2);
}

#[test]
fn rust_is_the_code_below() {
    let squeezed = |code: &str| code.split_whitespace().collect::<String>();
    let compiled = squeezed(include_str!("manual.rs"));
    for page in files("docs", "md").iter().filter(|page| !page.ends_with("library.md")) {
        for block in blocks(page, "rust") {
            assert!(
                compiled.contains(&squeezed(&block)),
                "{} has code that {} lacks:\n{block}",
                page.display(),
                file!()
            );
        }
    }
}

/// The examples have relative paths, so this test starts itself again in their folder.
#[test]
fn rust_runs() -> Result<()> {
    if Path::new("words.txt").exists() {
        return datasets(&session()).and_then(|()| stream(&session()));
    }
    let (folder, mut again) = (workplace(), Command::new(std::env::current_exe().unwrap()));
    let output = again.args(["--exact", std::thread::current().name().unwrap()]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    assert!(folder.path().join("errors/_SUCCESS").exists());
    Ok(())
}

#[rustfmt::skip]
fn datasets(session: &Session) -> Result<()> {
    let counts = zeolite::Session::new()
        .text_file("words.txt")?
        .flat_map(|line: String| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>())
        .reduce_by_key(|a, b| a + b)
        .collect_as_map()?;
    assert_eq!((counts["be"], counts.len()), (2, 4));

    let log = session.parallelize(["fine", "ERROR here"].map(String::from));
    let errors = Sink::text_file("errors").only(|line: &String| line.contains("ERROR"));
    let (lines, ()) = log.drain_into(Sink::count().and(errors))?;
    assert_eq!((lines, rows(session, "FROM 'errors'")?), (2, vec!["ERROR here".to_owned()]));

    let neighbours = session.parallelize([(1u64, 2u64), (2, 1), (2, 3), (3, 2)]);
    let labels = session.parallelize((1..=4u64).map(|vertex| (vertex, vertex)));
    let components = Dataset::iterate_delta(&labels, &labels, |(vertex, _)| *vertex, 100, |labels, changed| {
        let offers = changed.join(&neighbours).map(|(_, (label, neighbour))| (neighbour, label)).reduce_by_key(u64::min);
        let better = labels.join(&offers).filter(|(_, (offer, (_, label)))| offer < label).map_values(|(offer, _)| offer);
        Ok((better.clone(), better))
    })?;
    assert_eq!(components.sort_by_key().values().collect()?, [1, 1, 1, 4]);
    Ok(())
}

#[rustfmt::skip]
fn stream(session: &Session) -> Result<()> {
    let example = || -> Result<()> {
        let events = session.read_stream().schema("page STRING, at TIMESTAMP").json("in")?.with_watermark("at", "1 minute")?;
        let counts = events.group_by([window("at", lit("5 minutes")), col("page")]).agg([count(1)])?;
        let query = counts.write_stream().checkpoint("ck").trigger("1 second".parse()?).start_path("out")?;
        query.await_termination()?;
        Ok(())
    };
    let closed_windows = || Session::new().read().parquet("out").and_then(|out| out.count()).unwrap_or(0);
    std::thread::scope(|scope| {
        let running = scope.spawn(example);
        while closed_windows() == 0 && !running.is_finished() {
            std::thread::sleep(Duration::from_millis(50));
        }
        session.interrupt_all();
        let outcome = running.join().unwrap();
        assert_eq!(closed_windows(), 1, "{outcome:?}");
    });
    Ok(())
}

#[rustfmt::skip]
#[expect(dead_code, reason = "it has a fixed port; the example `socket_word_count` is tested on a free one")]
fn typed_stream(session: &Session) -> Result<()> {
    let context = session.streaming_context(Duration::from_secs(1)).checkpoint("checkpoint");
    let words = context.socket_text_stream("localhost", 9999)?.map(|word| (word, 1u64));
    words.reduce_by_key_and_window(|a, b| a + b, Duration::from_secs(60), Duration::from_secs(5)).print()?;
    context.start()?.await_termination()?;
    Ok(())
}
