//! Nodes, apps, and where a replica may run.

/// Millicores, MiB, GPUs and pods.
pub type Amounts = [i64; 4];

pub const CPU: usize = 0;
pub(super) const MEMORY: usize = 1;
pub(super) const ZONES: usize = 3;

#[derive(Clone, Debug)]
pub struct Node {
    pub zone: usize,
    pub allocatable: Amounts,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    None,
    /// No two replicas share a node.
    Apart,
    /// The zones differ by one replica at most.
    Spread,
}

/// Why an app's replicas must stay.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pin {
    NoController,
    Annotation,
}

#[derive(Clone, Debug)]
pub struct App {
    pub request: Amounts,
    pub rule: Rule,
    /// Whether a budget allows one disruption at a time.
    pub has_budget: bool,
    pub pin: Option<Pin>,
    /// Each replica's node, or `None` while it is pending.
    pub replicas: Vec<Option<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Replica {
    pub app: usize,
    pub number: usize,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    nodes: Vec<Node>,
    apps: Vec<App>,
    /// What a DaemonSet's pod requests on each node.
    agent: Option<Amounts>,
    used: Vec<Amounts>,
}

impl Cluster {
    pub fn new(nodes: Vec<Node>, agent: Option<Amounts>) -> Self {
        let used = vec![agent.unwrap_or_default(); nodes.len()];
        Self { nodes, apps: Vec::new(), agent, used }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn apps(&self) -> &[App] {
        &self.apps
    }

    pub(super) fn agent(&self) -> Option<Amounts> {
        self.agent
    }

    pub(super) fn used_on(&self, node: usize) -> Amounts {
        self.used[node]
    }

    pub fn replicas(&self) -> impl Iterator<Item = Replica> {
        let of_app = |(app, its): (usize, &App)| (0..its.replicas.len()).map(move |number| Replica { app, number });
        self.apps.iter().enumerate().flat_map(of_app)
    }

    pub fn node_of(&self, replica: Replica) -> Option<usize> {
        self.apps[replica.app].replicas[replica.number]
    }

    /// Gives the app's position. It has no replica yet.
    pub fn add_app(&mut self, request: Amounts, rule: Rule, has_budget: bool) -> usize {
        self.apps.push(App { request, rule, has_budget, pin: None, replicas: Vec::new() });
        self.apps.len() - 1
    }

    pub fn pin(&mut self, app: usize, pin: Pin) {
        self.apps[app].pin = Some(pin);
    }

    /// The replica is pending.
    pub fn add_replica(&mut self, app: usize) -> Replica {
        self.apps[app].replicas.push(None);
        Replica { app, number: self.apps[app].replicas.len() - 1 }
    }

    /// The app's last replica takes this one's number.
    pub fn remove_replica(&mut self, replica: Replica) {
        self.put(replica, None);
        self.apps[replica.app].replicas.swap_remove(replica.number);
    }

    /// Checks nothing.
    pub fn put(&mut self, replica: Replica, node: Option<usize>) {
        let app = &mut self.apps[replica.app];
        let former = std::mem::replace(&mut app.replicas[replica.number], node);
        for (resource, amount) in app.request.into_iter().enumerate() {
            if let Some(former) = former {
                self.used[former][resource] -= amount;
            }
            if let Some(node) = node {
                self.used[node][resource] += amount;
            }
        }
    }

    pub(super) fn count_by_zone(&self, app: usize) -> [usize; ZONES] {
        let mut counts = [0; ZONES];
        for node in self.apps[app].replicas.iter().flatten() {
            counts[self.nodes[*node].zone] += 1;
        }
        counts
    }

    /// Whether one more of the app's replicas may start on the node. Every zone has a node.
    pub fn allows(&self, app: usize, node: usize) -> bool {
        let App { request, rule, replicas, .. } = &self.apps[app];
        let Node { zone, allocatable } = &self.nodes[node];
        let has_room = (0..request.len()).all(|it| self.used[node][it] + request[it] <= allocatable[it]);
        has_room
            && match rule {
                Rule::None => true,
                Rule::Apart => !replicas.contains(&Some(node)),
                Rule::Spread => {
                    let counts = self.count_by_zone(app);
                    counts.iter().all(|count| *count >= counts[*zone])
                }
            }
    }
}
