//! A cluster as plain data.

pub const CPU: usize = 0;
/// CPUs, and the two classes of devices.
pub const RESOURCES: [&str; 3] = ["cpu", "big", "small"];

/// By position in [`RESOURCES`].
pub type Amounts = [i64; 3];
pub type Bounds = [Option<i64>; 3];

pub fn plus(one: Amounts, other: Amounts) -> Amounts {
    std::array::from_fn(|resource| one[resource] + other[resource])
}

pub fn minus(one: Amounts, other: Amounts) -> Amounts {
    std::array::from_fn(|resource| one[resource] - other[resource])
}

/// The resources of which there is some.
pub fn resources_in(amounts: Amounts) -> impl Iterator<Item = usize> + Clone {
    (0..amounts.len()).filter(move |resource| amounts[*resource] > 0)
}

/// Only the requested resources count.
pub fn stays_within(bounds: Bounds, used: Amounts, request: Amounts) -> bool {
    resources_in(request)
        .all(|resource| bounds[resource].is_none_or(|bound| used[resource] + request[resource] <= bound))
}

#[derive(Clone, Debug)]
pub struct Node {
    pub rack: usize,
    pub capacity: Amounts,
    /// It exists, and is not cordoned.
    pub is_open: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub min: Bounds,
    pub max: Bounds,
    /// The department that the team is in.
    pub parent: Option<usize>,
}

impl Quota {
    pub fn promises_any_of(&self, amounts: Amounts) -> bool {
        resources_in(amounts).any(|resource| self.min[resource].is_some())
    }

    pub fn owes(&self, used: Amounts, request: Amounts) -> bool {
        self.promises_any_of(request) && stays_within(self.min, used, request)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topology {
    Anywhere,
    OneRack,
    /// Ranks 0 and 1 share a rack, and so on.
    Pairs,
    /// The even ranks share a rack, and so do the odd ones.
    TwoRoles,
}

impl Topology {
    pub fn ties(self, one_rank: usize, other_rank: usize) -> bool {
        match self {
            Self::Anywhere => false,
            Self::OneRack => true,
            Self::Pairs => one_rank / 2 == other_rank / 2,
            Self::TwoRoles => one_rank % 2 == other_rank % 2,
        }
    }
}

/// Pods that are created together. With a `min` above 1 they are a gang.
#[derive(Clone, Debug)]
pub struct Workload {
    pub team: usize,
    pub priority: i32,
    /// Each rank's CPUs.
    pub cpus: Vec<i64>,
    /// The alternatives for each pod's devices, the preferred one first.
    pub wishes: Vec<Wish>,
    pub min: usize,
    pub topology: Topology,
    /// A rule keeps its pods out of rack 0.
    pub is_picky: bool,
    /// Its pods may not be evicted for a quota.
    pub is_protected: bool,
    pub succeeded: usize,
}

impl Workload {
    pub fn is_gang(&self) -> bool {
        self.min > 1
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Wish {
    pub class: usize,
    /// `None` for all that the node has.
    pub count: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Pod {
    /// Unique, also over time.
    pub id: usize,
    pub workload: usize,
    pub rank: usize,
    pub node: Option<usize>,
    /// What it has on its node. A pending pod has only its CPUs here.
    pub holds: Amounts,
    pub is_leaving: bool,
    /// It has not had its least running time.
    pub is_young: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: Vec<Node>,
    /// By team. A namespace may have none, and a department has no namespace.
    pub quotas: Vec<Option<Quota>>,
    pub workloads: Vec<Workload>,
    /// The pods that have not finished.
    pub pods: Vec<Pod>,
}

impl Cluster {
    pub fn pod(&self, id: usize) -> &Pod {
        self.pods.iter().find(|pod| pod.id == id).unwrap()
    }

    pub fn workload_of(&self, pod: &Pod) -> &Workload {
        &self.workloads[pod.workload]
    }

    pub fn placed(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.node.is_some())
    }

    pub fn running(&self) -> impl Iterator<Item = &Pod> {
        self.placed().filter(|pod| !pod.is_leaving)
    }

    pub fn running_in(&self, workload: usize) -> impl Iterator<Item = &Pod> {
        self.running().filter(move |pod| pod.workload == workload)
    }

    pub fn free_on(&self, node: usize) -> Amounts {
        self.pods
            .iter()
            .filter(|pod| pod.node == Some(node))
            .fold(self.nodes[node].capacity, |free, pod| minus(free, pod.holds))
    }

    pub fn is_department(&self, team: usize) -> bool {
        self.quotas.iter().flatten().any(|quota| quota.parent == Some(team))
    }

    pub fn has_tree(&self) -> bool {
        (0..self.quotas.len()).any(|team| self.is_department(team))
    }

    /// The team and those above it, as far as they have quotas.
    pub fn lineage(&self, team: usize) -> impl Iterator<Item = (usize, Quota)> {
        let with_quota = |team: usize| Some((team, self.quotas[team]?));
        std::iter::successors(with_quota(team), move |(_, quota)| with_quota(quota.parent?))
    }

    pub fn is_within(&self, team: usize, other: usize) -> bool {
        team == other || self.lineage(team).any(|(above, _)| above == other)
    }

    /// The teams whose `min` protects a pod of `theirs` from a pod of `ours`.
    pub fn protectors(&self, theirs: usize, ours: usize) -> impl Iterator<Item = (usize, Quota)> {
        self.lineage(theirs).filter(move |(team, _)| !self.is_within(ours, *team))
    }

    /// Pods count against `max` until they have gone.
    pub fn against_max(&self, team: usize) -> Amounts {
        total(self.placed().filter(|pod| self.is_within(self.workload_of(pod).team, team)))
    }

    pub fn against_min(&self, team: usize) -> Amounts {
        total(self.running().filter(|pod| self.is_within(self.workload_of(pod).team, team)))
    }

    pub fn keeps_to_max(&self, team: usize, request: Amounts) -> bool {
        self.lineage(team).all(|(team, quota)| stays_within(quota.max, self.against_max(team), request))
    }

    /// Whether the workload's team would then have more in protected pods than its `min` promises.
    pub fn would_borrow_for_good(&self, workload: &Workload, request: Amounts) -> bool {
        let Some(quota) = self.quotas[workload.team].filter(|_| workload.is_protected) else { return false };
        let is_alike = |pod: &&Pod| self.workload_of(pod).team == workload.team && self.workload_of(pod).is_protected;
        let bounds = std::array::from_fn(|resource| quota.min[resource].or((resource != CPU).then_some(0)));
        let is_unpromised = quota.min[CPU].is_none() && workload.wishes.is_empty();
        is_unpromised || !stays_within(bounds, total(self.placed().filter(is_alike)), request)
    }

    /// A gang is as young as its youngest member.
    pub fn is_too_young(&self, pod: &Pod) -> bool {
        pod.is_young || (self.workload_of(pod).is_gang() && self.running_in(pod.workload).any(|member| member.is_young))
    }

    /// How many more members the workload needs, to do any work.
    pub fn missing_in(&self, workload: usize) -> usize {
        let Workload { min, succeeded, .. } = self.workloads[workload];
        min.saturating_sub(succeeded + self.running_in(workload).count())
    }

    pub fn is_partial(&self, workload: usize) -> bool {
        self.missing_in(workload) > 0 && self.running_in(workload).next().is_some()
    }

    /// Whether the rule and the pod's topology allow the node.
    pub fn allows(&self, pod: &Pod, node: usize) -> bool {
        let workload = self.workload_of(pod);
        let rack = self.nodes[node].rack;
        let mut tied = self.running_in(pod.workload).filter(|other| workload.topology.ties(pod.rank, other.rank));
        !(workload.is_picky && rack == 0) && tied.all(|other| self.nodes[other.node.unwrap()].rack == rack)
    }

    /// What the pod would hold on the node with each of its alternatives, in their order.
    pub fn options(&self, pod: &Pod, node: usize) -> Vec<Amounts> {
        let cpus = [pod.holds[CPU], 0, 0];
        let with_devices = |wish: &Wish| {
            let mut amounts = cpus;
            amounts[wish.class] = wish.count.unwrap_or(self.nodes[node].capacity[wish.class].max(1));
            amounts
        };
        let wishes = &self.workload_of(pod).wishes;
        if wishes.is_empty() { vec![cpus] } else { wishes.iter().map(with_devices).collect() }
    }

    /// A line for each thing.
    pub fn describe(&self) -> String {
        let pods = self.pods.iter().map(|pod| format!("{pod:?} of {:?}", self.workload_of(pod)));
        Vec::from_iter([format!("{:?}", self.nodes), format!("{:?}", self.quotas)].into_iter().chain(pods)).join("\n")
    }

    pub fn with_placed(&self, id: usize, node: usize, holds: Amounts) -> Self {
        let mut cluster = self.clone();
        let pod = cluster.pods.iter_mut().find(|pod| pod.id == id).unwrap();
        (pod.node, pod.holds) = (Some(node), holds);
        cluster
    }

    pub fn without(&self, ids: &[usize]) -> Self {
        let mut cluster = self.clone();
        cluster.pods.retain(|pod| !ids.contains(&pod.id));
        cluster
    }
}

pub fn total<'a>(pods: impl Iterator<Item = &'a Pod>) -> Amounts {
    pods.fold([0; 3], |sum, pod| plus(sum, pod.holds))
}
