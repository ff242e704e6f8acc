//! Java's regular expressions, run by `regex`, or by `fancy-regex` where they need backtracking.

use std::fmt::Write;
use std::ops::{Deref, Range};
use std::str::Chars;
use std::sync::OnceLock;

use crate::error::{Error, Result, error};

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// Java's escapes for Unicode blocks, graphemes and named characters.
const LACKING: [&str; 5] = ["p{In", "P{In", "X", "b{g}", "N{"];
const BEFORE_FINAL_LINE_END: &str = r"(?=(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)";

pub struct JavaRegex {
    source: String,
    engine: Engine,
    /// Java's `$` also matches before a final line break. That takes a look-ahead, so a pattern with `$` gets a second,
    /// slower engine for the few texts that end in one.
    exact: Option<OnceLock<Result<Engine>>>,
}

enum Engine {
    Plain(PerWorker),
    Fancy(fancy_regex::Regex),
}

/// Copies of a regex. Only the first thread that uses one gets its scratch space without a lock.
struct PerWorker {
    original: regex::Regex,
    copies: Box<[OnceLock<regex::Regex>]>,
}

impl PerWorker {
    const MOST_COPIES: usize = 64;

    fn new(original: regex::Regex) -> PerWorker {
        PerWorker { original, copies: (0..Self::MOST_COPIES).map(|_| OnceLock::new()).collect() }
    }
}

impl Deref for PerWorker {
    type Target = regex::Regex;

    #[inline]
    fn deref(&self) -> &regex::Regex {
        match rayon::current_thread_index() {
            Some(worker) => self.copies[worker % Self::MOST_COPIES].get_or_init(|| self.original.clone()),
            None => &self.original,
        }
    }
}

/// Room for the groups of a match, reused between the rows of a batch.
#[derive(Default)]
pub struct Groups {
    ranges: Vec<Option<Range<usize>>>,
    /// With the pattern that the locations were made for.
    locations: Option<(String, regex::CaptureLocations)>,
}

impl Groups {
    /// The text of a group, which is empty if the group took no part in the match.
    pub fn text<'a>(&self, group: usize, text: &'a str) -> &'a str {
        self.ranges[group].clone().map_or("", |range| &text[range])
    }
}

impl JavaRegex {
    pub fn new(source: &str) -> Result<JavaRegex> {
        let translation = Translation::of(source, false)?;
        let exact = translation.has_end_anchor.then(OnceLock::new);
        Ok(JavaRegex { source: source.to_string(), engine: translation.compile(source)?, exact })
    }

    /// The number of capturing groups, without the whole match.
    pub fn group_count(&self) -> usize {
        match &self.engine {
            Engine::Plain(regex) => regex.captures_len() - 1,
            Engine::Fancy(regex) => regex.captures_len() - 1,
        }
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Plain(regex) => regex.capture_names().position(|other| other == Some(name)),
            Engine::Fancy(regex) => regex.capture_names().position(|other| other == Some(name)),
        }
    }

    fn engine(&self, text: &str) -> Result<&Engine> {
        match &self.exact {
            Some(exact) if text.ends_with(LINE_ENDS) => {
                let compile = || Translation::of(&self.source, true)?.compile(&self.source);
                exact.get_or_init(compile).as_ref().map_err(Error::clone)
            }
            _ => Ok(&self.engine),
        }
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        match self.engine(text)? {
            Engine::Plain(regex) => Ok(regex.is_match(text)),
            Engine::Fancy(regex) => regex.is_match(text).map_err(gave_up),
        }
    }

    /// Whether matching can fail, by backtracking for too long.
    pub fn may_give_up(&self) -> bool {
        matches!(self.engine, Engine::Fancy(_))
    }

    /// The next match at or after `*from`, which moves on as in Java: an empty match may directly follow another match.
    pub fn next_match(
        &self,
        text: &str,
        from: &mut usize,
        groups: Option<&mut Groups>,
    ) -> Result<Option<Range<usize>>> {
        if *from > text.len() {
            return Ok(None);
        }
        let found = self.engine(text)?.find(text, *from, groups)?;
        if let Some(found) = &found {
            let step = if found.is_empty() { text[found.end..].chars().next().map_or(1, char::len_utf8) } else { 0 };
            *from = found.end + step;
        }
        Ok(found)
    }

    /// Cuts a text at the matches as Java's `split` does, into at most `limit` parts if that is positive.
    pub fn split<'a>(&self, text: &'a str, limit: i32, mut part: impl FnMut(&'a str)) -> Result<()> {
        let (mut from, mut start, mut parts) = (0, 0, 1);
        while parts != limit
            && let Some(found) = self.next_match(text, &mut from, None)?
        {
            if found.end > 0 {
                part(&text[start..found.start]);
                (start, parts) = (found.end, parts + 1);
            }
        }
        part(&text[start..]);
        Ok(())
    }
}

impl Engine {
    fn find(&self, text: &str, from: usize, groups: Option<&mut Groups>) -> Result<Option<Range<usize>>> {
        let Some(Groups { ranges, locations }) = groups else {
            return match self {
                Engine::Plain(regex) => Ok(regex.find_at(text, from).map(|found| found.range())),
                Engine::Fancy(regex) => {
                    Ok(regex.find_from_pos(text, from).map_err(gave_up)?.map(|found| found.range()))
                }
            };
        };
        ranges.clear();
        match self {
            Engine::Plain(regex) => {
                let regex: &regex::Regex = regex;
                locations.take_if(|(pattern, _)| pattern != regex.as_str());
                let (_, locations) = locations.get_or_insert_with(|| (regex.to_string(), regex.capture_locations()));
                if regex.captures_read_at(locations, text, from).is_some() {
                    ranges
                        .extend((0..locations.len()).map(|group| locations.get(group).map(|(start, end)| start..end)));
                }
            }
            Engine::Fancy(regex) => {
                if let Some(captures) = regex.captures_from_pos(text, from).map_err(gave_up)? {
                    ranges.extend(captures.iter().map(|group| group.map(|group| group.range())));
                }
            }
        }
        Ok(ranges.first().cloned().flatten())
    }
}

fn gave_up(cause: fancy_regex::Error) -> Error {
    error!(INVALID_PARAMETER_VALUE, "the regular expression is too costly to match: {cause}")
}

fn invalid(source: &str) -> Error {
    error!(INVALID_PARAMETER_VALUE, "'{source}' is not a valid regular expression")
}

#[derive(Clone, Copy, Default)]
struct Flags {
    dot_matches_all: bool,
    multiline: bool,
    unicode_classes: bool,
    ignores_case: bool,
    unicode_case: bool,
}

/// A Java pattern being rewritten in the syntax of the Rust engines.
struct Translation<'a> {
    rest: Chars<'a>,
    out: String,
    flags: Flags,
    /// The flags to restore at the end of each open group.
    outer_flags: Vec<Flags>,
    open_classes: usize,
    exact_end_anchor: bool,
    has_end_anchor: bool,
    /// `regex` would read a possessive quantifier as two quantifiers.
    is_possessive: bool,
}

impl<'a> Translation<'a> {
    fn of(source: &'a str, exact_end_anchor: bool) -> Result<Translation<'a>> {
        let mut translation = Translation {
            rest: source.chars(),
            out: String::new(),
            flags: Flags::default(),
            outer_flags: Vec::new(),
            open_classes: 0,
            exact_end_anchor,
            has_end_anchor: false,
            is_possessive: false,
        };
        while let Some(next) = translation.rest.next() {
            if let Some(lacking) =
                LACKING.iter().find(|&&escape| next == '\\' && translation.rest.as_str().starts_with(escape))
            {
                return Err(Error::unsupported(format!("`\\{lacking}` in a regular expression")));
            }
            translation.step(next).ok_or_else(|| invalid(source))?;
        }
        Ok(translation)
    }

    fn compile(&self, source: &str) -> Result<Engine> {
        if !self.is_possessive
            && let Ok(regex) = regex::Regex::new(&self.out)
        {
            return Ok(Engine::Plain(PerWorker::new(regex)));
        }
        fancy_regex::Regex::new(&self.out).map(Engine::Fancy).map_err(|_| invalid(source))
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|rest| self.rest = rest.chars()).is_some()
    }

    /// Consumes the text up to `end`, and `end` too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.as_str().split_once(end)?;
        self.rest = after.chars();
        Some(before)
    }

    fn step(&mut self, next: char) -> Option<()> {
        match next {
            '\\' => self.escape()?,
            '[' => self.open_class(),
            ']' if self.open_classes > 0 => {
                self.open_classes -= 1;
                self.out.push(']');
            }
            // Doubled, these are set operators in Rust.
            '-' if self.open_classes > 0 && self.out.ends_with('-') => self.literal(next),
            '~' | ']' | '}' => self.literal(next),
            _ if self.open_classes > 0 => self.out.push(next),
            '\u{80}'.. if self.flags.ignores_case && !self.flags.unicode_case => _ = write!(self.out, "(?-i:{next})"),
            '.' if !self.flags.dot_matches_all => self.out.push_str(r"[^\n\r\x{85}\x{2028}\x{2029}]"),
            '$' if !self.flags.multiline => self.end_anchor(),
            '(' => self.open_group(),
            ')' => {
                self.flags = self.outer_flags.pop()?;
                self.out.push(')');
            }
            '*' | '+' | '?' | '{' => self.quantifier(next)?,
            _ => self.out.push(next),
        }
        Some(())
    }

    fn literal(&mut self, literal: char) {
        let _ = write!(self.out, r"\x{{{:x}}}", literal as u32);
    }

    fn end_anchor(&mut self) {
        self.has_end_anchor = true;
        self.out.push_str(if self.exact_end_anchor { BEFORE_FINAL_LINE_END } else { r"\z" });
    }

    fn quantifier(&mut self, first: char) -> Option<()> {
        self.out.push(first);
        if first == '{' {
            let bounds = self.until("}").filter(|bounds| bounds.starts_with(|first: char| first.is_ascii_digit()))?;
            let _ = write!(self.out, "{bounds}}}");
        }
        if self.eat("+") {
            self.is_possessive = true;
            self.out.push('+');
        } else if self.eat("?") {
            self.out.push('?');
        }
        (!self.rest.as_str().starts_with(['*', '+', '?'])).then_some(())
    }

    fn open_class(&mut self) {
        self.open_classes += 1;
        self.out.push('[');
        if self.eat("^") {
            self.out.push('^');
        }
        // Java has no `[:alpha:]`, and takes a leading `]` literally.
        for leading in [":", "]"] {
            if self.eat(leading) {
                leading.chars().for_each(|literal| self.literal(literal));
                break;
            }
        }
    }

    fn open_group(&mut self) {
        self.outer_flags.push(self.flags);
        if !self.eat("?") {
            return self.out.push('(');
        }
        let rest = self.rest.as_str();
        let (letters, after) = rest.split_at(rest.find(|next| !"idmsuxU-".contains(next)).unwrap_or(rest.len()));
        if letters.is_empty() {
            return self.out.push_str("(?");
        }
        self.rest = after.chars();
        let (mut on, mut kept) = (true, String::new());
        for letter in letters.chars() {
            match letter {
                '-' => on = false,
                's' => self.flags.dot_matches_all = on,
                'm' => self.flags.multiline = on,
                'i' => self.flags.ignores_case = on,
                'u' => self.flags.unicode_case = on,
                'U' => (self.flags.unicode_classes, self.flags.unicode_case) = (on, on),
                _ => {}
            }
            kept.extend("imsx-".contains(letter).then_some(letter));
            // Lines end at `\r` too.
            kept.extend((letter == 'm').then_some('R'));
        }
        let kept = kept.trim_end_matches('-');
        if !self.eat(")") {
            let _ = write!(self.out, "(?{kept}");
        } else if self.outer_flags.pop().is_some() && !kept.is_empty() {
            let _ = write!(self.out, "(?{kept})");
        }
    }

    fn escape(&mut self) -> Option<()> {
        let letter = self.rest.next()?;
        match letter {
            'd' | 'D' | 'w' | 'W' | 's' | 'S' if self.flags.unicode_classes => self.out.extend(['\\', letter]),
            'd' | 'D' => self.class("0-9", letter),
            'w' | 'W' => self.class("0-9A-Za-z_", letter),
            's' | 'S' => self.class(r"\x20\t-\r", letter),
            'h' | 'H' => self.class(r"\x20\t\xA0\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}", letter),
            'v' | 'V' => self.class(r"\n-\r\x{85}\x{2028}\x{2029}", letter),
            'p' | 'P' => self.property(letter)?,
            'R' => self.out.push_str(r"(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])"),
            'Z' => self.end_anchor(),
            'Q' => {
                let quoted =
                    self.until(r"\E").unwrap_or_else(|| std::mem::replace(&mut self.rest, "".chars()).as_str());
                quoted.chars().for_each(|literal| self.literal(literal));
            }
            '0' | 'c' | 'e' | 'u' => {
                let literal = self.coded_character(letter)?;
                self.literal(literal);
            }
            '1'..='9' | 'a' | 'b' | 'f' | 'k' | 'n' | 'r' | 't' | 'z' | 'A' | 'B' | 'G' => {
                self.out.extend(['\\', letter])
            }
            'x' if self.eat("{") => {
                let code = u32::from_str_radix(self.until("}")?, 16).ok()?;
                self.literal(char::from_u32(code)?);
            }
            'x' => self.out.push_str(r"\x"),
            _ if letter.is_ascii_alphabetic() => return None,
            _ => self.literal(letter),
        }
        Some(())
    }

    fn coded_character(&mut self, letter: char) -> Option<char> {
        char::from_u32(match letter {
            '0' => self.number(8, if self.rest.as_str() < "4" { 3 } else { 2 })?,
            'c' => self.rest.next()? as u32 ^ 64,
            'e' => 0x1b,
            _ => match self.number(16, 4)? {
                high @ 0xd800..0xdc00 if self.eat(r"\u") => {
                    0x10000 + ((high & 0x3ff) << 10 | self.number(16, 4)? & 0x3ff)
                }
                code => code,
            },
        })
    }

    fn number(&mut self, radix: u32, most_digits: usize) -> Option<u32> {
        let rest = self.rest.as_str();
        let (digits, after) = rest.split_at(rest.chars().take(most_digits).take_while(|c| c.is_digit(radix)).count());
        self.rest = after.chars();
        u32::from_str_radix(digits, radix).ok()
    }

    /// A class of the given members, or of all other characters if the escape's letter is a capital.
    fn class(&mut self, members: &str, letter: char) {
        let _ = write!(self.out, "[{}{members}]", if letter.is_ascii_uppercase() { "^" } else { "" });
    }

    fn property(&mut self, letter: char) -> Option<()> {
        let name = if self.eat("{") { self.until("}")?.to_string() } else { self.rest.next()?.to_string() };
        let members = match name.as_str() {
            "Lower" | "Upper" | "ASCII" | "Alpha" | "Digit" | "Alnum" | "Punct" | "Graph" | "Print" | "Blank"
            | "Cntrl" | "XDigit" | "Space" => format!("[:{}:]", name.to_lowercase()),
            "javaLetterOrDigit" => r"\p{L}\p{Nd}".to_string(),
            "javaDigit" | "IsDigit" => r"\p{Nd}".to_string(),
            _ => format!(r"\p{{{}}}", name.strip_prefix("java").or(name.strip_prefix("Is")).unwrap_or(&name)),
        };
        self.class(&members, letter);
        Some(())
    }
}
