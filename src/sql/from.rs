//! The FROM clause: tables, joins, samples, lateral views and pivots.

use std::sync::Arc;

use super::parser::Parser;
use crate::error::{Error, Result, Span, error};
use crate::plan::unresolved::*;

/// Spark's name for a subquery that has none.
const UNNAMED_SUBQUERY: &str = "__auto_generated_subquery_name";

const JOINS: &[(&str, JoinKind)] = &[
    ("JOIN", JoinKind::Inner),
    ("INNER JOIN", JoinKind::Inner),
    ("CROSS JOIN", JoinKind::Cross),
    ("LEFT JOIN", JoinKind::Left),
    ("LEFT OUTER JOIN", JoinKind::Left),
    ("RIGHT JOIN", JoinKind::Right),
    ("RIGHT OUTER JOIN", JoinKind::Right),
    ("FULL JOIN", JoinKind::Full),
    ("FULL OUTER JOIN", JoinKind::Full),
    ("SEMI JOIN", JoinKind::Semi),
    ("LEFT SEMI JOIN", JoinKind::Semi),
    ("ANTI JOIN", JoinKind::Anti),
    ("LEFT ANTI JOIN", JoinKind::Anti),
];

impl Parser<'_> {
    /// All that follows FROM. A comma binds as tightly as JOIN does.
    pub fn relations(&mut self) -> Result<Arc<Relation>> {
        self.eat("LATERAL");
        let mut left = self.nested(Self::relation)?;
        loop {
            let span = self.peek().span();
            left = if self.eat(",") {
                let lateral = self.lateral()?;
                let right = self.nested(Self::relation)?;
                Join { kind: JoinKind::Inner, left, right, constraint: JoinConstraint::None, lateral, span }.into()
            } else if self.at("LATERAL VIEW") {
                self.lateral_views(left)?
            } else if self.at_extension() {
                self.extension(left)?
            } else {
                return Ok(left);
            };
            self.grow()?;
        }
    }

    pub fn at_extension(&self) -> bool {
        self.peek().is_any(&["NATURAL", "PIVOT", "UNPIVOT"]) || JOINS.iter().any(|(phrase, _)| self.at(phrase))
    }

    /// A join, PIVOT or UNPIVOT.
    pub fn extension(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        if self.eat("PIVOT") {
            self.parenthesized(|parser| parser.pivot(input))
        } else if self.eat("UNPIVOT") {
            self.unpivot(input)
        } else {
            self.join(input)
        }
    }

    fn join(&mut self, left: Arc<Relation>) -> Result<Arc<Relation>> {
        let start = self.peek().start;
        let natural = self.eat("NATURAL");
        let kind = self.choose(JOINS).ok_or_else(|| self.expected("`JOIN`"))?;
        let span = self.since(start);
        let lateral = self.lateral()?;
        let right = self.nested(Self::relation)?;
        let constraint = if natural {
            JoinConstraint::Natural
        } else if self.eat("ON") {
            JoinConstraint::On(self.expr()?)
        } else if self.eat("USING") {
            JoinConstraint::Using(self.identifiers()?)
        } else {
            JoinConstraint::None
        };
        if natural && (lateral || kind == JoinKind::Cross) {
            return Err(error!(INCOMPATIBLE_JOIN_TYPES, "a NATURAL join cannot be LATERAL or CROSS").at(span));
        }
        if lateral && matches!(constraint, JoinConstraint::Using(_)) {
            return Err(Error::unsupported("a LATERAL join with USING").at(span));
        }
        if lateral && !matches!(kind, JoinKind::Inner | JoinKind::Cross | JoinKind::Left) {
            return Err(error!(INVALID_LATERAL_JOIN_TYPE, "a LATERAL join must be INNER, CROSS or LEFT").at(span));
        }
        Ok(Join { kind, left, right, constraint, lateral, span }.into())
    }

    fn lateral(&mut self) -> Result<bool> {
        let lateral = self.eat("LATERAL");
        let name_length = (0..).step_by(2).take_while(|&offset| self.ahead(offset + 1).is(".")).count() * 2 + 1;
        let at_function = self.peek().is_name() && !self.at("VALUES") && self.ahead(name_length).is("(");
        if lateral && !(at_function || self.at("(") && self.at_query(1)) {
            return Err(self.expected("a subquery or a table function after LATERAL"));
        }
        Ok(lateral)
    }

    fn relation(&mut self) -> Result<Arc<Relation>> {
        if self.at("VALUES") && !self.ahead(1).is_any(&["", ",", ")", ".", "WHERE", "AS"]) {
            return self.values();
        }
        let is_subquery = self.at("(") && self.at_query(1);
        let relation = if is_subquery {
            self.parenthesized(Self::query)?
        } else if self.at("(") {
            self.parenthesized(Self::relations)?
        } else if let Some(stream) = self.stream()? {
            stream
        } else {
            self.table_or_file()?
        };
        self.refuse(&[
            "WITH (",
            "VERSION AS OF",
            "TIMESTAMP AS OF",
            "FOR SYSTEM_TIME",
            "FOR SYSTEM_VERSION",
            "FOR VERSION",
            "FOR TIMESTAMP",
        ])?;
        let relation = if self.at("TABLESAMPLE") { self.sample(relation)? } else { relation };
        let relation = self.watermark(relation)?;
        let unnamed = is_subquery.then(|| (UNNAMED_SUBQUERY.to_owned(), Vec::new()));
        let relation = aliased(relation, self.table_alias()?.or(unnamed));
        self.watermark(relation)
    }

    pub fn table_or_file(&mut self) -> Result<Arc<Relation>> {
        let span = self.peek().span();
        match self.optional_string()? {
            Some(path) => Ok(Arc::new(Relation::Files(Files { paths: vec![path], span, ..Files::default() }))),
            None => self.table(),
        }
    }

    /// A table's name, or a call of a table function.
    pub fn table(&mut self) -> Result<Arc<Relation>> {
        let start = self.peek().start;
        let name = self.name()?;
        Ok(Arc::new(match self.at("(") {
            true => Relation::Function { call: self.arguments(name)?, span: self.since(start) },
            false => Relation::Table { name, span: self.since(start) },
        }))
    }

    pub fn values(&mut self) -> Result<Arc<Relation>> {
        let span = self.next().span();
        let mut rows = vec![self.expr()?.into_row()];
        // In `FROM VALUES 1, VALUES 2` the comma is a join.
        while self.at(",") && !self.ahead(1).is_any(&["VALUES", "LATERAL"]) {
            self.next();
            rows.push(self.expr()?.into_row());
        }
        Ok(aliased(Arc::new(Relation::Values { rows, span }), self.table_alias()?))
    }

    pub fn sample(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        let start = self.peek().start;
        self.expect("TABLESAMPLE (")?;
        let mut limit = None;
        let mut fraction = 1.0;
        if self.eat("BUCKET") {
            let bucket: f64 = self.integer::<u32>()?.into();
            self.expect("OUT OF")?;
            fraction = bucket / f64::from(self.integer::<u32>()?);
            self.refuse(&["ON"])?;
        } else if self.ahead(1).is("PERCENT") || self.ahead(2).is("PERCENT") {
            fraction = self.number()?.as_f64().unwrap_or(f64::NAN) / 100.0;
            self.expect("PERCENT")?;
        } else {
            limit = Some(self.expr()?);
            self.expect("ROWS")?;
        }
        self.expect(")")?;
        let seed = self.after("REPEATABLE", |parser| parser.parenthesized(Self::integer))?;
        check_fraction(fraction, self.since(start))?;
        Ok(Arc::new(match limit {
            Some(_) => Relation::Limit { input, limit, offset: None },
            None => Relation::Sample { input, fraction, seed },
        }))
    }

    pub fn lateral_views(&mut self, mut input: Arc<Relation>) -> Result<Arc<Relation>> {
        while self.eat("LATERAL VIEW") {
            let outer = !self.ahead(1).is("(") && self.eat("OUTER");
            let start = self.peek().start;
            let name = self.name()?;
            let call = ExprKind::Call(Box::new(self.arguments(name)?));
            let call = self.located(start, call);
            // Spark reads the AS of `LATERAL VIEW f(x) AS c` as the table's alias.
            let alias = self.identifier()?;
            let has_columns = self.eat("AS") || self.at_bare_alias();
            let columns = if has_columns { self.list(Self::identifier)? } else { Vec::new() };
            input = Arc::new(Relation::Generate { input, call, outer, alias, columns });
            self.grow()?;
        }
        Ok(input)
    }

    fn pivot(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        let aggregates = self.list(Self::named_expr)?;
        self.expect("FOR")?;
        let mut columns = self.one_or_more(Self::column)?;
        let column = if columns.len() == 1 { columns.remove(0) } else { ExprKind::call("struct", columns).into() };
        self.expect("IN")?;
        let values = self.parenthesized_list(Self::named_expr)?;
        Ok(Arc::new(Relation::Pivot(Box::new(Pivot { input, keys: None, aggregates, column, values }))))
    }

    fn unpivot(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        let include_nulls = self.choose(&[("INCLUDE NULLS", true), ("EXCLUDE NULLS", false)]).unwrap_or(false);
        self.expect("(")?;
        let value_columns = self.one_or_more(Self::identifier)?;
        self.expect("FOR")?;
        let name_column = self.identifier()?;
        self.expect("IN")?;
        let sources = self.parenthesized_list(|parser| {
            let columns = parser.one_or_more(Self::column)?;
            let named = parser.eat("AS") || parser.at_bare_alias();
            Ok((columns, named.then(|| parser.identifier()).transpose()?))
        })?;
        self.expect(")")?;
        let unpivot = Unpivot { input, include_nulls, value_columns, name_column, sources };
        Ok(aliased(Arc::new(Relation::Unpivot(Box::new(unpivot))), self.table_alias()?))
    }

    /// One item, or several in parentheses.
    pub fn one_or_more<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.at("(") { self.parenthesized_list(item) } else { Ok(vec![item(self)?]) }
    }

    pub fn column(&mut self) -> Result<Expr> {
        let start = self.peek().start;
        let name = Name::Parts(self.qualified_name()?);
        Ok(self.located(start, ExprKind::Name(name)))
    }
}

fn aliased(input: Arc<Relation>, alias: Option<(String, Vec<String>)>) -> Arc<Relation> {
    match alias {
        Some((name, columns)) => Arc::new(Relation::Alias { input, name, columns }),
        None => input,
    }
}

fn check_fraction(fraction: f64, span: Span) -> Result<()> {
    if (0.0..=1.0).contains(&fraction) {
        return Ok(());
    }
    Err(error!(INVALID_SAMPLE_FRACTION, "a sample takes from 0 to 100 percent of the rows").at(span))
}
