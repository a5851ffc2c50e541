//! Keeps every pod out of the queue while an older one waits. The benchmark labels each pod with `turn`, which a
//! gang's members share, and counts the turns from 0.

use berth_sdk::{Cycle, Events, Plugin, PodState, Status, plugin};

#[derive(Default)]
struct FirstCome;

#[plugin]
impl Plugin for FirstCome {
    const EVENTS: Events = Events::POD_PLACED.union(Events::POD_REMOVED);

    fn pre_enqueue(&self, cycle: &Cycle) -> Status {
        let pod = cycle.pod();
        let turn = pod.label("turn").and_then(|turn| turn.parse::<u32>().ok());
        let Some(previous) = turn.and_then(|turn| turn.checked_sub(1)) else { return Status::SUCCESS };
        let mut older =
            cycle.cluster().same_label_pods_with("turn", &previous.to_string()).flat_map(|pods| pods.pods());
        if older.any(|pod| pod.state() == PodState::Pending) {
            Status::unresolvable("an older pod waits")
        } else {
            Status::SUCCESS
        }
    }
}
