//! From JSON to the rkyv records that are copied into a guest.

use std::collections::BTreeMap;

use anyhow::Result;
use bench_copied::{Amounts, NodeRecord, PodNeeds, Toleration, borrowed};
use berth_abi::Quantity;
use rkyv::rancor::Error;

type Pairs<'a> = BTreeMap<&'a str, &'a str>;

// One set of types reads both kinds.
borrowed! {
    Object { metadata: Metadata<'a>, spec: Spec<'a>, status: Status<'a> }
    Metadata { name: &'a str, labels: Pairs<'a>, annotations: BTreeMap<String, String> }
    Spec {
        unschedulable: bool, taints: Vec<Term<'a>>,
        node_selector: Pairs<'a>, tolerations: Vec<Term<'a>>, containers: Vec<Container<'a>>
    }
    Status { allocatable: Pairs<'a>, conditions: Vec<Condition<'a>>, images: Vec<Image<'a>> }
    Term { key: &'a str, operator: &'a str, value: &'a str, effect: &'a str }
    Condition { r#type: &'a str, status: &'a str }
    Image { names: Vec<&'a str>, size_bytes: i64 }
    Container { resources: Resources<'a> }
    Resources { requests: Pairs<'a> }
}

fn owned<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Vec<(String, String)> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

fn add(sum: Amounts, resources: &Pairs) -> Result<Amounts> {
    let [cpu, memory, pods] =
        ["cpu", "memory", "pods"].map(|name| resources.get(name).unwrap_or(&"0").parse::<Quantity>());
    Ok(Amounts { cpu: sum.cpu + cpu?.millis(), memory: sum.memory + memory?.units(), pods: sum.pods + pods?.units() })
}

pub fn node(json: &str) -> Result<Vec<u8>> {
    let Object { metadata, spec, status } = serde_json::from_str(json)?;
    let images =
        status.images.iter().flat_map(|image| image.names.iter().map(|name| (name.to_string(), image.size_bytes)));
    let record = NodeRecord {
        name: metadata.name.into(),
        unschedulable: spec.unschedulable,
        allocatable: add(Amounts::default(), &status.allocatable)?,
        labels: owned(metadata.labels),
        annotations: metadata.annotations.into_iter().collect(),
        conditions: owned(status.conditions.iter().map(|condition| (condition.r#type, condition.status))),
        taints: spec.taints.iter().map(|taint| [taint.key, taint.value, taint.effect].map(String::from)).collect(),
        images: images.collect(),
    };
    Ok(rkyv::to_bytes::<Error>(&record)?.into_vec())
}

pub fn pod(json: &str) -> Result<Vec<u8>> {
    let spec = serde_json::from_str::<Object>(json)?.spec;
    let needs = PodNeeds {
        selector: owned(spec.node_selector),
        tolerations: spec
            .tolerations
            .iter()
            .map(|it| Toleration::new(it.key, it.operator, it.value, it.effect))
            .collect(),
        requests: spec.containers.iter().try_fold(Amounts::default(), |sum, it| add(sum, &it.resources.requests))?,
    };
    Ok(rkyv::to_bytes::<Error>(&needs)?.into_vec())
}
