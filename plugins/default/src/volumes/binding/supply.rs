//! Where a claim that waits for its first consumer can get a volume: an existing one, or a new one.

use std::cmp::Reverse;

use berth_sdk::{Cluster, Cycle, Node, Object, OwnedSelector, Quantity};

use super::assumed;
use super::by_node::ByNode;
use super::conflict::Conflict;
use crate::volumes::node_selector::NodeSelector;
use crate::volumes::objects::{CAPACITIES, CSI_DRIVERS, Fields, SELECTED_NODE, VOLUMES, text};

pub struct Unbound {
    name: String,
    class: String,
    size: Quantity,
    /// Where provisioning has begun.
    selected_node: Option<String>,
    /// Pods on other nodes than the selected may wait for the same volume, as the members of a gang must.
    is_shareable: bool,
    /// A volume set aside for this claim, which rules out the others.
    prebound: Option<(NodeSelector, Volume)>,
    /// The volumes that would do, smallest first.
    available: ByNode<Volume>,
    provisioner: Option<Provisioner>,
}

struct Provisioner {
    allowed: NodeSelector,
    /// The pools with room for the claim, largest first; `None` if the driver does not report capacity.
    pools: Option<ByNode<Pool>>,
}

struct Volume {
    name: String,
    bytes: i64,
}

struct Pool {
    /// `None` if the driver reports only the size of the largest volume that it could make.
    bytes: Option<i64>,
}

/// A claim, and the existing volume that serves it on some node.
pub struct Match<'c> {
    claim: &'c Unbound,
    volume: &'c Volume,
}

impl Match<'_> {
    pub fn claim(&self) -> &str {
        &self.claim.name
    }

    pub fn volume(&self) -> &str {
        &self.volume.name
    }
}

/// What a pod's claims take of one storage class on a node, in bytes.
pub struct StorageUse<'c> {
    class: &'c str,
    pub requested: i64,
    pub capacity: i64,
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
                let selector = OwnedSelector::read(pool.field("nodeTopology")).ok()??;
                let bytes = pool.field("capacity").as_quantity().map(|capacity| capacity.units());
                Some((NodeSelector::from(selector), Pool { bytes }))
            });
            let mut pools = Vec::from_iter(pools);
            pools.sort_by_key(|(_, pool)| Reverse(pool.bytes));
            ByNode::new(pools, 1)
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

fn candidate((capacity, volume): (Quantity, Object)) -> (NodeSelector, Volume) {
    let affinity = NodeSelector::from_node_affinity(volume.spec("nodeAffinity"));
    (affinity, Volume { name: volume.name().into(), bytes: capacity.units() })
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
            class: class.name().into(),
            size,
            selected_node,
            is_shareable: assumed::node_of_shareable(cycle, claim).is_some(),
            prebound: prebound.map(candidate),
            available: ByNode::new(available.into_iter().map(candidate), claims),
            provisioner,
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn existing_volume(&self, node: Node, is_free: impl Fn(&Volume) -> bool) -> Option<&Volume> {
        match &self.prebound {
            Some((affinity, volume)) if is_free(volume) => affinity.selects(node).then_some(volume),
            _ => self.available.first(node, is_free),
        }
    }

    fn check_provisioning(&self, node: Node) -> Result<(), Conflict> {
        let provisioner = self.provisioner.as_ref().filter(|it| it.allowed.selects(node)).ok_or(Conflict::NoVolume)?;
        let has_room = provisioner.pools.as_ref().is_none_or(|pools| pools.first(node, |_| true).is_some());
        if has_room { Ok(()) } else { Err(Conflict::NoSpace) }
    }

    /// The capacity of the pool that a new volume on the node would come from, if that is known.
    fn pool_bytes(&self, node: Node) -> Option<i64> {
        self.provisioner.as_ref()?.pools.as_ref()?.first(node, |_| true)?.bytes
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

/// Serves every claim on the node. `chosen` gets each claim that takes an existing volume.
pub fn choose<'c>(claims: &'c [Unbound], node: Node, chosen: &mut Vec<Match<'c>>) -> Result<(), Conflict> {
    let is_elsewhere = |claim: &Unbound| claim.selected_node.as_ref().is_some_and(|selected| selected != node.name());
    if claims.iter().any(|claim| is_elsewhere(claim) && !claim.is_shareable) {
        return Err(Conflict::NoVolume);
    }
    for claim in claims {
        match claim.existing_volume(node, |volume| chosen.iter().all(|taken| taken.volume.name != volume.name)) {
            Some(volume) => chosen.push(Match { claim, volume }),
            None => claim.check_provisioning(node)?,
        }
    }
    Ok(())
}

/// What the claims would take on the node, by class. New volumes count only if no claim takes an existing volume.
pub fn storage_use<'c>(claims: &'c [Unbound], node: Node) -> Result<Vec<StorageUse<'c>>, Conflict> {
    let mut matches = Vec::new();
    choose(claims, node, &mut matches)?;
    let mut classes = Vec::new();
    for Match { claim, volume } in &matches {
        let class = add_request(&mut classes, claim);
        class.capacity = class.capacity.saturating_add(volume.bytes);
    }
    if matches.is_empty() {
        for claim in claims {
            // Claims of one class share its pool, so the pool counts once.
            if let Some(bytes) = claim.pool_bytes(node) {
                add_request(&mut classes, claim).capacity = bytes;
            }
        }
    }
    Ok(classes)
}

/// Adds the claim's size to the entry of its class, and gives that entry.
fn add_request<'a, 'c>(classes: &'a mut Vec<StorageUse<'c>>, claim: &'c Unbound) -> &'a mut StorageUse<'c> {
    let position = classes.iter().position(|entry| entry.class == claim.class).unwrap_or_else(|| {
        classes.push(StorageUse { class: &claim.class, requested: 0, capacity: 0 });
        classes.len() - 1
    });
    let entry = &mut classes[position];
    entry.requested = entry.requested.saturating_add(claim.size.units());
    entry
}
