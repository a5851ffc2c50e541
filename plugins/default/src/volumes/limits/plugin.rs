//! The plugin's hooks.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{Ability, Cluster, Cycle, Events, Kind, Node, Plugin, Reason, Reuse, Signature, Status, plugin};

use super::attachable::{Attachable, collect};
use super::usages::Usages;
use crate::volumes::objects::{ATTACHMENTS, CLAIMS, CLASSES, CSI_DRIVERS, CSI_NODES, Fields, VOLUMES, text};

/// Keeps a node within the number of volumes that each CSI driver can attach to it, and keeps
/// pods off a node that lacks their driver if the driver asks for that.
#[derive(Default)]
pub struct NodeVolumeLimits {
    usages: RefCell<Usages>,
}

/// A driver whose CSIDriver sets `preventPodSchedulingIfMissing`.
struct RequiredDriver {
    name: String,
    if_missing: Reason,
}

fn required_drivers(cluster: Cluster, volumes: &[Attachable]) -> Vec<RequiredDriver> {
    let names = BTreeSet::from_iter(volumes.iter().map(|volume| &*volume.driver));
    let is_required = |name: &&str| {
        let driver = cluster.objects(CSI_DRIVERS).get("", name);
        driver.is_some_and(|driver| driver.spec("preventPodSchedulingIfMissing").as_bool() == Some(true))
    };
    let required = |name: &str| RequiredDriver {
        name: name.into(),
        if_missing: format!("{name} CSI driver is not installed on the node").into(),
    };
    names.into_iter().filter(is_required).map(required).collect()
}

/// What the pod needs attached.
pub struct Demand {
    volumes: Vec<Attachable<'static>>,
    required_drivers: Vec<RequiredDriver>,
}

impl NodeVolumeLimits {
    /// `None` if the pod has nothing that any limit covers.
    fn demand(&self, cycle: &Cycle) -> Result<Option<Rc<Demand>>, Status> {
        let mut volumes = Vec::new();
        collect(cycle, cycle.pod(), true, &mut volumes)?;
        let volumes = Vec::from_iter(volumes.into_iter().map(Attachable::into_owned));
        if volumes.is_empty() {
            return Ok(None);
        }
        let required_drivers = required_drivers(cycle.cluster(), &volumes);
        self.usages.borrow_mut().refresh(cycle.cluster());
        Ok(Some(Rc::new(Demand { volumes, required_drivers })))
    }
}

impl Demand {
    fn missing_driver(&self, cluster: Cluster, node: Node) -> Option<&RequiredDriver> {
        let is_installed = |name: &str| {
            let Some(csi_node) = cluster.objects(CSI_NODES).get("", node.name()) else { return false };
            csi_node.spec("drivers").items().any(|driver| text(driver.get("name")) == name)
        };
        self.required_drivers.iter().find(|driver| !is_installed(&driver.name))
    }
}

#[plugin(library)]
impl Plugin for NodeVolumeLimits {
    /// Filter fills this in if a profile turns PreFilter off.
    type State = OnceCell<Result<Option<Rc<Demand>>, Status>>;
    const READS: &'static [Kind<'static>] = &[CLAIMS, VOLUMES, CLASSES, CSI_DRIVERS, CSI_NODES, ATTACHMENTS];
    const USES: &'static [Ability] = &[Ability::Revisions];
    const EVENTS: Events = Events::NODE_ADDED.union(Events::POD_REMOVED);

    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        // A bad claim is left for Filter to report, so that VolumeBinding's PreFilter speaks first.
        match state.get_or_init(|| self.demand(cycle)) {
            Ok(None) => Status::SKIP,
            _ => Status::SUCCESS,
        }
    }

    fn sign(&self, _: &Cycle, _: &mut Self::State, _: &mut Signature) -> Reuse {
        Reuse::ScoreOnly
    }

    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        let demand = match state.get_or_init(|| self.demand(cycle)) {
            Ok(Some(demand)) => demand,
            Ok(None) => return Status::SUCCESS,
            Err(status) => return status.clone(),
        };
        if let Some(driver) = demand.missing_driver(cycle.cluster(), node) {
            return Status::unschedulable(driver.if_missing.clone());
        }
        match self.usages.borrow_mut().has_room_for(&demand.volumes, cycle, node) {
            Ok(true) => Status::SUCCESS,
            Ok(false) => Status::unschedulable("node(s) exceed max volume count"),
            Err(status) => status,
        }
    }
}
