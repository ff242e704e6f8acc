//! The SQL functions on CSV text.

use arrow::array::AsArray;

use super::super::records::{Records, Row, constant_text, sample};
use super::super::schema::type_sql;
use super::{Cells, Inference, Settings, line, writer};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::collections::struct_array;
use crate::functions::semistructured::options::options_in;
use crate::functions::{Call, Function, Kernel};
use crate::options::Options;
use crate::types::{Field, Type};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["from_csv"],
        params: "csvStr, schema, options?",
        doc: "Parses one CSV record as a struct. Cells that do not fit become NULL, unless the option `mode` is \
              `FAILFAST`. The options are those of CSV files.",
        examples: &[("from_csv('7;JFK', 'id INT, code STRING', map('sep', ';'))", r#"{"id":7,"code":"JFK"}"#)],
        definition: Scalar(from_csv),
    },
    Function {
        names: &["to_csv"],
        params: "expr, options?",
        doc: "Writes a struct as one CSV record.",
        examples: &[("to_csv(struct(7, NULL, 'a,b'))", r#"7,,"a,b""#)],
        definition: Scalar(to_csv),
    },
    Function {
        names: &["schema_of_csv"],
        params: "csv, options?",
        doc: "The type that is inferred from a constant CSV record.",
        examples: &[("schema_of_csv('2.5,2021-02-03')", "STRUCT<_c0: DOUBLE, _c1: DATE>")],
        definition: Scalar(schema_of_csv),
    },
];

fn settings(call: &Call, options: &Options) -> Result<Settings> {
    Settings::new(options, &call.context.config.time_zone)
}

fn from_csv(call: &mut Call) -> Result<Kernel> {
    let options = options_in(call, 2)?;
    let (records, settings) = (Records::bind(call, &options)?, settings(call, &options)?);
    settings.formats.check_readable()?;
    let Type::Struct(fields) = records.parsed.clone() else {
        bail!(INVALID_SCHEMA, "the schema of `from_csv` must be a struct");
    };
    if let Some(field) = fields.iter().find(|field| !Cells::reads(&field.ty)) {
        bail!(UNSUPPORTED_DATATYPE, "the type {} of the field `{}` is not supported in CSV", field.ty, field.name);
    }
    let may_fail = records.may_fail();
    let kernel = Kernel::strict(records.ty.clone(), move |args| {
        let (lines, mut scratch) = (args.strings(0), String::new());
        let mut columns: Vec<Cells> = fields.iter().map(|field| Cells::new(&field.ty, &settings)).collect();
        let parse = |row| {
            let (mut count, mut fits) = (0, true);
            line::split(lines.get(row).unwrap_or_default(), &settings, &mut scratch, |cell| {
                match (columns.get_mut(count), cell) {
                    (Some(column), Some(cell)) => fits &= column.push(cell),
                    (Some(column), None) => column.push_null(),
                    (None, _) => {}
                }
                count += 1;
            });
            columns.iter_mut().skip(count).for_each(Cells::push_null);
            match fits && count == columns.len() {
                _ if lines.is_null(row) => Row::Absent,
                true => Row::Sound,
                false => Row::Corrupt,
            }
        };
        let rows: Vec<Row> = (0..args.rows()).map(parse).collect();
        let columns = columns.into_iter().map(Cells::finish).collect();
        records.finish(args, struct_array(&records.parsed.to_arrow(), columns, None, rows.len())?, &rows)
    });
    Ok(if may_fail { kernel } else { kernel.never_fails() })
}

fn to_csv(call: &mut Call) -> Result<Kernel> {
    let settings = settings(call, &options_in(call, 1)?)?;
    let fields = match call.ty(0) {
        Type::Null => return Ok(Kernel::null(Type::String)),
        Type::Struct(fields) if !call.ty(0).contains(&|ty| *ty == Type::Variant) => fields,
        _ => return Err(call.mismatch(0, "a STRUCT without a VARIANT")),
    };
    let kernel = Kernel::strict(Type::String, move |args| {
        let structs = args.array(0)?;
        let write = writer(structs.as_struct().columns(), &fields, &settings);
        args.print(write)
    });
    Ok(kernel.never_fails())
}

fn schema_of_csv(call: &mut Call) -> Result<Kernel> {
    let (sample, settings) = (sample(call)?, settings(call, &options_in(call, 1)?)?);
    let (inference, mut fields) = (Inference::new(&settings), Vec::new());
    line::split(&sample, &settings, &mut String::new(), |cell| {
        let ty = Some(inference.widen(&Type::Null, cell.unwrap_or_default())).filter(|ty| *ty != Type::Null);
        fields.push(Field::new(format!("_c{}", fields.len()), ty.unwrap_or(Type::String)));
    });
    Ok(constant_text(type_sql(&Type::Struct(fields.into()), "STRUCT")))
}
