//! Why an attempt did not place its group.

use berth_abi::Cluster;

use super::placer::Obstacle;
use super::planning::{Plan, Shortfall};
use crate::framework::Status;
use crate::holds::SavedRoom;
use crate::pod_group::PodGroup;
use crate::selection::NO_NODES;

pub(crate) enum Setback {
    Error(Status),
    /// Some members are held back, or name another scheduler.
    TooFewMembers {
        ready: usize,
    },
    /// A plugin objects, although there may be room.
    Refused(Obstacle),
    NoRoom {
        shortfall: Option<Shortfall>,
        wait: Wait,
    },
}

/// What a group that has no room holds while it waits.
pub(crate) enum Wait {
    WithNothing,
    AsBefore,
    ForVictims(Box<Plan>),
    Saving(SavedRoom),
}

impl Setback {
    pub(super) fn obstacle(&self) -> Option<&Obstacle> {
        match self {
            Self::Refused(obstacle) => Some(obstacle),
            Self::NoRoom { shortfall, .. } => shortfall.as_ref().map(|shortfall| &shortfall.obstacle),
            Self::Error(_) | Self::TooFewMembers { .. } => None,
        }
    }

    /// The message for every member.
    pub(super) fn describe(&self, group: &PodGroup, cluster: Cluster) -> String {
        let PodGroup { name, needed, .. } = group;
        let (shortfall, wait) = match self {
            Self::Error(status) => return format!("{name}: {}", status.message()),
            Self::Refused(obstacle) => return format!("{name}: {}", obstacle.message),
            Self::TooFewMembers { ready } => {
                return format!("{name} needs {needed} pods placed together, and only {ready} can be tried yet");
            }
            Self::NoRoom { shortfall: None, .. } => return NO_NODES.into(),
            Self::NoRoom { shortfall: Some(shortfall), wait } => (shortfall, wait),
        };
        let Shortfall { domain, placed, obstacle } = shortfall;
        let short = needed.saturating_sub(*placed);
        let closest = if group.domains.len() > 1 { ", which comes closest" } else { "" };
        let member = cluster.pod_at(obstacle.member).name();
        let holding = match wait {
            Wait::ForVictims(plan) => format!(" It has preempted pods in {}.", plan.domain.name),
            Wait::Saving(_) => " It is saving up room.".into(),
            Wait::AsBefore | Wait::WithNothing => String::new(),
        };
        format!(
            "{name} is {short} short: {placed} of the {needed} pods that it needs fit in {}{closest}. For {member}: {}{holding}",
            domain.name, obstacle.message
        )
    }
}
