//! Random tables, stored in random ways.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};
use zeolite::Session;
use zeolite::arrow::array::*;
use zeolite::arrow::datatypes::{DataType, Int32Type};

/// Numbers that are few, many, sorted, in runs or extreme, with no, some, clustered or only NULLs.
fn numbers(random: &mut Rng, rows: usize) -> Vec<Option<i64>> {
    let (spread, shape, nulls) = (1 << random.choice([1, 3, 9, 14, 40, 62]).unwrap(), random.u8(..5), random.u8(..9));
    let (mut value, mut is_null) = (0, false);
    let mut next = |row: usize| {
        value = match shape {
            0 => row as i64 / 3 - 20,
            1 if random.u8(..20) > 0 => value,
            _ if spread == 1 << 62 && random.u8(..20) == 0 => random.choice([i64::MIN, i64::MAX]).unwrap(),
            _ => random.i64(-spread..spread),
        };
        is_null = match nulls {
            0 | 1 => random.u8(..10) == 0,
            2 => random.u8(..10) > 0,
            3 => is_null ^ (random.u8(..) == 0),
            4 => shape == 4,
            _ => false,
        };
        (!is_null).then_some(value)
    };
    (0..rows).map(&mut next).collect()
}

fn float(n: i64) -> f64 {
    *[f64::NAN, -0.0, 0.0, f64::INFINITY].get(n as usize).unwrap_or(&(n as f64 / 4.0))
}

fn text(n: i64) -> String {
    match n.rem_euclid(50) {
        0 => String::new(),
        1 => "é".repeat(n.rem_euclid(150) as usize),
        kind => format!("{}{n}", ["", "ü", "a prefix that many share "][kind as usize % 3]),
    }
}

/// Each column is named for its type, and `id` counts the rows.
pub fn table(random: &mut Rng, rows: usize) -> RecordBatch {
    let mut column = || numbers(random, rows).into_iter();
    macro_rules! of {
        ($array:ty, $convert:expr) => {
            Arc::new(column().map(|n| n.map($convert)).collect::<$array>()) as ArrayRef
        };
    }
    let decimal = |array: ArrayRef, precision: u8| -> ArrayRef {
        let digits = array.as_any().downcast_ref::<Decimal128Array>().unwrap();
        let digits: Decimal128Array = digits.unary(|digits| digits % 10i128.pow(precision.into()));
        Arc::new(digits.with_data_type(DataType::Decimal128(precision, 2)))
    };
    let lists = column().map(|n| n.map(|n| (0..n.rem_euclid(4)).map(move |i| (i != 2).then_some(n as i32))));
    let columns = [
        ("id", Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))),
        ("flag", of!(BooleanArray, |n| n > 0)),
        ("i8", of!(Int8Array, |n| n as i8)),
        ("i32", of!(Int32Array, |n| n as i32)),
        ("i64", of!(Int64Array, |n| n)),
        ("u32", of!(UInt32Array, |n| n as u32)),
        ("f32", of!(Float32Array, |n| float(n) as f32)),
        ("f64", of!(Float64Array, float)),
        ("d7", decimal(of!(Decimal128Array, i128::from), 7)),
        ("d18", decimal(of!(Decimal128Array, i128::from), 18)),
        ("d19", decimal(of!(Decimal128Array, i128::from), 19)),
        ("d38", decimal(of!(Decimal128Array, |n| i128::from(n) * i128::from(n.abs_diff(0))), 38)),
        ("day", of!(Date32Array, |n| (n % 100_000) as i32)),
        ("ms", of!(TimestampMillisecondArray, |n| n % (1 << 40))),
        ("ns", of!(TimestampNanosecondArray, |n| n)),
        ("text", of!(StringArray, text)),
        ("bytes", of!(BinaryArray, |n| n.to_le_bytes().repeat(n.rem_euclid(3) as usize))),
    ];
    let declare = |(name, array): (_, ArrayRef)| {
        let is_optional = array.null_count() > 0 || random.bool();
        (name, array, is_optional)
    };
    RecordBatch::try_from_iter_with_nullable(columns.map(declare)).unwrap()
}

/// Any version, codec and encodings, with pages and dictionaries that fill up early.
pub fn properties(random: &mut Rng, table: &RecordBatch) -> WriterProperties {
    let (zstd, gzip) = (Compression::ZSTD(Default::default()), Compression::GZIP(Default::default()));
    let rare = [Compression::LZ4_RAW, Compression::LZ4, Compression::BROTLI(Default::default())];
    let codecs =
        [Compression::UNCOMPRESSED, Compression::SNAPPY, Compression::SNAPPY, zstd, gzip, random.choice(rare).unwrap()];
    let page_rows = (table.num_rows() >> random.u32(..6)).max(7);
    let statistics = [EnabledStatistics::None, EnabledStatistics::Chunk, EnabledStatistics::Page];
    let mut builder = WriterProperties::builder()
        .set_writer_version(random.choice([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]).unwrap())
        .set_compression(random.choice(codecs).unwrap())
        .set_max_row_group_row_count(Some((table.num_rows() >> random.u32(..3)).max(1)))
        .set_data_page_row_count_limit(page_rows)
        .set_write_batch_size(page_rows.min(100))
        .set_statistics_enabled(random.choice(statistics).unwrap())
        .set_write_page_header_statistics(random.bool())
        .set_bloom_filter_enabled(random.bool())
        .set_bloom_filter_max_ndv(1000)
        .set_statistics_truncate_length(random.choice([None, Some(3), Some(64)]).unwrap())
        .set_dictionary_page_size_limit(random.choice([500, 5000, 1 << 20]).unwrap());
    for field in table.schema().fields() {
        let encodings: &[Encoding] = match field.data_type() {
            DataType::Boolean => &[Encoding::RLE],
            DataType::Utf8 | DataType::Binary => &[Encoding::DELTA_LENGTH_BYTE_ARRAY, Encoding::DELTA_BYTE_ARRAY],
            DataType::Float32 | DataType::Float64 | DataType::Decimal128(19.., _) => &[Encoding::BYTE_STREAM_SPLIT],
            _ => &[Encoding::DELTA_BINARY_PACKED, Encoding::BYTE_STREAM_SPLIT],
        };
        let encoding = if random.bool() { Encoding::PLAIN } else { *random.choice(encodings).unwrap() };
        let column = || field.name().as_str().into();
        builder =
            builder.set_column_encoding(column(), encoding).set_column_dictionary_enabled(column(), random.u8(..3) > 0);
    }
    builder.build()
}

pub fn write(path: &Path, table: &RecordBatch, properties: Option<WriterProperties>) {
    let mut writer = ArrowWriter::try_new(File::create(path).unwrap(), table.schema(), properties).unwrap();
    writer.write(table).unwrap();
    writer.close().unwrap();
}

/// Makes the view `ours` of a file, and `theirs` of what the library reads from it.
pub fn register(session: &Session, path: &Path) {
    let reader = ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap();
    session.read_arrow(reader).unwrap().create_or_replace_temp_view("theirs").unwrap();
    session.read().parquet(path).unwrap().create_or_replace_temp_view("ours").unwrap();
}

/// Fails unless a query gives the same rows in the same order with either view for `{}`.
pub fn assert_same(session: &Session, query: &str, views: [&str; 2], seed: u64) {
    let [ours, theirs] = views.map(|view| {
        let batches = session.sql(&query.replace("{}", view)).and_then(|frame| frame.collect());
        let batches = batches.unwrap_or_else(|error| panic!("seed {seed}: {query} on {view}: {error}"));
        batches.first().map(|first| zeolite::arrow::compute::concat_batches(first.schema_ref(), &batches).unwrap())
    });
    assert!(ours == theirs, "seed {seed}: {query}\n{ours:?}\n{theirs:?}");
}
