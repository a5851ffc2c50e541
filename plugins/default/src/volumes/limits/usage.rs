//! One node's limits, and how much of them its volumes take.

use berth_sdk::{Cycle, Node, Status};
use rustc_hash::FxHashSet;

use super::attachable::{Attachable, collect};
use super::attachments::Attachment;
use crate::volumes::migration::InTree;
use crate::volumes::objects::{CSI_NODES, Fields, VOLUMES, text};

struct Limit {
    driver: String,
    volumes: usize,
}

/// What shows without looking up a single claim.
pub struct Limits {
    all: Vec<Limit>,
    has_migrated_portworx: bool,
    /// At most so many volumes count. `None` with an ephemeral claim or an inline disk, since a bad one is an error.
    most_attached: Option<usize>,
}

/// What counts against one limit.
struct DriverUsage {
    /// The handles of the volumes that the node's pods use.
    in_use: FxHashSet<String>,
    /// With the volumes that are still attached for earlier pods.
    attached: usize,
}

/// In the order of the node's limits.
pub struct Usage(Vec<DriverUsage>);

impl Limits {
    pub fn of(cycle: &Cycle, node: Node, attachments: &[Attachment]) -> Self {
        let csi_node = cycle.cluster().objects(CSI_NODES).get("", node.name());
        let drivers = csi_node.into_iter().flat_map(|csi_node| csi_node.spec("drivers").items());
        let limits = drivers.filter_map(|driver| {
            let count = driver.get("allocatable").get("count").as_i64()?;
            Some(Limit { driver: text(driver.get("name")).into(), volumes: usize::try_from(count).unwrap_or(0) })
        });
        let most_attached = node.pods().try_fold(attachments.len(), |sum, pod| {
            let is_plain = pod.disks().is_empty() && !pod.claims().iter().any(|claim| claim.is_ephemeral());
            is_plain.then(|| sum + pod.claims().len())
        });
        let has_migrated_portworx = csi_node.is_some_and(|csi_node| InTree::Portworx.is_migrated_on(csi_node));
        Self { all: limits.collect(), has_migrated_portworx, most_attached }
    }

    fn handles<'v>(&self, volumes: &'v [Attachable], limit: &Limit) -> impl Iterator<Item = &'v str> {
        let counted = volumes.iter().filter(|volume| volume.counts_for(&limit.driver, self.has_migrated_portworx));
        counted.map(|volume| &*volume.handle)
    }

    /// Whether the node is too far from every limit to pass one with these volumes, as most nodes are.
    pub fn are_far_for(&self, volumes: &[Attachable]) -> bool {
        let is_far = |limit: &Limit| self.most_attached.is_some_and(|most| most + volumes.len() <= limit.volumes);
        self.all.iter().all(|limit| is_far(limit) || self.handles(volumes, limit).next().is_none())
    }

    pub fn count_usage(&self, cycle: &Cycle, node: Node, attachments: &[Attachment]) -> Result<Usage, Status> {
        let mut volumes = Vec::new();
        node.pods().try_for_each(|pod| collect(cycle, pod, false, &mut volumes))?;
        let handle_of = |attachment: &Attachment| {
            cycle.cluster().objects(VOLUMES).get("", &attachment.volume)?.spec("csi").get("volumeHandle").as_str()
        };
        let usage_of = |limit: &Limit| {
            let in_use = FxHashSet::from_iter(self.handles(&volumes, limit).map(String::from));
            let attached = attachments.iter().filter(|it| it.attacher == limit.driver).filter_map(handle_of);
            let unused = FxHashSet::from_iter(attached.filter(|handle| !in_use.contains(*handle)));
            DriverUsage { attached: in_use.len() + unused.len(), in_use }
        };
        Ok(Usage(self.all.iter().map(usage_of).collect()))
    }

    /// As in kube-scheduler, a volume is new unless a pod here uses it, even if it is attached.
    pub fn allow(&self, volumes: &[Attachable], usage: &Usage) -> bool {
        self.all.iter().zip(&usage.0).all(|(limit, usage)| {
            let new = self.handles(volumes, limit).filter(|handle| !usage.in_use.contains(*handle));
            let new = FxHashSet::from_iter(new).len();
            new == 0 || usage.attached + new <= limit.volumes
        })
    }
}
