//! Keeping the accounts in step with the cluster.

use std::rc::Rc;

use berth_sdk::{Cluster, Cycle, Node, Pod};
use rustc_hash::{FxHashMap, FxHashSet};

use super::accounts::{Accounts, Balance, Direction, Holder, Key};
use super::tenants::Counted;
use crate::amounts::{Amounts, DEVICE_PREFIX};
use crate::claims::{Alternative, CLAIMS, Devices};
use crate::marks::POD_GROUPS;
use crate::teams::{Directory, Team, Teams};

struct SharedClaim {
    users: usize,
    /// The holder of its first user.
    payer: Holder,
    devices: Balance,
}

#[derive(Default)]
pub struct Ledger {
    directory: Directory,
    accounts: Accounts,
    /// By node index.
    nodes: Vec<Counted>,
    node_generation: u64,
    /// `None` if some nodes must be counted again although they have not changed.
    nodes_revision: Option<u64>,
    pod_group_revision: u64,
    claims: FxHashMap<Key, SharedClaim>,
    /// The claims whose devices are yet to be counted, or may change although no node does.
    unsettled: FxHashSet<Key>,
    capacity: Amounts,
}

impl Ledger {
    /// Brings only the teams up to date, which is enough for a pod that has none.
    pub fn refresh_teams(&mut self, cluster: Cluster) {
        if let Some(teams) = self.directory.refresh(cluster) {
            self.accounts.set_teams(teams);
        }
    }

    pub fn refresh(&mut self, cycle: &Cycle) {
        let cluster = cycle.cluster();
        self.refresh_teams(cluster);
        if self.node_generation != cluster.node_generation() {
            self.node_generation = cluster.node_generation();
            self.nodes_revision = None;
            self.forget_lost_nodes(cluster);
        }
        if self.pod_group_revision != cluster.objects(POD_GROUPS).revision() {
            self.pod_group_revision = cluster.objects(POD_GROUPS).revision();
            let is_stale = |node: &&mut Counted| !node.group_wishes.iter().all(|wish| wish.is_current(cluster));
            self.nodes.iter_mut().filter(is_stale).for_each(|node| node.revision = 0);
            self.nodes_revision = None;
        }
        if self.nodes_revision.replace(cluster.nodes_revision()) != Some(cluster.nodes_revision()) {
            self.count_changed_nodes(cluster);
        }
        if !cluster.objects(CLAIMS).is_empty() {
            self.count_devices(cycle);
        }
    }

    fn count_changed_nodes(&mut self, cluster: Cluster) {
        for node in cluster.nodes() {
            if self.nodes[node.index()].revision != node.revision() {
                self.replace(node.index(), Counted::of(node, cluster));
            }
        }
    }

    fn forget_lost_nodes(&mut self, cluster: Cluster) {
        self.nodes.resize_with(cluster.node_indexes().max(self.nodes.len()), Counted::default);
        let present = FxHashSet::from_iter(cluster.nodes().map(|node| node.index()));
        for index in (0..self.nodes.len()).filter(|index| !present.contains(index)) {
            self.replace(index, Counted::default());
        }
    }

    fn replace(&mut self, index: usize, new: Counted) {
        let old = std::mem::take(&mut self.nodes[index]);
        self.uncount(&old);
        self.count(&new);
        self.nodes[index] = new;
    }

    fn count(&mut self, node: &Counted) {
        self.capacity.add(&node.capacity);
        for tenant in &node.tenants {
            self.accounts.book(&tenant.holder, &tenant.balance, Direction::In);
            for key in &tenant.claims {
                let new = || SharedClaim { users: 0, payer: tenant.holder.clone(), devices: Balance::default() };
                self.claims.entry(key.clone()).or_insert_with(new).users += 1;
                self.unsettled.insert(key.clone());
            }
        }
    }

    fn uncount(&mut self, node: &Counted) {
        self.capacity.subtract(&node.capacity);
        for tenant in &node.tenants {
            self.accounts.book(&tenant.holder, &tenant.balance, Direction::Out);
            for key in &tenant.claims {
                let Some(claim) = self.claims.get_mut(key) else { continue };
                claim.users -= 1;
                if claim.users == 0 {
                    self.accounts.book(&claim.payer, &claim.devices, Direction::Out);
                    self.claims.remove(key);
                    self.unsettled.remove(key);
                }
            }
        }
    }

    /// A claim that Berth has only just allocated is counted again, since only some cycles are told what it has got.
    fn count_devices(&mut self, cycle: &Cycle) {
        self.unsettled.retain(|key| {
            let Some(claim) = self.claims.get_mut(key) else { return false };
            let Some(devices) = Devices::of(&key.namespace, &key.name, cycle) else { return true };
            self.accounts.book(&claim.payer, &claim.devices, Direction::Out);
            claim.devices = Balance::of(&claim.payer, devices.certain);
            self.accounts.book(&claim.payer, &claim.devices, Direction::In);
            !devices.open.is_empty() || cycle.held_claims(&key.namespace).any(|held| held.name() == &*key.name)
        });
    }

    pub fn teams(&self) -> &Teams {
        self.accounts.teams()
    }

    /// With the teams below it, and with devices by their classes alone.
    pub fn used_by(&self, team: &Team) -> &Amounts {
        &self.accounts.of_team(team).used
    }

    /// The part of that which pods hold that may not be evicted.
    pub fn protected_in(&self, team: &Team) -> &Amounts {
        &self.accounts.of_team(team).protected
    }

    pub fn users_of(&self, namespace: &str, claim: &str) -> usize {
        self.claims.get(&Key { namespace: namespace.into(), name: claim.into() }).map_or(0, |claim| claim.users)
    }

    /// The team's pods that were terminating when they were counted.
    pub fn terminating_in<'a>(&self, team: &Team, cluster: Cluster<'a>) -> impl Iterator<Item = Pod<'a>> {
        self.accounts.of_team(team).terminating.keys().filter_map(move |pod| cluster.pod(&pod.namespace, &pod.name))
    }

    /// Whether the team, or one below it, has pods below this priority on the node.
    pub fn has_pods_below(&self, team: &Team, priority: i32, node: Node) -> bool {
        let tenants = self.nodes[node.index()].tenants.iter().filter(|tenant| tenant.lowest_priority < priority);
        tenants.filter_map(|tenant| self.accounts.team_of(&tenant.holder)).any(|own| own.is_within(team))
    }

    /// Each team with each scheduler that has placed pods for it. A pair may come more than once.
    pub fn schedulers(&self) -> impl Iterator<Item = (&Rc<Team>, &str)> {
        self.accounts.holders().filter_map(|holder| Some((self.accounts.team_of(holder)?, &*holder.scheduler_name)))
    }

    /// What the whole cluster has, with devices by their classes alone.
    pub fn capacity(&self) -> &Amounts {
        &self.capacity
    }

    /// Whether some node has devices for more than one of the alternatives.
    pub fn has_choice_among(&self, alternatives: &[Alternative]) -> bool {
        let resources = Vec::from_iter(alternatives.iter().map(|it| format!("{DEVICE_PREFIX}{}", it.class)));
        self.nodes.iter().any(|node| resources.iter().filter(|resource| node.capacity.get(resource) > 0).count() > 1)
    }

    /// When the cluster's newest pod was placed.
    pub fn latest_placement(&self) -> i64 {
        self.nodes.iter().map(|node| node.latest_placement).max().unwrap_or(0)
    }
}
