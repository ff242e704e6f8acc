//! Expressions other than calls and subqueries.

use super::bind::{self, shown};
use super::resolver::Resolver;
use super::scope::same_name;
use crate::error::{Result, bail, did_you_mean, error};
use crate::functions::{self, Recipe, coercion};
use crate::plan::unresolved::{self as ast, ExprKind, Parameter, plain_type};
use crate::plan::{Bound, Comparison, Expr};
use crate::types::{Field, Scalar, Type};

impl Resolver<'_> {
    pub fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.deeper(|resolver| resolver.expr_kind(expr)).map_err(|error| error.at(expr.span))
    }

    pub fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn expr_kind(&mut self, expr: &ast::Expr) -> Result<Expr> {
        match &expr.kind {
            ExprKind::Name(name) => self.name(name).and_then(|name| self.reference(&name)),
            ExprKind::Resolved(column) => self.frame_column(column),
            ExprKind::Star { .. } => bail!(INVALID_USAGE_OF_STAR_OR_REGEX, "`*` cannot stand here"),
            ExprKind::Literal(value) => Ok(Expr::Literal(value.clone())),
            ExprKind::TypedLiteral { ty, text } => self.typed_literal(ty, text).map(Expr::Literal),
            ExprKind::Parameter(parameter) => self.parameter(parameter).map(Expr::Literal),
            ExprKind::Alias { expr, names } if names.len() == 1 => self.expr(expr),
            ExprKind::Alias { .. } => bail!(MULTI_ALIAS_WITHOUT_GENERATOR, "only a generator takes several names"),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::Cast { expr, to, null_on_failure } => self.explicit_cast(expr, to, *null_on_failure),
            ExprKind::Compare { op, left, right } => self.comparison(*op, left, right),
            ExprKind::And(operands) => self.logical(operands).map(Expr::all),
            ExprKind::Or(operands) => self.logical(operands).map(Expr::Or),
            ExprKind::Not(operand) => self.expr(operand).and_then(|operand| self.truth(operand)).map(Expr::negated),
            ExprKind::IsNull(operand) => self.expr(operand).map(|operand| Expr::IsNull(Box::new(operand))),
            ExprKind::Between { value, low, high } => self.between(value, low, high),
            ExprKind::InList { value, list } => self.in_list(value, list),
            ExprKind::Case { operand, branches, otherwise } => {
                self.case(operand.as_deref(), branches, otherwise.as_deref())
            }
            ExprKind::Extract { value, key } => self.subscript(value, key),
            ExprKind::Lambda { .. } => {
                bail!(INVALID_LAMBDA_FUNCTION_CALL, "a lambda must be an argument of a function")
            }
            ExprKind::ScalarSubquery(query) => self.scalar_subquery(query),
            ExprKind::Exists(query) => self.exists(query),
            ExprKind::InSubquery { values, query } => self.in_subquery(values, query),
        }
    }

    /// A condition of WHERE, HAVING or ON, which must be a BOOLEAN as it stands.
    pub fn predicate(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let predicate = self.expr(expr)?;
        if *predicate.ty() != Type::Boolean {
            let error = error!(DATATYPE_MISMATCH, "a condition must be BOOLEAN, but this is {}", shown(predicate.ty()));
            return Err(error.at(expr.span));
        }
        Ok(predicate)
    }

    /// An operand of AND, OR or NOT.
    pub fn truth(&self, operand: Expr) -> Result<Expr> {
        if !coercion::casts_implicitly(operand.ty(), &Type::Boolean) {
            bail!(DATATYPE_MISMATCH, "a condition must be BOOLEAN, but this is {}", shown(operand.ty()));
        }
        self.cast(operand, &Type::Boolean)
    }

    fn logical(&mut self, operands: &[ast::Expr]) -> Result<Vec<Expr>> {
        let resolve = |operand: &ast::Expr| {
            let resolved = self.expr(operand)?;
            self.truth(resolved).map_err(|error| error.at(operand.span))
        };
        operands.iter().map(resolve).collect()
    }

    pub fn cast(&self, expr: Expr, to: &Type) -> Result<Expr> {
        bind::cast(expr, to, &self.context)
    }

    pub fn scalar(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        bind::scalar(name, args, &self.context)
    }

    fn explicit_cast(&mut self, expr: &ast::Expr, to: &Type, null_on_failure: bool) -> Result<Expr> {
        let (input, to) = (self.expr(expr)?, plain_type(to));
        // A literal counts for fewer digits beside a DECIMAL than its type does, and a CHAR column is compared padded.
        let is_special =
            |input: &Expr| input.as_literal().is_some() && to.is_integer() || self.char_length(input).is_some();
        if *input.ty() == to && is_special(&input) {
            let kernel = Bound::of("cast", bind::cast_recipe(&to, &to, false, &self.context))?;
            return Ok(Expr::Cast { input: Box::new(input), to, kernel });
        }
        bind::convert(input, &to, null_on_failure, &self.context)
    }

    fn typed_literal(&self, ty: &Type, text: &str) -> Result<Scalar> {
        let special = functions::datetime::special_value(text, ty, &self.context);
        let value = special.or_else(|| functions::cast::scalar(&text.into(), ty, &self.context.config).ok());
        value.ok_or_else(|| error!(INVALID_TYPED_LITERAL, "'{text}' is not a valid {}", shown(ty)))
    }

    fn parameter(&self, parameter: &Parameter) -> Result<Scalar> {
        let value = self.parameters.filter(|_| self.expanding.is_empty()).and_then(|all| all.get(parameter));
        value.cloned().ok_or_else(|| match parameter {
            Parameter::Named(name) => error!(UNBOUND_SQL_PARAMETER, "the parameter `:{name}` has no value"),
            Parameter::Positional(index) => error!(UNBOUND_SQL_PARAMETER, "parameter {} has no value", index + 1),
        })
    }

    fn comparison(&mut self, op: Comparison, left: &ast::Expr, right: &ast::Expr) -> Result<Expr> {
        // A DataFrame's column compared with itself in a self-join means the one on each side.
        if let (ExprKind::Resolved(left), ExprKind::Resolved(right)) = (&left.kind, &right.kind)
            && left == right
            && matches!(op, Comparison::Eq | Comparison::NullSafeEq)
            && let [left, right] = &self.frame_candidates(left)[..]
        {
            return self.compare(op, left.clone().into(), right.clone().into());
        }
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        self.compare(op, left, right)
    }

    pub fn compare(&self, op: Comparison, left: Expr, right: Expr) -> Result<Expr> {
        let mut sides = [left, right];
        self.pad_to_char(&mut sides)?;
        let [left, right] = sides;
        bind::compare(op, left, right, &self.context)
    }

    pub fn char_length(&self, expr: &Expr) -> Option<u32> {
        self.char_lengths.get(&expr.as_column()?.id).copied()
    }

    /// Pads CHAR columns and the constant strings that they are compared with to one length.
    fn pad_to_char(&self, operands: &mut [Expr]) -> Result<()> {
        if operands.iter().all(|operand| self.char_length(operand).is_none()) {
            return Ok(());
        }
        let length = |operand: &Expr| {
            let value = || operand.is_constant().then(|| crate::eval::constant(operand).ok())?;
            let constant = || {
                value().and_then(|value| if value.is_null() { Some(0) } else { Some(value.as_str()?.chars().count()) })
            };
            self.char_length(operand).map(|length| length as usize).or_else(constant)
        };
        let Some(lengths) = operands.iter().map(length).collect::<Option<Vec<usize>>>() else { return Ok(()) };
        let longest = lengths.iter().copied().max().unwrap_or_default();
        for (operand, _) in operands.iter_mut().zip(lengths).filter(|&(_, length)| length < longest) {
            *operand = self.scalar("rpad", vec![operand.take(), Expr::literal(longest as i32), Expr::literal(" ")])?;
        }
        Ok(())
    }

    fn between(&mut self, value: &ast::Expr, low: &ast::Expr, high: &ast::Expr) -> Result<Expr> {
        let (value, low, high) = (self.expr(value)?, self.expr(low)?, self.expr(high)?);
        self.sharing(vec![value], |resolver, values| {
            let above = resolver.compare(Comparison::GtEq, values[0].clone(), low)?;
            Ok(Expr::And(vec![above, resolver.compare(Comparison::LtEq, values[0].clone(), high)?]))
        })
    }

    fn in_list(&mut self, value: &ast::Expr, list: &[ast::Expr]) -> Result<Expr> {
        let mut operands = vec![self.expr(value)?];
        for item in list {
            match &item.kind {
                ExprKind::Star { qualifier, except } => {
                    operands.extend(self.star(qualifier, except)?.into_iter().map(|item| item.expr));
                }
                _ => operands.push(self.expr(item)?),
            }
        }
        self.membership(operands)
    }

    /// Whether the first operand is among the others.
    pub fn membership(&self, mut operands: Vec<Expr>) -> Result<Expr> {
        self.pad_to_char(&mut operands)?;
        let model = operands[0].ty().clone();
        for operand in operands.iter_mut().filter(|operand| operand.ty().is_nested()) {
            let renamed = with_field_names(operand.ty(), &model);
            *operand = self.cast(operand.take(), &renamed)?;
        }
        bind::require_order(&bind::unify(&mut operands, "the values of IN", &self.context)?)?;
        let value = Box::new(operands.remove(0));
        Ok(if operands.is_empty() { Expr::literal(false) } else { Expr::InList { value, list: operands } })
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[(ast::Expr, ast::Expr)],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = self.exprs(operand)?;
        let mut resolved = Vec::with_capacity(branches.len());
        for (when, then) in branches {
            resolved
                .push((if operand.is_empty() { self.predicate(when)? } else { self.expr(when)? }, self.expr(then)?));
        }
        let otherwise = self.exprs(otherwise)?.pop();
        self.switch(operand, Comparison::Eq, resolved, otherwise)
    }

    /// A CASE whose conditions compare the `operand`, if there is one, with the first of each pair.
    pub fn switch(
        &mut self,
        operand: Vec<Expr>,
        op: Comparison,
        mut branches: Vec<(Expr, Expr)>,
        otherwise: Option<Expr>,
    ) -> Result<Expr> {
        let mut otherwise = otherwise.unwrap_or_else(|| Expr::null(Type::Null));
        let results = branches.iter_mut().map(|(_, result)| result).chain([&mut otherwise]);
        bind::unify(results, "the results", &self.context)?;
        self.sharing(operand, |resolver, operand| {
            if let [operand] = operand {
                for (when, _) in &mut branches {
                    *when = resolver.compare(op, operand.clone(), when.take())?;
                }
            }
            Ok(Expr::Case { branches, otherwise: Box::new(otherwise) })
        })
    }

    fn subscript(&mut self, value: &ast::Expr, key: &ast::Expr) -> Result<Expr> {
        let (value, key) = (self.expr(value)?, self.expr(key)?);
        self.extract(value, key)
    }

    /// `value[key]`: a field of a struct or of each struct in an array, an array's element or a map's value.
    pub fn extract(&self, value: Expr, key: Expr) -> Result<Expr> {
        let name = key.as_literal().and_then(Scalar::as_str);
        let fields = match value.ty() {
            Type::Struct(fields) => Some(fields),
            Type::Array(element) => {
                if let Type::Struct(fields) = &**element {
                    name.map(|_| fields)
                } else {
                    None
                }
            }
            Type::Map(..) => None,
            Type::Null => return Ok(value),
            other => bail!(INVALID_EXTRACT_BASE_FIELD_TYPE, "a value of {} has no fields or elements", shown(other)),
        };
        match (fields, name) {
            (None, _) => self.scalar("getitem", vec![value, key]),
            (Some(fields), Some(name)) => {
                let position = field_position(fields, name)?;
                Ok(field_at(value, position))
            }
            (Some(_), None) => bail!(INVALID_EXTRACT_FIELD_TYPE, "the name of a field must be a STRING literal"),
        }
    }
}

/// The field at a position of a struct, or of each struct in an array.
pub(super) fn field_at(value: Expr, position: usize) -> Expr {
    let kernel = functions::collections::extract(value.ty(), position);
    let function = Bound::with_recipe("getfield", kernel, Recipe::Field(value.ty().clone(), position));
    Expr::Call { function, args: vec![value, Expr::literal(position as i32)] }
}

/// The name of the field that an expression reads from a struct, if that is what it does.
pub(super) fn field_name(expr: &Expr) -> Option<String> {
    let Expr::Call { function, args } = expr else { return None };
    let ("getfield", [value, Expr::Literal(position)]) = (&*function.name, &args[..]) else { return None };
    let Type::Struct(fields) = value.ty() else { return None };
    Some(fields[position.as_i64()? as usize].name.clone())
}

pub(super) fn field_position(fields: &[Field], name: &str) -> Result<usize> {
    let mut positions = (0..fields.len()).filter(|&position| same_name(&fields[position].name, name));
    match (positions.next(), positions.next()) {
        (Some(position), None) => Ok(position),
        (Some(_), Some(_)) => bail!(AMBIGUOUS_REFERENCE_TO_FIELDS, "several fields are named `{name}`"),
        _ => {
            let advice = did_you_mean(name, fields.iter().map(|field| field.name.as_str()));
            bail!(FIELD_NOT_FOUND, "the struct has no field `{name}`{advice}")
        }
    }
}

/// `ty` with the names of the fields that `model` has in the same places.
pub(super) fn with_field_names(ty: &Type, model: &Type) -> Type {
    match (ty, model) {
        (Type::Array(element), Type::Array(model)) => Type::array(with_field_names(element, model)),
        (Type::Struct(fields), Type::Struct(models)) if fields.len() == models.len() => {
            let rename =
                |(field, model): (&Field, &Field)| Field::new(&model.name, with_field_names(&field.ty, &model.ty));
            Type::Struct(fields.iter().zip(models.iter()).map(rename).collect())
        }
        _ => ty.clone(),
    }
}
