//! The requests to an S3 bucket, as calls that wait.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{Attribute, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutOptions, UpdateVersion};
use serde::{Deserialize, Serialize};

use super::file::Access;
use super::network::{Failure, run, to_the_end};
use super::{DataFile, Location, connect};
use crate::config::Config;
use crate::error::{Error, Result, error};
use crate::runtime::memory_limit;

pub const ACCESS_DENIED: &str = "S3_ACCESS_DENIED";

const PART_BYTES: u64 = 8 << 20;
/// S3 takes no more for one object.
const MAX_PARTS: u64 = 10_000;
const REQUESTS_AT_ONCE: usize = 16;
const STAMP: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("stamp"));

pub struct Bucket {
    name: String,
    store: Arc<AmazonS3>,
    is_signed: bool,
}

/// A file whose parts the bucket has. It appears, whole, once it is completed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    pub key: String,
    pub id: String,
    #[serde(default)]
    pub parts: Vec<String>,
}

/// A small object.
#[derive(PartialEq)]
pub struct Note {
    pub text: Bytes,
    pub version: String,
    /// It tells apart notes with the same text, which share their version.
    stamp: Option<String>,
    /// In seconds since 1970.
    pub written: i64,
}

impl Bucket {
    pub fn new(name: &str, config: &Config) -> Result<Bucket> {
        let (store, is_signed) = connect::s3(name, &config.s3)
            .map_err(|failure| error!(INVALID_CONF_VALUE, "cannot connect to s3://{name}: {}", failure.reason))?;
        Ok(Bucket { name: name.to_owned(), store, is_signed })
    }

    pub fn location(&self, key: &str) -> Location {
        Location::S3 { bucket: self.name.clone(), key: key.to_owned() }
    }

    pub(super) fn access(&self, key: &str) -> Result<Access> {
        Ok(Access::Store(self.store.clone(), Path::parse(key).map_err(|cause| self.failed(key, cause.into()))?))
    }

    pub(super) fn file(&self, meta: ObjectMeta) -> DataFile {
        DataFile::stored(self.location(meta.location.as_ref()), self.store.clone(), meta)
    }

    fn failed(&self, key: &str, failure: Failure) -> Error {
        let advice = match failure.status {
            Some(401 | 403) if !self.is_signed => {
                "; no credentials were found: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or, for those of the \
                 machine, fs.s3a.aws.credentials.provider to IAMInstanceCredentialsProvider"
            }
            _ if failure.reason.contains("region") => "; set AWS_REGION or fs.s3a.endpoint.region",
            _ => "",
        };
        let class = match failure.status {
            Some(404) => "PATH_NOT_FOUND",
            Some(401 | 403) => ACCESS_DENIED,
            _ => "FAILED_S3_REQUEST",
        };
        Error::new(class, format!("cannot use {}: {}{advice}", self.location(key), failure.reason))
    }

    fn request<T: Send + 'static, F>(&self, key: &str, work: impl FnOnce(Arc<AmazonS3>, Path) -> F) -> Result<T>
    where
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let path = Path::parse(key).map_err(|cause| error!(INVALID_PATH, "{}: {cause}", self.location(key)))?;
        run(work(self.store.clone(), path)).map_err(|failure| self.failed(key, failure))
    }

    pub(super) fn head(&self, key: &str) -> Result<Option<ObjectMeta>> {
        if key.is_empty() {
            return Ok(None);
        }
        self.request(key, |store, path| async move { found(store.head(&path).await) })
    }

    /// All that lies below a folder.
    pub(super) fn list(&self, folder: &str) -> Result<Vec<ObjectMeta>> {
        self.request(folder, |store, path| async move { Ok(store.list(Some(&path)).try_collect().await?) })
    }

    pub(super) fn read_note(&self, key: &str) -> Result<Option<Note>> {
        self.request(key, |store, path| async move {
            let Some(answer) = found(store.get(&path).await)? else { return Ok(None) };
            let stamp = answer.attributes.get(&STAMP).map(|stamp| stamp.to_string());
            let (version, written) = (answer.meta.e_tag.clone(), answer.meta.last_modified.timestamp());
            Ok(Some(Note { text: answer.bytes().await?, version: version.unwrap_or_default(), stamp, written }))
        })
    }

    /// Writes a note in place of the one with the version `old`, or of none. Gives the new version, unless another
    /// writer came first.
    pub(super) fn swap_note(&self, key: &str, old: Option<&str>, text: Vec<u8>) -> Result<Option<String>> {
        let update = |old: &str| PutMode::Update(UpdateVersion { e_tag: Some(old.to_owned()), version: None });
        let attributes = [(STAMP, crate::formats::unique_id())].into_iter().collect();
        let options = PutOptions { mode: old.map_or(PutMode::Create, update), attributes, ..PutOptions::default() };
        self.request(key, |store, path| async move {
            match store.put_opts(&path, text.into(), options).await {
                Err(object_store::Error::AlreadyExists { .. } | object_store::Error::Precondition { .. }) => Ok(None),
                written => Ok(Some(written?.e_tag.unwrap_or_default())),
            }
        })
    }

    pub(super) fn put_empty(&self, key: &str) -> Result<()> {
        self.request(key, |store, path| async move { Ok(store.put(&path, Bytes::new().into()).await.map(drop)?) })
    }

    /// Deletes some objects of `folder`, if they exist.
    pub(super) fn delete(&self, folder: &str, keys: Vec<String>) -> Result<()> {
        let paths = stream::iter(keys).map(|key| Ok(Path::parse(key)?)).boxed();
        self.request(folder, |store, _| async move {
            let mut deleted = store.delete_stream(paths);
            while let Some(outcome) = deleted.next().await {
                found(outcome)?;
            }
            Ok(())
        })
    }

    /// Sends local files, each with its key, as uploads that remain to be completed. `target` is for messages.
    pub fn upload(&self, target: &str, files: Vec<(String, PathBuf)>) -> Result<Vec<Upload>> {
        let (keys, paths): (Vec<String>, Vec<PathBuf>) = files.into_iter().unzip();
        let begun: Vec<Result<Upload, Failure>> = self.request(target, |store, _| async move {
            let requests = stream::iter(keys).map(move |key| begin(store.clone(), key));
            Ok(requests.buffered(REQUESTS_AT_ONCE).collect().await)
        })?;
        let started: Vec<Upload> = begun.iter().flatten().cloned().collect();
        let sent = self.request(target, |store, _| async move {
            send(store, begun.into_iter().collect::<Result<_, _>>()?, paths).await
        });
        sent.inspect_err(|_| _ = self.abort(target, &started))
    }

    pub fn complete(&self, target: &str, uploads: &[Upload]) -> Result<()> {
        self.each(target, uploads, |store, Upload { key, id, parts }| async move {
            let parts = parts.into_iter().map(|content_id| PartId { content_id }).collect();
            Ok(store.complete_multipart(&Path::parse(key)?, &id, parts).await.map(drop)?)
        })
    }

    /// Makes sure that these uploads will not be completed from now on.
    pub fn abort(&self, target: &str, uploads: &[Upload]) -> Result<()> {
        self.each(target, uploads, |store, Upload { key, id, .. }| async move {
            found(store.abort_multipart(&Path::parse(key)?, &id).await).map(drop)
        })
    }

    /// No request is still under way when this returns, even after a failure.
    fn each<F>(&self, target: &str, uploads: &[Upload], work: fn(Arc<AmazonS3>, Upload) -> F) -> Result<()>
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let requests: Vec<F> = uploads.iter().map(|upload| work(self.store.clone(), upload.clone())).collect();
        let outcomes = stream::iter(requests).buffer_unordered(REQUESTS_AT_ONCE).collect::<Vec<_>>();
        to_the_end(|| self.request(target, |_, _| async move { outcomes.await.into_iter().collect() }))
    }
}

fn found<T>(outcome: object_store::Result<T>) -> Result<Option<T>, Failure> {
    match outcome {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => Ok(Some(other?)),
    }
}

async fn begin(store: Arc<AmazonS3>, key: String) -> Result<Upload, Failure> {
    Ok(Upload { id: store.create_multipart(&Path::parse(&key)?).await?, key, parts: Vec::new() })
}

/// Sends the parts of the files, several at once.
async fn send(store: Arc<AmazonS3>, mut uploads: Vec<Upload>, paths: Vec<PathBuf>) -> Result<Vec<Upload>, Failure> {
    let mut requests = Vec::new();
    for (file, (upload, path)) in uploads.iter().zip(paths).enumerate() {
        let size = path.metadata()?.len();
        let part_bytes = PART_BYTES.max(size.div_ceil(MAX_PARTS));
        for (number, start) in (0..size).step_by(part_bytes as usize).enumerate() {
            let (store, path, Upload { key, id, .. }) = (store.clone(), path.clone(), upload.clone());
            requests.push(async move {
                let mut bytes = vec![0; part_bytes.min(size - start) as usize];
                File::open(path)?.read_exact_at(&mut bytes, start)?;
                Ok::<_, Failure>((file, store.put_part(&Path::parse(key)?, &id, number, bytes.into()).await?))
            });
        }
    }
    let at_once = (memory_limit() / 8 / PART_BYTES as usize).clamp(1, REQUESTS_AT_ONCE);
    for (file, part) in stream::iter(requests).buffered(at_once).try_collect::<Vec<_>>().await? {
        uploads[file].parts.push(part.content_id);
    }
    Ok(uploads)
}
