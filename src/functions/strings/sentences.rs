//! Cutting prose into sentences and words, by the main rules of Java's `BreakIterator`.

use std::sync::LazyLock;

use regex::Regex;

use super::Slices;
use crate::error::Result;
use crate::functions::Definition::Scalar;
use crate::functions::collections::{Rows, element_layout};
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[Function {
    names: &["sentences"],
    params: "str, lang?, country?",
    doc: "Cuts a text into an array of sentences, each an array of its words. The rules are the same for all languages.",
    examples: &[(r#"sentences("It's 3.5 km. Go!")"#, r#"[["It's","3.5","km"],["Go"]]"#)],
    definition: Scalar(sentences),
}];

/// Ends where a sentence does, or after the first letter of the next if a full stop needs a capital to count.
static SENTENCE_END: LazyLock<Regex> = LazyLock::new(|| {
    let closers = r#"[\p{Pe}\p{Pf}"']*"#;
    let pattern = format!(
        r#"[!?。！？][!?.]*{closers}\s*|\u{{2029}}|\.{closers}\s+(?<next>[\p{{Ps}}\p{{Pi}}"']*[\p{{L}}--\p{{Ll}}])"#
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?:\p{L}[\p{L}\p{M}]*(?:[\p{Pd}\p{Pc}'".]\p{L}[\p{L}\p{M}]*)*|\p{N}+(?:[,.'"]\p{N}+)*%?)+"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn sentences_of(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let found = SENTENCE_END.captures(text);
        let end = found.map(|found| found.name("next").map_or(found.get_match().end(), |next| next.start()));
        let sentence;
        (sentence, text) = text.split_at(end.unwrap_or(text.len()));
        (!sentence.is_empty()).then_some(sentence)
    })
}

fn sentences(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::lenient(Type::array(Type::array(Type::String)), |args| {
        let (texts, mut words, mut ends) = (args.strings(0), Slices::new(args, 0), Vec::new());
        let rows = Rows::build(args, |row| {
            for sentence in sentences_of(texts.get(row).unwrap_or_default()) {
                WORD.find_iter(sentence).for_each(|word| words.push_element(row, word.as_str()));
                ends.push(words.len());
            }
            Ok((!texts.is_null(row)).then_some(ends.len()))
        })?;
        let sentences = Rows::from_ends(ends.len(), |sentence| Ok(Some(ends[sentence])))?;
        rows.finish(sentences.into_array(words.finish(), element_layout(args.layout()))?, args.layout())
    });
    Ok(kernel.never_fails())
}
