use std::rc::Rc;

use berth_sdk::{Cycle, Disk, Events, Kind, Node, Plugin, Pod, Reuse, Signature, Status, plugin};

use super::objects::{self, CLAIMS, Fields};

const DISK_CONFLICT: &str = "node(s) had no available disk";
const CLAIM_CONFLICT: &str =
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod";

/// Keeps pods from sharing a disk that allows one writer, or a `ReadWriteOncePod` claim.
#[derive(Default)]
pub struct VolumeRestrictions;

/// The pod's `ReadWriteOncePod` claims, and how many times other pods use them.
#[derive(Clone)]
pub struct Exclusive {
    claims: Rc<[String]>,
    uses: usize,
}

impl Exclusive {
    /// Unlike kube-scheduler, this does not mistake a namesake in another namespace for the claim,
    /// which would have an innocent pod evicted.
    fn uses_by(&self, cycle: &Cycle, other: Pod) -> usize {
        let is_neighbour = other.namespace() == cycle.pod().namespace();
        self.claims.iter().filter(|claim| is_neighbour && mounts(other, claim)).count()
    }
}

fn mounts(pod: Pod, name: &str) -> bool {
    pod.claims().iter().any(|claim| !claim.is_ephemeral() && claim.name() == name)
}

fn is_restricted(disk: &Disk) -> bool {
    matches!(disk.source(), "awsElasticBlockStore" | "gcePersistentDisk" | "iscsi" | "rbd")
}

fn conflict(ours: &Disk, theirs: &Disk) -> bool {
    let may_share = || ours.is_read_only() && theirs.is_read_only() && ours.source() != "awsElasticBlockStore";
    ours.id() == theirs.id() && ours.source() == theirs.source() && !may_share()
}

#[plugin(library)]
impl Plugin for VolumeRestrictions {
    type State = Option<Exclusive>;
    const READS: &'static [Kind<'static>] = &[CLAIMS];
    const EVENTS: Events = Events::NODE_ADDED.union(Events::POD_REMOVED);

    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        let (pod, cluster) = (cycle.pod(), cycle.cluster());
        let (mut claims, mut uses) = (Vec::new(), 0);
        for name in pod.claims().iter().filter(|claim| !claim.is_ephemeral()).map(|claim| claim.name()) {
            match objects::claim(cluster, pod, name) {
                Ok(claim) if claim.access_modes().any(|mode| mode == "ReadWriteOncePod") => {
                    // A pod whose node is gone holds nothing.
                    let holds = |user: &Pod| mounts(*user, name) && user.node().is_some_and(|node| node.is_present());
                    uses += cluster.pods_using_claim(pod.namespace(), name).filter(holds).count();
                    claims.push(name.to_owned());
                }
                Ok(_) => {}
                Err(reason) => return Status::unresolvable(reason),
            }
        }
        if uses == 0 && !pod.disks().iter().any(is_restricted) {
            return Status::SKIP;
        }
        *state = Some(Exclusive { claims: claims.into(), uses });
        Status::SUCCESS
    }

    fn sign(&self, _: &Cycle, _: &mut Self::State, _: &mut Signature) -> Reuse {
        Reuse::ScoreOnly
    }

    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        let is_taken = |ours: &Disk| node.pods().flat_map(|pod| pod.disks()).any(|theirs| conflict(ours, theirs));
        if cycle.pod().disks().iter().any(|disk| is_restricted(disk) && is_taken(disk)) {
            return Status::unschedulable(DISK_CONFLICT);
        }
        match state {
            Some(Exclusive { uses: 0, .. }) => Status::SUCCESS,
            Some(_) => Status::unschedulable(CLAIM_CONFLICT),
            None => Status::error("VolumeRestrictions is enabled at filter but not at preFilter"),
        }
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, _: Node) -> Status {
        if let Some(state) = state {
            state.uses += state.uses_by(cycle, pod);
        }
        Status::SUCCESS
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut Self::State, pod: Pod, _: Node) -> Status {
        if let Some(state) = state {
            state.uses = state.uses.saturating_sub(state.uses_by(cycle, pod));
        }
        Status::SUCCESS
    }
}
