//! Where a claim that waits for its first consumer can get a volume: an existing one, or a new one.

use berth_sdk::{Cluster, Cycle, Node, Object, OwnedSelector, Quantity};

use super::assumed;
use super::conflict::Conflict;
use super::shelves::Shortlist;
use super::stock::{Grade, Pool, Stock, Volume};
use crate::volumes::node_selector::NodeSelector;
use crate::volumes::objects::{CSI_DRIVERS, Fields, NO_PROVISIONER, SELECTED_NODE, VOLUMES, text};

pub struct Unbound {
    name: String,
    class: String,
    size: Quantity,
    access_modes: Vec<String>,
    /// Here no selector selects every volume.
    selector: Option<OwnedSelector>,
    /// Where provisioning has begun.
    selected_node: Option<String>,
    /// Pods on other nodes than the selected may wait for the same volume, as the members of a gang must.
    is_shareable: bool,
    /// A volume set aside for this claim, which rules out the others.
    prebound: Option<(NodeSelector, Volume)>,
    /// The smallest volumes that would do.
    available: Shortlist<Volume>,
    provisioner: Option<Provisioner>,
}

struct Provisioner {
    allowed: NodeSelector,
    /// The largest pools with room for the claim; `None` if the driver does not report capacity.
    pools: Option<Shortlist<Pool>>,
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
    fn new(cluster: Cluster, claim: Object, class: Object, stock: &Stock) -> Option<Self> {
        let name = text(class.field("provisioner"));
        if matches!(name, "" | NO_PROVISIONER) {
            return None;
        }
        let driver = cluster.objects(CSI_DRIVERS).get("", name);
        let reports_capacity = driver.is_some_and(|driver| driver.spec("storageCapacity").as_bool() == Some(true));
        let pools = request(claim).filter(|_| reports_capacity).map(|_| stock.pools(class.name()));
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

/// The smallest volume that is set aside for the claim, or that another pod is binding to it.
struct Prebound<'a> {
    volume: Option<Object<'a>>,
    /// Another pod is binding the claim, which will therefore never get a new volume.
    is_being_bound: bool,
}

impl<'a> Prebound<'a> {
    fn find(cycle: &Cycle<'a>, claim: Object, stock: &Stock) -> Self {
        let size = request(claim).unwrap_or_default();
        let suits = |volume: &Object| {
            let is_anothers = !volume.spec("claimRef").is_null() && !is_reserved_for(*volume, claim);
            let is_right = Grade::of(*volume) == Grade::of(claim) && Volume::of(*volume).capacity >= size;
            is_right && !is_anothers && !volume.is_terminating()
        };
        let suitable = |names: Vec<String>| {
            Vec::from_iter(names.iter().filter_map(|name| cycle.cluster().objects(VOLUMES).get("", name)).filter(suits))
        };
        let being_bound = suitable(assumed::volumes_of(cycle, claim));
        let mut reserved = suitable(stock.reserved_for(claim));
        reserved.retain(|volume| assumed::value(cycle, *volume).is_none());
        let volume = being_bound.iter().chain(&reserved).copied().min_by_key(|volume| Volume::of(*volume));
        Self { volume, is_being_bound: !being_bound.is_empty() }
    }
}

impl Unbound {
    /// The pod's other claims can take up to `claims - 1` of the volumes first.
    fn new(cycle: &Cycle, claim: Object, class: Object, claims: usize, stock: &Stock) -> Result<Self, String> {
        let size = request(claim).unwrap_or_default();
        let selector = OwnedSelector::read(claim.spec("selector")).map_err(|_| {
            format!("persistentvolumeclaim {:?}: spec.selector has an invalid requirement", claim.name())
        })?;
        let mut unbound = Self {
            name: claim.name().into(),
            class: class.name().into(),
            size,
            access_modes: claim.access_modes().map(String::from).collect(),
            selector,
            selected_node: assumed::value(cycle, claim).or_else(|| claim.annotation(SELECTED_NODE).map(String::from)),
            is_shareable: assumed::node_of_shareable(cycle, claim).is_some(),
            prebound: None,
            available: Shortlist::default(),
            provisioner: Provisioner::new(cycle.cluster(), claim, class, stock),
        };
        if unbound.selected_node.is_some() {
            return Ok(unbound);
        }

        let Prebound { volume, is_being_bound } = Prebound::find(cycle, claim, stock);
        let affinity_of = |volume: Object| NodeSelector::from_node_affinity(volume.spec("nodeAffinity"));
        unbound.prebound = volume.map(|volume| (affinity_of(volume), Volume::of(volume)));
        unbound.provisioner.take_if(|_| is_being_bound);

        unbound.available = stock.available(&Grade::of(claim), claims);
        Ok(unbound)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn could_take(&self, cycle: &Cycle, volume: &Volume) -> bool {
        let is_selected_by = |selector: &OwnedSelector| {
            let object = cycle.cluster().objects(VOLUMES).get("", &volume.name);
            object.is_some_and(|object| selector.matches_by(|key| object.label(key)))
        };
        volume.capacity >= self.size
            && self.access_modes.iter().all(|mode| volume.access_modes.contains(mode))
            && self.selector.as_ref().is_none_or(is_selected_by)
            && !assumed::has_claim(cycle, &volume.name, volume.revision)
    }

    fn pool_among<'p>(&self, pools: &'p Shortlist<Pool>, node: Node) -> Option<&'p Pool> {
        pools.first(node, |pool| pool.has_room_for(self.size), |_| true)
    }

    fn existing_volume(&self, cycle: &Cycle, node: Node, is_free: impl Fn(&Volume) -> bool) -> Option<&Volume> {
        match &self.prebound {
            Some((affinity, volume)) if is_free(volume) => affinity.selects(node).then_some(volume),
            _ => self.available.first(node, |volume| self.could_take(cycle, volume), is_free),
        }
    }

    fn check_provisioning(&self, node: Node) -> Result<(), Conflict> {
        let provisioner = self.provisioner.as_ref().filter(|it| it.allowed.selects(node)).ok_or(Conflict::NoVolume)?;
        let has_room = provisioner.pools.as_ref().is_none_or(|pools| self.pool_among(pools, node).is_some());
        if has_room { Ok(()) } else { Err(Conflict::NoSpace) }
    }

    /// The capacity of the pool that a new volume on the node would come from, if that is known.
    fn pool_bytes(&self, node: Node) -> Option<i64> {
        self.pool_among(self.provisioner.as_ref()?.pools.as_ref()?, node)?.bytes.0
    }
}

/// Finds the supply for each claim, given with its class, in the order in which they are served:
/// those being provisioned, then the smallest first.
pub fn survey(cycle: &Cycle, claims: &[(Object, Object)], stock: &mut Stock) -> Result<Vec<Unbound>, String> {
    if !claims.is_empty() {
        stock.refresh(cycle.cluster());
    }
    let unbound = claims.iter().map(|(claim, class)| Unbound::new(cycle, *claim, *class, claims.len(), stock));
    let mut unbound = unbound.collect::<Result<Vec<_>, _>>()?;
    unbound.sort_by_key(|claim| claim.selected_node.is_none().then_some(claim.size));
    Ok(unbound)
}

/// Serves every claim on the node. `chosen` gets each claim that takes an existing volume.
pub fn choose<'c>(
    cycle: &Cycle,
    claims: &'c [Unbound],
    node: Node,
    chosen: &mut Vec<Match<'c>>,
) -> Result<(), Conflict> {
    let is_elsewhere = |claim: &Unbound| claim.selected_node.as_ref().is_some_and(|selected| selected != node.name());
    if claims.iter().any(|claim| is_elsewhere(claim) && !claim.is_shareable) {
        return Err(Conflict::NoVolume);
    }
    for claim in claims {
        match claim.existing_volume(cycle, node, |volume| chosen.iter().all(|taken| taken.volume.name != volume.name)) {
            Some(volume) => chosen.push(Match { claim, volume }),
            None => claim.check_provisioning(node)?,
        }
    }
    Ok(())
}

/// What the claims would take on the node, by class. New volumes count only if no claim takes an existing volume.
pub fn storage_use<'c>(cycle: &Cycle, claims: &'c [Unbound], node: Node) -> Result<Vec<StorageUse<'c>>, Conflict> {
    let mut matches = Vec::new();
    choose(cycle, claims, node, &mut matches)?;
    let mut classes = Vec::new();
    for Match { claim, volume } in &matches {
        let class = add_request(&mut classes, claim);
        class.capacity = class.capacity.saturating_add(volume.capacity.units());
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
