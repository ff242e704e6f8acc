//! Every five seconds, the ten most used hashtags of the last minute, from tweets as JSON. Feed it with
//! `nc -lk 9999 < data/_datasets/tweets.json`; or build it with `--features kafka` and name `BROKER:PORT/TOPIC`.

use std::cmp::Reverse;
use std::time::Duration;

use zeolite::dataset::{DStream, StreamingContext};
use zeolite::{Result, Session};

use super::socket_word_count::host_and_port;
use super::tweets::Tweet;

pub const INTERVAL: Duration = Duration::from_secs(5);

pub fn messages(session: &Session, context: &StreamingContext, address: &str) -> Result<DStream<String>> {
    let Some((broker, topic)) = address.split_once('/') else {
        let (host, port) = host_and_port(address)?;
        return context.socket_text_stream(host, port);
    };
    let kafka = session.read_stream().format("kafka").option("kafka.bootstrap.servers", broker);
    let records = kafka.option("subscribe", topic).option("startingOffsets", "earliest").load()?;
    context.stream(&records.select_expr(["string(value)"])?)
}

pub fn top_hashtags(messages: &DStream<String>) -> DStream<(String, u64)> {
    messages
        .try_map(|json| serde_json::from_str::<Tweet>(&json))
        .flat_map(|tweet| tweet.marked('#').map(|tag| (tag, 1)).collect::<Vec<_>>())
        .reduce_by_key_and_window(|a, b| a + b, Duration::from_secs(60), INTERVAL)
        .transform(|counts| {
            let top = counts.take_ordered_by(10, |(tag, count)| (Reverse(*count), tag.clone()))?;
            Ok(counts.session().parallelize(top))
        })
}

pub fn main(session: &Session, address: &str) -> Result<()> {
    let context = session.streaming_context(INTERVAL);
    top_hashtags(&messages(session, &context, address)?).print()?;
    context.start()?.await_termination()
}
