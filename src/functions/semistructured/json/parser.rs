//! A pull parser for JSON, with the extensions that Spark's options allow. It copies nothing.

use crate::functions::strings::Marks;

/// The text is not JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

pub type Parsed<T> = Result<T, Malformed>;

/// The deepest nesting of arrays and objects. It bounds the recursion of everything that reads JSON.
pub const MAX_DEPTH: usize = 500;

/// What is allowed beyond standard JSON.
#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax {
    pub single_quotes: bool,
    pub comments: bool,
    pub unquoted_names: bool,
    pub leading_zeros: bool,
    /// `NaN` and the infinities.
    pub non_numeric_numbers: bool,
    /// A backslash before any character.
    pub any_escape: bool,
    pub control_characters: bool,
}

/// The start of a value. After `Array` call [`Parser::next_element`], and after `Object` [`Parser::next_key`].
#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    Null,
    Boolean(bool),
    Integer(&'a str),
    /// A number with a fraction or an exponent, or one that is not finite.
    Real(&'a str),
    String(Quoted<'a>),
    Array,
    Object,
}

/// What stands between the quotes of a string.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a> {
    raw: &'a str,
    has_escapes: bool,
}

impl<'a> Quoted<'a> {
    /// The text, if it needs no decoding.
    #[inline]
    pub fn plain(self) -> Option<&'a str> {
        (!self.has_escapes).then_some(self.raw)
    }

    /// The text, which is decoded into `scratch` if it has escapes.
    #[inline]
    pub fn text<'b>(self, scratch: &'b mut String) -> &'b str
    where
        'a: 'b,
    {
        if !self.has_escapes {
            return self.raw;
        }
        scratch.clear();
        self.unescape(scratch);
        scratch
    }

    pub fn unescape(self, out: &mut String) {
        let mut rest = self.raw;
        while let Some((before, escape)) = rest.split_once('\\') {
            out.push_str(before);
            let mut chars = escape.chars();
            let letter = chars.next().unwrap_or_default();
            rest = chars.as_str();
            out.push(match letter {
                'b' => '\u{8}',
                'f' => '\u{c}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                'u' => coded_character(&mut rest),
                other => other,
            });
        }
        out.push_str(rest);
    }
}

/// Reads the four digits after `\u`, and those of a second half. Half a character is `?`, as Java encodes it.
fn coded_character(rest: &mut &str) -> char {
    let unit = |digits: &str| u16::from_str_radix(&digits[..4], 16).unwrap_or_default();
    let units = [Some(unit(rest)), rest[4..].strip_prefix("\\u").map(unit)];
    let decoded = char::decode_utf16(units.into_iter().flatten()).next().and_then(Result::ok).unwrap_or('?');
    *rest = &rest[6 * decoded.len_utf16() - 2..];
    decoded
}

pub struct Parser<'a> {
    text: &'a str,
    position: usize,
    /// Where the plain text of a string can stop.
    stops: Marks<'a>,
    syntax: Syntax,
    depth: usize,
    /// An array or an object has just begun, so no comma comes next.
    is_first: bool,
}

impl<'a> Parser<'a> {
    #[inline]
    pub fn new(text: &'a str, syntax: Syntax) -> Parser<'a> {
        Parser { text, position: 0, stops: string_stops(text, b'"'), syntax, depth: 0, is_first: false }
    }

    /// How many bytes have been read.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Passes white space, and tells whether nothing follows it.
    pub fn is_done(&mut self) -> bool {
        self.peek().is_none()
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.position).copied()
    }

    /// Passes white space, and gives the byte after it.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                byte @ b'0'.. | byte @ b'"' | byte @ b',' => return Some(byte),
                b' ' | b'\t' | b'\n' | b'\r' => self.position += 1,
                b'/' if self.syntax.comments && self.skip_comment() => {}
                byte => return Some(byte),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> bool {
        let rest = &self.text[self.position..];
        let length = match rest.as_bytes().get(1) {
            Some(b'/') => Some(rest.find(['\n', '\r']).unwrap_or(rest.len())),
            Some(b'*') => rest[2..].find("*/").map(|end| end + 4),
            _ => None,
        };
        self.position += length.unwrap_or(0);
        length.is_some()
    }

    /// Reads the next value, or only the bracket that opens it.
    #[inline(always)]
    pub fn token(&mut self) -> Parsed<Token<'a>> {
        match self.peek().ok_or(Malformed)? {
            b'"' => self.string().map(Token::String),
            b'0'..=b'9' | b'-' => self.number(),
            b'{' => self.open(Token::Object),
            b'[' => self.open(Token::Array),
            b't' => self.word("true", Token::Boolean(true)),
            b'f' => self.word("false", Token::Boolean(false)),
            b'n' => self.word("null", Token::Null),
            _ => self.extension(),
        }
    }

    /// What is wrong with text that could not be read, if it is only nested too deeply.
    pub fn excess_depth(&self) -> Option<String> {
        (self.depth > MAX_DEPTH).then(|| format!("the JSON nests more than {MAX_DEPTH} levels deep"))
    }

    #[inline]
    fn open(&mut self, token: Token<'a>) -> Parsed<Token<'a>> {
        (self.position, self.depth, self.is_first) = (self.position + 1, self.depth + 1, true);
        if self.depth > MAX_DEPTH { Err(Malformed) } else { Ok(token) }
    }

    #[inline(always)]
    fn word(&mut self, word: &str, token: Token<'a>) -> Parsed<Token<'a>> {
        if !self.text.as_bytes()[self.position..].starts_with(word.as_bytes()) {
            return Err(Malformed);
        }
        self.position += word.len();
        if self.byte().is_some_and(|next| next.is_ascii_alphanumeric()) { Err(Malformed) } else { Ok(token) }
    }

    #[cold]
    fn extension(&mut self) -> Parsed<Token<'a>> {
        if self.syntax.single_quotes && self.byte() == Some(b'\'') {
            return self.awkward_string(b'\'').map(Token::String);
        }
        let words = ["NaN", "Infinity", "+Infinity", "-Infinity", "+INF", "-INF"];
        let word = words.into_iter().find(|word| self.text.as_bytes()[self.position..].starts_with(word.as_bytes()));
        word.filter(|_| self.syntax.non_numeric_numbers)
            .map_or(Err(Malformed), |word| self.word(word, Token::Real(word)))
    }

    #[inline(always)]
    fn eat(&mut self, test: impl Fn(u8) -> bool) -> bool {
        let found = self.byte().is_some_and(test);
        self.position += usize::from(found);
        found
    }

    #[inline(always)]
    fn digits(&mut self) -> Parsed<usize> {
        let count = self.text.as_bytes()[self.position..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.position += count;
        if count == 0 { Err(Malformed) } else { Ok(count) }
    }

    #[inline(always)]
    fn number(&mut self) -> Parsed<Token<'a>> {
        let start = self.position;
        self.eat(|byte| byte == b'-');
        let leads_with_zero = self.byte() == Some(b'0');
        let Ok(digits) = self.digits() else {
            self.position = start;
            return self.extension();
        };
        if leads_with_zero && digits > 1 && !self.syntax.leading_zeros {
            return Err(Malformed);
        }
        let whole_end = self.position;
        if self.eat(|byte| byte == b'.') {
            self.digits()?;
        }
        if self.eat(|byte| byte | 0x20 == b'e') {
            self.eat(|byte| byte == b'+' || byte == b'-');
            self.digits()?;
        }
        if self.depth == 0 && self.byte().is_some_and(|next| !next.is_ascii_whitespace()) {
            return Err(Malformed);
        }
        let text = self.text.get(start..self.position).unwrap_or_default();
        Ok(if self.position == whole_end { Token::Integer(text) } else { Token::Real(text) })
    }

    #[inline(always)]
    fn string(&mut self) -> Parsed<Quoted<'a>> {
        let start = self.position + 1;
        let end = self.stops.next(start).ok_or(Malformed)?;
        if self.text.as_bytes()[end] != b'"' {
            return self.awkward_string(b'"');
        }
        self.position = end + 1;
        Ok(Quoted { raw: self.text.get(start..end).unwrap_or_default(), has_escapes: false })
    }

    /// Reads a string that may have escapes, control characters or single quotes.
    #[inline(never)]
    fn awkward_string(&mut self, quote: u8) -> Parsed<Quoted<'a>> {
        let (start, mut stops, mut has_escapes) = (self.position + 1, string_stops(self.text, quote), false);
        self.position = start;
        loop {
            self.position = stops.next(self.position).ok_or(Malformed)? + 1;
            let byte = self.text.as_bytes()[self.position - 1];
            if byte == quote {
                return Ok(Quoted { raw: &self.text[start..self.position - 1], has_escapes });
            } else if byte == b'\\' {
                has_escapes = true;
                self.escape()?;
            } else if !self.syntax.control_characters {
                return Err(Malformed);
            }
        }
    }

    fn escape(&mut self) -> Parsed<()> {
        let rest = &self.text.as_bytes()[self.position..];
        self.position += match *rest.first().ok_or(Malformed)? {
            b'u' if rest.get(1..5).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) => 5,
            b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 1,
            b'\'' if self.syntax.single_quotes => 1,
            letter if letter != b'u' && self.syntax.any_escape => 1,
            _ => return Err(Malformed),
        };
        Ok(())
    }

    /// Passes the comma before the next member, or else the closing bracket.
    #[inline(always)]
    fn next_member(&mut self, close: u8) -> Parsed<bool> {
        let (next, is_first) = (self.peek().ok_or(Malformed)?, std::mem::take(&mut self.is_first));
        if next == close {
            (self.position, self.depth) = (self.position + 1, self.depth - 1);
            return Ok(false);
        }
        if is_first || self.eat(|byte| byte == b',') { Ok(true) } else { Err(Malformed) }
    }

    /// Whether the open array has another element, which must be read next.
    #[inline(always)]
    pub fn next_element(&mut self) -> Parsed<bool> {
        self.next_member(b']')
    }

    /// The next key of the open object, whose value must be read next.
    #[inline(always)]
    pub fn next_key(&mut self) -> Parsed<Option<Quoted<'a>>> {
        if !self.next_member(b'}')? {
            return Ok(None);
        }
        let key = if self.peek() == Some(b'"') { self.string()? } else { self.extended_key()? };
        if self.peek() != Some(b':') {
            return Err(Malformed);
        }
        self.position += 1;
        Ok(Some(key))
    }

    #[cold]
    fn extended_key(&mut self) -> Parsed<Quoted<'a>> {
        if self.syntax.single_quotes && self.byte() == Some(b'\'') {
            return self.awkward_string(b'\'');
        }
        let start = self.position;
        while self.syntax.unquoted_names
            && self.eat(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_$@#*+-".contains(&byte))
        {}
        (self.position > start)
            .then(|| Quoted { raw: &self.text[start..self.position], has_escapes: false })
            .ok_or(Malformed)
    }

    /// Passes the next value.
    #[inline(always)]
    pub fn skip(&mut self) -> Parsed<()> {
        // Building no token lets the compiler drop the work for its text.
        match self.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'0'..=b'9') => self.number().map(drop),
            _ => self.token().and_then(|token| self.skip_rest(token)),
        }
    }

    /// Passes what is left of the value that began with `token`.
    #[inline(always)]
    pub fn skip_rest(&mut self, token: Token) -> Parsed<()> {
        match token {
            Token::Array => self.skip_elements(),
            Token::Object => self.skip_entries(),
            _ => Ok(()),
        }
    }

    fn skip_elements(&mut self) -> Parsed<()> {
        while self.next_element()? {
            self.skip()?;
        }
        Ok(())
    }

    fn skip_entries(&mut self) -> Parsed<()> {
        while self.next_key()?.is_some() {
            self.skip()?;
        }
        Ok(())
    }
}

/// The quotes, backslashes and control characters of a text.
#[inline]
pub(super) fn string_stops(text: &str, quote: u8) -> Marks<'_> {
    Marks::new(text.as_bytes(), [quote, b'\\'], b' ')
}

/// The value of a [`Token::Integer`] or a [`Token::Real`].
#[inline]
pub fn real_value<T: fast_float2::FastFloat>(number: &str) -> Option<T> {
    fast_float2::parse(number).ok()
}
