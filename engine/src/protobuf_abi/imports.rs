//! The functions that a guest may import.

use berth_module::Import;

use crate::fault::Fault;
use crate::wasi;

const API: &str = "k8s.io/api";
const SCHEDULER: &str = "k8s.io/scheduler";
const KLOG: &str = "k8s.io/klog";

#[derive(Clone, Copy)]
pub enum Function {
    Get(Getter),
    Set(Outcome),
    Node,
    NodeImageStates,
    Eventf,
    RejectWaitingPod,
    GetWaitingPod,
    Severity,
    Log,
    Wasi(wasi::Function),
}

/// An input that takes no argument.
#[derive(Clone, Copy)]
pub enum Getter {
    NodeList,
    Config,
    CurrentPod,
    TargetPod,
    CurrentNodeName,
    FilteredNodeList,
    NodeToStatusMap,
    NodeScoreList,
}

/// What an export can give besides its return value.
#[derive(Clone, Copy)]
pub enum Outcome {
    StatusReason,
    NodeNames,
    NominatedNodeName,
    NormalizedScoreList,
    ClusterEvents,
}

impl Outcome {
    pub const COUNT: usize = Self::ClusterEvents as usize + 1;
}

/// A function, and its signature as [`wasi::signature`] reads it.
fn find(module: &str, name: &str) -> Option<(Function, &'static str)> {
    let get = |getter| (Function::Get(getter), "ii:i");
    let set = |outcome| (Function::Set(outcome), "ii:");
    Some(match (module, name) {
        (API, "node") => (Function::Node, "iiii:i"),
        (API, "nodeList") => get(Getter::NodeList),
        (SCHEDULER, "get_config") => get(Getter::Config),
        (SCHEDULER, "currentPod") => get(Getter::CurrentPod),
        (SCHEDULER, "targetPod") => get(Getter::TargetPod),
        (SCHEDULER, "currentNodeName") => get(Getter::CurrentNodeName),
        (SCHEDULER, "filteredNodeList") => get(Getter::FilteredNodeList),
        (SCHEDULER, "nodeToStatusMap") => get(Getter::NodeToStatusMap),
        (SCHEDULER, "nodeScoreList") => get(Getter::NodeScoreList),
        (SCHEDULER, "nodeImageStates") => (Function::NodeImageStates, "iiii:i"),
        (SCHEDULER, "result.status_reason") => set(Outcome::StatusReason),
        (SCHEDULER, "result.node_names") => set(Outcome::NodeNames),
        (SCHEDULER, "result.nominated_node_name") => set(Outcome::NominatedNodeName),
        (SCHEDULER, "result.normalized_score_list") => set(Outcome::NormalizedScoreList),
        (SCHEDULER, "result.cluster_events") => set(Outcome::ClusterEvents),
        (SCHEDULER, "handle.eventrecorder.eventf") => (Function::Eventf, "ii:"),
        (SCHEDULER, "handle.reject_waiting_pod") => (Function::RejectWaitingPod, "iiii:"),
        (SCHEDULER, "handle.get_waiting_pod") => (Function::GetWaitingPod, "iiii:"),
        (KLOG, "severity") => (Function::Severity, ":i"),
        (KLOG, "log") => (Function::Log, "iii:"),
        (KLOG, "logs") => (Function::Log, "iiiii:"),
        ("wasi_snapshot_preview1", _) => {
            wasi::find(name).map(|(function, signature)| (Function::Wasi(function), signature))?
        }
        _ => return None,
    })
}

fn is_from_first_release(import: &Import) -> bool {
    import.module == API
        && (matches!(import.name.as_str(), "nodeName" | "pod" | "podInfo")
            || import.name == "node" && import.signature.params().len() == 2)
}

/// What each import does, in the module's order.
pub fn resolve(imports: &[Import]) -> Result<Vec<Function>, Fault> {
    if imports.iter().any(is_from_first_release) {
        return Err(Fault::Protocol(
            "it was built for kube-scheduler-wasm-extension v0.1.0, whose ABI that project has replaced; \
             rebuild it with the guest SDK of its main branch"
                .into(),
        ));
    }
    imports.iter().map(resolve_one).collect()
}

fn resolve_one(Import { module, name, signature }: &Import) -> Result<Function, Fault> {
    let refuse = |why: &str| Err(Fault::Protocol(format!("it imports {module:?} {name:?}{why}")));
    let Some((function, expected)) = find(module, name) else {
        return refuse(", which kube-scheduler-wasm-extension does not have");
    };
    let expected = wasi::signature(expected);
    if *signature != expected {
        return refuse(&format!(" as {signature}, not as {expected}"));
    }
    Ok(function)
}
