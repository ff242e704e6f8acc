//! From paths, folders and globs to a list of files.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use glob::{MatchOptions, Pattern};
use parking_lot::Mutex;

use super::store::{self, Bucket, DataFile, Kind, Location};
use crate::config::Config;
use crate::error::{Error, Result, bail, error};
use crate::options::Options;
use crate::runtime::check_cancelled;

#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "basePath", "pathGlobFilter", "recursiveFileLookup", PARTITION_COLUMNS,
    // Only streams read these.
    "maxFilesPerTrigger", "maxBytesPerTrigger", "cleanSource", "ignoreChanges", "badRecordsPath",
];

/// The option in which a table keeps its PARTITIONED BY, which an empty folder cannot tell. Commas part the names.
pub const PARTITION_COLUMNS: &str = "partitionColumns";

/// With the id of a write after it, the name of the folder in which an append gathers its files. While that exists, the
/// files with the id in their name are not part of the table.
pub const STAGING: &str = "_writing-";

pub const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 64;
const MAX_ALTERNATIVES: usize = 10_000;

/// A path that means the same from any current folder.
pub fn absolute_path(path: &str) -> Result<String> {
    let Location::Local(local) = Location::parse(path)? else { return Ok(path.to_owned()) };
    Ok(std::path::absolute(&local).map_err(|cause| unreadable(&local, cause))?.to_string_lossy().into_owned())
}

/// What lies at a path that is to be written.
pub fn kind_of(path: &str, config: &Config) -> Result<Option<Kind>> {
    match Location::parse(path)? {
        Location::Local(path) => Ok(path.metadata().ok().map(|it| if it.is_dir() { Kind::Folder } else { Kind::File })),
        Location::S3 { bucket, key } => store::object_kind(&Bucket::new(&bucket, config)?, &key),
        Location::Web(_) => Ok(Some(Kind::File)),
    }
}

/// Whether `path` names a folder that is empty, or where there is nothing yet. A glob or a file's name names none.
pub fn is_vacant_folder(path: &str, config: &Config) -> Result<bool> {
    match (kind_of(path, config)?, Location::parse(path)?) {
        (None, _) => Ok(!path.contains(WILDCARDS) && Path::new(path).extension().is_none() && path != "-"),
        (Some(Kind::File), _) => Ok(false),
        (_, Location::Local(folder)) => Ok(folder.read_dir().is_ok_and(|mut entries| {
            entries.all(|entry| entry.is_ok_and(|it| is_hidden(&it.file_name().to_string_lossy())))
        })),
        _ => Ok(list(&[path.to_owned()], &Options::default(), config)?.is_empty()),
    }
}

pub fn make_folder(path: &str, config: &Config) -> Result<()> {
    match Location::parse(path)? {
        Location::S3 { bucket, key } => store::make_folder(&Bucket::new(&bucket, config)?, &key),
        _ => fs::create_dir_all(store::local_path(path)?)
            .map_err(|cause| error!(PATH_NOT_FOUND, "cannot make the folder {path}: {cause}")),
    }
}

/// The files of `paths`, each in order of their names.
pub fn list(paths: &[String], options: &Options, config: &Config) -> Result<Vec<DataFile>> {
    let pattern = |text| Pattern::new(text).map_err(|cause| error!(INVALID_OPTIONS, "bad `pathGlobFilter`: {cause}"));
    let filters = options.get("pathGlobFilter").map(alternatives).transpose()?.unwrap_or_default();
    let filters = filters.iter().map(|text| pattern(text)).collect::<Result<Vec<_>>>()?;
    let given_base = options.get("basePath").map(Location::parse).transpose()?.map(|base| base.to_string());
    let finds_partitions = !options.flag("recursiveFileLookup", false)?;
    let mut files = Vec::new();
    for written in paths {
        let (base, found) = match Location::parse(written)? {
            Location::Local(path) => list_local(written, path)?,
            Location::S3 { bucket, key } => {
                let bucket = Bucket::new(&bucket, config)?;
                store::list_objects(&bucket, &key).map(|(base, found)| (bucket.location(&base), found))?
            }
            Location::Web(url) => store::find_on_web(&url).map(|file| (file.location.clone(), vec![file]))?,
        };
        let base = base.to_string();
        for mut file in found {
            if filters.is_empty() || filters.iter().any(|filter| filter.matches(file.file_name())) {
                if finds_partitions {
                    file.partition = partition(&file.name, &base, given_base.as_deref())?;
                }
                files.push(file);
            }
        }
    }
    Ok(files)
}

/// Also gives the folder in which partitions start.
fn list_local(written: &str, path: PathBuf) -> Result<(Location, Found)> {
    let path = if written == "-" { PathBuf::from("/dev/stdin") } else { path };
    let (found, base) = match fs::metadata(&path) {
        Ok(metadata) if written == "-" || !(metadata.is_file() || metadata.is_dir()) => {
            (vec![spooled(&path).map_err(|cause| unreadable(&path, cause))?], path)
        }
        Ok(metadata) if metadata.is_file() => (vec![DataFile::local(path.clone(), &metadata)], path),
        Ok(_) => (committed(&path, |found| walk(&path, 0, found))?, path),
        Err(_) if written.contains(WILDCARDS) => {
            let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(WILDCARDS);
            let base: PathBuf = path.components().take_while(is_literal).collect();
            let found = committed(&base, |found| expand(&path.to_string_lossy(), found))?;
            if found.is_empty() {
                bail!(PATH_NOT_FOUND, "no file matches {written}");
            }
            (found, base)
        }
        Err(cause) => return Err(unreadable(&path, cause)),
    };
    Ok((Location::Local(base), found))
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => error!(PATH_NOT_FOUND, "there is no file or folder {}", path.display()),
        _ => error!(FAILED_READ_FILE, "cannot read {}: {cause}", path.display()),
    }
}

/// Markers, checksums and unfinished copies, by the rule of Spark and Hadoop.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || ((name.starts_with('_') || name.ends_with("._COPYING_")) && !name.contains('='))
}

/// Whether a part of a path is not hidden, or a hidden part of the glob asks for it.
pub fn is_meant(part: &str, glob: &str) -> bool {
    let asks = |spelled: &str| is_hidden(spelled) && Pattern::new(spelled).is_ok_and(|it| it.matches(part));
    !is_hidden(part) || glob.split('/').any(asks)
}

/// The folders of these also hold files that were deleted or never committed.
pub fn refuse_table_formats(entry: &str, folder: &dyn std::fmt::Display) -> Result<()> {
    match entry {
        "_delta_log" | ".hoodie" => Err(Error::unsupported(format!("the Delta Lake or Hudi table {folder}"))),
        _ => Ok(()),
    }
}

type Found = Vec<DataFile>;

/// Runs a search in or below `folder` while no append is being published, and leaves out those that never finished.
fn committed(folder: &Path, search: impl FnOnce(&mut Found) -> Result<()>) -> Result<Found> {
    let is_partition = |folder: &&Path| folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='));
    let root = Path::new(".").join(folder.ancestors().find(|folder| !is_partition(folder)).unwrap_or(folder));
    // Where the system has no locks, there is no one to wait for.
    let _lock = File::open(&root).inspect(|root| _ = root.lock_shared());
    let mut found = Vec::new();
    search(&mut found)?;
    for entry in root.read_dir().into_iter().flatten().flatten() {
        if let Some(id) = entry.file_name().to_string_lossy().strip_prefix(STAGING) {
            found.retain(|file| !file.file_name().contains(id));
        }
    }
    found.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    found.dedup_by(|a, b| a.name == b.name && a.location == b.location);
    Ok(found)
}

fn walk(folder: &Path, depth: usize, found: &mut Found) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(FAILED_READ_FILE, "{} lies more than {MAX_DEPTH} folders deep", folder.display());
    }
    for entry in folder.read_dir().map_err(|cause| unreadable(folder, cause))? {
        check_cancelled()?;
        let entry = entry.map_err(|cause| unreadable(folder, cause))?;
        let name = entry.file_name();
        refuse_table_formats(&name.to_string_lossy(), &folder.display())?;
        if !is_hidden(&name.to_string_lossy()) {
            match entry.metadata() {
                Ok(metadata) if metadata.is_file() => found.push(DataFile::local(entry.path(), &metadata)),
                _ => visit(entry.path(), depth + 1, found)?,
            }
        }
    }
    Ok(())
}

fn visit(path: PathBuf, depth: usize, found: &mut Found) -> Result<()> {
    let metadata = fs::metadata(&path).map_err(|cause| unreadable(&path, cause))?;
    if metadata.is_dir() {
        walk(&path, depth, found)?;
    } else if metadata.is_file() {
        found.push(DataFile::local(path, &metadata));
    }
    Ok(())
}

fn expand(glob: &str, found: &mut Found) -> Result<()> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    for glob in alternatives(glob)? {
        let matches =
            glob::glob_with(&glob, options).map_err(|cause| error!(PATH_NOT_FOUND, "bad glob {glob}: {cause}"))?;
        for path in matches {
            check_cancelled()?;
            let path = path.map_err(|cause| error!(FAILED_READ_FILE, "cannot list {glob}: {cause}"))?;
            if path.iter().all(|part| is_meant(&part.to_string_lossy(), &glob)) {
                visit(path, 0, found)?;
            }
        }
    }
    Ok(())
}

/// The globs that `{a,b}` stands for.
pub fn alternatives(glob: &str) -> Result<Vec<String>> {
    let (mut open, mut done) = (vec![glob.to_string()], Vec::new());
    while let Some(glob) = open.pop() {
        match glob.split_once('}').and_then(|(before, after)| Some((before.rsplit_once('{')?, after))) {
            Some(((before, choices), after)) => {
                open.extend(choices.split(',').map(|it| format!("{before}{it}{after}")))
            }
            None => done.push(glob),
        }
        if open.len() + done.len() > MAX_ALTERNATIVES {
            bail!(PATH_NOT_FOUND, "a glob may have at most {MAX_ALTERNATIVES} alternatives");
        }
    }
    Ok(done)
}

fn partition(file: &str, base: &str, given_base: Option<&str>) -> Result<Vec<(String, String)>> {
    if given_base.is_none() && !file.contains('=') {
        return Ok(Vec::new());
    }
    let file = Path::new(file);
    let absolute = |path: &Path| std::path::absolute(path).map_err(|cause| unreadable(path, cause));
    let inside = match given_base.map(Path::new) {
        Some(base) => absolute(file)?.strip_prefix(absolute(base)?).map(Path::to_owned).map_err(|_| {
            error!(INVALID_OPTIONS, "{} does not lie in the `basePath` {}", file.display(), base.display())
        })?,
        None => file.strip_prefix(base).unwrap_or(file).to_owned(),
    };
    let pair = |folder: &std::ffi::OsStr| {
        let (key, value) = folder.to_str()?.split_once('=').filter(|(key, _)| !key.is_empty())?;
        Some((key.to_string(), value.to_string()))
    };
    Ok(inside.parent().into_iter().flatten().filter_map(pair).collect())
}

/// Copies a pipe to a nameless file, once for the process, since a query may have to read it again.
fn spooled(path: &Path) -> io::Result<DataFile> {
    static SPOOLS: Mutex<Vec<(PathBuf, Arc<File>)>> = Mutex::new(Vec::new());
    let (mut spools, is_input) = (SPOOLS.lock(), path == Path::new("/dev/stdin"));
    let known = spools.iter().position(|(known, _)| known == path);
    if known.is_none() {
        let mut spool = tempfile::tempfile()?;
        if is_input { io::copy(&mut io::stdin(), &mut spool) } else { io::copy(&mut File::open(path)?, &mut spool) }?;
        spools.push((path.to_owned(), Arc::new(spool)));
    }
    let mut file = DataFile::copied(Location::Local(path.into()), spools[known.unwrap_or(spools.len() - 1)].1.clone())?;
    if is_input {
        file.name = "standard input".to_string();
    }
    Ok(file)
}
