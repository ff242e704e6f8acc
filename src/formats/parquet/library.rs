//! Calling the `parquet` crate safely.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageReader, PageWriter};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{ColumnDescriptor, Type};

use super::file::damaged;
use crate::error::{Error, Result};

thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });

/// Runs code of the crate, which panics on some damaged input. Such a panic becomes an error, and prints nothing.
pub fn guarded<T>(work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    silence_guarded_panics();
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    match outcome {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ParquetError::NYI(what))) => Err(Error::unsupported(format!("this kind of Parquet ({what})"))),
        Ok(Err(cause)) => Err(damaged(cause)),
        Err(_) => Err(damaged("its contents contradict each other")),
    }
}

/// All other panics go to the hook that the program had.
fn silence_guarded_panics() {
    static HOOKED: Once = Once::new();
    // A thread that is unwinding may not change the hook.
    if !std::thread::panicking() {
        HOOKED.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                if !IS_GUARDED.get() {
                    report(panic);
                }
            }));
        });
    }
}

/// Decompresses to `len` bytes. The crate keeps its codecs private, so the bytes pass through it as a page.
pub fn decompress(codec: CompressionCodec, stored: Bytes, len: usize) -> Option<Bytes> {
    let round_trip = || {
        let page = Page::DictionaryPage { buf: stored, num_values: 0, encoding: Encoding::PLAIN, is_sorted: false };
        let mut sink = TrackedWrite::new(Vec::new());
        SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, len))?;
        let bytes = Bytes::from(sink.into_inner()?);
        let ty = Type::primitive_type_builder("", Physical::BYTE_ARRAY).build()?;
        let chunk = ColumnChunkMetaData::builder(Arc::new(ColumnDescriptor::new(Arc::new(ty), 0, 0, "".into())))
            .set_compression_codec(codec)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size((len + bytes.len()) as i64)
            .build()?;
        SerializedPageReader::new(Arc::new(bytes), &chunk, 0, None)?.get_next_page()
    };
    Some(guarded(round_trip).ok()??.buffer().clone()).filter(|plain| plain.len() == len)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// It runs itself again as a process of its own, to see what that prints.
    #[test]
    fn only_guarded_panics_are_silent() {
        if std::env::var_os("PANIC_NOW").is_some() {
            assert!(guarded::<()>(|| panic!("within the guard")).is_err());
            panic!("after the guard");
        }
        let arguments = ["only_guarded_panics_are_silent", "--nocapture"];
        let output = Command::new(std::env::current_exe().unwrap()).args(arguments).env("PANIC_NOW", "1").output();
        let printed = String::from_utf8(output.unwrap().stderr).unwrap();
        assert!(printed.contains("after the guard") && !printed.contains("within the guard"), "{printed}");
    }
}
