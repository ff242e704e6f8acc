//! Who is mentioned most, and which tweets have each hashtag.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use zeolite::{Dataset, Result, Session};

#[derive(Clone, Serialize, Deserialize)]
pub struct Tweet {
    pub id: u64,
    pub text: String,
}

impl Tweet {
    /// The names that follow a sign such as `#`, in lower case.
    pub fn marked(&self, sign: char) -> impl Iterator<Item = String> {
        let names = self.text.split_whitespace().filter_map(move |word| word.strip_prefix(sign));
        let names = names.filter_map(|name| name.split(|next: char| !next.is_alphanumeric() && next != '_').next());
        names.filter(|name| !name.is_empty()).map(str::to_lowercase)
    }
}

pub fn top_mentions(tweets: &Dataset<Tweet>, count: usize) -> Result<Vec<(String, u64)>> {
    tweets
        .flat_map_into(|tweet, mentions| mentions.extend(tweet.marked('@').map(|user| (user, 1))))
        .reduce_by_key(|a, b| a + b)
        .take_ordered_by(count, |(user, mentions)| (Reverse(*mentions), user.clone()))
}

pub fn hashtag_index(tweets: &Dataset<Tweet>) -> Dataset<(String, Vec<u64>)> {
    let uses = tweets.flat_map_into(|tweet, uses| uses.extend(tweet.marked('#').map(|tag| (tag, tweet.id))));
    let index = uses.group_by_key().map_values(|mut ids| {
        ids.dedup();
        ids
    });
    index.sort_by_key()
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let tweets = session.read().json_as::<Tweet>(path)?.cache();
    top_mentions(&tweets, 5)?.iter().for_each(|(user, mentions)| println!("@{user} {mentions}"));
    hashtag_index(&tweets).take(20)?.iter().for_each(|(tag, ids)| println!("#{tag} {ids:?}"));
    Ok(())
}
