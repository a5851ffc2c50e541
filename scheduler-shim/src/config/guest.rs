//! The `args` of a WebAssembly plugin.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use berth_abi::Quantity;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::document::typed;
use super::source::Source;
use berth_scheduler::duration::GoDuration;

#[derive(Clone, Debug, PartialEq)]
pub struct GuestConfig {
    pub source: Source,
    /// `guestConfig`: a string as it is, anything else as JSON, and empty if there is none.
    pub config: String,
    /// The digest that the module must have, in lower-case hex.
    pub sha256: Option<String>,
    pub timeout: Option<Duration>,
    /// In bytes.
    pub memory_limit: Option<u64>,
    pub on_failure: OnFailure,
    pub grants: Vec<Grant>,
    /// For guests of the protobuf ABI: the lowest level to log.
    pub log_severity: i32,
    /// For guests of the protobuf ABI: WASI's `argv`.
    pub args: Vec<String>,
}

/// What becomes of a pod when a plugin breaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFailure {
    #[default]
    #[serde(alias = "Reject")]
    Reject,
    #[serde(alias = "Ignore")]
    Ignore,
}

/// What a plugin may do only if the config says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Grant {
    EvictAnyPriority,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Args {
    #[serde(rename = "guestURL")]
    guest_url: Option<String>,
    guest_config: Option<Value>,
    sha256: Option<String>,
    timeout: Option<GoDuration>,
    memory_limit: Option<Value>,
    on_failure: OnFailure,
    grants: Vec<Grant>,
    log_severity: i32,
    args: Vec<String>,
}

/// kube-scheduler-wasm-extension ignores the case of these keys, so its users' files may spell them any way.
const CASELESS: [&str; 4] = ["guestURL", "guestConfig", "logSeverity", "args"];

impl GuestConfig {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            config: String::new(),
            sha256: None,
            timeout: None,
            memory_limit: None,
            on_failure: OnFailure::default(),
            grants: Vec::new(),
            log_severity: 0,
            args: Vec::new(),
        }
    }

    pub(super) fn parse(written: Map<String, Value>) -> Result<Self> {
        let mut fields = Map::new();
        for (key, value) in written {
            let name = CASELESS.into_iter().find(|name| name.eq_ignore_ascii_case(&key)).unwrap_or(&key);
            ensure!(!fields.contains_key(name), "{name} is given twice");
            fields.insert(name.into(), value);
        }
        let args: Args = typed(fields)?;
        let url = args.guest_url.context("guestURL is missing, and no default plugin has this name")?;
        let timeout = args.timeout.map(|timeout| timeout.0);
        ensure!(timeout != Some(Duration::ZERO), "timeout: it must be greater than 0");
        Ok(Self {
            source: Source::parse(&url)?,
            config: args.guest_config.map(text).unwrap_or_default(),
            sha256: args.sha256.as_deref().map(digest).transpose()?,
            timeout,
            memory_limit: args.memory_limit.map(|limit| memory(&text(limit))).transpose().context("memoryLimit")?,
            on_failure: args.on_failure,
            grants: args.grants,
            log_severity: args.log_severity,
            args: args.args,
        })
    }
}

fn text(value: Value) -> String {
    if let Value::String(text) = value { text } else { value.to_string() }
}

fn digest(text: &str) -> Result<String> {
    let hex = text.strip_prefix("sha256:").unwrap_or(text);
    ensure!(hex.len() == 64 && hex.bytes().all(|it| it.is_ascii_hexdigit()), "sha256: {text:?} is not 64 hex digits");
    Ok(hex.to_ascii_lowercase())
}

fn memory(text: &str) -> Result<u64> {
    let bytes = text.parse::<Quantity>()?.units();
    ensure!((1 << 20..=1 << 30).contains(&bytes), "{text} is not between 1Mi and 1Gi");
    Ok(bytes.unsigned_abs())
}
