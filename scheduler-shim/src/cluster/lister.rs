//! Reading a cluster once, with no watch.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use berth_abi::Kind;
use berth_abi::OwnedKind;
use serde::Deserialize;
use tokio::runtime::Handle;

use super::api::{Api, parse};
use super::connection::{self, ClusterArgs};
use super::discovery::{self, Offer};
use super::error::ApiError;
use super::health::Health;
use super::page::PageMetadata;
use crate::config::ClientConnection;

pub struct Lister {
    runtime: Handle,
    api: Api,
}

#[derive(Deserialize)]
struct List {
    metadata: PageMetadata,
}

impl Lister {
    pub fn connect(kubeconfig: &Path, client: &ClientConnection) -> anyhow::Result<Self> {
        let runtime = connection::start_io_thread()?;
        let health = Arc::new(Health::new(Duration::ZERO));
        let api = connection::connect(&runtime, &ClusterArgs::of(kubeconfig), client, Arc::default(), health)?;
        Ok(Self { runtime, api })
    }

    /// Appends each page of the list. A kind that the cluster lacks has none.
    pub fn list(&self, kind: &OwnedKind, pages: &mut Vec<u8>) -> Result<(), ApiError> {
        self.runtime.block_on(async {
            let Err(error) = self.list_pages(kind, pages).await else { return Ok(()) };
            let may_be_absent = ![Kind::NODE, Kind::POD].contains(&kind.as_kind());
            let is_absent = error.code.is_some() && discovery::offer(&self.api, kind).await == Offer::Absent;
            if may_be_absent && is_absent { Ok(()) } else { Err(error) }
        })
    }

    async fn list_pages(&self, kind: &OwnedKind, pages: &mut Vec<u8>) -> Result<(), ApiError> {
        let mut token = String::new();
        loop {
            let query = form_urlencoded::Serializer::new(String::new()).append_pair("continue", &token).finish();
            let path = format!("{}/{}?limit=500&{query}", discovery::group_path(kind), kind.resource);
            let page = self.api.call(http::Method::GET, &path, None).await?;
            token = parse::<List>(&page)?.metadata.r#continue;
            pages.extend_from_slice(&page);
            if token.is_empty() {
                return Ok(());
            }
        }
    }
}
