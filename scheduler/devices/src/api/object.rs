//! The kinds that allocation reads, and their objects as typed values.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use berth_abi::Kind;
use berth_objects::{BuiltIn, kinds, parse};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::allocation::AllocatedDevice;
use super::claim::{Claim, Consumer};
use super::class::Class;
use super::common::nullable;
use super::slice::Slice;
use super::taints::TaintRule;

pub const CLAIMS: Kind = BuiltIn::ResourceClaim.kind();
pub const SLICES: Kind = BuiltIn::ResourceSlice.kind();
pub const CLASSES: Kind = BuiltIn::DeviceClass.kind();
pub const TAINT_RULES: [Kind; 3] = kinds::DEVICE_TAINT_RULES;
pub const KINDS: [Kind; 6] = [CLAIMS, SLICES, CLASSES, TAINT_RULES[0], TAINT_RULES[1], TAINT_RULES[2]];

#[derive(Clone)]
pub enum DeviceObject {
    Claim(Arc<Claim>),
    Slice(Arc<Slice>),
    Class(Arc<Class>),
    TaintRule(Arc<TaintRule>),
}

#[derive(Deserialize)]
struct WithSpec<T> {
    spec: Option<T>,
}

fn spec<T: DeserializeOwned>(json: &str) -> Result<Option<T>> {
    Ok(parse::<WithSpec<T>>(json)?.spec)
}

/// The fields of a claim that bear on the pods that do not use it.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Holdings {
    metadata: Identity,
    status: HoldingStatus,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    uid: String,
    resource_version: String,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct HoldingStatus {
    allocation: Option<HeldAllocation>,
    reserved_for: Vec<Consumer>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct HeldAllocation {
    devices: HeldDevices,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct HeldDevices {
    #[serde(deserialize_with = "nullable")]
    results: Vec<AllocatedDevice>,
}

impl DeviceObject {
    /// Of a claim that cannot be read whole, just which devices it holds, and for whom.
    pub fn holdings_of_claim(json: &str) -> Result<Self> {
        let holdings: Holdings = serde_json::from_str(json)?;
        Ok(Self::Claim(Claim::parse(&serde_json::to_string(&holdings)?)?.into()))
    }

    /// `None` for another kind.
    pub fn parse(kind: Kind, json: &str) -> Result<Option<Self>> {
        Ok(Some(match kind {
            CLAIMS => Self::Claim(Claim::parse(json)?.into()),
            SLICES => {
                let slice: Slice = spec(json)?.ok_or_else(|| anyhow!("spec: it is missing"))?;
                slice.check()?;
                Self::Slice(slice.into())
            }
            CLASSES => Self::Class(Class::parse(json)?.into()),
            _ if TAINT_RULES.contains(&kind) => Self::TaintRule(spec(json)?.unwrap_or_default()),
            _ => return Ok(None),
        }))
    }
}
