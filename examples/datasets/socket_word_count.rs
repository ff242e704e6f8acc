//! Each second, the most frequent words of the last minute. Feed it with `nc -lk 9999`.

use std::cmp::Reverse;
use std::time::Duration;

use zeolite::dataset::DStream;
use zeolite::{Error, Result, Session};

pub const INTERVAL: Duration = Duration::from_secs(1);

pub fn word_counts(lines: &DStream<String>) -> DStream<(String, u64)> {
    lines
        .flat_map(|line| line.split_whitespace().map(|word| (word.to_owned(), 1)).collect::<Vec<_>>())
        .reduce_by_key_and_window_with_inverse(|a, b| a + b, |a, b| a - b, Duration::from_secs(60), INTERVAL)
        .transform(|counts| Ok(counts.sort_by(|(word, count)| (Reverse(*count), word.clone()))))
}

pub fn host_and_port(address: &str) -> Result<(&str, u16)> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    parts.ok_or_else(|| Error::new("INVALID_ADDRESS", format!("'{address}' is not an address such as localhost:9999")))
}

pub fn main(session: &Session, address: &str) -> Result<()> {
    let (context, (host, port)) = (session.streaming_context(INTERVAL), host_and_port(address)?);
    word_counts(&context.socket_text_stream(host, port)?).print()?;
    context.start()?.await_termination()
}
