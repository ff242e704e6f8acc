//! A report on a web server's log in Apache's Common Log Format.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use zeolite::dataset::Sink;
use zeolite::{Dataset, Result, Session};

#[derive(Clone, Serialize, Deserialize)]
struct Request {
    client: String,
    path: String,
    status: u16,
    bytes: u64,
}

/// Reads `192.0.2.1 - - [03/Mar/2025:10:00:00 +0000] "GET /docs HTTP/1.1" 200 512`.
fn parse(line: &str) -> Option<Request> {
    let (client, rest) = line.split_once(' ')?;
    let (request, outcome) = rest.split_once('"')?.1.split_once("\" ")?;
    let mut outcome = outcome.split(' ');
    let (status, bytes) = (outcome.next()?.parse().ok()?, outcome.next()?);
    let bytes = if bytes == "-" { 0 } else { bytes.parse().ok()? };
    Some(Request { client: client.to_owned(), path: request.split(' ').nth(1)?.to_owned(), status, bytes })
}

#[derive(Debug, PartialEq)]
pub struct Report {
    pub requests: u64,
    pub unreadable_lines: u64,
    pub bytes: u64,
    pub statuses: Vec<(u16, u64)>,
    pub top_paths: Vec<(String, u64)>,
    pub top_clients: Vec<(String, u64)>,
}

fn most_frequent(values: &Dataset<String>) -> Result<Vec<(String, u64)>> {
    let counts = values.map(|value| (value, 1)).reduce_by_key(|a, b| a + b);
    counts.take_ordered_by(3, |(value, count)| (Reverse(*count), value.clone()))
}

pub fn report(session: &Session, path: &str) -> Result<Report> {
    let unreadable = session.accumulator(0);
    let counter = unreadable.clone();
    let log = session.text_file(path)?.map(|line| parse(&line));
    let log =
        log.inspect(move |request| counter.add(u64::from(request.is_none()))).filter_map(|request| request).cache();
    let total_bytes = Sink::aggregate(0, |bytes, request: &Request| bytes + request.bytes, |a, b| a + b);
    let (requests, bytes) = log.drain_into(Sink::count().and(total_bytes))?;
    Ok(Report {
        requests,
        unreadable_lines: unreadable.value(),
        bytes,
        statuses: log.map(|request| (request.status, 1)).reduce_by_key(|a, b| a + b).sort_by_key().collect()?,
        top_paths: most_frequent(&log.map(|request| request.path))?,
        top_clients: most_frequent(&log.map(|request| request.client))?,
    })
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    report(session, path).map(|report| println!("{report:#?}"))
}
