//! ALTER, COMMENT ON and DROP.

use super::create::SCHEMA_BINDINGS;
use super::parser::Parser;
use crate::error::{Error, Result};
use crate::plan::unresolved::*;

const TABLE_OR_VIEW: &[(&str, ObjectKind)] = &[("TABLE", ObjectKind::Table), ("VIEW", ObjectKind::View)];

const FUNCTIONS: &[(&str, ObjectKind)] = &[
    ("FUNCTION", ObjectKind::Function),
    ("TEMPORARY FUNCTION", ObjectKind::TemporaryFunction),
    ("TEMP FUNCTION", ObjectKind::TemporaryFunction),
];

const UNSUPPORTED_CHANGES: &[&str] = &[
    "RENAME COLUMN",
    "DROP COLUMNS",
    "DROP COLUMN",
    "REPLACE COLUMNS",
    "ADD PARTITION",
    "ADD IF NOT EXISTS PARTITION",
    "ADD CONSTRAINT",
    "DROP CONSTRAINT",
    "PARTITION (",
    "SET SERDEPROPERTIES",
    "SET SERDE",
    "SET LOCATION",
    "SET FILEFORMAT",
    "CLUSTER BY",
    "DEFAULT COLLATION",
];

impl Parser<'_> {
    pub fn drop(&mut self) -> Result<Statement> {
        if self.eat_database() {
            let if_exists = self.eat("IF EXISTS");
            let target = self.target()?;
            let cascade = self.choose(&[("CASCADE", true), ("RESTRICT", false)]).unwrap_or(false);
            return Ok(Statement::Database(target, DatabaseCommand::Drop { if_exists, cascade }));
        }
        if self.eat_any(&["TEMPORARY VARIABLE", "TEMPORARY VAR", "TEMP VARIABLE", "TEMP VAR"]) {
            let if_exists = self.eat("IF EXISTS");
            return Ok(Statement::Variable(VariableCommand::Drop { target: self.target()?, if_exists }));
        }
        let kind = self.choose(TABLE_OR_VIEW).or_else(|| self.choose(FUNCTIONS));
        let kind = kind.ok_or_else(|| self.expected("TABLE, VIEW, FUNCTION, DATABASE or TEMPORARY VARIABLE"))?;
        let if_exists = self.eat("IF EXISTS");
        let target = self.target()?;
        if kind == ObjectKind::Table {
            self.eat("PURGE");
        }
        Ok(Statement::Drop { kind, target, if_exists })
    }

    pub fn comment_on(&mut self) -> Result<Statement> {
        let target = self.target()?;
        self.expect("IS")?;
        let comment = if self.eat("NULL") { None } else { Some(self.string()?) };
        Ok(Statement::Alter { kind: ObjectKind::Table, target, change: Change::SetComment(comment) })
    }

    pub fn alter(&mut self) -> Result<Statement> {
        if self.eat_database() {
            let target = self.target()?;
            self.refuse(&["SET LOCATION"])?;
            if !self.eat("SET PROPERTIES") {
                self.expect("SET DBPROPERTIES")?;
            }
            return Ok(Statement::Database(target, DatabaseCommand::SetProperties(self.properties()?)));
        }
        let kind = self.choose(TABLE_OR_VIEW).ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let target = self.target()?;
        let change = if self.eat("RENAME TO") {
            Change::Rename(self.target()?)
        } else if self.eat("SET TBLPROPERTIES") {
            Change::SetProperties(self.properties()?)
        } else if self.eat("UNSET TBLPROPERTIES") {
            self.eat("IF EXISTS");
            Change::UnsetProperties(self.parenthesized_list(Self::property_key)?)
        } else if kind == ObjectKind::Table && self.eat("RECOVER PARTITIONS") {
            return Ok(Statement::Refresh(Some(target)));
        } else if kind == ObjectKind::Table {
            self.table_change()?
        } else if let Some(binding) = self.choose(SCHEMA_BINDINGS) {
            Change::Binding(binding)
        } else {
            self.eat("AS");
            Change::Query(self.view_query()?)
        };
        Ok(Statement::Alter { kind, target, change })
    }

    fn table_change(&mut self) -> Result<Change> {
        self.refuse(UNSUPPORTED_CHANGES)?;
        let change = if self.eat_any(&["ADD COLUMNS", "ADD COLUMN"]) {
            let columns = |parser: &mut Self| {
                parser.list(|parser| {
                    let column = parser.column_definition()?;
                    parser.refuse(&["FIRST", "AFTER"]).map(|()| column)
                })
            };
            Change::AddColumns(if self.at("(") { self.parenthesized(columns)? } else { columns(self)? })
        } else if self.eat_any(&["ALTER COLUMN", "ALTER", "CHANGE COLUMN", "CHANGE"]) {
            let name = self.identifier()?;
            Change::Column { change: self.column_change(&name)?, name }
        } else if self.at("DROP PARTITION") || self.at("DROP IF EXISTS PARTITION") {
            self.eat_any(&["DROP IF EXISTS", "DROP"]);
            Change::DropPartitions(self.list(|parser| match parser.at("PARTITION") {
                true => parser.partition(),
                false => Err(parser.expected("`PARTITION`")),
            })?)
        } else {
            return Err(self.expected("a change, such as RENAME TO or ADD COLUMNS"));
        };
        self.refuse(&["FIRST", "AFTER"])?;
        Ok(change)
    }

    fn column_change(&mut self, name: &str) -> Result<ColumnChange> {
        self.refuse(&["FIRST", "AFTER", "SET NOT NULL"])?;
        let mut change = ColumnChange::default();
        if self.eat("TYPE") {
            change.ty = Some(self.data_type()?);
        } else if self.eat("COMMENT") {
            change.comment = Some(self.string()?);
        } else if self.eat("SET DEFAULT") {
            change.default = Some(Some(self.expression_text()?));
        } else if self.eat("DROP DEFAULT") {
            change.default = Some(None);
        } else if self.eat("DROP NOT NULL") {
            change.drop_not_null = true;
        } else {
            // Hive's form repeats the whole definition.
            let span = self.peek().span();
            let column = self.column_definition()?;
            if !column.name.eq_ignore_ascii_case(name) {
                return Err(Error::unsupported("renaming a column").at(span));
            }
            (change.ty, change.comment) = (Some(column.ty), column.comment);
        }
        Ok(change)
    }
}
