//! Making what was written appear all at once, or not at all.
//!
//! A write gathers its files in a hidden folder, on which it holds a lock. If it dies, the lock goes with it, and the
//! next write to the same place removes what it left.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::formats::listing::STAGING;
use crate::formats::store::SUCCESS;

const ID_LENGTH: usize = 32;

/// A name that no other write has.
pub fn unique_id() -> String {
    // The generator's own seed comes from the clock, which two processes can share.
    let seed = || std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), std::process::id());
    format!("{:016x}{:016x}", seed(), seed())
}

/// The files of a write that is under way. Dropping it removes those that were not published.
pub struct Staging {
    pub id: String,
    pub folder: PathBuf,
    target: PathBuf,
    appends: bool,
    _lock: File,
}

impl Staging {
    /// `target` is absolute. To append, it is a folder, which is made if it does not exist.
    pub fn new(target: &Path, appends: bool) -> io::Result<Staging> {
        let (Some(parent), Some(name)) = (target.parent(), target.file_name()) else {
            return Err(io::Error::other("it is not the name of a file or folder"));
        };
        let short_name: String = name.to_string_lossy().chars().take(40).collect();
        let (home, prefix) =
            if appends { (target, STAGING.into()) } else { (parent, format!(".{short_name}{STAGING}")) };
        fs::create_dir_all(home)?;
        let _turn = locked(home)?;
        for entry in home.read_dir()?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some(id) = name.strip_prefix(&prefix).filter(|id| id.len() == ID_LENGTH)
                && File::open(entry.path()).is_ok_and(|abandoned| abandoned.try_lock().is_ok())
            {
                _ = discard(&entry.path(), appends.then_some((target, id)));
            }
        }
        let id = unique_id();
        let folder = home.join(format!("{prefix}{id}"));
        fs::create_dir(&folder)?;
        Ok(Staging { _lock: locked(&folder)?, id, folder, target: target.to_owned(), appends })
    }

    /// Where the new file or folder is written.
    pub fn content(&self) -> PathBuf {
        self.folder.join("new")
    }

    /// Puts the content in the target's place with one rename. Unless it `replaces`, it fails if the target exists.
    pub fn publish(self, replaces: bool) -> io::Result<()> {
        let content = self.content();
        if content.is_dir() {
            File::create(content.join(SUCCESS))?;
        }
        let old = fs::symlink_metadata(&self.target).ok().filter(|_| replaces);
        if let Some(old) = &old {
            // The old data goes only once the new is on the disk.
            sync_all(&content)?;
            if old.is_dir() == content.is_dir() {
                fs::set_permissions(&content, old.permissions())?;
            }
        }
        // A reader that is listing the old folder must not go on in the new one.
        let _turn = old.as_ref().filter(|old| old.is_dir()).map(|_| locked(&self.target)).transpose()?;
        let flags = if old.is_some() { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, &content, CWD, &self.target, flags) {
            Err(Errno::EXIST) if replaces => self.publish(true),
            // Some file systems lack these flags.
            Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => match old {
                None if self.target.exists() => Err(io::ErrorKind::AlreadyExists.into()),
                Some(old) if old.is_dir() || content.is_dir() => {
                    let aside = self.folder.with_extension("old");
                    fs::rename(&self.target, &aside)?;
                    fs::rename(&content, &self.target).inspect_err(|_| _ = fs::rename(&aside, &self.target))?;
                    fs::rename(aside, content)
                }
                _ => fs::rename(content, &self.target),
            },
            result => Ok(result?),
        }
    }

    /// Moves the content's files into the target. Zeolite does not see them until the staging folder is gone.
    pub fn append(self) -> io::Result<()> {
        sync_all(&self.content())?;
        let _turn = locked(&self.target)?;
        // Other readers can tell from its absence that files are on their way.
        _ = fs::remove_file(self.target.join(SUCCESS));
        move_files(&self.content(), &self.target)?;
        fs::remove_dir_all(&self.folder)?;
        // The rows are in the table now, so the write must not be reported as failed.
        _ = File::create(self.target.join(SUCCESS));
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if self.folder.exists() {
            _ = discard(&self.folder, self.appends.then_some((&self.target, &self.id)));
            if self.appends {
                // It is empty only if this write made it.
                _ = fs::remove_dir(&self.target);
            }
        }
    }
}

pub fn locked(folder: &Path) -> io::Result<File> {
    let file = File::open(folder)?;
    match file.lock() {
        Err(error) if error.kind() != io::ErrorKind::Unsupported => Err(error),
        _ => Ok(file),
    }
}

/// Removes a staging folder, after any files that its append had moved into a table.
fn discard(staging: &Path, append: Option<(&Path, &str)>) -> io::Result<()> {
    if let Some((table, id)) = append {
        visit_files(table, &mut |path| {
            let is_ours = path.file_name().is_some_and(|name| name.to_string_lossy().contains(id));
            if is_ours { fs::remove_file(path) } else { Ok(()) }
        })?;
    }
    fs::remove_dir_all(staging)
}

pub fn visit_files(path: &Path, visit: &mut dyn FnMut(&Path) -> io::Result<()>) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.is_dir() {
        return visit(path);
    }
    for entry in path.read_dir()? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with(STAGING) {
            visit_files(&entry.path(), visit)?;
        }
    }
    Ok(())
}

fn sync_all(path: &Path) -> io::Result<()> {
    visit_files(path, &mut |file| File::open(file)?.sync_all())
}

pub fn move_files(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in from.read_dir()?.collect::<io::Result<Vec<_>>>()? {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if entry.file_type()?.is_dir() { move_files(&from, &to) } else { fs::rename(from, to) }?;
    }
    Ok(())
}
