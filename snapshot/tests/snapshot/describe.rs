//! All that the views show, as text that does not depend on where records happen to be.

use berth_abi::{Cluster, Labels, Node, Pod, Resources, SameLabelPods, Value};

use crate::model::{CLAIMS, IMAGES, KEYS, KINDS, NAMESPACES, PODS, VALUES, pod_name};

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}

pub fn json(value: Value) -> serde_json::Value {
    if value.fields().len() > 0 {
        return value.fields().map(|(key, value)| (key, json(value))).collect();
    }
    let scalar = value.as_str().map(Into::into).or(value.as_bool().map(Into::into));
    let scalar = scalar.or(value.as_i64().map(Into::into)).or(value.as_f64().map(Into::into));
    scalar.unwrap_or_else(|| if value.is_null() { ().into() } else { value.items().map(json).collect() })
}

pub fn names<'a>(pods: impl Iterator<Item = Pod<'a>>) -> Vec<(&'a str, String)> {
    sorted(pods.map(|pod| (pod.namespace(), pod.name().to_owned())))
}

fn pairs(labels: &Labels) -> Vec<(&str, &str)> {
    labels.iter().collect()
}

fn amounts(it: Resources) -> String {
    let scalars = Vec::from_iter(it.scalars().iter().map(|amount| (amount.name(), amount.value())));
    format!("{:?}", (it.cpu_millis, it.memory, it.ephemeral_storage, it.pods, scalars))
}

fn placements<'a>(placements: impl Iterator<Item = (Node<'a>, u32)>) -> Vec<(&'a str, u32)> {
    sorted(placements.map(|(node, count)| (node.name(), count)))
}

fn node(cluster: Cluster, node: Node) -> String {
    let flags = (node.is_present(), node.is_unschedulable(), node.has_host_ports(), node.condition("Ready"));
    let columns = KEYS.map(|key| node.label_of(&cluster.label_key(key)));
    let labels = (pairs(node.labels()), columns, pairs(node.annotations()));
    let taints = Vec::from_iter(node.taints().iter().map(|taint| (taint.key(), taint.value(), taint.effect())));
    let totals = [node.allocatable(), node.requested(), node.non_zero_requested()].map(amounts);
    let images = sorted(node.images().map(|image| (image.name(), image.size())));
    let pods = (names(node.pods()), names(node.finished_pods()));
    let whole = (json(node.document()), node.protobuf());
    format!("{} {:?}", node.name(), (flags, labels, taints, totals, images, pods, whole))
}

fn pod(cluster: Cluster, pod: Pod) -> String {
    let state = (pod.state(), pod.phase(), pod.is_terminating(), pod.spec_node_name(), pod.placed_at());
    let holds = (amounts(pod.requests()), pod.host_ports().len(), pod.claims().len(), pod.affinity_terms().len());
    let terms = sorted(cluster.terms_selecting(pod.labels()).map(|(term, nodes)| {
        let requirement = &term.selector().unwrap().requirements()[0];
        (requirement.key(), Vec::from_iter(requirement.values()), placements(nodes))
    }));
    let on = pod.node().map(|it| node(cluster, it));
    let whole = (json(pod.document()), pod.protobuf());
    format!("{} {:?}", pod.uid(), (state, pairs(pod.labels()), holds, terms, on, whole))
}

fn group(group: SameLabelPods) -> String {
    let key = (group.namespace(), pairs(group.labels()), group.is_terminating());
    format!("{:?}", (key, names(group.pods()), placements(group.placements())))
}

pub fn cluster(cluster: Cluster, node_names: &[String]) -> Vec<String> {
    let mut lines = sorted(cluster.nodes().map(|each| node(cluster, each)));
    let mut add = |what: &str, value: &dyn std::fmt::Debug| lines.push(format!("{what}: {value:?}"));
    for name in node_names {
        add(name, &cluster.node(name).map(|node| node.name()));
    }
    for (namespace, name) in (0..PODS).map(pod_name) {
        add(&name, &cluster.pod(namespace, &name).map(|each| pod(cluster, each)));
    }
    add("waiting", &names(cluster.waiting_pods()));
    add("groups", &sorted(cluster.same_label_pods().map(group)));
    for value in VALUES {
        add(value, &cluster.label_value(value).is_some());
        add(value, &KEYS.map(|key| sorted(cluster.same_label_pods_with(key, value).map(group))));
    }
    for name in IMAGES {
        add(name, &cluster.image(name).map(|image| (image.size(), sorted(image.nodes().map(|node| node.name())))));
    }
    for namespace in NAMESPACES {
        add(namespace, &CLAIMS.map(|claim| names(cluster.pods_using_claim(namespace, claim))));
        add(namespace, &KINDS.map(|kind| sorted(cluster.objects(kind).in_namespace(namespace).map(|it| it.name()))));
    }
    for objects in KINDS.map(|kind| cluster.objects(kind)) {
        let all = sorted(objects.iter().map(|it| (it.namespace(), it.name(), json(it.document()).to_string())));
        add("objects", &(objects.is_empty(), all));
    }
    lines
}
