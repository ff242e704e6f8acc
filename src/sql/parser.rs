//! A cursor over tokens, with the small steps that every part of the grammar is made of.

use std::collections::HashMap;
use std::mem;

use super::lexer::{self, Kind, Token};
use crate::error::{Error, Result, Span, bail, error};
use crate::plan::unresolved::{Expr, ExprKind, MAX_DEPTH, Name, Parameter, too_deep};
use crate::runtime::check_cancelled;
use crate::types::Scalar;

/// Words that are never a table's alias without backticks.
const JOIN_WORDS: &[&str] = &[
    "ANTI",
    "CROSS",
    "EXCEPT",
    "FULL",
    "INNER",
    "INTERSECT",
    "JOIN",
    "LATERAL",
    "LEFT",
    "MINUS",
    "NATURAL",
    "ON",
    "RIGHT",
    "SEMI",
    "UNION",
    "USING",
];

/// Spark reserves no word, so these are an alias only where no clause could start.
const CLAUSE_WORDS: &[&str] = &[
    "AS",
    "CLUSTER",
    "DISTRIBUTE",
    "FOR",
    "FROM",
    "GROUP",
    "HAVING",
    "INSERT",
    "INTO",
    "LIMIT",
    "OFFSET",
    "ORDER",
    "PIVOT",
    "QUALIFY",
    "SELECT",
    "SORT",
    "TABLESAMPLE",
    "UNPIVOT",
    "WHERE",
    "WINDOW",
];

/// A short statement is always read, so that no timeout can keep `SET` from lifting it.
const UNINTERRUPTED_TOKENS: usize = 1000;

pub struct Parser<'a> {
    sql: &'a str,
    tokens: Vec<Token<'a>>,
    /// For each `(`, the position of its `)`, so that looking past it takes no search.
    closers: Vec<usize>,
    position: usize,
    /// How many levels enclose the cursor, and how high the tallest tree read at this level is.
    depth: usize,
    height: usize,
    /// The parameter markers that have been read.
    pub(super) markers: Vec<Parameter>,
    pub(super) values: Option<&'a HashMap<Parameter, Scalar>>,
}

impl<'a> Parser<'a> {
    /// Reads all of `sql[within]` with `rule`.
    pub fn run<T>(sql: &'a str, within: Span, rule: impl FnOnce(&mut Parser<'a>) -> Result<T>) -> Result<T> {
        let mut tokens = Vec::new();
        for run in lexer::tokenize(sql, within) {
            if run.last().is_none_or(|token| token.kind != Kind::End) {
                check_cancelled()?;
            }
            tokens.extend(run);
        }
        lexer::check_closed(&tokens)?;
        let mut closers = vec![tokens.len() - 1; tokens.len()];
        let mut open = Vec::new();
        for (position, token) in tokens.iter().enumerate() {
            match token.text {
                "(" => open.push(position),
                ")" => open.pop().into_iter().for_each(|opener| closers[opener] = position),
                _ => {}
            }
        }
        let mut parser =
            Parser { sql, tokens, closers, position: 0, depth: 0, height: 0, markers: Vec::new(), values: None };
        let result = rule(&mut parser)?;
        while parser.eat(";") {}
        if parser.peek().kind != Kind::End {
            return Err(parser.expected("the end of the statement"));
        }
        Ok(result)
    }

    pub fn sql(&self) -> &'a str {
        self.sql
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn ahead(&self, offset: usize) -> Token<'a> {
        self.tokens[(self.position + offset).min(self.tokens.len() - 1)]
    }

    /// The offset of the token that follows the parentheses which open at `offset`.
    pub fn past_parentheses(&self, offset: usize) -> usize {
        self.closers[self.position + offset] + 1 - self.position
    }

    pub fn next(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token.kind != Kind::End);
        token
    }

    pub fn at_end(&self) -> bool {
        self.peek().kind == Kind::End || self.at(";")
    }

    /// Whether the next tokens are `phrase`: keywords and symbols, separated by spaces.
    pub fn at(&self, phrase: &str) -> bool {
        let first = self.peek().text.bytes().next();
        first.is_some_and(|first| first.eq_ignore_ascii_case(&phrase.as_bytes()[0]))
            && phrase.split(' ').enumerate().all(|(offset, part)| self.ahead(offset).is(part))
    }

    pub fn eat(&mut self, phrase: &str) -> bool {
        let found = self.at(phrase);
        if found {
            self.position += phrase.split(' ').count();
        }
        found
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    /// Takes the first of these phrases that comes next, and gives the value beside it.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, value)| value.clone())
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        phrase
            .split(' ')
            .try_for_each(|part| if self.eat(part) { Ok(()) } else { Err(self.expected(&format!("`{part}`"))) })
    }

    pub fn expected(&self, what: &str) -> Error {
        let token = self.peek();
        if token.kind == Kind::End {
            let last = self.tokens[self.position.saturating_sub(1)].span();
            return error!(PARSE_SYNTAX_ERROR, "expected {what}, but the statement ends here").at(last);
        }
        let shown: String = token.text.chars().take(40).collect();
        error!(PARSE_SYNTAX_ERROR, "expected {what}, found `{shown}`").at(token.span())
    }

    /// Fails if one of these phrases, which Spark has and Zeolite lacks, comes next.
    pub fn refuse(&self, phrases: &[&str]) -> Result<()> {
        match phrases.iter().find(|phrase| self.at(phrase)) {
            Some(phrase) => Err(Error::unsupported(phrase.trim_end_matches(" (")).at(self.peek().span())),
            None => Ok(()),
        }
    }

    /// From `start` to the end of the last token read.
    pub fn since(&self, start: usize) -> Span {
        Span { start, end: self.tokens[self.position.saturating_sub(1)].span().end.max(start) }
    }

    pub fn located(&self, start: usize, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    /// Reads with `rule`, and also gives the text that it read.
    pub fn with_text<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = self.peek().start;
        let value = rule(self)?;
        Ok((value, self.sql[start..self.since(start).end].to_owned()))
    }

    /// Reads with `rule` if `phrase` comes next.
    pub fn after<T>(&mut self, phrase: &str, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(phrase).then(|| rule(self)).transpose()
    }

    /// One or more items, separated by commas.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn parenthesized<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let value = rule(self)?;
        self.expect(")")?;
        Ok(value)
    }

    pub fn parenthesized_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.parenthesized(|parser| parser.list(item))
    }

    /// Like `parenthesized_list`, but `()` is allowed.
    pub fn parenthesized_items<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("( )") { Ok(Vec::new()) } else { self.parenthesized_list(item) }
    }

    /// Reads one level further down the tree. Every recursion of the grammar passes through here.
    pub fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let siblings = mem::take(&mut self.height);
        self.grow()?;
        self.height = 0;
        self.depth += 1;
        let value = rule(self)?;
        self.depth -= 1;
        self.height = siblings.max(self.height + 1);
        Ok(value)
    }

    /// Counts a node that a loop puts on top of what was read at this level, as in `a + b + c`.
    pub fn grow(&mut self) -> Result<()> {
        if self.position > UNINTERRUPTED_TOKENS {
            check_cancelled()?;
        }
        self.height += 1;
        if self.depth + self.height > MAX_DEPTH { Err(too_deep().at(self.peek().span())) } else { Ok(()) }
    }

    /// One part of a name, or several if it is `IDENTIFIER('a.b')`.
    fn name_parts(&mut self) -> Result<Vec<String>> {
        if self.at_literal_identifier() {
            self.next();
            let span = self.ahead(1).span();
            return super::parse_name(&self.parenthesized(Self::string)?).map_err(|error| error.moved_to(span));
        }
        let token = self.peek();
        let part = match token.kind {
            Kind::Word => token.text.to_owned(),
            Kind::Quoted => token.text[1..token.text.len() - 1].replace("``", "`"),
            _ => return Err(self.expected("a name")),
        };
        self.next();
        Ok(vec![part])
    }

    fn at_literal_identifier(&self) -> bool {
        let ends = || std::iter::successors(self.past_string(2), |&offset| self.past_string(offset));
        self.at("IDENTIFIER (") && ends().last().is_some_and(|end| self.ahead(end).is(")"))
    }

    pub fn identifier(&mut self) -> Result<String> {
        let mut parts = self.name_parts()?;
        if parts.len() > 1 {
            bail!(IDENTIFIER_TOO_MANY_NAME_PARTS, "`{}` must be a name of one part", parts.join("."));
        }
        Ok(parts.remove(0))
    }

    pub fn identifiers(&mut self) -> Result<Vec<String>> {
        self.parenthesized_list(Self::identifier)
    }

    /// `a.b.c`, stopping before any `.*`.
    pub fn qualified_name(&mut self) -> Result<Vec<String>> {
        let mut parts = self.name_parts()?;
        while self.at(".") && !self.ahead(1).is("*") {
            self.next();
            parts.extend(self.name_parts()?);
        }
        Ok(parts)
    }

    /// A qualified name, or `IDENTIFIER(constant)`.
    pub fn name(&mut self) -> Result<Name> {
        if self.at("IDENTIFIER (") && !self.at_literal_identifier() {
            self.next();
            return Ok(Name::Computed(Box::new(self.parenthesized(Self::expr)?)));
        }
        self.qualified_name().map(Name::Parts)
    }

    /// Whether the next token is an alias that no `AS` announces.
    pub fn at_bare_alias(&self) -> bool {
        let token = self.peek();
        let starts_clause = token.is_any(JOIN_WORDS) || token.is_any(CLAUSE_WORDS);
        token.is_name()
            && (!starts_clause || self.ahead(1).is_any(&[",", ")", "FROM"]) && !token.is_any(&["AS", "UNION"]))
    }

    /// `[AS] name [(columns)]`.
    pub fn table_alias(&mut self) -> Result<Option<(String, Vec<String>)>> {
        // In `AS (a, b)` Spark takes AS itself for the name.
        if self.at("AS (") && !self.at_query(2) {
            return Ok(Some((self.identifier()?, self.identifiers()?)));
        }
        let announced = self.eat("AS");
        if self.peek().is_any(JOIN_WORDS) || !(announced || self.at_bare_alias()) {
            return if announced { Err(self.expected("an alias")) } else { Ok(None) };
        }
        let name = self.identifier()?;
        let has_columns = self.at("(") && !self.at_query(1);
        Ok(Some((name, if has_columns { self.identifiers()? } else { Vec::new() })))
    }
}
