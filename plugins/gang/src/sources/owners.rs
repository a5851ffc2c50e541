//! The gangs that one annotation makes of an owner's pods.

use berth_sdk::{Cluster, GangName, Kind, Pod, Value};

use crate::pod_group::{PodGroup, check_count, created_at, read_count, unsupported};

pub const JOBS: Kind = Kind::new("batch/v1", "Job", "jobs");
pub const STATEFUL_SETS: Kind = Kind::new("apps/v1", "StatefulSet", "statefulsets");
pub const JOB_SETS: Kind = Kind::new("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets");
pub const LEADER_WORKER_SETS: Kind = Kind::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets");

pub const NO_SIZE: &str = "has no size: the annotation berth/gang works for the pods of a Job, JobSet, \
    LeaderWorkerSet or StatefulSet. Use a PodGroup for others";

/// With these, the other pods are created only once the leader has a node.
const EXCLUSIVE_TOPOLOGY: [&str; 3] = [
    "alpha.jobset.sigs.k8s.io/exclusive-topology",
    "leaderworkerset.sigs.k8s.io/exclusive-topology",
    "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology",
];
const GROUP_SIZE: &str = "leaderworkerset.sigs.k8s.io/size";

pub fn check_annotations(member: Pod) -> Result<(), String> {
    let annotations = member.annotations();
    if let Some(value) = annotations.get(GangName::ANNOTATION).filter(|value| *value != "true") {
        return Err(format!(r#"has a pod whose annotation berth/gang is {value:?}; write "true" or "false""#));
    }
    let exclusive = EXCLUSIVE_TOPOLOGY.into_iter().find(|key| annotations.get(key).is_some());
    exclusive.map_or(Ok(()), |key| Err(unsupported(&format!("the annotation {key}"))))
}

/// For a pod that has no gang. One whose mark is in the wrong place would start without the others. An error is a sentence.
pub fn check_unmarked(pod: Pod, cluster: Cluster) -> Result<(), String> {
    let is_marked = |kind: Kind| {
        let owner = pod.owner().filter(|owner| owner.kind() == kind.kind());
        let owner = owner.and_then(|owner| cluster.objects(kind).get(pod.namespace(), owner.name()));
        owner.is_some_and(|it| {
            it.document().path("metadata.annotations").get(GangName::ANNOTATION).as_str() == Some("true")
        })
    };
    let place = if pod.label(GangName::ANNOTATION) == Some("true") {
        "a label"
    } else if is_marked(JOBS) || is_marked(STATEFUL_SETS) {
        "an annotation of the pod's owner"
    } else {
        return Ok(());
    };
    if pod.annotations().get(GangName::ANNOTATION).is_some() {
        return Ok(());
    }
    Err(format!("berth/gang is {place}; put it under the annotations of the pod template"))
}

fn of_size(min_members: usize, owner: Value) -> PodGroup<'static> {
    let was_edited = owner.path("metadata.generation").as_i64() > Some(1);
    let has_lost_members = owner.path("status.failed").as_i64() > Some(0);
    let may_have_grown = was_edited && !has_lost_members;
    PodGroup { min_members, created_at: created_at(owner), may_have_grown, ..PodGroup::default() }
}

/// How many pods a Job with this spec starts with.
fn job_size(spec: Value) -> Result<usize, String> {
    let parallelism = spec.get("parallelism").as_i64().unwrap_or(1);
    let completions = spec.get("completions").as_i64().unwrap_or(parallelism);
    check_count(Some(parallelism.min(completions)), "spec.parallelism")
}

/// The indexes that have failed for good get no further pod. They are written as `1,3-5`.
fn failed_indexes(job: Value) -> usize {
    let length_of = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<usize>().ok()?.checked_sub(first.parse().ok()?)?.checked_add(1)
    };
    let ranges = job.path("status.failedIndexes").as_str().unwrap_or_default().split(',');
    ranges.filter_map(length_of).fold(0, usize::saturating_add)
}

pub fn read_job(job: Value) -> Result<PodGroup<'static>, String> {
    Ok(of_size(job_size(job.get("spec"))?.saturating_sub(failed_indexes(job)), job))
}

pub fn read_stateful_set(set: Value) -> Result<PodGroup<'static>, String> {
    let replicas = read_count(set.path("spec.replicas"), "spec.replicas")?;
    if replicas > 1 && set.path("spec.podManagementPolicy").as_str() != Some("Parallel") {
        return Err(
            "starts its pods one by one, and so cannot be a gang; set spec.podManagementPolicy: Parallel".into()
        );
    }
    Ok(of_size(replicas, set))
}

/// The gang is the pods of every replicated job that has the annotation. One that waits for others joins when it starts.
pub fn read_job_set(set: Value, gang: GangName, cluster: Cluster) -> Result<PodGroup<'static>, String> {
    let is_in_order = set.path("spec.startupPolicy.startupPolicyOrder").as_str() == Some("InOrder");
    let mut size = 0;
    let mut succeeded = 0;
    for replicated in set.path("spec.replicatedJobs").items() {
        let spec = replicated.path("template.spec");
        let name = replicated.get("name").as_str().unwrap_or_default();
        let job =
            |index: usize| cluster.objects(JOBS).get(gang.namespace(), &format!("{}-{name}-{index}", gang.name()));
        let is_member = spec.path("template.metadata.annotations").get(GangName::ANNOTATION).as_str() == Some("true");
        let waits = (is_in_order || replicated.get("dependsOn").items().len() > 0) && job(0).is_none();
        if !is_member || waits {
            continue;
        }
        let size_of_each = job_size(spec)?;
        let replicas = read_count(replicated.get("replicas"), "a replicated job's replicas")?;
        size += replicas * size_of_each;
        check_count(size.try_into().ok(), "the sum of its jobs' parallelism")?;
        for job in (0..replicas).filter_map(job).map(|job| job.document()) {
            let ended = job.path("status.succeeded").as_i64().and_then(|count| usize::try_from(count).ok());
            succeeded += ended.unwrap_or(0).saturating_add(failed_indexes(job)).min(size_of_each);
        }
    }
    Ok(PodGroup { succeeded: Some(succeeded), may_have_grown: false, ..of_size(size, set) })
}

pub fn read_leader_worker_set(member: Pod, cluster: Cluster) -> Result<PodGroup<'static>, String> {
    let size = check_count(member.annotations().get(GROUP_SIZE).and_then(|text| text.parse().ok()), GROUP_SIZE)?;
    let name = member.label("leaderworkerset.sigs.k8s.io/name").unwrap_or_default();
    let set = cluster.objects(LEADER_WORKER_SETS).get(member.namespace(), name);
    let policy = set.and_then(|set| set.document().path("spec.startupPolicy").as_str());
    // Under this policy the workers are created only once their leader is Ready.
    let leads = policy == Some("LeaderReady") && !member.state().is_placed() && is_leader(member);
    Ok(PodGroup { min_members: if leads { 1 } else { size }, ..PodGroup::default() })
}

fn is_leader(member: Pod) -> bool {
    member.label("leaderworkerset.sigs.k8s.io/worker-index") == Some("0")
}
