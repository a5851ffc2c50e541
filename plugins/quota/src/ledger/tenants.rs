//! One node, as it was counted.

use std::rc::Rc;

use berth_sdk::{Cluster, Node, Pod};

use super::accounts::{Balance, Holder, Key};
use crate::amounts::Amounts;
use crate::claims::claims_of;
use crate::marks;

/// One holder's pods on one node.
pub struct Tenant {
    pub holder: Holder,
    /// Without their claims.
    pub balance: Balance,
    pub lowest_priority: i32,
    /// Each claim, once for each pod that uses it.
    pub claims: Vec<Key>,
}

/// The queue that a PodGroup named when its pods were counted.
pub struct GroupWish {
    group: Key,
    queue: Option<Rc<str>>,
}

#[derive(Default)]
pub struct Counted {
    /// No node has the revision 0.
    pub revision: u64,
    /// With its devices, by class.
    pub capacity: Amounts,
    pub tenants: Vec<Tenant>,
    pub group_wishes: Vec<GroupWish>,
    /// When its newest pod was placed.
    pub latest_placement: i64,
}

fn key(pod: Pod, name: &str) -> Key {
    Key { namespace: pod.namespace().into(), name: name.into() }
}

impl GroupWish {
    pub fn is_current(&self, cluster: Cluster) -> bool {
        marks::queue_of_group(&self.group.namespace, &self.group.name, cluster) == self.queue.as_deref()
    }
}

impl Tenant {
    fn add(&mut self, pod: Pod) {
        self.balance.used.add_resources(pod.requests());
        if self.holder.is_protected {
            self.balance.protected.add_resources(pod.requests());
        }
        self.balance.terminating.extend(pod.is_terminating().then(|| (key(pod, pod.name()), 1)));
        self.lowest_priority = self.lowest_priority.min(pod.priority());
        self.claims.extend(claims_of(pod).map(|claim| key(pod, claim)));
    }
}

impl Counted {
    pub fn of(node: Node, cluster: Cluster) -> Self {
        let mut counted = Self { revision: node.revision(), ..Self::default() };
        counted.capacity.add_resources(node.allocatable());
        let devices = Amounts::from_iter(node.devices().flat_map(|device| device.classes()).map(|class| (class, 1)));
        for (class, count) in devices.iter() {
            counted.capacity.add_devices(class, count);
        }
        for pod in node.pods() {
            let wish = marks::wish_of(pod, cluster);
            counted.tenant_of(pod, wish).add(pod);
            counted.note_group(pod, wish);
            counted.latest_placement = counted.latest_placement.max(pod.placed_at().unwrap_or(0));
        }
        counted
    }

    fn tenant_of(&mut self, pod: Pod, wish: Option<&str>) -> &mut Tenant {
        let is_protected = marks::is_protected(pod);
        let is_own = |Tenant { holder, .. }: &Tenant| {
            *holder.namespace == *pod.namespace()
                && holder.wish.as_deref() == wish
                && *holder.scheduler_name == *pod.scheduler_name()
                && holder.is_protected == is_protected
        };
        let position = self.tenants.iter().position(is_own).unwrap_or(self.tenants.len());
        if position == self.tenants.len() {
            let holder = Holder {
                namespace: pod.namespace().into(),
                wish: wish.map(Rc::from),
                scheduler_name: pod.scheduler_name().into(),
                is_protected,
            };
            self.tenants.push(Tenant {
                holder,
                balance: Balance::default(),
                lowest_priority: i32::MAX,
                claims: Vec::new(),
            });
        }
        &mut self.tenants[position]
    }

    fn note_group(&mut self, pod: Pod, wish: Option<&str>) {
        let Some(group) = marks::deciding_group(pod).map(|name| key(pod, name)) else { return };
        if self.group_wishes.iter().all(|known| known.group != group) {
            self.group_wishes.push(GroupWish { group, queue: wish.map(Rc::from) });
        }
    }
}
