//! The records of the log. The first byte says what follows: JSON, or the number of a store (4 bytes) and its change.

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use serde::{Deserialize, Serialize};

use super::log::damaged;
use crate::streaming::store::{Change, Store};
use crate::streaming::watermark::Marks;
use crate::vector::{Batch, Native};

const PLANNED: u8 = b'O';
const COMMITTED: u8 = b'C';
/// Rows as an Arrow IPC stream; in the second kind, their expiry is a last column.
const PUT: u8 = b'P';
const PUT_EXPIRING: u8 = b'Q';
const REMOVE: u8 = b'R';
const EXPIRE: u8 = b'X';

/// What a batch is about to read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    pub id: u64,
    /// In microseconds since 1970.
    pub time: i64,
    /// For each source, in a form of its own.
    pub offsets: Vec<serde_json::Value>,
}

/// The end of a batch, which makes the changes since its plan count.
#[derive(Debug, Serialize, Deserialize)]
pub struct Committed {
    pub batch: Planned,
    /// For each pipeline.
    pub watermarks: Vec<Marks>,
    /// The oldest file of the log that the state depends on.
    pub first_segment: u64,
}

pub enum Record {
    Planned(Planned),
    Change(usize, Change),
    Committed(Committed),
}

impl Record {
    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let tagged = |tag: u8, store: usize| [&[tag][..], &(store as u32).to_le_bytes()].concat();
        match self {
            Record::Planned(planned) => Ok([vec![PLANNED], serde_json::to_vec(planned)?].concat()),
            Record::Committed(committed) => Ok([vec![COMMITTED], serde_json::to_vec(committed)?].concat()),
            Record::Change(store, Change::Put { rows, expiry }) => {
                write_rows(tagged(if expiry.is_some() { PUT_EXPIRING } else { PUT }, *store), rows, expiry.as_deref())
            }
            Record::Change(store, Change::Remove(keys)) => write_rows(tagged(REMOVE, *store), keys, None),
            Record::Change(store, Change::Expire(time)) => {
                Ok([&tagged(EXPIRE, *store)[..], &time.to_le_bytes()].concat())
            }
        }
    }

    pub fn decode(bytes: &[u8], stores: &[&mut Store]) -> io::Result<Record> {
        let unknown = || damaged("a record of the log makes no sense");
        let (tag, rest) = match bytes.split_first().ok_or_else(unknown)? {
            (&PLANNED, json) => return Ok(Record::Planned(serde_json::from_slice(json)?)),
            (&COMMITTED, json) => return Ok(Record::Committed(serde_json::from_slice(json)?)),
            (&tag, rest) => (tag, rest),
        };
        let (store, rest) = rest.split_first_chunk().ok_or_else(unknown)?;
        let store = u32::from_le_bytes(*store) as usize;
        let (keys, values) = stores.get(store).ok_or_else(unknown)?.layouts();
        let change = match tag {
            PUT => Change::Put { rows: read_rows(rest, &[keys, values].concat())?, expiry: None },
            PUT_EXPIRING => {
                let mut rows = read_rows(rest, &[keys, values, &[DataType::Int64]].concat())?;
                let expiry = rows.columns.pop().ok_or_else(unknown)?.to_array().map_err(io::Error::other)?;
                Change::Put { rows, expiry: Some(i64::values(&expiry).to_vec()) }
            }
            REMOVE => Change::Remove(read_rows(rest, keys)?),
            EXPIRE => Change::Expire(i64::from_le_bytes(rest.try_into().map_err(|_| unknown())?)),
            _ => return Err(unknown()),
        };
        Ok(Record::Change(store, change))
    }
}

fn write_rows(mut out: Vec<u8>, rows: &Batch, expiry: Option<&[i64]>) -> io::Result<Vec<u8>> {
    let mut columns = rows.to_arrays().map_err(io::Error::other)?;
    columns.extend(expiry.map(|expiry| Arc::new(Int64Array::from(expiry.to_vec())) as ArrayRef));
    let write = || {
        let named = columns.into_iter().enumerate().map(|(position, column)| (position.to_string(), column));
        let batch = RecordBatch::try_from_iter(named)?;
        let mut writer = StreamWriter::try_new(&mut out, batch.schema_ref())?;
        writer.write(&batch)?;
        writer.finish()
    };
    write().map_err(io::Error::other)?;
    Ok(out)
}

fn read_rows(bytes: &[u8], layouts: &[DataType]) -> io::Result<Batch> {
    let batch = StreamReader::try_new(bytes, None).ok().and_then(|mut reader| reader.next()?.ok());
    match batch.filter(|batch| batch.columns().iter().map(|column| column.data_type()).eq(layouts)) {
        Some(batch) => Ok(Batch::from_arrays(batch.columns().iter().cloned(), batch.num_rows())),
        None => Err(damaged("its state does not have the types that this query keeps")),
    }
}
