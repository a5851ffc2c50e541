//! JSON through serde: only the fields that the logic needs, borrowed from the input.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};

use super::logic::{self, Format};
use crate::borrowed;
use crate::shared::{Amounts, PodNeeds, Toleration};

pub struct Json;

borrowed! {
    Node { metadata: Metadata<'a>, spec: NodeSpec<'a>, status: NodeStatus<'a> }
    Metadata { labels: Pairs<'a> }
    NodeSpec { unschedulable: bool, taints: Vec<Term<'a>> }
    NodeStatus { allocatable: Resources<'a> }
    Resources { cpu: &'a str, memory: &'a str, pods: &'a str }
    Term { key: &'a str, operator: &'a str, value: &'a str, effect: &'a str }
    Pod { spec: PodSpec<'a> }
    PodSpec { node_selector: Pairs<'a>, tolerations: Vec<Term<'a>>, containers: Vec<Container<'a>> }
    Container { resources: Requirements<'a> }
    Requirements { requests: BTreeMap<&'a str, &'a str> }
}

/// A map, without the cost of building one.
#[derive(Default)]
struct Pairs<'a>(Vec<(&'a str, &'a str)>);

impl<'de: 'a, 'a> Deserialize<'de> for Pairs<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::with_capacity(16)))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Pairs<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map of strings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(pair) = map.next_entry()? {
            self.0.push(pair);
        }
        Ok(self)
    }
}

fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> T {
    // SAFETY: the host sends the bytes of a `String`.
    serde_json::from_str(unsafe { str::from_utf8_unchecked(bytes) }).unwrap()
}

impl Format for Json {
    fn pod(bytes: &[u8]) -> PodNeeds {
        let spec = parse::<Pod>(bytes).spec;
        let mut requests = Amounts::default();
        for (name, quantity) in spec.containers.iter().flat_map(|container| &container.resources.requests) {
            requests.add(name.as_bytes(), quantity.as_bytes());
        }
        let tolerations = spec.tolerations.iter().map(|it| Toleration::new(it.key, it.operator, it.value, it.effect));
        let selector = spec.node_selector.0.into_iter().map(|(key, value)| (key.into(), value.into()));
        PodNeeds { selector: selector.collect(), tolerations: tolerations.collect(), requests }
    }

    fn node(bytes: &[u8]) -> impl logic::Node {
        parse::<Node>(bytes)
    }
}

impl logic::Node for Node<'_> {
    fn is_unschedulable(&self) -> bool {
        self.spec.unschedulable
    }

    fn label(&self, key: &str) -> Option<&[u8]> {
        self.metadata.labels.0.iter().find(|pair| pair.0 == key).map(|pair| pair.1.as_bytes())
    }

    fn taints(&self) -> impl Iterator<Item = [&[u8]; 3]> {
        self.spec.taints.iter().map(|taint| [taint.key, taint.value, taint.effect].map(str::as_bytes))
    }

    fn allocatable(&self) -> Amounts {
        let Resources { cpu, memory, pods } = &self.status.allocatable;
        let mut all = Amounts::default();
        for (name, quantity) in [("cpu", cpu), ("memory", memory), ("pods", pods)] {
            all.add(name.as_bytes(), quantity.as_bytes());
        }
        all
    }
}
