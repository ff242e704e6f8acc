//! Credentials in what a person types, which neither an error nor the history file may repeat.

use std::ops::Range;

use crate::Lexeme;

const QUOTES: [char; 3] = ['\'', '"', '`'];
/// The start of a key, and the words in it that make its value secret.
const SECRET_KEYS: [(&str, [&str; 4]); 2] =
    [("fs.s3a.", ["key", "secret", "token", "password"]), ("kafka.", ["key.pem", "secret", "jaas", "password"])];

pub fn has_any(sql: &str) -> bool {
    in_urls(sql).chain(in_settings(sql)).any(|secret| !secret.is_empty())
}

/// Statements with stars for their credentials, byte for byte, so that each place in them stays where it is.
pub fn hidden(sql: &str) -> String {
    starred(sql, in_urls(sql).chain(in_settings(sql)))
}

/// A message names settings without their values, but may quote a URL.
pub fn hidden_in_message(message: &str) -> String {
    starred(message, in_urls(message))
}

fn starred(text: &str, secrets: impl Iterator<Item = Range<usize>>) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for secret in secrets {
        bytes[secret].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b'*');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The login of each URL, and the query of one of the web, which may be a signature.
fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    let mut done = 0;
    let secrets = move |(colon, separator): (usize, &str)| {
        let start = colon + separator.len();
        if start < done {
            return [None, None];
        }
        let rest = &text[start..];
        let url = &rest[..rest.find(|letter: char| QUOTES.contains(&letter) || letter == '\n').unwrap_or(rest.len())];
        done = start + url.len();
        let scheme = text[..colon].rsplit(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or_default();
        let is_web = ["http", "https"].iter().any(|web| scheme.eq_ignore_ascii_case(web));
        let login = url.split(['/', '?']).next().and_then(|authority| authority.rfind('@'));
        let query = url.find('?').filter(|_| is_web);
        [login.map(|end| start..start + end), query.map(|mark| start + mark + 1..done)]
    };
    text.match_indices("://").flat_map(secrets).flatten()
}

/// The value after each key such as `fs.s3a.secret.key` or `kafka.sasl.password`.
fn in_settings(text: &str) -> impl Iterator<Item = Range<usize>> {
    let (lower, mut secrets) = (text.to_ascii_lowercase(), Vec::new());
    for (prefix, words) in SECRET_KEYS {
        let mut from = 0;
        while let Some(found) = lower[from..].find(prefix) {
            let key = &lower[from + found..];
            let rest = key.trim_start_matches(|letter: char| letter.is_alphanumeric() || "._-".contains(letter));
            from = lower.len() - rest.len();
            if words.iter().any(|word| key[..key.len() - rest.len()].contains(word)) {
                let rest = rest.strip_prefix(QUOTES).unwrap_or(rest);
                let value = rest.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '=');
                let start = lower.len() - value.len();
                from = start + value_length(value);
                secrets.push(start..from);
            }
        }
    }
    secrets.into_iter()
}

fn value_length(text: &str) -> usize {
    let quoted = || Lexeme::scan(text).next().map(|(_, piece)| piece.end);
    (if text.starts_with(QUOTES) { quoted() } else { text.find([';', '\n']) }).unwrap_or(text.len())
}
