//! Berth preempts three of kube-scheduler's pods, which stop at different times and are replaced at once.
//! The test plays their ReplicaSet and their kubelet.

use std::collections::VecDeque;
use std::thread::sleep;
use std::time::{Duration, Instant};

use berth_tests::{Value, wait_for, wait_until};

use crate::site::{Site, ranked, with_grace};

const REPLICAS: usize = 3;
const BETWEEN_STOPS: Duration = Duration::from_secs(1);
/// How long the ending must last without a new victim. It covers the preemptor's first backoffs.
const CALM: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Bound,
    /// The preemptor says that another scheduler took its room.
    LostTheRoom,
    EvictionLoop,
}

#[derive(Debug)]
pub struct Outcome {
    pub victims: usize,
    pub ending: Ending,
}

struct ReplicaSet<'a> {
    site: &'a Site<'a>,
    live: Vec<Value>,
    stopping: VecDeque<Value>,
    created: usize,
}

impl ReplicaSet<'_> {
    fn replace_evicted(&mut self) {
        self.stopping.extend(self.live.extract_if(.., |pod| self.site.is_evicted(pod)));
        while self.live.len() < REPLICAS {
            let pod = with_grace(60, self.site.stock(&format!("replica-{}", self.created), 1));
            self.live.push(self.site.api.create(&pod));
            self.created += 1;
        }
    }

    fn victims(&self) -> usize {
        self.created - REPLICAS
    }
}

fn ending_of(preemptor: &Value) -> Option<Ending> {
    if preemptor["spec"]["nodeName"].is_string() {
        return Some(Ending::Bound);
    }
    let conditions = preemptor["status"]["conditions"].to_string();
    conditions.contains("another scheduler took the room").then_some(Ending::LostTheRoom)
}

/// `midway` is called when the victims are evicted, and before the first stops.
pub fn run(site: &Site, midway: &mut dyn FnMut()) -> Outcome {
    site.add_node(REPLICAS as u32);
    let mut replicas = ReplicaSet { site, live: Vec::new(), stopping: VecDeque::new(), created: 0 };
    replicas.replace_evicted();
    for pod in &replicas.live {
        site.api.wait_bound(pod);
    }
    let preemptor = site.api.create(&ranked("high", site.ours("preemptor", REPLICAS as u32)));
    wait_until("the evictions", || {
        replicas.replace_evicted();
        replicas.victims() >= REPLICAS
    });
    midway();

    let mut last_stop = Instant::now();
    let ending = wait_for("the preemption to end", || {
        replicas.replace_evicted();
        if replicas.victims() > 2 * REPLICAS {
            return Some(Ending::EvictionLoop);
        }
        if let Some(pod) = replicas.stopping.pop_front() {
            sleep(BETWEEN_STOPS);
            site.finish_stopping(&pod);
            last_stop = Instant::now();
        }
        let ending = ending_of(&site.api.get(&preemptor))?;
        (ending == Ending::Bound || last_stop.elapsed() > CALM).then_some(ending)
    });
    Outcome { victims: replicas.victims(), ending }
}
