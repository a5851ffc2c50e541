//! Reading a list, page after page. Each page waits for the rate limit, and none is held whole.

use anyhow::anyhow;
use bytes::{Buf, Bytes};

use super::page::{JsonPage, PageMetadata};
use super::protobuf_page::ProtobufPage;
use super::reply::Reply;
use super::transcoder::Transcoder;
use crate::api::{Api, MAX_OBJECT_BYTES};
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
    transcoder: Option<Transcoder>,
    /// Names the page to ask for next. It is empty for the first page.
    continue_token: String,
    open_page: Option<OpenPage>,
}

struct OpenPage {
    reply: Reply,
    /// Has arrived, and has yet to be given to `page`.
    unread: Bytes,
    page: Page,
}

enum Page {
    Json(JsonPage),
    Protobuf(ProtobufPage),
}

impl Page {
    fn next_item(&mut self, data: &mut &[u8]) -> Result<Option<String>, ApiError> {
        match self {
            Self::Json(page) => Ok(page.next_item(data).map(into_text)),
            Self::Protobuf(page) => page.next_item(data),
        }
    }

    fn held_bytes(&self) -> usize {
        match self {
            Self::Json(page) => page.held_bytes(),
            Self::Protobuf(page) => page.held_bytes(),
        }
    }

    fn finish(self) -> anyhow::Result<PageMetadata> {
        match self {
            Self::Json(page) => page.finish(),
            Self::Protobuf(page) => page.finish(),
        }
    }
}

impl Pager {
    pub(super) fn new(api: Api, path: String, transcoder: Option<Transcoder>) -> Self {
        Self { api, path, transcoder, continue_token: String::new(), open_page: None }
    }

    pub async fn next(&mut self) -> Result<Listed, ApiError> {
        let mut open_page = match self.open_page.take() {
            Some(open_page) => open_page,
            None => self.ask_for_page().await?,
        };
        if let Some(item) = open_page.next_item().await? {
            self.open_page = Some(open_page);
            return Ok(Listed::Object(item));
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
        let reply =
            Reply::open(&self.api, &format!("{}&continue={token}", self.path), self.transcoder.as_ref()).await?;
        let page = match reply.transcoder() {
            Some(transcoder) => Page::Protobuf(ProtobufPage::new(transcoder)),
            None => Page::Json(JsonPage::default()),
        };
        Ok(OpenPage { reply, unread: Bytes::new(), page })
    }
}

impl OpenPage {
    /// `None` once the body has ended.
    async fn next_item(&mut self) -> Result<Option<String>, ApiError> {
        loop {
            let mut rest = &self.unread[..];
            let item = self.page.next_item(&mut rest)?;
            self.unread.advance(self.unread.len() - rest.len());
            if item.is_some() {
                return Ok(item);
            }
            if self.page.held_bytes() > MAX_OBJECT_BYTES {
                return Err(ApiError::transport(anyhow!("an object in the list is too large")));
            }
            let Some(data) = self.reply.next_data().await? else { return Ok(None) };
            self.unread = data;
        }
    }
}
