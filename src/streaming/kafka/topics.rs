//! Which partitions a stream reads, and where they begin and end.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{Offset, TopicPartitionList};
use regex::Regex;

use crate::error::{Result, bail, error};
use crate::options::Options;

/// A topic and the number of one of its partitions.
pub type Partition = (String, i32);

pub enum Subscription {
    Topics(Vec<String>),
    Pattern(Regex),
    Partitions(BTreeMap<String, Vec<i32>>),
}

impl Subscription {
    pub fn new(options: &Options) -> Result<Subscription> {
        Ok(match ["subscribe", "subscribePattern", "assign"].map(|key| options.get(key)) {
            [Some(topics), None, None] => {
                Subscription::Topics(topics.split(',').map(|topic| topic.trim().to_owned()).collect())
            }
            [None, Some(pattern), None] => Subscription::Pattern(
                Regex::new(&format!("^(?:{pattern})$"))
                    .map_err(|cause| error!(INVALID_OPTIONS, "bad `subscribePattern`: {cause}"))?,
            ),
            [None, None, Some(json)] => Subscription::Partitions(
                serde_json::from_str(json)
                    .map_err(|_| error!(INVALID_OPTIONS, r#"`assign` must be JSON such as {{"topic": [0, 1]}}"#))?,
            ),
            _ => bail!(
                INVALID_OPTIONS,
                "Kafka needs exactly one of the options `subscribe`, `subscribePattern` and `assign`"
            ),
        })
    }

    pub fn describe(&self) -> String {
        match self {
            Subscription::Topics(topics) => topics.join(", "),
            Subscription::Pattern(pattern) => pattern.to_string(),
            Subscription::Partitions(topics) => Vec::from_iter(topics.keys().cloned()).join(", "),
        }
    }

    /// The partitions that exist now.
    pub fn partitions(&self, client: &BaseConsumer, timeout: Duration) -> KafkaResult<Vec<Partition>> {
        let names: Vec<Option<&str>> = match self {
            Subscription::Topics(topics) => topics.iter().map(|topic| Some(topic.as_str())).collect(),
            Subscription::Pattern(_) => vec![None],
            Subscription::Partitions(topics) => {
                return Ok(topics.iter().flat_map(|(topic, ids)| ids.iter().map(|&id| (topic.clone(), id))).collect());
            }
        };
        let mut partitions = Vec::new();
        for name in names {
            for topic in client.fetch_metadata(name, timeout)?.topics() {
                if matches!(self, Subscription::Pattern(pattern) if !pattern.is_match(topic.name()) || topic.name().starts_with("__"))
                {
                    continue;
                }
                topic.error().map_or(Ok(()), |code| Err(KafkaError::MetadataFetch(code.into())))?;
                partitions.extend(topic.partitions().iter().map(|partition| (topic.name().to_owned(), partition.id())));
            }
        }
        Ok(partitions)
    }
}

pub fn list<'a>(offsets: impl IntoIterator<Item = (&'a Partition, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    offsets.into_iter().try_for_each(|((topic, id), offset)| list.add_partition_offset(topic, *id, offset))?;
    Ok(list)
}

/// What `Offset::Beginning` or `Offset::End` stands for in each partition.
pub fn edges(
    client: &BaseConsumer,
    partitions: &[Partition],
    edge: Offset,
    timeout: Duration,
) -> KafkaResult<BTreeMap<Partition, i64>> {
    if partitions.is_empty() {
        return Ok(BTreeMap::new());
    }
    let found = client.offsets_for_times(list(partitions.iter().map(|partition| (partition, edge)))?, timeout)?;
    let offset = |element: rdkafka::topic_partition_list::TopicPartitionListElem| match element.offset() {
        Offset::Offset(offset) => Ok(((element.topic().to_owned(), element.partition()), offset)),
        _ => Err(element.error().err().unwrap_or(KafkaError::NoMessageReceived)),
    };
    found.elements().into_iter().map(offset).collect()
}

/// The option `startingOffsets`.
pub enum Starting {
    Earliest,
    Latest,
    /// As in Spark, -2 is the earliest and -1 the latest.
    At(BTreeMap<String, BTreeMap<i32, i64>>),
}

impl Starting {
    pub fn new(options: &Options) -> Result<Starting> {
        Ok(match options.get("startingOffsets").unwrap_or("latest").trim() {
            text if text.eq_ignore_ascii_case("earliest") => Starting::Earliest,
            text if text.eq_ignore_ascii_case("latest") => Starting::Latest,
            json => Starting::At(serde_json::from_str(json).map_err(|_| {
                error!(
                    INVALID_OPTIONS,
                    r#"`startingOffsets` must be earliest, latest or JSON such as {{"topic": {{"0": 23}}}}"#
                )
            })?),
        })
    }

    pub fn offset(&self, (topic, id): &Partition, earliest: i64, latest: i64) -> Result<i64> {
        Ok(match self {
            Starting::Earliest => earliest,
            Starting::Latest => latest,
            Starting::At(topics) => match topics.get(topic).and_then(|offsets| offsets.get(id)) {
                Some(-2) => earliest,
                Some(-1) => latest,
                Some(&offset @ 0..) => offset,
                _ => bail!(INVALID_OPTIONS, "`startingOffsets` has no offset for partition {id} of {topic}"),
            },
        })
    }
}
