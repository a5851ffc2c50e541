//! NodeVolumeLimits.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{Cluster, Cycle, Events, Kind, Node, Object, Plugin, Pod, Reason, Status, plugin};
use rustc_hash::{FxHashMap, FxHashSet};

use super::migration::InTree;
use super::objects::{self, ATTACHMENTS, CLAIMS, CLASSES, CSI_DRIVERS, CSI_NODES, Fields, VOLUMES, text};

/// Keeps a node within the number of volumes that each CSI driver can attach to it, and keeps
/// pods off a node that lacks their driver if the driver asks for that.
#[derive(Default)]
pub struct NodeVolumeLimits {
    attachments: RefCell<Rc<Attachments>>,
}

/// A volume that counts against a driver's limit.
struct Attachable<'a> {
    driver: Cow<'a, str>,
    handle: Cow<'a, str>,
    in_tree: Option<InTree>,
}

impl<'a> Attachable<'a> {
    fn migrated(plugin: InTree, handle: String) -> Self {
        Self { driver: plugin.driver().into(), handle: handle.into(), in_tree: Some(plugin) }
    }

    fn of_claim(cluster: Cluster<'a>, claim: Object<'a>) -> Option<Self> {
        let Some(volume) = objects::volume_name(claim).and_then(|name| cluster.objects(VOLUMES).get("", name)) else {
            let provisioner = text(cluster.objects(CLASSES).get("", claim.class_name())?.field("provisioner"));
            // These two are in-tree as well, but kube-scheduler never counts them.
            if matches!(provisioner, "kubernetes.io/azure-file" | "kubernetes.io/vsphere-volume") {
                return None;
            }
            let in_tree = InTree::of_provisioner(provisioner);
            // The NUL sets this handle apart from the handles of real volumes.
            let handle = format!("\0{}/{}", claim.namespace(), claim.name()).into();
            return Some(Self { driver: in_tree.map_or(provisioner, |it| it.driver()).into(), handle, in_tree });
        };
        let csi = volume.spec("csi");
        if let Some((driver, handle)) = csi.get("driver").as_str().zip(csi.get("volumeHandle").as_str()) {
            return Some(Self { driver: driver.into(), handle: handle.into(), in_tree: None });
        }
        let plugin = InTree::of_volume(volume)?;
        Some(Self::migrated(plugin, plugin.volume_handle(volume).ok()?))
    }

    fn counts_for(&self, driver: &str, csi_node: Object) -> bool {
        // Only Portworx still waits for the node to say that it has migrated.
        self.driver == driver && (self.in_tree != Some(InTree::Portworx) || InTree::Portworx.is_migrated_on(csi_node))
    }

    fn into_owned(self) -> Attachable<'static> {
        let Self { driver, handle, in_tree } = self;
        Attachable { driver: driver.into_owned().into(), handle: handle.into_owned().into(), in_tree }
    }
}

/// Adds a pod's volumes to `found`. Only the pod being placed must have all its claims.
fn collect<'a>(cycle: &Cycle<'a>, pod: Pod, is_new: bool, found: &mut Vec<Attachable<'a>>) -> Result<(), Status> {
    for mounted in pod.claims() {
        let claim = match objects::claim(cycle.cluster(), pod, mounted.name()) {
            Ok(claim) => claim,
            Err(_) if !is_new => continue,
            Err(why) => {
                return Err(Status::unresolvable(format!(
                    "looking up PVC {}/{}: {why}",
                    pod.namespace(),
                    mounted.name()
                )));
            }
        };
        if mounted.is_ephemeral() {
            objects::check_owner(claim, pod).map_err(Status::error)?;
        }
        found.extend(Attachable::of_claim(cycle.cluster(), claim));
    }
    for disk in pod.disks() {
        let Some(plugin) = InTree::of_source(disk.source()) else { continue };
        let unusable =
            |why| Status::error(format!("converting a volume of pod {} from inline to csi: {why}", pod.name()));
        found.push(Attachable::migrated(plugin, plugin.handle(disk.id(), "").map_err(unusable)?));
    }
    Ok(())
}

/// The VolumeAttachments, which outlive their pods until the volume is detached.
#[derive(Default)]
struct Attachments {
    /// How many there are and the newest revision. Revisions only grow, so any change shows here.
    version: (usize, u64),
    /// The attacher and the PersistentVolume's name.
    by_node: FxHashMap<String, Vec<(String, String)>>,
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
    attachments: Rc<Attachments>,
}

impl NodeVolumeLimits {
    fn attachments(&self, cluster: Cluster) -> Rc<Attachments> {
        let all = cluster.objects(ATTACHMENTS);
        let version = all.iter().fold((0, 0), |(count, newest), it| (count + 1, it.revision().max(newest)));
        let mut cached = self.attachments.borrow_mut();
        if cached.version != version {
            let mut by_node = FxHashMap::<String, Vec<_>>::default();
            for attachment in all.iter() {
                let Some(volume) = attachment.spec("source").get("persistentVolumeName").as_str() else { continue };
                let on_node = by_node.entry(text(attachment.spec("nodeName")).into()).or_default();
                on_node.push((text(attachment.spec("attacher")).into(), volume.into()));
            }
            *cached = Rc::new(Attachments { version, by_node });
        }
        cached.clone()
    }

    /// `None` if the pod has nothing that any limit covers.
    fn demand(&self, cycle: &Cycle) -> Result<Option<Rc<Demand>>, Status> {
        let mut volumes = Vec::new();
        collect(cycle, cycle.pod(), true, &mut volumes)?;
        let volumes = Vec::from_iter(volumes.into_iter().map(Attachable::into_owned));
        if volumes.is_empty() {
            return Ok(None);
        }
        let required_drivers = required_drivers(cycle.cluster(), &volumes);
        Ok(Some(Rc::new(Demand { volumes, required_drivers, attachments: self.attachments(cycle.cluster()) })))
    }
}

fn handles<'v>(volumes: &'v [Attachable], driver: &str, csi_node: Object) -> FxHashSet<&'v str> {
    volumes.iter().filter(|volume| volume.counts_for(driver, csi_node)).map(|volume| &*volume.handle).collect()
}

impl Demand {
    fn missing_driver(&self, cluster: Cluster, node: Node) -> Option<&RequiredDriver> {
        let is_installed = |name: &str| {
            let Some(csi_node) = cluster.objects(CSI_NODES).get("", node.name()) else { return false };
            csi_node.spec("drivers").items().any(|driver| text(driver.get("name")) == name)
        };
        self.required_drivers.iter().find(|driver| !is_installed(&driver.name))
    }

    fn fits(&self, cycle: &Cycle, node: Node) -> Result<bool, Status> {
        let cluster = cycle.cluster();
        let Some(csi_node) = cluster.objects(CSI_NODES).get("", node.name()) else { return Ok(true) };
        let limits = csi_node.spec("drivers").items().filter_map(|driver| {
            let limit = driver.get("allocatable").get("count").as_i64()?;
            Some((text(driver.get("name")), usize::try_from(limit).unwrap_or(0)))
        });
        let mut limits = limits.filter(|(driver, _)| self.volumes.iter().any(|it| it.counts_for(driver, csi_node)));
        let Some(lowest) = limits.clone().map(|(_, limit)| limit).min() else { return Ok(true) };

        // Most nodes are far from their limit, which shows without looking up a single claim.
        // Ephemeral claims and inline disks are looked at anyway, since a bad one is an error.
        let attachments = self.attachments.by_node.get(node.name()).map_or(&[][..], Vec::as_slice);
        let plain_claims = node.pods().try_fold(0, |sum, pod| {
            let is_plain = pod.disks().is_empty() && !pod.claims().iter().any(|claim| claim.is_ephemeral());
            is_plain.then(|| sum + pod.claims().len())
        });
        if plain_claims.is_some_and(|claims| claims + attachments.len() + self.volumes.len() <= lowest) {
            return Ok(true);
        }

        let mut in_use = Vec::new();
        node.pods().try_for_each(|pod| collect(cycle, pod, false, &mut in_use))?;
        Ok(limits.all(|(driver, limit)| {
            let mut attached = handles(&in_use, driver, csi_node);
            // As in kube-scheduler, a volume is new unless a pod here uses it, even if it is attached.
            let new = handles(&self.volumes, driver, csi_node).difference(&attached).count();
            attached.extend(attachments.iter().filter(|(attacher, _)| attacher == driver).filter_map(|(_, volume)| {
                cluster.objects(VOLUMES).get("", volume)?.spec("csi").get("volumeHandle").as_str()
            }));
            new == 0 || attached.len() + new <= limit
        }))
    }
}

#[plugin(library)]
impl Plugin for NodeVolumeLimits {
    /// Filter fills this in if a profile turns PreFilter off.
    type State = OnceCell<Result<Option<Rc<Demand>>, Status>>;
    const READS: &'static [Kind<'static>] = &[CLAIMS, VOLUMES, CLASSES, CSI_DRIVERS, CSI_NODES, ATTACHMENTS];
    const EVENTS: Events = Events::NODE_ADDED.union(Events::POD_REMOVED);

    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        // A bad claim is left for Filter to report, so that VolumeBinding's PreFilter speaks first.
        match state.get_or_init(|| self.demand(cycle)) {
            Ok(None) => Status::SKIP,
            _ => Status::SUCCESS,
        }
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
        match demand.fits(cycle, node) {
            Ok(true) => Status::SUCCESS,
            Ok(false) => Status::unschedulable("node(s) exceed max volume count"),
            Err(status) => status,
        }
    }
}
