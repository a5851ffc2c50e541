//! What a pod's labels tell the plugin to do. The key is a hook's name, as in `Reserve: reject`.

use std::time::Duration;

use berth_sdk::{Cycle, EventType, Hook, Level, Status};

pub fn follow(cycle: &Cycle, hook: Hook) -> Status {
    let cluster = cycle.cluster();
    match cycle.pod().label(hook.name()).unwrap_or_default() {
        "skip" => return Status::SKIP,
        "reject" => return Status::unschedulable("told to reject"),
        "fail" => return Status::error("told to fail"),
        "wait" => return Status::wait(Duration::from_secs(3)),
        "give-up" => {
            cycle.set_condition_reason("GaveUp");
            return Status::unschedulable("told to give up");
        }
        "misname" => cycle.set_condition_reason("two words"),
        "note" => cycle.leave_note("told", b"noted"),
        "read" => {
            let note = cycle.note("conformance", "told").unwrap_or(b"nothing");
            cycle.log(Level::Info, format!("{hook} reads {}", String::from_utf8_lossy(note)));
        }
        "hoard" => cycle.leave_note("told", &[0; 300_000]),
        "overfill" => cycle.store_set("told", &[0; 70_000]),
        "chatter" => (0..20).for_each(|number| cycle.event(EventType::Normal, "Chatter", number)),
        "limit" => cycle.limit_to_nodes(["n1"]),
        "nominate-nowhere" => cycle.nominate("nowhere", []),
        "clear" => cycle.nominate("n1", cluster.node("n1").unwrap().pods()),
        _ => {}
    }
    Status::SUCCESS
}
