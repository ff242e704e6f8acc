//! The names that a relation offers to the clauses above it.

use std::sync::{Arc, OnceLock};

use hashbrown::{HashMap, HashSet};

use super::renaming::Renaming;
use crate::catalog::quoted;
use crate::error::{Result, bail};
use crate::plan::{Column, ColumnId};

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub column: Column,
    /// The table's name, or its alias; empty for a computed column.
    pub qualifier: Arc<[String]>,
    /// Left out of `*`, and found only with its qualifier, as the second key of a USING join is.
    pub hidden: bool,
}

impl Entry {
    pub fn is_in(&self, qualifier: &[String]) -> bool {
        ends_with(&self.qualifier, qualifier)
    }

    pub fn full_name(&self) -> String {
        self.qualifier
            .last()
            .filter(|table| !table.starts_with("__auto_generated"))
            .map_or_else(|| self.column.name.to_string(), |table| format!("{table}.{}", self.column.name))
    }
}

impl From<Column> for Entry {
    fn from(column: Column) -> Entry {
        Entry { column, qualifier: Arc::default(), hidden: false }
    }
}

/// Columns in the order of `*`. The same column may come twice, also under another name.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    shared: Arc<Indexed>,
    /// What the input of a projection offered, which a filter or sort above it can still reach.
    pub beneath: Option<Arc<Scope>>,
}

#[derive(Debug, Default)]
struct Indexed {
    entries: Vec<Entry>,
    by_name: OnceLock<HashMap<String, Vec<usize>>>,
    by_id: OnceLock<HashMap<ColumnId, usize>>,
}

/// A name's column, and how many of its last parts are left over as fields.
pub(super) struct Found<'a> {
    pub entry: &'a Entry,
    pub fields: usize,
}

impl<E: Into<Entry>> FromIterator<E> for Scope {
    fn from_iter<I: IntoIterator<Item = E>>(entries: I) -> Scope {
        let entries = entries.into_iter().map(Into::into).collect();
        Scope { shared: Arc::new(Indexed { entries, ..Indexed::default() }), beneath: None }
    }
}

impl Scope {
    pub fn qualified(columns: impl IntoIterator<Item = Column>, qualifier: Vec<String>) -> Scope {
        let qualifier: Arc<[String]> = qualifier.into();
        columns.into_iter().map(|column| Entry { column, qualifier: qualifier.clone(), hidden: false }).collect()
    }

    pub fn above(self, beneath: Scope) -> Scope {
        Scope { beneath: Some(Arc::new(beneath)), ..self }
    }

    pub fn beside(&self, right: &Scope) -> Scope {
        self.entries().iter().chain(right.entries()).cloned().collect()
    }

    pub fn renamed(&self, renaming: &Renaming) -> Scope {
        let mut entries = self.entries().to_vec();
        entries.iter_mut().for_each(|entry| renaming.column(&mut entry.column));
        entries.into_iter().collect()
    }

    pub fn entries(&self) -> &[Entry] {
        &self.shared.entries
    }

    pub fn visible(&self) -> impl Iterator<Item = &Entry> {
        self.entries().iter().filter(|entry| !entry.hidden)
    }

    /// The columns of `*`.
    pub fn columns(&self) -> Vec<Column> {
        self.visible().map(|entry| entry.column.clone()).collect()
    }

    pub fn contains(&self, id: ColumnId) -> bool {
        self.get(id).is_some()
    }

    pub fn get(&self, id: ColumnId) -> Option<&Entry> {
        let index =
            self.shared.by_id.get_or_init(|| self.entries().iter().map(|entry| entry.column.id).zip(0..).collect());
        index.get(&id).map(|&position| &self.entries()[position])
    }

    /// This scope and those beneath it.
    pub fn layers(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(Some(self), |scope| scope.beneath.as_deref())
    }

    /// The positions of the entries that have a name.
    pub fn positions(&self, name: &str) -> &[usize] {
        let index = self.shared.by_name.get_or_init(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::with_capacity(self.entries().len());
            for (position, entry) in self.entries().iter().enumerate() {
                index.entry(entry.column.name.to_lowercase()).or_default().push(position);
            }
            index
        });
        index.get(&name.to_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Reads as much of `name` as it can as a qualifier, so `t.a` is a table's column before it is a struct's field.
    pub fn find(&self, name: &[String]) -> Result<Option<Found<'_>>> {
        const LONGEST_QUALIFIER: usize = 3;
        for hidden in [false, true] {
            for split in (usize::from(hidden)..name.len().min(LONGEST_QUALIFIER + 1)).rev() {
                let named = self.positions(&name[split]).iter().map(|&position| &self.entries()[position]);
                let mut matches = named.filter(|entry| entry.hidden == hidden && entry.is_in(&name[..split]));
                let Some(entry) = matches.next() else { continue };
                if let Some(other) = matches.find(|other| other.column != entry.column) {
                    let (one, other) = (entry.full_name(), other.full_name());
                    bail!(AMBIGUOUS_REFERENCE, "{} could be `{one}` or `{other}`", quoted(name));
                }
                return Ok(Some(Found { entry, fields: name.len() - split - 1 }));
            }
        }
        Ok(None)
    }
}

pub(super) fn same_name(left: &str, right: &str) -> bool {
    left.chars().flat_map(char::to_lowercase).eq(right.chars().flat_map(char::to_lowercase))
}

/// Whether `short` spells the last parts of `full`.
pub(super) fn ends_with(full: &[String], short: &[String]) -> bool {
    short.len() <= full.len() && full.iter().rev().zip(short.iter().rev()).all(|(own, given)| same_name(own, given))
}

/// The first name that comes a second time.
pub(super) fn repeated<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(name.to_lowercase()))
}

/// Each column once, in order.
pub(super) fn distinct(columns: impl IntoIterator<Item = Column>) -> impl Iterator<Item = Column> {
    let mut seen = HashSet::new();
    columns.into_iter().filter(move |column| seen.insert(column.id))
}
