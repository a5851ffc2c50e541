//! Moving a namespace over to Berth, and scheduling without Berth.

use berth_tests::{Value, json, wait_until};

use crate::cluster::Cluster;
use crate::pods::{BERTH, KUBE_SCHEDULER, pod};

const TEAM: &str = "team";

fn create_team_namespace(cluster: &Cluster) {
    let metadata = json!({"name": TEAM, "labels": {"berth/scheduler-name": BERTH}});
    cluster.api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    let account = format!("/api/v1/namespaces/{TEAM}/serviceaccounts/default");
    wait_until("the namespace's account", || cluster.api.raw("GET", &account, &[], b"").unwrap().0 == 200);
}

/// Runs a pod that names no scheduler, and checks which scheduler bound it.
#[track_caller]
fn assert_placed_by(cluster: &Cluster, scheduler: &str, namespace: &str, name: &str) {
    let mut pod = pod(name, scheduler, 100);
    pod["metadata"]["namespace"] = namespace.into();
    pod["spec"]["schedulerName"] = Value::Null;
    assert_eq!(cluster.api.create(&pod)["spec"]["schedulerName"], scheduler, "{namespace}/{name}");
    cluster.wait_running(&pod);
    assert_eq!(cluster.api.wait_event(&pod, "Scheduled")["reportingComponent"], scheduler, "{namespace}/{name}");
}

#[test]
fn a_label_moves_a_namespace_to_berth() {
    let cluster = Cluster::take();
    create_team_namespace(&cluster);
    assert_placed_by(&cluster, BERTH, TEAM, "moved");
    assert_placed_by(&cluster, KUBE_SCHEDULER, "default", "not-moved");
}

#[test]
fn kube_scheduler_binds_while_berth_is_frozen_stopped_or_uninstalled() {
    let mut cluster = Cluster::take();
    create_team_namespace(&cluster);
    let assert_binds = |cluster: &Cluster, name: &str| {
        for namespace in ["default", TEAM] {
            assert_placed_by(cluster, KUBE_SCHEDULER, namespace, name);
        }
    };

    let frozen = cluster.release.containers();
    cluster.release.freeze();
    assert_binds(&cluster, "frozen");
    assert_eq!(cluster.release.containers(), frozen, "the pods waited until a kubelet restarted Berth");
    cluster.release.thaw();

    cluster.release.scale_to_zero();
    assert_binds(&cluster, "stopped");

    cluster.release.uninstall();
    assert_binds(&cluster, "uninstalled");
}
