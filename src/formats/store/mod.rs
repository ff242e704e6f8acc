//! Where files lie: on a local disk, in S3 or on a web server. Nothing here costs anything until a URL is used.

mod bucket;
mod commit;
mod connect;
mod contents;
mod file;
mod lookahead;
mod network;
mod objects;
mod web;

use std::fmt;
use std::path::{Path, PathBuf};

pub use bucket::{Bucket, Upload};
pub use commit::{create_file, make_folder, publish};
pub use contents::{CHANGED, Contents};
pub use file::DataFile;
pub use lookahead::Lookahead;
pub use objects::{list_objects, object_kind};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
pub use web::find_on_web;

use crate::config::without_credentials;
use crate::error::{Result, bail};

/// The marker that other programs take to mean that a folder is complete.
pub const SUCCESS: &str = "_SUCCESS";

/// A file, a folder or a glob.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Location {
    Local(PathBuf),
    /// The key has no slash at either end.
    S3 {
        bucket: String,
        key: String,
    },
    /// A URL, which may hold a password or a signature.
    Web(String),
}

/// What lies at a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Folder,
}

impl Location {
    pub fn parse(path: &str) -> Result<Location> {
        if let Some(rest) = path.strip_prefix("file://").or_else(|| path.strip_prefix("file:")) {
            let decoded = || percent_decode_str(rest).decode_utf8_lossy().into_owned().into();
            return Ok(Location::Local(if Path::new(rest).exists() { rest.into() } else { decoded() }));
        }
        let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some((scheme, rest)) = path.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) else {
            if path.is_empty() {
                bail!(PATH_NOT_FOUND, "the path is empty");
            }
            let at_home = path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            return Ok(Location::Local(at_home.unwrap_or(path.into())));
        };
        match scheme.to_lowercase().as_str() {
            "http" | "https" => Ok(Location::Web(path.to_owned())),
            "s3" | "s3a" | "s3n" => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                // The URL is not repeated, since it may hold a key.
                if bucket.is_empty() || !bucket.bytes().all(|it| it.is_ascii_alphanumeric() || b"-._".contains(&it)) {
                    bail!(INVALID_PATH, "an S3 URL is `s3://bucket/path`; keys go in the `fs.s3a.*` settings");
                }
                Ok(Location::S3 { bucket: bucket.to_owned(), key: key.trim_matches('/').to_owned() })
            }
            _ => bail!(UNSUPPORTED_FEATURE, "`{scheme}://` URLs are not supported: use a local path, S3 or HTTP"),
        }
    }

    /// What `input_file_name()` gives.
    pub fn url(&self) -> String {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'#').add(b'?');
        match self {
            Location::Local(path) => {
                let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
                format!("file://{}", utf8_percent_encode(&path.to_string_lossy(), ESCAPED))
            }
            Location::S3 { bucket, key } => format!("s3://{bucket}/{}", utf8_percent_encode(key, ESCAPED)),
            Location::Web(_) => self.to_string(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Local(path) => fmt::Display::fmt(&path.display(), f),
            Location::S3 { bucket, key } => write!(f, "s3://{bucket}/{key}"),
            Location::Web(url) => f.write_str(&without_credentials(url)),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The local path that a user's path or `file:` URL means, for what cannot lie elsewhere.
pub fn local_path(path: &str) -> Result<PathBuf> {
    match Location::parse(path)? {
        Location::Local(path) => Ok(path),
        other => bail!(UNSUPPORTED_FEATURE, "this must be a local path, and cannot be {other}"),
    }
}
