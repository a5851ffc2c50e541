//! `oci://`.

use anyhow::{Context, Result, bail};
use berth_scheduler::text::printable;
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::manifest::{IMAGE_LAYER_MEDIA_TYPE, OciDescriptor, WASM_LAYER_MEDIA_TYPE};
use oci_client::{Client, Reference};

use super::download::{CONNECT_TIMEOUT, Download, Version, check_size, collect};
use super::login::Login;
use super::{docker_config, tag, token};

const MODULE_TYPES: [&str; 2] = ["application/wasm", WASM_LAYER_MEDIA_TYPE];

/// Downloads the module, unless its digest shows that it is still the `known` one.
pub async fn fetch(reference: &str, is_pinned: bool, known: Option<&Download>) -> Result<Download> {
    let reference: Reference = reference.parse()?;
    match docker_config::find_login(reference.registry(), reference.repository()) {
        Ok(Some(login)) => {
            pull(&reference, Some(login), is_pinned, known).await.context("pulling with Docker credentials")
        }
        Ok(None) => pull(&reference, None, is_pinned, known).await.context("pulling without Docker credentials"),
        // A public repository needs no login.
        Err(error) => {
            let error = printable(&format!("{error:#}"), 1024);
            let pulled = pull(&reference, None, is_pinned, known).await;
            let download = pulled.with_context(|| format!("pulling without Docker credentials ({error})"))?;
            tracing::warn!(registry = reference.registry(), error, "pulled without Docker credentials");
            Ok(download)
        }
    }
}

async fn pull(
    reference: &Reference,
    login: Option<Login>,
    is_pinned: bool,
    known: Option<&Download>,
) -> Result<Download> {
    let host = reference.resolve_registry();
    // As in Docker, a registry on this machine needs no TLS.
    let is_local = matches!(host.split(':').next(), Some("localhost" | "127.0.0.1"));
    let scheme = if is_local { "http" } else { "https" };
    let origin = format!("{scheme}://{host}");
    let auth = token::authorize(&origin, reference.repository(), login).await?;
    let client = Client::try_from(ClientConfig {
        protocol: if is_local { ClientProtocol::Http } else { ClientProtocol::Https },
        connect_timeout: Some(CONNECT_TIMEOUT),
        ..Default::default()
    })?;

    let mut reference = reference.clone();
    if !is_pinned {
        let digest = tag::resolve(&origin, &reference, &auth).await?;
        if let Some(known) = known
            && matches!(&known.version, Version::ManifestDigest(known_digest) if *known_digest == digest)
        {
            return Ok(known.clone());
        }
        reference = reference.clone_with_digest(digest);
    }

    let (manifest, digest, index_digest) = client.pull_image_manifest_and_list_digest(&reference, &auth).await?;
    let version = Version::ManifestDigest(index_digest.unwrap_or(digest));
    let layer = module_layer(&manifest.layers)?;
    check_size(layer.size.try_into().unwrap_or(0))?;
    if let Some(known) = known
        && layer.digest == format!("sha256:{}", berth_module::digest(&known.module))
    {
        return Ok(Download { module: known.module.clone(), version });
    }
    // The stream ends in an error unless the bytes have the layer's digest.
    let module = collect(client.pull_blob_stream(&reference, layer).await?).await?;
    Ok(Download::new(module, version))
}

fn file_name(layer: &OciDescriptor) -> Option<&str> {
    Some(layer.annotations.as_ref()?.get(ORG_OPENCONTAINERS_IMAGE_TITLE)?)
}

/// `oras push` stores a file as it is and notes its name, but labels the layer a tar unless given a type.
fn module_layer(layers: &[OciDescriptor]) -> Result<&OciDescriptor> {
    if let Some(typed) = layers.iter().find(|layer| MODULE_TYPES.contains(&layer.media_type.as_str())) {
        return Ok(typed);
    }
    if let [only] = layers
        && only.media_type == IMAGE_LAYER_MEDIA_TYPE
        && file_name(only).is_some()
    {
        return Ok(only);
    }
    let is_named_as_module = |layer: &&OciDescriptor| file_name(layer).is_some_and(|name| name.ends_with(".wasm"));
    let named: Vec<_> = layers.iter().filter(is_named_as_module).collect();
    let advice = "push the module with `oras push REGISTRY/NAME:TAG FILE.wasm:application/wasm`";
    match named[..] {
        [only] => Ok(only),
        [] => bail!("it has no layer of type {}, and no .wasm file; {advice}", MODULE_TYPES.join(" or ")),
        _ => bail!("it holds {} .wasm files; {advice}", named.len()),
    }
}
