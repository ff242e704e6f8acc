//! An append-only log of checksummed records, in numbered files of which the oldest can be removed.
//!
//! A record is its length (8 bytes), its CRC-32 (4 bytes) and its bytes; numbers are little-endian. The file `head` says
//! how far the log is known to be whole. Only past that may a record be torn, as a crash leaves it.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub const HEAD: &str = "head";
const PREFIX: &str = "log-";
const FRAME_BYTES: u64 = 12;
/// A file that has grown past this gets no more batches.
pub const SEGMENT_BYTES: u64 = 1 << 20;

pub struct Log {
    folder: PathBuf,
    /// The start of each checksum, so that the files of another checkpoint do not pass.
    seed: u32,
    /// The length of each file, of which the first has the number `first`.
    lengths: VecDeque<u64>,
    first: u64,
    bytes: u64,
    writer: BufWriter<File>,
    head: File,
}

/// A file's number, and a length of it.
pub type Position = (u64, u64);

pub fn damaged(what: impl Into<String>) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.into())
}

fn segment_number(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX)?.parse().ok()
}

fn segment_name(number: u64) -> String {
    format!("{PREFIX}{number:010}")
}

/// Whether a log in `folder` has ever had a record.
pub fn has_records(folder: &Path) -> io::Result<bool> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if let Some(number) = entry.file_name().to_str().and_then(segment_number)
            && (number > 0 || entry.metadata()?.len() > 0)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn checksum(seed: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    hasher.update(&(bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
    hasher.finalize()
}

fn write_record(out: &mut impl Write, seed: u32, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(&checksum(seed, bytes).to_le_bytes())?;
    out.write_all(bytes)
}

/// The next record of an input with so many bytes left, if it is whole.
fn read_record(input: &mut impl Read, seed: u32, left: u64) -> io::Result<Option<Vec<u8>>> {
    let (mut length, mut sum) = ([0; 8], [0; 4]);
    let Some(left) = left.checked_sub(FRAME_BYTES) else { return Ok(None) };
    input.read_exact(&mut length)?;
    input.read_exact(&mut sum)?;
    if u64::from_le_bytes(length) > left {
        return Ok(None);
    }
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    input.read_exact(&mut bytes)?;
    Ok((checksum(seed, &bytes) == u32::from_le_bytes(sum)).then_some(bytes))
}

fn write_head(head: &File, seed: u32, (segment, length): Position) -> io::Result<()> {
    let mut record = Vec::new();
    write_record(&mut record, seed, &[segment.to_le_bytes(), length.to_le_bytes()].concat())?;
    head.write_all_at(&record, 0)
}

fn read_head(folder: &Path, seed: u32) -> io::Result<Position> {
    let bytes = fs::read(folder.join(HEAD)).map_err(|cause| damaged(format!("cannot read `{HEAD}`: {cause}")))?;
    match read_record(&mut &bytes[..], seed, bytes.len() as u64)?.unwrap_or_default().as_chunks() {
        (&[segment, length], []) => Ok((u64::from_le_bytes(segment), u64::from_le_bytes(length))),
        _ => Err(damaged(format!("`{HEAD}` fails its checksum"))),
    }
}

/// Reads a log from its start.
pub struct Replay {
    folder: PathBuf,
    seed: u32,
    head: Position,
    /// The numbers of the files, of which the last ones follow each other from `first`.
    numbers: Vec<u64>,
    pub first: u64,
    pub position: Position,
    file: Option<(BufReader<File>, u64)>,
}

impl Replay {
    pub fn new(folder: &Path, seed: u32) -> io::Result<Replay> {
        let head = read_head(folder, seed)?;
        let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        let mut numbers: Vec<u64> = names.iter().filter_map(|name| segment_number(name.to_str()?)).collect();
        numbers.sort_unstable();
        let last_run = numbers.chunk_by(|a, b| a + 1 == *b).next_back().unwrap_or_default();
        let (Some(&first), true) = (last_run.first(), numbers.last() >= Some(&head.0)) else {
            return Err(damaged(format!("`{}` is missing", segment_name(head.0))));
        };
        Ok(Replay { folder: folder.to_owned(), seed, head, numbers, first, position: (first, 0), file: None })
    }

    pub fn next(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let (number, offset) = self.position;
            let (file, length) = match &mut self.file {
                Some(open) => open,
                closed => {
                    let file = File::open(self.folder.join(segment_name(number)))?;
                    let length = file.metadata()?.len();
                    closed.insert((BufReader::new(file), length))
                }
            };
            if let Some(record) = read_record(file, self.seed, *length - offset)? {
                self.position.1 += FRAME_BYTES + record.len() as u64;
                return Ok(Some(record));
            }
            let is_last = self.numbers.last() == Some(&number);
            if if is_last { self.position < self.head } else { offset < *length || offset == 0 } {
                return Err(damaged(format!("`{}` is cut off or changed at byte {offset}", segment_name(number))));
            }
            if is_last {
                return Ok(None);
            }
            (self.position, self.file) = ((number + 1, 0), None);
        }
    }

    /// The log, to go on after the records that are kept of its last file.
    pub fn finish(self, kept: Position) -> io::Result<Log> {
        let (path, last) = (|number| self.folder.join(segment_name(number)), self.position.0);
        let file = OpenOptions::new().append(true).open(path(last))?;
        if file.metadata()?.len() > 0 {
            file.set_len(if kept.0 == last { kept.1 } else { 0 })?;
            // What a killed process left unsynced is about to be relied on.
            file.sync_data()?;
        }
        self.numbers.iter().filter(|&&number| number < self.first).try_for_each(|&old| fs::remove_file(path(old)))?;
        let lengths = (self.first..=last).map(|number| Ok(path(number).metadata()?.len()));
        let lengths: VecDeque<u64> = lengths.collect::<io::Result<_>>()?;
        let head = OpenOptions::new().write(true).open(self.folder.join(HEAD))?;
        let (bytes, writer) = (lengths.iter().sum(), BufWriter::with_capacity(1 << 16, file));
        Ok(Log { folder: self.folder, seed: self.seed, lengths, first: self.first, bytes, writer, head })
    }
}

impl Log {
    /// Makes the files of an empty log.
    pub fn create(folder: &Path, seed: u32) -> io::Result<()> {
        File::create(folder.join(segment_name(0)))?;
        let head = File::create(folder.join(HEAD))?;
        write_head(&head, seed, (0, 0))?;
        head.sync_all()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn first(&self) -> u64 {
        self.first
    }

    fn end(&self) -> Position {
        (self.first + self.lengths.len() as u64 - 1, self.lengths.back().copied().unwrap_or(0))
    }

    pub fn append(&mut self, record: &[u8]) -> io::Result<()> {
        write_record(&mut self.writer, self.seed, record)?;
        let bytes = FRAME_BYTES + record.len() as u64;
        self.bytes += bytes;
        self.lengths.back_mut().into_iter().for_each(|length| *length += bytes);
        Ok(())
    }

    /// Makes the records last. `head` may lag behind them, and so needs no sync of its own.
    pub fn sync(&mut self) -> io::Result<()> {
        self.writer.flush()?;
        self.writer.get_ref().sync_data()?;
        write_head(&self.head, self.seed, self.end())
    }

    /// After a sync, starts a new file if the last is full, and tells whether it did.
    pub fn roll(&mut self) -> io::Result<bool> {
        let (last, length) = self.end();
        if length >= SEGMENT_BYTES {
            *self.writer.get_mut() = File::create(self.folder.join(segment_name(last + 1)))?;
            File::open(&self.folder)?.sync_all()?;
            self.lengths.push_back(0);
        }
        Ok(length >= SEGMENT_BYTES)
    }

    /// Removes the oldest file, which is not the only one.
    pub fn remove_first(&mut self) -> io::Result<()> {
        fs::remove_file(self.folder.join(segment_name(self.first)))?;
        self.bytes -= self.lengths.pop_front().unwrap_or(0);
        self.first += 1;
        Ok(())
    }
}
