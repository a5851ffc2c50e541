//! Asking a registry which manifest a tag names.
//!
//! `oci_client` follows any redirect, even to plain HTTP on another host. It does verify what it pulls by digest, so
//! this one answer is all that needs a safe connection.

use anyhow::Result;
use http::{Method, header};
use oci_client::Reference;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use reqwest::{Response, Url};

use super::download::collect;
use super::transport;

const MANIFEST_TYPES: [&str; 4] =
    [IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE];

/// The digest of the manifest of an unpinned plugin. `origin` is such as `https://registry.example.com`.
pub async fn resolve(origin: &str, reference: &Reference, auth: &RegistryAuth) -> Result<String> {
    if let Some(digest) = reference.digest() {
        return Ok(digest.to_owned());
    }
    let tag = reference.tag().unwrap_or("latest");
    let url = Url::parse(&format!("{origin}/v2/{}/manifests/{tag}", reference.repository()))?;

    // Registries do not count a HEAD request as a pull, but need not answer one with the digest.
    let head = request(Method::HEAD, &url, auth).await?;
    if head.status().is_success()
        && let Some(digest) = head.headers().get("Docker-Content-Digest")
    {
        return Ok(digest.to_str()?.to_owned());
    }
    let response = request(Method::GET, &url, auth).await?.error_for_status()?;
    let manifest = collect(response.bytes_stream()).await?;
    Ok(format!("sha256:{}", berth_module::digest(&manifest)))
}

async fn request(method: Method, url: &Url, auth: &RegistryAuth) -> Result<Response> {
    let request = transport::client(url, false)?.request(method, url.clone());
    let request = match auth {
        RegistryAuth::Anonymous => request,
        RegistryAuth::Basic(user, password) => request.basic_auth(user, Some(password)),
        RegistryAuth::Bearer(token) => request.bearer_auth(token),
    };
    Ok(request.header(header::ACCEPT, MANIFEST_TYPES.join(", ")).send().await?)
}
