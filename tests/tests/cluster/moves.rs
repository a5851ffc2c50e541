//! Moving a pod that serves clients.

use berth_tests::objects::{set, workload};
use berth_tests::{Value, json, wait_for, wait_until};

use crate::cluster::Cluster;
use crate::kubectl;
use crate::pods::{BERTH, KUBE_SCHEDULER, NODES, name, pod, pod_for};

fn rebalancing() -> Value {
    let plugin = json!({"name": "Rebalancing"});
    let args = json!({"makeRoom": true, "settleSeconds": 0, "intervalSeconds": 1});
    let plugins = json!({"multiPoint": {"enabled": [plugin]}});
    let profile = json!({"schedulerName": BERTH, "plugins": plugins, "pluginConfig": [set(plugin, "args", args)]});
    json!({"config": {"profiles": [profile]}})
}

/// One replica, which answers with its name. It is slow to start, and serves until its Service has let go of it.
fn server() -> Value {
    let script =
        "trap 'sleep 3; exit 0' TERM; sleep 3; mkdir /www; hostname >/www/index.html; httpd -f -p 8080 -h /www & wait";
    let mut spec = pod("web", BERTH, 300)["spec"].take();
    spec["containers"][0]["command"][2] = script.into();
    spec["containers"][0]["readinessProbe"] = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1});
    set(workload("Deployment", "web", 0, json!({"replicas": 1})), "spec.template.spec", spec)
}

/// Logs each answer, or `gap`.
fn client(address: &str) -> Value {
    let script = format!(
        "trap 'exit 0' TERM; while true; do timeout 5 wget -qO- http://{address} || echo gap; sleep 0.05; done"
    );
    let mut client = pod("client", KUBE_SCHEDULER, 0);
    client["spec"]["containers"][0]["command"][2] = script.into();
    client
}

#[test]
fn a_lone_replica_is_moved_while_its_service_keeps_answering() {
    let cluster = Cluster::take_with(&rebalancing());
    cluster.leave_free(&NODES, 500);
    let service = cluster.api.create(&json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "namespace": "default"},
        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]},
    }));
    cluster.api.create(&server());
    let old = cluster.wait_settled("app%3Dweb", 1).remove(0);
    cluster.wait_running(&cluster.api.create(&client(service["spec"]["clusterIP"].as_str().unwrap())));
    wait_until("the first answer", || kubectl("logs client").contains(name(&old)));

    let home = old["spec"]["nodeName"].as_str().unwrap();
    cluster.wait_running(&cluster.api.create(&pod_for(home, "large", BERTH, 400)));
    let new = cluster.wait_settled("app%3Dweb", 1).remove(0);
    assert_ne!(new["spec"]["nodeName"], home);

    let log = wait_for("the replacement's answers", || {
        Some(kubectl("logs client")).filter(|log| log.matches(name(&new)).count() > 100)
    });
    let answers = Vec::from_iter(log.lines().skip_while(|line| *line != name(&old)));
    assert!(answers.iter().all(|answer| [name(&old), name(&new)].contains(answer)), "{answers:?}");
    cluster.api.delete(&service);
}
