//! The records of Kafka topics. The offsets are the checkpoint's alone: no consumer group is joined.
//!
//! A batch is whatever has been fetched, and its offsets are logged before it runs. Only a batch that a crash cut short
//! is fetched by its offsets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::message::BorrowedMessage;
use rdkafka::{ClientConfig, Message, Offset};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::records::Records;
use super::topics::{self, Partition, Starting, Subscription};
use super::{client, failed};
use crate::analyzer::Unbounded;
use crate::error::{Result, bail, error};
use crate::formats::{MemoryTable, unique_id};
use crate::options::Options;
use crate::runtime::Cancellation;
use crate::streaming::sinks::Start;
use crate::streaming::sources::{BATCH_BYTES, Source, Taken, parse_offsets};
use crate::types::Field;

#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "subscribe", "subscribePattern", "assign", "startingOffsets", "maxOffsetsPerTrigger", "failOnDataLoss",
    "includeHeaders", "kafkaConsumer.pollTimeoutMs",
];
/// How often the brokers are asked for new partitions and for the ends of all, and how long they have to answer.
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// How long a batch waits for records that are known to exist, and how long it goes on taking more.
const FETCH_WAIT: Duration = Duration::from_millis(100);
const FETCH_TIME: Duration = Duration::from_millis(500);

pub struct Kafka {
    fields: Vec<Field>,
    config: ClientConfig,
    subscription: Subscription,
    starting: Starting,
    most_records: Option<u64>,
    fails_on_loss: bool,
    /// How long the brokers may be silent at the start, when nothing can run without them.
    patience: Duration,
    cancellation: Cancellation,
    consumer: BaseConsumer,
    /// Its questions do not queue behind the consumer's long polls.
    surveyor: BaseConsumer,
    ranges: Vec<Range>,
    surveyed: Instant,
    /// A thorough look got no answer, so there may be more than `ranges` know of.
    is_unsure: bool,
    /// The starting offsets are not in the checkpoint yet.
    is_new: bool,
}

/// What the last batch read of one partition.
#[derive(Clone, Serialize, Deserialize)]
struct Range {
    partition: Partition,
    from: i64,
    to: i64,
    /// Where the partition ended at the last survey.
    #[serde(skip)]
    end: i64,
}

/// The range of a partition among those that are in order.
fn find<'a>(ranges: &'a mut [Range], topic: &str, id: i32) -> Option<&'a mut Range> {
    let position = ranges.binary_search_by(|range| (range.partition.0.as_str(), range.partition.1).cmp(&(topic, id)));
    ranges.get_mut(position.ok()?)
}

/// The next record, if one comes in time. The client deals with a lost connection or a change of leader by itself.
fn poll(consumer: &BaseConsumer, timeout: Duration) -> Result<Option<BorrowedMessage<'_>>> {
    loop {
        match consumer.poll(timeout) {
            Some(Err(KafkaError::MessageConsumption(Code::AutoOffsetReset | Code::OffsetOutOfRange))) => {
                bail!(
                    KAFKA_DATA_LOSS,
                    "Kafka has deleted records that were not read yet; `failOnDataLoss` false skips them"
                )
            }
            Some(Err(cause)) if is_transient(&cause) => {}
            outcome => return outcome.transpose().map_err(failed),
        }
    }
}

fn is_transient(cause: &KafkaError) -> bool {
    #[rustfmt::skip]
    const TRANSIENT: &[Code] = &[
        Code::BrokerTransportFailure, Code::AllBrokersDown, Code::Resolve, Code::OperationTimedOut, Code::RequestTimedOut,
        Code::TimedOutQueue, Code::NetworkException, Code::BrokerNotAvailable, Code::LeaderNotAvailable,
        Code::NotLeaderForPartition, Code::UnknownPartition, Code::UnknownTopic, Code::UnknownTopicOrPartition,
        Code::GroupAuthorizationFailed,
    ];
    matches!(cause, KafkaError::MessageConsumption(code) if TRANSIENT.contains(code))
}

/// Moves `ranges` past the markers of transactions, which take offsets and are no records.
fn pass_markers(consumer: &BaseConsumer, ranges: &mut [Range]) -> Result<()> {
    for element in consumer.position().map_err(failed)?.elements() {
        if let (Some(range), Offset::Offset(offset)) =
            (find(ranges, element.topic(), element.partition()), element.offset())
        {
            range.to = range.to.max(offset);
        }
    }
    Ok(())
}

fn backlog(ranges: &[Range]) -> u64 {
    ranges.iter().map(|range| (range.end - range.to).max(0).unsigned_abs()).sum()
}

fn assign<'a>(consumer: &BaseConsumer, ranges: impl IntoIterator<Item = &'a Range>) -> KafkaResult<()> {
    consumer.incremental_assign(&topics::list(
        ranges.into_iter().map(|range| (&range.partition, Offset::Offset(range.to))),
    )?)
}

impl Kafka {
    pub fn new(source: &Unbounded, cancellation: Cancellation) -> Result<Kafka> {
        let options: Options = source.files.options.iter().cloned().collect();
        let fails_on_loss = options.flag("failOnDataLoss", true)?;
        let defaults = [
            ("group.id", &*format!("zeolite-{}", unique_id())),
            ("enable.auto.commit", "false"),
            ("auto.offset.reset", if fails_on_loss { "error" } else { "earliest" }),
            ("fetch.wait.max.ms", "100"),
            ("fetch.queue.backoff.ms", "10"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let config = client(&source.files.options, OPTIONS, &defaults)?;
        Ok(Kafka {
            fields: source.fields.clone(),
            subscription: Subscription::new(&options)?,
            starting: Starting::new(&options)?,
            most_records: options.positive("maxOffsetsPerTrigger")?,
            patience: Duration::from_millis(options.positive("kafkaConsumer.pollTimeoutMs")?.unwrap_or(30_000)),
            consumer: config.create().map_err(failed)?,
            surveyor: config.clone().remove("group.id").create().map_err(failed)?,
            ranges: Vec::new(),
            surveyed: Instant::now(),
            is_unsure: false,
            is_new: true,
            fails_on_loss,
            cancellation,
            config,
        })
    }

    /// Finds the ends of all partitions, and starts to read new ones. The inner error says why Kafka gave no answer.
    fn survey(&mut self, is_first: bool) -> Result<KafkaResult<()>> {
        let ask = || {
            // Nobody else takes its reports of lost connections off its queue.
            while self.surveyor.poll(Duration::ZERO).is_some() {}
            let all = self.subscription.partitions(&self.surveyor, SURVEY_INTERVAL)?;
            let is_new =
                |partition: &&Partition| self.ranges.binary_search_by(|it| it.partition.cmp(partition)).is_err();
            let new: Vec<Partition> = all.iter().filter(is_new).cloned().collect();
            let edges = |partitions, edge| topics::edges(&self.surveyor, partitions, edge, SURVEY_INTERVAL);
            Ok((edges(&new, Offset::Beginning)?, edges(&all, Offset::End)?))
        };
        let answer: KafkaResult<(BTreeMap<_, _>, BTreeMap<_, _>)> = ask();
        self.surveyed = Instant::now();
        let (new, ends) = match answer {
            Ok(answer) => answer,
            Err(cause) => return Ok(Err(cause)),
        };
        let known = self.ranges.len();
        for (partition, earliest) in new {
            // All records of a partition that came later are new.
            let latest = ends.get(&partition).copied().unwrap_or(earliest);
            let start = if is_first { self.starting.offset(&partition, earliest, latest)? } else { earliest };
            // The consumer's own view of the topic may be minutes old.
            _ = (!is_first).then(|| self.consumer.fetch_metadata(Some(&partition.0), SURVEY_INTERVAL));
            self.ranges.push(Range { partition, from: start, to: start, end: start });
        }
        if self.ranges.len() > known {
            assign(&self.consumer, &self.ranges[known..]).map_err(failed)?;
            self.ranges.sort_by(|a, b| a.partition.cmp(&b.partition));
        }
        for Range { partition, to, end, .. } in &mut self.ranges {
            *end = ends.get(partition).copied().unwrap_or(*to);
            if *end < *to && self.fails_on_loss {
                let (topic, id) = partition;
                bail!(
                    KAFKA_DATA_LOSS,
                    "partition {id} of {topic} ends at {end}, before the offset {to} that is to be read"
                );
            }
        }
        self.is_unsure = false;
        Ok(Ok(()))
    }

    fn has_headers(&self) -> bool {
        self.fields.last().is_some_and(|field| field.name == "headers")
    }

    fn taken(&mut self, records: Records) -> Result<Taken> {
        let mut taken = Taken { offsets: json!(self.ranges), arrived: records.oldest(), ..Taken::default() };
        if std::mem::take(&mut self.is_new) || records.len() > 0 {
            taken.table = Some(Arc::new(MemoryTable::new(self.fields.clone(), vec![records.finish(&self.fields)?])));
        }
        Ok(taken)
    }
}

impl Source for Kafka {
    fn signature(&self) -> String {
        format!("kafka topics {}", self.subscription.describe())
    }

    fn open(&mut self, _: &Start, last: Option<&Value>) -> Result<()> {
        if let Some(last) = last {
            (self.ranges, self.is_new) = (parse_offsets(last)?, false);
            assign(&self.consumer, &self.ranges).map_err(failed)?;
        }
        let started = Instant::now();
        while let Err(cause) = self.survey(self.is_new)? {
            self.cancellation.check()?;
            if started.elapsed() > self.patience || cause.rdkafka_error_code() == Some(Code::UnknownTopicOrPartition) {
                let servers = self.config.get("bootstrap.servers").unwrap_or_default();
                bail!(KAFKA_FAILED, "cannot find {} at {servers}: {cause}", self.subscription.describe());
            }
            std::thread::sleep(FETCH_WAIT);
        }
        Ok(())
    }

    fn look(&mut self, is_thorough: bool) -> Result<()> {
        if is_thorough || self.surveyed.elapsed() > SURVEY_INTERVAL {
            self.is_unsure = self.survey(false)?.is_err() && is_thorough;
        }
        Ok(())
    }

    fn backlog(&self) -> u64 {
        backlog(&self.ranges).max(self.is_unsure.into())
    }

    fn take(&mut self) -> Result<Taken> {
        if self.is_unsure {
            self.look(true)?;
        }
        self.ranges.iter_mut().for_each(|range| range.from = range.to);
        let (mut records, started, with_headers) = (Records::default(), Instant::now(), self.has_headers());
        let (mut wait, mut is_cut_short) = (Duration::ZERO, false);
        while !is_cut_short && self.most_records.is_none_or(|most| (records.len() as u64) < most) {
            let Some(message) = poll(&self.consumer, wait)? else {
                pass_markers(&self.consumer, &mut self.ranges)?;
                if !wait.is_zero() || backlog(&self.ranges) == 0 {
                    break;
                }
                wait = FETCH_WAIT;
                continue;
            };
            find(&mut self.ranges, message.topic(), message.partition())
                .into_iter()
                .for_each(|range| range.to = message.offset() + 1);
            records.push(&message, with_headers);
            wait = Duration::ZERO;
            let is_slow =
                self.most_records.is_none() && records.len().is_multiple_of(1024) && started.elapsed() > FETCH_TIME;
            is_cut_short = is_slow || records.bytes > BATCH_BYTES;
        }
        Ok(Taken { is_cut_short, ..self.taken(records)? })
    }

    fn take_again(&mut self, _: &Value) -> Result<Taken> {
        let again = |range: &Range| Range { to: range.from, end: range.to, ..range.clone() };
        let mut left: Vec<Range> = self.ranges.iter().filter(|range| range.from < range.to).map(again).collect();
        let consumer: BaseConsumer = self.config.create().map_err(failed)?;
        assign(&consumer, &left).map_err(failed)?;
        let (mut records, mut heard) = (Records::default(), Instant::now());
        while backlog(&left) > 0 {
            self.cancellation.check()?;
            match poll(&consumer, FETCH_WAIT)? {
                Some(message) => {
                    let Some(range) = find(&mut left, message.topic(), message.partition()) else { continue };
                    if message.offset() < range.end {
                        records.push(&message, self.has_headers());
                    }
                    (range.to, heard) = (message.offset() + 1, Instant::now());
                }
                None if heard.elapsed() < self.patience => pass_markers(&consumer, &mut left)?,
                None => return Err(error!(KAFKA_FAILED, "Kafka does not give the records of the unfinished batch")),
            }
        }
        self.taken(records)
    }
}
