//! The parts of CREATE statements that the catalog keeps as they were written.

use crate::types::{Field, Type};

/// A declared column of a table or view, or a parameter of a SQL function.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub name: String,
    /// May be, or hold, CHAR and VARCHAR.
    pub ty: Type,
    pub not_null: bool,
    /// The text of an expression.
    pub default: Option<String>,
    pub comment: Option<String>,
}

impl ColumnDefinition {
    pub fn new(name: impl Into<String>, ty: Type) -> ColumnDefinition {
        ColumnDefinition { name: name.into(), ty, not_null: false, default: None, comment: None }
    }

    /// The column as expressions see it.
    pub fn field(&self) -> Field {
        Field::new(&self.name, plain_type(&self.ty))
    }
}

/// `ty` with STRING in place of each CHAR and VARCHAR.
pub fn plain_type(ty: &Type) -> Type {
    match ty {
        Type::Char(_) | Type::Varchar(_) => Type::String,
        Type::Array(element) => Type::array(plain_type(element)),
        Type::Map(key, value) => Type::map(plain_type(key), plain_type(value)),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|field| Field::new(&field.name, plain_type(&field.ty))).collect())
        }
        _ => ty.clone(),
    }
}

/// What a view does when the columns of its query have changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SchemaBinding {
    /// Keeps its types if that loses nothing, and fails otherwise.
    Binding,
    /// Casts to its types.
    #[default]
    Compensation,
    /// Takes the new types.
    TypeEvolution,
    /// Takes the new columns.
    Evolution,
}

#[derive(Clone, Debug)]
pub enum Returns {
    /// `None` until the analyzer has inferred it.
    Scalar(Option<Type>),
    /// Empty until the analyzer has inferred them.
    Table(Vec<ColumnDefinition>),
}
