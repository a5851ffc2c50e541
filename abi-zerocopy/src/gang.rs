//! The marks by which a pod names its gang. The host files pods by them, and leaves what they mean to plugins.

use std::fmt;

use crate::detail::PodDetail;

/// The way in which a pod names its gang. A pod with several marks has the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum GangMark {
    /// `spec.schedulingGroup` or `spec.workloadRef`.
    SchedulingGroup = 0,
    /// The label `scheduling.x-k8s.io/pod-group`.
    Coscheduling = 1,
    /// The annotation `scheduling.k8s.io/group-name`.
    Volcano = 2,
    /// The label `pod-group.scheduling.sigs.k8s.io`.
    Koordinator = 3,
    /// The annotation `gang.scheduling.koordinator.sh/name` or the label `pod-group.scheduling.sigs.k8s.io/name`.
    KoordinatorInline = 4,
    /// [`GangName::ANNOTATION`], on a pod of a JobSet.
    JobSet = 5,
    /// The same, on a pod of a LeaderWorkerSet. The gang has the name of the group's leader.
    LeaderWorkerSet = 6,
    /// The same, on a pod of a Job.
    Job = 7,
    /// The same, on a pod of a StatefulSet.
    StatefulSet = 8,
    /// The same, on any other pod. The gang has the name of the pod's controller, or else of the pod.
    OtherOwner = 9,
}

/// What tells a gang from all others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GangName<'a> {
    namespace: &'a str,
    name: &'a str,
    mark: GangMark,
}

fn named_group(pod: &PodDetail) -> Option<(GangMark, &str)> {
    let marks = [
        (GangMark::SchedulingGroup, Some(pod.scheduling_group.as_str())),
        (GangMark::Coscheduling, pod.labels.get("scheduling.x-k8s.io/pod-group")),
        (GangMark::Volcano, pod.annotations.get("scheduling.k8s.io/group-name")),
        (GangMark::Koordinator, pod.labels.get("pod-group.scheduling.sigs.k8s.io")),
        (GangMark::KoordinatorInline, pod.annotations.get("gang.scheduling.koordinator.sh/name")),
        (GangMark::KoordinatorInline, pod.labels.get("pod-group.scheduling.sigs.k8s.io/name")),
    ];
    marks.into_iter().find_map(|(mark, name)| Some((mark, name.filter(|name| !name.is_empty())?)))
}

fn owned_group(pod: &PodDetail) -> Option<(GangMark, &str)> {
    pod.annotations.get(GangName::ANNOTATION).filter(|value| *value != "false")?;
    if let Some(job_set) = pod.labels.get("jobset.sigs.k8s.io/jobset-name") {
        return Some((GangMark::JobSet, job_set));
    }
    let Some(owner) = pod.owner.as_ref() else { return Some((GangMark::OtherOwner, &pod.name)) };
    // A group's workers belong to a StatefulSet that is named after their leader.
    Some(match (pod.labels.get("leaderworkerset.sigs.k8s.io/worker-index"), owner.api_version(), owner.kind()) {
        (Some("0"), ..) => (GangMark::LeaderWorkerSet, &pod.name),
        (Some(_), ..) => (GangMark::LeaderWorkerSet, owner.name()),
        (None, "batch/v1", "Job") => (GangMark::Job, owner.name()),
        (None, "apps/v1", "StatefulSet") => (GangMark::StatefulSet, owner.name()),
        (None, ..) => (GangMark::OtherOwner, owner.name()),
    })
}

impl<'a> GangName<'a> {
    /// With any value but `false`, it makes a gang of the pods of one owner.
    pub const ANNOTATION: &'static str = "berth/gang";

    /// The gang of the pods that name this group in this way.
    pub fn new(mark: GangMark, namespace: &'a str, name: &'a str) -> Self {
        Self { namespace, name, mark }
    }

    #[doc(hidden)]
    pub fn of(pod: &'a PodDetail) -> Option<Self> {
        let (mark, name) = named_group(pod).or_else(|| owned_group(pod))?;
        Some(Self::new(mark, &pod.namespace, name))
    }

    /// How its pods name it.
    pub fn mark(self) -> GangMark {
        self.mark
    }

    /// The namespace of its pods.
    pub fn namespace(self) -> &'a str {
        self.namespace
    }

    /// The name of its PodGroup or owner.
    pub fn name(self) -> &'a str {
        self.name
    }

    /// Text that differs for every gang.
    pub fn key(self) -> String {
        match self.mark {
            GangMark::SchedulingGroup => [self.namespace, self.name].join("\0"),
            mark => format!("{}\0{}\0{}", self.namespace, mark as u8, self.name),
        }
    }
}

/// Such as `PodGroup ml/training`.
impl fmt::Display for GangName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.mark {
            GangMark::SchedulingGroup | GangMark::Coscheduling | GangMark::Volcano | GangMark::Koordinator => {
                "PodGroup"
            }
            GangMark::JobSet => "JobSet",
            GangMark::LeaderWorkerSet => "LeaderWorkerSet group",
            GangMark::Job => "Job",
            GangMark::StatefulSet => "StatefulSet",
            GangMark::KoordinatorInline | GangMark::OtherOwner => "Gang",
        };
        write!(f, "{kind} {}/{}", self.namespace, self.name.trim_end_matches('/'))
    }
}
