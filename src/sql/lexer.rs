//! Text to tokens: `sqlparser` finds their bounds, and this file regroups them as Spark's lexer would.

use std::any::TypeId;

use sqlparser::dialect::{BigQueryDialect, Dialect};
use sqlparser::tokenizer::{self, Location, Tokenizer, Whitespace};

use crate::error::{Result, Span, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword or a bare name.
    Word,
    /// A name in backticks.
    Quoted,
    /// Digits with any suffix, such as `1.5BD`.
    Number,
    /// Text in either kind of quotes, raw or not.
    String,
    /// `X'…'`.
    Binary,
    Symbol,
    /// A `/*+ … */` comment.
    Hint,
    /// A string, name or comment that never closes, with all the text after it.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As it was written, with its quotes.
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Span {
        Span { start: self.start, end: self.start + self.text.len() }
    }

    /// Whether this is the given keyword, in any case, or the given symbol.
    pub fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.is(text))
    }

    pub fn is_name(&self) -> bool {
        matches!(self.kind, Kind::Word | Kind::Quoted)
    }
}

/// Spark's operators of several characters. Any other run of punctuation, `>>` included, is a token per character.
const LONG_SYMBOLS: &[&str] = &["<=>", "<=", ">=", "<>", "!=", "==", "||", "|>", "::", "->", "=>", "<<"];
const NUMBER_SUFFIXES: &[&str] = &["Y", "S", "L", "F", "D", "BD"];

/// The tokenizer cannot be stopped, so it gets this much text at a time.
const WINDOW_BYTES: usize = 16 << 10;

#[derive(Debug)]
struct Spark;

impl Dialect for Spark {
    // The tokenizer reads `r'…'` only for dialects that it knows by type.
    fn dialect(&self) -> TypeId {
        TypeId::of::<BigQueryDialect>()
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        ch == '`'
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        ch.is_ascii_alphabetic() || ch == '_'
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        ch.is_ascii_alphanumeric() || ch == '_'
    }

    fn supports_string_literal_backslash_escape(&self) -> bool {
        true
    }

    fn supports_nested_comments(&self) -> bool {
        true
    }

    fn supports_pipe_operator(&self) -> bool {
        true
    }
}

/// The tokens of `sql[within]`, without white space and comments, and then an `End`. They come in runs, each of which
/// is quick to find.
pub fn tokenize(sql: &str, within: Span) -> impl Iterator<Item = Vec<Token<'_>>> {
    let (mut rest, mut window) = (Some(within), WINDOW_BYTES);
    std::iter::from_fn(move || {
        let Span { start, end } = rest?;
        let limit = sql.ceil_char_boundary(end.min(start + window));
        let (mut tokens, reached) = tokenize_window(sql, Span { start, end: limit }, limit == end);
        window = if reached == start { window * 2 } else { WINDOW_BYTES };
        rest = (limit < end).then_some(Span { start: reached, end });
        tokens.extend(rest.is_none().then_some(Token { kind: Kind::End, text: "", start: end }));
        Some(tokens)
    })
}

/// The tokens that no text after `window` could change, and where they end.
fn tokenize_window(sql: &str, window: Span, is_last: bool) -> (Vec<Token<'_>>, usize) {
    // Tokens take their text from `sql`, so these same-length swaps only hide what the tokenizer would misread.
    let masked = sql[window.start..window.end].replace("._", ".a").replace(['$', '#'], "{");
    let mut found = Vec::new();
    let closed =
        Tokenizer::new(&Spark, &masked).with_unescape(false).tokenize_with_location_into_buf(&mut found).is_ok();
    if !is_last {
        found.truncate(found.iter().rposition(|token| is_separator(&token.token)).unwrap_or(0));
    }

    let mut tokens = Vec::new();
    let mut position = Position { byte: window.start, location: Location::new(1, 1) };
    for token in found {
        let start = position.byte;
        position.advance(sql, token.span.end);
        let text = &sql[start..position.byte];
        match classify(&token.token, text) {
            Some(Kind::Symbol) if !LONG_SYMBOLS.contains(&text) => {
                let characters = text.char_indices().map(|(at, ch)| (start + at, &text[at..at + ch.len_utf8()]));
                tokens.extend(characters.map(|(start, text)| Token { kind: Kind::Symbol, text, start }));
            }
            Some(kind) => push_joining_numbers(&mut tokens, Token { kind, text, start }, sql),
            None => {}
        }
    }
    if is_last && !closed {
        tokens.push(Token { kind: Kind::Unclosed, text: &sql[position.byte..window.end], start: position.byte });
    }
    (tokens, position.byte)
}

/// Whether the text before a token is read the same whatever follows it, and the other way round.
fn is_separator(token: &tokenizer::Token) -> bool {
    use tokenizer::Token::{Comma, LParen, SemiColon};
    matches!(token, Comma | LParen | SemiColon | tokenizer::Token::Whitespace(Whitespace::Space | Whitespace::Newline))
}

/// Refuses text in which a quote or a comment is left open.
pub fn check_closed(tokens: &[Token]) -> Result<()> {
    let Some(token) = tokens.iter().find(|token| token.kind == Kind::Unclosed) else { return Ok(()) };
    let error = match token.text.starts_with("/*") {
        true => error!(UNCLOSED_BRACKETED_COMMENT, "this comment is never closed"),
        false => error!(PARSE_SYNTAX_ERROR, "this quote is never closed"),
    };
    Err(error.at(Span { start: token.start, end: token.start + 1 }))
}

fn classify(token: &tokenizer::Token, text: &str) -> Option<Kind> {
    use tokenizer::Token::*;
    Some(match token {
        Whitespace(self::Whitespace::MultiLineComment(_)) if text.starts_with("/*+") => Kind::Hint,
        Whitespace(_) => return None,
        Word(word) if word.quote_style.is_some() => Kind::Quoted,
        Word(_) => Kind::Word,
        Number(..) => Kind::Number,
        HexStringLiteral(_) if text.starts_with('0') => Kind::Word,
        HexStringLiteral(_) => Kind::Binary,
        _ if text.ends_with(['\'', '"']) => Kind::String,
        _ => Kind::Symbol,
    })
}

/// Letters that touch a number are its suffix, as in `1Y`, or make a name of it, as in `1st`.
fn push_joining_numbers<'a>(tokens: &mut Vec<Token<'a>>, token: Token<'a>, sql: &'a str) {
    match tokens.last_mut() {
        Some(last) if last.kind == Kind::Number && token.kind == Kind::Word && last.span().end == token.start => {
            let is_suffix = token.is_any(NUMBER_SUFFIXES) && !last.text.ends_with('L');
            if !is_suffix && last.text.contains('.') {
                return tokens.push(token);
            }
            last.kind = if is_suffix { Kind::Number } else { Kind::Word };
            last.text = &sql[last.start..token.span().end];
        }
        _ => tokens.push(token),
    }
}

/// A place in the text, both as the tokenizer counts it and in bytes.
struct Position {
    byte: usize,
    location: Location,
}

impl Position {
    fn advance(&mut self, sql: &str, target: Location) {
        let mut characters = sql[self.byte..].chars();
        while self.location < target
            && let Some(ch) = characters.next()
        {
            let Location { line, column } = self.location;
            self.location = if ch == '\n' { Location::new(line + 1, 1) } else { Location::new(line, column + 1) };
            self.byte += ch.len_utf8();
        }
    }
}
