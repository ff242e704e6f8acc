//! CREATE of databases, tables, views and functions.

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Error, Result, bail, error};
use crate::plan::unresolved::*;

const LIFETIMES: &[(&str, Lifetime)] = &[
    ("TEMPORARY", Lifetime::Temporary),
    ("TEMP", Lifetime::Temporary),
    ("GLOBAL TEMPORARY", Lifetime::GlobalTemporary),
    ("GLOBAL TEMP", Lifetime::GlobalTemporary),
];

pub const SCHEMA_BINDINGS: &[(&str, SchemaBinding)] = &[
    ("WITH SCHEMA BINDING", SchemaBinding::Binding),
    ("WITH SCHEMA COMPENSATION", SchemaBinding::Compensation),
    ("WITH SCHEMA TYPE EVOLUTION", SchemaBinding::TypeEvolution),
    ("WITH SCHEMA EVOLUTION", SchemaBinding::Evolution),
];

const CONSTRAINTS: &[&str] = &["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE (", "CHECK ("];

impl Parser<'_> {
    pub fn create(&mut self) -> Result<Statement> {
        let replace = self.eat("OR REPLACE");
        if !replace && self.eat_database() {
            return self.create_database();
        }
        let lifetime = self.choose(LIFETIMES).unwrap_or(Lifetime::Lasting);
        if self.eat("VIEW") {
            self.create_view(replace, lifetime)
        } else if lifetime != Lifetime::GlobalTemporary && self.eat("FUNCTION") {
            self.create_function(replace, lifetime == Lifetime::Temporary)
        } else if lifetime == Lifetime::Lasting && self.eat_any(&["TABLE", "EXTERNAL TABLE"]) {
            self.create_table(replace)
        } else if self.at("TABLE") {
            let error = error!(UNSUPPORTED_FEATURE, "a table cannot be temporary: use CREATE TEMPORARY VIEW");
            Err(error.at(self.peek().span()))
        } else {
            Err(self.expected("TABLE, VIEW, FUNCTION or DATABASE"))
        }
    }

    fn if_exists(&mut self, replace: bool) -> Result<IfExists> {
        let span = self.peek().span();
        Ok(match (replace, self.eat("IF NOT EXISTS")) {
            (true, true) => return Err(error!(INVALID_SQL_SYNTAX, "OR REPLACE excludes IF NOT EXISTS").at(span)),
            (true, false) => IfExists::Replace,
            (false, true) => IfExists::Keep,
            (false, false) => IfExists::Fail,
        })
    }

    fn create_database(&mut self) -> Result<Statement> {
        let if_not_exists = self.eat("IF NOT EXISTS");
        let target = self.target()?;
        let (mut comment, mut properties) = (None, Vec::new());
        while !self.at_end() {
            self.refuse(&["LOCATION"])?;
            if self.eat("COMMENT") {
                comment = Some(self.string()?);
            } else if self.eat_any(&["WITH DBPROPERTIES", "WITH PROPERTIES"]) {
                properties = self.properties()?;
            } else {
                break;
            }
        }
        Ok(Statement::Database(target, DatabaseCommand::Create { if_not_exists, comment, properties }))
    }

    fn create_table(&mut self, replace: bool) -> Result<Statement> {
        let if_exists = self.if_exists(replace)?;
        let target = self.target()?;
        let mut table = CreateTable {
            files: Files { span: target.span, ..Files::default() },
            target,
            if_exists,
            like: self.after("LIKE", Self::target)?,
            columns: Vec::new(),
            query: None,
            partition_by: Vec::new(),
            comment: None,
            properties: Vec::new(),
        };
        if table.like.is_none() && self.at("(") && !self.at("( SELECT") {
            table.columns = self.parenthesized_list(Self::column_definition)?;
        }
        while self.table_clause(&mut table)? {}
        if table.like.is_none() && (self.eat("AS") || !self.at_end()) {
            if !table.columns.is_empty() {
                return Err(self.expected("the end of a CREATE TABLE that declares its columns"));
            }
            table.query = Some(self.query()?);
        }
        Ok(Statement::CreateTable(Box::new(table)))
    }

    /// Reads a clause if one comes next.
    fn table_clause(&mut self, table: &mut CreateTable) -> Result<bool> {
        self.refuse(&["ROW FORMAT", "STORED BY", "STORED AS INPUTFORMAT", "SKEWED BY", "DEFAULT COLLATION"])?;
        if self.peek().is_any(&["USING", "OPTIONS"]) {
            self.data_source(&mut table.files)?;
        } else if self.eat("STORED AS") {
            table.files.format = Some(self.identifier()?.to_lowercase());
        } else if self.eat("LOCATION") {
            table.files.paths = vec![self.string()?];
        } else if self.eat("COMMENT") {
            table.comment = Some(self.string()?);
        } else if self.eat("TBLPROPERTIES") {
            table.properties = self.properties()?;
        } else if self.eat("PARTITIONED BY") {
            table.partition_by = self.parenthesized_list(|parser| {
                if parser.ahead(1).is_any(&[",", ")"]) {
                    return parser.identifier();
                }
                let column = parser.column_definition()?;
                let name = column.name.clone();
                table.columns.push(column);
                Ok(name)
            })?;
        } else {
            return self.clustering();
        }
        Ok(true)
    }

    /// Passes any clause that asks for buckets or clusters, which change no answer.
    fn clustering(&mut self) -> Result<bool> {
        if self.eat("CLUSTER BY") {
            self.parenthesized_list(Self::qualified_name)?;
        } else if self.eat("CLUSTERED BY") {
            self.identifiers()?;
            self.after("SORTED BY", |parser| parser.parenthesized_list(Self::sort_key))?;
            self.expect("INTO")?;
            self.integer::<u32>()?;
            self.expect("BUCKETS")?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// `[USING format] [OPTIONS (…)]`.
    pub fn data_source(&mut self, files: &mut Files) -> Result<()> {
        if let Some(name) = self.after("USING", Self::qualified_name)? {
            files.format = name.last().map(|format| format.to_lowercase());
        }
        for (key, value) in self.after("OPTIONS", Self::properties)?.unwrap_or_default() {
            if key.eq_ignore_ascii_case("path") {
                files.paths = vec![value];
            } else {
                files.options.push((key, value));
            }
        }
        Ok(())
    }

    pub fn properties(&mut self) -> Result<Properties> {
        let start = self.peek().start;
        let properties = self.parenthesized_list(Self::property)?;
        let mut seen = hashbrown::HashSet::new();
        if let Some((key, _)) = properties.iter().find(|(key, _)| !seen.insert(key)) {
            return Err(error!(DUPLICATE_KEY, "the key `{key}` is given twice").at(self.since(start)));
        }
        drop(seen);
        Ok(properties)
    }

    pub fn property(&mut self) -> Result<(String, String)> {
        let key = self.property_key()?;
        self.eat("=");
        let value = match self.peek().kind {
            _ if self.past_string(0).is_some() => self.string()?,
            Kind::Word | Kind::Quoted => self.identifier()?,
            _ => self.with_text(Self::number)?.1,
        };
        Ok((key, value))
    }

    pub fn property_key(&mut self) -> Result<String> {
        if self.peek().kind == Kind::String { self.one_string() } else { Ok(self.qualified_name()?.join(".")) }
    }

    /// `name type [NOT NULL] [DEFAULT value] [COMMENT '…']`.
    pub fn column_definition(&mut self) -> Result<ColumnDefinition> {
        self.refuse(CONSTRAINTS)?;
        let mut column = ColumnDefinition::new(self.identifier()?, self.data_type()?);
        loop {
            self.refuse(&["GENERATED", "UNIQUE", "REFERENCES"]).and_then(|()| self.refuse(CONSTRAINTS))?;
            if !column.not_null && self.eat("NOT NULL") {
                column.not_null = true;
            } else if column.default.is_none() && self.eat("DEFAULT") {
                column.default = Some(self.expression_text()?);
            } else if column.comment.is_none() && self.eat("COMMENT") {
                column.comment = Some(self.string()?);
            } else {
                return Ok(column);
            }
        }
    }

    fn create_view(&mut self, replace: bool, lifetime: Lifetime) -> Result<Statement> {
        let if_exists = self.if_exists(replace)?;
        let target = self.target()?;
        let (mut comment, mut properties) = (None, Vec::new());
        let after_columns = if self.at("(") { self.past_parentheses(0) } else { 0 };
        let source = if lifetime != Lifetime::Lasting && self.ahead(after_columns).is("USING") {
            let schema = self.at("(").then(|| self.parenthesized_list(Self::field)).transpose()?;
            let mut files = Files { schema, span: target.span, ..Files::default() };
            self.data_source(&mut files)?;
            ViewSource::Files(files)
        } else {
            let column = |parser: &mut Self| Ok((parser.identifier()?, parser.after("COMMENT", Self::string)?));
            let columns = if self.at("(") { self.parenthesized_list(column)? } else { Vec::new() };
            let mut binding = SchemaBinding::default();
            while !self.eat("AS") {
                if self.eat("COMMENT") {
                    comment = Some(self.string()?);
                } else if lifetime != Lifetime::Lasting {
                    return Err(self.expected("`AS`"));
                } else if self.eat("TBLPROPERTIES") {
                    properties = self.properties()?;
                } else {
                    binding = self.choose(SCHEMA_BINDINGS).ok_or_else(|| self.expected("`AS`"))?;
                }
            }
            ViewSource::Query(ViewQuery { columns, binding, ..self.view_query()? })
        };
        Ok(Statement::CreateView(Box::new(CreateView { target, if_exists, lifetime, source, comment, properties })))
    }

    pub fn view_query(&mut self) -> Result<ViewQuery> {
        let (query, text) = self.with_text(Self::query)?;
        Ok(ViewQuery { query, text, columns: Vec::new(), binding: SchemaBinding::default() })
    }

    fn create_function(&mut self, replace: bool, temporary: bool) -> Result<Statement> {
        let if_exists = self.if_exists(replace)?;
        let target = self.target()?;
        if self.at("AS") {
            return Err(Error::unsupported("a function that a Java class defines").at(self.peek().span()));
        }
        let parameters = self.parenthesized_items(Self::column_definition)?;
        let returns = if !self.eat("RETURNS TABLE") {
            Returns::Scalar(self.after("RETURNS", Self::data_type)?)
        } else if self.at("(") {
            Returns::Table(self.parenthesized_list(Self::column_definition)?)
        } else {
            Returns::Table(Vec::new())
        };
        let results = if let Returns::Table(columns) = &returns { &columns[..] } else { &[] };
        if parameters.iter().chain(results).any(|column| column.not_null) {
            bail!(USER_DEFINED_FUNCTIONS, "a function's parameters and results cannot be NOT NULL");
        }
        if results.iter().any(|column| column.default.is_some()) {
            bail!(PARSE_SYNTAX_ERROR, "a function's results cannot have a DEFAULT");
        }
        let (mut comment, mut reads_data) = (None, None);
        while !self.eat("RETURN") {
            if self.eat("COMMENT") {
                comment = Some(self.string()?);
            } else if let Some(reads) = self.choose(&[("READS SQL DATA", true), ("CONTAINS SQL", false)]) {
                reads_data = Some(reads);
            } else if !self.eat_any(&["LANGUAGE SQL", "DETERMINISTIC", "NOT DETERMINISTIC", "CALLED ON NULL INPUT"]) {
                self.refuse(&["LANGUAGE", "RETURNS NULL ON NULL INPUT", "SQL SECURITY", "SPECIFIC"])?;
                return Err(self.expected("`RETURN`"));
            }
        }
        let enclosed_query = self.at("(") && self.at_query(1) && matches!(returns, Returns::Table(_));
        let is_query = enclosed_query || self.at_query(0) && !self.at("(");
        let body = if is_query { self.with_text(Self::query)?.1 } else { self.expression_text()? };
        let function =
            CreateFunction { target, if_exists, temporary, parameters, returns, body, is_query, comment, reads_data };
        Ok(Statement::CreateFunction(Box::new(function)))
    }
}
