//! Rows as Kafka's records. A batch commits once the brokers have all of them, so a crash may send some twice.

use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, BinaryViewArray, Int32Array, ListArray};
use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};

use super::{client, failed};
use crate::error::{Result, bail, error};
use crate::formats::Destination;
use crate::options::Options;
use crate::runtime::Cancellation;
use crate::streaming::{BatchInfo, Rows, Sink};
use crate::types::{Field, Type};
use crate::vector::Batch;

const POLL: Duration = Duration::from_millis(1);

pub struct KafkaSink {
    producer: BaseProducer<Failure>,
    /// It overrides the column.
    topic: Option<String>,
    /// The positions of `value`, `key`, `topic`, `partition` and `headers`.
    columns: [Option<usize>; 5],
    cancellation: Cancellation,
}

/// Why a record was not delivered.
#[derive(Default)]
struct Failure(Mutex<Option<KafkaError>>);

impl ClientContext for Failure {}

impl ProducerContext for Failure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        if let Err((cause, _)) = result {
            self.0.lock().get_or_insert_with(|| cause.clone());
        }
    }
}

impl KafkaSink {
    /// The destination's path is a topic.
    pub fn new(destination: &Destination, fields: &[Field], cancellation: Cancellation) -> Result<KafkaSink> {
        // The partitioner is that of Java's client, so that a key goes where Spark would send it.
        let defaults = [("enable.idempotence", "true"), ("partitioner", "murmur2_random"), ("linger.ms", "1")];
        let config = client(&destination.options, &["topic"], &defaults)?;
        let options: Options = destination.options.iter().cloned().collect();
        let topic = options.get("topic").or(Some(destination.path.as_str())).filter(|topic| !topic.is_empty());
        let column = |name: &str, types: &[Type]| {
            let position = fields.iter().position(|field| field.name.eq_ignore_ascii_case(name));
            match position.map(|position| &fields[position].ty) {
                Some(ty) if !types.contains(ty) => {
                    bail!(DATATYPE_MISMATCH, "Kafka's `{name}` must be {}, not {ty}", types[0])
                }
                _ => Ok(position),
            }
        };
        let header = Type::Struct([Field::new("key", Type::String), Field::new("value", Type::Binary)].into());
        let columns = [
            column("value", &[Type::String, Type::Binary])?,
            column("key", &[Type::String, Type::Binary])?,
            column("topic", &[Type::String])?,
            column("partition", &[Type::Int])?,
            column("headers", &[Type::array(header)])?,
        ];
        if columns[0].is_none() || topic.is_none() && columns[2].is_none() || !destination.partition_by.is_empty() {
            bail!(
                INVALID_OPTIONS,
                "Kafka takes a column `value`, a `topic` as an option or a column, and no PARTITION_BY"
            );
        }
        let producer = config.create_with_context(Failure::default()).map_err(failed)?;
        Ok(KafkaSink { producer, topic: topic.map(str::to_owned), columns, cancellation })
    }

    fn send(&self, batch: &Batch) -> Result<()> {
        let [values, keys, topics, partitions, headers] =
            self.columns.map(|column| column.map(|column| batch.columns[column].to_array()).transpose());
        let (values, keys) = (values?.as_ref().map(bytes), keys?.as_ref().map(bytes));
        let topics = topics?.map(|topics| topics.as_string_view().clone());
        let partitions: Option<Int32Array> = partitions?.map(|partitions| partitions.as_primitive().clone());
        let headers = headers?.map(|headers| headers.as_list::<i32>().clone());
        for row in 0..batch.rows {
            let topic = self.topic.as_deref().or(at(&topics, row).map(|topics| topics.value(row)));
            let topic = topic
                .filter(|topic| !topic.contains('\0'))
                .ok_or_else(|| error!(KAFKA_FAILED, "a row names no topic"))?;
            let mut record = BaseRecord::<[u8], [u8]>::to(topic);
            record.payload = at(&values, row).map(|values| values.value(row));
            record.key = at(&keys, row).map(|keys| keys.value(row));
            record.partition = at(&partitions, row).map(|partitions| partitions.value(row));
            record.headers = at(&headers, row).map(|headers| owned_headers(headers, row));
            while let Err((cause, unsent)) = self.producer.send(record) {
                if cause.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                    return Err(failed(cause));
                }
                record = unsent;
                self.wait()?;
            }
        }
        Ok(())
    }

    fn wait(&self) -> Result<()> {
        self.producer.poll(POLL);
        self.cancellation.check()?;
        self.producer.context().0.lock().take().map_or(Ok(()), |cause| Err(failed(cause)))
    }
}

/// The column, if there is one and it has a value in `row`.
fn at<A: Array>(column: &Option<A>, row: usize) -> Option<&A> {
    column.as_ref().filter(|column| column.is_valid(row))
}

fn bytes(column: &ArrayRef) -> BinaryViewArray {
    column
        .as_string_view_opt()
        .map_or_else(|| column.as_binary_view().clone(), |strings| strings.clone().to_binary_view())
}

fn owned_headers(lists: &ListArray, row: usize) -> OwnedHeaders {
    let headers = lists.value(row);
    let (keys, values) =
        (headers.as_struct().column(0).as_string_view(), headers.as_struct().column(1).as_binary_view());
    let pairs = keys.iter().zip(values).filter_map(|(key, value)| Some(Header { key: key?, value }));
    pairs.fold(OwnedHeaders::new(), |all, header| all.insert(header))
}

impl Sink for KafkaSink {
    fn signature(&self) -> String {
        "kafka".to_owned()
    }

    fn write(&mut self, _: BatchInfo, outputs: Vec<Rows>) -> Result<()> {
        outputs.into_iter().flat_map(|rows| rows.batches).try_for_each(|batch| self.send(&batch?))?;
        while self.producer.in_flight_count() > 0 {
            self.wait()?;
        }
        Ok(())
    }
}
