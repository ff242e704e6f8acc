//! The rows of cached tables and views, which queries read in their place.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::snapshot::Snapshot;
use crate::catalog::{Catalog, Entry, EntryKind, Key};
use crate::error::Result;
use crate::plan::unresolved::*;
use crate::sql::{Lexeme, parse_name};
use crate::types::Type;

#[derive(Debug, Default)]
pub struct Cache {
    entries: BTreeMap<Key, Cached>,
    /// The last catalog that was asked about, and the answer.
    overlay: Option<(Arc<Catalog>, Arc<Catalog>)>,
}

#[derive(Debug)]
struct Cached {
    rows: Arc<Relation>,
    /// A catalog for which `rows` are right.
    basis: Arc<Catalog>,
    sources: Sources,
}

/// Every name that a definition may use, by its last part in lower case; `None` if it computes names.
type Sources = Option<BTreeSet<String>>;

impl Cache {
    /// `catalog` with rows in place of what is cached. It first drops the rows that are no longer right for it.
    pub fn overlay(&mut self, catalog: &Arc<Catalog>) -> Arc<Catalog> {
        if let Some((_, overlay)) = self.overlay.as_ref().filter(|(last, _)| Arc::ptr_eq(last, catalog)) {
            return overlay.clone();
        }
        self.overlay = None;
        self.entries.retain(|_, cached| agree(&cached.basis, catalog, &cached.sources));
        if self.entries.is_empty() {
            return catalog.clone();
        }
        let mut overlay = Catalog::clone(catalog);
        for (key, cached) in &mut self.entries {
            cached.basis = catalog.clone();
            // The key is in the catalog already, so it is a valid one.
            _ = overlay.put_table(key.clone(), Entry::from(EntryKind::Frame(cached.rows.clone())));
        }
        self.overlay.insert((catalog.clone(), Arc::new(overlay))).1.clone()
    }

    fn remove(&mut self, key: &Key) -> bool {
        self.overlay = None;
        self.entries.remove(key).is_some()
    }

    pub fn forget_users_of(&mut self, name: &str) {
        self.overlay = None;
        self.entries.retain(|_, cached| !includes(&cached.sources, name));
    }
}

impl Snapshot {
    pub(super) fn cache(&self, target: &Target, query: Option<Box<ViewQuery>>) -> Result<()> {
        let Some(query) = query else { return self.keep_rows(self.table(target)?.0, target) };
        let (target, source) = (target.clone(), ViewSource::Query(*query));
        let (if_exists, lifetime) = (IfExists::Fail, Lifetime::Temporary);
        let view =
            CreateView { target: target.clone(), if_exists, lifetime, source, comment: None, properties: Vec::new() };
        self.run(Statement::CreateView(Box::new(view)))?;
        self.renewed().cache(&target, None).inspect_err(|_| {
            _ = self.run(Statement::Drop { kind: ObjectKind::View, target: target.clone(), if_exists: true });
        })
    }

    pub(super) fn uncache(&self, target: Option<Target>, if_exists: bool) -> Result<()> {
        match target.map(|target| self.table(&target)) {
            None => *self.session.cache() = Cache::default(),
            Some(Ok((key, _))) => _ = self.session.cache().remove(key),
            Some(Err(_)) if if_exists => {}
            Some(Err(error)) => return Err(error),
        }
        Ok(())
    }

    /// Computes a table's rows again if they are cached, and drops what was cached from them.
    pub(super) fn refresh(&self, target: Option<Target>) -> Result<()> {
        let Some(target) = target else { return self.uncache(None, true) };
        let (key, _) = self.table(&target)?;
        let was_cached = self.session.cache().remove(key);
        self.session.cache().forget_users_of(&key.name);
        if was_cached { self.renewed().keep_rows(key, &target) } else { Ok(()) }
    }

    fn keep_rows(&self, key: &Key, target: &Target) -> Result<()> {
        let sources = sources(&self.catalog, &key.name);
        // Plain rows would forget that comparisons with a CHAR column pad the other side.
        let has_char = |(key, entry): (&Key, &Arc<Entry>)| {
            let EntryKind::Table(table) = &entry.kind else { return false };
            includes(&sources, &key.name) && table.columns.iter().any(|column| matches!(column.ty, Type::Char(_)))
        };
        if self.catalog.tables().any(has_char) {
            return Ok(());
        }
        let table = Relation::Table { name: Name::Parts(key.parts()), span: target.span };
        let rows = self.replanning(|snapshot| snapshot.execute(snapshot.analyzer().query(&table)?)?.into_cached())?;
        let mut cache = self.session.cache();
        cache.overlay = None;
        cache.entries.insert(key.clone(), Cached { rows, basis: self.catalog.clone(), sources });
        Ok(())
    }
}

fn includes(sources: &Sources, name: &str) -> bool {
    sources.as_ref().is_none_or(|names| names.contains(name))
}

/// Follows every word of a definition that could be a name, which errs only on the side of dropping rows.
fn sources(catalog: &Catalog, name: &str) -> Sources {
    let (mut found, mut unvisited) = (BTreeSet::new(), vec![name.to_owned()]);
    while let Some(name) = unvisited.pop() {
        if name == "identifier" {
            return None;
        }
        if found.contains(&name) {
            continue;
        }
        let views = catalog.tables().filter(|(key, _)| key.name == name).filter_map(|(_, entry)| match &entry.kind {
            EntryKind::View(view) => Some(&view.text),
            _ => None,
        });
        let functions = catalog.functions().filter(|(key, _)| key.name == name).flat_map(|(_, function)| {
            function.parameters.iter().filter_map(|parameter| parameter.default.as_ref()).chain([&function.body])
        });
        for text in views.chain(functions) {
            let words = Lexeme::scan(text).filter(|(kind, _)| *kind == Lexeme::Word);
            let names = words.filter_map(|(_, range)| parse_name(&text[range]).ok()?.pop());
            unvisited.extend(names.map(|name| name.to_lowercase()));
        }
        found.insert(name);
    }
    Some(found)
}

/// Whether these names mean the very same things in both catalogs.
fn agree(a: &Catalog, b: &Catalog, sources: &Sources) -> bool {
    let is_used = |name: &String| includes(sources, name);
    let [a, b] = [a, b].map(|catalog| {
        let tables = catalog.tables().map(|(key, entry)| (key, Arc::as_ptr(entry).addr()));
        let functions = catalog.functions().map(|(key, function)| (key, Arc::as_ptr(function).addr()));
        let objects: Vec<_> = tables.chain(functions).filter(|(key, _)| is_used(&key.name)).collect();
        let variables = catalog.variables.iter().filter(|(name, _)| is_used(name));
        (objects, variables.map(|(name, variable)| (name, &variable.value)).collect::<Vec<_>>())
    });
    a == b
}
