//! Functions against their own examples, and against plain models, on random rows from fixed seeds.

mod aggregates;
mod collections;
mod examples;
mod json;
mod numbers;
mod strings;

use std::fmt::Display;

use crate::common;

/// Selects `expression` from the rows of `t(columns)`, and compares each result with the `model`'s text.
#[track_caller]
fn check<T>(rows: &[T], columns: &str, values: impl Fn(&T) -> String, expression: &str, model: impl Fn(&T) -> String) {
    let table = joined(rows.iter().enumerate().map(|(id, row)| format!("({id}, {})", values(row))));
    let query = format!("SELECT {expression} FROM VALUES {table} AS t(id, {columns}) ORDER BY id");
    let found = common::rows(&common::session(), &query).unwrap_or_else(|error| panic!("{expression}: {error}"));
    assert_eq!(found.len(), rows.len());
    for (row, found) in rows.iter().zip(found) {
        assert_eq!(found, model(row), "{expression} of ({columns}) = ({})", values(row));
    }
}

fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// A text of up to `longest` characters of an alphabet.
fn word(random: &mut fastrand::Rng, alphabet: &str, longest: usize) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..random.usize(..=longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

/// A text as a SQL literal.
fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"))
}
