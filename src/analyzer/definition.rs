//! The checks of CREATE VIEW and CREATE FUNCTION.

use super::resolver::Resolver;
use super::scope::repeated;
use crate::catalog::{Key, SqlFunction, View};
use crate::error::{Result, Span, bail};
use crate::plan::Expr;
use crate::plan::unresolved::{ColumnDefinition, Returns, SchemaBinding, plain_type};

impl Resolver<'_> {
    pub fn define_view(mut self, key: &Key, view: &mut View) -> Result<()> {
        self.is_defining = true;
        let columns = self.view_query(key, view)?.scope.columns();
        if view.columns.is_empty() {
            view.columns =
                columns.iter().map(|column| ColumnDefinition::new(&*column.name, column.ty.clone())).collect();
        } else if view.columns.len() != columns.len() {
            let (named, found) = (view.columns.len(), columns.len());
            bail!(CREATE_VIEW_COLUMN_ARITY_MISMATCH, "the view names {named} columns, but its query has {found}");
        } else if view.binding == SchemaBinding::Evolution {
            view.binding = SchemaBinding::TypeEvolution;
        }
        if !key.is_temporary()
            && let Some(name) = repeated(names(&view.columns))
        {
            bail!(COLUMN_ALREADY_EXISTS, "the view would have two columns `{name}`");
        }
        view.columns.iter_mut().zip(&columns).for_each(|(definition, column)| definition.ty = column.ty.clone());
        view.query_columns = columns.iter().map(|column| column.name.to_string()).collect();
        Ok(())
    }

    pub fn define_function(mut self, key: &Key, function: &mut SqlFunction) -> Result<bool> {
        self.is_defining = true;
        self.check_signature(function)?;
        let argument =
            |parameter: &ColumnDefinition| Expr::from(self.ids.column(&parameter.name, parameter.ty.clone()));
        let args: Vec<Expr> = function.parameters.iter().map(argument).collect();
        let unplaced = |error: crate::Error| error.moved_to(Span::default());
        function.returns = match &function.returns {
            Returns::Scalar(_) => {
                Returns::Scalar(Some(self.scalar_body(key, function, &args).map_err(unplaced)?.ty().clone()))
            }
            Returns::Table(_) if !function.is_query => {
                bail!(USER_DEFINED_FUNCTIONS, "the body of a table function must be a query")
            }
            Returns::Table(declared) => {
                let found = self.table_body(key, function, &args).map_err(unplaced)?.scope.columns();
                let inferred =
                    || found.iter().map(|column| ColumnDefinition::new(&*column.name, column.ty.clone())).collect();
                let columns: Vec<ColumnDefinition> = if declared.is_empty() { inferred() } else { declared.clone() };
                if let Some(name) = repeated(names(&columns)) {
                    bail!(DUPLICATE_ROUTINE_RETURNS_COLUMNS, "the function would return two columns `{name}`");
                }
                Returns::Table(columns)
            }
        };
        Ok(self.reads_table)
    }

    fn check_signature(&mut self, function: &SqlFunction) -> Result<()> {
        let parameters = &function.parameters;
        if let Some(name) = repeated(names(parameters)) {
            bail!(DUPLICATE_ROUTINE_PARAMETER_NAMES, "the function has two parameters `{name}`");
        }
        let (result, columns) = match &function.returns {
            Returns::Scalar(ty) => (ty.as_ref(), &[][..]),
            Returns::Table(columns) => (None, &columns[..]),
        };
        if parameters.iter().chain(columns).any(|column| column.not_null) {
            bail!(USER_DEFINED_FUNCTIONS, "the parameters and results of a function cannot be NOT NULL");
        }
        if parameters.iter().chain(columns).map(|column| &column.ty).chain(result).any(|ty| *ty != plain_type(ty)) {
            bail!(
                UNSUPPORTED_CHAR_OR_VARCHAR_AS_STRING,
                "a function cannot take or return CHAR or VARCHAR: use STRING"
            );
        }
        for parameter in parameters.iter().skip_while(|parameter| parameter.default.is_none()) {
            let Some(text) = &parameter.default else {
                bail!(
                    USER_DEFINED_FUNCTIONS,
                    "`{}` needs a default, since an earlier parameter has one",
                    parameter.name
                );
            };
            let default = self.stored_expr(text)?;
            if default.has_subquery() {
                bail!(USER_DEFINED_FUNCTIONS, "the default of `{}` cannot hold a subquery", parameter.name);
            }
            self.cast(default, &parameter.ty)?;
        }
        Ok(())
    }
}

fn names(columns: &[ColumnDefinition]) -> impl Iterator<Item = &str> {
    columns.iter().map(|column| column.name.as_str())
}
