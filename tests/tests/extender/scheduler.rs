//! With a real kube-scheduler.

use std::fs;
use std::process::Command;

use berth_tests::objects::priority_class;
use berth_tests::{Api, ControlPlane, Shim, certificates, json, wait_until};
use tempfile::TempDir;

use crate::{gate, gatekeeper, labelled_node, start_scheduler, stock_pod};

fn filter_calls(shim: &Shim) -> f64 {
    shim.metric("berth_extender_request_duration_seconds_count", &[r#"verb="filter""#])
}

fn scores_steer_pods(api: &Api, pool: &str) {
    let name = |number| format!("{pool}-{number}");
    for (number, score) in ["0", "10", "100", "20"].into_iter().enumerate() {
        api.create(&labelled_node(&name(number), json!({"pool": pool, "score": score})));
    }
    // kube-scheduler hears of nodes and pods on separate watches, so first make sure that it knows all four.
    api.create(&labelled_node(&name(4), json!({"last": pool})));
    api.wait_bound(&api.create(&stock_pod(&name(4), 0, json!({"last": pool}))));
    for number in 0..4 {
        assert_eq!(api.wait_bound(&api.create(&stock_pod(&name(number), 100, json!({"pool": pool})))), name(2));
    }
}

fn rejections_are_shown_and_woken_without_a_loop(plane: &ControlPlane, shim: &Shim, pool: &str) {
    let api = &plane.api;
    let cases =
        [("fixed", "rack is busy", "2 rack is busy"), ("percent", "rack is 90% full", "2 rack is 90 percent full")];
    for (case, reason, shown) in cases.into_iter().chain([("changing", "refusal number #", "refusal number")]) {
        let name = format!("{pool}-{case}");
        let gate = api.create(&gate(&name, reason));
        // The extender's own watch must have the gate before a pod can meet it.
        api.create_all(&["a", "b"].map(|it| labelled_node(&format!("{name}-{it}"), json!({"gate": name}))));
        crate::direct::wait_rejected(shim, &format!("{name}-a"));
        crate::direct::wait_rejected(shim, &format!("{name}-b"));

        let (before, pod) = (filter_calls(shim), api.create(&stock_pod(&name, 100, json!({"gate": name}))));
        api.wait_unschedulable(&pod, shown);
        wait_until("an event with the reason", || {
            api.events(&pod).iter().any(|it| it["message"].to_string().contains(shown))
        });
        // A loop makes dozens of calls a second, and would never let this end.
        let mut last = 0.0;
        wait_until("the calls to stop", || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            std::mem::replace(&mut last, filter_calls(shim)) == last
        });
        assert!(last - before <= 8.0, "{} calls for {name}", last - before);
        api.wait_unschedulable(&pod, shown);

        // Or it might retry the pod of its own accord, before the extender asks it to.
        plane.with_scheduler_paused(|| {
            api.delete(&gate);
            wait_until("a request to retry", || api.get(&pod)["metadata"]["annotations"]["berth/retry"].is_string());
        });
        assert!(api.wait_bound(&pod).starts_with(&name));
    }
}

fn preemption_follows_the_plugin(api: &Api, shim: &Shim, pool: &str) {
    let name = |suffix: &str| format!("{pool}-{suffix}");
    api.create(&gate(&name("gate"), "rack is busy"));
    // The plugin accepts `solo` only once its victim is gone.
    let [shut_victim, solo_victim] = [("shut", "gate"), ("solo", "solo")].map(|(node, label)| {
        api.create(&labelled_node(&name(node), json!({"full": pool, label: name("gate")})));
        let mut victim = stock_pod(&name(node), 4000, json!({}));
        victim["spec"]["nodeName"] = name(node).into();
        // kube-scheduler alone would evict the less important one, on the shut node.
        victim["spec"]["priorityClassName"] = if node == "solo" { "medium".into() } else { json!(null) };
        let victim = api.create(&victim);
        crate::direct::wait_rejected(shim, &name(node));
        victim
    });
    let urgent = |suffix| {
        let mut pod = stock_pod(&name(suffix), 4000, json!({"full": pool}));
        pod["spec"]["priorityClassName"] = "high".into();
        api.create(&pod)
    };
    let exists = |pod: &berth_tests::Value| api.pods().iter().any(|it| it["metadata"]["uid"] == pod["metadata"]["uid"]);

    assert_eq!(api.wait_bound(&urgent("first")), name("solo"));
    assert_eq!((exists(&shut_victim), exists(&solo_victim)), (true, false));

    let vetoes = || shim.metric("berth_extender_request_duration_seconds_count", &[r#"verb="preempt""#]);
    let (before, second) = (vetoes(), urgent("second"));
    api.wait_unschedulable(&second, "Insufficient cpu");
    wait_until("a preempt call", || vetoes() > before);
    assert!(exists(&shut_victim));

    api.delete(&second);
}

#[test]
fn plugins_steer_reject_wake_and_veto_with_and_without_a_node_cache() {
    let plane = ControlPlane::start();
    let (api, shim) = (&plane.api, Shim::start("extender", &plane.file("kubeconfig"), &gatekeeper()));
    api.create_all(&[priority_class("medium", 10), priority_class("high", 1000)]);
    for (pool, setting) in [("names", "nodeCacheCapable: true"), ("whole", "nodeCacheCapable: false")] {
        start_scheduler(&plane, &shim, &[], |config| {
            assert!(config.contains("nodeCacheCapable: true"));
            config.replace("nodeCacheCapable: true", setting)
        });
        scores_steer_pods(api, pool);
        rejections_are_shown_and_woken_without_a_loop(&plane, &shim, pool);
        preemption_follows_the_plugin(api, &shim, pool);
    }
}

#[test]
fn over_tls_only_a_client_with_a_certificate_is_answered() {
    let (plane, directory, stranger) = (ControlPlane::start(), TempDir::new().unwrap(), TempDir::new().unwrap());
    certificates(directory.path());
    certificates(stranger.path());
    fs::write(directory.path().join("config.json"), gatekeeper().to_string()).unwrap();
    let flags = ["--tls-cert=server.crt", "--tls-key=server.key", "--client-ca=ca.crt"];
    let kubeconfig = format!("--kubeconfig={}", plane.file("kubeconfig").display());
    let shim = Shim::spawn(directory, ["extender", "--config=config.json", &kubeconfig].iter().chain(&flags));
    let status = |path: &str, client: Option<&TempDir>| {
        let mut curl = Command::new("curl");
        curl.current_dir(&shim.directory)
            .args("-s -d {} --noproxy * --cacert ca.crt -o reply -w %{http_code}".split(' '));
        if let Some(client) = client {
            curl.arg("--cert").arg(client.path().join("client.crt")).arg("--key").arg(client.path().join("client.key"));
        }
        String::from_utf8(curl.arg(format!("https://{}{path}", shim.address)).output().unwrap().stdout).unwrap()
    };
    wait_until("a probe without a certificate to pass", || status("/readyz", None) == "200");
    assert_eq!(status("/filter", None), "401");
    assert_eq!(status("/filter", Some(&stranger)), "000");
    assert_eq!(status("/filter", Some(&shim.directory)), "400");

    // A certificate without its key is refused; a whole new set takes over.
    fs::copy(stranger.path().join("server.crt"), shim.directory.path().join("server.crt")).unwrap();
    assert_eq!(status("/filter", Some(&shim.directory)), "400");
    assert!(shim.log().contains("the new certificates are refused"));
    certificates(shim.directory.path());
    assert_eq!(status("/filter", Some(&shim.directory)), "400");

    let files = shim.directory.path().to_str().unwrap();
    start_scheduler(&plane, &shim, &flags, |config| config.replace("/etc/kubernetes/berth", files));
    scores_steer_pods(&plane.api, "tls");
}
