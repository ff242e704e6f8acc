//! Reading parts of a file. A remote file is told which parts will be read, and fetches them ahead in few requests.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::network::{Failure, Task};
use crate::runtime::memory_limit;

pub const CHANGED: &str = "the file changed after the query was planned";

/// The most that one request asks for.
const PIECE_BYTES: u64 = 4 << 20;
/// Fetching a gap this long costs less than another request.
const GAP_BYTES: u64 = 256 << 10;
/// Parts that take no more than this are all fetched at once, and kept. Longer ones are fetched as reading goes on.
const KEPT_BYTES: u64 = 64 << 20;
const PIECES_AHEAD: usize = 8;

static REQUESTS: Semaphore = Semaphore::const_new(64);

/// An open file. It is read, never mapped: a mapping would crash the process if the file were truncated.
#[derive(Clone)]
pub struct Contents {
    place: Place,
    len: u64,
    modified: i64,
}

#[derive(Clone)]
enum Place {
    Local(Arc<File>),
    Remote(Arc<Plan>),
}

/// One version of a file in a store.
pub struct Object {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    pub size: u64,
    pub version: Option<String>,
}

/// The parts of an object that are expected to be read.
struct Plan {
    object: Arc<Object>,
    /// In order, and without overlap.
    pieces: Mutex<Vec<Piece>>,
    keeps_all: bool,
}

struct Piece {
    range: Range<u64>,
    /// How many pieces of the same part come before it.
    place: usize,
    fetch: Option<Fetch>,
}

type Fetched = Result<Bytes, Failure>;
type Fetch = Arc<LazyLock<Fetched, Box<dyn FnOnce() -> Fetched + Send>>>;

impl Contents {
    pub(super) fn local(file: Arc<File>) -> io::Result<Contents> {
        let metadata = file.metadata()?;
        Ok(Contents { place: Place::Local(file), len: metadata.len(), modified: super::file::modified(&metadata) })
    }

    pub(super) fn remote(object: Object, modified: i64) -> Contents {
        let len = object.size;
        let plan = Plan { object: Arc::new(object), pieces: Mutex::default(), keeps_all: true };
        Contents { place: Place::Remote(Arc::new(plan)), len, modified }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The length and the time of the last change.
    pub fn version(&self) -> (u64, i64) {
        (self.len, self.modified)
    }

    /// The same file, for reading these parts of it, each from start to end. Other reads cost a request each.
    pub fn expecting(&self, parts: impl IntoIterator<Item = Range<u64>>) -> Contents {
        let Place::Remote(plan) = &self.place else { return self.clone() };
        let parts = coalesced(parts.into_iter().map(|part| part.start..part.end.min(self.len)).collect());
        let bytes: u64 = parts.iter().map(|part| part.end - part.start).sum();
        let keeps_all = bytes <= KEPT_BYTES.min(memory_limit() as u64 / 16);
        let mut pieces: Vec<Piece> = parts.into_iter().flat_map(|part| cut(part, PIECE_BYTES)).collect();
        for piece in pieces.iter_mut().filter(|piece| keeps_all || piece.place < 2) {
            piece.start(&plan.object);
        }
        self.following(Plan { object: plan.object.clone(), pieces: pieces.into(), keeps_all })
    }

    /// The same file, for reading about its first `bytes`, and perhaps on from there.
    pub fn expecting_start(&self, bytes: usize) -> Contents {
        let Place::Remote(plan) = &self.place else { return self.clone() };
        let pieces = cut(0..self.len, bytes as u64).collect::<Vec<_>>().into();
        self.following(Plan { object: plan.object.clone(), pieces, keeps_all: false })
    }

    fn following(&self, plan: Plan) -> Contents {
        Contents { place: Place::Remote(Arc::new(plan)), ..*self }
    }

    /// How many bytes have been asked for, and are or will be in memory.
    pub fn bytes_held(&self) -> u64 {
        let Place::Remote(plan) = &self.place else { return 0 };
        plan.pieces.lock().iter().filter(|piece| piece.fetch.is_some()).map(|it| it.range.end - it.range.start).sum()
    }

    /// Reads until `bytes` is full or the file ends.
    pub fn fill_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length < bytes.len() {
            let (at, rest) = (offset + length as u64, &mut bytes[length..]);
            let read = match &self.place {
                Place::Local(file) => file.read_at(rest, at),
                Place::Remote(plan) => plan.read_at(at, rest).map_err(|failure| io::Error::other(failure.reason)),
            };
            match read {
                Ok(0) => break,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                more => length += more?,
            }
        }
        Ok(length)
    }

    pub fn read_exact_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        match self.fill_at(offset, bytes)? == bytes.len() {
            true => Ok(()),
            false => Err(io::Error::other("the file became shorter while it was read")),
        }
    }

    pub fn into_reader(self, offset: u64) -> impl Read + Send + 'static {
        Reader { contents: self, offset }
    }
}

struct Reader {
    contents: Contents,
    offset: u64,
}

impl Read for Reader {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.contents.fill_at(self.offset, bytes).inspect(|&length| self.offset += length as u64)
    }
}

/// The parts in order, without overlap, and joined where they are short and near each other.
fn coalesced(mut parts: Vec<Range<u64>>) -> Vec<Range<u64>> {
    parts.retain(|part| !part.is_empty());
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|next, last| {
        let is_near = next.start <= last.end + GAP_BYTES && next.end - last.start <= PIECE_BYTES;
        let joins = is_near || next.start < last.end;
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
    parts
}

fn cut(part: Range<u64>, first_bytes: u64) -> impl Iterator<Item = Piece> {
    let from = move |start: u64, bytes: u64| (start < part.end).then(|| start..part.end.min(start + bytes));
    let ranges = std::iter::successors(from(part.start, first_bytes), move |last| from(last.end, PIECE_BYTES));
    ranges.enumerate().map(|(place, range)| Piece { range, place, fetch: None })
}

impl Piece {
    fn start(&mut self, object: &Arc<Object>) -> Fetch {
        self.fetch.get_or_insert_with(|| object.fetch(self.range.clone())).clone()
    }
}

impl Plan {
    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<usize, Failure> {
        if offset >= self.object.size {
            return Ok(0);
        }
        let unexpected = || (offset, self.object.fetch(offset..self.object.size.min(offset + bytes.len() as u64)));
        let (start, fetch) = self.piece_at(offset).unwrap_or_else(unexpected);
        let fetched = &LazyLock::force(&fetch).as_ref().map_err(Failure::clone)?[(offset - start) as usize..];
        let length = fetched.len().min(bytes.len());
        bytes[..length].copy_from_slice(&fetched[..length]);
        Ok(length)
    }

    /// Also asks for the pieces that follow in its part, and lets go of those that have been read.
    fn piece_at(&self, offset: u64) -> Option<(u64, Fetch)> {
        let mut pieces = self.pieces.lock();
        let index = pieces.partition_point(|piece| piece.range.end <= offset);
        let piece = pieces.get_mut(index).filter(|piece| piece.range.start <= offset)?;
        let (found, place) = ((piece.range.start, piece.start(&self.object)), piece.place);
        if !self.keeps_all {
            let ahead = PIECES_AHEAD.min(2 * place).min(1 + memory_limit() / 32 / PIECE_BYTES as usize);
            for next in pieces[index + 1..].iter_mut().take(ahead).take_while(|next| next.place > 0) {
                next.start(&self.object);
            }
            // Another worker may still be in the piece before.
            if place >= 2 {
                pieces[index - 2].fetch = None;
            }
        }
        Some(found)
    }
}

impl Object {
    fn fetch(self: &Arc<Object>, range: Range<u64>) -> Fetch {
        let task = Task::start(self.clone().get(range));
        Arc::new(LazyLock::new(Box::new(move || task.wait())))
    }

    async fn get(self: Arc<Object>, range: Range<u64>) -> Fetched {
        let _turn = REQUESTS.acquire().await;
        let options = GetOptions { range: Some(range.clone().into()), ..GetOptions::default() };
        let answer = self.store.get_opts(&self.path, options).await.map_err(|error| match Failure::from(error) {
            Failure { status: Some(404 | 416), .. } => Failure::new(CHANGED),
            other => other,
        })?;
        let is_other = |(now, then): (&String, &String)| now.trim_matches('"') != then.trim_matches('"');
        if answer.meta.size != self.size || answer.meta.e_tag.as_ref().zip(self.version.as_ref()).is_some_and(is_other)
        {
            return Err(Failure::new(CHANGED));
        }
        let bytes = answer.bytes().await?;
        if bytes.len() as u64 != range.end - range.start {
            return Err(Failure::new("the server sent other bytes than were asked for"));
        }
        Ok(bytes)
    }
}
