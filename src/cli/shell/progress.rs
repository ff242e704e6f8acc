//! A line that shows how far a running statement has come.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::Session;

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const BAR: &str = "{spinner} {pos:>2}% {wide_bar} {msg}";
const SPINNER: &str = "{spinner} {wide_msg}";

/// Draws on standard error from half a second on. Dropping it clears the line.
#[derive(Default)]
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start(session: &Session) -> Progress {
        Progress(io::stderr().is_terminal().then(|| {
            let (session, started, (alive, dropped)) = (session.clone(), Instant::now(), channel());
            let runs_for = move |time| dropped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let watch = move || {
                if runs_for(DELAY) {
                    let line = ProgressBar::new(100);
                    while runs_for(TICK) {
                        draw(&line, session.progress(), started.elapsed());
                    }
                    line.finish_and_clear();
                }
            };
            (alive, thread::spawn(watch))
        }))
    }

    /// A writer that clears the line before it first writes.
    pub fn until_written(self, out: impl Write) -> impl Write {
        UntilWritten { progress: Some(self), out }
    }
}

fn draw(line: &ProgressBar, fraction: Option<f64>, elapsed: Duration) {
    let style = ProgressStyle::with_template(if fraction.is_some() { BAR } else { SPINNER });
    line.set_style(style.expect("the templates are valid"));
    // Only scans are counted, and work may be left after them.
    line.set_position((fraction.unwrap_or(0.0) * 100.0).min(99.0) as u64);
    line.set_message(format!("{:.1} s  Ctrl-C cancels", elapsed.as_secs_f64()));
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((alive, thread)) = self.0.take() {
            drop(alive);
            _ = thread.join();
        }
    }
}

struct UntilWritten<W> {
    progress: Option<Progress>,
    out: W,
}

impl<W: Write> Write for UntilWritten<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.progress.take();
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
