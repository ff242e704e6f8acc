//! The bytes of text files, decompressed and decoded to UTF-8.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Fault, WRONG_GUESS};
use crate::error::{Error, Result, error};
use crate::formats::store::{Contents, DataFile};
use crate::options::Options;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A compression of whole files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Zstd,
}

impl Codec {
    pub fn of_extension(extension: &str) -> Option<Codec> {
        match extension {
            "gz" | "gzip" => Some(Codec::Gzip),
            "zst" | "zstd" => Some(Codec::Zstd),
            _ => None,
        }
    }

    fn of_content(start: &[u8]) -> Option<Codec> {
        match start {
            [0x1f, 0x8b, ..] => Some(Codec::Gzip),
            // Parallel compressors put a skippable frame first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Codec::Zstd),
            _ => None,
        }
    }
}

/// The files of a table.
#[derive(Debug)]
pub struct Inputs {
    pub files: Vec<DataFile>,
    /// `None` for UTF-8. A byte order mark overrides it.
    encoding: Option<&'static Encoding>,
}

/// What follows the head of a file.
pub enum Rest {
    Nothing,
    /// Bytes that are text as they lie, and can be read in any order.
    Plain {
        file: Contents,
        from: u64,
        size: u64,
    },
    Stream(Box<dyn Read + Send>),
}

impl Rest {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Rest::Nothing)
    }
}

impl Inputs {
    pub fn new(files: Vec<DataFile>, options: &Options) -> Result<Inputs> {
        let find = |name: &str| {
            Encoding::for_label_no_replacement(name.as_bytes())
                .ok_or_else(|| error!(INVALID_OPTIONS, "there is no encoding called '{name}'"))
        };
        let encoding = options.get("encoding").or(options.get("charset")).map(find).transpose()?;
        Ok(Inputs { files, encoding: encoding.filter(|&encoding| encoding != UTF_8) })
    }

    /// Reads about the first `length` bytes of a file's text.
    pub fn open(&self, file: usize, length: usize) -> Result<(Vec<u8>, Rest)> {
        start(&self.files[file], self.encoding, length).map_err(|cause| self.unreadable(file, cause))
    }

    /// As [`Inputs::open`], for a file that is being fetched.
    pub fn open_fetched(&self, file: usize, contents: Contents, length: usize) -> Result<(Vec<u8>, Rest)> {
        open(contents, self.encoding, length).map_err(|cause| self.unreadable(file, cause))
    }

    pub fn unreadable(&self, file: usize, cause: io::Error) -> Error {
        let cut_off = if cause.kind() == io::ErrorKind::UnexpectedEof { "the file is cut off: " } else { "" };
        error!(FAILED_READ_FILE, "cannot read {}: {cut_off}{cause}", self.files[file].name)
    }

    /// The error for a fault in the block at `offset` in a file's text. Only now are lines counted.
    pub fn error(&self, file: usize, offset: u64, fault: Fault, is_guess: bool) -> Error {
        let name = &self.files[file].name;
        let place = match self.line(file, offset + fault.offset as u64) {
            Ok(line) => format!("{name}, line {line}"),
            Err(_) => name.clone(),
        };
        let class = if is_guess && fault.contradicts { WRONG_GUESS } else { "MALFORMED_RECORD_IN_PARSING" };
        Error::new(class, format!("{place}: {}", fault.cause))
    }

    fn line(&self, file: usize, offset: u64) -> io::Result<u64> {
        let (head, rest) = start(&self.files[file], self.encoding, 16)?;
        let rest: Box<dyn Read> = match rest {
            Rest::Nothing => Box::new(io::empty()),
            Rest::Plain { file, from, .. } => Box::new(file.into_reader(from)),
            Rest::Stream(stream) => stream,
        };
        let mut text = BufReader::with_capacity(1 << 18, Cursor::new(head).chain(rest).take(offset));
        let (mut line, mut before) = (1, 0);
        while let bytes @ [.., last] = text.fill_buf()? {
            let follows_return = |at: usize| at.checked_sub(1).map_or(before, |at| bytes[at]) == b'\r';
            let breaks = memchr::memchr2_iter(b'\n', b'\r', bytes);
            line += breaks.filter(|&at| bytes[at] == b'\r' || !follows_return(at)).count() as u64;
            before = *last;
            let length = bytes.len();
            text.consume(length);
        }
        Ok(line)
    }
}

/// The first bytes of a file's text, by which to tell its format.
pub fn read_start(file: &DataFile) -> io::Result<Vec<u8>> {
    start(file, None, 4096).map(|(head, _)| head)
}

fn start(file: &DataFile, encoding: Option<&'static Encoding>, length: usize) -> io::Result<(Vec<u8>, Rest)> {
    open(file.open()?.expecting_start(length.max(64 << 10)), encoding, length)
}

fn open(file: Contents, encoding: Option<&'static Encoding>, length: usize) -> io::Result<(Vec<u8>, Rest)> {
    let size = file.len();
    // The files of `/proc` claim to be empty.
    let mut head = vec![0; if size == 0 { length } else { length.min(size as usize) }];
    let from = file.fill_at(0, &mut head)?;
    head.truncate(from);
    let codec = Codec::of_content(&head);
    if codec.is_none() && encoding.is_none() && Encoding::for_bom(&head).is_none_or(|(found, _)| found == UTF_8) {
        if head.starts_with(BYTE_ORDER_MARK) {
            head.drain(..BYTE_ORDER_MARK.len());
        }
        let rest = match from as u64 {
            _ if size == 0 && from == length => Rest::Stream(Box::new(file.into_reader(from as u64))),
            from if from < length as u64 || from == size => Rest::Nothing,
            from => Rest::Plain { file, from, size },
        };
        return Ok((head, rest));
    }
    let bytes = Cursor::new(head).chain(file.into_reader(from as u64));
    let bytes: Box<dyn Read + Send> = match codec {
        Some(Codec::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        Some(Codec::Zstd) => Box::new(zstd::Decoder::new(bytes)?),
        None => Box::new(bytes),
    };
    let mut decoding = DecodeReaderBytesBuilder::new();
    let mut text = decoding.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true).build(bytes);
    let mut head = Vec::with_capacity(length);
    let is_whole = text.by_ref().take(length as u64).read_to_end(&mut head)? < length;
    Ok((head, if is_whole { Rest::Nothing } else { Rest::Stream(Box::new(text)) }))
}

/// Reads until `bytes` is full or the stream ends.
pub fn fill(stream: &mut dyn Read, bytes: &mut [u8]) -> io::Result<usize> {
    let mut length = 0;
    while length < bytes.len() {
        match stream.read(&mut bytes[length..])? {
            0 => break,
            more => length += more,
        }
    }
    Ok(length)
}
