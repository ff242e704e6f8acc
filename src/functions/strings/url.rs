//! URLs, by the rules of `java.net`: nothing is normalized, and illegal characters are errors.

use std::net::{Ipv4Addr, Ipv6Addr};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::java_regex::Groups;
use super::{JavaRegex, Pattern, Slices};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["parse_url"],
        params: "url, partToExtract, key?",
        doc: "One part of a URL: `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `PATH`, `QUERY`, `FILE` (the path and \
              the query) or `REF`. With `QUERY`, `key` picks one value.",
        examples: &[
            ("parse_url('https://example.org:8080/a?q=1', 'HOST')", "example.org"),
            ("parse_url('https://example.org/a?q=1&page=2', 'QUERY', 'page')", "2"),
        ],
        definition: Scalar(|call| parse_url(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_parse_url"],
        params: "url, partToExtract, key?",
        doc: "As `parse_url`, with NULL for a malformed URL.",
        examples: &[("try_parse_url('https://example.org/a b', 'PATH')", "NULL")],
        definition: Scalar(|call| parse_url(call, OnFailure::Null)),
    },
    Function {
        names: &["url_encode"],
        params: "str",
        doc: "Encodes a string as a value in a web form.",
        examples: &[("url_encode('a b&é')", "a+b%26%C3%A9")],
        definition: Scalar(|call| super::rewrite(call, url_encode)),
    },
    Function {
        names: &["url_decode"],
        params: "str",
        doc: "Undoes `url_encode`.",
        examples: &[("url_decode('a+b%26%C3%A9')", "a b&é")],
        definition: Scalar(|call| url_decode(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_url_decode"],
        params: "str",
        doc: "As `url_decode`, with NULL for a malformed escape.",
        examples: &[("try_url_decode('100%')", "NULL")],
        definition: Scalar(|call| url_decode(call, OnFailure::Null)),
    },
];

#[derive(Default)]
struct Url<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    /// The path and the query. An opaque URL, such as `mailto:a@b`, has neither.
    file: Option<&'a str>,
    fragment: Option<&'a str>,
}

fn has_sound_escapes(text: &str) -> bool {
    let is_escape =
        |at: usize| text.as_bytes().get(at + 1..at + 3).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    memchr::memchr_iter(b'%', text.as_bytes()).all(is_escape)
}

fn has_legal_characters(text: &str) -> bool {
    let is_illegal =
        |byte: u8| byte <= b' ' || matches!(byte, b'"' | b'<' | b'>' | b'\\' | b'^' | b'`' | b'{'..=b'}' | 0x7f);
    let is_invisible = |next: char| next.is_control() || next.is_whitespace();
    !text.bytes().fold(false, |found, byte| found | is_illegal(byte))
        && (text.is_ascii() || !text.contains(is_invisible))
}

/// The text before the first `byte`, and the text after it if there is one.
fn cut(text: &str, byte: u8) -> (&str, Option<&str>) {
    memchr::memchr(byte, text.as_bytes()).map_or((text, None), |at| (&text[..at], Some(&text[at + 1..])))
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Url<'a>> {
        let (mut rest, fragment) = cut(text, b'#');
        if !has_legal_characters(text)
            || !has_sound_escapes(text)
            || fragment.is_some_and(|fragment| fragment.contains('#'))
        {
            return None;
        }
        let mut url = Url { fragment, ..Url::default() };
        let scheme_end = rest.bytes().position(|byte| matches!(byte, b':' | b'/' | b'?'));
        if let Some(end) = scheme_end.filter(|&end| rest.as_bytes()[end] == b':') {
            let is_scheme = rest.starts_with(|first: char| first.is_ascii_alphabetic())
                && rest[..end].bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.'));
            (url.scheme, rest) = (Some(is_scheme.then(|| &rest[..end])?), &rest[end + 1..]);
            if !rest.starts_with('/') {
                return (!rest.is_empty()).then_some(url);
            }
        }
        if let Some(after) = rest.strip_prefix("//") {
            let end = after.bytes().position(|byte| byte == b'/' || byte == b'?').unwrap_or(after.len());
            (url.authority, rest) = (Some(&after[..end]).filter(|authority| !authority.is_empty()), &after[end..]);
            if (after.is_empty() && fragment.is_none()) || (has_brackets(&after[..end]) && url.server().is_none()) {
                return None;
            }
        }
        (!has_brackets(cut(rest, b'?').0)).then_some(Url { file: Some(rest), ..url })
    }

    /// The user and the host, if the authority is of the form `[user@]host[:port]`.
    fn server(&self) -> Option<(Option<&'a str>, &'a str)> {
        let (user, address) = match cut(self.authority?, b'@') {
            (user, Some(address)) => (Some(user), address),
            (address, None) => (None, address),
        };
        let host_end = if address.starts_with('[') { address.find(']')? + 1 } else { cut(address, b':').0.len() };
        let (host, port) = address.split_at(host_end);
        let has_sound_port = port.is_empty() || port.strip_prefix(':')?.bytes().all(|byte| byte.is_ascii_digit());
        (has_sound_port && is_host(host)).then_some((user, host))
    }

    fn part(&self, part: Part) -> Option<&'a str> {
        match part {
            Part::Protocol => self.scheme,
            Part::Authority => self.authority,
            Part::UserInfo => self.server()?.0,
            Part::Host => Some(self.server()?.1),
            Part::Path => Some(cut(self.file?, b'?').0),
            Part::Query => cut(self.file?, b'?').1,
            Part::File => self.file,
            Part::Ref => self.fragment,
        }
    }
}

fn has_brackets(text: &str) -> bool {
    memchr::memchr2(b'[', b']', text.as_bytes()).is_some()
}

fn is_host(host: &str) -> bool {
    if let Some(inner) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return cut(inner, b'%').0.parse::<Ipv6Addr>().is_ok();
    }
    let is_label = |label: &[u8]| {
        label.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'-')
            && [label.first(), label.last()].iter().all(|end| end.is_some_and(u8::is_ascii_alphanumeric))
    };
    let mut labels = host.strip_suffix('.').unwrap_or(host).as_bytes().rsplit(|&byte| byte == b'.');
    let ends_in_number = labels.clone().nth(1).is_some()
        && labels.clone().next().is_some_and(|last| last.first().is_some_and(u8::is_ascii_digit));
    if ends_in_number { host.parse::<Ipv4Addr>().is_ok() } else { labels.all(is_label) }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Protocol,
    Authority,
    UserInfo,
    Host,
    Path,
    Query,
    File,
    Ref,
}

impl Part {
    fn named(name: &str) -> Option<Part> {
        Some(match name {
            "PROTOCOL" => Part::Protocol,
            "AUTHORITY" => Part::Authority,
            "USERINFO" => Part::UserInfo,
            "HOST" => Part::Host,
            "PATH" => Part::Path,
            "QUERY" => Part::Query,
            "FILE" => Part::File,
            "REF" => Part::Ref,
            _ => return None,
        })
    }
}

/// The key of a value in a query, which Spark takes for a regular expression.
enum Key {
    Word(String),
    Regex(Box<JavaRegex>),
}

impl Key {
    fn new(key: &str) -> Result<Key> {
        if key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-') {
            return Ok(Key::Word(format!("{key}=")));
        }
        Ok(Key::Regex(Box::new(JavaRegex::new(&format!("(&|^){key}=([^&]*)"))?)))
    }

    fn value_in<'a>(&self, query: &'a str, groups: &mut Groups) -> Result<Option<&'a str>> {
        Ok(match self {
            Key::Word(start) => query.split('&').find_map(|pair| pair.strip_prefix(start)),
            Key::Regex(regex) => regex.next_match(query, &mut 0, Some(groups))?.map(|_| groups.text(2, query)),
        })
    }
}

fn parse_url(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let part = Pattern::new(call, 1, |name| Ok(Part::named(name)));
    let key = (call.count() > 2).then(|| Pattern::new(call, 2, Key::new));
    Ok(Kernel::strict(Type::String, move |args| {
        let (mut parts, mut keys, mut groups) =
            (part.reader(args), key.as_ref().map(|key| key.reader(args)), Groups::default());
        Slices::map(args, 0, |row, text| {
            let url = Url::parse(text);
            if url.is_none() && on_failure == OnFailure::Raise {
                bail!(INVALID_URL, "'{text}' is not a valid URL; `try_parse_url` gives NULL");
            }
            let part = parts.at(row)?.filter(|part| keys.is_none() || *part == Part::Query);
            match (url.zip(part).and_then(|(url, part)| url.part(part)), &mut keys) {
                (Some(query), Some(keys)) => keys.at(row)?.value_in(query, &mut groups),
                (found, _) => Ok(found),
            }
        })
    }))
}

fn url_encode(text: &str, out: &mut String) {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'*').remove(b'-').remove(b'.').remove(b'_');
    out.extend(utf8_percent_encode(text, ESCAPED).map(|piece| if piece == "%20" { "+" } else { piece }));
}

fn url_decode(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::String, move |args| {
        let (texts, mut bytes) = (args.strings(0), Vec::new());
        args.write_strings(|row, out| {
            let (text, is_sound) = (texts.at(row), has_sound_escapes(texts.at(row)));
            if !is_sound && on_failure == OnFailure::Raise {
                bail!(CANNOT_DECODE_URL, "'{text}' has a malformed escape; `try_url_decode` gives NULL");
            }
            bytes.clear();
            for word in text.split('+') {
                bytes.extend(percent_decode_str(word).chain([b' ']));
            }
            out.push_str(&String::from_utf8_lossy(&bytes[..bytes.len() - 1]));
            Ok(is_sound)
        })
    });
    Ok(kernel.failing(on_failure))
}
