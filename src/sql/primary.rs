//! The operands of expressions: literals, names, CASE, casts, parentheses and subscripts.

use super::lexer::Kind;
use super::parser::Parser;
use super::types::TIME_PRECISION;
use crate::error::{Result, error};
use crate::plan::unresolved::{Expr, ExprKind, Name};
use crate::types::{Scalar, Type};

const LITERAL_TYPES: &[&str] = &["DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"];

impl Parser<'_> {
    /// An operand with any `[i]`, `.field`, `::type` and `:path` after it.
    pub fn postfixed(&mut self) -> Result<Expr> {
        let start = self.peek().start;
        let mut expr = self.primary()?;
        loop {
            self.refuse(&["COLLATE"])?;
            let kind = if self.eat("[") {
                let key = Box::new(self.value_expr()?);
                self.expect("]")?;
                ExprKind::Extract { value: Box::new(expr), key }
            } else if self.eat(".") {
                ExprKind::Extract { value: Box::new(expr), key: Box::new(Expr::literal(self.identifier()?)) }
            } else if self.eat("::") {
                ExprKind::Cast { expr: Box::new(expr), to: self.data_type()?, null_on_failure: false }
            } else if self.eat(":") {
                ExprKind::call("variant_get", vec![expr, Expr::literal(self.variant_path()?)])
            } else {
                return Ok(expr);
            };
            self.grow()?;
            expr = self.located(start, kind);
        }
    }

    fn variant_path(&mut self) -> Result<String> {
        let mut path = String::from("$");
        loop {
            if self.eat("[") {
                path += &match self.peek().kind {
                    Kind::String => format!("['{}']", self.string()?),
                    _ => format!("[{}]", self.integer::<u32>()?),
                };
                self.expect("]")?;
            } else if path == "$" || self.eat(".") {
                path += &format!("['{}']", self.identifier()?);
            } else {
                return Ok(path);
            }
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let token = self.peek();
        let kind = match (token.kind, token.text) {
            (Kind::Number, _) | (_, "-") => ExprKind::Literal(self.number()?),
            (Kind::String, _) => ExprKind::Literal(self.string()?.into()),
            (Kind::Binary, _) => ExprKind::Literal(self.binary()?),
            (_, "x" | "X") if self.ahead(1).kind == Kind::String => ExprKind::Literal(self.binary()?),
            (Kind::Word | Kind::Quoted, _) => self.word().map_err(|error| error.at(self.since(token.start)))?,
            (_, "(") => self.in_parentheses()?,
            (_, "*") => self.star(Vec::new())?,
            (_, "?" | ":") if self.past_string(0).and_then(|next| self.past_string(next)).is_some() => {
                ExprKind::Literal(self.string()?.into())
            }
            (_, "?" | ":") => ExprKind::Parameter(self.parameter()?),
            _ => return Err(self.expected("an expression")),
        };
        Ok(self.located(token.start, kind))
    }

    /// Whatever starts with a keyword or a name.
    fn word(&mut self) -> Result<ExprKind> {
        let (word, next) = (self.peek(), self.ahead(1));
        if next.is("->") {
            let parameters = vec![self.identifier()?];
            return self.lambda(parameters);
        }
        if next.is("(")
            && let Some(kind) = self.special_call()?
        {
            return Ok(kind);
        }
        if self.at_interval() {
            return self.interval().map(ExprKind::Literal);
        }
        if !next.is(".") {
            if self.eat("NULL") {
                return Ok(ExprKind::Literal(Scalar::null(Type::Null)));
            }
            if let Some(truth) = self.choose(&[("TRUE", true), ("FALSE", false)]) {
                return Ok(ExprKind::Literal(truth.into()));
            }
        }
        if word.is("CASE") && !next.is_any(&[",", ")", ".", "=", "FROM", "AS", ""]) {
            return self.case();
        }
        // A clause's first word can name a column, but before an operand it far more likely follows a stray comma.
        let operand_follows = next.kind == Kind::String || next.is_name() && !next.is_any(&["FROM", "AS", "IS", "IN"]);
        if word.is_any(&["FROM", "WHERE", "SELECT"]) && operand_follows {
            return Err(self.expected("an expression"));
        }
        if next.kind == Kind::String || word.is_any(LITERAL_TYPES) && self.past_string(1).is_some() {
            return self.typed_literal();
        }
        match self.name()? {
            name if self.at("(") => Ok(ExprKind::Call(Box::new(self.call(name)?))),
            Name::Parts(qualifier) if self.eat(".") => self.star(qualifier),
            name => Ok(ExprKind::Name(name)),
        }
    }

    fn typed_literal(&mut self) -> Result<ExprKind> {
        let word = self.next();
        let text = self.string()?;
        let ty = match word.text.to_ascii_uppercase().as_str() {
            "DATE" => Type::Date,
            "TIME" => Type::Time(TIME_PRECISION),
            "TIMESTAMP" | "TIMESTAMP_LTZ" => Type::Timestamp,
            "TIMESTAMP_NTZ" => Type::TimestampNtz,
            other => return Err(error!(UNSUPPORTED_TYPED_LITERAL, "there are no literals of type {other}")),
        };
        Ok(ExprKind::TypedLiteral { ty, text })
    }

    fn star(&mut self, qualifier: Vec<String>) -> Result<ExprKind> {
        self.expect("*")?;
        let excepts = self.at("EXCEPT (") && !self.at_query(2) && self.eat("EXCEPT");
        let except = if excepts { self.parenthesized_list(Self::qualified_name)? } else { Vec::new() };
        Ok(ExprKind::Star { qualifier, except })
    }

    fn lambda(&mut self, parameters: Vec<String>) -> Result<ExprKind> {
        self.expect("->")?;
        Ok(ExprKind::Lambda { parameters, body: Box::new(self.expr()?) })
    }

    fn in_parentheses(&mut self) -> Result<ExprKind> {
        if self.ahead(self.past_parentheses(0)).is("->") {
            let parameters = self.identifiers()?;
            return self.lambda(parameters);
        }
        if self.at_query(1) {
            return self.parenthesized(Self::query).map(ExprKind::ScalarSubquery);
        }
        let mut items = self.parenthesized_list(Self::named_expr)?;
        match &items[..] {
            [Expr { kind: ExprKind::Alias { .. }, span }] => {
                Err(error!(PARSE_SYNTAX_ERROR, "an alias cannot stand alone in parentheses").at(*span))
            }
            [_] => Ok(items.remove(0).kind),
            _ => Ok(ExprKind::call("struct", items)),
        }
    }

    fn case(&mut self) -> Result<ExprKind> {
        self.expect("CASE")?;
        let operand = if self.at("WHEN") { None } else { Some(Box::new(self.expr()?)) };
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("WHEN") {
            self.expect("WHEN")?;
            let condition = self.expr()?;
            self.expect("THEN")?;
            branches.push((condition, self.expr()?));
        }
        let otherwise = self.after("ELSE", Self::expr)?.map(Box::new);
        self.expect("END")?;
        Ok(ExprKind::Case { operand, branches, otherwise })
    }
}
