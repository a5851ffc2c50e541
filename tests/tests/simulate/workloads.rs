//! What the virtual controllers do for new and changed workloads.

use berth_tests::objects::{node, workload};

use crate::*;

fn owned_by(owner: &Value) -> Value {
    let [name, uid] = ["name", "uid"].map(|field| &owner["metadata"][field]);
    json!([{"apiVersion": "apps/v1", "kind": owner["kind"], "name": name, "uid": uid, "controller": true}])
}

/// The dump of one node with `cpus`, on which the Deployment `web` runs four pods of one CPU.
fn dump(cpus: u32) -> Vec<Value> {
    let [mut deployment, mut set] = ["Deployment", "ReplicaSet"].map(|kind| {
        let mut object = workload(kind, "web", 1000, json!({"replicas": 4}));
        (object["metadata"]["uid"], object["status"]) = (kind.into(), json!({"replicas": 4, "observedGeneration": 1}));
        object
    });
    deployment["metadata"]["generation"] = 1.into();
    (set["metadata"]["name"], set["metadata"]["ownerReferences"]) = ("web-old".into(), owned_by(&deployment));
    let pods = Vec::from_iter((0..4).map(|number| {
        let mut pod = set["spec"]["template"].clone();
        let name = format!("web-old-{number}");
        (pod["apiVersion"], pod["kind"], pod["spec"]["nodeName"]) = ("v1".into(), "Pod".into(), "n".into());
        pod["metadata"] = json!({
            "name": name, "namespace": "default", "uid": name, "labels": {"app": "web"}, "ownerReferences": owned_by(&set),
        });
        pod
    }));
    [vec![deployment, set, node("n", cpus)], pods].concat()
}

/// Pods placed, pods not placed, and the millicores that are requested in the end.
fn totals(desk: Desk, args: &str) -> [u64; 3] {
    let summary = &desk.json(args)["summary"];
    let cpu = items(&summary["resources"]).iter().find(|resource| resource["name"] == "cpu").unwrap();
    [&summary["placed"], &summary["unplaced"], &cpu["requested"]].map(|figure| figure.as_u64().unwrap())
}

fn after_applying(cpus: u32, millicores: u32, spec: Value) -> [u64; 3] {
    let new = workload("Deployment", "web", millicores, spec);
    totals(Desk::new().with_objects("dump.json", &dump(cpus)).with_objects("new.json", &[new]), "dump.json new.json")
}

#[test]
fn a_cron_job_runs_once_and_a_replication_controller_makes_its_replicas() {
    let nightly = json!({"schedule": "0 0 * * *", "jobTemplate": {"spec": {"parallelism": 2}}});
    let objects = [
        node("n", 4),
        workload("CronJob", "nightly", 1000, nightly),
        workload("ReplicationController", "old", 1000, json!({"replicas": 3})),
    ];
    let placed = Desk::new().with_objects("in.json", &objects).placed("in.json");
    assert_eq!(placed, "nightly-0=n nightly-1=n old-0=n old-1=n old-2=-");
}

#[test]
fn a_live_deployment_makes_only_the_replicas_that_it_lacks() {
    assert_eq!(after_applying(6, 1000, json!({"replicas": 4})), [0, 0, 4000]);
    assert_eq!(after_applying(6, 1000, json!({"replicas": 7})), [2, 1, 6000]);
    assert_eq!(after_applying(6, 1000, json!({"replicas": 1})), [0, 0, 1000]);
    let mut edited = dump(6);
    edited[0]["spec"]["replicas"] = 50.into();
    assert_eq!(totals(Desk::new().with_objects("dump.json", &edited), "dump.json"), [2, 44, 6000]);
}

#[test]
fn a_rollout_replaces_every_pod_unless_it_has_no_room_to_surge() {
    let careful = json!({"replicas": 4, "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}});
    assert_eq!(after_applying(5, 900, careful.clone()), [4, 0, 3600]);
    assert_eq!(after_applying(4, 900, careful), [0, 4, 4000], "no old pod may go before a new one runs");
    assert_eq!(after_applying(4, 900, json!({"replicas": 4})), [4, 0, 3600], "by default, one may");
    assert_eq!(after_applying(4, 2000, json!({"replicas": 4, "strategy": {"type": "Recreate"}})), [2, 2, 4000]);
}
