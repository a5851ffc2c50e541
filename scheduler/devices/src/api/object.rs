//! The kinds, and reading an object of any of them.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use berth_abi::Kind;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::claim::Claim;
use super::class::Class;
use super::common::parse;
use super::slice::Slice;
use super::taints::TaintRule;

pub const CLAIMS: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");
pub const SLICES: Kind = Kind::new("resource.k8s.io/v1", "ResourceSlice", "resourceslices");
pub const CLASSES: Kind = Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
/// Each release of Kubernetes serves some of these versions, or none.
pub const TAINT_RULES: [Kind; 3] = [
    Kind::new("resource.k8s.io/v1alpha3", "DeviceTaintRule", "devicetaintrules"),
    Kind::new("resource.k8s.io/v1beta2", "DeviceTaintRule", "devicetaintrules"),
    Kind::new("resource.k8s.io/v1", "DeviceTaintRule", "devicetaintrules"),
];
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

impl DeviceObject {
    /// `None` for another kind.
    pub fn parse(kind: Kind, json: &str) -> Result<Option<Self>> {
        Ok(Some(match kind {
            CLAIMS => Self::Claim(Claim::parse(json)?.into()),
            SLICES => {
                let slice: Slice = spec(json)?.ok_or_else(|| anyhow!("spec: it is missing"))?;
                slice.check()?;
                Self::Slice(slice.into())
            }
            CLASSES => Self::Class(spec(json)?.unwrap_or_default()),
            _ if TAINT_RULES.contains(&kind) => Self::TaintRule(spec(json)?.unwrap_or_default()),
            _ => return Ok(None),
        }))
    }
}
