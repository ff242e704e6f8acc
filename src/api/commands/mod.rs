//! Running statements.

mod alter;
mod definitions;
mod describe;
mod external;
mod listing;
mod show;
mod tables;
mod variables;

use listing::Listing;

use super::frame::Purpose;
use super::snapshot::Snapshot;
use super::{DataFrame, settings};
use crate::catalog::Catalog;
use crate::error::{Error, Result, Span, bail};
use crate::formats::{Destination, SaveMode};
use crate::plan::unresolved::{CopyTo, Describe, ExplainFormat, ExplainMode, Expr, Setting, Show, Statement};
use crate::types::Type;

impl Snapshot {
    pub fn run(&self, statement: Statement) -> Result<DataFrame> {
        match statement {
            Statement::Query(relation) => self.frame(relation),
            Statement::Explain { mode, format, statement } => self.explain_statement(*statement, mode, format),
            Statement::Summarize(relation) => self.frame(relation)?.summarize(),
            Statement::Show(show @ Show::CreateTable(_)) => {
                Ok(self.show(show)?.into_frame(self)?.with_purpose(Purpose::Text))
            }
            Statement::Show(show) => self.show(show)?.into_frame(self),
            Statement::Describe(describe @ Describe::Function { .. }) => {
                Ok(self.describe(describe)?.into_frame(self)?.with_purpose(Purpose::Text))
            }
            Statement::Describe(describe) => self.describe(describe)?.into_frame(self),
            Statement::Setting(setting) => self.setting(setting),
            Statement::ExecuteImmediate { sql, into, using } => self.execute_immediate(&sql, into, &using, 1),
            Statement::Copy(copy) => self.copy(*copy),
            Statement::Cache { target, query } => self.cache(&target, query).and_then(|()| self.done()),
            Statement::Uncache { target, if_exists } => self.uncache(target, if_exists).and_then(|()| self.done()),
            Statement::Refresh(target) => self.refresh(target).and_then(|()| self.done()),
            statement => {
                // Other statements may have changed the catalog while this one waited its turn.
                self.session.change_catalog(|catalog| self.renewed().change(catalog, statement))?;
                self.done()
            }
        }
    }

    fn change(&self, catalog: &mut Catalog, statement: Statement) -> Result<()> {
        let at = |span: Span| move |error: Error| error.at(span);
        match statement {
            Statement::Variable(command) => self.change_variables(catalog, command),
            Statement::Database(target, command) => self.database(catalog, &target, command).map_err(at(target.span)),
            Statement::CreateTable(table) => self.create_table(catalog, &table),
            Statement::CreateView(view) => self.create_view(catalog, &view),
            Statement::CreateFunction(function) => self.create_function(catalog, &function),
            Statement::Alter { kind, target, change } => self.alter(catalog, kind, &target, change),
            Statement::Drop { kind, target, if_exists } => {
                self.drop_object(catalog, kind, &target, if_exists).map_err(at(target.span))
            }
            Statement::Truncate { target, partition } => self.truncate(catalog, &target, &partition),
            Statement::Insert(inserts) => {
                let mut targets = std::collections::BTreeSet::new();
                for insert in &inserts {
                    if !targets.insert(self.table(&insert.target)?.0) {
                        return Err(Error::unsupported("a second insert into one table").at(insert.target.span));
                    }
                }
                inserts.iter().try_for_each(|insert| self.insert(catalog, insert))?;
                // New files in a table's location do not show in the catalog.
                targets.iter().for_each(|key| self.session.cache().forget_users_of(&key.name));
                Ok(())
            }
            _ => Err(Error::internal("a statement that changes nothing was run as a change")),
        }
    }

    /// The result of a command that has nothing to say.
    fn done(&self) -> Result<DataFrame> {
        Ok(self.local(Vec::new(), Vec::new())?.with_purpose(Purpose::Acknowledgement))
    }

    fn copy(&self, CopyTo { query, path, is_folder, partition_by, options }: CopyTo) -> Result<DataFrame> {
        let mut destination = Destination { path, is_folder, partition_by, ..Destination::default() };
        for (key, value) in options {
            match key.to_lowercase().as_str() {
                "format" => destination.format = Some(value.to_lowercase()),
                "mode" => destination.mode = SaveMode::named(&value)?,
                "overwrite" if value.eq_ignore_ascii_case("true") => destination.mode = SaveMode::Overwrite,
                "overwrite" if value.eq_ignore_ascii_case("false") => {}
                _ => destination.options.push((key, value)),
            }
        }
        let frame = self.frame(query)?;
        if frame.is_streaming() { frame.copy_stream(destination) } else { frame.write_to(&destination) }?;
        self.done()
    }

    fn explain_statement(&self, statement: Statement, mode: ExplainMode, format: ExplainFormat) -> Result<DataFrame> {
        let is_query = matches!(statement, Statement::Query(_));
        let relation = match statement {
            Statement::Query(query) => Some(query),
            Statement::Copy(copy) => Some(copy.query),
            Statement::Insert(mut inserts) if inserts.len() == 1 => inserts.pop().map(|insert| insert.query),
            Statement::CreateTable(table) => table.query,
            _ => None,
        };
        let Some(relation) = relation.filter(|_| is_query || mode != ExplainMode::Analyze) else {
            return Err(Error::unsupported("EXPLAIN of this kind of statement"));
        };
        let text = self.frame(relation)?.explain_as(mode, format)?;
        Ok(Listing::of(["plan"], [[text]]).into_frame(self)?.with_purpose(Purpose::Text))
    }

    fn setting(&self, setting: Setting) -> Result<DataFrame> {
        let value = |key: &str| self.session.get(key).unwrap_or_else(|| "<undefined>".to_owned());
        let pairs = |keys: Vec<&str>| {
            Listing::of(["key", "value"], keys.into_iter().map(|key| [key.to_owned(), value(key)])).into_frame(self)
        };
        let (key, new_value) = match setting {
            Setting::List { verbose: false } => {
                let known = settings::KNOWN.iter().map(|known| known.key);
                return pairs(known.chain(self.config().other.keys().map(String::as_str)).collect());
            }
            Setting::List { verbose: true } => {
                let row = |known: &settings::Known| [known.key.to_owned(), value(known.key), known.meaning.to_owned()];
                return Listing::of(["key", "value", "meaning"], settings::KNOWN.iter().map(row)).into_frame(self);
            }
            Setting::Get(key) => return pairs(vec![&key]),
            Setting::Reset(key) => {
                self.session.change_config(|config| settings::reset(config, key.as_deref()))?;
                return self.done();
            }
            Setting::TimeZone(None) => return self.setting(Setting::Reset(Some(settings::TIME_ZONE.to_owned()))),
            Setting::TimeZone(Some(zone)) => {
                (settings::TIME_ZONE.to_owned(), self.zone_name(&zone).map_err(|error| error.at(zone.span))?)
            }
            Setting::Set { key, .. } if self.catalog.variables.contains_key(&key.to_lowercase()) => {
                bail!(UNSUPPORTED_FEATURE, "`{key}` is a variable: write SET VARIABLE {key} = …")
            }
            Setting::Set { key, value } => (key.strip_prefix("hivevar:").map_or(key.clone(), str::to_owned), value),
        };
        self.session.set(&key, &new_value)?;
        Ok(pairs(vec![&key])?.with_purpose(Purpose::Acknowledgement))
    }

    fn zone_name(&self, zone: &Expr) -> Result<String> {
        let value = self.analyzer().constant(zone)?;
        match (value.ty(), value.as_str(), value.stored_integer()) {
            (_, Some(name), _) => Ok(name.to_owned()),
            (Type::DayTime(..), _, Some(micros)) if micros % 1_000_000 == 0 => {
                let (sign, seconds) = (if micros < 0 { '-' } else { '+' }, micros.abs() / 1_000_000);
                Ok(format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60))
            }
            _ => bail!(INVALID_TIMEZONE, "a time zone is a string, or an interval of whole seconds"),
        }
    }
}
