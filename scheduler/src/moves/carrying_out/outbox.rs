use std::collections::BTreeMap;

use berth_abi::PodId;
use berth_default_plugins::EMPTYING;

use crate::action::{Action, PodRef};
use crate::events::EventSet;
use crate::framework::Environment;
use crate::plan::Purpose;

/// What the rebalancer needs of the other owners, and of the driver.
#[derive(Default)]
pub(crate) struct Outbox {
    pub actions: Vec<Action>,
    pub events: EventSet,
    /// The nodes on which the guard should defend held room.
    pub defended_nodes: Vec<String>,
    /// The pending pods that are worth an attempt at once.
    pub retries: Vec<PodId>,
}

/// What has become of a move. Each is a label of the metric, and an event.
#[derive(Clone, Copy)]
pub(super) enum News {
    DryRun,
    Started,
    Completed,
    Abandoned,
    Failed,
}

impl Outbox {
    pub(super) fn report(&mut self, news: News, pod: PodRef, note: String, env: &Environment) {
        let (result, reason) = match news {
            News::DryRun => ("dry_run", "WouldMove"),
            News::Started => ("started", "Moving"),
            News::Completed => ("completed", "Moved"),
            News::Abandoned => ("abandoned", "MoveAbandoned"),
            News::Failed => ("failed", "MoveFailed"),
        };
        env.metrics.moves.get_or_create(&[("result", result.into())]).inc();
        let is_warning = matches!(news, News::Failed);
        if is_warning {
            tracing::warn!(pod = pod.to_string(), "{note}");
        } else {
            tracing::info!(pod = pod.to_string(), "{note}");
        }
        self.actions.push(Action::Event { pod, is_warning, reason: reason.into(), note });
    }

    pub(super) fn mark_node(&mut self, name: &str, is_emptying: bool) {
        let annotations = BTreeMap::from([(EMPTYING, is_emptying.then(|| "true".to_owned()))]);
        self.actions.push(Action::EditNode { name: name.into(), annotations });
    }
}

/// The end of a sentence about a move.
pub(super) fn gain_of(purpose: &Purpose) -> String {
    match purpose {
        Purpose::Empty(node) => format!("to empty {node}"),
        Purpose::MakeRoom(_) => "to make room for a pending pod".into(),
    }
}
