//! The file as it is written. As in kube-scheduler, an unknown field is an error.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use berth_abi::Hook;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value};

const API_VERSION: &str = "kubescheduler.config.k8s.io/v1";
const KIND: &str = "KubeSchedulerConfiguration";
const MAX_BYTES: u64 = 4 << 20;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Configuration {
    pub profiles: Vec<Profile>,
    pub percentage_of_nodes_to_score: Option<i64>,
    pub pod_initial_backoff_seconds: Option<u32>,
    pub pod_max_backoff_seconds: Option<u32>,
    pub client_connection: ClientConnection,
    pub leader_election: LeaderElection,
    pub extenders: Vec<IgnoredAny>,
    pub parallelism: Option<u32>,
    percentage_of_placements_to_score: Option<u32>,
    enable_profiling: bool,
    enable_contention_profiling: bool,
    delay_cache_until_active: bool,
}

impl Configuration {
    /// The settings that ask for something that Berth does not do, and do not bear on placement.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        let settings = [
            ("parallelism", self.parallelism.is_some()),
            ("percentageOfPlacementsToScore", self.percentage_of_placements_to_score.is_some()),
            ("enableProfiling", self.enable_profiling),
            ("enableContentionProfiling", self.enable_contention_profiling),
            ("delayCacheUntilActive", self.delay_cache_until_active),
            ("clientConnection.contentType", !self.client_connection.content_type.is_empty()),
            ("clientConnection.acceptContentTypes", !self.client_connection.accept_content_types.is_empty()),
        ];
        settings.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
    }
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct ClientConnection {
    pub kubeconfig: String,
    pub qps: f64,
    pub burst: u32,
    content_type: String,
    accept_content_types: String,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct LeaderElection {
    pub leader_elect: Option<bool>,
    pub lease_duration: GoDuration,
    pub renew_deadline: GoDuration,
    pub retry_period: GoDuration,
    pub resource_lock: String,
    pub resource_name: String,
    pub resource_namespace: String,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "a mapping")]
pub struct Profile {
    pub scheduler_name: Option<String>,
    pub percentage_of_nodes_to_score: Option<i64>,
    pub percentage_of_placements_to_score: Option<u32>,
    pub plugins: BTreeMap<String, PluginSet>,
    pub plugin_config: Vec<PluginArgs>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Default)]
#[serde(default, deny_unknown_fields, expecting = "a mapping with `enabled` or `disabled`")]
pub struct PluginSet {
    pub enabled: Vec<Plugin>,
    pub disabled: Vec<Plugin>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with a `name`")]
pub struct Plugin {
    pub name: String,
    #[serde(default)]
    pub weight: i32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with `name` and `args`")]
pub struct PluginArgs {
    pub name: String,
    #[serde(default)]
    pub args: Map<String, Value>,
}

pub const MULTI_POINT: &str = "multiPoint";

/// The keys of `plugins`, other than `multiPoint`.
pub const POINTS: [(&str, Hook); 12] = [
    ("preEnqueue", Hook::PreEnqueue),
    ("queueSort", Hook::QueueSort),
    ("preFilter", Hook::PreFilter),
    ("filter", Hook::Filter),
    ("postFilter", Hook::PostFilter),
    ("preScore", Hook::PreScore),
    ("score", Hook::Score),
    ("reserve", Hook::Reserve),
    ("permit", Hook::Permit),
    ("preBind", Hook::PreBind),
    ("bind", Hook::Bind),
    ("postBind", Hook::PostBind),
];

/// A duration as Go writes it.
#[derive(Clone, Copy, Deserialize, Default)]
#[serde(try_from = "Value")]
pub struct GoDuration(pub Duration);

impl TryFrom<Value> for GoDuration {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let parse = |text: &str| {
            let nanos = if text == "0" { 0 } else { text.parse::<jiff::SignedDuration>().ok()?.as_nanos() };
            // Go's range, which is safe to add to a clock.
            u64::try_from(i64::try_from(nanos).ok()?).ok().map(Duration::from_nanos)
        };
        let duration = value.as_str().and_then(parse).map(Self);
        duration.ok_or_else(|| format!("{value} is not a duration (write it like 250ms, 15s or 1m30s)"))
    }
}

pub fn read(path: &Path) -> Result<Configuration> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "the file is larger than 4 MiB");
    let mut text = String::new();
    let mut decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&bytes[..]);
    decoded.read_to_string(&mut text)?;

    // JSON is YAML too.
    let options = serde_saphyr::options! { legacy_octal_numbers: true, emit_comments: false, with_snippet: false };
    let documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(&text, options)
        .map_err(|error| anyhow!(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?;
    let mut fields = match <[Value; 1]>::try_from(documents) {
        Ok([Value::Object(fields)]) => fields,
        Ok(_) => bail!("expected a {KIND}, which is a mapping"),
        Err(documents) => bail!("expected one {KIND}, but the file holds {} documents", documents.len()),
    };
    normalize(&mut fields);
    for name in ["kind", "apiVersion"] {
        fields.get(name).with_context(|| format!("{name} is missing (expected {API_VERSION}, kind {KIND})"))?;
    }
    take_type(&mut fields, KIND)?;
    let stray = stray_list(&fields);
    typed(fields).map_err(|error| stray.map_or(error, |at| anyhow!("{at}: it must be a mapping, not a list")))
}

/// A stray dash makes a list of a mapping. serde takes its items for fields by position, and then
/// blames the wrong thing.
fn stray_list(fields: &Map<String, Value>) -> Option<String> {
    let is_list = |value: &Value| value.as_array().is_some_and(|items| !items.is_empty());
    let own = ["clientConnection", "leaderElection"].into_iter().find(|name| fields.get(*name).is_some_and(is_list));
    own.map(String::from).or_else(|| {
        fields.get("profiles")?.as_array()?.iter().enumerate().find_map(|(index, profile)| {
            let (point, _) = profile["plugins"].as_object()?.iter().find(|(_, set)| is_list(set))?;
            Some(format!("profiles[{index}].plugins.{point}"))
        })
    })
}

/// Removes `kind` and `apiVersion`, which must be right if they are there.
pub fn take_type(fields: &mut Map<String, Value>, kind: &str) -> Result<()> {
    for (name, expected) in [("kind", kind), ("apiVersion", API_VERSION)] {
        if let Some(found) = fields.remove(name) {
            ensure!(found == expected, "{name}: expected {expected:?}, not {found}");
        }
    }
    Ok(())
}

pub fn typed<T: DeserializeOwned>(fields: Map<String, Value>) -> Result<T> {
    serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| anyhow!("{error}"))
}

/// A field with no value is not set, and `50.0` is 50. What `guestConfig` holds is the guest's business.
fn normalize(fields: &mut Map<String, Value>) {
    fn visit(value: &mut Value) {
        match value {
            Value::Object(fields) => normalize(fields),
            Value::Array(items) => items.iter_mut().for_each(visit),
            Value::Number(number) if number.is_f64() => {
                let whole = number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < 1e15);
                *value = whole.map_or_else(|| value.take(), |whole| (whole as i64).into());
            }
            _ => {}
        }
    }
    fields.retain(|_, value| !value.is_null());
    fields.iter_mut().filter(|(name, _)| !name.eq_ignore_ascii_case("guestConfig")).for_each(|(_, value)| visit(value));
}
