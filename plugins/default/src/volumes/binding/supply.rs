//! Where a claim that waits for its first consumer can get a volume: an existing one, or a new one.

use berth_sdk::{Cluster, Cycle, Node, Object, OwnedSelector, Quantity};

use super::assumed;
use super::by_node::ByNode;
use super::conflict::Conflict;
use crate::volumes::node_selector::NodeSelector;
use crate::volumes::objects::{CAPACITIES, CSI_DRIVERS, Fields, SELECTED_NODE, VOLUMES, text};

pub struct Unbound {
    name: String,
    size: Quantity,
    /// Where provisioning has begun.
    selected_node: Option<String>,
    /// Pods on other nodes than the selected may wait for the same volume, as the members of a gang must.
    is_shareable: bool,
    /// A volume set aside for this claim, which rules out the others.
    prebound: Option<(NodeSelector, String)>,
    /// The names of the volumes that would do, smallest first.
    available: ByNode<String>,
    provisioner: Option<Provisioner>,
}

struct Provisioner {
    allowed: NodeSelector,
    /// The pools with room for the claim; `None` if the driver does not report capacity.
    pools: Option<ByNode<()>>,
}

fn request(claim: Object) -> Option<Quantity> {
    claim.spec("resources").get("requests").get("storage").as_quantity()
}

impl Provisioner {
    fn new(cluster: Cluster, claim: Object, class: Object) -> Option<Self> {
        let name = text(class.field("provisioner"));
        if matches!(name, "" | "kubernetes.io/no-provisioner") {
            return None;
        }
        let driver = cluster.objects(CSI_DRIVERS).get("", name);
        let reports_capacity = driver.is_some_and(|driver| driver.spec("storageCapacity").as_bool() == Some(true));
        let pools = request(claim).filter(|_| reports_capacity).map(|size| {
            let pools = cluster.objects(CAPACITIES).iter().filter_map(|pool| {
                if text(pool.field("storageClassName")) != class.name() {
                    return None;
                }
                let room = ["maximumVolumeSize", "capacity"].into_iter().find_map(|it| pool.field(it).as_quantity())?;
                if room.units() < size.units() {
                    return None;
                }
                OwnedSelector::read(pool.field("nodeTopology")).ok()?
            });
            ByNode::new(pools.map(|selector| (selector.into(), ())), 1)
        });
        Some(Self { allowed: NodeSelector::from_topologies(class.field("allowedTopologies")), pools })
    }
}

/// Whether the volume's `claimRef` names the claim.
pub fn is_reserved_for(volume: Object, claim: Object) -> bool {
    let reference = |field| text(volume.spec("claimRef").get(field));
    reference("name") == claim.name()
        && reference("namespace") == claim.namespace()
        && ["", text(claim.metadata("uid"))].contains(&reference("uid"))
}

/// What any volume must satisfy, even one set aside for the claim.
fn suits(volume: Object, claim: Object) -> bool {
    let agree = |field, default| {
        volume.spec(field).as_str().unwrap_or(default) == claim.spec(field).as_str().unwrap_or(default)
    };
    volume.class_name() == claim.class_name()
        && agree("volumeMode", "Filesystem")
        && agree("volumeAttributesClassName", "")
        && !volume.is_terminating()
}

fn candidate(volume: Object) -> (NodeSelector, String) {
    (NodeSelector::from_node_affinity(volume.spec("nodeAffinity")), volume.name().into())
}

impl Unbound {
    /// The pod's other claims can take up to `claims - 1` of the volumes first.
    fn new(cycle: &Cycle, claim: Object, class: Object, claims: usize) -> Result<Self, String> {
        let (size, id) = (request(claim).unwrap_or_default(), assumed::claim_id(claim));
        let selected_node = assumed::value(cycle, claim).or_else(|| claim.annotation(SELECTED_NODE).map(String::from));
        let selector = OwnedSelector::read(claim.spec("selector")).map_err(|_| {
            format!("persistentvolumeclaim {:?}: spec.selector has an invalid requirement", claim.name())
        })?;
        // Here no selector selects every volume.
        let selector = selector.unwrap_or_default();
        let mut provisioner = Provisioner::new(cycle.cluster(), claim, class);
        let (mut prebound, mut available) = (Vec::new(), Vec::new());
        for volume in cycle.cluster().objects(VOLUMES).iter().take_while(|_| selected_node.is_none()) {
            let is_reserved = !volume.spec("claimRef").is_null();
            if (is_reserved && !is_reserved_for(volume, claim)) || !suits(volume, claim) {
                continue;
            }
            let capacity = volume.spec("capacity").get("storage").as_quantity().unwrap_or_default();
            if capacity < size {
                continue;
            }
            match assumed::value(cycle, volume) {
                Some(owner) if owner == id => {
                    // Another pod is binding the claim to this volume, so the claim will never get a new volume.
                    provisioner = None;
                    prebound.push((capacity, volume));
                }
                Some(_) => {}
                None if is_reserved => prebound.push((capacity, volume)),
                // Only a manifest on disk has no phase.
                None if volume.phase().is_none_or(|phase| phase == "Available")
                    && selector.matches_by(|key| volume.label(key))
                    && claim.access_modes().all(|wanted| volume.access_modes().any(|mode| mode == wanted)) =>
                {
                    available.push((capacity, volume));
                }
                None => {}
            }
        }
        available.sort_by_cached_key(|(capacity, volume)| (*capacity, volume.name()));
        let prebound = prebound.into_iter().min_by_key(|(capacity, volume)| (*capacity, volume.name()));
        Ok(Self {
            name: claim.name().into(),
            size,
            selected_node,
            is_shareable: assumed::node_of_shareable(cycle, claim).is_some(),
            prebound: prebound.map(|(_, volume)| candidate(volume)),
            available: ByNode::new(available.into_iter().map(|(_, volume)| candidate(volume)), claims),
            provisioner,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn existing_volume(&self, node: Node, is_free: impl Fn(&String) -> bool) -> Option<&String> {
        match &self.prebound {
            Some((affinity, volume)) if is_free(volume) => affinity.selects(node).then_some(volume),
            _ => self.available.first(node, is_free),
        }
    }

    fn check_provisioning(&self, node: Node) -> Result<(), Conflict> {
        let provisioner = self.provisioner.as_ref().filter(|it| it.allowed.selects(node)).ok_or(Conflict::NoVolume)?;
        let has_room = provisioner.pools.as_ref().is_none_or(|pools| pools.first(node, |()| true).is_some());
        if has_room { Ok(()) } else { Err(Conflict::NoSpace) }
    }
}

/// Finds the supply for each claim, given with its class, in the order in which they are served:
/// those being provisioned, then the smallest first.
pub fn survey(cycle: &Cycle, claims: &[(Object, Object)]) -> Result<Vec<Unbound>, String> {
    let unbound = claims.iter().map(|(claim, class)| Unbound::new(cycle, *claim, *class, claims.len()));
    let mut unbound = unbound.collect::<Result<Vec<_>, _>>()?;
    unbound.sort_by_key(|claim| claim.selected_node.is_none().then_some(claim.size));
    Ok(unbound)
}

/// Serves every claim on the node. `chosen` gets each claim that takes an existing volume, with the volume's name.
pub fn choose<'c>(claims: &'c [Unbound], node: Node, chosen: &mut Vec<(&'c str, &'c str)>) -> Result<(), Conflict> {
    let is_elsewhere = |claim: &Unbound| claim.selected_node.as_ref().is_some_and(|selected| selected != node.name());
    if claims.iter().any(|claim| is_elsewhere(claim) && !claim.is_shareable) {
        return Err(Conflict::NoVolume);
    }
    for claim in claims {
        match claim.existing_volume(node, |volume| chosen.iter().all(|(_, taken)| taken != volume)) {
            Some(volume) => chosen.push((&claim.name, volume)),
            None => claim.check_provisioning(node)?,
        }
    }
    Ok(())
}
