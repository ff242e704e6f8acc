//! A file as a listing found it.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;
use std::{fmt, io};

use object_store::ObjectStore;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::contents::{CHANGED, Object};
use super::{Bucket, Contents, Location, find_on_web};
use crate::config::{Config, without_credentials};
use crate::error::{Result, bail};

/// It can be sent to another process, which must [`DataFile::reconnect`] it.
#[derive(Clone, Serialize, Deserialize)]
pub struct DataFile {
    pub location: Location,
    /// What messages call it.
    pub name: String,
    pub size: u64,
    /// In microseconds since 1970.
    pub modified: i64,
    /// The entity tag that its server gave.
    pub version: Option<String>,
    /// The `key=value` folders that hold it, from the outside in, still escaped.
    pub partition: Vec<(String, String)>,
    /// If it is shared out, the bytes in which the records or row groups start that are to be read.
    share: Option<Range<u64>>,
    #[serde(skip)]
    pub(super) access: Access,
}

#[derive(Clone, Default)]
pub(super) enum Access {
    #[default]
    ByPath,
    Store(Arc<dyn ObjectStore>, Path),
    /// A nameless copy of what cannot be read in parts.
    Copy(Arc<File>),
}

pub(super) fn modified(metadata: &Metadata) -> i64 {
    let since_1970 = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_1970.map_or(0, |time| time.as_micros() as i64)
}

impl DataFile {
    /// A file of which nothing else is known.
    pub fn at(location: Location) -> DataFile {
        let name = match &location {
            Location::Local(path) => path.to_string_lossy().into_owned(),
            other => other.to_string(),
        };
        DataFile {
            name,
            location,
            size: 0,
            modified: 0,
            version: None,
            partition: Vec::new(),
            share: None,
            access: Access::ByPath,
        }
    }

    pub fn local(path: PathBuf, metadata: &Metadata) -> DataFile {
        DataFile { size: metadata.len(), modified: modified(metadata), ..DataFile::at(Location::Local(path)) }
    }

    /// The file at `location`, to be read from its `copy`.
    pub fn copied(location: Location, copy: Arc<File>) -> io::Result<DataFile> {
        Ok(DataFile { size: copy.metadata()?.len(), access: Access::Copy(copy), ..DataFile::at(location) })
    }

    pub(super) fn stored(location: Location, store: Arc<dyn ObjectStore>, meta: object_store::ObjectMeta) -> DataFile {
        DataFile {
            size: meta.size,
            modified: meta.last_modified.timestamp_micros(),
            version: meta.e_tag,
            access: Access::Store(store, meta.location),
            ..DataFile::at(location)
        }
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Whether each read waits for a server.
    pub fn is_remote(&self) -> bool {
        matches!(self.access, Access::Store(..))
    }

    /// Whether another process can open it, without a credential in its description.
    pub fn is_portable(&self) -> bool {
        match (&self.access, &self.location) {
            (Access::Copy(_), _) => false,
            (_, Location::Local(path)) => !path.starts_with("/proc") && !path.starts_with("/dev/fd"),
            (_, Location::Web(url)) => without_credentials(url) == *url,
            (_, Location::S3 { .. }) => true,
        }
    }

    /// The same file for a process that works in another folder.
    pub fn portable(&self) -> DataFile {
        let Location::Local(path) = &self.location else { return self.clone() };
        DataFile { location: Location::Local(std::path::absolute(path).unwrap_or(path.clone())), ..self.clone() }
    }

    /// For reading only the records or row groups that start in these bytes.
    pub fn only(self, bytes: Range<u64>) -> DataFile {
        DataFile { share: Some(bytes), ..self }
    }

    pub fn range(&self) -> Range<u64> {
        self.share.clone().unwrap_or(0..self.size)
    }

    /// Makes a description that came from another process fit to be opened.
    pub fn reconnect(&mut self, config: &Config) -> Result<()> {
        match (&self.access, &self.location) {
            (Access::ByPath, Location::S3 { bucket, key }) => self.access = Bucket::new(bucket, config)?.access(key)?,
            (Access::ByPath, Location::Web(url)) => {
                let now = find_on_web(url)?;
                if (now.size, &now.version) != (self.size, &self.version) {
                    bail!(FAILED_READ_FILE, "cannot read {}: {CHANGED}", self.name);
                }
                self.access = now.access;
            }
            _ => {}
        }
        Ok(())
    }

    /// Fails if a local file is no longer as it was listed. Remote files are checked by each read.
    pub fn check_unchanged(&self) -> Result<()> {
        let is_known = self.modified != 0;
        if is_known && self.open().is_ok_and(|contents| contents.version() != (self.size, self.modified)) {
            bail!(FAILED_READ_FILE, "cannot read {}: {CHANGED}", self.name);
        }
        Ok(())
    }

    /// Begins to fetch some parts of the file, if it is remote.
    pub fn fetch(&self, parts: impl IntoIterator<Item = Range<u64>>) -> Option<Contents> {
        Some(self.is_remote().then(|| self.open())?.ok()?.expecting(parts))
    }

    pub fn open(&self) -> io::Result<Contents> {
        match (&self.access, &self.location) {
            (Access::ByPath, Location::Local(path)) => Contents::local(Arc::new(File::open(path)?)),
            (Access::ByPath, _) => Err(io::Error::other("it is not connected to its store")),
            (Access::Copy(copy), _) => Contents::local(copy.clone()),
            (Access::Store(store, path), _) => {
                let (store, path, version) = (store.clone(), path.clone(), self.version.clone());
                Ok(Contents::remote(Object { store, path, size: self.size, version }, self.modified))
            }
        }
    }
}

impl fmt::Debug for DataFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
