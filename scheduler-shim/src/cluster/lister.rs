//! Reading a cluster once, with no watch.

use berth_abi::{Kind, OwnedKind};
use berth_client::{Access, Api, ApiError, Collection, Listed, Offer, Verb};
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::connection;
use crate::config::ClientConnection;

pub struct Lister {
    runtime: Handle,
    api: Api,
}

impl Lister {
    pub fn connect(access: Access, config: &ClientConnection) -> anyhow::Result<Self> {
        let runtime = connection::start_io_thread()?;
        let api = connection::connect(&runtime, access, config, Default::default())?;
        Ok(Self { runtime, api })
    }

    pub fn kubernetes_minor(&self) -> Option<u32> {
        self.runtime.block_on(berth_client::read_version(&self.api))
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn wait_for<T>(&self, requests: impl Future<Output = T>) -> T {
        self.runtime.block_on(requests)
    }

    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        let reply = self.wait_for(self.api.call(Verb::Get, path))?;
        berth_objects::parse_free_form(&String::from_utf8_lossy(&reply)).map_err(ApiError::transport)
    }

    /// The objects of a kind, in one namespace unless that is empty. An object that cannot be parsed is left out.
    pub fn objects(&self, kind: Kind, namespace: &str, field_selector: &str) -> Result<Vec<Value>, ApiError> {
        let mut pager = Collection::new(self.api.clone(), kind.into(), None).list_some(namespace, field_selector);
        let mut objects = Vec::new();
        loop {
            match self.wait_for(pager.next())? {
                Listed::Object(json) => objects.extend(berth_objects::parse_free_form(&json).ok()),
                Listed::EndOfPage => {}
                Listed::End { .. } => return Ok(objects),
            }
        }
    }

    /// Appends the objects of a kind as one JSON list. It appends nothing if it fails, or the cluster lacks the kind.
    pub fn list(&self, kind: &OwnedKind, lists: &mut Vec<u8>) -> Result<(), ApiError> {
        let collection = Collection::new(self.api.clone(), kind.clone(), None);
        let length_before = lists.len();
        self.runtime.block_on(async {
            let Err(error) = append_list(&collection, lists).await else { return Ok(()) };
            lists.truncate(length_before);
            let may_be_absent = ![Kind::NODE, Kind::POD].contains(&kind.as_kind());
            let is_absent = may_be_absent && error.code().is_some() && collection.offer().await == Offer::Absent;
            if is_absent { Ok(()) } else { Err(error) }
        })
    }
}

async fn append_list(collection: &Collection, lists: &mut Vec<u8>) -> Result<(), ApiError> {
    let api_version = json!(collection.kind().api_version);
    let list_kind = json!(format!("{}List", collection.kind().kind));
    lists.extend(format!(r#"{{"apiVersion":{api_version},"kind":{list_kind},"items":["#).as_bytes());
    let mut pager = collection.list();
    let mut separator = "";
    loop {
        match pager.next().await? {
            Listed::Object(json) => {
                lists.extend(separator.as_bytes());
                lists.extend(json.as_bytes());
                separator = ",";
            }
            Listed::EndOfPage => {}
            Listed::End { .. } => break,
        }
    }
    lists.extend(b"]}\n");
    Ok(())
}
