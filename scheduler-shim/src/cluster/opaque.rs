//! Keeping the bytes of the opaque JSON in a claim: its drivers' parameters and data.
//!
//! The API server stores such JSON as the client wrote it, and refuses an update that changes one byte. Yet its own
//! JSON shows another form, without spaces and with `&`, `<` and `>` escaped, and its patches go through that form.
//! Only its protobuf has the stored bytes.

use std::collections::BTreeSet;

use berth_client::{ApiError, LeaderClient, Verb};
use berth_devices::Edit;
use berth_devices::api::{Allocation, Claim, Consumer};
use berth_objects::protobuf::{Enveloped, Message};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;

// Field numbers, from Kubernetes' `generated.proto` files.
const METADATA: u32 = 1;
const METADATA_RESOURCE_VERSION: u32 = 6;
const METADATA_FINALIZERS: u32 = 14;
const STATUS: u32 = 3;
const STATUS_RESERVED_FOR: u32 = 2;
const CONSUMER_RESOURCE: u32 = 3;
const CONSUMER_NAME: u32 = 4;
const CONSUMER_UID: u32 = 5;
/// `spec.devices.config.deviceConfiguration.opaque.parameters.raw`
const CLAIM_PARAMETERS: &[u32] = &[2, 1, 3, 2, 1, 2, 1];
/// `items.spec.config.deviceConfiguration.opaque.parameters.raw`
const CLASS_LIST_PARAMETERS: &[u32] = &[2, 2, 2, 1, 1, 2, 1];

/// The body of an update.
pub enum Body {
    Json(Vec<u8>),
    Protobuf(Vec<u8>),
}

impl Body {
    pub fn verb(&self) -> Verb<'_> {
        match self {
            Self::Json(body) => Verb::UpdateFromJson(body),
            Self::Protobuf(body) => Verb::UpdateFromProtobuf(body),
        }
    }
}

/// The version of a claim from which an update is made.
pub struct Original<'a> {
    pub client: &'a LeaderClient,
    pub path: &'a str,
    pub claim: &'a Claim,
}

impl Original<'_> {
    /// `json` is the claim after the edit. If no opaque JSON is at stake, it is the body, and no request is made.
    pub async fn body_for(&self, edit: &Edit, json: String) -> Result<Body, ApiError> {
        // An update of the status ignores the spec, and any other update ignores the status.
        let must_keep_bytes = match edit {
            Edit::Allocate(allocation, _) => {
                return self.with_stored_parameters(allocation, json).await.map(Body::Json);
            }
            Edit::Deallocate => false,
            Edit::SetFinalizers(_) => !self.claim.spec().config.is_empty(),
            Edit::AddConsumer(_) | Edit::RemoveConsumer { .. } => self.claim.has_opaque_status(),
        };
        let stored = if must_keep_bytes { self.read(self.path).await? } else { None };
        let edited = stored.and_then(|stored| self.edit_protobuf(stored, edit));
        Ok(edited.map_or(Body::Json(json.into()), Body::Protobuf))
    }

    /// `None` if something between Berth and the API server speaks only JSON.
    async fn read(&self, path: &str) -> Result<Option<Enveloped>, ApiError> {
        Ok(Enveloped::parse(&self.client.send_once(Verb::GetProtobuf, path).await?))
    }

    fn edit_protobuf(&self, mut stored: Enveloped, edit: &Edit) -> Option<Vec<u8>> {
        let claim = stored.object_mut();
        // If the stored claim is newer than the version for which the edit was chosen, the update must conflict.
        let version = &self.claim.metadata().resource_version;
        claim.edit(METADATA, |metadata| metadata.set(METADATA_RESOURCE_VERSION, [version]))?;
        let mut consumers = claim.values_at(&[STATUS, STATUS_RESERVED_FOR]);
        match edit {
            Edit::SetFinalizers(all) => claim.edit(METADATA, |metadata| metadata.set(METADATA_FINALIZERS, all))?,
            Edit::AddConsumer(consumer) => consumers.push(encode(consumer)),
            Edit::RemoveConsumer { uid } => consumers.retain(|consumer| !has_uid(consumer, uid)),
            Edit::Allocate(..) | Edit::Deallocate => return None,
        }
        claim.edit(STATUS, |status| status.set(STATUS_RESERVED_FOR, consumers))?;
        Some(stored.encode())
    }

    /// Puts the stored bytes in place of each of the parameters that the allocation copies. The API server takes
    /// them from JSON as they stand. Escaped, they could pass its limit of 10 KiB.
    async fn with_stored_parameters(&self, allocation: &Allocation, json: String) -> Result<Vec<u8>, ApiError> {
        if allocation.devices.config.is_empty() {
            return Ok(json.into());
        }
        let mut stored = self.stored_parameters(allocation).await?;
        let allocated: Allocated = serde_json::from_str(&json).map_err(ApiError::transport)?;
        let mut body = Vec::new();
        let mut copied = 0;
        for config in &allocated.status.allocation.devices.config {
            let Some(shown) = config.opaque.as_ref().map(|opaque| opaque.parameters.get()) else { continue };
            let is_original = |it: &Parameters| it.source == config.source && it.shown == shown;
            let Some(original) = stored.iter().position(is_original) else { continue };
            // `shown` is a slice of `json`.
            let start = shown.as_ptr().addr() - json.as_ptr().addr();
            body.extend(&json.as_bytes()[copied..start]);
            body.extend(stored.remove(original).bytes);
            copied = start + shown.len();
        }
        body.extend(&json.as_bytes()[copied..]);
        Ok(body)
    }

    async fn stored_parameters(&self, allocation: &Allocation) -> Result<Vec<Parameters>, ApiError> {
        let mut all = Vec::new();
        let sources = BTreeSet::from_iter(allocation.devices.config.iter().map(|config| config.source.as_str()));
        for source in sources {
            let (paths, field) = match source {
                "FromClass" => (self.paths_of_classes(allocation), CLASS_LIST_PARAMETERS),
                _ => (vec![self.path.into()], CLAIM_PARAMETERS),
            };
            for path in paths {
                let found = self.read(&path).await?.map(|stored| stored.object().values_at(field));
                all.extend(found.into_iter().flatten().map(|bytes| Parameters::new(source, bytes)));
            }
        }
        Ok(all)
    }

    /// A list for each class of the allocated devices, since Berth needs no right to get a class.
    fn paths_of_classes(&self, allocation: &Allocation) -> Vec<String> {
        let class_of = |allocated: &str| {
            let (name, alternative) = allocated.split_once('/').unwrap_or((allocated, ""));
            let request = self.claim.spec().requests.iter().find(|request| request.name == name)?;
            let wish = request.exactly.iter().chain(&request.first_available).find(|wish| wish.name == alternative)?;
            Some(&wish.device_class_name)
        };
        let classes = allocation.devices.results.iter().filter_map(|result| class_of(&result.request)).unique();
        classes
            .map(|name| format!("/apis/resource.k8s.io/v1/deviceclasses?fieldSelector=metadata.name%3D{name}"))
            .collect()
    }
}

fn encode(consumer: &Consumer) -> Vec<u8> {
    let mut message = Message::default();
    message.set(CONSUMER_RESOURCE, [&consumer.resource]);
    message.set(CONSUMER_NAME, [&consumer.name]);
    message.set(CONSUMER_UID, [&consumer.uid]);
    message.encode()
}

fn has_uid(consumer: &[u8], uid: &str) -> bool {
    Message::parse(consumer).is_some_and(|consumer| consumer.values_at(&[CONSUMER_UID]) == [uid.as_bytes()])
}

/// One config's parameters in a claim or a class.
struct Parameters {
    /// What an allocation's config calls the claim or the class.
    source: String,
    bytes: Vec<u8>,
    /// As Berth has read them from the API server's JSON.
    shown: String,
}

impl Parameters {
    fn new(source: &str, bytes: Vec<u8>) -> Self {
        let mut shown = String::new();
        let mut is_in_string = false;
        let mut is_escaped = false;
        for character in String::from_utf8_lossy(&bytes).chars() {
            match character {
                '&' | '<' | '>' | '\u{2028}' | '\u{2029}' => shown += &format!("\\u{:04x}", u32::from(character)),
                _ if character.is_ascii_whitespace() && !is_in_string => {}
                _ => shown.push(character),
            }
            is_in_string ^= character == '"' && !is_escaped;
            is_escaped = !is_escaped && character == '\\';
        }
        Self { source: source.into(), bytes, shown: berth_client::into_text(shown.into()) }
    }
}

/// The way to the parameters in an allocated claim's JSON.
#[derive(Deserialize)]
struct Allocated<'a> {
    #[serde(borrow)]
    status: Status<'a>,
}

#[derive(Deserialize)]
struct Status<'a> {
    #[serde(borrow)]
    allocation: WrittenAllocation<'a>,
}

#[derive(Deserialize)]
struct WrittenAllocation<'a> {
    #[serde(borrow)]
    devices: Devices<'a>,
}

#[derive(Deserialize)]
struct Devices<'a> {
    #[serde(borrow)]
    config: Vec<Config<'a>>,
}

#[derive(Deserialize)]
struct Config<'a> {
    source: &'a str,
    opaque: Option<Opaque<'a>>,
}

#[derive(Deserialize)]
struct Opaque<'a> {
    #[serde(borrow)]
    parameters: &'a RawValue,
}
