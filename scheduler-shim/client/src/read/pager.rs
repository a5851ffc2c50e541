//! Reading a list, page after page. Each page waits for the rate limit, and none is held whole.

use anyhow::anyhow;
use bytes::{Buf, Bytes};
use kube::client::Body;

use super::body::next_data;
use super::page::Page;
use crate::api::{Api, MAX_OBJECT_BYTES, Verb};
use crate::error::ApiError;
use crate::text::into_text;

/// The next part of a list.
pub enum Listed {
    /// One object's JSON. For a built-in kind, the API server leaves out `apiVersion` and `kind`.
    Object(String),
    /// Another page follows.
    EndOfPage,
    /// The list is complete, and a watch can start from `version`.
    End { version: String },
}

/// One reading of a list. After an error or [`Listed::End`], start another.
pub struct Pager {
    api: Api,
    /// With a query, to which the token is added.
    path: String,
    /// Names the page to ask for next. It is empty for the first page.
    continue_token: String,
    open_page: Option<OpenPage>,
}

struct OpenPage {
    body: Body,
    /// Has arrived, and has yet to be given to `page`.
    unread: Bytes,
    page: Page,
}

impl Pager {
    pub(super) fn new(api: Api, path: String) -> Self {
        Self { api, path, continue_token: String::new(), open_page: None }
    }

    pub async fn next(&mut self) -> Result<Listed, ApiError> {
        let mut open_page = match self.open_page.take() {
            Some(open_page) => open_page,
            None => self.ask_for_page().await?,
        };
        if let Some(item) = open_page.next_item().await? {
            self.open_page = Some(open_page);
            return Ok(Listed::Object(into_text(item)));
        }
        let metadata = open_page.page.finish().map_err(ApiError::transport)?;
        self.continue_token = metadata.r#continue;
        if self.continue_token.is_empty() {
            return Ok(Listed::End { version: metadata.resource_version });
        }
        Ok(Listed::EndOfPage)
    }

    async fn ask_for_page(&mut self) -> Result<OpenPage, ApiError> {
        let token = String::from_iter(form_urlencoded::byte_serialize(self.continue_token.as_bytes()));
        self.api.throttle().await;
        let body = self.api.open(Verb::Get, &format!("{}&continue={token}", self.path)).await?;
        Ok(OpenPage { body, unread: Bytes::new(), page: Page::default() })
    }
}

impl OpenPage {
    /// `None` once the body has ended.
    async fn next_item(&mut self) -> Result<Option<Vec<u8>>, ApiError> {
        loop {
            let mut rest = &self.unread[..];
            let item = self.page.next_item(&mut rest);
            self.unread.advance(self.unread.len() - rest.len());
            if item.is_some() {
                return Ok(item);
            }
            if self.page.held_bytes() > MAX_OBJECT_BYTES {
                return Err(ApiError::transport(anyhow!("an object in the list is too large")));
            }
            let Some(data) = next_data(&mut self.body).await? else { return Ok(None) };
            self.unread = data;
        }
    }
}
