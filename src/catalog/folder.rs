//! A folder of data files as tables.

use std::path::{Path, PathBuf};

use super::{Catalog, DEFAULT_DATABASE, Entry, EntryKind, Key, Place};
use crate::error::{Result, bail, error};
use crate::plan::unresolved::Files;

/// Any other file may hold rows, since a format is also told by the content.
const OTHER_EXTENSIONS: &str = "md rst html pdf png jpg svg sql py ipynb r rs sh toml yaml yml lock crc";
const OTHER_STEMS: &str = "readme license licence notice makefile";

fn may_hold_rows(path: &Path) -> bool {
    let is_in = |list: &str, part: Option<&std::ffi::OsStr>| {
        part.is_some_and(|part| list.split(' ').any(|word| part.eq_ignore_ascii_case(word)))
    };
    let is_prose =
        is_in(OTHER_STEMS, path.file_stem()) && (path.extension().is_none() || is_in("txt", path.extension()));
    !(is_prose || is_in(OTHER_EXTENSIONS, path.extension())) || path.is_dir()
}

/// Whether these are what one write leaves in a folder: parts, or folders of partitions.
fn are_parts_of_one_table(paths: &[PathBuf]) -> bool {
    let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
    let mut visible = names.filter(|name| !name.starts_with(['_', '.'])).peekable();
    visible.peek().is_some() && visible.all(|name| name.starts_with("part-") || name.contains('='))
}

impl Catalog {
    /// Makes a file, or each file and subfolder of a folder, a table named by what comes before its first dot. Nothing
    /// is opened until a query uses it. Of several with one name, a Parquet file wins, and then the first in order.
    pub fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let unreadable = |cause| error!(PATH_NOT_FOUND, "cannot read {}: {cause}", folder.display());
        let list = || folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths = if folder.is_file() { vec![folder.to_owned()] } else { list().map_err(unreadable)? };
        paths.retain(|path| may_hold_rows(path));
        if paths.is_empty() && folder.is_file() {
            bail!(UNABLE_TO_INFER_SCHEMA, "{} is no file of data, by its name", folder.display());
        }
        if folder.is_dir() && are_parts_of_one_table(&paths) {
            paths = vec![std::path::absolute(folder).map_err(unreadable)?];
        }
        paths.sort_by_cached_key(|path| (path.extension().is_none_or(|ending| ending != "parquet"), path.clone()));
        for path in paths.iter().rev() {
            let stem = path.file_name().and_then(|name| name.to_str()?.split('.').next());
            let (Some(stem), Some(path)) = (stem, path.to_str()) else { continue };
            // Hidden files and markers such as `_SUCCESS` are no tables.
            if !stem.is_empty() && !stem.starts_with('_') {
                let files = Files { paths: vec![path.to_owned()], ..Files::default() };
                let key = Key::new(Place::Database(DEFAULT_DATABASE.to_owned()), stem);
                if self.table(&key).is_some_and(|entry| !entry.is_registered) {
                    bail!(TABLE_OR_VIEW_ALREADY_EXISTS, "{path} has the name of the table or view `{stem}`");
                }
                // Not `put_table`: a file's name need not be one that CREATE TABLE would take.
                self.tables.insert(key, Entry { is_registered: true, ..EntryKind::Files(files).into() }.into());
            }
        }
        Ok(())
    }
}
