//! How much of one resource the cluster has free, and a pod takes. A class's devices count as the resource that it backs.

use berth_abi::{Node, Pod};
use berth_devices::{claimed_devices, class_backing};

use super::cluster::Cache;

fn sum(amounts: impl Iterator<Item = i64>) -> i64 {
    amounts.map(|amount| amount.max(0)).fold(0, i64::saturating_add)
}

/// Counts one resource, over the nodes that take new pods.
pub(crate) struct Tally<'a> {
    resource: &'a str,
    class: Option<&'a str>,
    cache: &'a Cache,
}

impl<'a> Tally<'a> {
    pub fn of(resource: &'a str, cache: &'a Cache) -> Self {
        Self { resource, class: class_backing(resource, cache.inventory()).map(String::as_str), cache }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'a>> {
        self.cache.cluster().nodes().filter(|node| !node.is_unschedulable() && self.cache.is_selected(*node))
    }

    pub fn free(&self) -> i64 {
        sum(self.nodes().map(|node| self.free_on(node)))
    }

    pub fn taken_by<'p>(&self, pods: impl IntoIterator<Item = Pod<'p>>) -> i64 {
        let claimed = |pod| self.class.map_or(0, |class| claimed_devices(pod, class, self.cache.inventory()));
        let taken = |pod: Pod<'p>| [pod.requests().get(self.resource), claimed(pod).try_into().unwrap_or(i64::MAX)];
        sum(pods.into_iter().flat_map(taken))
    }

    fn free_on(&self, node: Node) -> i64 {
        let allocatable = node.allocatable().get(self.resource);
        match self.class.filter(|_| allocatable == 0) {
            Some(class) => node.devices().filter(|it| it.is_available() && it.is_in_class(class)).count() as i64,
            None => allocatable.saturating_sub(node.requested().get(self.resource)),
        }
    }
}
