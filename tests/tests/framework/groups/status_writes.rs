//! What the status of quotas costs the API server.

use std::thread::sleep;
use std::time::Duration;

use berth_tests::objects::{node, pod, queue};
use berth_tests::{Shim, json, wait_until};

use super::objects::*;
use crate::support::*;

fn writes_of(berth: &Shim) -> f64 {
    ["POST", "PATCH", "DELETE"].iter().map(|method| berth.metric("rest_client_requests_total", &[method])).sum()
}

/// `BERTH_QUEUES=1000` runs it at a large cluster's size.
#[test]
fn status_adds_at_most_a_fifth_to_the_writes_and_nothing_while_nothing_changes() {
    let count: usize = std::env::var("BERTH_QUEUES").map_or(200, |count| count.parse().unwrap());
    let plane = plane_with_crds();
    let api = &plane.api;
    api.wait_served("/apis/scheduling.volcano.sh/v1beta1/queues");
    api.create(&node("small", 1));
    let queues = Vec::from_iter((0..count).map(|number| queue(&format!("q{number}"), json!({"deserved": {"cpu": 1}}))));
    api.create_all(&queues);
    let waiting = |number| {
        let marks = json!({"scheduling.volcano.sh/queue-name": format!("q{}", number % count)});
        set(pod(&format!("p{number}"), 2000), "metadata.annotations", marks)
    };
    api.create_all(&Vec::from_iter((0..5 * count).map(waiting)));

    let config = set(quota_config(), "leaderElection.leaderElect", false);
    let berth = start(&plane, &config);
    wait_until("every queue's status", || {
        api.list("/apis/scheduling.volcano.sh/v1beta1/queues").iter().all(|queue| queue["status"]["pendingPods"] == 5)
    });
    let mut writes = 0.0;
    wait_until("the writes to end", || {
        sleep(Duration::from_secs(3));
        std::mem::replace(&mut writes, writes_of(&berth)) == writes
    });
    let of_status = berth.metric("berth_status_writes_total", &[]);
    println!("{of_status} of {writes} writes are of status");
    assert!(of_status >= count as f64 && of_status * 5.0 <= writes - of_status, "{of_status} of {writes}");
    assert_eq!(berth.metric("scheduler_schedule_attempts_total", &[]), 5.0 * count as f64);

    drop(berth);
    let successor = start(&plane, &config);
    wait_metric(&successor, "berth_quota_pending_pods", "Queue", 5 * count as u32);
    sleep(Duration::from_secs(3));
    assert_eq!(successor.metric("berth_status_writes_total", &[]), 0.0);
}
