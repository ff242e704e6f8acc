//! The command line, as scripts and pipes use it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use zeolite::arrow::array::AsArray;
use zeolite::arrow::datatypes::Int64Type;
use zeolite::arrow::ipc::reader::StreamReader;

const TSV: [&str; 3] = ["--format", "tsv", "--no-header"];

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

fn start(args: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
    command
        .args(args)
        .env("TZ", "UTC")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn run_with_input(args: &[&str], input: &[u8]) -> Outcome {
    let mut child = start(args);
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Outcome { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn run(args: &[&str]) -> Outcome {
    run_with_input(args, b"")
}

/// The output of a run that must succeed and have nothing to complain of.
fn output(args: &[&str]) -> String {
    let outcome = run(args);
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));
    outcome.stdout
}

#[test]
fn prints_each_format() {
    let sql = "SELECT * FROM VALUES (1, 'a,b', array(1.5)), (20, NULL, NULL) AS t(n, text, list)";
    let print = |format| output(&["--format", format, "-c", sql]);
    assert_eq!(print("tsv"), "n\ttext\tlist\n1\ta,b\t[1.5]\n20\tNULL\tNULL\n");
    assert_eq!(print("csv"), "n,text,list\n1,\"a,b\",[1.5]\n20,,\n");
    assert_eq!(print("json"), "{\"n\":1,\"text\":\"a,b\",\"list\":[1.5]}\n{\"n\":20,\"text\":null,\"list\":null}\n");
    assert_eq!(
        print("markdown"),
        "| n | text | list |\n| --: | --- | --- |\n| 1 | a,b | [1.5] |\n| 20 | NULL | NULL |\n"
    );
    assert!(print("vertical").ends_with("── row 2 ──\n   n  20\ntext  NULL\nlist  NULL\n"));
}

#[test]
fn aligns_numbers_and_wide_characters_and_escapes_control_characters() {
    let table = output(&["-c", "SELECT * FROM VALUES (1, '日本語です'), (1234, 'a\\n\u{1b}') AS t(n, text)"]);
    let expected = "\
┌──────┬────────────┐
│    n │ text       │
│  int │ string     │
├──────┼────────────┤
│    1 │ 日本語です │
│ 1234 │ a\\n\\u{1b}  │
└──────┴────────────┘
";
    assert_eq!(table, expected);
}

#[test]
fn a_pipe_gets_every_row_of_a_table() {
    assert_eq!(output(&["--no-header", "-c", "FROM range(1000)"]).lines().count(), 1002);
}

#[test]
fn writes_an_arrow_stream_in_order() {
    let bytes = start(&["--format", "arrow", "-c", "SET a=b; FROM range(10000)"]).wait_with_output().unwrap().stdout;
    let batches = StreamReader::try_new(&bytes[..], None).unwrap().map(Result::unwrap);
    assert!(batches.flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec()).eq(0..10000));
}

#[test]
fn long_results_keep_their_order() {
    let text = output(&["--format", "csv", "--no-header", "--threads", "2", "-c", "FROM range(150000)"]);
    assert!(text.lines().map(|line| line.parse::<i64>().unwrap()).eq(0..150_000));
}

#[test]
fn runs_commands_and_files_in_the_order_given() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    write!(file, "\u{feff}SET VAR n = n * 10; -- a comment; with a semicolon\r\nSELECT n, ';' /* ; */;;").unwrap();
    let args = ["-c", "DECLARE n = 4", "-f", file.path().to_str().unwrap(), "-c", "SELECT n + 2"];
    assert_eq!(output(&[&TSV[..], &args].concat()), "40\t;\n42\n");
}

#[test]
fn an_error_has_its_class_and_a_caret_and_stops_the_script() {
    let outcome = run(&[&TSV[..], &["-c", "SELECT 1;\nSELECT 'é', idd FROM range(3);\nSELECT 3"]].concat());
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, "1\n"));
    let lines: Vec<&str> = outcome.stderr.lines().collect();
    assert!(lines[0].starts_with("error[UNRESOLVED_COLUMN") && lines[0].contains("`id`"), "{}", outcome.stderr);
    assert_eq!(lines[2..], ["2 | SELECT 'é', idd FROM range(3);", "  |             ^^^"]);
}

#[test]
fn keep_going_runs_the_rest_and_a_failed_statement_prints_no_rows() {
    let sql = "SELECT 10 div (50000 - id) FROM range(60000); SELEC 1; FROM 'no/such.csv'; SELECT 'end'";
    let outcome = run(&["--format", "tsv", "--keep-going", "-c", sql]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, "end\nend\n"));
    let classes: Vec<_> =
        outcome.stderr.lines().filter_map(|line| line.strip_prefix("error[")?.split(']').next()).collect();
    assert_eq!(classes, ["DIVIDE_BY_ZERO", "PARSE_SYNTAX_ERROR", "PATH_NOT_FOUND"]);
}

#[test]
fn a_long_piped_script_is_cut_right_and_its_lines_are_counted() {
    let script = format!("SELECT length('{}');\n", "é;\n".repeat(1000)).repeat(50) + "oops";
    let outcome = run_with_input(&TSV, script.as_bytes());
    assert_eq!(outcome.stdout, "3000\n".repeat(50));
    assert!(outcome.stderr.contains("50051 | oops"), "{}", outcome.stderr);
}

#[test]
fn piped_statements_are_answered_as_they_arrive() {
    let mut child = start(&TSV);
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for n in 0..3 {
        writeln!(child.stdin.as_mut().unwrap(), "SELECT {n} * 2;").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), (n * 2).to_string());
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child = start(&[&TSV[..], &["-c", "SELECT repeat('x', 100), id FROM range(1000000000000); oops"]].concat());
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().ends_with("x\t0"));
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn refuses_bad_arguments_and_input() {
    let cases: [(&[&str], &[u8], &str); 6] = [
        (&["-f", "missing.sql"], b"", "error[CANNOT_READ_SCRIPT]: cannot read missing.sql"),
        (&["--data", "missing"], b"", "error[PATH_NOT_FOUND]"),
        (&["--threads", "0"], b"", "error[INVALID_CONF_VALUE]"),
        (&["--memory-limit", "lots"], b"", "error[INVALID_CONF_VALUE]"),
        (&[], b"SELECT '\xff';\n", "error[CANNOT_READ_SCRIPT]"),
        (&[], b"SELECT 'open;\n", "error[PARSE_SYNTAX_ERROR]"),
    ];
    for (args, input, expected) in cases {
        let outcome = run_with_input(args, input);
        assert!(
            outcome.status == 1 && outcome.stdout.is_empty() && outcome.stderr.starts_with(expected),
            "{}",
            outcome.stderr
        );
    }
}

#[test]
fn a_timeout_stops_one_query() {
    let sql = "SELECT max(id % 7) FROM range(1000000000000000); RESET zeolite.statementTimeout; SELECT 1";
    let outcome = run(&[&TSV[..], &["--timeout", "50ms", "--keep-going", "-c", sql]].concat());
    assert!(outcome.stderr.starts_with("error[QUERY_TIMEOUT]"), "{}", outcome.stderr);
    assert_eq!(outcome.stdout, "1\n");
}

#[test]
fn writes_completions_for_a_command_shell() {
    assert!(output(&["--completions", "bash"]).contains("--keep-going"));
}

#[test]
fn scripts_take_dot_commands_between_statements() {
    let script = "-- it's a note\n.mode csv\nSELECT t\n.n FROM VALUES (1) t(n);\n.headers off\n.mode tsv;\nSELECT 2, 3;\n.quit\nSELECT 4;";
    assert_eq!(run_with_input(&[], script.as_bytes()).stdout, "n\n1\n2\t3\n");
    assert!(output(&["--data", "data", "-c", ".tables"]).contains("airports"));
    let outcome = run(&["--keep-going", "--format", "tsv", "-c", ".what's this\nSELECT 'a' AS s"]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, "s\na\n"));
    assert!(outcome.stderr.contains("there is no command .what's"));
}

#[test]
fn a_script_that_reads_itself_is_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loop.sql").display().to_string();
    std::fs::write(&path, format!(".read {path}\nSELECT 1;")).unwrap();
    let outcome = run(&["-f", &path]);
    assert_eq!((outcome.status, outcome.stdout.as_str()), (1, ""));
    assert!(outcome.stderr.contains("more than 32 deep"));
}

#[test]
fn prints_html_and_prose() {
    let html = output(&["--format", "html", "--no-header", "-c", "SELECT '<&>'"]);
    assert_eq!(html, "<table>\n<tr><td style=\"text-align:left\">&lt;&amp;&gt;</td></tr>\n</table>\n");
    assert!(output(&["-c", "DESCRIBE FUNCTION round"]).starts_with("Function: round\n"));
}

#[test]
fn an_error_does_not_repeat_credentials() {
    let cases = [
        "FROM 'http://me:hush@127.0.0.1:1/a.csv?sig=hushé' x y",
        "FROM csv.`HTTPS://127.0.0.1:1/a b.csv?a=1&sig=hush` x y",
        "SHOW 'http://127.0.0.1:1/?hush'",
        "SET fs.s3a.secret.key = hush/hush; SELECT 1 x y",
        "SET `spark.hadoop.fs.s3a.access.key`='a;hush'; SELECT 1 x y",
        "CREATE TEMP VIEW v USING kafka OPTIONS ('kafka.sasl.password' 'hush') y",
    ];
    for sql in cases {
        let stderr = run(&["-c", sql]).stderr;
        assert!(stderr.starts_with("error[PARSE_SYNTAX_ERROR]") && !stderr.contains("hush"), "{stderr}");
    }
    let stderr = run(&["-c", "FROM 'http://127.0.0.1:1/a?b=c' x y"]).stderr;
    assert!(
        stderr.contains(&format!("1 | FROM 'http://127.0.0.1:1/a?***' x y\n  | {}^\n", " ".repeat(34))),
        "{stderr}"
    );
}

#[test]
fn files_and_folders_become_tables_but_documents_do_not() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["README", "LICENSE.txt", "notes.md", "orders.sql", "orders.tsv", "export.dat"] {
        std::fs::write(folder.path().join(name), "n\n1\n").unwrap();
    }
    let args = [folder.path().to_str().unwrap(), "data/airlines.json", "-c", "SHOW TABLES"];
    let listing = output(&[&TSV[..], &args].concat());
    assert_eq!(
        listing.lines().filter_map(|line| line.split('\t').nth(1)).collect::<Vec<_>>(),
        ["airlines", "export", "orders"]
    );
    assert!(run(&["examples/flights.sql"]).stderr.contains("is no file of data"));
}

#[test]
fn output_goes_to_a_file_until_it_is_shown_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my rows.csv");
    let script = format!(".mode csv\n.output '{}'\nSELECT 1 a;\nSELECT 2 b;\n.output\nSELECT 3 c;", path.display());
    assert_eq!(output(&["-c", &script]), "c\n3\n");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "a\n1\nb\n2\n");
    assert!(run(&["-c", ".output no/such/folder"]).stderr.starts_with("error[CANNOT_WRITE_OUTPUT]"));
}

#[test]
fn the_habits_of_other_dialects_get_advice() {
    for (sql, advice) in [
        ("FROM read_csv('a.csv')", "a quoted path is a table"),
        ("FROM orders.csv", "needs quotes, as in 'orders.csv'"),
        ("SELECT strftime(current_date, '%Y')", "did you mean `date_format`?"),
    ] {
        assert!(run(&["-c", sql]).stderr.contains(advice), "{sql}");
    }
}

#[test]
fn a_folder_that_a_write_made_is_one_table() {
    let folder = tempfile::tempdir().unwrap();
    for (name, options) in [("plain", "FORMAT csv"), ("parted", "PARTITION_BY k")] {
        let path = folder.path().join(name).display().to_string();
        output(&["-c", &format!("COPY (SELECT id, id % 2 AS k FROM range(5)) TO '{path}' ({options})")]);
        assert_eq!(output(&[&TSV[..], &[&path, "-c", &format!("SELECT sum(id + k) FROM {name}")]].concat()), "12\n");
    }
}
