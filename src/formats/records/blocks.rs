//! Dealing out files to workers in blocks of whole records.
//!
//! Workers read their stretches of a file at the same time. Then each in turn takes over the unfinished record of the
//! one before, and leaves its own. So every block starts where a record starts, even if fields hold line breaks.

use std::io::Read;
use std::sync::Arc;

use arrow::buffer::Buffer;
use parking_lot::{Condvar, Mutex};

use super::input::{Rest, fill};
use super::{Block, Fault, HEAD_BYTES, Inputs, PADDING, RecordFormat, ranges};
use crate::error::Result;
use crate::formats::store::{Contents, DataFile, Lookahead};

/// Small enough that a block and its columns stay in a core's cache.
pub const BLOCK_BYTES: usize = 256 << 10;
/// Room before the bytes that are read, for the unfinished record.
const HEADROOM: usize = 8 << 10;
pub const MAX_RECORD_BYTES: usize = 256 << 20;

/// The blocks of some files, in order.
pub struct Blocks<F: RecordFormat> {
    inputs: Arc<Inputs>,
    /// Only one worker can decompress a file, so if there are many, each has a file to itself.
    shares_streams: bool,
    queue: Mutex<Queue<F>>,
}

struct Queue<F: RecordFormat> {
    files: Vec<usize>,
    /// How many of them have been taken.
    taken: usize,
    lookahead: Lookahead,
    shared: Option<Feed<F>>,
    morsels: usize,
}

/// What is left to read of a file.
struct Feed<F: RecordFormat> {
    file: Arc<OpenFile<F>>,
    stream: Option<Box<dyn Read + Send>>,
    position: u64,
    turns: usize,
}

struct OpenFile<F: RecordFormat> {
    index: usize,
    layout: F::Layout,
    /// With where to stop reading it.
    plain: Option<(Contents, u64)>,
    /// Whether that is before its end.
    is_cut_short: bool,
    seam: Mutex<Seam>,
    turn_passed: Condvar,
}

/// What one block leaves to the next.
struct Seam {
    turn: usize,
    unfinished: Vec<u8>,
    /// Where `unfinished` starts in the file's text.
    offset: u64,
    /// A long record is looked at again only when its length has doubled.
    next_attempt: usize,
}

/// A worker's right to one stretch of a file.
struct Ticket<F: RecordFormat> {
    file: Arc<OpenFile<F>>,
    turn: usize,
    position: u64,
    length: usize,
    is_last: bool,
}

/// One worker's place in [`Blocks`].
pub struct Cursor<F: RecordFormat> {
    /// A file that this worker has to itself.
    own: Option<Feed<F>>,
    /// The block that is ready: its file, its place in the buffer, its offset in the file, and whether it is the last.
    ready: Option<(Arc<OpenFile<F>>, Buffer, u64, bool)>,
    /// Used again once no column points into it.
    buffer: Buffer,
}

impl<F: RecordFormat> Default for Cursor<F> {
    fn default() -> Cursor<F> {
        Cursor { own: None, ready: None, buffer: Buffer::default() }
    }
}

impl<F: RecordFormat> Blocks<F> {
    pub fn new(inputs: Arc<Inputs>, files: Vec<usize>, threads: usize) -> Blocks<F> {
        let shares_streams = files.len() < threads;
        Blocks {
            inputs,
            shares_streams,
            queue: Mutex::new(Queue { files, taken: 0, lookahead: Lookahead::default(), shared: None, morsels: 0 }),
        }
    }

    /// Takes the next morsel, which is a block or a whole file, and gives its number and its file.
    pub fn claim(&self, format: &F, cursor: &mut Cursor<F>) -> Result<Option<(usize, usize)>> {
        (cursor.own, cursor.ready) = (None, None);
        let mut queue = self.queue.lock();
        let morsel = queue.morsels;
        if queue.shared.is_none() {
            let Queue { files, taken, lookahead, .. } = &mut *queue;
            let Some(&index) = files.get(*taken) else { return Ok(None) };
            let fetch = |file: &DataFile| file.fetch([0..HEAD_BYTES as u64, file.range()]);
            let fetched = lookahead.take(*taken, files.len(), |number, _| fetch(&self.inputs.files[files[number]]));
            *taken += 1;
            let file = &self.inputs.files[index];
            let is_shared = if file.is_compressed() { self.shares_streams } else { file.size > 2 * BLOCK_BYTES as u64 };
            if !is_shared {
                queue.morsels += 1;
                drop(queue);
                cursor.own = Some(self.open(format, index, fetched)?);
                return Ok(Some((morsel, index)));
            }
            queue.shared = Some(self.open(format, index, fetched)?);
        }
        queue.morsels += 1;
        let mut bytes = cursor.take_buffer();
        let ticket = self.reserve(&mut queue.shared, &mut bytes)?;
        drop(queue);
        let index = ticket.file.index;
        self.complete(format, ticket, bytes, cursor)?;
        Ok(Some((morsel, index)))
    }

    /// Calls `work` on the next block of the claimed morsel, if it has one.
    pub fn next<R>(
        &self,
        format: &F,
        cursor: &mut Cursor<F>,
        is_guess: bool,
        work: impl FnOnce(&F::Layout, &Block) -> Result<R, Fault>,
    ) -> Result<Option<R>> {
        while cursor.ready.is_none() && cursor.own.is_some() {
            let mut bytes = cursor.take_buffer();
            let ticket = self.reserve(&mut cursor.own, &mut bytes)?;
            self.complete(format, ticket, bytes, cursor)?;
        }
        let Some((file, buffer, offset, is_last)) = cursor.ready.take() else { return Ok(None) };
        let result = Block::new(&buffer, file.index, is_last).and_then(|block| work(&file.layout, &block));
        result.map(Some).map_err(|fault| self.inputs.error(file.index, offset, fault, is_guess))
    }

    fn open(&self, format: &F, index: usize, fetched: Option<Contents>) -> Result<Feed<F>> {
        let (mut head, rest) = match fetched {
            Some(contents) => self.inputs.open_fetched(index, contents, HEAD_BYTES)?,
            None => self.inputs.open(index, HEAD_BYTES)?,
        };
        let layout = format.layout(&head, rest.is_nothing());
        let (layout, preamble) = layout.map_err(|fault| self.inputs.error(index, 0, fault, false))?;
        head.drain(..preamble);
        let listed = &self.inputs.files[index];
        let (is_first, is_whole) = (listed.range().start == 0, listed.range() == (0..listed.size));
        let (plain, stream, position) = match rest {
            Rest::Plain { file, from, size } if is_whole => (Some((file, size)), None, from),
            Rest::Plain { file, from, .. } => {
                let lines =
                    ranges::whole_lines_of(listed, from).map_err(|cause| self.inputs.unreadable(index, cause))?;
                (Some((file, lines.end)), None, lines.start)
            }
            // What cannot be read from the middle is all the first range's.
            Rest::Stream(stream) if is_first => (None, Some(stream), 0),
            _ => (None, None, 0),
        };
        let is_cut_short = plain.as_ref().is_some_and(|(_, end)| !is_whole && *end < listed.size);
        let (unfinished, offset) = if is_first { (head, preamble as u64) } else { (Vec::new(), position) };
        let seam = Mutex::new(Seam { turn: 0, unfinished, offset, next_attempt: 0 });
        let file = Arc::new(OpenFile { index, layout, plain, is_cut_short, seam, turn_passed: Condvar::new() });
        Ok(Feed { file, stream, position, turns: 0 })
    }

    /// Takes the next stretch of a feed, and reads it if that must happen in order. The last one ends the feed.
    fn reserve(&self, slot: &mut Option<Feed<F>>, bytes: &mut [u8]) -> Result<Ticket<F>> {
        let mut feed = slot.take().expect("a file is open");
        let (length, is_last) = match (&mut feed.stream, &feed.file.plain) {
            // The first block is the head alone.
            (stream, plain) if feed.turns == 0 => (0, stream.is_none() && plain.is_none()),
            (Some(stream), _) => {
                let length = fill(stream, &mut bytes[HEADROOM..][..BLOCK_BYTES]);
                let length = length.map_err(|cause| self.inputs.unreadable(feed.file.index, cause))?;
                (length, length < BLOCK_BYTES)
            }
            (None, plain) => {
                let left = plain.as_ref().map_or(0, |(_, size)| size - feed.position);
                (left.min(BLOCK_BYTES as u64) as usize, left <= BLOCK_BYTES as u64)
            }
        };
        let ticket = Ticket { file: feed.file.clone(), turn: feed.turns, position: feed.position, length, is_last };
        (feed.position, feed.turns) = (feed.position + length as u64, feed.turns + 1);
        *slot = (!is_last).then_some(feed);
        Ok(ticket)
    }

    /// Makes a block of a stretch, unless it lies within one record.
    fn complete(&self, format: &F, ticket: Ticket<F>, mut bytes: Vec<u8>, cursor: &mut Cursor<F>) -> Result<()> {
        let Ticket { file, turn, position, length, is_last } = ticket;
        let stretch = HEADROOM..HEADROOM + length;
        let read = file.plain.as_ref().map(|(plain, _)| plain.read_exact_at(position, &mut bytes[stretch.clone()]));

        let mut seam = file.seam.lock();
        file.turn_passed.wait_while(&mut seam, |seam| seam.turn < turn);
        seam.turn += 1;
        file.turn_passed.notify_all();
        read.transpose().map_err(|cause| self.inputs.unreadable(file.index, cause))?;

        let mut text = stretch.start.saturating_sub(seam.unfinished.len())..stretch.end;
        if length == 0 && seam.unfinished.len() <= BLOCK_BYTES + HEADROOM {
            text = 0..seam.unfinished.len();
            bytes[text.clone()].copy_from_slice(&seam.unfinished);
        } else if seam.unfinished.len() <= HEADROOM {
            bytes[text.start..stretch.start].copy_from_slice(&seam.unfinished);
        } else {
            seam.unfinished.extend_from_slice(&bytes[stretch]);
            if seam.unfinished.len() < seam.next_attempt.min(MAX_RECORD_BYTES) && !is_last {
                cursor.buffer = Buffer::from_vec(bytes);
                return Ok(());
            }
            bytes = std::mem::take(&mut seam.unfinished);
            text = 0..bytes.len();
            bytes.resize(text.end + PADDING, 0);
        }
        let ends_file = is_last && !file.is_cut_short;
        let whole = if is_last { text.len() } else { format.cut(&file.layout, &bytes[text.clone()]) };
        if is_last && !ends_file && !ranges::is_whole(format, &file.layout, &bytes[text.clone()]) {
            return Err(ranges::wrong_cut(&self.inputs.files[file.index]));
        }
        if text.len() - whole > MAX_RECORD_BYTES {
            let cause = format!("a record is longer than {} MB; is a quote left open?", MAX_RECORD_BYTES >> 20);
            return Err(self.inputs.error(file.index, seam.offset, Fault::malformed(whole, cause), false));
        }
        let (offset, end) = (seam.offset, text.start + whole);
        seam.unfinished.clear();
        seam.unfinished.extend_from_slice(&bytes[end..text.end]);
        (seam.offset, seam.next_attempt) = (offset + whole as u64, 2 * (text.end - end));
        drop(seam);

        bytes[end..][..PADDING].fill(0);
        cursor.buffer = Buffer::from_vec(bytes);
        let block = cursor.buffer.slice_with_length(text.start, whole + PADDING);
        cursor.ready = (whole > 0 || ends_file).then_some((file, block, offset, ends_file));
        Ok(())
    }
}

impl<F: RecordFormat> Cursor<F> {
    fn take_buffer(&mut self) -> Vec<u8> {
        const SIZE: usize = HEADROOM + BLOCK_BYTES + PADDING;
        let used = std::mem::take(&mut self.buffer).into_vec().ok();
        used.filter(|bytes| (SIZE..4 * SIZE).contains(&bytes.len())).unwrap_or_else(|| vec![0; SIZE])
    }
}
