//! SQL text as editors and script runners see it.

use std::ops::Range;

use super::lexer::{Kind, tokenize};
use super::whole;

/// Text cut at its semicolons. Those in strings, names and comments do not count.
///
/// ```
/// let script = zeolite::Script::split("SELECT ';'; -- done;\nSELECT 2");
/// assert_eq!(script.statements, [0..10]);
/// assert_eq!(script.unfinished, Some(21..29));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// The bytes of each statement that a semicolon ends, without it and without the comments around it.
    pub statements: Vec<Range<usize>>,
    /// The bytes of a last statement that nothing ends.
    pub unfinished: Option<Range<usize>>,
}

impl Script {
    /// Finds the statements of `text`, without parsing them.
    pub fn split(text: &str) -> Script {
        let mut script = Script::default();
        for token in tokenize(text, whole(text)).flatten() {
            match (token.kind, token.text) {
                (Kind::End, _) => {}
                (Kind::Symbol, ";") => script.statements.extend(script.unfinished.take()),
                _ => script.unfinished.get_or_insert(token.start..token.start).end = token.span().end,
            }
        }
        script
    }
}

/// What a piece of SQL text is.
///
/// ```
/// use zeolite::Lexeme;
///
/// let pieces: Vec<_> = Lexeme::scan("SELECT 'a' -- note").collect();
/// assert_eq!(pieces, [(Lexeme::Word, 0..6), (Lexeme::String, 7..10)]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lexeme {
    /// A keyword or a name, bare or in backticks.
    Word,
    /// A number.
    Number,
    /// A string or a binary, closed or not.
    String,
    /// An operator or punctuation.
    Symbol,
}

impl Lexeme {
    /// The pieces of `text`, which need not be valid SQL. Between them lie white space and comments.
    pub fn scan(text: &str) -> impl Iterator<Item = (Lexeme, Range<usize>)> {
        tokenize(text, whole(text)).flatten().filter_map(|token| {
            let lexeme = match token.kind {
                Kind::Hint | Kind::End => return None,
                Kind::Unclosed if token.text.starts_with("/*") => return None,
                Kind::Unclosed if token.text.starts_with('`') => Lexeme::Word,
                Kind::Word | Kind::Quoted => Lexeme::Word,
                Kind::Number => Lexeme::Number,
                Kind::String | Kind::Binary | Kind::Unclosed => Lexeme::String,
                Kind::Symbol => Lexeme::Symbol,
            };
            Some((lexeme, token.start..token.span().end))
        })
    }
}
