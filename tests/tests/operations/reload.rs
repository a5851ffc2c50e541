//! Changing plugins and config under a running scheduler.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{Api, ControlPlane, Shim, Value, dist, json, wait_until};
use tempfile::TempDir;

use crate::{gatekeeper, gatekeeper_config, labelled_pod, reload, replace, set_config, sha256};

/// Waits for the pod to be bound, and gives the version of the gatekeeper that bound it.
fn version_of(api: &Api, pod: &Value) -> Value {
    api.wait_bound(pod);
    api.get(pod)["metadata"]["annotations"]["gatekeeper/version"].take()
}

/// As a kubelet updates a ConfigMap's volume.
fn swap(volume: &Path, revision: &str, config: &Value, plugin: &[u8]) {
    fs::create_dir(volume.join(revision)).unwrap();
    fs::write(volume.join(revision).join("config.json"), config.to_string()).unwrap();
    fs::write(volume.join(revision).join("plugin.wasm"), plugin).unwrap();
    symlink(revision, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

/// What the last reload logged of plugins, each as `MESSAGE NAME PREVIOUS-DIGEST DIGEST`.
fn last_changes(shim: &Shim) -> Vec<String> {
    const LIVE: &str = "the new config and plugins are live";
    let applied = shim.metric("berth_reloads_total", &["applied"]) as usize;
    wait_until("the reload to be logged", || shim.log().matches(LIVE).count() == applied);
    let log = shim.log();
    let lines = log.rsplit(LIVE).nth(1).unwrap().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let describe = |line: Value| {
        assert_eq!(line["profile"], "berth");
        ["message", "plugin", "previous_sha256", "sha256"].map(|field| line[field].as_str().unwrap_or("-")).join(" ")
    };
    lines.filter(|line| line["message"].as_str().unwrap().ends_with(" a plugin")).map(describe).collect()
}

#[test]
fn changes_take_effect_live_and_bad_ones_are_refused() {
    let (plane, directory) = (ControlPlane::start(), TempDir::new().unwrap());
    let (api, volume, bytes) = (&plane.api, directory.path().to_owned(), fs::read(gatekeeper()).unwrap());
    let config = |guest_config| gatekeeper_config("gatekeeper", Path::new("plugin.wasm"), guest_config);
    api.create_all(&[node("node-1", 4), node("node-2", 4)]);
    swap(&volume, "..1", &config(json!({"version": "1"})), &bytes);
    for file in ["config.json", "plugin.wasm"] {
        symlink(format!("..data/{file}"), volume.join(file)).unwrap();
    }
    let kubeconfig = format!("--kubeconfig={}", plane.file("kubeconfig").display());
    let shim = Shim::spawn(directory, ["run", "--config=config.json", &kubeconfig]);
    let waiting = api.create(&labelled_pod("waiting", "hold"));
    wait_until("the pod to wait", || shim.metric("scheduler_cache_size", &["assumed_pods"]) == 1.0);

    reload(&shim, "applied", || swap(&volume, "..2", &config(json!({"refuse": "closed today"})), &bytes));
    let rejected = api.create(&pod("rejected", 0));
    api.wait_unschedulable(&rejected, "2 closed today");
    set_config(&shim, &config(json!({"version": "3"})));
    let digest = sha256(&bytes);
    assert_eq!(last_changes(&shim), [format!("updating a plugin gatekeeper {digest} {digest}")]);
    assert_eq!(version_of(api, &rejected), "3");
    assert_eq!(version_of(api, &api.create(&labelled_pod("release", "release"))), "3");
    assert_eq!(version_of(api, &waiting), "1");

    let (config_file, plugin_file) = (volume.join("config.json"), volume.join("plugin.wasm"));
    let good = fs::read(&config_file).unwrap();
    let bad: [(&Path, Vec<u8>, &str); 3] = [
        (&config_file, b"profiles: [".into(), "config.json"),
        (&config_file, config(json!({"typo": 1})).to_string().into(), "unknown field `typo`"),
        (&plugin_file, bytes[..bytes.len() / 2].into(), "plugin gatekeeper (plugin.wasm)"),
    ];
    for (index, (file, content, error)) in bad.into_iter().enumerate() {
        reload(&shim, "refused", || {
            replace(file, content);
            if file == plugin_file {
                replace(&config_file, &good);
            }
        });
        wait_until("the cause in the log", || shim.log().contains(error));
        assert_eq!(version_of(api, &api.create(&pod(&format!("kept-{index}"), 0))), "3");
    }
    reload(&shim, "refused", || fs::remove_file(&plugin_file).unwrap());
    assert_eq!(shim.metric("berth_last_reload_successful", &[]), 0.0);
    fs::write(&plugin_file, &bytes).unwrap();
    wait_until("the files to be good again", || shim.metric("berth_last_reload_successful", &[]) == 1.0);

    // Another plugin altogether, written in place under a new name.
    let other = fs::read(dist("plugins/node-number.wasm")).unwrap();
    set_config(&shim, &gatekeeper_config("renamed", Path::new("plugin.wasm"), json!({})));
    let renaming = [format!("removing a plugin gatekeeper {digest} -"), format!("adding a plugin renamed - {digest}")];
    assert_eq!(last_changes(&shim), renaming);
    reload(&shim, "applied", || fs::write(&plugin_file, &other).unwrap());
    assert_eq!(last_changes(&shim), [format!("updating a plugin renamed {digest} {}", sha256(&other))]);
    assert_eq!(shim.metric("berth_plugin_info", &[&sha256(&other)]), 1.0);
    for number in [2, 2, 1, 1] {
        let numbered = api.create(&pod(&format!("web-{}-{number}", api.pods().len()), 0));
        assert_eq!(api.wait_bound(&numbered), format!("node-{number}"));
    }
    assert!(!shim.get("/metrics").1.contains("gatekeeper"));

    let mut other_lease = gatekeeper_config("renamed", Path::new("plugin.wasm"), json!({}));
    other_lease["leaderElection"]["resourceName"] = "other".into();
    set_config(&shim, &other_lease);
    assert!(shim.log().contains("the Lease changes only at a restart"));
}

/// A copy of the shim in a directory of its own, with nothing on its `PATH`.
fn start_apart(plane: &ControlPlane, aot: Option<&str>, config: &Value) -> Shim {
    let directory = TempDir::new_in(dist("")).unwrap();
    let file = |name| directory.path().join(name);
    fs::hard_link(dist("bin/scheduler-shim"), file("scheduler-shim")).unwrap();
    fs::write(file("config.json"), config.to_string()).unwrap();
    if let Some(script) = aot {
        fs::write(file("aot"), script).unwrap();
        fs::set_permissions(file("aot"), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (mut command, kubeconfig) = (Command::new(file("scheduler-shim")), plane.file("kubeconfig"));
    command.env("PATH", "").arg("run").arg("--kubeconfig").arg(kubeconfig);
    let shim = Shim::spawn_as(command, directory, ["--config=config.json", "--cache-dir=cache"]);
    shim.wait_ready();
    shim
}

#[test]
fn a_cold_start_is_interpreted_until_one_compilation_ends() {
    let (plane, plugin) = (ControlPlane::start(), dist("plugins/node-number.wasm"));
    let config = |timeout| berth_tests::config(&[("node-number", &plugin, json!({"timeout": timeout}))]);
    let api = &plane.api;
    api.create_all(&Vec::from_iter((0..10).map(|number| node(&format!("node-{number}"), 4))));
    let mut placed = 0;
    let mut place = || {
        placed += 1;
        let pod = api.create(&pod(&format!("web-{placed}"), 0));
        assert_eq!(api.wait_bound(&pod), format!("node-{}", placed % 10));
        api.delete(&pod);
    };
    let runs = |shim: &Shim, tier| shim.metric("berth_plugin_info", &[tier]) == 1.0;

    let mut alone = start_apart(&plane, None, &config("10s"));
    place();
    assert!(runs(&alone, "interpreted") && alone.log().contains("aot is neither beside this program nor on the PATH"));
    alone.stop();

    // This aot counts its starts, and is held until the test lets it go. With `--background`, other tests would starve it.
    let script = format!(
        "#!/bin/sh\necho >>starts\nwhile [ -e aot ] && [ ! -e go ]; do /bin/sleep 0.1; done\nexec {:?} compile - --cache-dir \"$5\"\n",
        dist("bin/aot")
    );
    let shim = start_apart(&plane, Some(&script), &config("10s"));
    place();
    set_config(&shim, &config("20s"));
    place();
    assert!(runs(&shim, "interpreted"));
    fs::write(shim.directory.path().join("go"), "").unwrap();
    wait_until("the switch", || {
        place();
        runs(&shim, "compiled")
    });
    (0..10).for_each(|_| place());
    assert_eq!(fs::read_to_string(shim.directory.path().join("starts")).unwrap(), "\n");
    assert_eq!(shim.metric("berth_plugin_failures_total", &[]), 0.0);
}
