//! The model's objects, as Kubernetes writes them.

use berth_tests::objects::{self, set};
use berth_tests::{Value, devices, json};

use crate::model::{Bounds, CPU, Cluster, Node, Pod, Quota, RESOURCES, Topology, Wish, Workload};

pub fn node_name(node: usize) -> String {
    format!("n{node}")
}

pub fn pod_name(id: usize) -> String {
    format!("p{id}")
}

pub fn workload_name(workload: usize) -> String {
    format!("w{workload}")
}

pub fn namespace(team: usize) -> String {
    format!("team{team}")
}

/// The inverse of [`node_name`] and [`pod_name`].
pub fn number_in(name: &str) -> usize {
    name[1..].parse().unwrap()
}

pub fn node(position: usize, node: &Node) -> Value {
    let manifest = objects::node(&node_name(position), node.capacity[CPU].try_into().unwrap());
    set(set(manifest, "metadata.labels.rack", format!("r{}", node.rack)), "spec.unschedulable", !node.is_open)
}

/// A device's name begins with that of its class.
pub fn device_name(class: usize, number: i64) -> String {
    format!("{}-{number}", RESOURCES[class])
}

pub fn class_of_device(name: &str) -> usize {
    RESOURCES.iter().position(|class| name.starts_with(class)).unwrap()
}

fn bounds(bounds: Bounds) -> Value {
    let name = |resource| match resource {
        CPU => "cpu".to_owned(),
        class => format!("deviceclass.resource.kubernetes.io/{}", RESOURCES[class]),
    };
    Value::from_iter((0..bounds.len()).filter_map(|resource| Some((name(resource), bounds[resource]?.to_string()))))
}

/// All but the workloads and their pods.
pub fn infrastructure(cluster: &Cluster) -> Vec<Value> {
    let mut objects = Vec::new();
    for class in &RESOURCES[1..] {
        objects.push(devices::class(class, &format!("device.attributes['{}'].size == '{class}'", devices::DRIVER)));
    }
    for (position, its) in cluster.nodes.iter().enumerate() {
        let device = |class: usize, number| json!({"name": device_name(class, number), "attributes": {"size": {"string": RESOURCES[class]}}});
        let listed =
            (1..RESOURCES.len()).flat_map(|class| (0..its.capacity[class]).map(move |number| device(class, number)));
        objects.extend([node(position, its), devices::slice(&node_name(position), listed.collect())]);
    }
    for (team, quota) in cluster.quotas.iter().enumerate() {
        objects.extend(quota.iter().flat_map(|quota| objects_of_team(team, quota, cluster)));
    }
    objects
}

/// Queues for a department and its teams, and otherwise an ElasticQuota.
fn objects_of_team(team: usize, quota: &Quota, cluster: &Cluster) -> Vec<Value> {
    let name = namespace(team);
    if quota.parent.is_none() && !cluster.is_department(team) {
        return vec![json!({
            "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "ElasticQuota",
            "metadata": {"name": "share", "namespace": name, "uid": name},
            "spec": {"min": bounds(quota.min), "max": bounds(quota.max)},
        })];
    }
    let spec =
        json!({"deserved": bounds(quota.min), "capability": bounds(quota.max), "parent": quota.parent.map(namespace)});
    vec![set(objects::queue(&name, spec), "metadata.uid", name.as_str()), objects::namespace_in_queue(&name, &name)]
}

pub fn pod_group(position: usize, workload: &Workload) -> Value {
    json!({
        "apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": "PodGroup",
        "metadata": {"name": workload_name(position), "namespace": namespace(workload.team), "uid": workload_name(position)},
        "spec": {"minMember": workload.min},
    })
}

fn annotations(topology: Topology, rank: usize) -> Value {
    let key = |suffix: &str| format!("kueue.x-k8s.io/podset-{suffix}");
    match topology {
        Topology::Anywhere => json!({}),
        Topology::OneRack => json!({key("required-topology"): "rack"}),
        Topology::Pairs => json!({key("slice-required-topology"): "rack", key("slice-size"): "2"}),
        Topology::TwoRoles => {
            json!({key("required-topology"): "rack", key("group-name"): format!("role-{}", rank % 2)})
        }
    }
}

pub fn pod(pod: &Pod, cluster: &Cluster) -> Value {
    let workload = cluster.workload_of(pod);
    let name = pod_name(pod.id);
    let mut manifest = objects::pod(&name, (pod.holds[CPU] * 1000).try_into().unwrap());
    manifest["metadata"] = json!({
        "name": name, "uid": name, "namespace": namespace(workload.team),
        "labels": {"batch.kubernetes.io/job-completion-index": pod.rank.to_string(), "app": workload_name(pod.workload)},
        "annotations": annotations(workload.topology, pod.rank),
    });
    if workload.is_gang() {
        manifest["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"] = workload_name(pod.workload).into();
    }
    if workload.is_protected {
        manifest["metadata"]["annotations"]["volcano.sh/preemptable"] = "false".into();
    }
    if pod.is_young {
        manifest["status"]["startTime"] = "2100-01-01T00:00:00Z".into();
    }
    if workload.is_picky {
        manifest["metadata"]["labels"]["picky"] = "yes".into();
    }
    if !workload.wishes.is_empty() {
        manifest["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": name}]);
    }
    if let Some(node) = pod.node {
        manifest["spec"]["nodeName"] = node_name(node).into();
    }
    set(manifest, "spec.priority", workload.priority)
}

/// The pod's own claim, which has the pod's name. `None` if it wants no devices.
pub fn claim(pod: &Pod, cluster: &Cluster) -> Option<Value> {
    let workload = cluster.workload_of(pod);
    let wish = |wish: &Wish| match wish.count {
        Some(count) => {
            json!({"deviceClassName": RESOURCES[wish.class], "allocationMode": "ExactCount", "count": count})
        }
        None => json!({"deviceClassName": RESOURCES[wish.class], "allocationMode": "All"}),
    };
    let request = match &workload.wishes[..] {
        [] => return None,
        [only] => json!({"name": "gpu", "exactly": wish(only)}),
        several => {
            let named = several.iter().map(|it| set(wish(it), "name", RESOURCES[it.class]));
            json!({"name": "gpu", "firstAvailable": Vec::from_iter(named)})
        }
    };
    let name = pod_name(pod.id);
    Some(json!({
        "apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim",
        "metadata": {"name": name, "uid": format!("claim-{name}"), "namespace": namespace(workload.team)},
        "spec": {"devices": {"requests": [request]}},
    }))
}
