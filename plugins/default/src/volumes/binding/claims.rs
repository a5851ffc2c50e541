//! A pod's claims, and what they make of a node.

use berth_sdk::{Claim, Cycle, Node, Object, Status};

use super::conflict::Conflict;
use super::stock::Stock;
use super::supply::{self, Match, StorageUse, Unbound};
use crate::volumes::migration::InTree;
use crate::volumes::node_selector::NodeSelector;
use crate::volumes::objects::{self, CLASSES, CSI_NODES, Fields, VOLUMES};

/// The nodes that can reach a volume.
pub struct Reach {
    affinity: NodeSelector,
    migrated: Option<(InTree, Result<NodeSelector, String>)>,
}

impl Reach {
    pub fn of(volume: Object) -> Self {
        let affinity = NodeSelector::from_node_affinity(volume.spec("nodeAffinity"));
        let migrated = InTree::of_volume(volume).map(|plugin| (plugin, plugin.translate(volume, affinity.clone())));
        Self { affinity, migrated }
    }

    pub fn includes(&self, cycle: &Cycle, node: Node) -> Result<bool, String> {
        if let Some((plugin, translated)) = &self.migrated
            && cycle.cluster().objects(CSI_NODES).get("", node.name()).is_some_and(|it| plugin.is_migrated_on(it))
        {
            return translated
                .as_ref()
                .map(|it| it.selects(node))
                .map_err(|why| format!("could not translate pv: {why}"));
        }
        Ok(self.affinity.selects(node))
    }
}

/// The claim's volume, once the controller has finished binding them.
pub fn bound_volume(claim: Object<'_>) -> Option<&str> {
    objects::volume_name(claim).filter(|_| claim.annotation("pv.kubernetes.io/bind-completed").is_some())
}

fn usable<'a>(cycle: &Cycle<'a>, mounted: &Claim) -> Result<Object<'a>, String> {
    let name = mounted.name();
    let claim = objects::claim(cycle.cluster(), cycle.pod(), name).map_err(|why| match mounted.is_ephemeral() {
        true => format!("waiting for ephemeral volume controller to create the persistentvolumeclaim {name:?}"),
        false => why,
    })?;
    if claim.phase() == Some("Lost") {
        let volume = objects::volume_name(claim).unwrap_or_default();
        return Err(format!("persistentvolumeclaim {name:?} bound to non-existent persistentvolume {volume:?}"));
    }
    if claim.is_terminating() {
        return Err(format!("persistentvolumeclaim {name:?} is being deleted"));
    }
    if mounted.is_ephemeral() {
        objects::check_owner(claim, cycle.pod())?;
    }
    Ok(claim)
}

pub struct Claims {
    /// `None` for a volume that does not exist.
    bound: Vec<Option<Reach>>,
    unbound: Vec<Unbound>,
}

impl Claims {
    pub fn of(cycle: &Cycle, stock: &mut Stock) -> Result<Self, Status> {
        let cluster = cycle.cluster();
        let claims: Result<Vec<_>, _> = cycle.pod().claims().iter().map(|mounted| usable(cycle, mounted)).collect();
        let (mut bound, mut delayed) = (Vec::new(), Vec::new());
        for claim in claims.map_err(Status::unresolvable)? {
            if let Some(volume) = bound_volume(claim) {
                bound.push(cluster.objects(VOLUMES).get("", volume).map(Reach::of));
            } else if let Some(class) = cluster.objects(CLASSES).get("", claim.class_name())
                && objects::waits_for_first_consumer(class)
                && objects::volume_name(claim).is_none()
            {
                delayed.push((claim, class));
            } else {
                return Err(Status::unresolvable("pod has unbound immediate PersistentVolumeClaims"));
            }
        }
        Ok(Self { bound, unbound: supply::survey(cycle, &delayed, stock).map_err(Status::error)? })
    }

    pub fn are_bound(&self) -> bool {
        self.unbound.is_empty()
    }

    pub fn unbound(&self) -> impl Iterator<Item = &str> {
        self.unbound.iter().map(Unbound::name)
    }

    /// The set of conflicts on the node. `chosen` gets each claim that an existing volume serves
    /// there, with that volume.
    pub fn conflicts<'c>(&'c self, cycle: &Cycle, node: Node, chosen: &mut Vec<Match<'c>>) -> Result<usize, Status> {
        let conflicts = [self.bound_conflict(cycle, node)?, supply::choose(cycle, &self.unbound, node, chosen).err()];
        Ok(conflicts.into_iter().flatten().fold(0, |set, conflict| set | conflict as usize))
    }

    /// Empty if the node cannot serve the claims.
    pub fn storage_use(&self, cycle: &Cycle, node: Node) -> Vec<StorageUse<'_>> {
        supply::storage_use(cycle, &self.unbound, node).unwrap_or_default()
    }

    fn bound_conflict(&self, cycle: &Cycle, node: Node) -> Result<Option<Conflict>, Status> {
        for reach in &self.bound {
            let Some(reach) = reach else { return Ok(Some(Conflict::VolumeMissing)) };
            if !reach.includes(cycle, node).map_err(Status::error)? {
                return Ok(Some(Conflict::NodeAffinity));
            }
        }
        Ok(None)
    }
}
