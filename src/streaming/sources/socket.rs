//! The lines of text that a TCP server sends.

use std::io::{self, ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use arrow::array::{ArrayRef, StringViewArray};
use serde_json::Value;

use super::{Source, Taken};
use crate::analyzer::Unbounded;
use crate::error::{Result, bail, error};
use crate::formats::MemoryTable;
use crate::options::{Options, check_options};
use crate::streaming::Clock;
use crate::streaming::sinks::Start;
use crate::types::Field;
use crate::vector::{Batch, Native, Vector};

const OPTIONS: &[&str] = &["host", "port", "includeTimestamp"];
const READ_BYTES: usize = 64 << 10;
/// Once so much waits for a batch, the server has to wait too.
const WAITING_BYTES: u64 = 64 << 20;
const LONGEST_LINE: usize = 64 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How soon the reading thread notices that the stream has ended or has room again, and first tries to connect again.
const PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub struct Socket {
    server: Server,
    fields: Vec<Field>,
    shared: Arc<Shared>,
    arrivals: Option<Receiver<Result<Arrival>>>,
    /// How many lines had come at the last look, and how many have been taken.
    noted: u64,
    taken: u64,
}

#[derive(Clone)]
struct Server {
    host: String,
    port: u16,
    clock: Clock,
}

#[derive(Default)]
struct Shared {
    lines: AtomicU64,
    waiting_bytes: AtomicU64,
    is_closed: AtomicBool,
}

/// Whole lines.
struct Arrival {
    text: Vec<u8>,
    time: i64,
}

impl Socket {
    pub fn new(source: &Unbounded, clock: &Clock) -> Result<Socket> {
        check_options(&source.files.options, &[OPTIONS], "a socket")?;
        let options: Options = source.files.options.iter().cloned().collect();
        let (Some(host), Some(port)) = (options.get("host"), options.get("port").and_then(|port| port.parse().ok()))
        else {
            bail!(INVALID_OPTIONS, "a socket needs the options `host` and `port`, a number up to 65535");
        };
        let server = Server { host: host.to_owned(), port, clock: clock.clone() };
        Ok(Socket { server, fields: source.fields.clone(), shared: Arc::default(), arrivals: None, noted: 0, taken: 0 })
    }
}

impl Server {
    fn connect(&self) -> io::Result<TcpStream> {
        let mut outcome = Err(io::Error::other("the host has no address"));
        for address in (self.host.as_str(), self.port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        outcome.and_then(|stream| stream.set_read_timeout(Some(PAUSE)).map(|()| stream))
    }

    /// Reads one connection after another, until the stream ends.
    fn follow(&self, first: TcpStream, shared: &Shared, arrivals: &SyncSender<Result<Arrival>>) -> Result<()> {
        let (mut connection, mut pause) = (Ok(first), PAUSE);
        while !shared.is_closed.load(SeqCst) {
            let before = shared.lines.load(SeqCst);
            connection.map_or(Ok(()), |stream| self.read(stream, shared, arrivals))?;
            pause = if shared.lines.load(SeqCst) > before { PAUSE } else { LONGEST_PAUSE.min(pause * 2) };
            std::thread::sleep(pause);
            connection = if shared.is_closed.load(SeqCst) { break } else { self.connect() };
        }
        Ok(())
    }

    fn read(&self, mut stream: TcpStream, shared: &Shared, arrivals: &SyncSender<Result<Arrival>>) -> Result<()> {
        let send = |text: Vec<u8>| {
            let lines = memchr::memchr_iter(b'\n', &text).count() as u64;
            shared.waiting_bytes.fetch_add(text.len() as u64, SeqCst);
            _ = arrivals.send(Ok(Arrival { text, time: self.clock.now() }));
            shared.lines.fetch_add(lines, SeqCst);
        };
        let (mut buffer, mut unfinished) = (vec![0; READ_BYTES], Vec::new());
        while !shared.is_closed.load(SeqCst) {
            if shared.waiting_bytes.load(SeqCst) > WAITING_BYTES {
                std::thread::sleep(PAUSE);
                continue;
            }
            match stream.read(&mut buffer) {
                Ok(0) if unfinished.is_empty() => break,
                Ok(0) => send([std::mem::take(&mut unfinished), vec![b'\n']].concat()),
                Ok(length) => {
                    let whole = memchr::memrchr(b'\n', &buffer[..length]).map_or(0, |last| last + 1);
                    if whole > 0 {
                        send([&std::mem::take(&mut unfinished), &buffer[..whole]].concat());
                    }
                    unfinished.extend_from_slice(&buffer[whole..length]);
                    if unfinished.len() > LONGEST_LINE {
                        let (line, most) = (shared.lines.load(SeqCst) + 1, LONGEST_LINE >> 20);
                        bail!(
                            MALFORMED_RECORD_IN_PARSING,
                            "{}:{}, line {line}: it is longer than {most} MB",
                            self.host,
                            self.port
                        );
                    }
                }
                Err(cause)
                    if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                }
                // The line that a broken connection cuts off is no record.
                Err(_) => break,
            }
        }
        Ok(())
    }
}

impl Source for Socket {
    fn signature(&self) -> String {
        "socket".to_owned()
    }

    fn open(&mut self, _: &Start, _: Option<&Value>) -> Result<()> {
        let (server, shared) = (self.server.clone(), self.shared.clone());
        let failed =
            |cause| error!(SOCKET_FAILED, "cannot connect to {}:{}: {cause}", self.server.host, self.server.port);
        let (first, (sender, receiver)) = (server.connect().map_err(failed)?, sync_channel(READ_BYTES));
        let follow = move || _ = server.follow(first, &shared, &sender).map_err(|error| sender.send(Err(error)));
        std::thread::Builder::new().name("zeolite-socket".to_owned()).spawn(follow).map_err(failed)?;
        self.arrivals = Some(receiver);
        Ok(())
    }

    fn look(&mut self, _: bool) -> Result<()> {
        self.noted = self.shared.lines.load(SeqCst);
        Ok(())
    }

    fn backlog(&self) -> u64 {
        self.noted.saturating_sub(self.taken)
    }

    fn take(&mut self) -> Result<Taken> {
        let (mut text, mut times, mut taken) = (Vec::new(), Vec::new(), Taken::default());
        for arrival in self.arrivals.iter().flat_map(Receiver::try_iter) {
            let arrival = arrival?;
            times.resize(times.len() + memchr::memchr_iter(b'\n', &arrival.text).count(), arrival.time);
            text.extend(arrival.text);
        }
        self.shared.waiting_bytes.fetch_sub(text.len() as u64, SeqCst);
        let rows = times.len();
        self.taken += rows as u64;
        if rows > 0 {
            let lines: ArrayRef = Arc::new(StringViewArray::from_iter_values(String::from_utf8_lossy(&text).lines()));
            (taken.arrived, taken.is_cut_short) = (Some(times[0]), text.len() as u64 > WAITING_BYTES);
            let times = self.fields.get(1).map(|field| i64::array(times.into(), None, &field.ty.to_arrow()));
            let batch = Batch::new([lines].into_iter().chain(times).map(Vector::Flat).collect(), rows);
            taken.table = Some(Arc::new(MemoryTable::new(self.fields.clone(), vec![batch])));
        }
        Ok(taken)
    }

    /// What a socket has sent is gone.
    fn take_again(&mut self, _: &Value) -> Result<Taken> {
        Ok(Taken::default())
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
    }
}
