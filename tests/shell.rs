//! The shell, driven through a real terminal.

use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use pty_process::Size;
use pty_process::blocking::{Command, Pty, open};
use tempfile::TempDir;
use unicode_width::UnicodeWidthStr;

const PROMPT: &str = "zeolite> ";

struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    output: Receiver<Vec<u8>>,
    unread: Vec<u8>,
}

impl Terminal {
    fn open(home: &TempDir, columns: u16, variables: &[(&str, &str)]) -> Terminal {
        let (pty, other_end) = open().unwrap();
        pty.resize(Size::new(30, columns)).unwrap();
        let command = Command::new(env!("CARGO_BIN_EXE_zeolite")).args(["--data", "data"]).env_clear();
        let command = command.env("HOME", home.path()).env("TERM", "xterm").envs(variables.iter().copied());
        let (child, pty, (sender, output)) = (command.spawn(other_end).unwrap(), Arc::new(pty), channel());
        let reader = pty.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = (&*reader).read(&mut buffer) {
                _ = sender.send(buffer[..count].to_vec());
            }
        });
        let mut terminal = Terminal { pty, child, output, unread: Vec::new() };
        terminal.read_until(PROMPT);
        terminal
    }

    fn plain(home: &TempDir, columns: u16) -> Terminal {
        Terminal::open(home, columns, &[("NO_COLOR", "1")])
    }

    fn press(&mut self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    /// All that is written up to and including `text`.
    fn read_until(&mut self, text: &str) -> String {
        loop {
            if let Some(at) = memchr::memmem::find(&self.unread, text.as_bytes()) {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            let more = self.output.recv_timeout(Duration::from_secs(60));
            self.unread
                .extend(more.unwrap_or_else(|_| panic!("no {text:?} in {:?}", String::from_utf8_lossy(&self.unread))));
        }
    }

    /// Types keys and Enter, and gives what is written between the editor's last line and its next prompt.
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.read_until("\x1b[?2004l");
        self.read_until(PROMPT)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn takes_several_lines_survives_errors_and_remembers() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 80);
    assert_has(&terminal.enter("SELECT nothing;"), "error[UNRESOLVED_COLUMN");
    assert_has(&terminal.enter("FROM 'missing.csv';"), "error[PATH_NOT_FOUND]");
    let answer = terminal.enter("SELECT 6 *\r7 AS answer, ';\r' AS text;");
    assert_has(&answer, "│     42 │ ;\\n    │");
    assert_has(&answer, "1 row in 0.");
    terminal.enter("SET fs.s3a.secret.key = hush;");
    terminal.enter("SELECT 'https://example.org/a?hush' AS url;");
    assert_has(&terminal.enter("\x1b[A"), "a?hush │");
    terminal.press("\x04");
    assert!(terminal.child.wait().unwrap().success());
    assert_has(&Terminal::plain(&home, 80).enter("\x1b[A"), "│     42 │");
}

#[test]
fn later_lines_have_a_prompt_that_is_no_part_of_the_statement() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 80);
    terminal.press("SELECT 4\r");
    terminal.read_until("    ...> ");
    // Backspace joins the lines again.
    assert_has(&terminal.enter("\x7f2 AS n;"), " 42 │");
    assert_has(&terminal.enter("SELECT\rnothing;"), "2 | nothing;");
}

#[test]
fn completes_keywords_functions_tables_columns_and_paths() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 120);
    assert_has(&terminal.enter("sele\t coalesc\t(NULL, count(*)) FROM airl\t WHERE carr\t = 'UA';"), " 1 │");
    assert_has(&terminal.enter("SELECT count(*) FROM 'data/airp\t' a WHERE a.tzon\t = 'Asia/Chongqing';"), " 2 │");
    assert_has(&terminal.enter(".tab\t"), "airports");
    terminal.enter("CREATE FUNCTION successor(n INT) RETURN n + 1;");
    assert_has(&terminal.enter("SELECT succ\t(41) AS n;"), " 42 │");
}

#[test]
fn ctrl_c_cancels_a_query_or_a_line_and_never_quits() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 80);
    terminal.press("SELECT max(id % 7) FROM range(1000000000000000);\r");
    assert_has(&terminal.read_until("Ctrl-C cancels"), " 0% ░░░");
    terminal.press("\x03");
    assert_has(&terminal.read_until(PROMPT), "error[QUERY_CANCELLED]");
    terminal.press("SELECT half typed\x03");
    terminal.read_until("\x1b[?2004l");
    terminal.read_until(PROMPT);
    assert_has(&terminal.enter("SELECT 40 + 2 AS n;"), "│  42 │");
}

#[test]
fn fits_a_narrow_window_and_shows_the_first_and_last_rows() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 50);
    let table = terminal.enter("SELECT id, repeat('字', 40), id + 1, id + 2, id + 3, -id AS last FROM range(10000);");
    let lines: Vec<&str> = table.lines().filter(|line| line.starts_with('│')).collect();
    assert!(
        lines.len() == 43 && lines.iter().all(|line| line.width() == lines[0].width() && line.width() <= 50),
        "{table}"
    );
    for part in ["│     19 │ 字字", "⋮", "│   9980 │", "-9999 │", "showing 40 of 10000 rows, 3 of 6 columns"]
    {
        assert_has(&table, part);
    }
}

#[test]
fn highlights_unless_told_not_to() {
    let home = TempDir::new().unwrap();
    let typed = |mut terminal: Terminal| {
        terminal.press("select 'a';\r");
        terminal.read_until("1 row")
    };
    assert_has(&typed(Terminal::open(&home, 80, &[])), "\x1b[1;34mselect\x1b[0m \x1b[32m'a'\x1b[0m");
    assert!(!typed(Terminal::plain(&home, 80)).contains("\x1b[0m"));
}

#[test]
fn runs_dot_commands() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::open(
        &home,
        100,
        &[("NO_COLOR", "1"), ("PAGER", "/usr/bin/env tr 0-9 a-j"), ("PATH", "/usr/bin:/bin")],
    );
    assert_has(&terminal.enter(".help"), ".maxrows N|all");
    assert_has(&terminal.enter(".schema airlines"), "│ carrier  │ string ");
    assert_has(&terminal.enter(".nonsense"), "there is no command .nonsense");
    assert_has(&terminal.enter(".timer maybe"), "write .timer on|off");
    let script = home.path().join("script.sql");
    std::fs::write(&script, "SELECT 123 AS n;").unwrap();
    terminal.enter(".mode json");
    terminal.enter(".timer off");
    assert_has(&terminal.enter(&format!(".read {}", script.display())), "{\"n\":123}\r\n1 row\r\n");
    terminal.enter(".pager on");
    assert_has(&terminal.enter("SELECT 123 AS n;"), "{\"n\":bcd}");
    terminal.press(".quit\r");
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn plots_the_last_query() {
    let home = TempDir::new().unwrap();
    let mut terminal = Terminal::plain(&home, 27);
    assert_has(&terminal.enter(".plot"), "nothing to plot");
    terminal.enter("VALUES ('<a>', 2, 0), ('b', 4, 1), ('c', NULL, 2) AS t(k, v, x);");
    assert_has(&terminal.enter(".plot"), &format!("<a> 2 {}\r\n  b 4 {}\r\n", "█".repeat(10), "█".repeat(20)));
    assert_has(&terminal.enter(".plot scatter x v"), "\r\n2 │⡀\r\n");
    assert_has(&terminal.enter(".plot line"), "error[CANNOT_PLOT]");
    let file = home.path().join("chart.svg");
    terminal.enter(&format!(".plot bar {}", file.display()));
    assert_has(&std::fs::read_to_string(file).unwrap(), ">&lt;a&gt;</text>");
}
