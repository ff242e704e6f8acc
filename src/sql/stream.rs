//! `STREAM(view)` and the WATERMARK clause.

use std::sync::Arc;

use super::parser::Parser;
use crate::error::{Result, error};
use crate::plan::unresolved::*;

impl Parser<'_> {
    /// `STREAM(view)` or `STREAM view`, with any `WITH (options)`, if that comes next.
    pub fn stream(&mut self) -> Result<Option<Arc<Relation>>> {
        let start = self.peek().start;
        if !self.at("STREAM") || self.ahead(1).is(".") {
            return Ok(None);
        }
        let word = self.next();
        let input = if self.at("(") {
            self.parenthesized(Self::table_or_file)?
        } else if self.at_bare_alias() {
            self.table()?
        } else {
            let name = Name::Parts(vec![word.text.to_owned()]);
            return Ok(Some(Arc::new(Relation::Table { name, span: word.span() })));
        };
        let options = if self.at("WITH (") { self.after("WITH", Self::properties)? } else { None };
        Ok(Some(Arc::new(Relation::Stream { input, options: options.unwrap_or_default(), span: self.since(start) })))
    }

    /// `input` under any `WATERMARK column DELAY OF interval`. An expression with an alias adds its column.
    pub fn watermark(&mut self, mut input: Arc<Relation>) -> Result<Arc<Relation>> {
        // Otherwise the word is an alias.
        let is_clause = || {
            let mut offsets = (2..).take_while(|&offset| !self.ahead(offset).is_any(&["", "WATERMARK", ";"]));
            offsets.any(|offset| self.ahead(offset).is("DELAY") && self.ahead(offset + 1).is("OF"))
        };
        if !(self.at("WATERMARK") && is_clause()) {
            return Ok(input);
        }
        self.next();
        let mut time = self.expr()?;
        if !self.at("DELAY OF") {
            self.eat("AS");
            let (name, span) = (self.identifier()?, time.span);
            let column = Expr { kind: ExprKind::Alias { expr: Box::new(time), names: vec![name.clone()] }, span };
            input = Arc::new(Relation::WithColumns { input, columns: vec![column], replace: true });
            time = Expr { kind: ExprKind::Name(Name::Parts(vec![name])), span };
        }
        self.expect("DELAY OF")?;
        if !self.at_interval() {
            return Err(
                error!(PARSE_SYNTAX_ERROR, "a delay is an interval such as INTERVAL 10 SECONDS").at(self.peek().span())
            );
        }
        let start = self.peek().start;
        let delay = ExprKind::Literal(self.interval()?);
        self.grow()?;
        Ok(Arc::new(Relation::Watermark { input, time, delay: self.located(start, delay) }))
    }
}
