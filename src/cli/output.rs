//! Where the rows of one statement go.

use std::io::{self, IsTerminal, Write};

/// So much output is held back, so that a statement which fails before it has made more prints nothing.
const HELD_BYTES: usize = 8 << 20;
const WRITE_BYTES: usize = 64 << 10;

/// Standard output for one statement. Dropping it without [`Output::finish`] discards what is still held back.
#[derive(Default)]
pub struct Output {
    pending: Vec<u8>,
    is_streaming: bool,
}

impl Output {
    pub fn finish(mut self) -> io::Result<()> {
        self.release()?;
        io::stdout().flush()
    }

    fn release(&mut self) -> io::Result<()> {
        self.is_streaming = true;
        io::stdout().write_all(&self.pending)?;
        self.pending.clear();
        Ok(())
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() + bytes.len() > if self.is_streaming { WRITE_BYTES } else { HELD_BYTES } {
            self.release()?;
            io::stdout().write_all(bytes)?;
        } else {
            self.pending.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Whether to write colours to this stream.
pub fn has_color(stream: &impl IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}
