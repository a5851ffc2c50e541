//! Where a gang's terms are written. Each error is the rest of a sentence that starts with the gang's name.

mod coscheduling;
mod native;
mod owners;
mod volcano;

use berth_sdk::{Cluster, GangMark, GangName, Kind, Pod, Value};

pub use self::coscheduling::{COSCHEDULING, KOORDINATOR};
pub use self::native::NATIVE;
pub use self::owners::{JOB_SETS, JOBS, LEADER_WORKER_SETS, STATEFUL_SETS, check_unmarked};
pub use self::volcano::{PRIORITY_CLASSES, VOLCANO, choose_by_task, read as read_volcano};
use crate::pod_group::PodGroup;

fn document<'a>(kind: Kind, gang: GangName, cluster: Cluster<'a>) -> Result<Value<'a>, String> {
    let object = cluster.objects(kind).get(gang.namespace(), gang.name());
    Ok(object.ok_or_else(|| format!("not found in {}", kind.api_version()))?.document())
}

/// The terms of the gang that `member` belongs to.
pub fn find<'a>(gang: GangName<'a>, member: Pod<'a>, cluster: Cluster<'a>) -> Result<PodGroup<'a>, String> {
    let named = |kind| document(kind, gang, cluster);
    match gang.mark() {
        GangMark::SchedulingGroup => native::find(gang, cluster),
        GangMark::Coscheduling => coscheduling::read(named(COSCHEDULING)?, member),
        GangMark::Koordinator => coscheduling::read(named(KOORDINATOR)?, member),
        GangMark::KoordinatorInline => coscheduling::read_inline(member),
        GangMark::Volcano => volcano::read_for(named(VOLCANO)?, member, cluster),
        mark => {
            owners::check_annotations(member)?;
            match mark {
                GangMark::Job => owners::read_job(named(JOBS)?),
                GangMark::JobSet => owners::read_job_set(named(JOB_SETS)?, gang, cluster),
                GangMark::StatefulSet => owners::read_stateful_set(named(STATEFUL_SETS)?),
                GangMark::LeaderWorkerSet => owners::read_leader_worker_set(member, cluster),
                _ => Err(owners::NO_SIZE.into()),
            }
        }
    }
}
