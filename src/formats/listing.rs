//! From paths, folders and globs to a list of files.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Component, Path, PathBuf};

use glob::{MatchOptions, Pattern};
use parking_lot::Mutex;

use super::records::Codec;
use crate::error::{Error, Result, bail, error};
use crate::functions::semistructured::Options;

pub const OPTIONS: &[&str] = &["basePath", "pathGlobFilter", "recursiveFileLookup", PARTITION_COLUMNS];

/// The option in which a table keeps its PARTITIONED BY, which an empty folder cannot tell. Commas part the names.
pub const PARTITION_COLUMNS: &str = "partitionColumns";

/// With the id of a write after it, the name of the folder in which an append gathers its files. While that exists, the
/// files with the id in their name are not part of the table.
pub const STAGING: &str = "_writing-";

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_DEPTH: usize = 64;
const MAX_ALTERNATIVES: usize = 10_000;

#[derive(Clone, Debug)]
pub struct DataFile {
    pub path: PathBuf,
    /// What messages call it.
    pub name: String,
    pub size: u64,
    /// The `key=value` folders that hold it, from the outside in, still escaped.
    pub partition: Vec<(String, String)>,
}

impl DataFile {
    pub fn new(path: PathBuf, size: u64) -> DataFile {
        DataFile { name: path.display().to_string(), path, size, partition: Vec::new() }
    }

    fn extensions(&self) -> impl Iterator<Item = String> {
        let name = self.name.rsplit('/').next().unwrap_or_default();
        name.split_once('.').into_iter().flat_map(|(_, extensions)| extensions.rsplit('.')).map(str::to_lowercase)
    }

    pub fn is_compressed(&self) -> bool {
        self.extensions().next().is_some_and(|last| Codec::of_extension(&last).is_some())
    }

    /// In lower case, and without that of a compression.
    pub fn extension(&self) -> Option<String> {
        self.extensions().nth(usize::from(self.is_compressed()))
    }
}

/// The local path that a user's path or `file:` URL means.
pub fn local_path(path: &str) -> Result<PathBuf> {
    if let Some(rest) = path.strip_prefix("file://").or_else(|| path.strip_prefix("file:")) {
        let decoded = percent_encoding::percent_decode_str(rest).decode_utf8_lossy();
        return Ok(if Path::new(rest).exists() { rest.into() } else { decoded.into_owned().into() });
    }
    match path.split_once("://") {
        Some((scheme, _)) if scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            bail!(UNSUPPORTED_FEATURE, "`{scheme}://` URLs are not supported: copy the files to a local folder")
        }
        _ if path.is_empty() => bail!(PATH_NOT_FOUND, "the path is empty"),
        _ => Ok(path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or(path.into())),
    }
}

/// A path that means the same from any current folder.
pub fn absolute_path(path: &str) -> Result<String> {
    let local = local_path(path)?;
    Ok(std::path::absolute(&local).map_err(|cause| unreadable(&local, cause))?.to_string_lossy().into_owned())
}

/// The folder that `path` names, if it is empty or there is nothing there yet. A glob or a file's name names none.
pub fn vacant_folder(path: &str) -> Result<Option<PathBuf>> {
    let folder = local_path(path)?;
    let is_vacant = match folder.read_dir() {
        Ok(mut entries) => entries.all(|entry| entry.is_ok_and(|it| is_hidden(&it.file_name().to_string_lossy()))),
        Err(_) => !folder.exists() && !path.contains(WILDCARDS) && folder.extension().is_none() && path != "-",
    };
    Ok(is_vacant.then_some(folder))
}

/// The files of `paths`, each in order of their names.
pub fn list(paths: &[String], options: &Options) -> Result<Vec<DataFile>> {
    let pattern = |text| Pattern::new(text).map_err(|cause| error!(INVALID_OPTIONS, "bad `pathGlobFilter`: {cause}"));
    let filters = options.get("pathGlobFilter").map(alternatives).transpose()?.unwrap_or_default();
    let filters = filters.iter().map(|text| pattern(text)).collect::<Result<Vec<_>>>()?;
    let given_base = options.get("basePath").map(local_path).transpose()?;
    let finds_partitions = !options.flag("recursiveFileLookup", false)?;
    let mut files = Vec::new();
    for written in paths {
        let path = local_path(if written == "-" { "/dev/stdin" } else { written })?;
        let (base, found) = match fs::metadata(&path) {
            Ok(metadata) if written == "-" || !(metadata.is_file() || metadata.is_dir()) => {
                files.push(spooled(&path).map_err(|cause| unreadable(&path, cause))?);
                continue;
            }
            Ok(metadata) if metadata.is_file() => (path.clone(), vec![(path, metadata.len())]),
            Ok(_) => (path.clone(), committed(&path, |found| walk(&path, 0, found))?),
            Err(_) if written.contains(WILDCARDS) => {
                let is_literal = |part: &Component| !part.as_os_str().to_string_lossy().contains(WILDCARDS);
                let base: PathBuf = path.components().take_while(is_literal).collect();
                let found = committed(&base, |found| expand(&path.to_string_lossy(), found))?;
                if found.is_empty() {
                    bail!(PATH_NOT_FOUND, "no file matches {written}");
                }
                (base, found)
            }
            Err(cause) => return Err(unreadable(&path, cause)),
        };
        for (path, size) in found {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if filters.is_empty() || filters.iter().any(|filter| filter.matches(&name)) {
                let partition =
                    if finds_partitions { partition(&path, &base, given_base.as_deref())? } else { Vec::new() };
                files.push(DataFile { partition, ..DataFile::new(path, size) });
            }
        }
    }
    Ok(files)
}

fn unreadable(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::NotFound => error!(PATH_NOT_FOUND, "there is no file or folder {}", path.display()),
        _ => error!(FAILED_READ_FILE, "cannot read {}: {cause}", path.display()),
    }
}

/// Markers, checksums and unfinished copies, by the rule of Spark and Hadoop.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || ((name.starts_with('_') || name.ends_with("._COPYING_")) && !name.contains('='))
}

type Found = Vec<(PathBuf, u64)>;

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
            found.retain(|(path, _)| !path.file_name().is_some_and(|name| name.to_string_lossy().contains(id)));
        }
    }
    found.sort_unstable_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
    found.dedup();
    Ok(found)
}

fn walk(folder: &Path, depth: usize, found: &mut Found) -> Result<()> {
    if depth > MAX_DEPTH {
        bail!(FAILED_READ_FILE, "{} lies more than {MAX_DEPTH} folders deep", folder.display());
    }
    for entry in folder.read_dir().map_err(|cause| unreadable(folder, cause))? {
        let entry = entry.map_err(|cause| unreadable(folder, cause))?;
        let name = entry.file_name();
        // Their folders also hold files that were deleted or never committed.
        if name == "_delta_log" || name == ".hoodie" {
            return Err(Error::unsupported(format!("the Delta Lake or Hudi table {}", folder.display())));
        }
        if !is_hidden(&name.to_string_lossy()) {
            match entry.metadata() {
                Ok(metadata) if metadata.is_file() => found.push((entry.path(), metadata.len())),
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
        found.push((path, metadata.len()));
    }
    Ok(())
}

fn expand(glob: &str, found: &mut Found) -> Result<()> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    for glob in alternatives(glob)? {
        let spelled: Vec<&str> = glob.split('/').filter(|part| is_hidden(part)).collect();
        let is_meant =
            |part: &str| spelled.iter().any(|spelled| Pattern::new(spelled).is_ok_and(|it| it.matches(part)));
        let matches =
            glob::glob_with(&glob, options).map_err(|cause| error!(PATH_NOT_FOUND, "bad glob {glob}: {cause}"))?;
        for path in matches {
            let path = path.map_err(|cause| error!(FAILED_READ_FILE, "cannot list {glob}: {cause}"))?;
            if path.iter().map(|part| part.to_string_lossy()).all(|part| !is_hidden(&part) || is_meant(&part)) {
                visit(path, 0, found)?;
            }
        }
    }
    Ok(())
}

/// The globs that `{a,b}` stands for.
fn alternatives(glob: &str) -> Result<Vec<String>> {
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

fn partition(file: &Path, base: &Path, given_base: Option<&Path>) -> Result<Vec<(String, String)>> {
    let absolute = |path: &Path| std::path::absolute(path).map_err(|cause| unreadable(path, cause));
    let inside = match given_base {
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
    static SPOOLS: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());
    let (mut spools, is_input) = (SPOOLS.lock(), path == Path::new("/dev/stdin"));
    let known = spools.iter().position(|(known, _)| known == path);
    if known.is_none() {
        let mut spool = tempfile::tempfile()?;
        if is_input { io::copy(&mut io::stdin(), &mut spool) } else { io::copy(&mut File::open(path)?, &mut spool) }?;
        spools.push((path.to_owned(), spool));
    }
    let spool = &spools[known.unwrap_or(spools.len() - 1)].1;
    let name = if is_input { "standard input".to_string() } else { path.display().to_string() };
    let path = format!("/dev/fd/{}", spool.as_raw_fd()).into();
    Ok(DataFile { path, name, size: spool.metadata()?.len(), partition: Vec::new() })
}
