//! Listing a bucket as if it had folders, and as no write had been half done.

use glob::{MatchOptions, Pattern};
use hashbrown::HashSet;
use object_store::ObjectMeta;

use super::bucket::{ACCESS_DENIED, Note};
use super::commit::{COMMIT, Commit, inside, join};
use super::{Bucket, DataFile, Kind, SUCCESS};
use crate::error::{Result, bail, error};
use crate::formats::listing::{WILDCARDS, alternatives, is_meant, refuse_table_formats};

const LISTINGS: usize = 20;

/// What lies at a key. A folder that no write ever finished is nothing.
pub fn object_kind(bucket: &Bucket, key: &str) -> Result<Option<Kind>> {
    if bucket.head(key)?.is_some() {
        return Ok(Some(Kind::File));
    }
    let has_content = |object: &ObjectMeta| is_data(key, "", object) || object.location.filename() == Some(SUCCESS);
    Ok(committed(bucket, key)?.iter().any(has_content).then_some(Kind::Folder))
}

/// The files that a key, a folder or a glob stands for, in order, and the folder in which partitions start.
pub fn list_objects(bucket: &Bucket, key: &str) -> Result<(String, Vec<DataFile>)> {
    // A folder may be readable when its own key is not, and the listing says more about a failure.
    let exact = bucket.head(key);
    if let Ok(Some(object)) = exact {
        return Ok((key.to_owned(), vec![bucket.file(object)]));
    }
    let literal: Vec<&str> = key.split('/').take_while(|part| !part.contains(WILDCARDS)).collect();
    let base = literal.join("/");
    let glob = inside(&base, key).unwrap_or_default();
    let pattern = |text: &String| Pattern::new(text).map_err(|cause| error!(PATH_NOT_FOUND, "bad glob {key}: {cause}"));
    let globs = alternatives(glob)?;
    let patterns = globs.iter().map(pattern).collect::<Result<Vec<_>>>()?;
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let matches = |name: &str| {
        let mut file_and_folders = std::iter::successors(Some(name), |name| Some(name.rsplit_once('/')?.0));
        glob.is_empty() || file_and_folders.any(|name| patterns.iter().any(|it| it.matches_with(name, options)))
    };
    let mut objects = committed(bucket, &base)?;
    objects.retain(|object| inside(&base, object.location.as_ref()).is_some_and(matches));
    if objects.is_empty() {
        exact?;
        bail!(PATH_NOT_FOUND, "no file matches {}", bucket.location(key));
    }
    for part in objects.iter().filter_map(|object| inside(&base, object.location.as_ref())).flat_map(|it| it.split('/'))
    {
        refuse_table_formats(part, &bucket.location(key))?;
    }
    objects.retain(|object| globs.iter().any(|glob| is_data(&base, glob, object)));
    objects.sort_unstable_by(|a, b| a.location.cmp(&b.location));
    Ok((base, objects.into_iter().map(|object| bucket.file(object)).collect()))
}

/// Empty objects stand for folders.
fn is_data(base: &str, glob: &str, object: &ObjectMeta) -> bool {
    let name = inside(base, object.location.as_ref());
    object.size > 0 && name.is_some_and(|name| name.split('/').all(|part| is_meant(part, glob)))
}

/// The objects below `folder` at some moment between two writes. A listing takes many requests, during which writes
/// may come and go.
fn committed(bucket: &Bucket, folder: &str) -> Result<Vec<ObjectMeta>> {
    let mut root = folder;
    while root.rsplit('/').next().is_some_and(|name| name.contains('=')) {
        root = root.rsplit_once('/').map_or("", |(parent, _)| parent);
    }
    // Those who may list only some folders are refused a key that does not exist. The listing shows one that does.
    let read_note = || match bucket.read_note(&join(root, COMMIT)) {
        Err(error) if error.class() == ACCESS_DENIED => Ok(None),
        other => other,
    };
    let (mut before, mut earlier) = (read_note(), Vec::<ObjectMeta>::new());
    for _ in 0..LISTINGS {
        let mut objects = bucket.list(folder)?;
        let (note, after) = (before?, read_note()?);
        hide(&mut objects, root, note.as_ref())?;
        if note == after || only_grew(&earlier, &mut objects, root, note.as_ref())? {
            for (table, key) in unfinished_tables(&objects) {
                if table != root || after.is_none() {
                    hide(&mut objects, &table, bucket.read_note(&key)?.as_ref())?;
                }
            }
            return Ok(objects);
        }
        (before, earlier) = (Ok(after), objects);
    }
    bail!(FAILED_READ_FILE, "{} is overwritten faster than it can be listed", bucket.location(folder))
}

fn hide(objects: &mut Vec<ObjectMeta>, root: &str, note: Option<&Note>) -> Result<()> {
    if let Some(commit) = note.map(Commit::parse).transpose()?.flatten() {
        let hidden: HashSet<String> = commit.into_hidden().iter().map(|name| join(root, name)).collect();
        objects.retain(|object| !hidden.contains(object.location.as_ref()));
    }
    Ok(())
}

/// The folders that are being written, each with the key of its note.
fn unfinished_tables(objects: &[ObjectMeta]) -> Vec<(String, String)> {
    let notes = objects.iter().filter(|object| object.size > 0).map(|object| object.location.as_ref());
    let table = |key: &str| Some((key.strip_suffix(COMMIT)?.strip_suffix('/')?.to_owned(), key.to_owned()));
    notes.filter_map(table).collect()
}

/// Lets a folder be read under a steady stream of appends. A write of which the `earlier` listing saw any file, and
/// which the `note` between the listings does not hide, is whole in `objects`. If nothing went missing, this keeps just
/// those writes.
fn only_grew(earlier: &[ObjectMeta], objects: &mut Vec<ObjectMeta>, root: &str, note: Option<&Note>) -> Result<bool> {
    let mut earlier: Vec<ObjectMeta> = earlier.iter().filter(|object| is_data(root, "", object)).cloned().collect();
    hide(&mut earlier, root, note)?;
    let present: HashSet<&str> = objects.iter().map(|object| object.location.as_ref()).collect();
    if earlier.is_empty() || !earlier.iter().all(|object| present.contains(object.location.as_ref())) {
        return Ok(false);
    }
    drop(present);
    let writes: HashSet<&str> = earlier.iter().filter_map(write_id).collect();
    objects.retain(|object| write_id(object).is_none_or(|id| writes.contains(id)));
    Ok(true)
}

fn write_id(object: &ObjectMeta) -> Option<&str> {
    object.location.filename()?.strip_prefix("part-")?.split('-').nth(1)
}
