//! What the API server's default admission plugins add to a new pod.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use berth_devices::api::is_pod_group;
use berth_objects::BuiltIn;
use serde::Deserialize;
use serde_json::{Value, json};

use super::managed;
use crate::read::defaults::CONTAINERS;
use crate::read::json::{self, default, default_all, items, items_mut, text};
use crate::read::object::Object;

const SYSTEM_CLASSES: [(&str, i32); 2] =
    [("system-cluster-critical", 2_000_000_000), ("system-node-critical", 2_000_001_000)];

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct PriorityClass {
    #[serde(default)]
    value: i32,
    #[serde(default)]
    global_default: bool,
    preemption_policy: Option<String>,
}

#[derive(Default)]
pub struct Admission {
    priority_classes: HashMap<String, PriorityClass>,
    default_priority_class: Option<String>,
    runtime_classes: HashMap<String, Value>,
    /// The default `limits` and `requests` of a container, by namespace.
    container_defaults: HashMap<String, Value>,
    is_managed: bool,
}

impl Admission {
    pub fn new(objects: &[Object]) -> Result<Self> {
        let mut this = Self { is_managed: managed::is_managed(objects)?, ..Self::default() };
        for (name, value) in SYSTEM_CLASSES {
            this.priority_classes.insert(name.into(), PriorityClass { value, ..PriorityClass::default() });
        }
        for object in objects {
            if object.is(BuiltIn::PriorityClass) {
                let class = json::typed(&object.tree()?).with_context(|| object.origin())?;
                this.priority_classes.insert(object.name().to_owned(), class);
            } else if object.is(BuiltIn::RuntimeClass) {
                this.runtime_classes.insert(object.name().to_owned(), object.tree()?);
            } else if object.is(BuiltIn::LimitRange) {
                let defaults =
                    this.container_defaults.entry(object.namespace().to_owned()).or_insert_with(|| json!({}));
                let range = object.tree()?;
                // The first range to give an amount wins, and within a range the last item.
                for limit in items(&range["spec"]["limits"]).iter().rev().filter(|it| it["type"] == "Container") {
                    default_all(defaults, &["limits"], &limit["default"]);
                    default_all(defaults, &["requests"], &limit["defaultRequest"]);
                }
            }
        }
        let defaults = this.priority_classes.iter().filter(|(_, class)| class.global_default);
        let lowest = defaults.min_by_key(|(name, class)| (class.value, *name));
        this.default_priority_class = lowest.map(|(name, _)| name.clone());
        Ok(this)
    }

    /// Takes a new object of any kind, with its defaults applied.
    pub fn admit(&self, tree: &mut Value, warn: &mut dyn FnMut(String)) -> Result<()> {
        match (text(&tree["apiVersion"]), text(&tree["kind"])) {
            ("v1", "Node") => {
                if tree["status"]["allocatable"].get("pods").is_none() {
                    warn("no pod fits it, because status.allocatable.pods is not set".into());
                }
            }
            ("v1", "Pod") => {
                warn_of_unknown_resources(tree, warn);
                if items(&tree["spec"]["containers"]).is_empty() {
                    warn("it has no spec.containers".into());
                }
                self.limit(tree);
                self.prioritize(tree)?;
                tolerate_outages(tree);
                if self.is_managed {
                    managed::tolerate_extended_resources(tree);
                }
                self.add_runtime(tree, warn)?;
            }
            // A PodGroup that names no class gets no priority here, so that its pods' own count.
            (version, kind) if is_pod_group(version, kind) && tree["spec"].get("priorityClassName").is_some() => {
                self.prioritize(tree)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn limit(&self, pod: &mut Value) {
        let Some(defaults) = self.container_defaults.get(text(&pod["metadata"]["namespace"])) else { return };
        for containers in CONTAINERS {
            for container in items_mut(pod, containers) {
                for key in ["limits", "requests"] {
                    default_all(container, &["resources", key], &defaults[key]);
                }
            }
        }
    }

    fn prioritize(&self, pod: &mut Value) -> Result<()> {
        let has_priority = pod["spec"].get("priority").is_some();
        if !has_priority
            && let Some(name) = &self.default_priority_class
            && pod["spec"].get("priorityClassName").is_none_or(|name| name == "")
        {
            json::set(pod, &["spec"], "priorityClassName", &**name);
        }
        let name = text(&pod["spec"]["priorityClassName"]);
        let class = self.priority_classes.get(name);
        if class.is_none() && !name.is_empty() && !has_priority {
            bail!("spec.priorityClassName: no PriorityClass {name:?} is in the files; add it, or set spec.priority");
        }
        default(pod, &["spec"], "priority", class.map_or(0, |class| class.value));
        let policy = class.and_then(|class| class.preemption_policy.as_deref());
        default(pod, &["spec"], "preemptionPolicy", policy.unwrap_or("PreemptLowerPriority"));
        Ok(())
    }

    fn add_runtime(&self, pod: &mut Value, warn: &mut dyn FnMut(String)) -> Result<()> {
        let name = text(&pod["spec"]["runtimeClassName"]);
        let Some(class) = self.runtime_classes.get(name) else {
            // A pod that states its overhead was copied from one that had been admitted.
            if !name.is_empty() && pod["spec"].get("overhead").is_none() {
                warn(format!(
                    "no RuntimeClass {name:?} is in the files, so its overhead and node selector are left out"
                ));
            }
            return Ok(());
        };
        let scheduling = &class["scheduling"];
        for (key, value) in scheduling["nodeSelector"].as_object().into_iter().flatten() {
            let agrees = pod["spec"]["nodeSelector"].get(key).is_none_or(|own| own == value);
            ensure!(agrees, "spec.nodeSelector.{key}: RuntimeClass {name} requires {value}");
        }
        default_all(pod, &["spec", "nodeSelector"], &scheduling["nodeSelector"]);
        default_all(pod, &["spec", "overhead"], &class["overhead"]["podFixed"]);
        if let Some(tolerations) = json::list(pod, &["spec"], "tolerations") {
            let missing = items(&scheduling["tolerations"]).iter().filter(|it| !tolerations.contains(it));
            tolerations.extend(Vec::from_iter(missing.cloned()));
        }
        Ok(())
    }
}

/// No node is asked for a resource with such a name.
fn warn_of_unknown_resources(pod: &mut Value, warn: &mut dyn FnMut(String)) {
    let is_known = |name: &str| {
        ["cpu", "memory", "ephemeral-storage"].contains(&name) || name.contains('/') || name.starts_with("hugepages-")
    };
    for containers in CONTAINERS {
        for container in items_mut(pod, containers) {
            // Limits have been copied to the requests.
            let names = container["resources"]["requests"].as_object().into_iter().flat_map(|all| all.keys());
            for name in names.filter(|name| !is_known(name)) {
                warn(format!(
                    "the API server would refuse the resource {name:?}: write cpu, memory, ephemeral-storage, hugepages-SIZE or DOMAIN/NAME"
                ));
            }
        }
    }
}

fn tolerate_outages(pod: &mut Value) {
    let Some(tolerations) = json::list(pod, &["spec"], "tolerations") else { return };
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers =
            |it: &Value| ["", key].contains(&text(&it["key"])) && ["", "NoExecute"].contains(&text(&it["effect"]));
        if !tolerations.iter().any(covers) {
            tolerations
                .push(json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        }
    }
}
