//! The built-in functions that are lazy, or that depend on the query around them.

use super::arguments::Signature;
use super::bind;
use super::resolver::Resolver;
use crate::error::{Error, Result, bail};
use crate::functions::Function;
use crate::plan::unresolved as ast;
use crate::plan::{Comparison, Expr};
use crate::types::Scalar;

impl Resolver<'_> {
    pub fn syntax_call(
        &mut self,
        (name, function): (&str, &Function),
        signature: &Signature,
        call: &ast::Call,
    ) -> Result<Expr> {
        if let kind @ ("grouping" | "grouping_id") = function.names[0] {
            return self.grouping_call(kind, signature, call);
        }
        if let Some(column) = self.implicit_column(name) {
            return Ok(column.into());
        }
        let mut args = self.argument_values(name, signature, call)?;
        match function.names[0] {
            "coalesce" | "nvl" => {
                bind::unify(&mut args, &format!("the arguments of `{name}`"), &self.context)?;
                Ok(Expr::Coalesce(args))
            }
            "if" => {
                let (otherwise, result) = (args.pop(), args.remove(1));
                if args[0].ty().is_string() {
                    bail!(DATATYPE_MISMATCH, "a condition must be BOOLEAN, but this is STRING");
                }
                let condition = self.truth(args.remove(0))?;
                self.switch(Vec::new(), Comparison::Eq, vec![(condition, result)], otherwise)
            }
            "decode" if args.len() == 2 => self.scalar("decode_charset", args),
            "decode" => {
                let otherwise = if args.len() % 2 == 0 { args.pop() } else { None };
                let mut rest = args.split_off(1).into_iter();
                let branches = std::iter::from_fn(|| rest.next().zip(rest.next())).collect();
                self.switch(args, Comparison::NullSafeEq, branches, otherwise)
            }
            "input_column" => {
                let columns = self.block().scope.columns();
                let position = args[0].as_literal().and_then(Scalar::as_i64).unwrap_or_default();
                match usize::try_from(position - 1).ok().and_then(|index| columns.get(index)) {
                    Some(column) => Ok(column.clone().into()),
                    None => bail!(
                        GROUP_BY_POS_OUT_OF_RANGE,
                        "there is no column {position}: the input has {}",
                        columns.len()
                    ),
                }
            }
            "in" => self.membership(args),
            "typeof" => Ok(Expr::literal(args[0].ty().to_string())),
            "range" => {
                bail!(NOT_A_SCALAR_FUNCTION, "`{name}` gives a table, so it belongs after FROM")
            }
            _ => Err(Error::unsupported(format!("`{name}` in this place"))),
        }
    }
}
