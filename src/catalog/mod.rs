//! The named things of a session: databases, tables, views, SQL functions and variables. A warehouse makes some last.
//!
//! Names arrive as their dot-separated parts, and are matched without regard to case.

mod entry;
mod folder;
mod manifest;
mod rows;
mod warehouse;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use entry::*;
pub use rows::Rows;
pub use warehouse::{Lease, Warehouse};

use crate::error::{Error, Result, bail, did_you_mean, error};
use crate::types::Scalar;

/// The only catalog, which names may start with.
pub const CATALOG: &str = "spark_catalog";
pub const DEFAULT_DATABASE: &str = "default";
/// What qualifies the name of a global temporary view.
pub const GLOBAL_TEMP: &str = "global_temp";

/// Where a table, view or function is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Temp,
    GlobalTemp,
    Database(String),
}

/// The full name of a table, view or function, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub place: Place,
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Database {
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Scalar,
    /// The text of the expression that `SET VAR name = DEFAULT` evaluates.
    pub default: Option<String>,
}

/// Cloning it copies no rows, so a statement can work on a snapshot.
#[derive(Clone, Debug)]
pub struct Catalog {
    current_database: String,
    databases: BTreeMap<String, Database>,
    tables: BTreeMap<Key, Arc<Entry>>,
    functions: BTreeMap<Key, Arc<SqlFunction>>,
    /// By name in lower case; see [`Catalog::variable_name`].
    pub variables: BTreeMap<String, Variable>,
    warehouse: Option<Arc<Warehouse>>,
    /// The warehouse's list as it was last read or written.
    manifest: Option<Arc<str>>,
}

impl Default for Catalog {
    fn default() -> Catalog {
        Catalog {
            current_database: DEFAULT_DATABASE.to_owned(),
            databases: BTreeMap::from([(DEFAULT_DATABASE.to_owned(), Database::default())]),
            tables: BTreeMap::new(),
            functions: BTreeMap::new(),
            variables: BTreeMap::new(),
            warehouse: None,
            manifest: None,
        }
    }
}

impl Key {
    pub fn new(place: Place, name: &str) -> Key {
        Key { place, name: name.to_lowercase() }
    }

    pub fn is_temporary(&self) -> bool {
        !matches!(self.place, Place::Database(_))
    }

    /// The longest name by which a query can call it.
    pub fn parts(&self) -> Vec<String> {
        match &self.place {
            Place::Temp => vec![self.name.clone()],
            Place::GlobalTemp => vec![GLOBAL_TEMP.to_owned(), self.name.clone()],
            Place::Database(database) => vec![CATALOG.to_owned(), database.clone(), self.name.clone()],
        }
    }

    /// What `name` means among lasting objects while `database` is current, whether or not it exists.
    pub fn in_database(name: &[String], database: &str) -> Result<Key> {
        let (database, name) = match name {
            [name] => (database, name),
            [database, name] => (database.as_str(), name),
            [catalog, database, name] if catalog.eq_ignore_ascii_case(CATALOG) => (database.as_str(), name),
            _ => bail!(REQUIRES_SINGLE_PART_NAMESPACE, "{} has too many parts: write `database`.`name`", quoted(name)),
        };
        let database = database.to_lowercase();
        Ok(Key::new(if database == GLOBAL_TEMP { Place::GlobalTemp } else { Place::Database(database) }, name))
    }
}

impl Catalog {
    pub fn current_database(&self) -> &str {
        &self.current_database
    }

    /// The database that `name` spells, in lower case, whether or not it exists.
    pub fn database_name(name: &[String]) -> Result<String> {
        match name {
            [database] => Ok(database.to_lowercase()),
            [catalog, database] if catalog.eq_ignore_ascii_case(CATALOG) => Ok(database.to_lowercase()),
            _ => Err(error!(SCHEMA_NOT_FOUND, "there is no database {}", quoted(name))),
        }
    }

    pub fn databases(&self) -> impl Iterator<Item = &str> {
        self.databases.keys().map(String::as_str)
    }

    pub fn database(&self, name: &str) -> Result<&Database> {
        self.databases.get(name).ok_or_else(|| {
            error!(SCHEMA_NOT_FOUND, "there is no database `{name}`{}", did_you_mean(name, self.databases()))
        })
    }

    /// Adds a database, or replaces the comment and properties of one that exists.
    pub fn put_database(&mut self, name: &str, database: Database) -> Result<()> {
        if name == GLOBAL_TEMP {
            bail!(RESERVED_DATABASE_NAME, "the name `{GLOBAL_TEMP}` is kept for global temporary views");
        }
        check_spelling(name)?;
        self.databases.insert(name.to_owned(), database);
        Ok(())
    }

    pub fn drop_database(&mut self, name: &str, cascade: bool) -> Result<()> {
        self.database(name)?;
        if name == DEFAULT_DATABASE {
            return Err(Error::unsupported("dropping the default database"));
        }
        let place = Place::Database(name.to_owned());
        if !cascade && self.tables.keys().chain(self.functions.keys()).any(|key| key.place == place) {
            bail!(SCHEMA_NOT_EMPTY, "the database `{name}` is not empty: add CASCADE to drop what it holds");
        }
        self.tables.retain(|key, _| key.place != place);
        self.functions.retain(|key, _| key.place != place);
        self.databases.remove(name);
        Ok(())
    }

    pub fn use_database(&mut self, name: &str) -> Result<()> {
        self.database(name)?;
        self.current_database = name.to_owned();
        Ok(())
    }

    /// The table or view that a query means by `name` while `database` is current: a temporary view comes first.
    pub fn find_table(&self, name: &[String], database: &str) -> Option<(&Key, &Arc<Entry>)> {
        find(&self.tables, name, database)
    }

    /// As [`Catalog::find_table`] in the current database, with an error if there is none.
    pub fn require_table(&self, name: &[String]) -> Result<(&Key, &Arc<Entry>)> {
        self.find_table(name, &self.current_database).ok_or_else(|| self.no_such_table(name, []))
    }

    /// The error for a missing table. `others` are further names that it could have been meant for.
    pub fn no_such_table<'a>(&'a self, name: &[String], others: impl IntoIterator<Item = &'a str>) -> Error {
        let known = self.tables.keys().map(|key| key.name.as_str()).chain(others);
        let advice = match name {
            [_, .., last] if ["csv", "tsv", "json", "jsonl", "parquet", "gz"].contains(&last.as_str()) => {
                format!("; a file needs quotes, as in '{}'", name.join("."))
            }
            _ => did_you_mean(name.last().map_or("", String::as_str), known),
        };
        error!(TABLE_OR_VIEW_NOT_FOUND, "there is no table or view {}{advice}", quoted(name))
    }

    pub fn table(&self, key: &Key) -> Option<&Arc<Entry>> {
        self.tables.get(key)
    }

    pub fn tables(&self) -> impl Iterator<Item = (&Key, &Arc<Entry>)> {
        self.tables.iter()
    }

    /// Adds or replaces a table or view.
    pub fn put_table(&mut self, key: Key, entry: Entry) -> Result<()> {
        self.check_key(&key)?;
        self.tables.insert(key, Arc::new(entry));
        Ok(())
    }

    pub fn remove_table(&mut self, key: &Key) -> Option<Arc<Entry>> {
        self.tables.remove(key)
    }

    /// The SQL function that a query means by `name` while `database` is current: a temporary one comes first.
    pub fn find_function(&self, name: &[String], database: &str) -> Option<(&Key, &Arc<SqlFunction>)> {
        find(&self.functions, name, database)
    }

    pub fn function(&self, key: &Key) -> Option<&Arc<SqlFunction>> {
        self.functions.get(key)
    }

    pub fn functions(&self) -> impl Iterator<Item = (&Key, &Arc<SqlFunction>)> {
        self.functions.iter()
    }

    /// Adds or replaces a SQL function.
    pub fn put_function(&mut self, key: Key, function: SqlFunction) -> Result<()> {
        self.check_key(&key)?;
        self.functions.insert(key, Arc::new(function));
        Ok(())
    }

    pub fn remove_function(&mut self, key: &Key) -> Option<Arc<SqlFunction>> {
        self.functions.remove(key)
    }

    /// The key in `variables` of `name`, `session.name` or `system.session.name`.
    pub fn variable_name(name: &[String]) -> Option<String> {
        let (last, qualifier) = name.split_last()?;
        let mut expected = ["session", "system"].into_iter();
        let fits = |part: &String| expected.next().is_some_and(|word| part.eq_ignore_ascii_case(word));
        qualifier.iter().rev().all(fits).then(|| last.to_lowercase())
    }

    fn check_key(&self, key: &Key) -> Result<()> {
        match &key.place {
            Place::Database(database) => self.database(database).and_then(|_| check_spelling(&key.name)),
            _ => Ok(()),
        }
    }
}

fn find<'a, T>(all: &'a BTreeMap<Key, T>, name: &[String], database: &str) -> Option<(&'a Key, &'a T)> {
    let temporary = if let [name] = name { all.get_key_value(&Key::new(Place::Temp, name)) } else { None };
    temporary.or_else(|| all.get_key_value(&Key::in_database(name, database).ok()?))
}

fn check_spelling(name: &str) -> Result<()> {
    if name.is_empty() || !name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_') {
        bail!(INVALID_SCHEMA_OR_RELATION_NAME, "the name `{name}` may hold only letters, digits and underscores");
    }
    Ok(())
}

/// A name as messages show it.
pub fn quoted(name: &[String]) -> String {
    format!("`{}`", name.join("`.`"))
}
