//! Queries: WITH, set operations, SELECT and the clauses that follow it.

use std::sync::Arc;

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Error, Result, Span, bail, error};
use crate::plan::unresolved::*;

type Hints = Vec<(String, Vec<Expr>)>;

const QUERY_WORDS: &[&str] = &["SELECT", "WITH", "FROM", "TABLE", "VALUES"];

/// What can follow a query in parentheses within a larger query.
const QUERY_CONTINUATIONS: &[&str] =
    &[")", "|>", "UNION", "EXCEPT", "MINUS", "INTERSECT", "ORDER", "SORT", "CLUSTER", "DISTRIBUTE", "LIMIT", "OFFSET"];

pub const SET_OPERATORS: &[(&str, SetOperator)] = &[
    ("UNION", SetOperator::Union),
    ("EXCEPT", SetOperator::Except),
    ("MINUS", SetOperator::Except),
    ("INTERSECT", SetOperator::Intersect),
];

impl Parser<'_> {
    /// Whether what starts at `offset`, just inside a parenthesis, is a query and not an expression or a join.
    pub fn at_query(&self, mut offset: usize) -> bool {
        while self.ahead(offset).is("(") {
            if offset > MAX_DEPTH || !self.ahead(self.past_parentheses(offset)).is_any(QUERY_CONTINUATIONS) {
                return false;
            }
            offset += 1;
        }
        self.ahead(offset).is_any(QUERY_WORDS) && !self.ahead(offset + 1).is_any(&[",", ")", ".", "=", "["])
    }

    pub fn query(&mut self) -> Result<Arc<Relation>> {
        self.nested(|parser| {
            let with = parser.with_clause()?;
            Ok(with(parser.query_body()?))
        })
    }

    /// Reads any WITH clause, and gives the function that puts a query under it.
    pub fn with_clause(&mut self) -> Result<impl Fn(Arc<Relation>) -> Arc<Relation> + use<>> {
        let with = self.eat("WITH");
        let recursive = with && !self.ahead(1).is_any(&["AS", "("]) && self.eat("RECURSIVE");
        let ctes = if with { self.list(Self::cte)? } else { Vec::new() };
        Ok(move |body| if with { Arc::new(Relation::With { ctes: ctes.clone(), recursive, body }) } else { body })
    }

    fn cte(&mut self) -> Result<Cte> {
        let span = self.peek().span();
        let name = self.identifier()?;
        let columns = if self.at("(") && !self.at_query(1) { self.identifiers()? } else { Vec::new() };
        let max_depth = self.after("MAX RECURSION LEVEL", Self::integer)?;
        self.eat("AS");
        Ok(Cte { name, columns, query: self.parenthesized(Self::query)?, max_depth, span })
    }

    fn query_body(&mut self) -> Result<Arc<Relation>> {
        let operations = self.set_operations(&SET_OPERATORS[..3], |parser| {
            parser.nested(|parser| parser.set_operations(&SET_OPERATORS[3..], Self::query_primary))
        })?;
        let mut query = self.organization(operations)?;
        while self.eat("|>") {
            query = self.pipe_operator(query)?;
            self.grow()?;
        }
        Ok(query)
    }

    fn set_operations(
        &mut self,
        operators: &[(&str, SetOperator)],
        operand: fn(&mut Self) -> Result<Arc<Relation>>,
    ) -> Result<Arc<Relation>> {
        let mut left = operand(self)?;
        loop {
            let span = self.peek().span();
            let Some(op) = self.choose(operators) else { return Ok(left) };
            let all = self.choose(&[("ALL", true), ("DISTINCT", false)]).unwrap_or(false);
            let mut inputs = vec![left, operand(self)?];
            while op == SetOperator::Union && self.at("UNION") && self.ahead(1).is("ALL") == all {
                self.eat_any(&["UNION ALL", "UNION DISTINCT", "UNION"]);
                inputs.push(operand(self)?);
            }
            self.grow()?;
            left = Arc::new(Relation::SetOperation { op, all, by_name: false, inputs, span });
        }
    }

    pub fn query_primary(&mut self) -> Result<Arc<Relation>> {
        if self.at("(") {
            self.parenthesized(Self::query)
        } else if self.at("SELECT") {
            self.nested(|parser| parser.select(None))
        } else if self.eat("FROM") {
            let from = self.nested(Self::relations)?;
            if self.at("SELECT") { self.select(Some(from)) } else { self.filtered(from) }
        } else if self.eat("TABLE") {
            self.table()
        } else if self.at("VALUES") {
            self.values()
        } else {
            self.refuse(&["MAP", "REDUCE"])?;
            Err(self.expected("a query"))
        }
    }

    /// A SELECT block, which reads `from` if its FROM clause came first.
    pub fn select(&mut self, from: Option<Arc<Relation>>) -> Result<Arc<Relation>> {
        let (hints, mut select) = self.select_clause()?;
        let from = match from {
            None => self.after("FROM", Self::relations)?,
            from => from,
        };
        let mut input = self.lateral_views(from.unwrap_or(select.input))?;
        for (name, args) in hints {
            input = Arc::new(Relation::Hint { input, name, args });
            self.grow()?;
        }
        select.input = self.filtered(input)?;
        select.group_by = self.after("GROUP BY", Self::group_by)?;
        select.having = self.after("HAVING", Self::expr)?;
        select.windows = self.window_clause()?;
        select.qualify = self.after("QUALIFY", Self::expr)?;
        Ok(select.into())
    }

    /// `SELECT hints [DISTINCT] items`, over no table yet.
    pub fn select_clause(&mut self) -> Result<(Hints, Select)> {
        self.expect("SELECT")?;
        let hints = self.hints()?;
        let distinct = self.quantifier() == Some(true);
        let items = self.list(Self::named_expr)?;
        if self.peek().is_any(&["USING", "ROW"]) {
            return Err(Error::unsupported("TRANSFORM with a script").at(self.peek().span()));
        }
        Ok((hints, Select { distinct, ..Select::new(Arc::new(Relation::OneRow), items) }))
    }

    fn hints(&mut self) -> Result<Hints> {
        let mut hints = Vec::new();
        while self.peek().kind == Kind::Hint {
            let Span { start, end } = self.next().span();
            Parser::run(self.sql(), Span { start: start + "/*+".len(), end: end - "*/".len() }, |parser| {
                while !parser.at_end() {
                    let name = parser.identifier()?;
                    let args = if parser.at("(") { parser.parenthesized_list(Self::expr)? } else { Vec::new() };
                    hints.push((name, args));
                    parser.eat(",");
                }
                Ok(())
            })?;
        }
        Ok(hints)
    }

    pub fn filtered(&mut self, input: Arc<Relation>) -> Result<Arc<Relation>> {
        Ok(match self.after("WHERE", Self::expr)? {
            Some(predicate) => Arc::new(Relation::Filter { input, predicate }),
            None => input,
        })
    }

    pub fn group_by(&mut self) -> Result<GroupBy> {
        let mut elements = self.list(|parser| match parser.grouping_analytics()? {
            Some(element) => Ok(element),
            None => Ok(GroupingElement::Keys(vec![parser.expr()?])),
        })?;
        if self.at("WITH ROLLUP") || self.at("WITH CUBE") || self.at("GROUPING SETS") {
            let keys = elements.into_iter().map(|element| match element {
                GroupingElement::Keys(keys) => Ok(keys),
                _ => Err(self.expected("the end of GROUP BY")),
            });
            let keys = keys.collect::<Result<Vec<_>>>()?;
            elements = vec![match self.grouping_analytics()? {
                Some(sets) => return Ok(GroupBy { elements: vec![sets], declared: keys.concat(), ordinals: true }),
                None if self.eat("WITH ROLLUP") => GroupingElement::Rollup(keys),
                None => self.expect("WITH CUBE").map(|()| GroupingElement::Cube(keys))?,
            }];
        }
        Ok(GroupBy { elements, declared: Vec::new(), ordinals: true })
    }

    fn grouping_analytics(&mut self) -> Result<Option<GroupingElement>> {
        if self.eat("GROUPING SETS") {
            let element = |parser: &mut Self| match parser.nested(Self::grouping_analytics)? {
                Some(element) => Ok(element),
                None => parser.grouping_set().map(GroupingElement::Keys),
            };
            return Ok(Some(GroupingElement::Sets(self.parenthesized_list(element)?)));
        }
        if !(self.at("ROLLUP (") || self.at("CUBE (")) {
            return Ok(None);
        }
        let word = self.next();
        let sets = self.parenthesized_list(Self::grouping_set)?;
        if sets.iter().any(Vec::is_empty) {
            return Err(error!(INVALID_SQL_SYNTAX, "{} cannot hold an empty set", word.text).at(word.span()));
        }
        Ok(Some(if word.is("CUBE") { GroupingElement::Cube(sets) } else { GroupingElement::Rollup(sets) }))
    }

    fn grouping_set(&mut self) -> Result<Vec<Expr>> {
        if self.at("(") && self.ahead(self.past_parentheses(0)).is_any(&[",", ")"]) && !self.at_query(1) {
            return self.parenthesized_items(Self::expr);
        }
        Ok(vec![self.expr()?])
    }

    pub fn window_clause(&mut self) -> Result<Vec<(String, WindowSpec)>> {
        let window = |parser: &mut Self| {
            let name = parser.identifier()?;
            parser.expect("AS")?;
            Ok((name, parser.window_spec()?))
        };
        Ok(self.after("WINDOW", |parser| parser.list(window))?.unwrap_or_default())
    }

    /// ORDER BY, CLUSTER BY, DISTRIBUTE BY, SORT BY, WINDOW, LIMIT and OFFSET.
    pub fn organization(&mut self, mut input: Arc<Relation>) -> Result<Arc<Relation>> {
        let order = self.after("ORDER BY", |parser| parser.list(Self::sort_key))?;
        let cluster = self.after("CLUSTER BY", |parser| parser.list(Self::expr))?;
        let distribute = self.after("DISTRIBUTE BY", |parser| parser.list(Self::expr))?;
        let sort = self.after("SORT BY", |parser| parser.list(Self::sort_key))?;
        let kinds = [order.is_some(), cluster.is_some(), distribute.is_some() || sort.is_some()];
        if kinds.iter().filter(|&&present| present).count() > 1 {
            bail!(UNSUPPORTED_FEATURE, "only one of ORDER BY, CLUSTER BY and DISTRIBUTE BY with SORT BY can be given");
        }
        if self.at("WINDOW") {
            let Relation::Select(select) = Arc::make_mut(&mut input) else {
                return Err(self.expected("a SELECT for WINDOW"));
            };
            select.windows.extend(self.window_clause()?);
        }
        let global = order.is_some();
        let clustered = cluster.clone().map(|keys| keys.into_iter().map(SortKey::ascending).collect());
        if let Some(keys) = distribute.or(cluster) {
            input = Arc::new(Relation::Repartition { input, keys });
        }
        if let Some(keys) = order.or(sort).or(clustered) {
            input = Arc::new(Relation::Sort { input, keys, global, ordinals: true });
        }
        let limit = if self.eat("LIMIT ALL") { None } else { self.after("LIMIT", Self::expr)? };
        let offset = self.after("OFFSET", Self::expr)?;
        Ok(if limit.is_some() || offset.is_some() { Arc::new(Relation::Limit { input, limit, offset }) } else { input })
    }
}
