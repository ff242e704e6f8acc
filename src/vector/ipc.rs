//! Batches as Arrow IPC streams, for the disk and for other processes.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;

use super::packing::{Packed, pack, unpack};
use super::{Batch, Vector};
use crate::error::{Error, Result};

/// A stream of one batch. Its columns are packed, and the name of each field is its label.
pub struct Ipc {
    pub bytes: Vec<u8>,
    /// About how many bytes the rows take once they are read back.
    pub memory: usize,
}

impl Batch {
    pub fn to_ipc(&self) -> Result<Ipc> {
        let columns = self.columns.iter().map(pack).collect::<Result<Vec<_>>>()?;
        let field = |Packed { array, label, .. }: &Packed| Field::new(label, array.data_type().clone(), true);
        let schema = Schema::new(columns.iter().map(field).collect::<Vec<_>>());
        let saved: usize = columns.iter().map(|column| column.saved).sum();
        let arrays: Vec<_> = columns.into_iter().map(|column| column.array).collect();
        let bytes: usize = arrays.iter().map(|array| Vector::Flat(array.clone()).bytes() + self.rows / 8 + 512).sum();
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        let record = RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options)?;
        let mut writer = StreamWriter::try_new(Vec::with_capacity(bytes + 1024), record.schema_ref())?;
        writer.write(&record)?;
        let bytes = writer.into_inner()?;
        Ok(Ipc { memory: bytes.len() + saved, bytes })
    }

    /// The inverse of [`Batch::to_ipc`]. Columns that were not packed share `bytes`, if those are aligned.
    pub fn from_ipc(mut bytes: Buffer) -> Result<Batch> {
        let record = StreamDecoder::new().decode(&mut bytes)?;
        let record = record.ok_or_else(|| Error::internal("an Arrow stream is incomplete"))?;
        let columns = record.columns().iter().zip(record.schema_ref().fields());
        let columns = columns.map(|(array, field)| unpack(array, field.name()));
        Ok(Batch::new(columns.collect::<Result<_>>()?, record.num_rows()))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, StringViewArray, StructArray, new_null_array};
    use arrow::compute::cast;

    use super::*;
    use crate::types::Type;
    use crate::vector::Coded;
    use crate::vector::testing::{TYPES, random_column};

    fn read_back(batch: &Batch) -> Batch {
        Batch::from_ipc(batch.to_ipc().unwrap().bytes.into()).unwrap()
    }

    #[test]
    fn any_columns_are_read_back_as_they_were() {
        let mut random = fastrand::Rng::with_seed(31);
        for _ in 0..300 {
            let rows = random.usize(1..1200);
            let batch = Batch::new(TYPES.iter().map(|ty| random_column(&mut random, ty, rows)).collect(), rows);
            let start = random.usize(..rows);
            let batch = batch.slice(start, random.usize(..=rows - start));
            assert_eq!(read_back(&batch).to_arrays().unwrap(), batch.to_arrays().unwrap());
        }
    }

    #[test]
    fn a_dictionary_of_any_type_is_read_back() {
        let texts = StringViewArray::from(vec![Some("a string that is too long for its view"), None, Some("b")]);
        let list = Type::Array(Type::String.into());
        let lists = cast(&texts, &list.to_arrow()).unwrap();
        let structs = StructArray::try_from(vec![("lists", lists.clone())]).unwrap();
        let nulls = [Type::Null, Type::Variant, Type::CalendarInterval].map(|ty| new_null_array(&ty.to_arrow(), 3));
        for values in nulls.into_iter().chain([lists, Arc::new(structs)]) {
            let coded = Coded { codes: (0..100).map(|row| row % 2).collect(), values: values.slice(1, 2) };
            let batch = Batch::new(vec![Vector::Coded(coded)], 100);
            assert_eq!(read_back(&batch).to_arrays().unwrap(), batch.to_arrays().unwrap());
        }
    }

    #[test]
    fn integers_of_each_layout_keep_their_values_at_the_edges_of_each_width() {
        let types = [Type::TinyInt, Type::SmallInt, Type::Int, Type::BigInt, Type::Timestamp, Type::TimestampNtz];
        let bases = [i64::MIN, i32::MIN.into(), i16::MIN.into(), -128, -1, 0, 1 << 40, i64::MAX - (1 << 32)];
        for (ty, base) in types.iter().chain([&Type::DAY_TIME]).flat_map(|ty| bases.map(|base| (ty, base))) {
            for span in [0, 0xff, 0x100, 0xffff, 0x1_0000, 0xffff_ffff, 0x1_0000_0000] {
                let values = Int64Array::from_iter_values((0..100).map(|row| base + row % 2 * span));
                let batch = Batch::from_arrays([cast(&values, &ty.to_arrow()).unwrap()], 100);
                assert_eq!(read_back(&batch).to_arrays().unwrap(), batch.to_arrays().unwrap(), "{ty} {base} {span}");
            }
        }
    }

    #[test]
    fn the_layout_of_each_type_that_is_stored_as_an_integer_is_read_back() {
        for ty in [Type::Date, Type::Time(6), Type::YEAR_MONTH, Type::DAY_TIME, Type::Timestamp, Type::TimestampNtz] {
            let batch = Batch::from_arrays([new_null_array(&ty.to_arrow(), 100)], 100);
            assert_eq!(read_back(&batch).columns[0].data_type(), ty.to_arrow());
        }
    }

    #[test]
    fn close_numbers_and_repeated_strings_take_few_bytes_and_tell_their_size_in_memory() {
        let rows = 10_000;
        let numbers = Arc::new(Int64Array::from_iter_values((0..rows as i64).map(|row| row + (1 << 50))));
        let values = Arc::new(StringViewArray::from_iter_values(["a string that is too long for its view", "short"]));
        let coded = Coded { codes: (0..rows as u32).map(|row| row % 2).collect(), values };
        let ipc = Batch::new(vec![Vector::Flat(numbers), Vector::Coded(coded)], rows).to_ipc().unwrap();
        assert_eq!((ipc.bytes.len() / rows, ipc.memory / rows), (2 + 1, 8 + 4));
    }
}
