//! The words that can continue what is being typed.

use std::collections::BTreeSet;

use super::commands::{self, COMMANDS};
use super::editor::KEYWORDS;
use crate::{Lexeme, Session, builtin_functions};

/// The words after which only a table makes sense.
const TABLE_WORDS: &[&str] = &["FROM", "JOIN", "TABLE", "INTO", "DESCRIBE", "DESC", "SUMMARIZE", "VIEW"];

/// Where the word at the cursor starts, and what it could be.
pub fn complete(session: &Session, line: &str, cursor: usize) -> (usize, Vec<String>) {
    let before = line[..cursor].trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
    let (start, typed) = (before.len(), &line[before.len()..cursor]);
    let is_lower = typed.contains(char::is_lowercase);
    let keywords = || KEYWORDS.split(' ').map(|word| if is_lower { word.to_lowercase() } else { word.to_owned() });
    let tables = || commands::table_names(session).unwrap_or_default();
    let matching = |words: Vec<String>| -> Vec<String> {
        let typed = typed.to_lowercase();
        let matches = words.into_iter().filter(|word| word.trim_start_matches('`').to_lowercase().starts_with(&typed));
        matches.collect::<BTreeSet<_>>().into_iter().collect()
    };
    let previous = before.split_whitespace().next_back().unwrap_or_default();
    let words = match before.trim() {
        "." => matching(COMMANDS.iter().map(|(name, ..)| (*name).to_owned()).collect()),
        ".schema" => matching(tables()),
        ".mode" => matching(commands::mode_names()),
        "" => matching(keywords().collect()),
        _ if before.ends_with('.') => matching(columns(session, line)),
        _ => Some(previous)
            .filter(|previous| TABLE_WORDS.iter().any(|word| word.eq_ignore_ascii_case(previous)))
            .map(|_| matching(tables()))
            .filter(|tables| !tables.is_empty())
            .unwrap_or_else(|| {
                let functions = builtin_functions().flat_map(|function| function.names).map(|&name| name.to_owned());
                let functions = functions.filter(|name| name.starts_with(char::is_alphabetic));
                let names = columns(session, line).into_iter().chain(tables()).chain(own_functions(session));
                matching(names.chain(keywords()).chain(functions).collect())
            }),
    };
    (start, words)
}

/// Those that SQL or the program has added, without the names of their databases.
fn own_functions(session: &Session) -> Vec<String> {
    let names = commands::strings(session, "SHOW USER FUNCTIONS", 0).unwrap_or_default();
    names.iter().filter_map(|name| name.rsplit('.').next()).map(commands::quoted).collect()
}

/// The columns of the tables and files that the statement names, wherever the cursor is.
fn columns(session: &Session, line: &str) -> Vec<String> {
    let pieces: Vec<(Lexeme, &str)> = Lexeme::scan(line).map(|(kind, range)| (kind, &line[range])).collect();
    let source = |pair: &[(Lexeme, &str)]| {
        let follows_keyword = TABLE_WORDS.iter().any(|word| word.eq_ignore_ascii_case(pair[0].1));
        match pair[1] {
            (Lexeme::Word, name) if follows_keyword || pair[0].1 == "," => session.table(name).ok(),
            // Only plain local paths, since reading anything else could wait for input or for the network.
            (Lexeme::String, path) if follows_keyword => {
                let path = std::path::Path::new(path.trim_matches(['\'', '"']));
                (path.is_file() || path.is_dir()).then(|| session.read().load(path).ok())?
            }
            _ => None,
        }
    };
    pieces
        .windows(2)
        .filter_map(source)
        .flat_map(|frame| frame.schema())
        .map(|field| commands::quoted(&field.name))
        .collect()
}
