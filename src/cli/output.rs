//! Where the rows of a statement go.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use terminal_size::{Width, terminal_size_of};

use crate::{DataFrame, Printer, Result};

/// So much output is held back, so that a statement which fails before it has made more prints nothing.
const HELD_BYTES: usize = 8 << 20;
const WRITE_BYTES: usize = 64 << 10;

/// As [`Printer::print`], holding the first output back.
pub fn print(printer: &Printer, frame: &DataFrame, out: &mut dyn Write) -> Result<Option<u64>> {
    if frame.is_streaming() {
        return printer.print_stream(frame, out).map(Some);
    }
    let mut held = Held { out, pending: Vec::new(), room: HELD_BYTES };
    let rows = printer.print(frame, &mut held)?;
    held.release().and_then(|()| held.out.flush()).map_err(Printer::write_error)?;
    Ok(rows)
}

/// Standard output, without the search for line ends that `Stdout` makes in all that is written.
pub fn stdout() -> Result<impl Write> {
    Ok(BufWriter::new(File::from(io::stdout().as_fd().try_clone_to_owned().map_err(Printer::write_error)?)))
}

pub fn say(text: &str) -> Result<()> {
    io::stdout().write_all(text.as_bytes()).map_err(Printer::write_error)
}

/// The printer, for the width that the terminal has now.
pub fn fitted(printer: &Printer) -> Printer {
    let mut printer = printer.clone();
    printer.width = terminal_size_of(io::stdout()).map(|(Width(width), _)| width.into());
    printer
}

/// Whether to write colours to this stream.
pub fn has_color(stream: &impl IsTerminal) -> bool {
    let variable = |name| std::env::var_os(name).unwrap_or_default();
    stream.is_terminal() && variable("NO_COLOR").is_empty() && variable("TERM") != "dumb"
}

/// A buffer that, unlike `BufWriter`, writes nothing when it is dropped.
struct Held<'a> {
    out: &'a mut dyn Write,
    pending: Vec<u8>,
    room: usize,
}

impl Held<'_> {
    fn release(&mut self) -> io::Result<()> {
        self.out.write_all(&self.pending)?;
        self.pending.clear();
        self.room = WRITE_BYTES;
        Ok(())
    }
}

impl Write for Held<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.pending.len() + bytes.len() > self.room {
            self.release()?;
            self.out.write_all(bytes)?;
        } else {
            self.pending.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
