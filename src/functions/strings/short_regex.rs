//! A quick first attempt at a regular expression. It backtracks over whole runs of a class, which on short texts finds
//! a match and its groups several times faster than `regex` does. It gives up, and leaves the text to `regex`, after a
//! number of steps in proportion to the text, or where it would have to count characters outside ASCII.

use memchr::memmem::Finder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

use super::character_class::CharacterClass;

const MOST_STEPS: usize = 2048;
const MOST_INSTRUCTIONS: usize = 128;

/// A shorter opening, such as a lone slash, tends to occur several times in each text.
const RARE_LITERAL_BYTES: usize = 3;

/// The start and the end of a group that took no part in a match.
pub const UNSET: u32 = u32::MAX;

pub struct GaveUp;

struct ByteSet([bool; 256]);

enum Instruction {
    Literal(Box<[u8]>),
    Run(Box<Run>),
    /// Tries the first place, and then the second.
    Split(usize, usize),
    Jump(usize),
    Save(usize),
    Look(Look),
    Match,
}

/// Repeated characters of a class.
struct Run {
    class: CharacterClass,
    least: usize,
    most: usize,
    is_greedy: bool,
    /// The bytes with which the rest of the pattern can start.
    followers: ByteSet,
}

pub struct ShortRegex {
    program: Vec<Instruction>,
    start: Start,
}

/// Where a match can start.
enum Start {
    Anchored,
    Literal(Box<Finder<'static>>),
    Bytes(Box<ByteSet>),
}

impl ShortRegex {
    /// `None` for a pattern that is too large, or has what this cannot match.
    pub fn new(syntax: &Hir) -> Option<ShortRegex> {
        let mut regex = ShortRegex { program: Vec::new(), start: Start::Anchored };
        regex.compile(syntax)?;
        regex.program.push(Instruction::Match);
        for place in 0..regex.program.len() {
            let followers = regex.first_bytes(place + 1);
            if let Instruction::Run(run) = &mut regex.program[place] {
                run.followers = followers;
            }
        }
        regex.start = match regex.opening() {
            Instruction::Look(Look::Start) => Start::Anchored,
            Instruction::Literal(literal) => Start::Literal(Box::new(Finder::new(literal).into_owned())),
            _ => Start::Bytes(Box::new(regex.first_bytes(0))),
        };
        Some(regex)
    }

    /// Whether few places need to be tried, so that this beats an automaton even where only a yes or no is needed.
    pub fn is_selective(&self) -> bool {
        match &self.start {
            Start::Anchored => true,
            Start::Literal(literal) => literal.needle().len() >= RARE_LITERAL_BYTES,
            Start::Bytes(_) => false,
        }
    }

    fn opening(&self) -> &Instruction {
        self.program.iter().find(|first| !matches!(first, Instruction::Save(_))).unwrap_or(&Instruction::Match)
    }

    fn emit(&mut self, instruction: Instruction) -> Option<usize> {
        self.program.push(instruction);
        (self.program.len() < MOST_INSTRUCTIONS).then(|| self.program.len() - 1)
    }

    fn compile(&mut self, hir: &Hir) -> Option<()> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(literal) => _ = self.emit(Instruction::Literal(literal.0.clone()))?,
            HirKind::Class(class) => _ = self.emit(Instruction::Run(Box::new(Run::of(class)?)))?,
            HirKind::Look(look @ (Look::Start | Look::End | Look::WordUnicode)) => {
                _ = self.emit(Instruction::Look(*look))?
            }
            HirKind::Look(_) => return None,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.compile(part))?,
            HirKind::Repetition(repetition) => self.repetition(repetition)?,
            HirKind::Capture(group) => {
                let slot = 2 * group.index as usize;
                self.emit(Instruction::Save(slot))?;
                self.compile(&group.sub)?;
                self.emit(Instruction::Save(slot + 1))?;
            }
            HirKind::Alternation(choices) => {
                let ((last, others), mut jumps) = (choices.split_last()?, Vec::new());
                for choice in others {
                    let split = self.emit(Instruction::Match)?;
                    self.compile(choice)?;
                    jumps.push(self.emit(Instruction::Match)?);
                    self.program[split] = Instruction::Split(split + 1, self.program.len());
                }
                self.compile(last)?;
                jumps.into_iter().for_each(|jump| self.program[jump] = Instruction::Jump(self.program.len()));
            }
        }
        Some(())
    }

    fn repetition(&mut self, &Repetition { min, max, greedy, ref sub }: &Repetition) -> Option<()> {
        if let HirKind::Class(class) = sub.kind() {
            let (least, most) = (min as usize, max.unwrap_or(u32::MAX) as usize);
            return self
                .emit(Instruction::Run(Box::new(Run { least, most, is_greedy: greedy, ..Run::of(class)? })))
                .map(drop);
        }
        // Engines differ on loops that can match nothing.
        sub.properties().minimum_len().filter(|&length| length > 0)?;
        (0..min).try_for_each(|_| self.compile(sub))?;
        let mut splits = Vec::new();
        for _ in 0..max.map_or(1, |max| max - min) {
            splits.push(self.emit(Instruction::Match)?);
            self.compile(sub)?;
        }
        if max.is_none() {
            self.emit(Instruction::Jump(splits[0]))?;
        }
        let end = self.program.len();
        for split in splits {
            self.program[split] =
                if greedy { Instruction::Split(split + 1, end) } else { Instruction::Split(end, split + 1) };
        }
        Some(())
    }

    /// At least the bytes with which the program from `place` on can start to match.
    fn first_bytes(&self, place: usize) -> ByteSet {
        let (mut bytes, mut pending, mut visited) = ([false; 256], vec![place], [false; MOST_INSTRUCTIONS + 1]);
        while let Some(place) = pending.pop() {
            match self.program.get(place) {
                _ if std::mem::replace(&mut visited[place], true) => {}
                Some(Instruction::Literal(literal)) => bytes[usize::from(literal[0])] = true,
                Some(Instruction::Run(run)) => {
                    (0..=255).for_each(|byte| bytes[usize::from(byte)] |= run.class.may_start_with(byte));
                    pending.extend((run.least == 0).then_some(place + 1));
                }
                Some(&Instruction::Split(first, second)) => pending.extend([first, second]),
                Some(&Instruction::Jump(target)) => pending.push(target),
                Some(Instruction::Look(Look::End)) => {}
                Some(Instruction::Save(_) | Instruction::Look(_)) => pending.push(place + 1),
                Some(Instruction::Match) | None => bytes = [true; 256],
            }
        }
        // These only continue a character.
        bytes[0x80..0xc0].fill(false);
        ByteSet(bytes)
    }

    /// Looks for the first match at or after `from`, and fills `slots` with the start and the end of the whole
    /// match and of as many groups as there is room for.
    #[inline]
    pub fn find(&self, text: &[u8], mut from: usize, slots: &mut [u32]) -> Result<bool, GaveUp> {
        slots.fill(UNSET);
        let mut attempt = Attempt { program: &self.program, text, slots, steps: MOST_STEPS.min(64 + 8 * text.len()) };
        while from <= text.len() {
            let skipped = match &self.start {
                Start::Anchored => (from == 0).then_some(0),
                Start::Literal(finder) => finder.find(&text[from..]),
                Start::Bytes(first) => {
                    Some(text[from..].iter().take_while(|&&byte| !first.0[usize::from(byte)]).count())
                }
            };
            let Some(start) = skipped.map(|skipped| from + skipped) else { break };
            if attempt.matches(0, start)? {
                attempt.slots[0] = start as u32;
                return Ok(true);
            }
            from = start + 1;
            // What fails from the start of an unbounded run fails from inside it too.
            if let Instruction::Run(run) = self.opening()
                && run.most == u32::MAX as usize
            {
                from += run.length(text, start)?;
            }
        }
        Ok(false)
    }
}

impl Run {
    fn of(class: &Class) -> Option<Run> {
        let Class::Unicode(class) = class else { return None };
        Some(Run {
            class: CharacterClass::new(class),
            least: 1,
            most: 1,
            is_greedy: true,
            followers: ByteSet([true; 256]),
        })
    }

    /// The most bytes from `start` on that the run can take.
    #[inline(always)]
    fn length(&self, text: &[u8], start: usize) -> Result<usize, GaveUp> {
        let (limit, mut end) = (text.len().min(start + self.most), start);
        loop {
            end = self.class.skip_ascii(text, end..limit);
            let Some(width) = self.class.wide_member(&text[end..]).filter(|_| end < limit) else {
                return Ok(end - start);
            };
            // Bytes are counted, not characters.
            if self.least > 1 || self.most < u32::MAX as usize {
                return Err(GaveUp);
            }
            end += width;
        }
    }
}

struct Attempt<'a> {
    program: &'a [Instruction],
    text: &'a [u8],
    slots: &'a mut [u32],
    /// How much work is left, which also bounds the depth of recursion.
    steps: usize,
}

impl Attempt<'_> {
    #[inline(always)]
    fn spend(&mut self, steps: usize) -> Result<(), GaveUp> {
        self.steps.checked_sub(steps).map(|left| self.steps = left).ok_or(GaveUp)
    }

    /// Runs the program from `place` on, at `at`. Without a match, the slots stay as they were.
    fn matches(&mut self, mut place: usize, mut at: usize) -> Result<bool, GaveUp> {
        let (program, text) = (self.program, self.text);
        self.spend(4)?;
        loop {
            match &program[place] {
                Instruction::Literal(literal) => {
                    if text.len() - at < literal.len() || literal.iter().zip(&text[at..]).any(|(a, b)| a != b) {
                        return Ok(false);
                    }
                    at += literal.len();
                }
                Instruction::Run(run) => {
                    let longest = run.length(text, at)?;
                    self.spend(longest)?;
                    if longest != run.least {
                        return self.matches_after(run, place + 1, at + run.least..at + longest + 1);
                    }
                    at += longest;
                }
                &Instruction::Split(first, second) => return Ok(self.matches(first, at)? || self.matches(second, at)?),
                &Instruction::Jump(target) => {
                    place = target;
                    continue;
                }
                &Instruction::Save(slot) if slot >= self.slots.len() => {}
                &Instruction::Save(slot) => {
                    let before = std::mem::replace(&mut self.slots[slot], at as u32);
                    let found = self.matches(place + 1, at)?;
                    if !found {
                        self.slots[slot] = before;
                    }
                    return Ok(found);
                }
                Instruction::Look(look) if holds(*look, text, at)? => {}
                Instruction::Look(_) => return Ok(false),
                Instruction::Match => {
                    self.slots[1] = at as u32;
                    return Ok(true);
                }
            }
            place += 1;
        }
    }

    /// Tries the rest of the program at each of the possible ends of a run.
    #[inline(always)]
    fn matches_after(&mut self, run: &Run, place: usize, mut ends: std::ops::Range<usize>) -> Result<bool, GaveUp> {
        while let Some(end) = if run.is_greedy { ends.next_back() } else { ends.next() } {
            if self.text.get(end).is_none_or(|&next| run.followers.0[usize::from(next)]) && self.matches(place, end)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[inline]
fn holds(look: Look, text: &[u8], at: usize) -> Result<bool, GaveUp> {
    let is_word = |at: usize| match text.get(at) {
        Some(128..) => Err(GaveUp),
        byte => Ok(byte.is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')),
    };
    match look {
        Look::Start => Ok(at == 0),
        Look::End => Ok(at == text.len()),
        _ => Ok(is_word(at.wrapping_sub(1))? != is_word(at)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(random: &mut fastrand::Rng, depth: usize) -> String {
        let piece = |random: &mut fastrand::Rng| {
            let atoms = ["a", "b", "ab", "é", "[ab]", "[^a]", ".", "[ b]", "(?i:A)", "^", "$", r"\b"];
            let atom = match random.usize(..if depth == 0 { 1 } else { 5 }) {
                3 => format!("({})", pattern(random, depth - 1)),
                4 => format!("({}|{})", pattern(random, depth - 1), pattern(random, depth - 1)),
                _ => format!("(?:{})", atoms[random.usize(..atoms.len())]),
            };
            atom + ["", "", "", "*", "+", "?", "*?", "+?", "??", "{2}", "{1,3}"][random.usize(..11)]
        };
        (0..random.usize(1..4)).map(|_| piece(random)).collect()
    }

    #[test]
    fn matches_and_groups_agree_with_the_regex_crate() {
        let (mut random, mut answers) = (fastrand::Rng::with_seed(5), 0);
        for round in 0..1500 {
            let pattern = pattern(&mut random, round % 3);
            let Some(short) = ShortRegex::new(&regex_syntax::parse(&pattern).unwrap()) else { continue };
            let regex = regex::Regex::new(&pattern).unwrap();
            for _ in 0..20 {
                let text: String = (0..random.usize(..12 + round % 5 * 8))
                    .map(|_| ['a', 'b', ' ', 'a', 'é'][random.usize(..4 + round % 2)])
                    .collect();
                let (from, mut slots) =
                    (text.floor_char_boundary(random.usize(..3)), vec![0; 2 * regex.captures_len()]);
                let Ok(found) = short.find(text.as_bytes(), from, &mut slots) else { continue };
                let bounds = |group: Option<regex::Match>| {
                    group.map_or([UNSET; 2], |group| [group.start() as u32, group.end() as u32])
                };
                let expected = regex.captures_at(&text, from).map(|groups| groups.iter().flat_map(bounds).collect());
                assert_eq!(found.then_some(slots), expected, "{pattern} in '{text}' from {from}");
                answers += 1;
            }
        }
        assert!(answers > 15_000, "it gave only {answers} answers");
    }

    #[test]
    fn it_gives_up_instead_of_backtracking_for_long() {
        let regex = ShortRegex::new(&regex_syntax::parse("(a+)+b").unwrap());
        assert!(regex.unwrap().find(&[b'a'; 60], 0, &mut [0; 4]).is_err());
    }
}
