//! What `from_json` and `from_csv` have in common: a schema, and a way to treat bad input.

use arrow::array::{ArrayRef, AsArray, BooleanArray};

use super::schema::parse_schema;
use crate::error::{Error, Result, bail};
use crate::functions::collections::struct_array;
use crate::functions::strings::require_strings;
use crate::functions::{Args, Call, Kernel};
use crate::options::Options;
use crate::types::{Field, Scalar, Type};
use crate::vector::Vector;

/// The result of a function that parses its first argument by the schema in its second.
pub struct Records {
    pub ty: Type,
    /// `ty` without the field for corrupt records.
    pub parsed: Type,
    corrupt_field: Option<usize>,
    fails_fast: bool,
}

impl Records {
    pub fn bind(call: &mut Call, options: &Options) -> Result<Records> {
        require_strings(call, 1)?;
        if options.get("singleVariantColumn").is_some() {
            return Err(Error::unsupported("the option `singleVariantColumn`"));
        }
        let schema = call.constant(1);
        let Some(schema) = schema.as_ref().and_then(|schema| schema.as_str()) else {
            bail!(INVALID_SCHEMA, "the schema of `{}` must be a constant string", call.name);
        };
        let ty = parse_schema(schema, call.context)?;
        if ty.contains(&|ty| matches!(ty, Type::Char(_) | Type::Varchar(_))) {
            bail!(UNSUPPORTED_CHAR_OR_VARCHAR_AS_STRING, "the schema of `{}` cannot have CHAR or VARCHAR", call.name);
        }
        let mode = options.get("mode").unwrap_or_default();
        if mode.eq_ignore_ascii_case("DROPMALFORMED") {
            bail!(PARSE_MODE_UNSUPPORTED, "the mode of `{}` must be PERMISSIVE or FAILFAST", call.name);
        }
        let corrupt_name = options.get("columnNameOfCorruptRecord").unwrap_or("_corrupt_record");
        let mut fields: Vec<Field> = if let Type::Struct(fields) = &ty { fields.to_vec() } else { Vec::new() };
        let corrupt_field = fields.iter().position(|field| field.name == corrupt_name);
        let parsed = match corrupt_field.map(|position| fields.remove(position).ty) {
            Some(Type::String) => Type::Struct(fields.into()),
            Some(_) => bail!(INVALID_CORRUPT_RECORD_TYPE, "the field `{corrupt_name}` must be a STRING"),
            None => ty.clone(),
        };
        Ok(Records { ty, parsed, corrupt_field, fails_fast: mode.eq_ignore_ascii_case("FAILFAST") })
    }

    pub fn may_fail(&self) -> bool {
        self.fails_fast
    }

    /// The result, from the parsed column and each row's state. The struct of a corrupt row is never NULL.
    pub fn finish(&self, args: &Args, parsed: ArrayRef, rows: &[Row]) -> Result<Vector> {
        if self.fails_fast
            && let Some(row) = rows.iter().position(|row| *row == Row::Corrupt)
        {
            bail!(MALFORMED_RECORD_IN_PARSING, "the record '{}' does not fit the schema", args.strings(0).at(row));
        }
        let Some(structs) = parsed.as_struct_opt() else { return Ok(parsed.into()) };
        let mut columns = structs.columns().to_vec();
        if let Some(position) = self.corrupt_field {
            let is_sound = BooleanArray::new(rows.iter().map(|row| *row != Row::Corrupt).collect(), None);
            columns.insert(position, arrow::compute::nullif(&args.array(0)?, &is_sound)?);
        }
        let nulls = rows.contains(&Row::Absent).then(|| rows.iter().map(|row| *row != Row::Absent).collect());
        struct_array(args.layout(), columns, nulls, rows.len()).map(Vector::Flat)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Row {
    Sound,
    Corrupt,
    Absent,
}

/// The text from which `schema_of_json` or `schema_of_csv` infers.
pub fn sample(call: &Call) -> Result<String> {
    match call.require_constant(0)?.as_str() {
        Some(sample) => Ok(sample.to_string()),
        None => Err(call.mismatch(0, "a STRING that is not NULL")),
    }
}

/// A kernel whose result was worked out when it was bound.
pub fn constant_text(text: String) -> Kernel {
    let value = Scalar::from(text);
    Kernel::strict(Type::String, move |args| Ok(Vector::constant(&value, args.rows()))).never_fails()
}
