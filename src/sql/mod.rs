//! SQL text to unresolved plans and statements.
//!
//! `sqlparser` cuts the text into tokens. The grammar is a recursive descent of our own, a file for each part, because
//! Spark's differs from `sqlparser`'s in most clauses: it reserves no words, and has its own literals and precedence.

mod alter;
mod call;
mod create;
mod from;
mod inspect;
mod lexer;
mod literal;
mod marker;
mod operator;
mod parser;
mod pipe;
mod primary;
mod query;
mod script;
mod statement;
mod stream;
mod types;

use std::collections::HashMap;
use std::sync::Arc;

use parser::Parser;
pub use script::{Lexeme, Script};

use crate::error::{Result, Span};
use crate::plan::unresolved::{Expr, Parameter, Relation, Statement};
use crate::types::{Scalar, Type};

/// A statement, and the parameter markers in it. Those that stand where only a literal can take their `values` now.
pub fn parse_statement(sql: &str, values: &HashMap<Parameter, Scalar>) -> Result<(Statement, Vec<Parameter>)> {
    Parser::run(sql, whole(sql), |parser| {
        parser.values = Some(values);
        Ok((parser.statement()?, std::mem::take(&mut parser.markers)))
    })
}

pub fn parse_query(sql: &str) -> Result<Arc<Relation>> {
    Parser::run(sql, whole(sql), Parser::query)
}

/// An expression, which may have an alias.
pub fn parse_expr(sql: &str) -> Result<Expr> {
    Parser::run(sql, whole(sql), Parser::named_expr)
}

/// A type, or a list of columns such as `a INT, b STRING`, which makes a struct.
pub fn parse_type(sql: &str) -> Result<Type> {
    Parser::run(sql, whole(sql), Parser::data_type).or_else(|as_type| {
        let columns = Parser::run(sql, whole(sql), |parser| parser.list(Parser::field));
        let reach = |error: &crate::Error| error.span().map_or(0, |span| span.end);
        match columns {
            Ok(fields) => Ok(Type::Struct(fields.into())),
            Err(as_columns) => Err(if reach(&as_columns) > reach(&as_type) { as_columns } else { as_type }),
        }
    })
}

/// The parts of a name such as ``db.`my table` ``.
pub fn parse_name(sql: &str) -> Result<Vec<String>> {
    Parser::run(sql, whole(sql), Parser::qualified_name)
}

fn whole(sql: &str) -> Span {
    Span { start: 0, end: sql.len() }
}
