//! Paths into a VARIANT.

use super::super::json::MAX_DEPTH;
use super::Node;

pub enum Step {
    Key(String),
    Index(usize),
}

/// Reads `$` followed by `.key`, `['key']`, `["key"]` or `[1]`.
pub fn parse(text: &str) -> Option<Vec<Step>> {
    let (mut rest, mut steps) = (text.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && steps.len() < MAX_DEPTH {
        let (step, after) = match rest.as_bytes() {
            [b'.', ..] => {
                let (key, after) = rest[1..].split_at(rest[1..].find(['.', '[']).unwrap_or(rest.len() - 1));
                ((!key.is_empty()).then(|| Step::Key(key.to_string()))?, after)
            }
            &[b'[', quote @ (b'\'' | b'"'), ..] => {
                let (key, after) = rest[2..].split_once(char::from(quote))?;
                (Step::Key(key.to_string()), after.strip_prefix(']')?)
            }
            [b'[', b'0'..=b'9', ..] => {
                let (index, after) = rest[1..].split_once(']')?;
                (Step::Index(index.parse::<i32>().ok()? as usize), after)
            }
            _ => return None,
        };
        steps.push(step);
        rest = after;
    }
    rest.is_empty().then_some(steps)
}

pub fn follow<'a>(root: Node<'a>, steps: &[Step]) -> Option<Node<'a>> {
    steps.iter().try_fold(root, |node, step| match (node, step) {
        (Node::Object(entries), Step::Key(key)) => entries.get(key),
        (Node::Array(mut elements), &Step::Index(index)) => elements.nth(index),
        _ => None,
    })
}
