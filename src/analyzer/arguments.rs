//! Lines up the arguments of a call with the parameters of its function.

use super::bind::Operands;
use super::expr::field_name;
use super::naming::given_name;
use super::resolver::Resolver;
use super::scope::{repeated, same_name};
use crate::error::{Result, bail, did_you_mean};
use crate::functions::Call;
use crate::plan::unresolved::{self as ast, ExprKind};
use crate::plan::{Bound, Column, Expr};
use crate::types::Type;

#[derive(Default)]
pub(super) struct Signature<'a> {
    pub parameters: Vec<Parameter<'a>>,
    /// Any number of further arguments may follow.
    pub is_variadic: bool,
}

pub(super) struct Parameter<'a> {
    pub name: &'a str,
    pub is_optional: bool,
    /// The text of an expression.
    pub default: Option<&'a str>,
}

impl<'a> Signature<'a> {
    /// Reads the `params` of a built-in function.
    pub fn parse(params: &'a str) -> Signature<'a> {
        let mut signature = Signature::default();
        let mut is_quoted = false;
        let is_separator = |letter: char| {
            is_quoted ^= letter == '\'';
            letter == ',' && !is_quoted
        };
        for param in params.split(is_separator).map(str::trim).filter(|param| !param.is_empty()) {
            let (name, default) = param.split_once('=').map_or((param, None), |(name, text)| (name, Some(text)));
            if name.ends_with("...") {
                signature.is_variadic = true;
            } else {
                let is_optional = default.is_some() || name.ends_with('?');
                signature.parameters.push(Parameter { name: name.trim_end_matches('?'), is_optional, default });
            }
        }
        signature
    }

    fn check_count(&self, function: &str, count: usize) -> Result<()> {
        let (least, most) = (self.parameters.iter().filter(|it| !it.is_optional).count(), self.parameters.len());
        if count >= least && (self.is_variadic || count <= most) {
            return Ok(());
        }
        let expected = match (self.is_variadic, least == most) {
            (true, _) => format!("at least {least}"),
            (false, true) => least.to_string(),
            (false, false) => format!("{least} to {most}"),
        };
        let noun = if most == 1 && least == 1 { "argument" } else { "arguments" };
        bail!(WRONG_NUM_ARGS, "`{function}` takes {expected} {noun}, not {count}")
    }
}

/// An argument in the place of its parameter.
pub(super) struct Argument<'q> {
    /// NULL for a lambda, which waits for the types of its parameters.
    pub value: Expr,
    pub name: Option<String>,
    pub lambda: Option<(&'q [String], &'q ast::Expr)>,
}

impl From<Expr> for Argument<'_> {
    fn from(value: Expr) -> Self {
        Argument { value, name: None, lambda: None }
    }
}

impl Resolver<'_> {
    /// Resolves the arguments, with stars expanded, named ones in their places and defaults filled in.
    pub fn arguments<'q>(
        &mut self,
        function: &str,
        signature: &Signature,
        call: &'q ast::Call,
    ) -> Result<Vec<Argument<'q>>> {
        let mut slots = Vec::with_capacity(call.args.len());
        for arg in &call.args {
            if let ExprKind::Star { qualifier, except } = &arg.kind
                && function.contains(char::is_alphabetic)
            {
                let items = self.star(qualifier, except).map_err(|error| error.at(arg.span))?;
                slots
                    .extend(items.into_iter().map(|item| Some(Argument { name: Some(item.name), ..item.expr.into() })));
            } else {
                slots.push(Some(self.argument(arg)?));
            }
        }
        let parameters = &signature.parameters;
        if call.named_args.is_empty() || slots.len() > parameters.len() {
            signature.check_count(function, slots.len())?;
        }
        slots.resize_with(slots.len().max(parameters.len()), || None);
        for (name, arg) in &call.named_args {
            let Some(position) = parameters.iter().position(|parameter| same_name(parameter.name, name)) else {
                let advice = did_you_mean(name, parameters.iter().map(|parameter| parameter.name));
                bail!(UNRECOGNIZED_PARAMETER_NAME, "`{function}` has no parameter `{name}`{advice}");
            };
            if slots[position].replace(self.argument(arg)?).is_some() {
                bail!(DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT, "the parameter `{name}` of `{function}` is given twice");
            }
        }
        for (slot, parameter) in slots.iter_mut().zip(parameters).filter(|(slot, _)| slot.is_none()) {
            if !parameter.is_optional {
                bail!(REQUIRED_PARAMETER_NOT_FOUND, "`{function}` needs its parameter `{}`", parameter.name);
            }
            *slot = parameter.default.map(|text| self.stored_expr(text).map(Argument::from)).transpose()?;
        }
        slots.truncate(slots.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        Ok(slots.into_iter().map(|slot| slot.unwrap_or_else(|| Expr::null(Type::Null).into())).collect())
    }

    /// As [`Resolver::arguments`], for a function that takes no lambda.
    pub fn argument_values(&mut self, function: &str, signature: &Signature, call: &ast::Call) -> Result<Vec<Expr>> {
        let arguments = self.arguments(function, signature, call)?;
        if arguments.iter().any(|argument| argument.lambda.is_some()) {
            bail!(INVALID_LAMBDA_FUNCTION_CALL, "`{function}` does not take a lambda");
        }
        Ok(arguments.into_iter().map(|argument| argument.value).collect())
    }

    fn argument<'q>(&mut self, arg: &'q ast::Expr) -> Result<Argument<'q>> {
        Ok(match &arg.kind {
            ExprKind::Lambda { parameters, body } => {
                Argument { lambda: Some((parameters, body)), ..Expr::null(Type::Null).into() }
            }
            _ => {
                let value = self.expr(arg)?;
                Argument { name: given_name(arg).or_else(|| field_name(&value)), ..value.into() }
            }
        })
    }

    /// The expression in a stored text, such as a default, which sees no columns.
    pub fn stored_expr(&mut self, text: &str) -> Result<Expr> {
        let blocks = std::mem::take(&mut self.text.blocks);
        let resolved = crate::sql::parse_expr(text)
            .and_then(|expr| self.over(&Default::default(), "a default", |it| it.expr(&expr)));
        self.text.blocks = blocks;
        resolved.map_err(|error| error.moved_to(Default::default()))
    }

    /// Binds a built-in function, which was called as `name` and prints as `label`.
    pub fn bind<T>(
        &mut self,
        (name, label): (&str, &str),
        bind: fn(&mut Call) -> Result<T>,
        arguments: Vec<Argument>,
        call: &ast::Call,
    ) -> Result<(Bound<T>, Vec<Expr>)> {
        let context = self.context.clone();
        let mut operands = Operands::new(Vec::with_capacity(arguments.len()), &context);
        let lambdas: Vec<_> = arguments.iter().map(|argument| argument.lambda).collect();
        for argument in arguments {
            operands.exprs.push(argument.value);
            operands.names.push(argument.name);
            operands.lambda_arities.push(argument.lambda.map(|(parameters, _)| parameters.len()));
        }
        operands.ignore_nulls = call.ignore_nulls;
        operands.within_group = call.within_group.iter().map(super::sort::options).collect();
        let mut resolve_lambda = |index: usize, types: &[Type], value: Expr| self.lambda(lambdas[index], types, value);
        Operands { resolve_lambda: Some(&mut resolve_lambda), ..operands }.bind(name, label, bind)
    }

    /// `written` is absent where an ordinary expression, `value`, stands for a lambda.
    fn lambda(&mut self, written: Option<(&[String], &ast::Expr)>, types: &[Type], value: Expr) -> Result<Expr> {
        let names = written.map_or(&[][..], |(names, _)| names);
        if names.len() > types.len() {
            bail!(INVALID_LAMBDA_FUNCTION_CALL, "the lambda has {} parameters, but gets {}", names.len(), types.len());
        }
        if let Some(name) = repeated(names.iter().map(String::as_str)) {
            bail!(INVALID_LAMBDA_FUNCTION_CALL, "the lambda has two parameters named `{name}`");
        }
        let parameter =
            |(index, ty): (usize, &Type)| self.ids.column(names.get(index).map_or("_", String::as_str), ty.clone());
        let parameters: Vec<Column> = types.iter().enumerate().map(parameter).collect();
        self.lambda_parameters.extend(parameters.iter().map(|parameter| parameter.id));
        let body = match (written, value) {
            (Some((_, body)), _) => {
                let outer = self.block().locals.len();
                self.block_mut().locals.extend(names.iter().cloned().zip(parameters.iter().cloned().map(Expr::from)));
                let body = self.expr(body);
                self.block_mut().locals.truncate(outer);
                body?
            }
            (None, Expr::Lambda { body, .. }) => *body,
            (None, value) => value,
        };
        if body.has_subquery() {
            bail!(UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY, "a subquery in a lambda is not supported");
        }
        Ok(Expr::Lambda { parameters, body: Box::new(body) })
    }
}
