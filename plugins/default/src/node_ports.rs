//! NodePorts.

use std::cell::RefCell;

use berth_sdk::{Cycle, Events, HostPort, Node, Plugin, Reuse, Signature, Status, plugin};

const ANY_ADDRESS: &str = "0.0.0.0";

/// Rejects the nodes on which one of the pod's host ports is taken.
#[derive(Default)]
pub struct NodePorts {
    /// The ports in use by node index, with the node's revision. A DaemonSet with a host port would
    /// otherwise have every pod in the cluster read.
    held: RefCell<Vec<(u64, Vec<Held>)>>,
}

struct Held {
    port: i32,
    protocol: Box<str>,
    ip: Box<str>,
}

impl Held {
    fn new(port: &HostPort) -> Self {
        Self { port: port.port(), protocol: port.protocol().into(), ip: port.ip().into() }
    }

    fn blocks(&self, wanted: &HostPort) -> bool {
        self.port == wanted.port()
            && *self.protocol == *wanted.protocol()
            && (*self.ip == *wanted.ip() || [&*self.ip, wanted.ip()].contains(&ANY_ADDRESS))
    }
}

#[plugin(library)]
impl Plugin for NodePorts {
    const EVENTS: Events = Events::NODE_ADDED.union(Events::POD_REMOVED);

    fn pre_filter(&self, cycle: &Cycle, _: &mut ()) -> Status {
        if cycle.pod().host_ports().is_empty() { Status::SKIP } else { Status::SUCCESS }
    }

    fn sign(&self, cycle: &Cycle, _: &mut (), signature: &mut Signature) -> Reuse {
        for port in cycle.pod().host_ports() {
            signature.add((port.port(), port.protocol(), port.ip()));
        }
        Reuse::PerNode
    }

    #[inline]
    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        if !node.has_host_ports() {
            return Status::SUCCESS;
        }
        let mut by_node = self.held.borrow_mut();
        if by_node.len() <= node.index() {
            by_node.resize_with(node.index() + 1, Default::default);
        }
        let (revision, held) = &mut by_node[node.index()];
        if *revision != node.revision() {
            (*revision, *held) =
                (node.revision(), node.pods().flat_map(|pod| pod.host_ports()).map(Held::new).collect());
        }
        if cycle.pod().host_ports().iter().any(|wanted| held.iter().any(|held| held.blocks(wanted))) {
            return Status::unschedulable("node(s) didn't have free ports for the requested pod ports");
        }
        Status::SUCCESS
    }
}
