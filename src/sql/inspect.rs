//! SHOW and DESCRIBE.

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::Result;
use crate::plan::unresolved::*;

impl Parser<'_> {
    pub fn show(&mut self) -> Result<Show> {
        self.refuse(&["TABLE EXTENDED", "PROCEDURES"])?;
        Ok(if self.eat("CATALOGS") {
            Show::Catalogs
        } else if self.eat_any(&["CURRENT DATABASE", "CURRENT SCHEMA", "CURRENT NAMESPACE"]) {
            Show::CurrentDatabase
        } else if self.eat_any(&["DATABASES", "SCHEMAS", "NAMESPACES"]) {
            Show::Databases { pattern: self.pattern()? }
        } else if let Some(only_views) = self.choose(&[("TABLES", false), ("VIEWS", true)]) {
            Show::Tables { only_views, database: self.in_database()?, pattern: self.pattern()? }
        } else if self.eat_any(&["COLUMNS IN", "COLUMNS FROM"]) {
            Show::Columns { table: self.target()?, database: self.in_database()? }
        } else if self.eat("TBLPROPERTIES") {
            let table = self.target()?;
            Show::Properties { table, key: self.at("(").then(|| self.parenthesized(Self::property_key)).transpose()? }
        } else if self.eat("PARTITIONS") {
            Show::Partitions { table: self.target()?, partition: self.partition()? }
        } else if self.eat("CREATE TABLE") {
            Show::CreateTable(self.target()?)
        } else {
            let kinds = [("USER", (false, true)), ("SYSTEM", (true, false)), ("ALL", (true, true))];
            let (system, user) = self.choose(&kinds).unwrap_or((true, true));
            if !self.eat("FUNCTIONS") {
                return Err(self.expected("TABLES, VIEWS, DATABASES, FUNCTIONS, COLUMNS or CREATE TABLE"));
            }
            Show::Functions { system, user, database: self.in_database()?, pattern: self.pattern()? }
        })
    }

    pub fn in_database(&mut self) -> Result<Option<Target>> {
        self.eat_any(&["IN", "FROM"]).then(|| self.target()).transpose()
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        if !self.eat("LIKE") && self.at_end() {
            return Ok(None);
        }
        if self.peek().is_name() { Ok(self.qualified_name()?.pop()) } else { self.string().map(Some) }
    }

    pub fn describe(&mut self) -> Result<Describe> {
        // Alone, any of these words is the name of a table.
        let announces = !self.ahead(1).is_any(&["", ";", "."]);
        if announces && self.eat("FUNCTION") {
            let extended = self.extended();
            return Ok(Describe::Function { name: self.function_name()?, extended });
        }
        if announces && self.eat_database() {
            let extended = self.extended();
            return Ok(Describe::Database { name: self.target()?, extended });
        }
        if announces && self.eat("QUERY") {
            return self.query().map(Describe::Query);
        }
        if announces {
            self.eat("TABLE");
        }
        let extended = self.extended();
        if self.peek().kind == Kind::String || self.at("(") || announces && self.at_query(0) {
            return self.query_or_table().map(Describe::Query);
        }
        let table = self.target()?;
        self.refuse(&["PARTITION (", "AS JSON"])?;
        let column = (!self.at_end()).then(|| self.qualified_name()).transpose()?;
        Ok(Describe::Table { table, column: column.and_then(|mut parts| parts.pop()), extended })
    }

    fn extended(&mut self) -> bool {
        !self.ahead(1).is_any(&["", ";", "."]) && self.eat_any(&["EXTENDED", "FORMATTED"])
    }

    /// A name, a string, or an operator such as `+`.
    fn function_name(&mut self) -> Result<Target> {
        let span = self.peek().span();
        let name = match self.peek().kind {
            Kind::String => self.string()?,
            Kind::Symbol => self.next().text.to_owned(),
            _ => return self.target(),
        };
        Ok(Target { name: Name::Parts(vec![name]), span })
    }
}
