//! Expressions with operators, by precedence climbing.

use super::lexer::Kind;
use super::parser::Parser;
use crate::error::{Result, bail};
use crate::plan::Comparison;
use crate::plan::unresolved::{Expr, ExprKind, SortKey};

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Any,
    Or,
    And,
    Not,
    Predicate,
    Comparison,
    BitOr,
    BitXor,
    BitAnd,
    Shift,
    Sum,
    Product,
}

#[derive(Clone, Copy)]
enum Infix {
    Compare(Comparison),
    Call(&'static str),
}

/// Longer phrases come before their prefixes. The lexer leaves `>>` as two tokens, since it also closes types.
const INFIXES: &[(&str, Level, Infix)] = &[
    ("*", Level::Product, Infix::Call("*")),
    ("/", Level::Product, Infix::Call("/")),
    ("%", Level::Product, Infix::Call("%")),
    ("DIV", Level::Product, Infix::Call("div")),
    ("+", Level::Sum, Infix::Call("+")),
    ("-", Level::Sum, Infix::Call("-")),
    ("||", Level::Sum, Infix::Call("concat")),
    ("<<", Level::Shift, Infix::Call("<<")),
    ("> > >", Level::Shift, Infix::Call(">>>")),
    ("> >", Level::Shift, Infix::Call(">>")),
    ("&", Level::BitAnd, Infix::Call("&")),
    ("^", Level::BitXor, Infix::Call("^")),
    ("|", Level::BitOr, Infix::Call("|")),
    ("=", Level::Comparison, Infix::Compare(Comparison::Eq)),
    ("==", Level::Comparison, Infix::Compare(Comparison::Eq)),
    ("<=>", Level::Comparison, Infix::Compare(Comparison::NullSafeEq)),
    ("<>", Level::Comparison, Infix::Compare(Comparison::NotEq)),
    ("!=", Level::Comparison, Infix::Compare(Comparison::NotEq)),
    ("<=", Level::Comparison, Infix::Compare(Comparison::LtEq)),
    ("! >", Level::Comparison, Infix::Compare(Comparison::LtEq)),
    (">=", Level::Comparison, Infix::Compare(Comparison::GtEq)),
    ("! <", Level::Comparison, Infix::Compare(Comparison::GtEq)),
    ("<", Level::Comparison, Infix::Compare(Comparison::Lt)),
    (">", Level::Comparison, Infix::Compare(Comparison::Gt)),
];

const PREDICATES: &[&str] = &["BETWEEN", "IN", "LIKE", "ILIKE", "RLIKE", "REGEXP"];

impl Parser<'_> {
    pub fn expr(&mut self) -> Result<Expr> {
        self.tighter_than(Level::Any)
    }

    /// An expression without NOT, AND, OR or a predicate such as IN at its top.
    pub fn value_expr(&mut self) -> Result<Expr> {
        self.tighter_than(Level::Predicate)
    }

    /// An expression with any alias: `x`, `x AS a`, `x a` or `explode(m) AS (k, v)`.
    pub fn named_expr(&mut self) -> Result<Expr> {
        let start = self.peek().start;
        let expr = self.expr()?;
        let at_list = self.at("(") && self.ahead(1).is_name() && self.ahead(2).is_any(&[",", ")"]);
        if !(self.eat("AS") || at_list || self.at_bare_alias()) {
            return Ok(expr);
        }
        let names = if self.at("(") { self.identifiers()? } else { vec![self.identifier()?] };
        Ok(self.located(start, ExprKind::Alias { expr: Box::new(expr), names }))
    }

    pub fn sort_key(&mut self) -> Result<SortKey> {
        let expr = self.expr()?;
        let descending = self.choose(&[("ASC", false), ("DESC", true)]).unwrap_or(false);
        let nulls_first = self.choose(&[("NULLS FIRST", true), ("NULLS LAST", false)]).unwrap_or(!descending);
        Ok(SortKey { expr, descending, nulls_first })
    }

    fn tighter_than(&mut self, floor: Level) -> Result<Expr> {
        self.nested(|parser| {
            let start = parser.peek().start;
            let mut expr = if floor <= Level::Not && parser.at_not() {
                parser.next();
                let operand = parser.tighter_than(Level::Not)?;
                parser.located(start, ExprKind::Not(Box::new(operand)))
            } else {
                parser.operations(floor)?
            };
            if floor < Level::And && parser.at("AND") {
                expr = parser.chain(expr, start, "AND", Level::And, ExprKind::And)?;
            }
            if floor < Level::Or && parser.at("OR") {
                expr = parser.chain(expr, start, "OR", Level::Or, ExprKind::Or)?;
            }
            Ok(expr)
        })
    }

    fn at_not(&self) -> bool {
        self.peek().is_any(&["NOT", "!"]) && !self.ahead(1).is_any(&[",", ")", ".", "FROM"])
    }

    fn chain(
        &mut self,
        first: Expr,
        start: usize,
        word: &str,
        level: Level,
        kind: fn(Vec<Expr>) -> ExprKind,
    ) -> Result<Expr> {
        let mut operands = vec![first];
        while self.eat(word) {
            operands.push(self.tighter_than(level)?);
        }
        self.grow()?;
        Ok(self.located(start, kind(operands)))
    }

    fn operations(&mut self, floor: Level) -> Result<Expr> {
        let start = self.peek().start;
        let mut left = self.unary()?;
        while let Some(&(phrase, level, infix)) = INFIXES.iter().find(|(phrase, ..)| self.at(phrase))
            && level > floor
        {
            let is_spread = (1..phrase.split(' ').count())
                .any(|offset| self.ahead(offset).start != self.ahead(offset - 1).span().end);
            self.eat(phrase);
            if is_spread {
                bail!(PARSE_SYNTAX_ERROR, "`{}` cannot have spaces in it", phrase.replace(' ', ""));
            }
            let right = self.tighter_than(level)?;
            self.grow()?;
            let kind = match infix {
                Infix::Compare(op) => ExprKind::compare(op, left, right),
                Infix::Call(name) => ExprKind::call(name, vec![left, right]),
            };
            left = self.located(start, kind);
        }
        if floor < Level::Predicate { self.predicate(left, start) } else { Ok(left) }
    }

    fn unary(&mut self) -> Result<Expr> {
        let start = self.peek().start;
        let name = match self.peek().text {
            "-" if self.ahead(1).kind != Kind::Number => "negative",
            "+" => "positive",
            "~" => "~",
            _ => return self.postfixed(),
        };
        self.next();
        let operand = self.nested(Self::unary)?;
        Ok(self.located(start, ExprKind::call(name, vec![operand])))
    }

    fn predicate(&mut self, value: Expr, start: usize) -> Result<Expr> {
        let is = self.eat("IS");
        let negated = (is || self.ahead(1).is_any(PREDICATES)) && self.eat("NOT");
        let (kind, negated) = if is && self.eat("DISTINCT FROM") {
            (ExprKind::compare(Comparison::NullSafeEq, value, self.value_expr()?), !negated)
        } else if is {
            (self.is_test(value)?, negated)
        } else if self.eat("BETWEEN") {
            let low = Box::new(self.value_expr()?);
            self.expect("AND")?;
            (ExprKind::Between { value: Box::new(value), low, high: Box::new(self.value_expr()?) }, negated)
        } else if self.eat("IN") {
            (self.membership(value)?, negated)
        } else if self.eat_any(&["RLIKE", "REGEXP"]) {
            (ExprKind::call("rlike", vec![value, self.value_expr()?]), negated)
        } else if let Some(name) = self.choose(&[("LIKE", "like"), ("ILIKE", "ilike")]) {
            return self.like(name, value, start, negated);
        } else {
            return Ok(value);
        };
        self.grow()?;
        Ok(self.negated_if(negated, start, kind))
    }

    fn negated_if(&self, negated: bool, start: usize, kind: ExprKind) -> Expr {
        let expr = self.located(start, kind);
        if negated { self.located(start, ExprKind::Not(Box::new(expr))) } else { expr }
    }

    fn is_test(&mut self, value: Expr) -> Result<ExprKind> {
        if self.eat_any(&["NULL", "UNKNOWN"]) {
            return Ok(ExprKind::IsNull(Box::new(value)));
        }
        let truth = self.choose(&[("TRUE", true), ("FALSE", false)]);
        let truth = truth.ok_or_else(|| self.expected("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM"))?;
        Ok(ExprKind::compare(Comparison::NullSafeEq, value, Expr::literal(truth)))
    }

    fn membership(&mut self, value: Expr) -> Result<ExprKind> {
        // In `IN ((SELECT …))` the inner parentheses make a scalar subquery.
        let is_list_of_one = self.at("( (") && self.ahead(self.past_parentheses(1)).is(")");
        if self.at_query(1) && !is_list_of_one {
            return Ok(ExprKind::InSubquery { values: value.into_row(), query: self.parenthesized(Self::query)? });
        }
        Ok(ExprKind::InList { value: Box::new(value), list: self.parenthesized_list(Self::expr)? })
    }

    fn like(&mut self, name: &str, value: Expr, start: usize, negated: bool) -> Result<Expr> {
        if let Some(all) =
            self.ahead(1).is("(").then(|| self.choose(&[("ALL", true), ("ANY", false), ("SOME", false)])).flatten()
        {
            // Each pattern holds a copy of the value, so nesting these would multiply its size.
            if value.any(&mut |expr| matches!(&expr.kind, ExprKind::And(tests) | ExprKind::Or(tests) if tests.len() > 1 && tests[0].span == tests[1].span)) {
                bail!(UNSUPPORTED_FEATURE, "LIKE ANY or LIKE ALL over the result of another is not supported");
            }
            let patterns = self.parenthesized_list(Self::expr)?;
            let test = |pattern| self.negated_if(negated, start, ExprKind::call(name, vec![value.clone(), pattern]));
            let tests = patterns.into_iter().map(test).collect();
            self.grow()?;
            return Ok(self.located(start, if all { ExprKind::And(tests) } else { ExprKind::Or(tests) }));
        }
        let mut args = vec![value, self.value_expr()?];
        if let Some(escape) = self.after("ESCAPE", Self::string)? {
            if escape.chars().count() != 1 {
                bail!(INVALID_ESCAPE_CHAR, "ESCAPE takes exactly one character, not '{escape}'");
            }
            args.push(Expr::literal(escape));
        }
        self.grow()?;
        Ok(self.negated_if(negated, start, ExprKind::call(name, args)))
    }
}
