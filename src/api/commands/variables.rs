//! Session variables and EXECUTE IMMEDIATE.

use std::sync::Arc;

use crate::api::DataFrame;
use crate::api::frame::Purpose;
use crate::api::snapshot::{Parameters, Snapshot};
use crate::catalog::{Catalog, Variable, did_you_mean, quoted};
use crate::error::{Result, bail, error};
use crate::functions::cast;
use crate::plan::unresolved::*;
use crate::sql;
use crate::types::{Scalar, Type};
use crate::vector::Batch;

const MAX_NESTING: usize = 20;

impl Snapshot {
    pub(super) fn change_variables(&self, catalog: &mut Catalog, command: VariableCommand) -> Result<()> {
        match command {
            VariableCommand::Declare { targets, ty, default, replace } => targets.iter().try_for_each(|target| {
                self.declare(catalog, target, ty.as_ref(), default.as_deref(), replace)
                    .map_err(|error| error.moved_to(target.span))
            }),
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
        default.map_or(Ok(Scalar::null(Type::Null)), |text| self.analyzer().constant(&sql::parse_expr(text)?))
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
        let value = cast::scalar(&value, &plain_type(ty.unwrap_or(value.ty())), self.config())?;
        catalog.variables.insert(name, Variable { value, default: default.map(str::to_owned) });
        Ok(())
    }

    /// Gives the variables the values of the query's only row, or NULL if it has none.
    fn assign(&self, catalog: &mut Catalog, targets: &[Target], query: Arc<Relation>) -> Result<()> {
        let names = targets.iter().map(|target| self.declared(target)).collect::<Result<Vec<_>>>()?;
        if let Some(index) = (0..names.len()).find(|&index| names[..index].contains(&names[index])) {
            return Err(error!(DUPLICATE_ASSIGNMENTS, "`{}` is assigned twice", names[index]).at(targets[index].span));
        }
        let first_two = Relation::Limit { input: query, limit: Some(Expr::literal(2)), offset: None };
        let (fields, mut batches) = self.collect(|analyzer| analyzer.query(&first_two))?;
        if fields.len() != names.len() {
            bail!(ASSIGNMENT_ARITY_MISMATCH, "{} variables cannot take {} values", names.len(), fields.len());
        }
        batches.retain(|batch| batch.rows > 0);
        if batches.iter().map(|batch| batch.rows).sum::<usize>() > 1 {
            bail!(ROW_SUBQUERY_TOO_MANY_ROWS, "a query that sets variables gave more than one row");
        }
        let row = batches.first().map(Batch::to_arrays).transpose()?;
        for (index, (name, field)) in names.iter().zip(fields).enumerate() {
            let value = match &row {
                Some(arrays) => Scalar::at(field.ty, &arrays[index], 0),
                None => Scalar::null(field.ty),
            };
            if let Some(variable) = catalog.variables.get_mut(name) {
                variable.value = cast::scalar(&value, variable.value.ty(), self.config())?;
            }
        }
        Ok(())
    }

    pub(super) fn execute_immediate(&self, text: &Expr, into: Vec<Target>, using: &[Expr], depth: usize) -> Result<DataFrame> {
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
        let (statement, markers) = sql::parse_statement(sql).map_err(|error| error.moved_to(text.span))?;
        let statement = match statement {
            statement if into.is_empty() => statement,
            Statement::Query(query) => Statement::Variable(VariableCommand::AssignRow { targets: into, query }),
            _ => bail!(INVALID_STATEMENT_FOR_EXECUTE_INTO, "only a query has values for INTO"),
        };
        let parameters = self.arguments(using, matches!(markers.first(), Some(Parameter::Named(_))))?;
        let inner = Snapshot { parameters, ..self.clone() };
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

    fn arguments(&self, using: &[Expr], named: bool) -> Result<Parameters> {
        let mut parameters = Parameters::new();
        for (position, argument) in using.iter().enumerate() {
            let marker = match &argument.kind {
                _ if !named => Parameter::Positional(position),
                ExprKind::Alias { names, .. } | ExprKind::Name(Name::Parts(names)) => {
                    Parameter::Named(names.last().cloned().unwrap_or_default())
                }
                _ => return Err(error!(ALL_PARAMETERS_MUST_BE_NAMED, "this value needs `AS name`").at(argument.span)),
            };
            if parameters.insert(marker, self.analyzer().constant(&argument.clone().without_alias())?).is_some() {
                let error = error!(EXEC_IMMEDIATE_DUPLICATE_ARGUMENT_ALIASES, "another value has this name");
                return Err(error.at(argument.span));
            }
        }
        Ok(parameters)
    }
}
