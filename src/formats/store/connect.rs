//! The one place where stores are built.
//!
//! Left to itself, `object_store` asks the cloud's metadata address whenever it has no keys. So every S3 store gets keys
//! or is made anonymous, unless a setting asks for the machine's own credentials.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key, resolve_bucket_region};
use object_store::http::{HttpBuilder, HttpStore};
use object_store::{Certificate, ClientOptions, RetryConfig};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use url::Url;

use super::network::{Failure, run};
use crate::config::S3Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: usize = 5;
const KEPT_STORES: usize = 32;

/// Settings that mean just what one of the library's does.
const RENAMED: [(&str, &str); 4] = [
    ("endpoint.region", "aws_region"),
    ("requester.pays.enabled", "aws_request_payer"),
    ("encryption.key", "aws_sse_kms_key_id"),
    ("server-side-encryption.key", "aws_sse_kms_key_id"),
];

/// All that a store is built from. Later values override earlier ones.
#[derive(PartialEq)]
struct Recipe {
    bucket: String,
    values: Vec<(Key, String)>,
    retries: usize,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build than AWS-LC")]
fn client_options() -> ClientOptions {
    // A program that embeds Zeolite may have chosen one already.
    _ = rustls::crypto::ring::default_provider().install_default();
    ClientOptions::new()
        .with_timeout_disabled()
        .with_connect_timeout(CONNECT_TIMEOUT)
        .with_read_timeout(SILENCE_TIMEOUT)
}

fn retrying(max_retries: usize) -> RetryConfig {
    RetryConfig { max_retries, retry_timeout: 2 * SILENCE_TIMEOUT, ..RetryConfig::default() }
}

/// The store of a bucket, and whether it has credentials. Stores are kept, and with them their connections.
pub fn s3(bucket: &str, settings: &S3Settings) -> Result<(Arc<AmazonS3>, bool), Failure> {
    static STORES: Mutex<Vec<(Recipe, Arc<AmazonS3>)>> = Mutex::new(Vec::new());
    let recipe = Recipe::new(bucket, settings)?;
    let is_signed = recipe.get(Key::SkipSignature) != Some("true");
    if let Some((_, store)) = STORES.lock().iter().find(|(known, _)| *known == recipe) {
        return Ok((store.clone(), is_signed));
    }
    let (store, mut stores) = (Arc::new(recipe.build()?), STORES.lock());
    if stores.len() == KEPT_STORES {
        stores.remove(0);
    }
    stores.push((recipe, store.clone()));
    Ok((store, is_signed))
}

impl Recipe {
    fn new(bucket: &str, settings: &S3Settings) -> Result<Recipe, Failure> {
        let setting = |key: &str| settings.get(bucket, key);
        let is_off = |key: &str| setting(key).is_some_and(|value| value.eq_ignore_ascii_case("false"));
        let variables = std::env::vars_os().filter_map(|(name, _)| {
            let name = name.into_string().ok().filter(|name| name.starts_with("AWS_"))?;
            Some((name.to_lowercase().parse().ok()?, variable(&name)?))
        });
        let is_key = |key: &Key| matches!(key, Key::AccessKeyId | Key::SecretAccessKey | Key::Token);
        let mut values: Vec<(Key, String)> = variables.filter(|(key, _)| !is_key(key)).collect();
        values.extend(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|url| (Key::MetadataEndpoint, url)));
        for (name, key) in RENAMED {
            values.extend(key.parse().ok().zip(setting(name).map(String::from)));
        }
        if is_off("multiobjectdelete.enable") {
            values.push((Key::DisableBulkDelete, "true".into()));
        }
        if let Some(method) = setting("encryption.algorithm").or(setting("server-side-encryption-algorithm")) {
            let method = match method {
                "AES256" | "SSE-S3" => "AES256",
                "SSE-KMS" => "aws:kms",
                "DSSE-KMS" => "aws:kms:dsse",
                other => return Err(Failure::new(format!("the encryption {other} is not supported"))),
            };
            values.push(("aws_server_side_encryption".parse()?, method.into()));
        }
        if let Some(endpoint) = setting("endpoint") {
            let usual = if is_off("connection.ssl.enabled") { "http" } else { "https" };
            let (scheme, host) = endpoint.split_once("://").unwrap_or((usual, endpoint));
            let in_host = is_off("path.style.access") && !host.starts_with(|first: char| first.is_ascii_digit());
            let host = if in_host { format!("{bucket}.{host}") } else { host.to_owned() };
            values.push((Key::VirtualHostedStyleRequest, in_host.to_string()));
            values.push((Key::S3Endpoint, format!("{scheme}://{host}")));
        }
        values.extend(credentials(&setting)?);
        let attempts = setting("attempts.maximum").map(String::from).or_else(|| variable("AWS_MAX_ATTEMPTS"));
        let attempts = attempts.map(|count| count.parse::<usize>()).transpose();
        let attempts = attempts.map_err(|_| Failure::new("the most attempts must be a whole number"))?;
        Ok(Recipe { bucket: bucket.to_owned(), values, retries: attempts.map_or(RETRIES, |it| it.saturating_sub(1)) })
    }

    fn get(&self, wanted: Key) -> Option<&str> {
        self.values.iter().rev().find(|(key, _)| *key == wanted).map(|(_, value)| value.as_str())
    }

    fn build(&self) -> Result<AmazonS3, Failure> {
        let endpoint = self.get(Key::S3Endpoint).or(self.get(Key::Endpoint));
        let is_plain = endpoint.is_some_and(|url| url.starts_with("http://"));
        let mut options = client_options().with_allow_http(is_plain);
        if is_plain && self.get(Key::AccessKeyId).is_some() {
            // Loading them takes longer than a small query.
            options = options.with_no_system_certificates(true);
        } else if let Some(bundle) = variable("AWS_CA_BUNDLE") {
            let text = std::fs::read(&bundle).map_err(|cause| Failure::new(format!("{bundle}: {cause}")))?;
            options =
                Certificate::from_pem_bundle(&text)?.into_iter().fold(options, ClientOptions::with_root_certificate);
        }
        let mut builder = AmazonS3Builder::new().with_client_options(options.clone());
        for (key, value) in &self.values {
            builder = builder.with_config(*key, value);
        }
        let is_amazon = endpoint.is_none_or(|url| url.trim_end_matches('/').ends_with(".amazonaws.com"));
        if is_amazon && builder.get_config_value(&Key::Region).is_none() {
            let bucket = self.bucket.clone();
            // If this fails, so will the first request, and say more.
            if let Ok(region) = run(async move { Ok(resolve_bucket_region(&bucket, &options).await?) }) {
                builder = builder.with_region(region);
            }
        }
        Ok(builder.with_bucket_name(&self.bucket).with_retry(retrying(self.retries)).build()?)
    }
}

/// The first keys of the settings, the environment and the user's profile. Empty only for the machine's own.
fn credentials<'a>(setting: &dyn Fn(&str) -> Option<&'a str>) -> Result<Vec<(Key, String)>, Failure> {
    let providers = setting("aws.credentials.provider").into_iter().flat_map(|list| list.split(','));
    let providers: Vec<&str> = providers.filter_map(|class| class.trim().rsplit('.').next()).collect();
    let is_one_of = |provider: &str, words: &[&str]| words.iter().any(|word| provider.contains(word));
    let of_machine = ["Instance", "Container", "WebIdentity", "Default"];
    let of_user = ["Simple", "Temporary", "Environment", "Profile", "Anonymous"];
    if let Some(other) = providers.iter().find(|it| !is_one_of(it, &of_machine) && !is_one_of(it, &of_user)) {
        return Err(Failure::new(format!("the credentials provider {other} is not supported")));
    }
    // The keys are never sent. They keep the library from looking for others.
    let anonymous = [(Key::SkipSignature, "true"), (Key::AccessKeyId, "none"), (Key::SecretAccessKey, "none")];
    let anonymous = Vec::from(anonymous.map(|(key, value)| (key, value.to_owned())));
    if providers.first().is_some_and(|first| first.contains("Anonymous")) {
        return Ok(anonymous);
    }
    let mut keys = ["access.key", "secret.key", "session.token"].map(|key| setting(key).map(String::from));
    if let [None, None, _] = keys {
        keys = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"].map(variable);
    }
    if let [None, None, _] = keys {
        keys = profile()?;
    }
    let has_role =
        ["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"].map(variable) != [None, None];
    let is_forbidden = !has_role && variable("AWS_EC2_METADATA_DISABLED").is_some_and(|it| it.to_lowercase() == "true");
    match keys {
        [None, None, _] if providers.iter().any(|it| is_one_of(it, &of_machine)) && !is_forbidden => Ok(Vec::new()),
        [None, None, _] => Ok(anonymous),
        [Some(_), Some(_), _] if keys.iter().flatten().all(|key| key.bytes().all(|byte| byte.is_ascii_graphic())) => {
            let names = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];
            Ok(names.into_iter().zip(keys).filter_map(|(name, key)| Some((name, key?))).collect())
        }
        _ => Err(Failure::new("an access key and a secret key must be given together, and without spaces")),
    }
}

/// The keys in the file that `aws configure` writes.
fn profile() -> Result<[Option<String>; 3], Failure> {
    let usual = || Some(std::env::home_dir()?.join(".aws/credentials"));
    let file = variable("AWS_SHARED_CREDENTIALS_FILE").map(Into::into).or_else(usual);
    let text = file.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    let named = variable("AWS_PROFILE");
    let heading = format!("[{}]", named.as_deref().unwrap_or("default"));
    let lines = text.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
    let pairs = lines.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
    let value = |name| pairs.clone().find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned());
    match (["aws_access_key_id", "aws_secret_access_key", "aws_session_token"].map(value), named) {
        ([None, ..], Some(name)) => Err(Failure::new(format!(
            "the profile {name} has no keys; `aws configure export-credentials --format env` gives those of a login"
        ))),
        (keys, _) => Ok(keys),
    }
}

/// The store whose empty path is this URL.
pub fn web(url: &Url) -> Result<HttpStore, Failure> {
    let (mut url, mut headers) = (url.clone(), HeaderMap::new());
    if !url.username().is_empty() || url.password().is_some() {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = BASE64_STANDARD.encode(percent_decode_str(&login).collect::<Vec<u8>>());
        headers.insert(AUTHORIZATION, HeaderValue::from_str(&format!("Basic {login}"))?);
        _ = (url.set_username(""), url.set_password(None));
    }
    url.set_fragment(None);
    let options = client_options().with_allow_http(url.scheme() == "http").with_default_headers(headers);
    Ok(HttpBuilder::new().with_url(url).with_client_options(options).with_retry(retrying(RETRIES)).build()?)
}

/// For answers of unknown length, which a store does not take.
pub fn downloader(url: &Url) -> Result<reqwest::Client, Failure> {
    let builder = reqwest::Client::builder().user_agent("zeolite").https_only(url.scheme() == "https");
    Ok(builder.connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE_TIMEOUT).build()?)
}
