//! `run --shadow`.

use std::path::Path;

use berth_tests::objects::{pod, set};
use berth_tests::{Shim, wait_for, wait_until};
use tempfile::TempDir;

use crate::*;

const WAVES: usize = 10;
const WAVE: usize = 200;

fn start_shadow(kubeconfig: &Path) -> Shim {
    let args = ["run".as_ref(), "--shadow".as_ref(), "--kubeconfig".as_ref(), kubeconfig];
    let shim = Shim::spawn(TempDir::new().unwrap(), args);
    shim.wait_ready();
    shim
}

fn wait_judged(shadow: &Shim, pods: usize) -> Value {
    wait_for("the shadow to catch up", || {
        let findings: Value = serde_json::from_str(&shadow.get("/shadow").1).unwrap();
        let judged = findings["compared"].as_u64().unwrap() + findings["unjudged"].as_u64().unwrap();
        (judged >= pods as u64).then_some(findings)
    })
}

/// Pods of five sorts, in apps of twenty.
fn mixed_pod(number: usize) -> Value {
    let (mut pod, app) = (
        pod(&format!("pod-{number}"), 100 + 150 * (number % 7) as u32),
        format!("app-{}-{}", number / 100, number % 5),
    );
    (pod["metadata"]["labels"], pod["spec"]["schedulerName"]) = (json!({"app": app}), "default-scheduler".into());
    let spec = &mut pod["spec"];
    match number % 5 {
        0 => spec["containers"][0]["resources"]["requests"]["memory"] = "9Gi".into(),
        1 => spec["topologySpreadConstraints"] = spread_over_zones(&app),
        2 => spec["affinity"]["podAffinity"] = term(&app, ZONE),
        3 => spec["affinity"]["podAntiAffinity"] = term(&app, "kubernetes.io/hostname"),
        _ => spec["nodeSelector"] = json!({ZONE: format!("zone-{}", number % 3)}),
    }
    pod
}

#[test]
fn a_shadow_follows_kube_scheduler_through_churn_finds_no_fault_and_writes_nothing() {
    let audit = TempDir::new().unwrap();
    let [policy, log] = ["policy.json", "log"].map(|name| audit.path().join(name));
    let rules = json!([{"level": "Metadata", "users": [READER]}]);
    fs::write(&policy, json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string()).unwrap();
    let flags = [format!("--audit-policy-file={}", policy.display()), format!("--audit-log-path={}", log.display())];
    let plane = ControlPlane::start_with(&[&flags[0], &flags[1]]);
    let api = &plane.api;
    api.create_all(&nodes(48, 8));
    let kubeconfig = plane.file("scheduler.kubeconfig");
    plane.start_scheduler(&format!("clientConnection: {{kubeconfig: {kubeconfig:?}, qps: 500, burst: 500}}"), &[]);
    // It may write, so that only its own restraint is tested.
    let mut shadow = start_shadow(&reader(&plane, &["*"]));

    let pods = Vec::from_iter((0..WAVES * WAVE).map(mixed_pod));
    let waves = Vec::from_iter(pods.chunks(WAVE));
    for (number, wave) in waves.iter().enumerate() {
        std::thread::scope(|scope| {
            scope.spawn(|| api.create_all(wave));
            if let Some(old) = number.checked_sub(2) {
                api.delete_all(waves[old]);
            }
        });
        wait_until("the wave to be bound", || api.list("/api/v1/pods?fieldSelector=spec.nodeName%3D").is_empty());
    }
    let findings = wait_judged(&shadow, pods.len());
    println!("agreed {}, outscored {}", findings["agreed"], findings["outscored"]);
    let counts = ["compared", "infeasible", "unjudged"].map(|field| &findings[field]);
    assert_eq!(counts, [pods.len(), 0, 0], "{} {}", findings["latestInfeasible"], findings["latestUnjudged"]);
    // kube-scheduler scores every node of so small a cluster, so only a wrong order can make the two differ.
    assert!(findings["outscored"].as_u64().unwrap() < 100, "{}", findings["outscored"]);
    assert_eq!(shadow.metric("berth_shadow_pods_total", &[]), pods.len() as f64);

    assert!(shadow.stop().success());
    let log = fs::read_to_string(log).unwrap();
    let verbs = Vec::from_iter(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["verb"].take()));
    assert!(verbs.contains(&"watch".into()));
    assert!(verbs.iter().all(|verb| ["get", "list", "watch"].contains(&verb.as_str().unwrap())), "{verbs:?}");
}

#[test]
fn a_shadow_reports_bad_bindings_and_takes_a_tie_for_agreement() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&nodes(3, 4));
    let shadow = start_shadow(&reader(&plane, &["list", "watch"]));
    let mut astray = pod("astray", 100);
    astray["spec"]["nodeSelector"] = json!({ZONE: "zone-0"});
    let bindings = [
        (pod("tied", 2000), "node-2"),
        (pod("crowding", 1000), "node-2"),
        (pod("excess", 2000), "node-2"),
        (astray, "node-1"),
    ];
    for (judged, (pod, node)) in bindings.iter().enumerate() {
        api.create(pod);
        let binding = json!({"metadata": pod["metadata"], "target": {"name": node}});
        api.call("POST", &format!("{}/binding", berth_tests::Api::path(pod)), Some(&binding));
        wait_judged(&shadow, judged + 1);
    }
    let findings = wait_judged(&shadow, 4);
    assert_eq!(["compared", "agreed", "outscored", "infeasible"].map(|it| &findings[it]), [4, 1, 1, 2], "{findings}");
    assert_eq!(findings["infeasibleByPlugin"], json!({"NodeAffinity": 1, "NodeResourcesFit": 1}));
    assert_eq!(
        findings["latestInfeasible"][1],
        json!({"pod": "default/excess", "node": "node-2", "plugin": "NodeResourcesFit", "reason": "Insufficient cpu"})
    );
    assert_eq!(findings["latestOutscored"][0]["pod"], "default/crowding");
    assert_eq!(shadow.metric("berth_shadow_pods_total", &[r#"verdict="infeasible""#]), 2.0);
}

/// The other scheduler saw the anchor go between its two decisions, and their bindings were stored the other way round.
#[test]
fn a_shadow_excuses_a_binding_that_was_decided_before_a_deletion() {
    let plane = ControlPlane::start();
    let api = &plane.api;
    api.create_all(&nodes(1, 4));
    let anchor = set(set(pod("anchor", 3000), "metadata.labels.app", "anchor"), "spec.nodeName", "node-0");
    api.create(&anchor);
    let shadow = start_shadow(&reader(&plane, &["list", "watch"]));
    let follower = |name| set(pod(name, 100), "spec.affinity.podAffinity", term("anchor", ZONE));
    let (successor, early, late) = (pod("successor", 3000), follower("early"), follower("late"));
    let bind = |pod: &Value, judged| {
        let binding = json!({"metadata": pod["metadata"], "target": {"name": "node-0"}});
        api.call("POST", &format!("{}/binding", berth_tests::Api::path(pod)), Some(&binding));
        wait_judged(&shadow, judged)
    };
    api.create(&successor);
    api.create(&early);
    api.delete(&anchor);
    bind(&successor, 1);
    let findings = bind(&early, 2);
    assert_eq!(findings["infeasible"], 0, "{findings}");

    // Nothing excuses a pod that came well after the anchor had gone.
    api.create(&late);
    let findings = bind(&late, 3);
    assert_eq!(findings["latestInfeasible"][0]["pod"], "default/late", "{findings}");
}
