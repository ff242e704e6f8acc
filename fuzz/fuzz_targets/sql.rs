//! Any text through the lexer, the splitter of scripts and the parser. Nothing is run.

#![no_main]

use libfuzzer_sys::fuzz_target;
use zeolite::{Lexeme, Script};
use zeolite_fuzz::{session, sound};

fuzz_target!(|text: &str| {
    let mut end = 0;
    for (_, range) in Lexeme::scan(text) {
        assert!(range.start >= end && text.get(range.clone()).is_some_and(|piece| !piece.is_empty()));
        end = range.end;
    }
    let script = Script::split(text);
    assert!(script.statements.into_iter().chain(script.unfinished).all(|range| text.get(range).is_some()));

    // The parser reads the whole statement before it refuses a second one, so no file is read or written.
    let text = format!("{text}\n\n; second");
    if let Err(error) = sound(session().sql(&text)) {
        assert!(error.span().is_none_or(|span| text.get(span.start..span.end).is_some()), "{error:?}");
    }
});
