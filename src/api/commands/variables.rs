//! Session variables and EXECUTE IMMEDIATE.

use std::sync::Arc;

use crate::api::DataFrame;
use crate::api::frame::Purpose;
use crate::api::snapshot::{Parameters, Snapshot};
use crate::catalog::{Catalog, Variable, quoted};
use crate::error::{Result, bail, did_you_mean, error};
use crate::functions::cast;
use crate::plan::unresolved::*;
use crate::sql;
use crate::types::{Scalar, Type};

const MAX_NESTING: usize = 20;

impl Snapshot {
    pub(super) fn change_variables(&self, catalog: &mut Catalog, command: VariableCommand) -> Result<()> {
        match command {
            VariableCommand::Declare { targets, ty, default, replace } => {
                self.require_distinct(&targets)?;
                targets.iter().try_for_each(|target| {
                    self.declare(catalog, target, ty.as_ref(), default.as_deref(), replace)
                        .map_err(|error| error.moved_to(target.span))
                })
            }
            VariableCommand::Assign(assignments) => {
                let value = |(target, value): &(Target, Option<Expr>)| match value {
                    Some(value) => Ok(value.clone()),
                    None => {
                        let default = &self.catalog.variables[&self.declared(target)?].default;
                        self.initial_value(default.as_deref()).map(Expr::literal)
                    }
                };
                let values = assignments.iter().map(value).collect::<Result<_>>()?;
                let targets: Vec<Target> = assignments.into_iter().map(|(target, _)| target).collect();
                self.assign(catalog, &targets, Select::new(Arc::new(Relation::OneRow), values).into())
            }
            VariableCommand::AssignRow { targets, query } => self.assign(catalog, &targets, query),
            VariableCommand::Drop { target, if_exists } => match self.declared(&target) {
                Ok(name) => Ok(_ = catalog.variables.remove(&name)),
                Err(_) if if_exists => self.variable_name(&target).map(drop),
                Err(error) => Err(error),
            },
        }
    }

    fn variable_name(&self, target: &Target) -> Result<String> {
        let name = self.name(target)?;
        Catalog::variable_name(&name).ok_or_else(|| {
            error!(UNRESOLVED_VARIABLE, "{} cannot name a variable: they are in `system.session`", quoted(&name))
                .at(target.span)
        })
    }

    fn declared(&self, target: &Target) -> Result<String> {
        let name = self.variable_name(target)?;
        if !self.catalog.variables.contains_key(&name) {
            let advice = did_you_mean(&name, self.catalog.variables.keys().map(String::as_str));
            return Err(error!(UNRESOLVED_VARIABLE, "there is no variable `{name}`{advice}").at(target.span));
        }
        Ok(name)
    }

    fn initial_value(&self, default: Option<&str>) -> Result<Scalar> {
        let Some(text) = default else { return Ok(Scalar::null(Type::Null)) };
        let value = sql::parse_expr(text)?;
        if value.any(&mut |expr| {
            matches!(expr.kind, ExprKind::ScalarSubquery(_) | ExprKind::Exists(_) | ExprKind::InSubquery { .. })
        }) {
            bail!(INVALID_DEFAULT_VALUE, "a default cannot have a subquery: use SET VARIABLE");
        }
        Ok(self.only_row(Select::new(Arc::new(Relation::OneRow), vec![value]).into(), 1)?.remove(0))
    }

    fn declare(
        &self,
        catalog: &mut Catalog,
        target: &Target,
        ty: Option<&Type>,
        default: Option<&str>,
        replace: bool,
    ) -> Result<()> {
        let name = self.variable_name(target)?;
        if !replace && catalog.variables.contains_key(&name) {
            bail!(VARIABLE_ALREADY_EXISTS, "the variable `{name}` exists already: use DECLARE OR REPLACE");
        }
        let value = self.initial_value(default)?;
        let ty = ty.unwrap_or(value.ty());
        let value = Scalar::at(plain_type(ty), cast::scalar(&value, ty, self.config())?.array(), 0);
        catalog.variables.insert(name, Variable { value, default: default.map(str::to_owned) });
        Ok(())
    }

    fn assign(&self, catalog: &mut Catalog, targets: &[Target], query: Arc<Relation>) -> Result<()> {
        let names = targets.iter().map(|target| self.declared(target)).collect::<Result<Vec<_>>>()?;
        self.require_distinct(targets)?;
        for (name, value) in names.iter().zip(self.only_row(query, names.len())?) {
            if let Some(variable) = catalog.variables.get_mut(name) {
                variable.value = cast::scalar(&value, variable.value.ty(), self.config())?;
            }
        }
        Ok(())
    }

    fn require_distinct(&self, targets: &[Target]) -> Result<()> {
        let mut names = hashbrown::HashSet::new();
        targets.iter().try_for_each(|target| match names.replace(self.variable_name(target)?) {
            Some(name) => Err(error!(DUPLICATE_ASSIGNMENTS, "the variable `{name}` is named twice").at(target.span)),
            None => Ok(()),
        })
    }

    /// The `count` values of the query's only row, or NULLs if it has none.
    fn only_row(&self, query: Arc<Relation>, count: usize) -> Result<Vec<Scalar>> {
        let first_two = Relation::Limit { input: query, limit: Some(Expr::literal(2)), offset: None };
        let (fields, mut batches) = self.collect(|analyzer| analyzer.query(&first_two))?;
        if fields.len() != count {
            bail!(ASSIGNMENT_ARITY_MISMATCH, "{count} variables cannot take {} values", fields.len());
        }
        batches.retain(|batch| batch.rows > 0);
        let types = fields.into_iter().map(|field| field.ty);
        match &batches[..] {
            [] => Ok(types.map(Scalar::null).collect()),
            [row] if row.rows == 1 => {
                Ok(types.zip(row.to_arrays()?).map(|(ty, array)| Scalar::at(ty, &array, 0)).collect())
            }
            _ => bail!(ROW_SUBQUERY_TOO_MANY_ROWS, "a query that sets variables gave more than one row"),
        }
    }

    pub(super) fn execute_immediate(
        &self,
        text: &Expr,
        into: Vec<Target>,
        using: &[Expr],
        depth: usize,
    ) -> Result<DataFrame> {
        let value = self.analyzer().constant(text)?;
        let Some(sql) = value.as_str() else {
            let error = match value.ty() {
                Type::String => error!(NULL_QUERY_STRING_EXECUTE_IMMEDIATE, "the statement to run is NULL"),
                ty => {
                    error!(INVALID_EXPR_TYPE_FOR_QUERY_EXECUTE_IMMEDIATE, "the statement is of type {ty}, not a string")
                }
            };
            return Err(error.at(text.span));
        };
        let parameters = self.arguments(using)?;
        let (statement, markers) = sql::parse_statement(sql, &parameters).map_err(|error| error.moved_to(text.span))?;
        if let Some(Parameter::Named(_)) = markers.first() {
            require_names(using)?;
        }
        let statement = match statement {
            statement if into.is_empty() => statement,
            Statement::Query(query) => Statement::Variable(VariableCommand::AssignRow { targets: into, query }),
            _ => bail!(INVALID_STATEMENT_FOR_EXECUTE_INTO, "only a query has values for INTO"),
        };
        let inner = self.with_parameters(parameters);
        let result = match statement {
            Statement::ExecuteImmediate { .. } if depth == MAX_NESTING => {
                bail!(NESTED_EXECUTE_IMMEDIATE, "EXECUTE IMMEDIATE nests at most {MAX_NESTING} levels deep")
            }
            Statement::ExecuteImmediate { sql, into, using } => inner.execute_immediate(&sql, into, &using, depth + 1),
            statement => inner.run(statement),
        };
        let result = result.map_err(|error| error.moved_to(text.span))?;
        // It answers with whatever rows its statement has, even those that confirm a SET.
        let confirms = result.purpose() == Purpose::Acknowledgement && !result.columns().is_empty();
        Ok(if confirms { result.with_purpose(Purpose::Rows) } else { result })
    }

    /// Each value under its position, and under its name if it has one.
    fn arguments(&self, using: &[Expr]) -> Result<Parameters> {
        let mut parameters = Parameters::new();
        for (position, argument) in using.iter().enumerate() {
            let value = self.analyzer().constant(&argument.clone().without_alias())?;
            parameters.extend(argument_name(argument).map(|name| (Parameter::Named(name.clone()), value.clone())));
            parameters.insert(Parameter::Positional(position), value);
        }
        Ok(parameters)
    }
}

fn argument_name(argument: &Expr) -> Option<&String> {
    let (ExprKind::Alias { names, .. } | ExprKind::Name(Name::Parts(names))) = &argument.kind else { return None };
    names.last()
}

fn require_names(using: &[Expr]) -> Result<()> {
    let mut names = hashbrown::HashSet::new();
    for argument in using {
        let error = match argument_name(argument) {
            Some(name) if names.insert(name) => continue,
            Some(name) => error!(EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES, "another value is named `{name}`"),
            None => error!(ALL_PARAMETERS_MUST_BE_NAMED, "this value needs `AS name`"),
        };
        return Err(error.at(argument.span));
    }
    Ok(())
}
