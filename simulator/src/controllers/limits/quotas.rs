//! ResourceQuotas, and what the pods and claims so far use of them.

use std::collections::HashMap;

use berth_abi::Quantity;
use serde_json::{Value, json};

use super::amounts::{self, Amounts};
use crate::read::json::{items, quantities, text};

/// With a quota on one of these, every container must state it.
const MANDATORY: [&str; 6] = ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"];

#[derive(Clone)]
struct Quota {
    name: String,
    hard: Value,
    /// As the entries of a `scopeSelector`.
    scopes: Vec<Value>,
    used: Amounts,
}

/// What one object takes, and of which of its namespace's quotas.
#[derive(Clone)]
struct Charge {
    namespace: String,
    quotas: Vec<usize>,
    usage: Amounts,
}

#[derive(Clone, Default)]
pub struct Quotas {
    by_namespace: HashMap<String, Vec<Quota>>,
    /// By the key that the caller gives each object.
    charges: HashMap<String, Charge>,
}

fn usage_of_pod(pod: &Value) -> Amounts {
    let mut usage = Amounts::from(["pods", "count/pods"].map(|name| (name.into(), Quantity::from_units(1))));
    let mut requests = amounts::of_pod(pod, "requests");
    amounts::add(&mut requests, &pod["spec"]["overhead"]);
    for (name, amount) in requests {
        usage.insert(format!("requests.{name}"), amount);
        if !name.contains('/') {
            usage.insert(name, amount);
        }
    }
    let overhead = amounts::of_mapping(&pod["spec"]["overhead"]);
    for (name, amount) in amounts::of_pod(pod, "limits").into_iter().filter(|(name, _)| !name.contains('/')) {
        usage.insert(format!("limits.{name}"), amount + overhead.get(&name).copied().unwrap_or_default());
    }
    usage
}

fn usage_of_claim(claim: &Value) -> Amounts {
    let one = Quantity::from_units(1);
    let storage = amounts::of_mapping(&claim["spec"]["resources"]["requests"]).remove("storage").unwrap_or_default();
    let mut usage = Amounts::from([("count/persistentvolumeclaims".into(), one)]);
    for prefix in [String::new(), format!("{}.storageclass.storage.k8s.io/", text(&claim["spec"]["storageClassName"]))]
    {
        usage
            .extend([(format!("{prefix}persistentvolumeclaims"), one), (format!("{prefix}requests.storage"), storage)]);
    }
    usage
}

fn is_best_effort(pod: &Value) -> bool {
    let mut amounts = ["requests", "limits"].into_iter().flat_map(|key| amounts::of_pod(pod, key));
    !amounts.any(|(name, amount)| ["cpu", "memory"].contains(&&*name) && amount > Quantity::default())
}

fn names_other_namespaces(affinity: &Value) -> bool {
    match affinity {
        Value::Object(fields) => {
            !items(&affinity["namespaces"]).is_empty()
                || fields.contains_key("namespaceSelector")
                || fields.values().any(names_other_namespaces)
        }
        other => items(other).iter().any(names_other_namespaces),
    }
}

fn is_in_scope(tree: &Value, scope: &Value) -> bool {
    let spec = &tree["spec"];
    let has_name = |name: &Value| match text(&scope["operator"]) {
        "In" => items(&scope["values"]).contains(name),
        "NotIn" => !items(&scope["values"]).contains(name),
        operator => text(name).is_empty() == (operator == "DoesNotExist"),
    };
    match (text(&tree["kind"]), text(&scope["scopeName"])) {
        ("Pod", "Terminating") => spec.get("activeDeadlineSeconds").is_some(),
        ("Pod", "NotTerminating") => spec.get("activeDeadlineSeconds").is_none(),
        ("Pod", "BestEffort") => is_best_effort(tree),
        ("Pod", "NotBestEffort") => !is_best_effort(tree),
        ("Pod", "PriorityClass") => has_name(&spec["priorityClassName"]),
        ("Pod", "CrossNamespacePodAffinity") => names_other_namespaces(&spec["affinity"]),
        ("PersistentVolumeClaim", "VolumeAttributesClass") => has_name(&spec["volumeAttributesClassName"]),
        _ => false,
    }
}

/// The quota's limits on the number of workloads, such as `count/jobs.batch`.
pub fn unfollowed_limits(quota: &Value) -> Vec<&str> {
    let names = quantities(&quota["spec"]["hard"]).map(|(name, _)| name);
    names.filter(|name| name.starts_with("count/") && name.contains('.')).collect()
}

impl Quota {
    fn check(&self, tree: &Value, usage: &Amounts) -> Result<(), String> {
        let states_own_resources = tree["spec"].get("resources").is_some();
        for name in MANDATORY.iter().filter(|name| self.hard.get(name).is_some() && !states_own_resources) {
            let (key, resource) = name.split_once('.').unwrap_or(("requests", name));
            if amounts::containers(tree).any(|container| container["resources"][key].get(resource).is_none()) {
                return Err(format!("ResourceQuota {} needs {key}.{resource} on every container", self.name));
            }
        }
        for (name, hard) in quantities(&self.hard) {
            let used = self.used.get(name).copied().unwrap_or_default();
            if usage.get(name).is_some_and(|amount| *amount > Quantity::default() && used + *amount > hard) {
                return Err(format!(
                    "it would exceed ResourceQuota {}, whose {name} is {}",
                    self.name,
                    text(&self.hard[name])
                ));
            }
        }
        Ok(())
    }
}

impl Quotas {
    pub fn add(&mut self, quota: &Value) {
        let spec = &quota["spec"];
        let plain = items(&spec["scopes"]).iter().map(|name| json!({"scopeName": name, "operator": "Exists"}));
        let scopes = plain.chain(items(&spec["scopeSelector"]["matchExpressions"]).iter().cloned()).collect();
        let name = text(&quota["metadata"]["name"]).into();
        let added = Quota { name, hard: spec["hard"].clone(), scopes, used: Amounts::new() };
        self.by_namespace.entry(text(&quota["metadata"]["namespace"]).into()).or_default().push(added);
    }

    /// If not, an object of the namespace need not even be parsed.
    pub fn apply_to(&self, namespace: &str) -> bool {
        self.by_namespace.contains_key(namespace)
    }

    fn charge_for(&self, tree: &Value) -> Charge {
        let namespace = text(&tree["metadata"]["namespace"]);
        let all = self.by_namespace.get(namespace).into_iter().flatten().enumerate();
        let matching = all.filter(|(_, quota)| quota.scopes.iter().all(|scope| is_in_scope(tree, scope)));
        let usage = if tree["kind"] == "Pod" { usage_of_pod(tree) } else { usage_of_claim(tree) };
        Charge { namespace: namespace.into(), quotas: matching.map(|(position, _)| position).collect(), usage }
    }

    fn book(&mut self, charge: &Charge, change: fn(Quantity, Quantity) -> Quantity) {
        let Some(quotas) = self.by_namespace.get_mut(&charge.namespace) else { return };
        for &position in &charge.quotas {
            for (name, amount) in &charge.usage {
                let used = quotas[position].used.entry(name.clone()).or_default();
                *used = change(*used, *amount);
            }
        }
    }

    /// Counts a pod or a claim that exists, even past a quota.
    pub fn count(&mut self, key: &str, tree: &Value) {
        if !self.charges.contains_key(key) {
            let charge = self.charge_for(tree);
            self.book(&charge, |used, amount| used + amount);
            self.charges.insert(key.into(), charge);
        }
    }

    /// Counts a new pod or claim. An error says why it is refused.
    pub fn admit(&mut self, key: &str, tree: &Value) -> Result<(), String> {
        let Charge { namespace, quotas, usage } = self.charge_for(tree);
        if !self.charges.contains_key(key) {
            quotas.iter().try_for_each(|position| self.by_namespace[&namespace][*position].check(tree, &usage))?;
        }
        self.count(key, tree);
        Ok(())
    }

    /// Gives the namespace in which that has left room, if it has.
    pub fn release(&mut self, key: &str) -> Option<String> {
        let charge = self.charges.remove(key)?;
        self.book(&charge, |used, amount| used - amount);
        Some(charge.namespace)
    }
}
