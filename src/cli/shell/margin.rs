//! The prompt of a statement's later lines. The editor has none, so they start with spaces, over which one is drawn.

use rustyline::{CharSearch, Cmd, ConditionalEventHandler, Event, EventContext, KeyCode, Movement, RepeatCount};

use crate::Lexeme;
use crate::cli::script;

pub const PROMPT: &str = "zeolite> ";
const NEW_LINE: &str = "\n         ";
const NEW_LINE_AS_SHOWN: &str = "\n    ...> ";

/// For Enter, which starts a line with its margin, and Backspace, which removes both.
pub struct Keys;

impl ConditionalEventHandler for Keys {
    fn handle(&self, event: &Event, _: RepeatCount, _: bool, context: &EventContext) -> Option<Cmd> {
        let before = &context.line()[..context.pos()];
        if is_in_quotes(before) {
            None
        } else if event.get(0).is_some_and(|key| key.0 == KeyCode::Enter) {
            (!script::is_finished(context.line())).then(|| Cmd::Insert(1, NEW_LINE.to_owned()))
        } else {
            before.ends_with(NEW_LINE).then_some(Cmd::Kill(Movement::ViCharSearch(1, CharSearch::Backward('\n'))))
        }
    }
}

/// A margin there would become part of a string or a name.
fn is_in_quotes(text: &str) -> bool {
    Lexeme::scan(&format!("{text}\n")).last().is_some_and(|(_, piece)| piece.end > text.len())
}

/// White space and comments, with their prompts.
pub fn drawn(gap: &str) -> String {
    gap.replace(NEW_LINE, NEW_LINE_AS_SHOWN)
}

/// The input as it was typed.
pub fn removed(input: &str) -> String {
    let (mut typed, mut done) = (String::new(), 0);
    for (_, piece) in Lexeme::scan(input) {
        typed += &input[done..piece.start].replace(NEW_LINE, "\n");
        done = piece.end;
        typed += &input[piece];
    }
    typed + &input[done..].replace(NEW_LINE, "\n")
}
