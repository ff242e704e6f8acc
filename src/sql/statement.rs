//! Statements, other than those that define things or list them.

use std::sync::Arc;

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Error, Result, Span, bail};
use crate::plan::unresolved::*;

/// Statements that Spark has and Zeolite lacks.
const UNSUPPORTED: &[&str] = &["DELETE", "UPDATE", "MERGE", "LOAD DATA", "ADD", "LIST", "CALL", "SET ROLE"];

const EXPLAIN_MODES: &[(&str, ExplainMode)] = &[
    ("EXTENDED", ExplainMode::Extended),
    ("FORMATTED", ExplainMode::Simple),
    ("COST", ExplainMode::Cost),
    ("RULES", ExplainMode::Rules),
    ("ANALYZE", ExplainMode::Analyze),
];

const EXPLAIN_FORMATS: &[(&str, ExplainFormat)] =
    &[("TEXT", ExplainFormat::Text), ("JSON", ExplainFormat::Json), ("HTML", ExplainFormat::Html)];

type Rule<'a> = fn(&mut Parser<'a>) -> Result<Statement>;

impl<'a> Parser<'a> {
    pub fn statement(&mut self) -> Result<Statement> {
        let rules: &[(&str, Rule<'a>)] = &[
            ("CREATE", Self::create),
            ("ALTER", Self::alter),
            ("DROP", Self::drop),
            ("COMMENT ON TABLE", Self::comment_on),
            ("TRUNCATE TABLE", Self::truncate),
            ("EXPLAIN", Self::explain),
            ("SUMMARIZE", |parser| parser.query_or_table().map(Statement::Summarize)),
            ("SHOW", |parser| parser.show().map(Statement::Show)),
            ("DESCRIBE", |parser| parser.describe().map(Statement::Describe)),
            ("DESC", |parser| parser.describe().map(Statement::Describe)),
            ("USE", Self::use_database),
            ("DECLARE", Self::declare),
            ("EXECUTE IMMEDIATE", Self::execute_immediate),
            ("SET", Self::set),
            ("RESET", |parser| {
                Ok(Statement::Setting(Setting::Reset(parser.rest_of_statement().map(without_backticks))))
            }),
            ("COPY", Self::copy),
            ("CACHE", Self::cache),
            ("UNCACHE TABLE", Self::uncache),
            ("CLEAR CACHE", |_| Ok(Statement::Uncache { target: None, if_exists: false })),
            ("REFRESH", Self::refresh),
            ("ANALYZE", Self::analyze),
            ("MSCK REPAIR", Self::refresh),
            ("REPAIR", Self::refresh),
        ];
        self.refuse(UNSUPPORTED)?;
        if self.at("BEGIN") {
            return Err(Error::unsupported("SQL scripting with BEGIN … END").at(self.peek().span()));
        }
        match self.choose(rules) {
            Some(rule) => rule(self),
            None if self.at_insert() => self.insert(),
            None if self.at("(") || self.at_query(0) || self.at("SELECT") => self.query().map(Statement::Query),
            None => Err(self.expected("a statement")),
        }
    }

    pub fn target(&mut self) -> Result<Target> {
        let start = self.peek().start;
        Ok(Target { name: self.name()?, span: self.since(start) })
    }

    /// A query, or a table or a file that stands for all its rows.
    pub fn query_or_table(&mut self) -> Result<Arc<Relation>> {
        if self.at("(") || self.at_query(0) { self.query() } else { self.table_or_file() }
    }

    fn explain(&mut self) -> Result<Statement> {
        self.refuse(&["CODEGEN", "LOGICAL", "EXPLAIN"])?;
        let mut mode = self.choose(EXPLAIN_MODES).unwrap_or_default();
        let mut format = ExplainFormat::default();
        if self.at("(") && self.ahead(1).is_name() && !self.at_query(1) {
            self.parenthesized_list(|parser| {
                if parser.eat("FORMAT") {
                    format = parser.choose(EXPLAIN_FORMATS).ok_or_else(|| parser.expected("TEXT, JSON or HTML"))?;
                } else {
                    let expected = "EXTENDED, COST, RULES, ANALYZE or FORMAT";
                    mode = parser.choose(EXPLAIN_MODES).ok_or_else(|| parser.expected(expected))?;
                }
                Ok(())
            })?;
        }
        Ok(Statement::Explain { mode, format, statement: Box::new(self.nested(Self::statement)?) })
    }

    /// Whether INSERT comes next, or after a WITH or FROM clause.
    fn at_insert(&self) -> bool {
        let step = |&offset: &usize| match self.ahead(offset) {
            token if token.kind == Kind::End => None,
            token => Some(if token.is("(") { self.past_parentheses(offset) } else { offset + 1 }),
        };
        let inserts = |offset| self.ahead(offset).is("INSERT") && self.ahead(offset + 1).is_any(&["INTO", "OVERWRITE"]);
        self.at("INSERT") || self.peek().is_any(&["WITH", "FROM"]) && std::iter::successors(Some(0), step).any(inserts)
    }

    fn insert(&mut self) -> Result<Statement> {
        let with = self.with_clause()?;
        if self.eat_any(&["INSERT OVERWRITE LOCAL DIRECTORY", "INSERT OVERWRITE DIRECTORY"]) {
            let mut files = Files { paths: self.optional_string()?.into_iter().collect(), ..Files::default() };
            self.data_source(&mut files)?;
            let path = files.paths.pop().ok_or_else(|| self.expected("the path of a folder"))?;
            let mut options = files.options;
            options.extend(files.format.map(|format| ("format".to_owned(), format)));
            options.push(("mode".to_owned(), "overwrite".to_owned()));
            let (query, partition_by) = (with(self.query()?), Vec::new());
            return Ok(Statement::Copy(Box::new(CopyTo { query, path, is_folder: true, partition_by, options })));
        }
        let from = self.after("FROM", Self::relations)?;
        let mut inserts = Vec::new();
        while inserts.is_empty() || from.is_some() && self.at("INSERT") {
            let overwrite = self.eat("INSERT OVERWRITE");
            if !overwrite {
                self.expect("INSERT INTO")?;
            }
            self.eat("TABLE");
            let (target, partition) = (self.target()?, self.partition()?);
            self.refuse(&["IF NOT EXISTS", "REPLACE WHERE"])?;
            let by_name = self.eat("BY NAME");
            let columns = if !by_name && self.at("(") && !self.at_query(1) { self.identifiers()? } else { Vec::new() };
            let query = match &from {
                Some(from) => self.select(Some(from.clone())).and_then(|query| self.organization(query))?,
                None => self.query()?,
            };
            inserts.push(Insert { target, overwrite, partition, columns, by_name, query: with(query) });
        }
        Ok(Statement::Insert(inserts))
    }

    /// Any `PARTITION (a = 1, b)`.
    pub fn partition(&mut self) -> Result<Partition> {
        let column = |parser: &mut Self| Ok((parser.identifier()?, parser.after("=", Self::value_expr)?));
        Ok(self.after("PARTITION", |parser| parser.parenthesized_list(column))?.unwrap_or_default())
    }

    fn truncate(&mut self) -> Result<Statement> {
        Ok(Statement::Truncate { target: self.target()?, partition: self.partition()? })
    }

    /// `COPY source TO 'path' [(FORMAT csv, PARTITION_BY (a, b), header false)]`.
    fn copy(&mut self) -> Result<Statement> {
        let query = if self.at("(") { self.parenthesized(Self::query)? } else { self.table_or_file()? };
        self.expect("TO")?;
        let path = self.string()?;
        let (mut partition_by, mut options) = (Vec::new(), Vec::new());
        if self.at("(") {
            self.parenthesized_list(|parser| {
                if parser.eat("PARTITION_BY") {
                    partition_by = parser.one_or_more(Self::identifier)?;
                } else if parser.ahead(1).is_any(&[",", ")"]) {
                    options.push((parser.identifier()?, "true".to_owned()));
                } else {
                    options.push(parser.property()?);
                }
                Ok(())
            })?;
        }
        Ok(Statement::Copy(Box::new(CopyTo { query, path, is_folder: false, partition_by, options })))
    }

    fn use_database(&mut self) -> Result<Statement> {
        let has_kind = self.ahead(1).is_name();
        if has_kind && self.eat("CATALOG") {
            return Ok(Statement::Database(self.target()?, DatabaseCommand::UseCatalog));
        }
        if has_kind {
            self.eat_database();
        }
        Ok(Statement::Database(self.target()?, DatabaseCommand::Use))
    }

    pub fn eat_database(&mut self) -> bool {
        self.eat_any(&["DATABASE", "SCHEMA", "NAMESPACE"])
    }

    fn declare(&mut self) -> Result<Statement> {
        let replace = self.eat("OR REPLACE");
        if self.ahead(1).is_name() && !self.ahead(1).is("DEFAULT") {
            self.eat_any(&["VARIABLE", "VAR"]);
        }
        let targets = self.list(Self::target)?;
        let typed = !(self.at_end() || self.peek().is_any(&["DEFAULT", "="]));
        let ty = typed.then(|| self.data_type()).transpose()?;
        let default = self.eat_any(&["DEFAULT", "="]).then(|| self.expression_text()).transpose()?;
        if ty.is_none() && default.is_none() {
            return Err(self.expected("a type or a default value"));
        }
        Ok(Statement::Variable(VariableCommand::Declare { targets, ty, default, replace }))
    }

    pub fn expression_text(&mut self) -> Result<String> {
        self.with_text(Self::expr).map(|(_, text)| text)
    }

    fn execute_immediate(&mut self) -> Result<Statement> {
        let sql = self.expr()?;
        let into = self.after("INTO", |parser| parser.list(Self::target))?.unwrap_or_default();
        let using = self.after("USING", |parser| {
            let enclosed =
                parser.at("(") && !parser.at_query(1) && parser.ahead(parser.past_parentheses(0)).is_any(&["", ";"]);
            if enclosed { parser.parenthesized_list(Self::named_expr) } else { parser.list(Self::named_expr) }
        })?;
        Ok(Statement::ExecuteImmediate { sql, into, using: using.unwrap_or_default() })
    }

    fn set(&mut self) -> Result<Statement> {
        if self.eat("TIME ZONE") {
            let zone = if self.eat("LOCAL") { None } else { Some(self.expr()?) };
            return Ok(Statement::Setting(Setting::TimeZone(zone)));
        }
        let announces = self.ahead(1).is_name() || self.ahead(1).is("(");
        if announces && self.eat_any(&["VARIABLE", "VAR"]) {
            return self.assignments().map(Statement::Variable);
        }
        if announces && self.eat("CATALOG") {
            return Ok(Statement::Database(self.target()?, DatabaseCommand::UseCatalog));
        }
        let span = self.peek().span();
        Ok(Statement::Setting(match self.rest_of_statement() {
            None => Setting::List { verbose: false },
            Some("-v") => Setting::List { verbose: true },
            Some(text) => setting(text).map_err(|error| error.at(span))?,
        }))
    }

    fn assignments(&mut self) -> Result<VariableCommand> {
        if self.at("(") {
            let targets = self.parenthesized_list(Self::target)?;
            self.expect("=")?;
            return Ok(VariableCommand::AssignRow { targets, query: self.parenthesized(Self::query)? });
        }
        let assignment = |parser: &mut Self| {
            let target = parser.target()?;
            parser.expect("=")?;
            let is_default = parser.ahead(1).is_any(&["", ",", ";"]) && parser.eat("DEFAULT");
            Ok((target, if is_default { None } else { Some(parser.expr()?) }))
        };
        self.list(assignment).map(VariableCommand::Assign)
    }

    /// Passes all that is left, and gives it as it was written.
    fn rest_of_statement(&mut self) -> Option<&'a str> {
        let start = self.peek().start;
        while !self.at_end() {
            self.next();
        }
        let Span { start, end } = self.since(start);
        (end > start).then(|| &self.sql()[start..end])
    }

    fn cache(&mut self) -> Result<Statement> {
        self.eat("LAZY");
        self.expect("TABLE")?;
        let target = self.target()?;
        self.after("OPTIONS", Self::properties)?;
        let query = (self.eat("AS") || !self.at_end()).then(|| self.view_query().map(Box::new)).transpose()?;
        Ok(Statement::Cache { target, query })
    }

    fn uncache(&mut self) -> Result<Statement> {
        let if_exists = self.eat("IF EXISTS");
        Ok(Statement::Uncache { target: Some(self.target()?), if_exists })
    }

    fn refresh(&mut self) -> Result<Statement> {
        if self.eat("TABLE") {
            return self.target().map(|target| Statement::Refresh(Some(target)));
        }
        self.rest_of_statement().map(|_| Statement::Refresh(None)).ok_or_else(|| self.expected("TABLE or a path"))
    }

    fn analyze(&mut self) -> Result<Statement> {
        let table = self.after("TABLE", Self::target)?;
        if table.is_none() {
            self.expect("TABLES")?;
            self.in_database()?;
        }
        self.partition()?;
        self.expect("COMPUTE STATISTICS")?;
        self.eat_any(&["NOSCAN", "FOR ALL COLUMNS"]);
        self.after("FOR COLUMNS", |parser| parser.list(Self::identifier))?;
        Ok(Statement::Refresh(table))
    }
}

/// `key` or `key = value`.
fn setting(text: &str) -> Result<Setting> {
    let (key, value) = text.split_once('=').map_or((text, None), |(key, value)| (key.trim(), Some(value.trim())));
    if key.is_empty() || !key.starts_with('`') && key.contains(char::is_whitespace) {
        bail!(INVALID_SET_SYNTAX, "write SET, SET key or SET key = value, with backticks around a key that has spaces");
    }
    Ok(match value {
        Some(value) => Setting::Set { key: without_backticks(key), value: without_backticks(value) },
        None => Setting::Get(without_backticks(key)),
    })
}

fn without_backticks(text: &str) -> String {
    text.strip_prefix('`').and_then(|text| text.strip_suffix('`')).unwrap_or(text).to_owned()
}
