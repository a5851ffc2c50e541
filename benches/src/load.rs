//! A cluster and its pending pods, with some features in use. The seed changes their shapes.

use std::path::PathBuf;

use berth_tests::devices::{self, DRIVER};
use berth_tests::objects::{namespace_in_queue, node, owned, pod, queue, set};
use fastrand::Rng;
use serde_json::{Value, json};

const CPUS: u32 = 64;
const NODES_PER_TEAM: usize = 20;
const TEAMS_PER_DEPARTMENT: usize = 5;
const VOLUMES_PER_NODE: usize = 10;
const IMAGES_PER_NODE: usize = 25;
/// Of each workload, and so of each gang.
pub const REPLICAS: usize = 4;
const RESIDENTS_PER_FULL_NODE: usize = 6;
const IMAGE_RULE: &str = "node.status.images.exists(it, pod.spec.containers[0].image in it.names) ? 100 : 0";
pub const GO_FILTER: &str = "test-plugins/bench-label-filter-go.wasm";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Feature {
    Plain,
    Affinity,
    Volumes,
    Claims,
    /// With claims: each has a selector of its own.
    Selectors,
    Gangs,
    Quota,
    Rules,
    Go,
    Moves,
    /// Only `run` has it.
    Guard,
}

impl Feature {
    pub const CROSSED: [Self; 10] = [
        Self::Plain,
        Self::Affinity,
        Self::Volumes,
        Self::Claims,
        Self::Gangs,
        Self::Quota,
        Self::Rules,
        Self::Go,
        Self::Moves,
        Self::Guard,
    ];

    /// Every two of the crossed features.
    pub fn pairs() -> Vec<Vec<Self>> {
        let with_later =
            |(position, first)| Self::CROSSED[position + 1..].iter().map(move |second| vec![first, *second]);
        Self::CROSSED.into_iter().enumerate().flat_map(with_later).collect()
    }
}

/// A plugin that a feature needs.
pub struct Plugin {
    /// In `dist`.
    pub file: &'static str,
    pub args: Value,
}

/// Each list has a workload's pods after what they need.
pub struct Objects {
    pub cluster: Vec<Value>,
    pub backlog: Vec<Value>,
    pub arrivals: Vec<Value>,
}

#[derive(Clone)]
pub struct Load {
    pub features: Vec<Feature>,
    pub nodes: usize,
    /// The pending pods that do not fit. If there are any, the nodes are nearly full.
    pub backlog: usize,
    /// The pending pods that fit.
    pub arrivals: usize,
    pub seed: u64,
}

/// The replicas of one workload.
struct App {
    name: String,
    namespace: String,
    millicores: u32,
    image: String,
    keeps_to_a_rack: bool,
}

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn image(number: usize) -> String {
    format!("example.com/app-{number}:1")
}

impl Load {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub fn is_full(&self) -> bool {
        self.backlog > 0
    }

    /// An empty cluster of this size, and a full one with a pending pod for every second node. Two pods arrive for
    /// each node.
    pub fn empty_and_full(features: &[Feature], nodes: usize, seed: u64) -> [Self; 2] {
        [0, nodes / 2].map(|backlog| Self { features: features.into(), nodes, backlog, arrivals: 2 * nodes, seed })
    }

    pub fn at_ten_times_the_size(&self) -> Self {
        Self { nodes: 10 * self.nodes, backlog: 10 * self.backlog, arrivals: 10 * self.arrivals, ..self.clone() }
    }

    pub fn name(&self) -> String {
        let features = match self.features[..] {
            [first, second] => format!("{first:?} and {second:?}"),
            _ => format!("{} features", self.features.len()),
        };
        format!("{features}, {}", if self.is_full() { "full" } else { "empty" })
    }

    pub fn plugins(&self) -> Vec<Plugin> {
        let plugin_for = |feature: &Feature| {
            Some(match feature {
                Feature::Gangs => {
                    Plugin { file: "plugins/gang.wasm", args: json!({"guestConfig": {"topologyLevels": ["rack"]}}) }
                }
                Feature::Quota => Plugin { file: "plugins/quota.wasm", args: json!({"grants": ["EvictAnyPriority"]}) },
                Feature::Rules => Plugin {
                    file: "plugins/rules.wasm",
                    args: json!({"guestConfig": {"score": [{"expression": IMAGE_RULE}]}}),
                },
                Feature::Go => Plugin { file: GO_FILTER, args: json!({}) },
                _ => return None,
            })
        };
        self.features.iter().filter_map(plugin_for).collect()
    }

    /// `path_of` gives the path of a plugin's [`file`](Plugin::file).
    pub fn config(&self, path_of: impl Fn(&str) -> PathBuf) -> Value {
        let plugins = self.plugins();
        let paths = Vec::from_iter(plugins.iter().map(|plugin| path_of(plugin.file)));
        let mut entries = Vec::new();
        for (plugin, path) in plugins.into_iter().zip(&paths) {
            let name = path.file_stem().and_then(|name| name.to_str()).unwrap_or_default();
            entries.push((name, path.as_path(), plugin.args));
        }
        berth_tests::config(&entries)
    }

    fn teams(&self) -> usize {
        self.nodes.div_ceil(NODES_PER_TEAM)
    }

    pub fn objects(&self) -> Objects {
        let mut rng = Rng::with_seed(self.seed);
        let mut objects = Objects { cluster: self.definitions(), backlog: Vec::new(), arrivals: Vec::new() };
        let nodes_per_rack = rng.usize(4..=10);
        let zones = rng.usize(2..=4);
        for number in 0..self.nodes {
            let rack = number / nodes_per_rack;
            let labels = [("rack", format!("r{rack}")), ("topology.kubernetes.io/zone", format!("z{}", rack % zones))];
            objects.cluster.extend(self.node_with_belongings(number, labels, &mut rng));
        }
        for number in 0..(self.backlog + self.arrivals) / REPLICAS {
            let is_waiting = number < self.backlog / REPLICAS;
            let app = App {
                name: format!("app-{number}"),
                namespace: format!("team-{}", rng.usize(..self.teams())),
                millicores: if is_waiting { 8000 * rng.u32(2..=4) } else { 100 * rng.u32(1..=4) },
                image: image(rng.usize(..2 * IMAGES_PER_NODE)),
                keeps_to_a_rack: rng.bool(),
            };
            let stage = if is_waiting { &mut objects.backlog } else { &mut objects.arrivals };
            stage.extend(self.pods_of(&app));
        }
        objects
    }

    /// What belongs to no node and no pod.
    fn definitions(&self) -> Vec<Value> {
        let mut class = object("storage.k8s.io/v1", "StorageClass", "local");
        class["provisioner"] = "kubernetes.io/no-provisioner".into();
        class["volumeBindingMode"] = "WaitForFirstConsumer".into();
        let mut objects = vec![class, devices::gpu_class()];
        for team in 0..self.teams() {
            let name = format!("team-{team}");
            objects.push(namespace_in_queue(&name, &name));
            if self.has(Feature::Quota) {
                let department = format!("department-{}", team / TEAMS_PER_DEPARTMENT);
                objects.extend((team % TEAMS_PER_DEPARTMENT == 0).then(|| queue(&department, json!({}))));
                let mut deserved = json!({"cpu": NODES_PER_TEAM * CPUS as usize / 2});
                if self.has(Feature::Claims) {
                    deserved["deviceclass.resource.kubernetes.io/gpu"] = (NODES_PER_TEAM * 4).into();
                }
                objects.push(queue(&name, json!({"parent": department, "deserved": deserved})));
            }
        }
        objects
    }

    fn node_with_belongings(&self, number: usize, labels: [(&str, String); 2], rng: &mut Rng) -> Vec<Value> {
        let name = format!("node-{number}");
        let mut node = node(&name, CPUS);
        for (key, value) in labels {
            node["metadata"]["labels"][key] = value.into();
        }
        if self.has(Feature::Rules) {
            let first = rng.usize(..=IMAGES_PER_NODE);
            let pulled = |number| json!({"names": [image(number)], "sizeBytes": 100_000_000});
            node["status"]["images"] = (first..first + IMAGES_PER_NODE).map(pulled).collect();
        }
        let mut objects = vec![node];
        if self.has(Feature::Claims) {
            let with_uuid = |gpu: Value| {
                let uuid = format!("{name}/{}", gpu["name"].as_str().unwrap_or_default());
                set(gpu, "attributes.uuid.string", uuid)
            };
            objects.push(devices::slice(&name, devices::gpus(8).into_iter().map(with_uuid).collect()));
        }
        if self.has(Feature::Volumes) {
            objects.extend((0..VOLUMES_PER_NODE).map(|position| local_volume(&name, position, rng)));
        }
        let residents = match self.is_full() {
            true => RESIDENTS_PER_FULL_NODE,
            false if self.has(Feature::Moves) => rng.usize(1..=5),
            false => 0,
        };
        for position in 0..residents {
            let resident = owned("ReplicaSet", "resident", pod(&format!("{name}-{position}"), 10_000));
            let resident = set(resident, "metadata.namespace", format!("team-{}", number % self.teams()));
            objects.push(set(resident, "spec.nodeName", name.as_str()));
        }
        objects
    }

    fn pods_of(&self, app: &App) -> Vec<Value> {
        let mut objects = Vec::new();
        if self.has(Feature::Gangs) {
            let group = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", &app.name);
            objects.push(set(group, "spec.minMember", REPLICAS));
        }
        for name in (0..REPLICAS).map(|replica| format!("{}-{replica}", app.name)) {
            if self.has(Feature::Volumes) {
                let spec = json!({
                    "storageClassName": "local", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}},
                });
                objects.push(set(object("v1", "PersistentVolumeClaim", &name), "spec", spec));
            }
            if self.has(Feature::Claims) {
                let mut claim = devices::claim(&name, 1);
                if self.has(Feature::Selectors) {
                    let expression = format!("device.attributes['{DRIVER}'].uuid != '{name}'");
                    devices::request_of(&mut claim)["selectors"] = devices::selectors(&expression);
                }
                objects.push(claim);
            }
            objects.push(self.pod_of(app, &name));
        }
        objects.into_iter().map(|object| set(object, "metadata.namespace", app.namespace.as_str())).collect()
    }

    fn pod_of(&self, app: &App, name: &str) -> Value {
        let mut pod = set(pod(name, app.millicores), "metadata.labels.app", app.name.as_str());
        pod["spec"]["containers"][0]["image"] = app.image.as_str().into();
        if self.has(Feature::Affinity) {
            let selector = json!({"matchLabels": {"app": app.name}});
            let apart = json!([{"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}]);
            pod["spec"]["affinity"]["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = apart;
            pod["spec"]["topologySpreadConstraints"] = json!([{
                "labelSelector": selector, "topologyKey": "topology.kubernetes.io/zone",
                "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway",
            }]);
        }
        if self.has(Feature::Volumes) {
            pod["spec"]["volumes"] = json!([{"name": "data", "persistentVolumeClaim": {"claimName": name}}]);
        }
        if self.has(Feature::Claims) {
            pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": name}]);
        }
        if self.has(Feature::Gangs) {
            pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = app.name.as_str().into();
            if app.keeps_to_a_rack {
                pod["metadata"]["annotations"] = json!({"kueue.x-k8s.io/podset-required-topology": "rack"});
            }
        }
        pod
    }
}

fn local_volume(node: &str, position: usize, rng: &mut Rng) -> Value {
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [node]});
    let spec = json!({
        "storageClassName": "local",
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": format!("{}Gi", rng.u32(10..100))},
        "local": {"path": format!("/disks/{position}")},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
    });
    set(object("v1", "PersistentVolume", &format!("{node}-{position}")), "spec", spec)
}
