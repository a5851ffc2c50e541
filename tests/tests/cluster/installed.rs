//! The chart's pods as a kubelet runs them, and upgrades.

use std::fs;
use std::process::{Command, Stdio};

use berth_tests::{Value, dist, json, wait_until};
use tempfile::NamedTempFile;

use crate::cluster::Cluster;
use crate::kubectl;
use crate::pods::{BERTH, pod};

const PLUGIN: &str = "node-number";
/// What Berth logs of a plugin that it must compile.
const CACHE_MISS: &str = "not in the cache";

fn with_plugin() -> Value {
    json!({"plugins": [{"name": PLUGIN, "weight": 100}]})
}

/// Checks that Berth places a pod where the plugin wants it: on the node whose name ends in the same digit.
#[track_caller]
fn assert_plugin_places(cluster: &Cluster) {
    for digit in [1, 2] {
        let pod = cluster.api.create(&pod(&format!("app-{digit}"), BERTH, 0));
        assert_eq!(cluster.wait_running(&pod)["spec"]["nodeName"], format!("node-{digit}"));
    }
}

#[test]
fn a_good_upgrade_succeeds_and_the_guard_is_in_effect_afterwards() {
    let mut cluster = Cluster::take();
    let before = cluster.release.containers();
    cluster.release.upgrade(&with_plugin()).unwrap();
    let leader = cluster.release.wait_guarded();
    assert!(!before.iter().any(|container| container == leader.container()), "the pods were not replaced");
    assert_plugin_places(&cluster);
}

#[test]
fn confined_pods_run_a_precompiled_plugin() {
    let cluster = Cluster::take_with(&with_plugin());
    for replica in cluster.release.replicas() {
        let status = replica.exec("cat /proc/1/status").output;
        for line in ["Uid:\t65532\t", "CapBnd:\t0000000000000000\n", "NoNewPrivs:\t1\n", "Seccomp:\t2\n"] {
            assert!(status.contains(line), "{line:?} is not in {status}");
        }
        let mounts = replica.exec("cat /proc/1/mounts").output;
        assert!(mounts.contains(" / overlay ro,"), "{mounts}");

        let metrics = replica.metrics(&cluster.api).unwrap();
        let plugin = metrics.lines().find(|line| line.starts_with("berth_plugin_info")).unwrap();
        assert!(plugin.contains(r#"tier="compiled""#), "{plugin}");
        assert!(!replica.log().contains(CACHE_MISS), "the scheduler compiled the plugin itself");
    }
    assert_plugin_places(&cluster);
}

#[test]
fn explain_and_aot_list_use_the_pods_cache() {
    let cluster = Cluster::take_with(&with_plugin());
    let replica = cluster.release.wait_guarded();
    let artifacts = replica.exec("aot list").output;
    assert!(artifacts.lines().any(|line| line.starts_with(PLUGIN) && line.ends_with(" ok")), "{artifacts}");

    cluster.api.create(&pod("huge", BERTH, 10_000_000));
    let explained = replica.exec("scheduler-shim explain default/huge --config /etc/berth/config/config.yaml");
    assert!(explained.output.contains("Insufficient cpu"), "{}", explained.output);
    assert!(!explained.log.contains(CACHE_MISS), "{}", explained.log);
}

#[test]
fn a_user_who_may_only_read_pods_asks_the_leader_through_the_api_server() {
    let cluster = Cluster::take();
    cluster.release.wait_guarded();
    cluster.api.wait_unschedulable(&cluster.api.create(&pod("huge", BERTH, 10_000_000)), "Insufficient cpu");
    kubectl("create role pod-reader --verb=get,list --resource=pods");
    kubectl("create serviceaccount reader");
    kubectl("create rolebinding reader --role=pod-reader --serviceaccount=default:reader");
    let mut config: Value = serde_json::from_str(&kubectl("config view --flatten --minify --output=json")).unwrap();
    config["users"][0]["user"] = json!({"token": kubectl("create token reader").trim()});
    let kubeconfig = NamedTempFile::new().unwrap();
    fs::write(&kubeconfig, config.to_string()).unwrap();

    wait_until("the waiting job", || {
        let mut ask = Command::new(dist("bin/kubectl-berth"));
        let output = ask.env("KUBECONFIG", kubeconfig.path()).arg("jobs").stderr(Stdio::inherit()).output().unwrap();
        String::from_utf8(output.stdout).unwrap().contains("default/huge")
    });
}

#[test]
fn refused_config_fails_the_upgrade_and_the_old_one_stays_live() {
    let mut cluster = Cluster::take_with(&with_plugin());
    let (config, containers) = (cluster.release.stored_config(), cluster.release.containers());

    // Only Berth knows its plugins' names, and this change alone replaces no pod.
    let mut values = with_plugin();
    let plugins = json!({"filter": {"enabled": [{"name": "NoSuchPlugin"}]}});
    values["config"] = json!({"profiles": [{"schedulerName": BERTH, "plugins": plugins}]});
    let error = cluster.release.upgrade(&values).expect_err("the upgrade must fail");
    assert!(error.contains("pre-upgrade"), "{error}");

    assert_eq!(cluster.release.stored_config(), config);
    assert_eq!(cluster.release.containers(), containers);
    assert_plugin_places(&cluster);
}
