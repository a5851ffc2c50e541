//! What the views show, as text.

use berth_sdk::{AffinityTerm, Amount, Cycle, Device, DeviceRequest, Kind, Labels, Node, Pod, Requirement, Resources};

pub const CONFIG_MAPS: Kind = Kind::new("v1", "ConfigMap", "configmaps");

/// Sorted, as the order of most lists is not promised.
pub fn list(items: impl Iterator<Item = impl ToString>) -> String {
    let mut items = Vec::from_iter(items.map(|item| item.to_string()));
    items.sort();
    format!("[{}]", items.join(","))
}

/// Joins the arguments with spaces.
macro_rules! words {
    ($($word:expr),*) => { [$($word.to_string()),*].join(" ") };
}

fn labels(labels: &Labels) -> String {
    list(labels.iter().map(|(key, value)| format!("{key}={value}")))
}

fn amounts(amounts: &[Amount]) -> String {
    list(amounts.iter().map(|amount| format!("{}={}", amount.name(), amount.value())))
}

fn resources(it: Resources) -> String {
    words!(it.cpu_millis, it.memory, it.ephemeral_storage, it.pods, amounts(it.scalars()))
}

fn requirements(all: &[Requirement], labels: &Labels) -> String {
    list(all.iter().map(|it| words!(it.key(), it.operator() as u8, list(it.values()), it.matches(labels))))
}

fn term(it: &AffinityTerm) -> String {
    words!(it.kind() as u8, it.topology_key(), it.weight(), list(it.namespaces()), it.namespace_selector().is_some())
}

fn pod_lines(pod: Pod, node: Node) -> Vec<String> {
    let owner = pod.owner().unwrap();
    let containers = pod.containers().iter();
    let containers = containers
        .map(|it| words!(it.name(), it.image(), it.kind() as u8, amounts(it.requests()), amounts(it.limits())));
    let required = pod.required_node_affinity().unwrap().iter().chain(pod.preferred_node_affinity());
    let spread = pod.spread_constraints().iter().map(|it| {
        let selects = it.selector().unwrap().matches(pod.labels());
        words!(it.topology_key(), it.max_skew(), it.min_domains(), it.is_required(), it.honors_taints(), selects)
    });
    vec![
        words!("pod", pod.namespace(), pod.scheduler_name(), labels(pod.labels()), labels(pod.annotations())),
        words!("standing", pod.priority(), pod.may_preempt(), pod.qos() as u8, pod.phase() as u8, pod.state() as u8),
        words!("times", pod.created_at(), pod.active_deadline_seconds().unwrap()),
        words!("owner", owner.api_version(), owner.kind(), owner.name(), owner.uid()),
        words!("requests", resources(pod.requests()), resources(pod.non_zero_requests())),
        words!("containers", list(containers)),
        words!("ports", list(pod.host_ports().iter().map(|it| words!(it.ip(), it.protocol(), it.port())))),
        words!("claims", list(pod.claims().iter().map(|it| words!(it.name(), it.is_ephemeral())))),
        words!("disks", list(pod.disks().iter().map(|it| words!(it.source(), it.id(), it.is_read_only())))),
        words!("selector", labels(pod.node_selector())),
        words!(
            "affinity",
            list(required.map(|it| words!(it.weight(), requirements(it.match_expressions(), node.labels()))))
        ),
        words!("terms", list(pod.affinity_terms().iter().map(term))),
        words!("spread", list(spread)),
    ]
}

fn node_lines(node: Node, pod: Pod) -> Vec<String> {
    let taints = node.taints().iter().map(|it| words!(it.key(), it.value(), it.effect() as u8, pod.tolerates(it)));
    let images = node.images().map(|it| words!(it.name(), it.size(), it.is_on(node), it.nodes().len()));
    vec![
        words!("node", labels(node.labels()), labels(node.annotations()), node.condition("Ready").unwrap()),
        words!(
            "room",
            resources(node.allocatable()),
            resources(node.requested()),
            resources(node.non_zero_requested())
        ),
        words!("taints", list(taints), node.is_unschedulable()),
        words!("images", list(images)),
        words!("pods", list(node.pods().map(|it| words!(it.name(), it.state() as u8, it.node().unwrap().name())))),
    ]
}

pub fn everything(cycle: &Cycle) -> Vec<String> {
    let (pod, cluster) = (cycle.pod(), cycle.cluster());
    let node = cluster.node("n1").unwrap();
    let maps = cluster.objects(CONFIG_MAPS);
    let data = maps.get("default", "prices").unwrap().document().get("data");
    let prices = data.fields().map(|(key, value)| words!(key, value.as_quantity().map_or(-1, |it| it.millis())));
    let selecting = cluster.terms_selecting(pod.labels());
    let selecting = selecting.map(|(it, nodes)| words!(term(it), list(nodes.map(|(node, n)| words!(node.name(), n)))));
    let spec = pod.document().get("spec");
    let others = [
        words!("cluster", list(cluster.nodes().map(|it| it.name())), cluster.node("absent").is_some()),
        words!("groups", list(cluster.same_label_pods().map(|it| words!(it.namespace(), labels(it.labels()))))),
        words!("selecting", list(selecting)),
        words!("objects", list(maps.iter().map(|it| words!(it.namespace(), it.name()))), maps.in_namespace("x").len()),
        words!("prices", list(prices)),
        words!(
            "documents",
            spec.path("containers.0.ports.0.hostPort").as_i64().unwrap(),
            spec.get("hostPID").as_bool().unwrap(),
            spec.path("containers.9.name").is_null(),
            node.document().path("metadata.name").as_str().unwrap()
        ),
    ];
    [pod_lines(pod, node), node_lines(node, pod), others.into()].concat()
}

pub fn choice(request: DeviceRequest, device: &Device) -> String {
    let capacities = device.capacities().iter().map(|it| words!(it.name(), it.total().units(), it.left().units()));
    let asked = words!(request.claim(), request.name(), request.class(), request.count().unwrap());
    let model = device.attributes().get("model").as_str().unwrap();
    let flags = words!(request.accepted().contains(device), device.is_in_class("gpu"), device.is_allocated());
    words!(asked, device.driver(), device.pool(), device.name(), model, list(capacities), flags)
}
