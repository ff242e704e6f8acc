//! Statements with tokens dropped, doubled, swapped and cut never break the engine.

use sqllogictest::{DefaultColumnType, Record, parse_file};
use zeolite::{Lexeme, Script};

use crate::common::{files, rows, session};

const ODD_PIECES: &[&str] =
    &["(", ")", "'", "`", "é", "?", ":", ",", ".", "-", "/*", "0", "1e999", "NULL", "*", "\\", "<"];

#[test]
fn statements_give_an_answer_or_a_placed_error() {
    let mut random = fastrand::Rng::with_seed(11);
    for path in files("sql-tests/statements", "slt") {
        let session = session();
        for record in parse_file::<DefaultColumnType>(path).unwrap() {
            let (Record::Statement { sql, .. } | Record::Query { sql, .. }) = record else { continue };
            let pieces: Vec<&str> = Lexeme::scan(&sql).map(|(_, range)| &sql[range]).collect();
            for _ in 0..20 {
                let mut mangled = pieces.clone();
                let (here, there) = (random.usize(..pieces.len()), random.usize(..pieces.len()));
                match random.u8(..5) {
                    0 => _ = mangled.remove(here),
                    1 => mangled.insert(here, pieces[there]),
                    2 => mangled.swap(here, there),
                    3 => mangled.truncate(here),
                    _ => mangled[here] = random.choice(ODD_PIECES).unwrap(),
                }
                let text = mangled.join(" ");
                assert!(Script::split(&text).unfinished.is_none_or(|range| text.get(range).is_some()), "{text}");
                if let Err(error) = rows(&session, &text) {
                    assert_ne!(error.class(), "INTERNAL_ERROR", "{text}: {error}");
                    assert!(
                        error.span().is_none_or(|span| text.get(span.start..span.end).is_some()),
                        "{text}: {error:?}"
                    );
                }
            }
            // The statements after it need what it makes. Some are meant to fail.
            _ = rows(&session, &sql);
        }
    }
}
