//! The requests that read one kind.

use std::sync::Arc;

use berth_abi::OwnedKind;

use super::discovery::{self, Offer};
use super::events::EventStream;
use super::pager::Pager;
use super::reply::Reply;
use super::transcoder::Transcoder;
use crate::api::Api;
use crate::error::ApiError;

const OBJECTS_PER_PAGE: &str = "500";

/// The objects of one kind in every namespace, or only the objects that a label selector matches.
pub struct Collection {
    api: Api,
    kind: Arc<OwnedKind>,
    label_selector: Option<String>,
    transcoder: Option<Transcoder>,
}

impl Collection {
    pub fn new(api: Api, kind: OwnedKind, label_selector: Option<String>) -> Self {
        Self { api, kind: Arc::new(kind), label_selector, transcoder: None }
    }

    /// For a reader that tries again: a list or a watch fails once if the API server's protobuf has an unknown field.
    pub fn in_protobuf_if_known(self) -> Self {
        Self { transcoder: Transcoder::for_kind(self.kind.as_kind()), ..self }
    }

    pub fn kind(&self) -> &Arc<OwnedKind> {
        &self.kind
    }

    pub fn has_label_selector(&self) -> bool {
        self.label_selector.is_some()
    }

    /// Nothing is sent until the pager is asked for an object.
    pub fn list(&self) -> Pager {
        Pager::new(self.api.clone(), self.path(&[("limit", OBJECTS_PER_PAGE)]), self.transcoder.clone())
    }

    /// As [`list`](Self::list), in one namespace unless that is empty, and by a field selector unless that is.
    pub fn list_some(&self, namespace: &str, field_selector: &str) -> Pager {
        let parameters = [("limit", OBJECTS_PER_PAGE), ("fieldSelector", field_selector)];
        Pager::new(self.api.clone(), self.path_in(namespace, &parameters), self.transcoder.clone())
    }

    /// The changes since `version`. As in client-go, a watch is outside the rate limit.
    pub async fn watch(&self, version: &str) -> Result<EventStream, ApiError> {
        let seconds = fastrand::u32(300..600).to_string();
        let parameters = [
            ("watch", "1"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ];
        Ok(EventStream::new(self.open(&parameters).await?))
    }

    pub async fn check_right_to_watch(&self) -> Result<(), ApiError> {
        self.open(&[("watch", "1"), ("resourceVersion", "0")]).await?;
        Ok(())
    }

    pub async fn offer(&self) -> Offer {
        discovery::offer(&self.api, &self.kind).await
    }

    async fn open(&self, parameters: &[(&str, &str)]) -> Result<Reply, ApiError> {
        Reply::open(&self.api, &self.path(parameters), self.transcoder.as_ref()).await
    }

    fn path(&self, parameters: &[(&str, &str)]) -> String {
        self.path_in("", parameters)
    }

    fn path_in(&self, namespace: &str, parameters: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(parameters);
        if let Some(selector) = &self.label_selector {
            query.append_pair("labelSelector", selector);
        }
        format!("{}?{}", discovery::collection_path(&self.kind, namespace), query.finish())
    }
}
