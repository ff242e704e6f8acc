//! Function calls: ordinary ones with their clauses, and those that have a syntax of their own.

use super::parser::Parser;
use crate::error::{Result, bail};
use crate::plan::unresolved::{Call, Expr, ExprKind, Frame, FrameBound, Name, WindowSpec};

const DATETIME_UNITS: &[&str] =
    &["YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "DAYOFYEAR", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"];

const NULL_TREATMENTS: &[(&str, bool)] = &[("IGNORE NULLS", true), ("RESPECT NULLS", false)];

impl Parser<'_> {
    /// The arguments and clauses that follow a function's name.
    pub fn call(&mut self, name: Name) -> Result<Call> {
        let mut call = self.arguments(name)?;
        if self.eat("WITHIN GROUP") {
            self.expect("( ORDER BY")?;
            call.within_group = self.list(Self::sort_key)?;
            self.expect(")")?;
        }
        if self.eat("FILTER ( WHERE") {
            call.filter = Some(self.expr()?);
            self.expect(")")?;
        }
        call.ignore_nulls = self.choose(NULL_TREATMENTS).or(call.ignore_nulls);
        if self.ahead(1).is("(") || self.ahead(1).is_name() && !self.ahead(1).is("FROM") {
            call.over = self.after("OVER", Self::window_spec)?;
        }
        Ok(call)
    }

    pub fn arguments(&mut self, name: Name) -> Result<Call> {
        let mut call = Call { name, ..Call::new("", Vec::new()) };
        if self.eat("( )") {
            return Ok(call);
        }
        self.expect("(")?;
        call.distinct = self.quantifier() == Some(true);
        self.list(|parser| parser.argument(&mut call))?;
        if call.name.is_any(&["first", "last", "any_value"]) && self.eat("IGNORE NULLS") {
            call.ignore_nulls = Some(true);
        }
        self.expect(")")?;
        Ok(call)
    }

    /// True for DISTINCT and false for ALL, unless the word is a column's name.
    pub fn quantifier(&mut self) -> Option<bool> {
        if self.ahead(1).is_any(&[",", ")", ".", "FROM", "AS", ""]) {
            return None;
        }
        self.choose(&[("DISTINCT", true), ("ALL", false)])
    }

    fn argument(&mut self, call: &mut Call) -> Result<()> {
        let name = if self.ahead(1).is("=>") { Some(self.identifier()?) } else { None };
        self.eat("=>");
        self.refuse(&["TABLE ("])?;
        let value = self.expr()?;
        match name {
            Some(name) => call.named_args.push((name, value)),
            None if call.named_args.is_empty() => call.args.push(value),
            None => bail!(UNEXPECTED_POSITIONAL_ARGUMENT, "an argument without a name cannot follow a named one"),
        }
        Ok(())
    }

    /// A call with keywords between its parentheses, if one comes next.
    pub fn special_call(&mut self) -> Result<Option<ExprKind>> {
        let name = self.peek().text.to_ascii_lowercase();
        let has_unit = self.ahead(3).is(",") && self.count_arguments() == 3;
        let rule: fn(&mut Self, &str) -> Result<ExprKind> = match name.as_str() {
            "cast" | "try_cast" => Self::cast,
            "exists" if self.at_query(2) => |parser, _| parser.query().map(ExprKind::Exists),
            "struct" if !self.ahead(2).is(")") => {
                |parser, name| Ok(ExprKind::call(name, parser.list(Self::named_expr)?))
            }
            "extract" if self.ahead(3).is("FROM") => Self::extract,
            "position" if self.has_argument_word("IN") => Self::position,
            "substr" | "substring"
                if self.argument_tokens().any(|offset| self.ahead(offset).is_any(&["FROM", "FOR"])) =>
            {
                Self::substring
            }
            "trim" if self.has_argument_word("FROM") => Self::trim,
            "overlay" if self.has_argument_word("PLACING") => Self::overlay,
            "timestampadd" | "dateadd" | "date_add" if has_unit => |parser, _| parser.with_unit("timestampadd"),
            "timestampdiff" | "datediff" | "date_diff" | "timediff" if has_unit => {
                |parser, _| parser.with_unit("timestampdiff")
            }
            _ => return Ok(None),
        };
        self.next();
        self.parenthesized(|parser| rule(parser, &name)).map(Some)
    }

    /// The offsets of the tokens between the parentheses of the call that comes next, skipping inner parentheses.
    fn argument_tokens(&self) -> impl Iterator<Item = usize> {
        let end = self.past_parentheses(1) - 1;
        let step =
            |&offset: &usize| Some(if self.ahead(offset).is("(") { self.past_parentheses(offset) } else { offset + 1 });
        std::iter::successors(Some(2), step).take_while(move |&offset| offset < end)
    }

    fn count_arguments(&self) -> usize {
        1 + self.argument_tokens().filter(|&offset| self.ahead(offset).is(",")).count()
    }

    fn has_argument_word(&self, word: &str) -> bool {
        self.count_arguments() == 1 && self.argument_tokens().any(|offset| self.ahead(offset).is(word))
    }

    fn cast(&mut self, name: &str) -> Result<ExprKind> {
        let expr = Box::new(self.expr()?);
        self.expect("AS")?;
        Ok(ExprKind::Cast { expr, to: self.data_type()?, null_on_failure: name == "try_cast" })
    }

    fn extract(&mut self, name: &str) -> Result<ExprKind> {
        let field = if self.peek().is_name() { self.identifier()? } else { self.string()? };
        self.expect("FROM")?;
        Ok(ExprKind::call(name, vec![Expr::literal(field), self.value_expr()?]))
    }

    fn position(&mut self, name: &str) -> Result<ExprKind> {
        self.separated(&["IN"], None).map(|args| ExprKind::call(name, args))
    }

    fn substring(&mut self, _: &str) -> Result<ExprKind> {
        let mut args = vec![self.value_expr()?];
        for word in ["FROM", "FOR"] {
            if self.eat_any(&[word, ","]) {
                args.push(self.value_expr()?);
            }
        }
        Ok(ExprKind::call("substring", args))
    }

    fn overlay(&mut self, name: &str) -> Result<ExprKind> {
        self.separated(&["PLACING", "FROM"], Some("FOR")).map(|args| ExprKind::call(name, args))
    }

    /// Arguments with these words between them.
    fn separated(&mut self, words: &[&str], optional: Option<&str>) -> Result<Vec<Expr>> {
        let mut args = vec![self.value_expr()?];
        for word in words {
            self.expect(word)?;
            args.push(self.value_expr()?);
        }
        if let Some(word) = optional {
            args.extend(self.after(word, Self::value_expr)?);
        }
        Ok(args)
    }

    fn trim(&mut self, _: &str) -> Result<ExprKind> {
        let name = self.choose(&[("BOTH", "btrim"), ("LEADING", "ltrim"), ("TRAILING", "rtrim")]).unwrap_or("btrim");
        let mut args = if self.eat("FROM") { vec![self.value_expr()?] } else { self.separated(&["FROM"], None)? };
        // `ltrim` and `rtrim` take the characters first, and `btrim` takes them last.
        if name == "btrim" {
            args.reverse();
        }
        Ok(ExprKind::call(name, args))
    }

    fn with_unit(&mut self, name: &str) -> Result<ExprKind> {
        let unit = self.next();
        if !unit.is_any(DATETIME_UNITS) {
            bail!(INVALID_PARAMETER_VALUE, "the unit must be one of {}, without quotes", DATETIME_UNITS.join(", "));
        }
        self.expect(",")?;
        let mut args = self.list(Self::value_expr)?;
        args.insert(0, Expr::literal(unit.text.to_ascii_uppercase()));
        Ok(ExprKind::call(name, args))
    }

    pub fn window_spec(&mut self) -> Result<WindowSpec> {
        let mut spec = WindowSpec::default();
        if !self.at("(") {
            spec.name = Some(self.identifier()?);
            return Ok(spec);
        }
        self.next();
        if self.peek().is_name() && self.ahead(1).is(")") {
            spec.name = Some(self.identifier()?);
        } else {
            if self.eat_any(&["PARTITION BY", "DISTRIBUTE BY", "CLUSTER BY"]) {
                spec.partition = self.list(Self::expr)?;
            }
            if self.eat_any(&["ORDER BY", "SORT BY"]) {
                spec.order = self.list(Self::sort_key)?;
            }
            if let Some(is_range) = self.choose(&[("RANGE", true), ("ROWS", false)]) {
                spec.frame = Some(self.frame(is_range)?);
            }
        }
        self.expect(")")?;
        Ok(spec)
    }

    fn frame(&mut self, is_range: bool) -> Result<Frame> {
        if !self.eat("BETWEEN") {
            return Ok(Frame { is_range, start: self.frame_bound()?, end: FrameBound::CurrentRow });
        }
        let start = self.frame_bound()?;
        self.expect("AND")?;
        Ok(Frame { is_range, start, end: self.frame_bound()? })
    }

    fn frame_bound(&mut self) -> Result<FrameBound> {
        let fixed = [
            ("UNBOUNDED PRECEDING", FrameBound::UnboundedPreceding),
            ("UNBOUNDED FOLLOWING", FrameBound::UnboundedFollowing),
            ("CURRENT ROW", FrameBound::CurrentRow),
        ];
        if let Some(bound) = self.choose(&fixed) {
            return Ok(bound);
        }
        let offset = self.expr()?;
        if self.eat("PRECEDING") {
            return Ok(FrameBound::Preceding(offset));
        }
        self.expect("FOLLOWING")?;
        Ok(FrameBound::Following(offset))
    }
}
