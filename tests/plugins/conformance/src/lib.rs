//! Uses every hook, and logs what it reads. `tests/go-plugins/conformance` must do the same, line for line.
//!
//! A pod's `role` label says what happens to the pod, and its other labels can make a hook misbehave.

mod describe;
mod script;

use std::time::Duration;

use berth_sdk::{
    Code, Cycle, Device, DeviceRequest, Domain, EventType, Group, Hook, Kind, Level, Node, Nodes, Plugin, Pod, Reuse,
    Share, Signature, Status, Victim, normalize, plugin,
};

use crate::describe::{CONFIG_MAPS, list};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Conformance {
    closed: String,
}

#[derive(Clone, Default)]
pub struct State {
    noisy_pods: i64,
}

fn role<'a>(pod: Pod<'a>) -> &'a str {
    pod.label("role").unwrap_or_default()
}

fn zone<'a>(node: Node<'a>) -> &'a str {
    node.label("zone").unwrap_or_default()
}

fn say(cycle: &Cycle, text: impl std::fmt::Display) -> Status {
    cycle.log(Level::Info, text);
    Status::SUCCESS
}

/// Logs the call, and then does what the pod's labels say.
fn answer(cycle: &Cycle, hook: Hook, details: impl std::fmt::Display) -> Status {
    cycle.log(Level::Info, format!("{hook} {details}").trim_end());
    script::follow(cycle, hook)
}

#[plugin]
impl Plugin for Conformance {
    type Config = Self;
    type State = State;
    const READS: &'static [Kind<'static>] = &[CONFIG_MAPS, Kind::NODE];

    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        if role(cycle.pod()) == "gated" { Status::unresolvable("gated") } else { answer(cycle, Hook::PreEnqueue, "") }
    }

    fn sort_key(&self, cycle: &Cycle) -> [i64; 4] {
        let _ = say(cycle, "QueueSort");
        [-i64::from(cycle.pod().priority()), -cycle.pod().requests().cpu_millis, 0, 0]
    }

    fn queue_share(&self, cycle: &Cycle) -> Option<Share> {
        (role(cycle.pod()) == "patient").then(|| Share::new("patient", 1))
    }

    fn move_cost(&self, cycle: &Cycle) -> Result<u32, Status> {
        match role(cycle.pod()) {
            "rooted" => Err(Status::unresolvable("it is rooted")),
            "dear" => Ok(5),
            _ => Ok(0),
        }
    }

    fn form_group<'a>(&self, cycle: &Cycle<'a>) -> Result<Option<Group<'a>>, Status> {
        if role(cycle.pod()) != "member" {
            return Ok(None);
        }
        let cluster = cycle.cluster();
        let members = Vec::from_iter(cluster.same_label_pods_with("role", "member").flat_map(|same| same.pods()));
        let domain = Domain::new("zone a", cluster.nodes().filter(|node| zone(*node) == "a"));
        let _ = say(cycle, format!("FormGroup {}", members.len()));
        Ok(Some(Group::new("members", members).within(Vec::from_iter(domain))))
    }

    fn pre_filter(&self, cycle: &Cycle, state: &mut State) -> Status {
        match role(cycle.pod()) {
            "panics" => panic!("the plugin is out of its depth"),
            "described" => describe::everything(cycle).into_iter().for_each(|line| cycle.log(Level::Info, line)),
            "limited" => cycle.limit_to_nodes(["n1"]),
            _ => {}
        }
        let noisy = cycle.cluster().same_label_pods_with("role", "noisy");
        state.noisy_pods = noisy.flat_map(|same| same.placements()).map(|(_, count)| i64::from(count)).sum();
        cycle.leave_note("greeting", b"hello");
        answer(cycle, Hook::PreFilter, list(cycle.pods_to_place().iter().map(Pod::name)))
    }

    fn sign(&self, cycle: &Cycle, _: &mut State, signature: &mut Signature) -> Reuse {
        signature.add(role(cycle.pod()));
        match role(cycle.pod()) {
            "replica" => Reuse::ScorePerGroup,
            "per-node" => Reuse::PerNode,
            "per-group" => Reuse::PerGroup,
            "score-only" => Reuse::ScoreOnly,
            _ => Reuse::Never,
        }
    }

    fn node_group(&self, cycle: &Cycle, _: &State, node: Node) -> i32 {
        let _ = say(cycle, format!("NodeGroup {}", node.name()));
        node.allocatable().cpu_millis as i32
    }

    fn filter(&self, cycle: &Cycle, state: &State, node: Node) -> Status {
        if zone(node) == self.closed {
            Status::unresolvable("closed")
        } else if role(cycle.pod()) == "quiet" && state.noisy_pods > 0 {
            Status::unschedulable("too noisy")
        } else if cycle.pod().label("Filter").is_some() {
            answer(cycle, Hook::Filter, node.name())
        } else {
            Status::SUCCESS
        }
    }

    fn add_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.noisy_pods += i64::from(role(pod) == "noisy");
        say(cycle, format!("AddPod {} {} {}", pod.name(), node.name(), state.noisy_pods))
    }

    fn remove_pod(&self, cycle: &Cycle, state: &mut State, pod: Pod, node: Node) -> Status {
        state.noisy_pods -= i64::from(role(pod) == "noisy");
        say(cycle, format!("RemovePod {} {} {}", pod.name(), node.name(), state.noisy_pods))
    }

    fn choose_victims<'a>(&self, cycle: &Cycle<'a>, _: &mut State, node: Node<'a>, victims: &mut Vec<Victim<'a>>) {
        let _ = say(cycle, format!("ChooseVictims {} {}", node.name(), list(victims.iter().map(|it| it.pod().name()))));
        victims.retain(|victim| victim.pod().label("protected").is_none());
    }

    fn post_filter(&self, cycle: &Cycle, state: &mut State, nodes: Nodes, codes: &[Code]) -> Status {
        let verdicts = nodes.iter().zip(codes).map(|(node, code)| format!("{}={}", node.name(), *code as u32));
        let status = answer(cycle, Hook::PostFilter, format!("{} {}", list(verdicts), state.noisy_pods));
        if cycle.pod().label("PostFilter").is_some() { status } else { Status::unschedulable("no room made") }
    }

    fn pre_score(&self, cycle: &Cycle, _: &mut State, nodes: Nodes) -> Status {
        let sizes = nodes.iter().zip(nodes.group_sizes()).map(|(node, size)| format!("{}={size}", node.name()));
        answer(cycle, Hook::PreScore, list(sizes))
    }

    fn score(&self, _: &Cycle, _: &State, node: Node) -> Result<i64, Status> {
        Ok(node.allocatable().cpu_millis)
    }

    fn normalize_score(&self, cycle: &Cycle, _: &State, _: Nodes, scores: &mut [i64]) -> Status {
        if cycle.pod().label("Score") != Some("raw") {
            normalize(scores, false);
        }
        say(cycle, format!("NormalizeScore {}", list(scores.iter())))
    }

    fn choose_devices(
        &self,
        cycle: &Cycle,
        _: &mut State,
        _: Node,
        request: DeviceRequest,
        devices: &mut Vec<&Device>,
    ) {
        devices.sort_by_key(|device| std::cmp::Reverse(device.name().to_owned()));
        let _ = say(cycle, format!("ChooseDevices {}", describe::choice(request, devices[0])));
    }

    fn reserve(&self, cycle: &Cycle, _: &mut State, node: &str) -> Status {
        let last = String::from_utf8_lossy(cycle.store().get("last").unwrap_or(b"nobody"));
        cycle.store_set("last", cycle.pod().name().as_bytes());
        answer(cycle, Hook::Reserve, format!("{node} after {last}"))
    }

    fn unreserve(&self, cycle: &Cycle, _: &mut State, node: &str) {
        let _ = say(cycle, format!("Unreserve {node}"));
    }

    fn permit(&self, cycle: &Cycle, _: &mut State, node: &str) -> Status {
        match role(cycle.pod()) {
            "waits" => return Status::wait(Duration::from_secs(7)),
            "allows" => cycle.cluster().waiting_pods().for_each(|pod| cycle.allow(pod)),
            _ => {}
        }
        answer(cycle, Hook::Permit, node)
    }

    fn pre_bind(&self, cycle: &Cycle, _: &mut State, node: &str) -> Status {
        let note = String::from_utf8_lossy(cycle.note("conformance", "greeting").unwrap_or_default());
        answer(cycle, Hook::PreBind, format!("{node} {note}"))
    }

    fn bind(&self, cycle: &Cycle, _: &mut State, node: &str) -> Status {
        answer(cycle, Hook::Bind, node)
    }

    fn post_bind(&self, cycle: &Cycle, _: &mut State, node: &str) {
        let _ = say(cycle, format!("PostBind {node}"));
        cycle.event(EventType::Normal, "Conformed", "all is well");
    }
}
