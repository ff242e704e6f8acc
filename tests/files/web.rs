use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Scratch;
use super::server::{Request, Server, answer};

impl Scratch {
    /// Serves the folder, with `respond` for each file that exists.
    fn serve(&self, respond: impl Fn(&Request, Vec<u8>) -> Vec<u8> + Send + Sync + 'static) -> Server {
        let folder = self.path("");
        Server::start(move |request| {
            let name = request.line.split(['/', '?']).nth(1).unwrap_or_default();
            fs::read(folder.join(name)).map_or_else(|_| answer("404 Not Found", "", b""), |file| respond(request, file))
        })
    }
}

#[test]
fn every_format_from_every_kind_of_server() {
    let scratch = Scratch::new();
    let servers = [
        scratch.serve(|request, file| request.part_of(&file)),
        scratch.serve(|_, file| answer("200 OK", "", &file)),
        scratch.serve(|_, file| [b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", &file[..]].concat()),
    ];
    for name in ["t.parquet", "t.csv", "t.json.gz"] {
        scratch.rows(&format!("COPY (SELECT id, md5(string(id)) AS s FROM range(9000)) TO '@{name}'"));
        let summary = |path: &str| scratch.rows(&format!("SELECT count(*), sum(id), max(s) FROM '{path}'"));
        for server in &servers {
            assert_eq!(summary(&format!("http://{}/{name}?a=1", server.host)), summary(&format!("@{name}")));
        }
    }
    scratch.put("export", "a;b\n1;2\n").put("empty.txt", "");
    assert_eq!(scratch.rows(&format!("FROM 'http://{}/export'", servers[0].host)), ["1|2"]);
    assert_eq!(scratch.rows(&format!("SELECT count(*) FROM 'http://{}/empty.txt'", servers[0].host)), ["0"]);
}

#[test]
fn parquet_is_fetched_in_few_requests_and_only_where_needed() {
    let scratch = Scratch::new();
    let wide = "xxhash64(id, 1) AS x, xxhash64(id, 2) AS y, xxhash64(id, 3) AS z";
    scratch.rows(&format!("COPY (SELECT id DIV 1000 AS a, id % 7 AS b, {wide} FROM range(300000)) TO '@t.parquet'"));
    let (server, size) = (scratch.serve(|request, file| request.part_of(&file)), scratch.path("t.parquet").metadata());
    let query = |path: &str| scratch.rows(&format!("SELECT sum(a * b) FROM '{path}t.parquet' WHERE a < 200 AND b > 1"));
    assert_eq!(query(&format!("http://{}/", server.host)), query("@"));
    let ranges: Vec<_> = server.requests().iter().map(|request| request.range().unwrap()).collect();
    let bytes: usize = ranges.iter().map(|range| range.len()).sum();
    assert!(ranges.len() <= 8 && bytes < size.unwrap().len() as usize / 10, "{ranges:?}");
}

#[test]
#[cfg(feature = "cli")]
fn a_file_longer_than_the_memory_is_fetched_as_it_is_read() {
    let text = format!("{}\n", "x".repeat(999)).repeat(30_000).into_bytes();
    let server = Server::start(move |request| request.part_of(&text));
    let run = |sql: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_zeolite"));
        command.args(["--memory-limit", "20MB", "--format", "tsv", "--no-header", "-c"]);
        let output = command.arg(sql.replace("{}", &format!("'http://{}/t.txt'", server.host))).output().unwrap();
        let fetched: usize = server.requests().iter().map(|request| request.range().unwrap().len()).sum();
        (String::from_utf8(output.stdout).unwrap(), fetched / 1_000_000)
    };
    assert_eq!(run("SELECT count(*), min(octet_length(value)) FROM {}"), ("30000\t999\n".to_owned(), 30));
    let (first, megabytes) = run("SELECT octet_length(value) FROM {} LIMIT 1");
    assert!(first == "999\n" && megabytes < 15, "{first} after {megabytes} MB");
}

#[test]
fn a_silent_server_does_not_outlast_the_timeout() {
    let (scratch, silent) = (Scratch::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    scratch.rows("SET zeolite.statementTimeout = 500ms");
    scratch.fails(&format!("FROM 'http://{}/t.csv'", silent.local_addr().unwrap()), &["QUERY_TIMEOUT"]);
}

#[test]
fn failures_are_tried_again_or_explained() {
    let scratch = Scratch::new();
    scratch.put("t.csv", "a,b\n1,2\n").put("bad.csv", "a,b\n1,2\n3\n4,5\n");
    let served = AtomicUsize::new(0);
    let busy = scratch.serve(move |request, file| match served.fetch_add(1, Ordering::Relaxed) {
        2 => answer("503 Slow Down", "", b""),
        _ => request.part_of(&file),
    });
    assert_eq!(scratch.rows(&format!("FROM 'http://{}/t.csv'", busy.host)), ["1|2"]);
    scratch.fails(&format!("FROM 'http://{}/bad.csv'", busy.host), &["/bad.csv, line 3"]);
    scratch.fails(&format!("FROM 'http://{}/none.csv'", busy.host), &["PATH_NOT_FOUND", "/none.csv"]);
    scratch.fails(&format!("COPY (SELECT 1) TO 'http://{}/new.csv'", busy.host), &["writing to a web server"]);

    let served = AtomicUsize::new(0);
    let changing =
        Server::start(move |it| it.part_of(format!("a\n{}\n", served.fetch_add(1, Ordering::Relaxed)).as_bytes()));
    scratch.fails(&format!("FROM 'http://{}/t.csv'", changing.host), &["t.csv", "changed"]);
    let cut_off = Server::start(|_| b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\na\n1\n".to_vec());
    scratch.fails(&format!("FROM 'http://{}/t.csv'", cut_off.host), &["FAILED_READ_FILE", "t.csv"]);
    let page = Server::start(|_| answer("200 OK", "Content-Type: text/html\r\n", b"<html>Please sign in</html>"));
    scratch.fails(&format!("FROM 'http://{}/t.csv'", page.host), &["web page"]);
}

#[test]
fn logins_and_signatures_are_sent_and_never_shown() {
    let scratch = Scratch::new();
    let server = scratch.put("t.csv", "a\n1\n").serve(|request, file| {
        // The login is `me:hush`.
        match request.header("authorization") == Some("Basic bWU6aHVzaA==") && request.line.ends_with("?sig=hush") {
            true => request.part_of(&file),
            false => answer("403 Forbidden", "", request.line.as_bytes()),
        }
    });
    let (url, plain) =
        (format!("http://me:hush@{}/t.csv?sig=hush", server.host), format!("http://{}/t.csv", server.host));
    assert_eq!(scratch.rows(&format!("SELECT a, input_file_name() FROM '{url}'")), [format!("1|{plain}")]);
    scratch.rows(&format!("CREATE TABLE t USING csv LOCATION '{url}'"));
    for sql in [
        format!("EXPLAIN EXTENDED FROM '{url}'"),
        format!("EXPLAIN EXTENDED FROM csv.`{url}`"),
        format!("FROM '{url}2'"),
        "DESCRIBE EXTENDED t".to_owned(),
        "SHOW CREATE TABLE t".to_owned(),
    ] {
        let shown = format!("{:?}", scratch.try_rows(&sql));
        assert!(shown.contains(&plain) && !shown.contains("hush"), "{shown}");
    }
}
