//! Java's regular expressions, run by `regex`, or by `fancy-regex` where they need backtracking.

use std::ops::{Deref, Range};
use std::sync::OnceLock;

use arrow::array::{Array, StringViewArray};
use memchr::memmem::Finder;
use regex_syntax::hir::{Hir, HirKind};

use super::java_syntax::{Translation, invalid};
use super::short_regex::{ShortRegex, UNSET};
use super::sweep::Sweep;
use crate::error::{Error, Result, error};
use crate::runtime::check_cancelled;

const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
/// A batch of texts with more bytes than this can take long to search.
const LONG_TEXT: usize = 256;
const MOST_LITERALS: usize = 6;
const SAMPLED_TEXTS: usize = 16;

pub struct JavaRegex {
    source: String,
    group_count: usize,
    short: Option<ShortRegex>,
    /// Texts that every match contains.
    literals: Vec<Finder<'static>>,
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
    /// The start and the end of each.
    slots: Vec<u32>,
    /// With the pattern that the locations were made for.
    locations: Option<(String, regex::CaptureLocations)>,
}

impl Groups {
    /// The text of a group, which is empty if the group took no part in the match.
    #[inline]
    pub fn text<'a>(&self, group: usize, text: &'a str) -> &'a str {
        text.get(self.slots[2 * group] as usize..self.slots[2 * group + 1] as usize).unwrap_or_default()
    }
}

impl JavaRegex {
    pub fn new(source: &str) -> Result<JavaRegex> {
        let translation = Translation::of(source, false)?;
        let (engine, exact) = (Engine::new(&translation, source)?, translation.has_end_anchor.then(OnceLock::new));
        let (syntax, groups) = match &engine {
            Engine::Plain(regex) => (regex_syntax::parse(&translation.out).ok(), regex.original.captures_len()),
            Engine::Fancy(regex) => (None, regex.captures_len()),
        };
        let short = syntax.as_ref().and_then(ShortRegex::new);
        let literals = syntax.iter().flat_map(required_literals).take(MOST_LITERALS);
        let literals = literals.map(|literal| Finder::new(literal).into_owned()).collect();
        Ok(JavaRegex { source: source.to_string(), group_count: groups - 1, short, literals, engine, exact })
    }

    /// A quick way to rule out most of these texts, if a sample of them shows one.
    pub fn sweep<'a>(&'a self, texts: &'a StringViewArray) -> Option<Sweep<'a>> {
        let step = Some(texts.len() / SAMPLED_TEXTS).filter(|&step| step > 4)?;
        let holders = |literal: &Finder| {
            (0..SAMPLED_TEXTS).filter(|at| literal.find(texts.value(at * step).as_bytes()).is_some()).count()
        };
        let (holders, rarest) = self.literals.iter().map(|it| (holders(it), it)).min_by_key(|&(holders, _)| holders)?;
        (holders * 2 < SAMPLED_TEXTS).then(|| Sweep::new(texts, rarest))
    }

    /// The number of capturing groups, without the whole match.
    pub fn group_count(&self) -> usize {
        self.group_count
    }

    pub fn group_named(&self, name: &str) -> Option<usize> {
        match &self.engine {
            Engine::Plain(regex) => regex.capture_names().position(|other| other == Some(name)),
            Engine::Fancy(regex) => regex.capture_names().position(|other| other == Some(name)),
        }
    }

    #[inline]
    fn exact_for(&self, text: &str) -> Option<&OnceLock<Result<Engine>>> {
        self.exact.as_ref().filter(|_| text.ends_with(LINE_ENDS))
    }

    fn engine(&self, text: &str) -> Result<&Engine> {
        if text.len() > LONG_TEXT || self.may_give_up() {
            check_cancelled()?;
        }
        let Some(exact) = self.exact_for(text) else { return Ok(&self.engine) };
        let compile = || Engine::new(&Translation::of(&self.source, true)?, &self.source);
        exact.get_or_init(compile).as_ref().map_err(Error::clone)
    }

    /// Whether there is a match, if the short engine can tell.
    #[inline]
    fn try_short(&self, text: &str, from: usize, slots: &mut [u32]) -> Option<bool> {
        self.short.as_ref().filter(|_| self.exact_for(text).is_none())?.find(text.as_bytes(), from, slots).ok()
    }

    #[inline]
    pub fn is_match(&self, text: &str) -> Result<bool> {
        if self.short.as_ref().is_some_and(ShortRegex::is_selective)
            && let Some(found) = self.try_short(text, 0, &mut [0; 2])
        {
            return Ok(found);
        }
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
    #[inline]
    pub fn next_match(
        &self,
        text: &str,
        from: &mut usize,
        mut groups: Option<&mut Groups>,
    ) -> Result<Option<Range<usize>>> {
        if *from > text.len() {
            return Ok(None);
        }
        let slots = match &mut groups {
            Some(groups) => {
                groups.slots.resize(2 + 2 * self.group_count, UNSET);
                &mut groups.slots[..]
            }
            None => &mut [UNSET; 2],
        };
        let found = match self.try_short(text, *from, slots) {
            Some(found) => found.then(|| slots[0] as usize..slots[1] as usize),
            None => self.engine(text)?.find(text, *from, groups)?,
        };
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
    fn new(translation: &Translation, source: &str) -> Result<Engine> {
        if !translation.is_possessive
            && let Ok(regex) = regex::Regex::new(&translation.out)
        {
            return Ok(Engine::Plain(PerWorker::new(regex)));
        }
        fancy_regex::Regex::new(&translation.out).map(Engine::Fancy).map_err(|_| invalid(source))
    }

    fn find(&self, text: &str, from: usize, groups: Option<&mut Groups>) -> Result<Option<Range<usize>>> {
        let Some(Groups { slots, locations }) = groups else {
            return match self {
                Engine::Plain(regex) => Ok(regex.find_at(text, from).map(|found| found.range())),
                Engine::Fancy(regex) => {
                    Ok(regex.find_from_pos(text, from).map_err(gave_up)?.map(|found| found.range()))
                }
            };
        };
        slots.clear();
        let mut push = |group: Option<(usize, usize)>| {
            slots.extend(group.map_or([UNSET; 2], |(start, end)| [start as u32, end as u32]))
        };
        match self {
            Engine::Plain(regex) => {
                let regex: &regex::Regex = regex;
                locations.take_if(|(pattern, _)| pattern != regex.as_str());
                let (_, locations) = locations.get_or_insert_with(|| (regex.to_string(), regex.capture_locations()));
                if regex.captures_read_at(locations, text, from).is_some() {
                    (0..locations.len()).for_each(|group| push(locations.get(group)));
                }
            }
            Engine::Fancy(regex) => {
                if let Some(captures) = regex.captures_from_pos(text, from).map_err(gave_up)? {
                    captures.iter().for_each(|group| push(group.map(|group| (group.start(), group.end()))));
                }
            }
        }
        Ok(slots.first_chunk().map(|&[start, end]| start as usize..end as usize))
    }
}

fn required_literals(syntax: &Hir) -> Vec<&[u8]> {
    match syntax.kind() {
        HirKind::Literal(literal) => vec![&literal.0],
        HirKind::Concat(parts) => parts.iter().flat_map(required_literals).collect(),
        HirKind::Capture(group) => required_literals(&group.sub),
        HirKind::Repetition(repetition) if repetition.min > 0 => required_literals(&repetition.sub),
        _ => Vec::new(),
    }
}

fn gave_up(cause: fancy_regex::Error) -> Error {
    error!(INVALID_PARAMETER_VALUE, "the regular expression is too costly to match: {cause}")
}
