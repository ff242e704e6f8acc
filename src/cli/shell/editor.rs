//! What the line editor asks about the text being typed: its colours, its completions, and whether it is finished.

use std::borrow::Cow;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use super::{commands, completion, margin};
use crate::cli::script;
use crate::{Lexeme, Session};

pub const KEYWORDS: &str = "AGGREGATE ALL ALTER ANALYZE AND ANTI AS ASC BETWEEN BIGINT BINARY BOOLEAN BY CACHE CASE CAST \
    CLUSTER COLUMNS COMMENT COPY COST CREATE CROSS CUBE CURRENT DATABASE DATABASES DATE DECIMAL DECLARE DEFAULT DESC \
    DESCRIBE DISTINCT DISTRIBUTE DOUBLE DROP ELSE END ESCAPE EXCEPT EXECUTE EXISTS EXPLAIN EXTEND EXTENDED FALSE FILTER \
    FLOAT FOLLOWING FOR FORMAT FROM FULL FUNCTION FUNCTIONS GROUP GROUPING HAVING IF IGNORE ILIKE IMMEDIATE IN INNER \
    INSERT INT INTERSECT INTERVAL INTO IS JOIN LATERAL LEFT LIKE LIMIT LOCATION NATURAL NOT NULL NULLS OFFSET ON OPTIONS \
    OR ORDER OUTER OVER OVERWRITE PARTITION PARTITIONED PIVOT PRECEDING QUALIFY RANGE RECURSIVE RENAME REPLACE RESET \
    RETURN RETURNS RIGHT RLIKE ROLLUP ROW ROWS RULES SELECT SEMI SET SETS SHOW SMALLINT SORT STRING SUMMARIZE TABLE \
    TABLES TABLESAMPLE TEMP TEMPORARY THEN TIME TIMESTAMP TINYINT TO TRUE TRUNCATE UNBOUNDED UNCACHE UNION UNPIVOT USE \
    USING VALUES VARIABLE VIEW VIEWS WHEN WHERE WINDOW WITH WITHIN ZONE";

const KEYWORD_COLOR: &str = "1;34";
const FUNCTION_COLOR: &str = "36";
const NUMBER_COLOR: &str = "35";
const STRING_COLOR: &str = "32";
const COMMENT_COLOR: &str = "2";

pub struct Assistant {
    session: Session,
    color: bool,
    paths: FilenameCompleter,
}

impl Assistant {
    pub fn new(session: Session, color: bool) -> Assistant {
        Assistant { session, color, paths: FilenameCompleter::new() }
    }
}

/// Whether the first words of a statement are these, in any case.
pub fn starts_with_words(sql: &str, words: &[&str]) -> bool {
    let mut found = sql.split_whitespace();
    words.iter().all(|word| found.next().is_some_and(|found| found.eq_ignore_ascii_case(word)))
}

impl Helper for Assistant {}

impl Hinter for Assistant {
    type Hint = String;
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let is_finished = script::is_finished(context.input());
        Ok(if is_finished { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let in_string = Lexeme::scan(&line[..cursor])
            .last()
            .is_some_and(|(kind, range)| kind == Lexeme::String && range.end == cursor);
        if in_string || [".read ", ".output "].iter().any(|command| line[..cursor].starts_with(command)) {
            return self.paths.complete_path(line, cursor);
        }
        let (start, words) = completion::complete(&self.session, line, cursor);
        Ok((start, words.into_iter().map(|word| Pair { display: word.clone(), replacement: word }).collect()))
    }
}

impl Highlighter for Assistant {
    fn highlight<'a>(&self, line: &'a str, _cursor: usize) -> Cow<'a, str> {
        if commands::parse(line).is_some() {
            return line.into();
        }
        let mut colored = String::new();
        let mut paint = |text: &str, color: Option<&str>| match color.filter(|_| self.color && !text.trim().is_empty())
        {
            Some(color) => colored.extend(["\x1b[", color, "m", text, "\x1b[0m"]),
            None => colored.push_str(text),
        };
        let mut done = 0;
        for (kind, range) in Lexeme::scan(line) {
            let text = &line[range.clone()];
            let color = match kind {
                Lexeme::Word if KEYWORDS.split(' ').any(|word| word.eq_ignore_ascii_case(text)) => Some(KEYWORD_COLOR),
                Lexeme::Word => line[range.end..].starts_with('(').then_some(FUNCTION_COLOR),
                Lexeme::Number => Some(NUMBER_COLOR),
                Lexeme::String => Some(STRING_COLOR),
                Lexeme::Symbol => None,
            };
            paint(&margin::drawn(&line[done..range.start]), Some(COMMENT_COLOR));
            paint(text, color);
            done = range.end;
        }
        paint(&margin::drawn(&line[done..]), Some(COMMENT_COLOR));
        colored.into()
    }

    fn highlight_char(&self, _line: &str, _cursor: usize, kind: CmdKind) -> bool {
        self.color && kind != CmdKind::MoveCursor
    }
}
