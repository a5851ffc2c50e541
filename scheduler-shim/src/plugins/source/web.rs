//! `http://` and `https://`.

use anyhow::Result;
use futures::TryStreamExt;
use http::{HeaderValue, StatusCode, header};
use reqwest::{Client, Response};

use super::download::{Download, Version, check_size, collect};
use super::transport;

/// Downloads the module, unless the server says that it is still the `known` one.
pub async fn fetch(url: &str, is_pinned: bool, known: Option<&Download>) -> Result<Download> {
    let client = transport::client(&url.parse()?, is_pinned)?;
    if let Some(known) = known
        && let Version::ETag { tag, resource } = &known.version
    {
        let response = get(&client, url, Some(tag)).await?;
        if response.status() != StatusCode::NOT_MODIFIED {
            return read(response).await;
        }
        if resource_of(&response) == *resource {
            return Ok(known.clone());
        }
    }
    read(get(&client, url, None).await?).await
}

/// An error leaves out the URL, which may hold a password or a token.
async fn get(client: &Client, url: &str, unless_tag: Option<&HeaderValue>) -> Result<Response> {
    let mut request = client.get(url);
    if let Some(tag) = unless_tag {
        request = request.header(header::IF_NONE_MATCH, tag);
    }
    let response = request.send().await.and_then(Response::error_for_status);
    Ok(response.map_err(reqwest::Error::without_url)?)
}

async fn read(response: Response) -> Result<Download> {
    check_size(response.content_length().unwrap_or(0))?;
    let version = match response.headers().get(header::ETAG) {
        Some(tag) => Version::ETag { tag: tag.clone(), resource: resource_of(&response) },
        None => Version::Unknown,
    };
    let module = collect(response.bytes_stream().map_err(reqwest::Error::without_url)).await?;
    Ok(Download::new(module, version))
}

/// Where the redirects ended. The query is left out, since a signed URL's query differs each time.
fn resource_of(response: &Response) -> String {
    let url = response.url();
    url.origin().ascii_serialization() + url.path()
}
