//! A folder that keeps databases, tables, views and functions across runs.
//!
//! `catalog.json` lists them all, with the Parquet files in `data/` that hold each table's rows. A change writes its
//! new files, and then commits by renaming a new list over the old. Changes take turns by a lock on the folder. Readers
//! share a lock on `data/`, and files that are no longer listed are removed only while there is no reader.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::{Catalog, DEFAULT_DATABASE, EntryKind, manifest};
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::formats;
use crate::types::Field;
use crate::vector::Batch;

const MANIFEST: &str = "catalog.json";
const FILE_PREFIX: &str = "rows-";

#[derive(Debug)]
pub struct Warehouse {
    pub folder: PathBuf,
    lease: Mutex<Weak<Lease>>,
    /// Whether this process may have left files that no table has.
    has_garbage: AtomicBool,
}

/// While it is held, no data file is removed.
#[derive(Debug)]
pub struct Lease {
    warehouse: Arc<Warehouse>,
    lock: File,
}

impl Drop for Lease {
    fn drop(&mut self) {
        // What cannot be removed now is removed after a later change.
        if self.warehouse.has_garbage.load(Ordering::Relaxed) && self.lock.try_lock().is_ok() {
            _ = self.warehouse.remove_garbage();
        }
    }
}

impl Warehouse {
    pub(super) fn data(&self) -> PathBuf {
        self.folder.join("data")
    }

    fn failed(&self, cause: io::Error) -> Error {
        error!(WAREHOUSE_UNAVAILABLE, "cannot use the warehouse {}: {cause}", self.folder.display())
    }

    pub fn lease(self: &Arc<Self>) -> Result<Arc<Lease>> {
        let mut current = self.lease.lock();
        if let Some(lease) = current.upgrade() {
            return Ok(lease);
        }
        let lock = File::open(self.data()).and_then(|data| data.lock_shared().map(|()| data));
        let lease = Arc::new(Lease { warehouse: self.clone(), lock: lock.map_err(|cause| self.failed(cause))? });
        *current = Arc::downgrade(&lease);
        Ok(lease)
    }

    /// Waits until no other process or session is making a change, and keeps them out while the result is held.
    pub fn lock(&self) -> Result<File> {
        formats::locked(&self.folder).map_err(|cause| self.failed(cause))
    }

    /// The name and the row count of a new file; `None` if there are no rows.
    pub(super) fn write(
        &self,
        fields: &[Field],
        batches: &mut dyn Iterator<Item = Result<Batch>>,
        config: &Config,
    ) -> Result<Option<(String, u64)>> {
        self.has_garbage.store(true, Ordering::Relaxed);
        let name = format!("{FILE_PREFIX}{}.parquet", formats::unique_id());
        let rows = formats::write_parquet(&self.data().join(&name), fields, batches, config)?;
        sync(&self.data().join(&name)).and_then(|()| sync(&self.data())).map_err(|cause| self.failed(cause))?;
        Ok((rows > 0).then_some((name, rows)))
    }

    fn read_manifest(&self) -> Result<String> {
        fs::read_to_string(self.folder.join(MANIFEST)).map_err(|cause| self.failed(cause))
    }

    /// A draft stays behind to hold room for the next, so that a table can be dropped when the disk is full.
    fn write_manifest(&self, text: &str) -> io::Result<()> {
        let draft = self.folder.join(format!(".{MANIFEST}.new"));
        let mut file = File::options().write(true).create(true).truncate(false).open(&draft)?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()?;
        fs::rename(&draft, self.folder.join(MANIFEST))?;
        // The change is visible now, so it must not be reported as failed.
        _ = sync(&self.folder).and_then(|()| fs::write(draft, text));
        Ok(())
    }

    fn parse(&self, text: &str) -> Result<Catalog> {
        manifest::read(text).map_err(|cause| {
            error!(WAREHOUSE_UNAVAILABLE, "cannot read {}: {}", self.folder.join(MANIFEST).display(), cause.message())
        })
    }

    fn remove_garbage(&self) -> Option<()> {
        let _turn = File::open(&self.folder).ok().filter(|folder| folder.try_lock().is_ok())?;
        let catalog = self.parse(&self.read_manifest().ok()?).ok()?;
        let mut listed = HashSet::new();
        for (_, entry) in catalog.tables() {
            if let EntryKind::Table(table) = &entry.kind {
                listed.extend(table.rows.files.iter().map(|(name, _)| name.as_str()));
            }
        }
        self.has_garbage.store(false, Ordering::Relaxed);
        for file in self.data().read_dir().ok()?.flatten() {
            if file.file_name().to_str().is_some_and(|name| name.starts_with(FILE_PREFIX) && !listed.contains(name)) {
                _ = fs::remove_file(file.path());
            }
        }
        Some(())
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

impl Catalog {
    /// The catalog of the warehouse in `folder`, which is made if there is none.
    pub fn in_warehouse(folder: &Path) -> Result<Catalog> {
        let folder = folder.to_str().map_or_else(|| Ok(folder.to_owned()), formats::local_path)?;
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        let warehouse = Warehouse { folder, lease: Mutex::default(), has_garbage: AtomicBool::new(false) };
        let create = || {
            fs::create_dir_all(warehouse.data())?;
            let _turn = formats::locked(&warehouse.folder)?;
            if warehouse.folder.join(MANIFEST).try_exists()? {
                return Ok(());
            }
            // With a new catalog, they would all be garbage.
            if warehouse
                .data()
                .read_dir()?
                .flatten()
                .any(|file| file.file_name().to_string_lossy().starts_with(FILE_PREFIX))
            {
                return Err(io::Error::other(format!("it has data, but no {MANIFEST}")));
            }
            warehouse.write_manifest(&manifest::write(&Catalog::default()))
        };
        if !warehouse.folder.join(MANIFEST).exists() {
            create().map_err(|cause| warehouse.failed(cause))?;
        }
        // Copies often leave out empty folders.
        _ = fs::create_dir(warehouse.data());
        let empty = Catalog { warehouse: Some(Arc::new(warehouse)), ..Catalog::default() };
        Ok(empty.refreshed()?.unwrap_or(empty))
    }

    pub fn warehouse(&self) -> Option<&Arc<Warehouse>> {
        self.warehouse.as_ref()
    }

    /// This catalog with what others have committed to its warehouse, if there is anything.
    pub fn refreshed(&self) -> Result<Option<Catalog>> {
        let Some(warehouse) = &self.warehouse else { return Ok(None) };
        let text = warehouse.read_manifest()?;
        if self.manifest.as_deref() == Some(&text) {
            return Ok(None);
        }
        let (stored, mut fresh) = (warehouse.parse(&text)?, self.clone());
        fresh.tables.retain(|key, entry| key.is_temporary() || entry.is_registered);
        fresh.tables.extend(stored.tables);
        fresh.functions.retain(|key, _| key.is_temporary());
        fresh.functions.extend(stored.functions);
        (fresh.databases, fresh.manifest) = (stored.databases, Some(text.into()));
        if !fresh.databases.contains_key(&fresh.current_database) {
            fresh.current_database = DEFAULT_DATABASE.to_owned();
        }
        Ok(Some(fresh))
    }

    /// Makes this the catalog of its warehouse. The caller took [`Warehouse::lock`] before it last refreshed it.
    pub fn commit(&mut self, before: &Catalog) -> Result<()> {
        let Some(warehouse) = &self.warehouse else { return Ok(()) };
        let text = manifest::write(self);
        if text != manifest::write(before) {
            // What could not be read again would make every table unreachable.
            manifest::read(&text)?;
            warehouse.write_manifest(&text).map_err(|cause| warehouse.failed(cause))?;
            warehouse.has_garbage.store(true, Ordering::Relaxed);
            self.manifest = Some(text.into());
        }
        Ok(())
    }
}
