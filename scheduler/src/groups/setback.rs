//! Why an attempt did not place its group.

use berth_abi::Cluster;

use super::placer::Obstacle;
use super::planning::{Plan, Shortfall};
use super::release;
use super::totals::Scarcity;
use crate::clock::{Millis, time_of};
use crate::framework::Status;
use crate::holds::SavedRoom;
use crate::pod_group::PodGroup;
use crate::preemption::Preemption;
use crate::selection::NO_NODES;

pub(crate) enum Setback {
    Error(Status),
    /// Some members are held back, or name another scheduler.
    TooFewMembers {
        ready: usize,
    },
    /// A plugin objects, although there may be room.
    Refused {
        obstacle: Obstacle,
        wait: Wait,
    },
    /// The members may fit, but those that are yet to be created would not.
    Scarce(Scarcity),
    NoRoom {
        shortfall: Option<Shortfall>,
        wait: Wait,
    },
    /// The group was partly placed for too long.
    Released(Preemption),
}

/// What a group that is not placed holds while it waits.
pub(crate) enum Wait {
    WithNothing,
    AsBefore,
    ForVictims(Box<Plan>),
    Saving(Box<SavedRoom>),
    /// With nothing, until groups may save room again.
    ToSave {
        pause: Millis,
    },
}

impl Wait {
    fn describe(&self) -> String {
        match self {
            Self::ForVictims(plan) => format!(" It has preempted pods in {}.", plan.domain.name),
            Self::Saving(room) => {
                let nodes = room.nodes().count();
                let [since, until] = [room.since(), room.expires_at()].map(time_of);
                let start =
                    room.known_end().map(|end| format!(" By deadlines, its earliest start is {}.", time_of(end)));
                let start = start.unwrap_or_default();
                format!(
                    " It is saving up room on {nodes} node(s), since {since} and until {until} at the latest.{start}"
                )
            }
            Self::ToSave { .. } => " Saved room has stood idle for too long, so none is saved for now.".into(),
            Self::AsBefore | Self::WithNothing => String::new(),
        }
    }
}

impl Setback {
    pub(super) fn refused(obstacle: Obstacle) -> Self {
        Self::Refused { obstacle, wait: Wait::WithNothing }
    }

    pub(super) fn obstacle(&self) -> Option<&Obstacle> {
        match self {
            Self::Refused { obstacle, .. } => Some(obstacle),
            Self::NoRoom { shortfall, .. } => shortfall.as_ref().map(|shortfall| &shortfall.obstacle),
            Self::Error(_) | Self::TooFewMembers { .. } | Self::Scarce(_) | Self::Released(_) => None,
        }
    }

    /// Whether the group waits only for victims or for another scheduler's turn, or has yet to try preemption.
    pub(super) fn may_end_soon(&self) -> bool {
        let (Self::Refused { wait, .. } | Self::NoRoom { wait, .. }) = self else { return false };
        matches!(wait, Wait::AsBefore | Wait::ForVictims(_))
    }

    /// The message for every member.
    pub(super) fn describe(&self, group: &PodGroup, cluster: Cluster) -> String {
        let PodGroup { name, needed, .. } = group;
        let prefix = if name.is_empty() { String::new() } else { format!("{name}: ") };
        match self {
            Self::Error(status) => format!("{prefix}{}", status.message()),
            Self::TooFewMembers { ready } => {
                format!("{name} needs {needed} pods placed together, and only {ready} can be tried yet")
            }
            Self::Refused { obstacle, wait: wait @ Wait::ForVictims(_) } => {
                format!("{prefix}{}.{}", obstacle.message, wait.describe())
            }
            Self::Refused { obstacle, .. } => format!("{prefix}{}", obstacle.message),
            Self::Scarce(Scarcity { resource, is_promised: true }) => {
                format!("{name} needs {resource} that is kept for other groups' further members")
            }
            Self::Scarce(Scarcity { resource, .. }) => {
                format!("{name} needs more {resource} in all than is free or could be taken by preemption")
            }
            Self::NoRoom { shortfall: None, .. } => NO_NODES.into(),
            Self::NoRoom { shortfall: Some(shortfall), wait } => {
                describe_shortfall(shortfall, group, cluster) + &wait.describe()
            }
            Self::Released(_) => release::describe(group),
        }
    }
}

fn describe_shortfall(shortfall: &Shortfall, group: &PodGroup, cluster: Cluster) -> String {
    let PodGroup { name, needed, .. } = group;
    let Shortfall { domain, placed, obstacle } = shortfall;
    let short = needed.saturating_sub(*placed);
    let closest = if group.domains.len() > 1 { ", which comes closest" } else { "" };
    let member = cluster.pod_at(obstacle.member).name();
    format!(
        "{name} is {short} short: {placed} of the {needed} pods that it needs fit in {}{closest}. For {member}: {}",
        domain.name, obstacle.message
    )
}
