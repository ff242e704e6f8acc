//! The paths of `get_json_object`.

use super::writer::copy_value;
use super::{Parsed, Parser, Token};

#[derive(Debug, PartialEq)]
enum Step {
    Key(String),
    Index(u64),
    /// `[*]`
    Every,
}

pub struct Path(Vec<Step>);

/// How a match is written.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// A string loses its quotes.
    Bare,
    Quoted,
    /// The elements of an array stand for it.
    Flattened,
}

/// Holds what a path found.
#[derive(Default)]
pub struct Search<'a> {
    /// A match that can be used as it stands in the input.
    verbatim: Option<&'a str>,
    written: String,
    key: String,
}

impl Path {
    /// Reads `$` followed by `.key`, `['key']`, `[1]` or `[*]`. Any other path, such as `$.*`, never matches.
    pub fn new(text: &str) -> Option<Path> {
        let (mut rest, mut steps) = (text.strip_prefix('$')?, Vec::new());
        while !rest.is_empty() {
            let (step, after) = if let Some(quoted) = rest.strip_prefix("['") {
                let (key, after) = quoted.split_once('\'')?;
                let key = Some(key.trim_start()).filter(|key| !key.is_empty() && *key != "*" && !key.contains('?'))?;
                (Step::Key(key.to_string()), after.strip_prefix(']')?)
            } else if let Some(subscript) = rest.strip_prefix('[') {
                let (index, after) = subscript.split_once(']')?;
                (if index == "*" { Step::Every } else { Step::Index(index.trim_start().parse().ok()?) }, after)
            } else {
                let name = rest.strip_prefix('.').filter(|name| !name.starts_with('*'))?.trim_start();
                let (key, after) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                ((!key.is_empty()).then(|| Step::Key(key.to_string()))?, after)
            };
            steps.push(step);
            rest = after;
        }
        Some(Path(steps))
    }
}

impl<'a> Search<'a> {
    /// The text of what `path` matches in the parser's next value, all of which must be well-formed.
    pub fn find(&mut self, path: &Path, parser: &mut Parser<'a>) -> Option<&str> {
        self.reset();
        self.follow(parser, &path.0, Style::Bare).ok()?.then(|| self.found())
    }

    /// The text of the value that began with `token`; a string has no quotes.
    pub fn text_of(&mut self, parser: &mut Parser<'a>, token: Token<'a>) -> Parsed<&str> {
        self.reset();
        self.write(parser, token, Style::Bare).map(|()| self.found())
    }

    fn reset(&mut self) {
        self.verbatim = None;
        self.written.clear();
    }

    fn found(&self) -> &str {
        self.verbatim.unwrap_or(&self.written)
    }

    fn separate(&mut self) {
        if !self.written.is_empty() && !self.written.ends_with('[') {
            self.written.push(',');
        }
    }

    #[inline]
    fn write(&mut self, parser: &mut Parser<'a>, token: Token<'a>, style: Style) -> Parsed<()> {
        match (style, token) {
            (Style::Bare, Token::String(quoted)) if quoted.plain().is_some() => self.verbatim = quoted.plain(),
            (Style::Bare, Token::String(quoted)) => quoted.unescape(&mut self.written),
            (Style::Bare, Token::Integer(digits)) if digits != "-0" => self.verbatim = Some(digits),
            _ => {
                self.separate();
                copy_value(parser, token, &mut self.written)?;
            }
        }
        Ok(())
    }

    /// Reads the next value, writes what `steps` match in it, and tells whether they matched anything.
    fn follow(&mut self, parser: &mut Parser<'a>, steps: &[Step], style: Style) -> Parsed<bool> {
        match (parser.token()?, steps) {
            (Token::Array, []) if style == Style::Flattened => Ok(self.follow_each(parser, steps, style)? > 0),
            (token, []) => self.write(parser, token, style).map(|()| true),
            (Token::Object, [Step::Key(wanted), rest @ ..]) => {
                while let Some(key) = parser.next_key()? {
                    // A key whose value is `null` does not count.
                    if key.text(&mut self.key) != wanted || parser.peek() == Some(b'n') {
                        parser.skip()?;
                    } else if self.follow(parser, rest, style)? {
                        return parser.skip_rest(Token::Object).map(|()| true);
                    }
                }
                Ok(false)
            }
            (Token::Array, [Step::Index(index), rest @ ..]) => {
                let style = if rest.first() == Some(&Step::Every) { Style::Quoted } else { style };
                for _ in 0..*index {
                    if !parser.next_element()? {
                        return Ok(false);
                    }
                    parser.skip()?;
                }
                if !parser.next_element()? {
                    return Ok(false);
                }
                let found = self.follow(parser, rest, style)?;
                parser.skip_rest(Token::Array).map(|()| found)
            }
            (Token::Array, [Step::Every, rest @ ..]) => self.follow_every(parser, rest, style),
            (token, _) => parser.skip_rest(token).map(|()| false),
        }
    }

    /// The number of elements of the open array in which `steps` match.
    fn follow_each(&mut self, parser: &mut Parser<'a>, steps: &[Step], style: Style) -> Parsed<usize> {
        let mut matches = 0;
        while parser.next_element()? {
            matches += usize::from(self.follow(parser, steps, style)?);
        }
        Ok(matches)
    }

    /// As in Hive, `[*][*]` flattens, and an outermost `[*]` with one match gives no array around it.
    fn follow_every(&mut self, parser: &mut Parser<'a>, rest: &[Step], style: Style) -> Parsed<bool> {
        let (rest, inner_style, unwraps) = match (rest, style) {
            ([Step::Every, rest @ ..], _) => (rest, Style::Flattened, false),
            (_, Style::Quoted) => (rest, Style::Quoted, false),
            (_, Style::Bare) => (rest, Style::Quoted, true),
            (_, Style::Flattened) => (rest, Style::Flattened, true),
        };
        let before = self.written.len();
        self.separate();
        let bracket = self.written.len();
        self.written.push('[');
        let matches = self.follow_each(parser, rest, inner_style)?;
        match matches {
            0 if unwraps => self.written.truncate(before),
            1 if unwraps => _ = self.written.remove(bracket),
            _ => self.written.push(']'),
        }
        Ok(matches > 0)
    }
}
