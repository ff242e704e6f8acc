//! Relations without an end, and their watermarks.

use std::mem;
use std::sync::Arc;

use super::Unbounded;
use super::bind::shown;
use super::resolver::{Resolved, Resolver};
use crate::catalog::EntryKind;
use crate::config::{Config, Inference, shown_paths, without_credentials};
use crate::error::{Error, Result, Span, bail, error};
use crate::formats;
use crate::functions::Kernel;
use crate::functions::conditional::fixed_microseconds;
use crate::options::Options;
use crate::plan::unresolved::{self as ast, Files, Relation};
use crate::plan::{Bound, Expr};
use crate::types::{Field, Type};

/// A watermark is a filter that passes all rows, on a call of this name with the column and the delay in microseconds.
pub const WATERMARK: &str = "watermark";

/// As the constant ORDER BY of a `row_number()` that drops duplicates, it lets a stream forget keys by the watermark.
pub const WITHIN_WATERMARK: &str = "within watermark";

impl Resolver<'_> {
    pub fn stream(&mut self, input: &Relation, options: &[(String, String)]) -> Result<Resolved> {
        let Some((mut files, qualifier)) = self.files_of(input)? else {
            let (resolved, is_streaming) = self.maybe_streaming(input)?;
            if !is_streaming {
                bail!(
                    UNSUPPORTED_STREAMING_SOURCE,
                    "STREAM takes a folder, a view made with USING, or a view of a stream"
                );
            }
            if !options.is_empty() {
                return Err(Error::unsupported("giving options to a view that is a stream already"));
            }
            return Ok(resolved);
        };
        files.options.extend_from_slice(options);
        (self.reads_table, self.reads_stream) = (true, true);
        let name = qualifier.last().map_or_else(|| shown_paths(&files.paths), |name| without_credentials(name));
        let table = unbounded(Files { span: Span::default(), ..files }, &self.context.config)?;
        Ok(self.scan(Arc::new(table), &name, qualifier))
    }

    /// The files that a relation stands for, with the name that qualifies their columns.
    fn files_of(&mut self, relation: &Relation) -> Result<Option<(Files, Vec<String>)>> {
        let name = match relation {
            Relation::Files(files) => return Ok(Some((files.clone(), Vec::new()))),
            Relation::Table { name, .. } => self.name(name)?.into_owned(),
            _ => return Ok(None),
        };
        if matches!(&name[..], [name] if self.text.ctes.iter().any(|cte| super::scope::same_name(&cte.name, name))) {
            return Err(Error::unsupported("STREAM of a CTE, in place of STREAM inside it,"));
        }
        let Some((key, entry)) = self.find_table(&name) else {
            return Ok(super::table::files_by_name(&name, Span::default()).map(|files| (files, name)));
        };
        let EntryKind::Files(files) = &entry.kind else { return Ok(None) };
        if key.is_temporary() {
            self.use_temporary("view", &key.name)?;
        }
        Ok(Some((files.clone(), key.parts())))
    }

    fn maybe_streaming(&mut self, relation: &Relation) -> Result<(Resolved, bool)> {
        let before = mem::take(&mut self.reads_stream);
        let (resolved, is_streaming) = (self.relation(relation)?, self.reads_stream);
        self.reads_stream |= before;
        Ok((resolved, is_streaming))
    }

    /// As in Spark, it changes nothing in a query that is not a stream.
    pub fn watermark(&mut self, input: &Relation, time: &ast::Expr, delay: &ast::Expr) -> Result<Resolved> {
        let (input, is_streaming) = self.maybe_streaming(input)?;
        let column = self.over(&input.scope, "WATERMARK", |resolver| resolver.expr(time))?;
        if column.as_column().is_none() {
            let error = error!(
                REQUIRES_EXPLICIT_NAME_IN_WATERMARK_CLAUSE,
                "a watermark takes a column, or `expression AS name`"
            );
            return Err(error.at(time.span));
        }
        if !matches!(column.ty(), Type::Timestamp | Type::TimestampNtz) {
            let error = error!(
                EVENT_TIME_IS_NOT_ON_TIMESTAMP_TYPE,
                "the event time is {}, not a TIMESTAMP",
                shown(column.ty())
            );
            return Err(error.at(time.span));
        }
        let micros =
            fixed_microseconds(self.constant(delay)?, &self.context.config).map_err(|error| error.at(delay.span))?;
        let Some(micros @ 0..) = micros else {
            let error =
                error!(CANNOT_PARSE_INTERVAL, "the delay of a watermark cannot be negative, or have months or years");
            return Err(error.at(delay.span));
        };
        let function = Bound::new(WATERMARK, Kernel::constant(true.into()));
        let marker = is_streaming.then(|| Expr::Call { function, args: vec![column, Expr::literal(micros)] });
        Ok(input.map_plan(|plan| plan.filter(marker.into_iter().collect())))
    }
}

/// Whether rows of this format come from something other than files, and so can only be a stream.
pub fn is_always_stream(files: &Files) -> bool {
    matches!(files.format.as_deref(), Some("socket" | "kafka" | "rate"))
}

fn unbounded(mut files: Files, config: &Config) -> Result<Unbounded> {
    if is_always_stream(&files) {
        return Ok(Unbounded { fields: fixed_fields(&files)?, files, is_inferred: false });
    }
    if files.paths.is_empty() {
        bail!(PATH_NOT_FOUND, "a stream of files needs the path of a folder");
    }
    // All of the files that are there now have a say, since the columns cannot change later.
    let config = Config { inference: Inference::All, ..config.clone() };
    let is_text = files.format.as_deref() == Some("text");
    let is_inferred = files.schema.is_none() && !is_text;
    if is_text {
        files.schema.get_or_insert_with(|| vec![Field::new("value", Type::String)]);
    }
    let table = formats::open(&files, &config)?;
    files.format.get_or_insert_with(|| table.format().to_owned());
    Ok(Unbounded { fields: table.fields().to_vec(), files, is_inferred })
}

fn fixed_fields(files: &Files) -> Result<Vec<Field>> {
    let format = files.format.as_deref().unwrap_or_default();
    if files.schema.is_some() || !files.paths.is_empty() {
        bail!(INVALID_OPTIONS, "a {format} stream has columns of its own, and no path");
    }
    let options: Options = files.options.iter().cloned().collect();
    let mut fields = match format {
        "socket" => vec![("value", Type::String)],
        "rate" => vec![("timestamp", Type::Timestamp), ("value", Type::BigInt)],
        _ => vec![
            ("key", Type::Binary),
            ("value", Type::Binary),
            ("topic", Type::String),
            ("partition", Type::Int),
            ("offset", Type::BigInt),
            ("timestamp", Type::Timestamp),
            ("timestampType", Type::Int),
        ],
    };
    if options.flag("includeTimestamp", false)? {
        fields.push(("timestamp", Type::Timestamp));
    }
    if options.flag("includeHeaders", false)? {
        let header = [Field::new("key", Type::String), Field::new("value", Type::Binary)];
        fields.push(("headers", Type::array(Type::Struct(header.into()))));
    }
    Ok(fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
}
