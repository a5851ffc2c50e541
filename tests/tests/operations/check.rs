//! `check`, with no cluster in reach.

use std::fs;
use std::process::{Command, Output};

use berth_tests::{Value, config, dist, json};
use tempfile::TempDir;

fn shim(words: &str, config: &Value) -> Output {
    let directory = TempDir::new().unwrap();
    fs::write(directory.path().join("config.json"), config.to_string()).unwrap();
    let mut command = Command::new(dist("bin/scheduler-shim"));
    command.current_dir(&directory).env_clear().args(words.split(' '));
    command.args(["--config=config.json", "--cache-dir=cache", "--log=off"]).output().unwrap()
}

/// The complaint, without the program's name.
#[track_caller]
fn refusal(words: &str, config: &Value) -> String {
    let output = shim(words, config);
    let said = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{words}: {said}");
    said.trim_start_matches("scheduler-shim: ").into()
}

fn with_plugin(name: &str, args: Value) -> Value {
    config(&[(name, &dist(&format!("plugins/{name}.wasm")), args)])
}

#[test]
fn check_refuses_what_run_refuses_in_the_same_words() {
    let with_field = |field: &str, value| {
        let mut config = config(&[]);
        config[field] = value;
        config
    };
    for (config, complaint) in [
        (with_field("profile", json!([])), "profile"),
        (with_field("leaderElection", json!({"leaseDuration": "1s"})), "leaseDuration"),
        (with_field("clientConnection", json!({"kubeconfig": "absent.conf"})), "absent.conf"),
        (config(&[("absent", "absent.wasm".as_ref(), json!({}))]), "absent.wasm"),
        (with_plugin("quota", json!({})), "EvictAnyPriority"),
        (with_plugin("topology", json!({"guestConfig": {"strategy": "Best"}})), "Best"),
    ] {
        let said = refusal("check", &config);
        assert!(said.contains(complaint), "{said}");
        assert!(said.ends_with(&refusal("run", &config)), "{said}");
    }
    assert!(refusal("check --plugin=absent.wasm", &config(&[])).contains("absent.wasm"));
}

#[test]
fn check_holds_a_config_to_the_extenders_rules_only_if_asked() {
    let gang = with_plugin("gang", json!({}));
    assert!(shim("check", &gang).status.success());
    assert_eq!(refusal("check --extender", &gang), refusal("extender", &gang));
    assert!(shim("check --extender", &with_plugin("node-number", json!({}))).status.success());
}
