//! Reloads and expired deadlines under load. `BERTH_SOAK=N` runs it at N times the full size.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use berth_tests::objects::{bound, node, pod};
use berth_tests::{Api, ControlPlane, Shim, Value, config, dist, json, run, wait_until};
use tempfile::TempDir;

use crate::descriptors::Descriptors;
use crate::{labelled_pod, reload, replace, set_config};

/// Each copy of the plugin has a deadline of its own to miss.
const COPIES: usize = 8;
const PODS: usize = 16;

/// A plugin that hangs, through a host call, on every other pod.
const PROTOBUF_GUEST: &str = r#"(module
  (import "k8s.io/scheduler" "get_config" (func $config (param i32 i32) (result i32)))
  (memory (export "memory") 1)
  (global $calls (mut i32) (i32.const 0))
  (func (export "prefilter") (result i32)
    (global.set $calls (i32.add (global.get $calls) (i32.const 1)))
    (loop (drop (call $config (i32.const 0) (i32.const 8))) (br_if 0 (i32.gt_u (global.get $calls) (i32.const 1))))
    (i32.const 0)))"#;

/// The least of each figure over some rounds. Work in progress only adds to them; a leak lifts them.
#[derive(Debug)]
struct Floor {
    kibibytes: usize,
    threads: usize,
    api_connections: usize,
    #[expect(dead_code, reason = "only reported: `assert_descriptors_return` has the exact check")]
    other_descriptors: usize,
    mappings: usize,
    plugin_names: usize,
    snapshot_mebibytes: usize,
}

impl Floor {
    fn sample(shim: &Shim, api: &Api) -> [usize; 7] {
        let path = |name| format!("/proc/{}/{name}", shim.pid());
        // The share of the program's own pages depends on who else runs it.
        let rollup = fs::read_to_string(path("smaps_rollup")).unwrap();
        let own = rollup.lines().filter_map(|line| line.strip_prefix("Pss_Anon:").or(line.strip_prefix("Pss_Shmem:")));
        let descriptors = Descriptors::of(shim, api);
        [
            own.map(|size| size.trim_end_matches("kB").trim().parse::<usize>().unwrap()).sum(),
            fs::read_dir(path("task")).unwrap().count(),
            descriptors.api_connections.len(),
            descriptors.others.len(),
            fs::read_to_string(path("maps")).unwrap().lines().count(),
            new_plugins_in_metrics(shim),
            shim.metric("berth_snapshot_bytes", &["mapped"]) as usize >> 20,
        ]
    }

    fn of(samples: &[[usize; 7]]) -> Self {
        let [kibibytes, threads, api_connections, other_descriptors, mappings, plugin_names, snapshot_mebibytes] =
            std::array::from_fn(|figure| samples.iter().map(|sample| sample[figure]).min().unwrap());
        Self { kibibytes, threads, api_connections, other_descriptors, mappings, plugin_names, snapshot_mebibytes }
    }
}

/// Counts names and not series, because a plugin has more series after a cycle that was timed.
fn new_plugins_in_metrics(shim: &Shim) -> usize {
    let (_, metrics) = shim.get("/metrics");
    let names = metrics.split("plugin=\"new-").skip(1).filter_map(|rest| rest.split('"').next());
    BTreeSet::from_iter(names).len()
}

/// The API server's count, which includes the watches that it has on itself.
fn open_watches(api: &Api) -> usize {
    let (_, metrics) = api.raw("GET", "/metrics", &[], b"").unwrap();
    let metrics = String::from_utf8(metrics).unwrap();
    let series = metrics.lines().filter(|line| line.starts_with("apiserver_longrunning_requests{"));
    series.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

/// A reload that comes after the round's last pod leaves no instance, and so half the mappings.
fn ensure_instances(api: &Api, shim: &Shim) {
    wait_until("each copy to have an instance", || {
        let has_instances = shim.metric("berth_plugin_instances", &["copy-"]) >= COPIES as f64;
        if !has_instances {
            let extra = api.create(&pod("extra", 0));
            api.wait_bound(&extra);
            api.delete(&extra);
        }
        has_instances
    });
}

fn copies() -> Vec<(String, PathBuf)> {
    (0..COPIES).map(|copy| (format!("copy-{copy}"), dist("test-plugins/gatekeeper.wasm"))).collect()
}

fn config_of(plugins: &[(String, PathBuf)], round: usize) -> Value {
    let args = json!({"timeout": "1ms", "onFailure": "ignore", "guestConfig": {"version": round.to_string()}});
    config(&Vec::from_iter(plugins.iter().map(|(name, path)| (name.as_str(), &**path, args.clone()))))
}

/// New settings for the compiled copies, and a module of each ABI with a new name and digest, which
/// starts interpreted while `aot` runs.
fn version(directory: &Path, round: usize) -> Value {
    let gatekeeper = dist("test-plugins/gatekeeper.wasm");
    let mut plugins = copies();
    for (abi, module) in
        [("berth", fs::read(&gatekeeper).unwrap()), ("protobuf", wat::parse_str(PROTOBUF_GUEST).unwrap())]
    {
        // Two files take turns, so that the live config's never changes.
        let path = directory.join(format!("{abi}-{}.wasm", round % 2));
        let custom_section = [&[0, 9, 0][..], &round.to_le_bytes()].concat();
        replace(&path, [module, custom_section].concat());
        plugins.push((format!("new-{abi}-{round}"), path));
    }
    config_of(&plugins, round)
}

/// With its first config again, and the API server restarted, the shim has no more descriptors than it began with.
fn assert_descriptors_return(plane: &ControlPlane, shim: &Shim, first_config: &Value, at_start: &Descriptors) {
    set_config(shim, first_config);
    let at_end = Descriptors::of(shim, &plane.api);
    println!("descriptors at the start: {at_start:?}\nat the end: {at_end:?}");
    wait_until("the descriptors of past reloads to be closed", || {
        Descriptors::of(shim, &plane.api).others.len() <= at_start.others.len()
    });
    // The pool closes a connection when the server does, so one that stays open has been leaked.
    assert!(!at_end.api_connections.is_empty());
    plane.restart_api_server();
    wait_until("the connections to the old API server to be closed", || !at_end.is_any_api_connection_open(shim));
}

#[test]
fn reloads_and_expired_deadlines_lose_no_pod_and_leak_nothing() {
    let scale = std::env::var("BERTH_SOAK").ok().map(|scale| scale.parse::<usize>().unwrap());
    // The slack is for the allocator's use of its pages, which has not settled by the end of a short run.
    let (reloads, deadlines, slack_kibibytes) =
        scale.map_or((24, 1000, 12 << 10), |scale| (200 * scale, 10_000 * scale, 3 << 10));
    let (plane, directory) = (ControlPlane::start(), TempDir::new().unwrap());
    let (api, path) = (&plane.api, directory.path().to_owned());
    api.create_all(&[node("a", 4), node("b", 4)]);
    let mut aot = std::process::Command::new(dist("bin/aot"));
    run(aot.current_dir(&path).args(["compile", "--cache-dir=cache"]).arg(dist("test-plugins/gatekeeper.wasm")));
    // The copies are compiled already, so with this config no pipe to `aot` is open.
    let first_config = config_of(&copies(), 0);
    replace(&path.join("config.json"), first_config.to_string());
    let kubeconfig = format!("--kubeconfig={}", plane.file("kubeconfig").display());
    let mut shim = Shim::spawn(directory, ["run", &kubeconfig, "--config=config.json", "--cache-dir=cache"]);
    shim.wait_ready();
    let descriptors_at_start = Descriptors::of(&shim, api);
    let expired = |shim: &Shim| shim.metric("berth_plugin_failures_total", &["copy-", r#"cause="timeout""#]) as usize;

    let (mut round, mut samples) = (0, Vec::new());
    let mut early_watches = 0;
    while round < reloads || expired(&shim) < deadlines {
        round += 1;
        assert!(round < reloads * 10, "only {} deadlines expired", expired(&shim));
        api.create(&pod(&format!("too-large-{round}"), 9000));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                if round % 4 == 0 {
                    let mut broken = version(&path, round);
                    broken["profiles"][0]["pluginConfig"][COPIES]["args"]["guestConfig"] = json!({"typo": 1});
                    reload(&shim, "refused", || replace(&path.join("config.json"), broken.to_string()));
                }
                set_config(&shim, &version(&path, round));
            });
            // A success between two hangs keeps the plugin from being backed off.
            for number in 0..PODS {
                let name = format!("pod-{round}-{number}");
                api.create(&if number % 2 == 0 { labelled_pod(&name, "spin") } else { pod(&name, 0) });
                std::thread::sleep(Duration::from_millis(30));
            }
        });
        wait_until("every pod that fits to be bound", || bound(api) == PODS);
        api.call("DELETE", "/api/v1/namespaces/default/pods", None);
        ensure_instances(api, &shim);
        samples.push(Floor::sample(&shim, api));
        if round == reloads / 4 {
            early_watches = open_watches(api);
        }
    }

    let quarters = Vec::from_iter(samples.chunks_exact(round / 4).map(Floor::of));
    let report =
        format!("{round} reloads, {} deadlines, {} pods, by quarter: {quarters:#?}", expired(&shim), round * PODS);
    println!("{report}");
    let (warm, last) = (&quarters[1], &quarters[3]);
    assert!(last.kibibytes <= warm.kibibytes + slack_kibibytes, "{report}");
    // A cycle that spans a reload keeps the last version's two stores until the next.
    assert!(last.snapshot_mebibytes <= warm.snapshot_mebibytes + 2, "{report}");
    assert!(last.threads <= warm.threads + 2, "{report}");
    // The pool may grow by a round's bindings and the events that are written at once.
    assert!(last.api_connections <= warm.api_connections + PODS + 8, "{report}");
    assert!(last.mappings <= warm.mappings * 3 / 2, "{report}");
    assert_eq!(last.plugin_names, 2, "{report}");
    assert_eq!(shim.metric("berth_reloads_total", &["refused"]), (round / 4) as f64);
    wait_until("every instance to be returned", || shim.metric("berth_plugin_instances", &["leased"]) == 0.0);
    assert!(early_watches > 0, "the API server does not count its watches");
    wait_until("no more watches to be open than early in the run", || open_watches(api) <= early_watches);
    assert_descriptors_return(&plane, &shim, &first_config, &descriptors_at_start);
    assert!(shim.stop().success());
}
