//! Generated manifests. Equal arguments give equal objects.

use bench_copied::Amounts;
use serde_json::{Value, json};

const TIME: &str = "2025-06-02T03:04:05Z";

/// How much of an object there is beyond what the plugin reads.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Size {
    Small,
    /// About 6 KB of YAML, as a cloud's nodes and a service's pods are.
    Realistic,
}

impl Size {
    pub fn name(self) -> &'static str {
        if self == Self::Small { "small" } else { "realistic" }
    }
}

fn merge(into: &mut Value, from: Value) {
    match from {
        Value::Object(fields) => {
            for (key, value) in fields {
                merge(&mut into[key], value);
            }
        }
        other => *into = other,
    }
}

fn random(seed: usize) -> fastrand::Rng {
    fastrand::Rng::with_seed(seed as u64)
}

fn digest(seed: usize) -> String {
    let mut random = random(seed);
    format!("{:032x}{:032x}", random.u128(..), random.u128(..))
}

fn uid(seed: usize) -> String {
    let hex = digest(seed);
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-")
}

pub fn image(number: usize) -> String {
    format!("registry.example.com/platform/service-{number}")
}

pub fn node_name(index: usize) -> String {
    format!("node-{index}")
}

/// About two nodes in three fit the [`pod`], and each check rejects some. With `is_moved` the node
/// is in the other pool, which changes its verdict.
pub fn node(size: Size, index: usize, is_moved: bool) -> Value {
    let mut random = random(index);
    let name = node_name(index);
    let pool = if (random.u8(..10) == 0) == is_moved { "general" } else { "batch" };
    let taints = match random.u8(..20) {
        0 => json!([{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}]),
        1 | 2 => json!([{"key": "dedicated", "value": "web", "effect": "NoSchedule"}]),
        3 => json!([{"key": "spot", "effect": "PreferNoSchedule"}]),
        _ => json!([]),
    };
    let cores = 8 << random.u8(..3);
    let cpu = format!("{}m", cores * 1000 - 90);
    let memory = format!("{}Ki", cores * 3_900_000);
    let resources = json!({"cpu": cpu, "memory": memory, "pods": if random.u8(..100) == 0 { "1" } else { "110" }});
    let mut node = json!({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux", "example.com/pool": pool}},
        "spec": {"unschedulable": random.u8(..50) == 0, "taints": taints},
        "status": {"allocatable": resources},
    });
    if size == Size::Realistic {
        merge(&mut node, json!({"status": {"capacity": resources}}));
        merge(&mut node, node_details(index, cores));
    }
    node
}

fn node_details(index: usize, cores: u32) -> Value {
    let name = node_name(index);
    let zone = format!("west-1{}", ["a", "b", "c"][index % 3]);
    let machine = format!("standard-{cores}");
    let condition = |kind: &str, status: &str, reason: &str, message: &str| {
        json!({
            "type": kind, "status": status, "reason": reason, "message": message, "lastHeartbeatTime": TIME, "lastTransitionTime": TIME,
        })
    };
    // Six images that every node has, and eight of 200 others.
    let images = (0..6).chain((0..8).map(|slot| 6 + slot * 25 + random(index * 8 + slot).usize(..25))).map(|number| {
        json!({
            "names": [format!("{}@sha256:{}", image(number), digest(number)), format!("{}:v1.4.2", image(number))],
            "sizeBytes": 20_000_000 + number * 3_000_000,
        })
    });
    let more = json!({"ephemeral-storage": "95491281146", "hugepages-1Gi": "0", "hugepages-2Mi": "0"});
    let address = format!("10.{}.{}.{}", index >> 16, (index >> 8) % 256, index % 256);
    json!({
        "metadata": {
            "uid": uid(index), "resourceVersion": "48211734", "creationTimestamp": TIME,
            "labels": {
                "beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/instance-type": machine, "beta.kubernetes.io/os": "linux",
                "example.com/capacity-type": "on-demand", "example.com/node-image": "linux-2025-05-28",
                "failure-domain.beta.kubernetes.io/region": "west-1", "failure-domain.beta.kubernetes.io/zone": zone,
                "kubernetes.io/arch": "amd64", "kubernetes.io/hostname": name, "node.kubernetes.io/instance-type": machine,
                "topology.disk.csi.example.com/zone": zone, "topology.kubernetes.io/region": "west-1", "topology.kubernetes.io/zone": zone,
            },
            "annotations": {
                "alpha.kubernetes.io/provided-node-ip": address,
                "csi.volume.kubernetes.io/nodeid": json!({"disk.csi.example.com": name}).to_string(),
                "node.alpha.kubernetes.io/ttl": "60", "volumes.kubernetes.io/controller-managed-attach-detach": "true",
            },
        },
        "spec": {"podCIDR": "10.128.4.0/24", "podCIDRs": ["10.128.4.0/24"], "providerID": format!("example:///{zone}/{name}")},
        "status": {
            "allocatable": more, "capacity": more,
            "addresses": [
                {"type": "InternalIP", "address": address}, {"type": "Hostname", "address": name},
                {"type": "InternalDNS", "address": format!("{name}.west-1.example.com")},
            ],
            "conditions": [
                condition("MemoryPressure", "False", "KubeletHasSufficientMemory", "kubelet has sufficient memory available"),
                condition("DiskPressure", "False", "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
                condition("PIDPressure", "False", "KubeletHasSufficientPID", "kubelet has sufficient PID available"),
                condition("Ready", "True", "KubeletReady", "kubelet is posting ready status"),
            ],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
            "images": Vec::from_iter(images),
            "nodeInfo": {
                "architecture": "amd64", "bootID": uid(index + 1), "containerRuntimeVersion": "containerd://2.1.0",
                "kernelVersion": "6.12.0", "kubeProxyVersion": "", "kubeletVersion": "v1.34.3", "machineID": digest(index)[..32],
                "operatingSystem": "linux", "osImage": "Linux", "systemUUID": uid(index + 2),
            },
        },
    })
}

/// The one pod that a node starts with, of one of 100 apps, and what it requests.
pub fn resident(index: usize) -> (Value, Amounts) {
    let mut random = random(!index);
    let cpu = random.i64(1..80) * 100;
    let memory = random.i64(1..31) << 30;
    let requests = json!({"cpu": format!("{cpu}m"), "memory": memory.to_string()});
    let pod = json!({
        "metadata": {"name": format!("resident-{index}"), "namespace": "shop", "labels": {"app": format!("app-{}", index % 100)}},
        "spec": {"nodeName": node_name(index), "containers": [{"name": "main", "image": image(0), "resources": {"requests": requests}}]},
    });
    (pod, Amounts { cpu, memory, pods: 1 })
}

/// What the [`pod`] requests.
pub const POD_REQUESTS: Amounts = Amounts { cpu: 2100, memory: 8 << 30, pods: 1 };

/// The pod to place, of the first app. With a node, it is the version that confirms its binding.
pub fn pod(size: Size, node: Option<&str>) -> Value {
    let mut pod = json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "web-7", "namespace": "shop", "uid": uid(usize::MAX), "labels": {"app": "app-0"}},
        "spec": {
            "schedulerName": "berth",
            "nodeSelector": {"kubernetes.io/os": "linux", "example.com/pool": "general"},
            "tolerations": [
                {"key": "node.kubernetes.io/not-ready", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
                {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
                {"key": "dedicated", "operator": "Equal", "value": "web", "effect": "NoSchedule"},
            ],
            "containers": [container(size, "main", 17, "2", "7Gi"), container(size, "proxy", 3, "100m", "1Gi")],
        },
    });
    if size == Size::Realistic {
        merge(&mut pod, pod_details());
    }
    if let Some(node) = node {
        pod["spec"]["nodeName"] = node.into();
    }
    pod
}

fn container(size: Size, name: &str, number: usize, cpu: &str, memory: &str) -> Value {
    let requests = json!({"cpu": cpu, "memory": memory});
    let mut container =
        json!({"name": name, "image": format!("{}:v1.4.2", image(number)), "resources": {"requests": requests}});
    let probe = |path: &str| {
        json!({
            "httpGet": {"path": path, "port": 8080, "scheme": "HTTP"},
            "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1,
        })
    };
    let variable = |at: usize| json!({"name": format!("SERVICE_{at}_ADDRESS"), "value": format!("service-{at}.shop.svc.cluster.local:8080")});
    let details = json!({
        "args": ["--config=/etc/shop/config.yaml", "--listen=:8080"], "env": Vec::from_iter((0..10).map(variable)),
        "imagePullPolicy": "IfNotPresent", "livenessProbe": probe("/livez"), "readinessProbe": probe("/readyz"),
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}], "resources": {"limits": {"memory": memory}},
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        "volumeMounts": [
            {"name": "config", "mountPath": "/etc/shop", "readOnly": true},
            {"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount", "readOnly": true},
        ],
    });
    if size == Size::Realistic {
        merge(&mut container, details);
    }
    container
}

fn pod_details() -> Value {
    let namespace = json!({"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}});
    json!({
        "metadata": {
            "generateName": "web-", "resourceVersion": "48211790", "creationTimestamp": TIME,
            "annotations": {"checksum/config": digest(0), "prometheus.io/port": "8080", "prometheus.io/scrape": "true"},
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": uid(0), "controller": true, "blockOwnerDeletion": true},
            ],
        },
        "spec": {
            "dnsPolicy": "ClusterFirst", "enableServiceLinks": true, "preemptionPolicy": "PreemptLowerPriority", "priority": 0,
            "restartPolicy": "Always", "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "serviceAccount": "web", "serviceAccountName": "web", "terminationGracePeriodSeconds": 30,
            "volumes": [
                {"name": "config", "configMap": {"name": "web", "defaultMode": 420}},
                {"name": "kube-api-access", "projected": {"defaultMode": 420, "sources": [
                    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
                    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
                    {"downwardAPI": {"items": [namespace]}},
                ]}},
            ],
        },
        "status": {"phase": "Pending", "qosClass": "Burstable"},
    })
}
