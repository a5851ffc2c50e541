//! Reading pods and nodes in protobuf, which costs the API server a fraction of what JSON does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::anyhow;
use berth_abi::Kind;
use berth_objects::protobuf::{Undecodable, decode_node, decode_pod};

use crate::error::ApiError;
use crate::text::into_text;

/// Turns one kind's objects into JSON. Its clones fail together.
#[derive(Clone)]
pub struct Transcoder {
    decode: fn(&[u8]) -> Result<String, Undecodable>,
    has_failed: Arc<AtomicBool>,
}

impl Transcoder {
    pub fn for_kind(kind: Kind) -> Option<Self> {
        let decode = match kind {
            _ if kind == Kind::POD => decode_pod,
            _ if kind == Kind::NODE => decode_node,
            _ => return None,
        };
        Some(Self { decode, has_failed: Arc::default() })
    }

    /// Only JSON names a field that a later Kubernetes has added, and a plugin may read that field.
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn json_of(&self, object: &[u8]) -> Result<String, ApiError> {
        let json = (self.decode)(object).map_err(|error| {
            self.has_failed.store(true, Ordering::Relaxed);
            ApiError::transport(anyhow!("{error}, so JSON is read from now on, which costs the API server more"))
        })?;
        Ok(into_text(json.into()))
    }
}
