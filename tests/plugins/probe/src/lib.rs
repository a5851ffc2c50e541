//! A plugin with every hook, which does what a script says and logs each call that it gets.
//!
//! The script is `script` in the config, followed by the pod's annotation `probe/NAME`. It is a list
//! of rules, such as `Filter: on n1, unschedulable too hot; Permit: wait 500`. A hook runs its rules
//! in order, and a rule its steps, until a guard fails or a step gives a status.

mod script;

use berth_sdk::{Code, Cycle, Events, Hook, Kind, Level, Node, Nodes, Plugin, Pod, Status, plugin};
use serde::Deserialize;

use crate::script::{CONFIG_MAPS, State, Visit, WIDGETS};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Probe {
    name: String,
    script: String,
}

impl Probe {
    fn ask(&self, cycle: &Cycle, hook: Hook, state: &State, node: &str) -> (Option<Status>, i64) {
        cycle.log(Level::Info, format!("{hook} {node}").trim_end());
        let annotation = cycle.pod().annotations().get(&format!("probe/{}", self.name));
        let mut visit = Visit { cycle, state, node, value: 0 };
        (visit.run(hook, &self.script).or_else(|| visit.run(hook, annotation?)), visit.value)
    }

    fn visit(&self, cycle: &Cycle, hook: Hook, state: &mut State, node: &str) -> Option<Status> {
        state.trail.push(hook);
        self.ask(cycle, hook, state, node).0
    }
}

fn counted_name(pod: Pod) -> Option<String> {
    pod.label("counted").map(|_| pod.name().into())
}

#[plugin]
impl Plugin for Probe {
    type Config = Self;
    type State = State;

    const READS: &'static [Kind<'static>] = &[CONFIG_MAPS, WIDGETS];
    const EVENTS: Events = Events::NODE_LABELS.union(Events::POD_REMOVED);

    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        self.ask(cycle, Hook::PreEnqueue, &State::default(), "").0.unwrap_or(Status::SUCCESS)
    }

    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        let (_, value) = self.ask(cycle, Hook::QueueSort, &State::default(), "");
        [value, -i64::from(cycle.pod().priority()), cycle.queued_at(), 0]
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        state.counted.extend(cycle.cluster().nodes().flat_map(|node| node.pods()).filter_map(counted_name));
        self.visit(cycle, Hook::PreFilter, state, "").unwrap_or(Status::SUCCESS)
    }

    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        self.ask(cycle, Hook::Filter, state, node.name()).0.unwrap_or(Status::SUCCESS)
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.counted.extend(counted_name(pod));
        self.visit(cycle, Hook::AddPod, state, node.name()).unwrap_or(Status::SUCCESS)
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.counted.retain(|name| name != pod.name());
        self.visit(cycle, Hook::RemovePod, state, node.name()).unwrap_or(Status::SUCCESS)
    }

    fn post_filter(&self, cycle: &Cycle, state: &mut State, nodes: Nodes, codes: &[Code]) -> Status {
        let verdicts = Vec::from_iter(nodes.iter().zip(codes).map(|(node, code)| format!("{}={code}", node.name())));
        self.visit(cycle, Hook::PostFilter, state, &verdicts.join(" ")).unwrap_or(Status::unschedulable(""))
    }

    fn pre_score(&self, cycle: &Cycle, state: &mut State, nodes: Nodes) -> Status {
        self.visit(cycle, Hook::PreScore, state, &nodes.len().to_string()).unwrap_or(Status::SUCCESS)
    }

    fn score(&self, cycle: &Cycle, state: &State, node: Node) -> Result<i64, Status> {
        let (status, value) = self.ask(cycle, Hook::Score, state, node.name());
        status.map_or(Ok(value), Err)
    }

    fn reserve(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        self.visit(cycle, Hook::Reserve, state, node).unwrap_or(Status::SUCCESS)
    }

    fn unreserve(&self, cycle: &Cycle, state: &mut State, node: &str) {
        self.visit(cycle, Hook::Unreserve, state, node);
    }

    fn permit(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        self.visit(cycle, Hook::Permit, state, node).unwrap_or(Status::SUCCESS)
    }

    fn pre_bind(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        self.visit(cycle, Hook::PreBind, state, node).unwrap_or(Status::SUCCESS)
    }

    fn bind(&self, cycle: &Cycle, state: &mut State, node: &str) -> Status {
        self.visit(cycle, Hook::Bind, state, node).unwrap_or(Status::SKIP)
    }

    fn post_bind(&self, cycle: &Cycle, state: &mut State, node: &str) {
        self.visit(cycle, Hook::PostBind, state, node);
    }
}
