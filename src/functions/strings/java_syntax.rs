//! Java's syntax of regular expressions, rewritten in that of the Rust engines.

use std::fmt::Write;
use std::str::Chars;

use crate::error::{Error, Result, error};

/// Java's escapes for Unicode blocks, graphemes and named characters.
const LACKING: [&str; 5] = ["p{In", "P{In", "X", "b{g}", "N{"];
const BEFORE_FINAL_LINE_END: &str = r"(?=(?:\r\n|[\n\r\x{85}\x{2028}\x{2029}])?\z)";

pub fn invalid(source: &str) -> Error {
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
pub struct Translation<'a> {
    rest: Chars<'a>,
    pub out: String,
    flags: Flags,
    /// The flags to restore at the end of each open group.
    outer_flags: Vec<Flags>,
    open_classes: usize,
    exact_end_anchor: bool,
    pub has_end_anchor: bool,
    /// `regex` would read a possessive quantifier as two quantifiers.
    pub is_possessive: bool,
}

impl<'a> Translation<'a> {
    pub fn of(source: &'a str, exact_end_anchor: bool) -> Result<Translation<'a>> {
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
