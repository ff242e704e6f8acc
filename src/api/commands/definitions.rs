//! Making and dropping databases, views and functions.

use std::sync::Arc;

use crate::api::snapshot::{Snapshot, local_relation};
use crate::catalog::*;
use crate::config::Inference;
use crate::error::{Error, Result, bail, error};
use crate::plan::unresolved::*;
use crate::{analyzer, formats, functions};

impl Snapshot {
    pub fn table(&self, target: &Target) -> Result<(&Key, &Arc<Entry>)> {
        self.catalog.require_table(&self.name(target)?).map_err(|error| error.at(target.span))
    }

    /// Where a new table, view or function goes.
    pub(super) fn new_key(&self, target: &Target, lifetime: Lifetime) -> Result<Key> {
        let key = match (lifetime, &self.name(target)?[..]) {
            (Lifetime::Temporary, [name]) => Ok(Key::new(Place::Temp, name)),
            (Lifetime::GlobalTemporary, [name]) => Ok(Key::new(Place::GlobalTemp, name)),
            (Lifetime::Lasting, name) => Key::in_database(name, self.catalog.current_database()).and_then(|key| {
                let database = if let Place::Database(database) = &key.place { database } else { GLOBAL_TEMP };
                self.catalog.database(database)?;
                Ok(key)
            }),
            _ => Err(error!(TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS, "a temporary name has only one part")),
        };
        key.map_err(|error| error.at(target.span))
    }

    /// Whether a CREATE of a table or view is to go on.
    pub(super) fn may_create(&self, key: &Key, if_exists: IfExists, target: &Target) -> Result<bool> {
        match (self.catalog.table(key), if_exists) {
            (Some(_), IfExists::Fail) => Err(already_exists(key).at(target.span)),
            (existing, _) => Ok(existing.is_none() || if_exists == IfExists::Replace),
        }
    }

    pub(super) fn database(&self, catalog: &mut Catalog, target: &Target, command: DatabaseCommand) -> Result<()> {
        let name = Catalog::database_name(&self.name(target)?)?;
        let exists = catalog.database(&name).is_ok();
        match command {
            DatabaseCommand::Create { if_not_exists: true, .. } if exists => Ok(()),
            DatabaseCommand::Create { .. } if exists => {
                bail!(SCHEMA_ALREADY_EXISTS, "the database `{name}` exists already")
            }
            DatabaseCommand::Create { comment, properties, .. } => {
                catalog.put_database(&name, Database { comment, properties: properties.into_iter().collect() })
            }
            DatabaseCommand::SetProperties(properties) => {
                let mut database = catalog.database(&name)?.clone();
                database.properties.extend(properties);
                catalog.put_database(&name, database)
            }
            DatabaseCommand::Drop { if_exists: true, .. } if !exists => Ok(()),
            DatabaseCommand::Drop { cascade, .. } => catalog.drop_database(&name, cascade),
            DatabaseCommand::Use | DatabaseCommand::UseCatalog if name == CATALOG => Ok(()),
            DatabaseCommand::Use => catalog.use_database(&name),
            DatabaseCommand::UseCatalog => bail!(CATALOG_NOT_FOUND, "the only catalog is `{CATALOG}`"),
        }
    }

    pub(super) fn create_view(&self, catalog: &mut Catalog, view: &CreateView) -> Result<()> {
        let key = self.new_key(&view.target, view.lifetime)?;
        if !self.may_create(&key, view.if_exists, &view.target)? {
            return Ok(());
        }
        if let Some(existing) = catalog.table(&key) {
            require_kind(&key, existing, ObjectKind::View)?;
        }
        let kind = match &view.source {
            ViewSource::Query(query) => EntryKind::View(self.view(&key, query, &view.target)?),
            ViewSource::Files(files) if analyzer::is_always_stream(files) => {
                let (input, span) = (Arc::new(Relation::Files(files.clone())), files.span);
                EntryKind::Frame(self.frame(Arc::new(Relation::Stream { input, options: Vec::new(), span }))?.input())
            }
            ViewSource::Files(Files { paths, schema: Some(fields), .. }) if paths.is_empty() => {
                let fields = fields.iter().map(|field| ColumnDefinition::new(&field.name, field.ty.clone()).field());
                EntryKind::Frame(local_relation(fields.collect(), Vec::new()))
            }
            ViewSource::Files(files) => {
                formats::open(files, self.config())?;
                EntryKind::Files(Files { span: Default::default(), ..files.clone() })
            }
        };
        let properties = view.properties.iter().cloned().collect();
        catalog.put_table(key, Entry { comment: view.comment.clone(), properties, ..kind.into() })
    }

    pub(super) fn view(&self, key: &Key, source: &ViewQuery, target: &Target) -> Result<View> {
        let column = |(name, comment): &(String, Option<String>)| ColumnDefinition {
            comment: comment.clone(),
            ..ColumnDefinition::new(name, crate::types::Type::Null)
        };
        let mut view = View {
            text: source.text.clone(),
            origin: self.origin(),
            columns: source.columns.iter().map(column).collect(),
            query_columns: Vec::new(),
            binding: if key.is_temporary() { SchemaBinding::TypeEvolution } else { source.binding },
        };
        // A view that holds on to its types must not take them from a sample.
        let keeps_types = matches!(view.binding, SchemaBinding::Binding | SchemaBinding::Compensation);
        let snapshot = self.inferring(if keeps_types { Inference::All } else { Inference::Names }).uncached();
        snapshot.replanning(|snapshot| snapshot.analyzer().define_view(key, &mut view)).map_err(|error| {
            // The places in this error count from the start of the view's text, and those in the parsed query do not.
            snapshot.analyzer().analyze(&source.query).err().unwrap_or_else(|| error.moved_to(target.span))
        })?;
        Ok(view)
    }

    pub(super) fn create_function(&self, catalog: &mut Catalog, create: &CreateFunction) -> Result<()> {
        let span = create.target.span;
        let key =
            self.new_key(&create.target, if create.temporary { Lifetime::Temporary } else { Lifetime::Lasting })?;
        let is_taken = catalog.function(&key).is_some() || create.temporary && functions::lookup(&key.name).is_some();
        match create.if_exists {
            IfExists::Keep if is_taken => return Ok(()),
            IfExists::Fail if is_taken => {
                return Err(error!(ROUTINE_ALREADY_EXISTS, "the function `{}` exists already", key.name).at(span));
            }
            _ => {}
        }
        let mut function = SqlFunction {
            parameters: create.parameters.clone(),
            returns: create.returns.clone(),
            body: create.body.clone(),
            is_query: create.is_query,
            origin: self.origin(),
            comment: create.comment.clone(),
        };
        let defined = self.inferring(Inference::All).uncached().analyzer().define_function(&key, &mut function);
        if defined.map_err(|error| error.moved_to(span))? && create.reads_data == Some(false) {
            let error =
                error!(INVALID_SQL_FUNCTION_DATA_ACCESS, "a function that reads a table cannot be CONTAINS SQL");
            return Err(error.at(span));
        }
        catalog.put_function(key, function)
    }

    pub(super) fn drop_object(
        &self,
        catalog: &mut Catalog,
        kind: ObjectKind,
        target: &Target,
        if_exists: bool,
    ) -> Result<()> {
        let name = self.name(target)?;
        if let ObjectKind::Table | ObjectKind::View = kind {
            if if_exists && catalog.find_table(&name, catalog.current_database()).is_none() {
                return Ok(());
            }
            let (key, entry) = self.table(target)?;
            // DROP TABLE also drops a temporary view.
            if !key.is_temporary() {
                require_kind(key, entry, kind)?;
            }
            catalog.remove_table(key);
            return Ok(());
        }
        let key = match kind {
            ObjectKind::TemporaryFunction => self.new_key(target, Lifetime::Temporary)?,
            _ => Key::in_database(&name, catalog.current_database())?,
        };
        if catalog.remove_function(&key).is_none() && !if_exists {
            let temporary = if key.is_temporary() { "temporary " } else { "" };
            bail!(ROUTINE_NOT_FOUND, "there is no {temporary}function {} to drop", quoted(&name));
        }
        Ok(())
    }
}

pub fn is_view(key: &Key, entry: &Entry) -> bool {
    key.is_temporary() || matches!(entry.kind, EntryKind::View(_))
}

pub fn require_kind(key: &Key, entry: &Entry, kind: ObjectKind) -> Result<()> {
    match (kind, is_view(key, entry)) {
        (ObjectKind::Table, true) => bail!(EXPECT_TABLE_NOT_VIEW, "`{}` is a view, but this needs a table", key.name),
        (ObjectKind::View, false) => bail!(EXPECT_VIEW_NOT_TABLE, "`{}` is a table, but this needs a view", key.name),
        _ => Ok(()),
    }
}

pub fn already_exists(key: &Key) -> Error {
    let class = if key.is_temporary() { "TEMP_TABLE_OR_VIEW_ALREADY_EXISTS" } else { "TABLE_OR_VIEW_ALREADY_EXISTS" };
    Error::new(class, format!("a table or view `{}` exists already", key.name))
}
