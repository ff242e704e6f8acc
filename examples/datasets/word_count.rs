//! How often each word occurs.

use std::cmp::Reverse;
use std::collections::HashMap;

use zeolite::{Result, Session};

pub fn count_words(session: &Session, path: &str) -> Result<HashMap<String, u64>> {
    session
        .text_file(path)?
        .flat_map(|line: String| line.split(' ').map(|word| (word.to_owned(), 1u64)).collect::<Vec<_>>())
        .reduce_by_key(|a, b| a + b)
        .collect_as_map()
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let mut counts: Vec<_> = count_words(session, path)?.into_iter().map(|(word, n)| (Reverse(n), word)).collect();
    counts.sort();
    counts.iter().take(10).for_each(|(Reverse(count), word)| println!("{count:>8} {word}"));
    Ok(())
}
