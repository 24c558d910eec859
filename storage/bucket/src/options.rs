//! Where a bucket is, and how to reach it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fmt};

use markhive_types::{Error, IoContext, Result, parse_memory, time};
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::path::Path;
use object_store::{Certificate, ClientOptions, RetryConfig};

/// What the address of an archive in a bucket begins with.
pub const SCHEME: &str = "s3://";

const CACHE_DIR: &str = "MARKHIVE_CACHE_DIR";
const CACHE_SIZE: &str = "MARKHIVE_CACHE_SIZE";
const GRACE: &str = "MARKHIVE_BUCKET_GRACE";
const DEFAULT_CACHE_BYTES: usize = 4 << 30;
const DEFAULT_GRACE: Duration = Duration::from_secs(3600);

/// Any one of these says where credentials come from. With none, the client would ask the machine's metadata service.
const SIGNS_OF_CREDENTIALS: [Key; 5] = [
    Key::AccessKeyId,
    Key::SecretAccessKey,
    Key::MetadataEndpoint,
    Key::ContainerCredentialsRelativeUri,
    Key::ContainerAuthorizationTokenFile,
];

/// How to reach a bucket: values under the names of the environment variables, such as `AWS_ACCESS_KEY_ID`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct BucketOptions(BTreeMap<String, String>);

impl BucketOptions {
    /// The `AWS_*` and `MARKHIVE_*` variables, as they are now.
    pub fn from_env() -> Self {
        let all = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let is_ours = |name: &str| name.starts_with("AWS_") || [CACHE_DIR, CACHE_SIZE, GRACE].contains(&name);
        Self(all.filter(|(name, value)| is_ours(name) && !value.is_empty()).collect())
    }

    /// Sets one of them.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.to_ascii_uppercase(), value.into());
        self
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn endpoint(&self) -> Option<&str> {
        ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter().find_map(|name| self.get(name))
    }

    pub(crate) fn cache_directory(&self) -> Option<PathBuf> {
        let usual = || {
            let own = ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().find_map(env::var_os).map(PathBuf::from);
            Some(
                own.filter(|own| own.is_absolute()).or_else(|| Some(env::home_dir()?.join(".cache")))?.join("markhive"),
            )
        };
        self.get(CACHE_DIR).map(PathBuf::from).or_else(usual).map(|root| root.join("buckets"))
    }

    pub(crate) fn cache_bytes(&self) -> Result<usize> {
        self.get(CACHE_SIZE).map_or(Ok(DEFAULT_CACHE_BYTES), parse_memory).map_err(|error| error.in_file(CACHE_SIZE))
    }

    /// How long a file stays after it is last needed.
    pub(crate) fn grace(&self) -> Result<Duration> {
        let Some(text) = self.get(GRACE) else { return Ok(DEFAULT_GRACE) };
        match text.parse() {
            Ok(time::Duration::Nanoseconds(count)) => Ok(Duration::from_nanos(count.unsigned_abs())),
            _ => Err(Error::invalid(format!("{GRACE} is `{text}`")).fix("write it in s, m or h, as in 24h")),
        }
    }

    pub(crate) fn client(&self, bucket: &str) -> Result<AmazonS3> {
        let is_plain = self.endpoint().is_some_and(|endpoint| endpoint.starts_with("http://"));
        let is_address = |url: url::Url| ["http", "https"].contains(&url.scheme()) && !url.authority().contains('@');
        if self.endpoint().is_some_and(|endpoint| !url::Url::parse(endpoint).is_ok_and(is_address)) {
            return Err(
                Error::invalid("AWS_ENDPOINT_URL is not a server's address").fix("write it as https://HOST:PORT")
            );
        }
        // Time limits and retries are the connection's, which knows what each request may safely repeat.
        let client = ClientOptions::new().with_timeout_disabled().with_allow_http(is_plain);
        let mut client = client.with_no_system_certificates(is_plain && self.get("AWS_ACCESS_KEY_ID").is_some());
        if let Some(path) = self.get("AWS_CA_BUNDLE").filter(|_| !is_plain).map(std::path::Path::new) {
            let bundle = Certificate::from_pem_bundle(&std::fs::read(path).for_path(path)?);
            let bundle =
                bundle.map_err(|_| Error::invalid("these are not PEM certificates").in_file(path.display()))?;
            client = bundle.into_iter().fold(client, ClientOptions::with_root_certificate);
        }
        let retry = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        let mut builder = AmazonS3Builder::new().with_client_options(client).with_retry(retry);
        for (name, value) in &self.0 {
            let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
            // They go into headers. The value is never shown.
            if value.chars().any(char::is_control) {
                return Err(Error::invalid(format!("{name} holds a line break or another control character")));
            }
            builder = builder.with_config(key, value);
        }
        let has = |key: &Key| builder.get_config_value(key).is_some();
        let lacks_address = has(&Key::ContainerAuthorizationTokenFile) && !has(&Key::ContainerCredentialsFullUri);
        let is_unsigned = builder.get_config_value(&Key::SkipSignature).is_some_and(|own| own == "true");
        let has_role = has(&Key::WebIdentityTokenFile) && has(&Key::RoleArn);
        if !(is_unsigned || has_role || SIGNS_OF_CREDENTIALS.iter().any(has) && !lacks_address) {
            return Err(Error::invalid("there are no credentials for the bucket")
                .fix("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true if it is public"));
        }
        // It fails only if the program has chosen its own.
        #[allow(deprecated, reason = "the other provider needs more tools to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        builder.with_bucket_name(bucket).build().map_err(|error| Error::invalid(error).fix("check the AWS_* variables"))
    }
}

impl fmt::Debug for BucketOptions {
    /// The values may be secret.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

/// An archive's address, and how to reach it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub url: String,
    pub options: BucketOptions,
}

impl Location {
    pub fn new(url: &str, options: BucketOptions) -> Self {
        let rest = url.strip_prefix(SCHEME).map(|rest| rest.trim_end_matches('/'));
        let url = match rest.map(|rest| (rest, rest.split_once('@'))) {
            // Keys in an address are refused, and must not be shown meanwhile.
            Some((_, Some((keys, place)))) if keys.split('/').next().is_some_and(|start| start.contains(':')) => {
                format!("{SCHEME}...@{place}")
            }
            Some((rest, _)) => format!("{SCHEME}{rest}"),
            None => url.to_owned(),
        };
        Self { url, options }
    }

    pub fn bucket_and_prefix(&self) -> Result<(&str, Path)> {
        let rest = self.url.strip_prefix(SCHEME).unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let is_name =
            !bucket.is_empty() && bucket.bytes().all(|own| own.is_ascii_alphanumeric() || b".-_".contains(&own));
        let prefix = Path::parse(prefix).ok().filter(|_| is_name);
        let refusal = || Error::invalid("this is not the address of an archive").fix("write it as s3://BUCKET/PATH");
        Ok((bucket, prefix.ok_or_else(refusal)?))
    }

    /// Tells its files from those of other archives, in a cache.
    pub fn checksum(&self) -> u32 {
        crc32fast::hash(format!("{} {}", self.options.endpoint().unwrap_or_default(), self.url).as_bytes())
    }
}
