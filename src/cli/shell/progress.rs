//! A line that shows that a statement is still running.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);
const FRAMES: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];
const CLEAR_LINE: &str = "\r\x1b[K";

/// Draws on standard error from half a second on. Dropping it clears the line.
pub struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub fn start() -> Progress {
        Progress(io::stderr().is_terminal().then(|| {
            let (started, (alive, dropped)) = (Instant::now(), channel());
            let runs_for = move |time| dropped.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            let draw = move || {
                if runs_for(DELAY) {
                    for frame in FRAMES.iter().cycle().take_while(|_| runs_for(TICK)) {
                        let seconds = started.elapsed().as_secs_f64();
                        _ = write!(io::stderr(), "{CLEAR_LINE}{frame} {seconds:.1} s  Ctrl-C cancels");
                    }
                    _ = write!(io::stderr(), "{CLEAR_LINE}");
                }
            };
            (alive, thread::spawn(draw))
        }))
    }

    /// A writer that clears the line before it first writes.
    pub fn until_written(self, out: impl Write) -> impl Write {
        UntilWritten { progress: Some(self), out }
    }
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
