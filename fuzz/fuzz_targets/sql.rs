//! Any text through the lexer, the splitter of scripts and the parser. Nothing is run.

#![no_main]

use libfuzzer_sys::fuzz_target;
use zeolite::{Lexeme, Script};
use zeolite_fuzz::{session, sound};

/// How much text the lexer takes at a time.
const WINDOW_BYTES: usize = 16 << 10;

fuzz_target!(|text: &str| {
    let mut end = 0;
    for (_, range) in Lexeme::scan(text) {
        assert!(range.start >= end && text.get(range.clone()).is_some_and(|piece| !piece.is_empty()));
        end = range.end;
    }
    if text.len() % 16 == 15 {
        let padding = WINDOW_BYTES.saturating_sub(text.len() / 2);
        let padded = format!("--{}\n{text}", "-".repeat(padding.saturating_sub(3)));
        let shift = padded.len() - text.len();
        let moved = Lexeme::scan(&padded).map(|(lexeme, range)| (lexeme, range.start - shift..range.end - shift));
        assert!(moved.eq(Lexeme::scan(text)), "the tokens depend on where a window ends");
    }
    let script = Script::split(text);
    assert!(script.statements.into_iter().chain(script.unfinished).all(|range| text.get(range).is_some()));

    // The parser reads the whole statement before it refuses a second one, so no file is read or written.
    let text = format!("{text}\n\n; second");
    if let Err(error) = sound(session().sql(&text)) {
        assert!(error.span().is_none_or(|span| text.get(span.start..span.end).is_some()), "{error:?}");
    }
});
