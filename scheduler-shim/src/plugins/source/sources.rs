//! Which copy of a module to use: the one in memory, the last good one on disk, or a new download.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_aot_cache::Cache;
use berth_module::{MAX_MODULE_BYTES, Module};
use berth_scheduler::text::printable;

use super::download::{Download, Version, check_size};
use super::{registry, transport, web};
use crate::config::{GuestConfig, Source};

const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Sources {
    cache: Option<Cache>,
    /// The downloads of the live config, by URL.
    live: HashMap<String, Download>,
    /// The downloads of the config that was last refused, which will be tried again.
    refused: HashMap<String, Download>,
    /// The downloads of the config that is being loaded.
    loading: HashMap<String, Download>,
}

impl Sources {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { cache, live: HashMap::new(), refused: HashMap::new(), loading: HashMap::new() }
    }

    /// The module's bytes, checked against its pin. A source is asked at most once for each config.
    pub fn read(&mut self, config: &GuestConfig) -> Result<Vec<u8>> {
        let pin = config.sha256.as_deref();
        if let Source::File(path) = &config.source {
            return read_file(path, pin);
        }
        // This comes before any kept copy is looked for, since the copy came the same way.
        if let Source::Http(url) = &config.source
            && pin.is_none()
        {
            transport::check_unpinned(&url.parse()?)?;
        }
        let url = config.source.url();
        if let Some(download) = self.loading.get(&url)
            && check_pin(&download.module, pin).is_ok()
        {
            return Ok(download.module.to_vec());
        }
        let download = self.resolve(&config.source, pin)?;
        let module = download.module.to_vec();
        self.loading.insert(url, download);
        Ok(module)
    }

    /// The config has loaded, so its downloads become the last good copies.
    pub fn commit(&mut self) {
        self.live = std::mem::take(&mut self.loading);
        self.refused.clear();
        let Some(cache) = &self.cache else { return };
        for (url, download) in &self.live {
            if cache.download(url).as_ref() != Some(&*download.module)
                && let Err(error) = cache.put_download(url, &download.module)
            {
                tracing::warn!(%error, "a downloaded plugin could not be kept");
            }
        }
    }

    /// The config was refused, so the last good copies stay.
    pub fn abandon(&mut self) {
        self.refused = std::mem::take(&mut self.loading);
    }

    fn resolve(&self, source: &Source, pin: Option<&str>) -> Result<Download> {
        let url = source.url();
        let refused = self.refused.get(&url).filter(|download| check_pin(&download.module, pin).is_ok());
        let last_good = self.last_good(&url, pin);
        let known = refused.or(last_good.as_ref());
        if let Some(pinned) = known
            && pin.is_some()
        {
            return Ok(pinned.clone());
        }
        fetch(source, pin, known).or_else(|error| fall_back(source, error, last_good))
    }

    fn last_good(&self, url: &str, pin: Option<&str>) -> Option<Download> {
        if let Some(live) = self.live.get(url)
            && check_pin(&live.module, pin).is_ok()
        {
            return Some(live.clone());
        }
        let module = self.cache.as_ref()?.download(url)?;
        check_size(module.len() as u64).ok()?;
        check_pin(&module, pin).ok()?;
        Some(Download::new(module, Version::Unknown))
    }
}

fn check_pin(module: &[u8], pin: Option<&str>) -> Result<()> {
    if let Some(pin) = pin {
        let found = berth_module::digest(module);
        ensure!(found == pin, "its sha256 is {found}, not the pinned one");
    }
    Ok(())
}

fn read_file(path: &Path, pin: Option<&str>) -> Result<Vec<u8>> {
    let mut module = Vec::new();
    File::open(path)?.take(MAX_MODULE_BYTES as u64 + 1).read_to_end(&mut module)?;
    check_size(module.len() as u64)?;
    check_pin(&module, pin)?;
    Ok(module)
}

fn fetch(source: &Source, pin: Option<&str>, known: Option<&Download>) -> Result<Download> {
    let fetching = async {
        match source {
            Source::Oci(reference) => registry::fetch(reference, pin.is_some(), known).await,
            other => web::fetch(&other.url(), pin.is_some(), known).await,
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let download = runtime.block_on(async {
        tokio::time::timeout(DOWNLOAD_TIMEOUT, fetching).await.context("the download took over a minute")?
    })?;
    check_pin(&download.module, pin)?;
    // An error page must not stop the last good copy from being used.
    Module::parse(download.module.to_vec())?;
    Ok(download)
}

fn fall_back(source: &Source, error: anyhow::Error, last_good: Option<Download>) -> Result<Download> {
    let Some(last_good) = last_good else { return Err(error) };
    let error = printable(&format!("{error:#}"), 4096);
    tracing::warn!(url = source.to_string(), error, "the download failed; using the cached copy");
    Ok(last_good)
}
