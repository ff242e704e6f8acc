//! Files on web servers, which have no folders.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use object_store::path::Path;
use object_store::{Attribute, GetOptions, ObjectStore};
use url::Url;

use super::network::{Failure, run};
use super::{DataFile, Location, connect};
use crate::error::{Result, error};

const PAGE: &str = "text/html";

/// A file that the server cannot give in parts is downloaded.
pub fn find_on_web(url: &str) -> Result<DataFile> {
    let location = Location::Web(url.to_owned());
    let parsed = Url::parse(url).map_err(|cause| error!(INVALID_PATH, "{location} is not a URL: {cause}"))?;
    run(find(location.clone(), parsed)).map_err(|failure| match failure.status {
        Some(404 | 410) => error!(PATH_NOT_FOUND, "there is no file {location}"),
        _ => error!(FAILED_READ_FILE, "cannot read {location}: {}", failure.reason),
    })
}

async fn find(location: Location, url: Url) -> Result<DataFile, Failure> {
    let store = Arc::new(connect::web(&url)?);
    // Not HEAD, for which a signed URL does not hold.
    let first_byte = GetOptions { range: Some((0..1).into()), ..GetOptions::default() };
    match store.get_opts(&Path::default(), first_byte).await {
        Ok(answer) if !answer.attributes.get(&Attribute::ContentType).is_some_and(|kind| kind.starts_with(PAGE)) => {
            Ok(DataFile::stored(location, store, answer.meta))
        }
        _ => Ok(DataFile::copied(location, Arc::new(download(url).await?))?),
    }
}

async fn download(url: Url) -> Result<File, Failure> {
    let mut answer = connect::downloader(&url)?.get(url).send().await?;
    let status = answer.status();
    if !status.is_success() {
        return Err(Failure { status: Some(status.as_u16()), reason: format!("the server answered {status}") });
    }
    let is_page = answer.headers().get("content-type").is_some_and(|kind| kind.as_bytes().starts_with(PAGE.as_bytes()));
    let (mut copy, mut is_first) = (tempfile::tempfile()?, true);
    while let Some(bytes) = answer.chunk().await? {
        if std::mem::take(&mut is_first) && is_page && bytes.trim_ascii_start().starts_with(b"<") {
            return Err(Failure::new("it is a web page; use the address of the raw file"));
        }
        copy.write_all(&bytes)?;
    }
    Ok(copy)
}
