//! Getting a plugin's bytes from a file, a web server or a registry.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use berth_aot_cache::Cache;
use berth_module::{MAX_MODULE_BYTES, digest};
use docker_credential::DockerCredential;
use futures::{Stream, TryStreamExt};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use reqwest::Response;

use crate::config::{GuestConfig, Source};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a download stands for its URL: less than the time between two reloads' rechecks.
const REFRESH: Duration = Duration::from_secs(30);
const LAYER_TYPES: [&str; 2] = ["application/wasm", "application/vnd.wasm.content.layer.v1+wasm"];

pub struct Sources {
    cache: Option<Cache>,
    downloads: HashMap<String, (Instant, Vec<u8>)>,
    /// The downloads, by URL, of the config that is being loaded.
    on_trial: HashMap<String, Vec<u8>>,
}

impl Sources {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { cache, downloads: HashMap::new(), on_trial: HashMap::new() }
    }

    /// Ends the loading of a config. Only one that loaded replaces the last good copies.
    pub fn conclude(&mut self, has_loaded: bool) {
        let downloads = std::mem::take(&mut self.on_trial);
        let Some(cache) = self.cache.as_ref().filter(|_| has_loaded) else { return };
        for (url, bytes) in downloads {
            if cache.download(&url).as_ref() != Some(&bytes)
                && let Err(error) = cache.put_download(&url, &bytes)
            {
                tracing::warn!(%error, "a downloaded plugin could not be kept");
            }
        }
    }

    /// The module's bytes, checked against its pin.
    pub fn read(&mut self, config: &GuestConfig) -> anyhow::Result<Vec<u8>> {
        let pinned = |bytes: Vec<u8>| {
            ensure!(bytes.len() <= MAX_MODULE_BYTES, "it is larger than the limit of 64 MiB");
            let found = digest(&bytes);
            ensure!(
                config.sha256.as_ref().is_none_or(|pin| *pin == found),
                "its sha256 is {found}, not the pinned one"
            );
            Ok(bytes)
        };
        if let Source::File(path) = &config.source {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            return pinned(bytes);
        }

        let url = config.source.url();
        self.downloads.retain(|_, (fetched, _)| fetched.elapsed() < REFRESH);
        if let Some(bytes) = self.downloads.get(&url).and_then(|(_, bytes)| pinned(bytes.clone()).ok()) {
            self.on_trial.insert(url, bytes.clone());
            return Ok(bytes);
        }
        let kept = || self.cache.as_ref()?.download(&url).and_then(|bytes| pinned(bytes).ok());
        if let Some(bytes) = config.sha256.as_ref().and_then(|_| kept()) {
            return Ok(bytes);
        }
        // An error page must not stop the last good copy from being used.
        let valid = |bytes: Vec<u8>| Ok(berth_module::Module::parse(bytes.clone()).map(|_| bytes)?);
        let bytes = download(&config.source).and_then(pinned).and_then(valid).or_else(|error| {
            let Some(bytes) = kept() else { return Err(error) };
            let (url, error) = (config.source.to_string(), format!("{error:#}"));
            tracing::warn!(url, error, "the download failed; using the cached copy");
            Ok(bytes)
        })?;
        self.downloads.insert(url.clone(), (Instant::now(), bytes.clone()));
        self.on_trial.insert(url, bytes.clone());
        Ok(bytes)
    }
}

fn download(source: &Source) -> anyhow::Result<Vec<u8>> {
    let fetch = async {
        match source {
            Source::Oci(reference) => pull(reference).await,
            other => {
                // A redirect must not leave TLS.
                let url = other.url();
                let client = reqwest::Client::builder().https_only(url.starts_with("https:"));
                let response = client.connect_timeout(CONNECT_TIMEOUT).build()?.get(url).send().await;
                let response = response.and_then(Response::error_for_status).map_err(reqwest::Error::without_url)?;
                collect(response.content_length(), response.bytes_stream().map_err(reqwest::Error::without_url)).await
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime
        .block_on(async { tokio::time::timeout(DOWNLOAD_TIMEOUT, fetch).await })
        .context("the download took over a minute")?
}

async fn collect<E>(size: Option<u64>, chunks: impl Stream<Item = Result<bytes::Bytes, E>>) -> anyhow::Result<Vec<u8>>
where
    anyhow::Error: From<E>,
{
    let (mut chunks, mut bytes) = (std::pin::pin!(chunks), Vec::new());
    loop {
        ensure!(
            size.unwrap_or(0).max(bytes.len() as u64) <= MAX_MODULE_BYTES as u64,
            "it is larger than the limit of 64 MiB"
        );
        match chunks.try_next().await? {
            Some(chunk) => bytes.extend_from_slice(&chunk),
            None => return Ok(bytes),
        }
    }
}

async fn pull(reference: &str) -> anyhow::Result<Vec<u8>> {
    let reference: oci_client::Reference = reference.parse()?;
    let registry = reference.registry();
    let (auth, who) = match docker_credential::get_credential(registry) {
        Ok(DockerCredential::UsernamePassword(user, password)) => (RegistryAuth::Basic(user, password), "with"),
        Ok(DockerCredential::IdentityToken(token)) => (RegistryAuth::Bearer(token), "with"),
        Err(_) => (RegistryAuth::Anonymous, "without"),
    };
    // As in Docker, a registry on this machine needs no TLS.
    let is_local = matches!(registry.split(':').next(), Some("localhost" | "127.0.0.1"));
    let protocol = if is_local { ClientProtocol::Http } else { ClientProtocol::Https };
    let client = oci_client::Client::try_from(ClientConfig {
        protocol,
        connect_timeout: Some(CONNECT_TIMEOUT),
        ..Default::default()
    })?;
    let manifest = client.pull_image_manifest(&reference, &auth).await;
    let (manifest, _) = manifest.with_context(|| format!("pulling {who} Docker credentials"))?;
    let layer = manifest.layers.iter().find(|layer| LAYER_TYPES.contains(&layer.media_type.as_str()));
    let layer = layer.ok_or_else(|| anyhow!("it has no layer of type {}", LAYER_TYPES.join(" or ")))?;
    // The stream ends in an error unless the bytes have the layer's digest.
    collect(layer.size.try_into().ok(), client.pull_blob_stream(&reference, layer).await?).await
}
