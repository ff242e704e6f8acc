//! Kafka's records as rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewBuilder, Int32Array, ListArray, StringViewBuilder, StructArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use rdkafka::message::{BorrowedMessage, Headers};
use rdkafka::{Message, Timestamp};

use crate::error::Result;
use crate::types::Field;
use crate::vector::{Batch, Native};

#[derive(Default)]
pub struct Records {
    keys: BinaryViewBuilder,
    values: BinaryViewBuilder,
    topics: StringViewBuilder,
    partitions: Vec<i32>,
    offsets: Vec<i64>,
    times: Vec<i64>,
    time_kinds: Vec<i32>,
    header_counts: Vec<usize>,
    header_keys: StringViewBuilder,
    header_values: BinaryViewBuilder,
    pub bytes: u64,
}

impl Records {
    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    pub fn oldest(&self) -> Option<i64> {
        self.times.iter().copied().filter(|&time| time >= 0).min()
    }

    pub fn push(&mut self, message: &BorrowedMessage, with_headers: bool) {
        const FIXED_BYTES: usize = 80;
        self.keys.append_option(message.key());
        self.values.append_option(message.payload());
        self.topics.append_value(message.topic());
        self.partitions.push(message.partition());
        self.offsets.push(message.offset());
        let (millis, kind) = match message.timestamp() {
            Timestamp::NotAvailable => (-1, -1),
            Timestamp::CreateTime(millis) => (millis, 0),
            Timestamp::LogAppendTime(millis) => (millis, 1),
        };
        self.times.push(millis.saturating_mul(1000));
        self.time_kinds.push(kind);
        self.bytes += (message.key_len() + message.payload_len() + FIXED_BYTES) as u64;
        if with_headers {
            self.header_counts.push(message.headers().map_or(0, Headers::count));
            for header in message.headers().into_iter().flat_map(Headers::iter) {
                self.header_keys.append_value(header.key);
                self.header_values.append_option(header.value);
                self.bytes += (header.key.len() + header.value.map_or(0, <[u8]>::len)) as u64;
            }
        }
    }

    pub fn finish(mut self, fields: &[Field]) -> Result<Batch> {
        let rows = self.len();
        let mut columns: Vec<ArrayRef> = vec![
            Arc::new(self.keys.finish()),
            Arc::new(self.values.finish()),
            Arc::new(self.topics.finish()),
            Arc::new(Int32Array::from(self.partitions)),
            i64::array(self.offsets.into(), None, &DataType::Int64),
            i64::array(self.times.into(), None, &fields[5].ty.to_arrow()),
            Arc::new(Int32Array::from(self.time_kinds)),
        ];
        if let Some(DataType::List(item)) = fields.get(columns.len()).map(|headers| headers.ty.to_arrow())
            && let DataType::Struct(pair) = item.data_type()
        {
            let parts: Vec<ArrayRef> = vec![Arc::new(self.header_keys.finish()), Arc::new(self.header_values.finish())];
            let headers = Arc::new(StructArray::try_new(pair.clone(), parts, None)?);
            let nulls = self.header_counts.iter().map(|&count| count > 0).collect();
            columns.push(Arc::new(ListArray::try_new(
                item,
                OffsetBuffer::from_lengths(self.header_counts),
                headers,
                Some(nulls),
            )?));
        }
        Ok(Batch::from_arrays(columns, rows))
    }
}
