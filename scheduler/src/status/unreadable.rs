//! Telling an object's owner that Berth cannot read it.

use berth_objects::ScheduledCondition;

use crate::action::{Action, FailureKind, PodRef};
use crate::framework::Profiles;
use crate::ingest::{Role, Unreadable};

const EVENT_REASON: &str = "Unreadable";

pub(crate) fn report_unreadable(object: Unreadable, profiles: &Profiles) -> Vec<Action> {
    let message = object.to_string();
    match object.role {
        Role::PendingPod { pod, condition: observed } => {
            let condition = ScheduledCondition { reason: "SchedulerError".into(), message: message.clone() };
            let is_ours = profiles.named(&pod.scheduler).is_some();
            if !is_ours || observed.as_ref() == Some(&condition) {
                return Vec::new();
            }
            let failed = Action::Failed { pod: pod.clone(), message, kind: FailureKind::Error };
            let resource_version = object.metadata.resource_version;
            let is_transition = observed.is_none();
            let condition = Some(condition);
            vec![failed, Action::Status { pod, resource_version, condition, is_transition, nominated_node: None }]
        }
        Role::BoundPod { pod, node } => {
            // The event is ours, whoever bound the pod.
            let scheduler = profiles.current().first().map_or("berth", |profile| profile.name()).to_owned();
            let note = format!("{message}; it places no pod on node {node} while this one is there");
            let pod = PodRef { scheduler, ..pod };
            vec![Action::Event { pod, is_warning: true, reason: EVENT_REASON.into(), note }]
        }
        Role::Node => vec![Action::NodeWarning {
            name: object.metadata.name,
            uid: object.metadata.uid,
            reason: EVENT_REASON.into(),
            note: format!("{message}; it places no pod there"),
        }],
        // Each pod that such an object holds up names it in its own message.
        Role::Claim(_) | Role::Other | Role::IdlePod => Vec::new(),
    }
}
