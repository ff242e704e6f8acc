//! A folder of data files as tables.

use std::path::Path;

use super::{Catalog, EntryKind, Key, Place};
use crate::error::{Result, error};
use crate::plan::unresolved::Files;

impl Catalog {
    /// Makes each file or subfolder of `folder` a temporary view, named by what comes before its first dot. Nothing is
    /// opened until a query uses it. Of several with one name, a Parquet file wins, and then the first in order.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let unreadable = |cause| error!(PATH_NOT_FOUND, "cannot list the folder {}: {cause}", folder.display());
        let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<std::path::PathBuf> = entries.map_err(unreadable)?;
        paths.sort_by_cached_key(|path| (path.extension().is_none_or(|ending| ending != "parquet"), path.clone()));
        for path in paths.iter().rev() {
            let stem = path.file_name().and_then(|name| name.to_str()?.split('.').next());
            let (Some(stem), Some(path)) = (stem, path.to_str()) else { continue };
            // Hidden files and markers such as `_SUCCESS` are no tables.
            if !stem.is_empty() && !stem.starts_with('_') {
                let files = Files { paths: vec![path.to_owned()], ..Files::default() };
                self.put_table(Key::new(Place::Temp, stem), EntryKind::Files(files).into())?;
            }
        }
        Ok(())
    }
}
