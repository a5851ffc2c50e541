//! What the API server fills in on a pod, and only a plugin that reads the pod's document can see.

use berth_abi::{Qos, Quantity};
use berth_objects::PodRecord;
use berth_scheduler::Millis;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::read::defaults::CONTAINERS;
use crate::read::json::{default, default_all, items, items_mut, list, text};

const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// The real name ends in five random letters.
const TOKEN_VOLUME: &str = "kube-api-access-xxxxx";
/// 0644.
const FILE_MODE: u32 = 420;

/// Applying it twice changes nothing.
pub fn complete(pod: &mut Value, record: &PodRecord, now: Millis) {
    let created = Timestamp::from_second(now.div_euclid(1000)).unwrap_or_default().to_string();
    default_all(pod, &["metadata"], &json!({"uid": record.uid(), "creationTimestamp": created, "generation": 1}));
    let spec = json!({
        "dnsPolicy": "ClusterFirst",
        "enableServiceLinks": true,
        "securityContext": {},
        "terminationGracePeriodSeconds": 30,
    });
    default_all(pod, &["spec"], &spec);
    let qos = match record.detail().qos {
        Qos::Guaranteed => "Guaranteed",
        Qos::Burstable => "Burstable",
        Qos::BestEffort => "BestEffort",
    };
    default(pod, &["status"], "qosClass", qos);
    for containers in CONTAINERS {
        for container in items_mut(pod, containers) {
            complete_container(container);
        }
    }
    for volume in items_mut(pod, "/spec/volumes") {
        complete_volume(volume);
    }
    add_service_account(pod);
}

/// Gives defaults to the mapping at a JSON pointer, if there is one.
fn default_within(parent: &mut Value, pointer: &str, defaults: &Value) {
    if let Some(mapping) = parent.pointer_mut(pointer) {
        default_all(mapping, &[], defaults);
    }
}

fn pull_policy_of(image: &str) -> &'static str {
    let (name, has_digest) = image.split_once('@').map_or((image, false), |(name, _)| (name, true));
    let tag = name.rsplit('/').next().and_then(|last| last.split_once(':')).map(|(_, tag)| tag);
    if tag.map_or(!has_digest, |tag| tag == "latest") { "Always" } else { "IfNotPresent" }
}

/// A quantity with the largest suffix of its own sort that leaves a whole number. `None` for one with an exponent.
fn canonical(written: &str) -> Option<String> {
    let quantity: Quantity = written.parse().ok().filter(|_| !written.contains(['e', 'E']))?;
    if quantity != Quantity::from_units(quantity.units()) || (written.ends_with('i') && quantity.units() >= 1024) {
        return Some(quantity.to_string());
    }
    let mut units = quantity.units();
    let mut suffixes = ["k", "M", "G", "T", "P", "E"].into_iter();
    let mut suffix = "";
    while units != 0 && units % 1000 == 0 {
        units /= 1000;
        suffix = suffixes.next()?;
    }
    Some(format!("{units}{suffix}"))
}

fn complete_container(container: &mut Value) {
    let defaults = json!({
        "imagePullPolicy": pull_policy_of(text(&container["image"])),
        "resources": {},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    });
    default_all(container, &[], &defaults);
    for pointer in ["/resources/requests", "/resources/limits"] {
        let amounts = container.pointer_mut(pointer).and_then(Value::as_object_mut);
        for amount in amounts.into_iter().flat_map(|amounts| amounts.values_mut()) {
            if let Some(canonical) = canonical(text(amount)) {
                *amount = canonical.into();
            }
        }
    }

    let http_get = json!({"path": "/", "scheme": "HTTP"});
    for probe in ["/livenessProbe", "/readinessProbe", "/startupProbe"] {
        let timing = json!({"timeoutSeconds": 1, "periodSeconds": 10, "successThreshold": 1, "failureThreshold": 3});
        default_within(container, probe, &timing);
        default_within(container, &format!("{probe}/httpGet"), &http_get);
        default_within(container, &format!("{probe}/grpc"), &json!({"service": ""}));
    }
    default_within(container, "/lifecycle/postStart/httpGet", &http_get);
    default_within(container, "/lifecycle/preStop/httpGet", &http_get);
    for variable in items_mut(container, "/env") {
        if let Some(source) = variable.get_mut("valueFrom") {
            complete_field_references(source);
        }
    }
}

fn complete_field_references(source: &mut Value) {
    default_within(source, "/fieldRef", &json!({"apiVersion": "v1"}));
    default_within(source, "/resourceFieldRef", &json!({"divisor": "0"}));
}

fn complete_volume(volume: &mut Value) {
    if volume.as_object().is_some_and(|fields| fields.len() == 1) {
        default(volume, &[], "emptyDir", json!({}));
    }
    for source in ["/configMap", "/downwardAPI", "/projected", "/secret"] {
        default_within(volume, source, &json!({"defaultMode": FILE_MODE}));
    }
    default_within(volume, "/hostPath", &json!({"type": ""}));
    default_within(volume, "/ephemeral/volumeClaimTemplate", &json!({"metadata": {}}));
    default_within(volume, "/ephemeral/volumeClaimTemplate/spec", &json!({"volumeMode": "Filesystem"}));
    let pull_policy = pull_policy_of(text(&volume["image"]["reference"]));
    default_within(volume, "/image", &json!({"pullPolicy": pull_policy}));
    for file in items_mut(volume, "/downwardAPI/items") {
        complete_field_references(file);
    }
    for source in items_mut(volume, "/projected/sources") {
        default_within(source, "/serviceAccountToken", &json!({"expirationSeconds": 3600}));
        for file in items_mut(source, "/downwardAPI/items") {
            complete_field_references(file);
        }
    }
}

/// As the ServiceAccount admission plugin does, for an account that does not opt out of its token.
fn add_service_account(pod: &mut Value) {
    let mut names = ["serviceAccountName", "serviceAccount"].into_iter().map(|key| text(&pod["spec"][key]));
    let account = names.find(|name| !name.is_empty()).unwrap_or("default");
    let fields = json!({"serviceAccountName": account, "serviceAccount": account});
    default_all(pod, &["spec"], &fields);
    if pod["spec"]["automountServiceAccountToken"] == false {
        return;
    }
    let mut needs_volume = false;
    for containers in CONTAINERS {
        for container in items_mut(pod, containers) {
            let has_token = items(&container["volumeMounts"]).iter().any(|mount| mount["mountPath"] == TOKEN_PATH);
            if let Some(mounts) = list(container, &[], "volumeMounts").filter(|_| !has_token) {
                mounts.push(json!({"name": TOKEN_VOLUME, "readOnly": true, "mountPath": TOKEN_PATH}));
                needs_volume = true;
            }
        }
    }
    if needs_volume && let Some(volumes) = list(pod, &["spec"], "volumes") {
        volumes.push(token_volume());
    }
}

fn token_volume() -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": TOKEN_VOLUME, "projected": {"defaultMode": FILE_MODE, "sources": sources}})
}
