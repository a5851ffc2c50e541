use std::process::Command;

use berth_tests::{repository, run};

/// Checks that `package` has no dependency called one of `names`, or one of those and a hyphen.
#[track_caller]
fn assert_builds_without(package: &str, names: &[&str]) {
    let mut command = Command::new(env!("CARGO"));
    command.args("tree --locked --offline -e normal,build --prefix none -p".split(' ')).arg(package);
    let tree = run(command.current_dir(repository("")));
    let families = Vec::from_iter(tree.lines().filter_map(|line| line.split([' ', '-', '_']).next()));
    assert!(families.contains(&"serde"), "{tree}");
    for name in names {
        assert!(!families.contains(name), "{package} depends on {name}:\n{tree}");
    }
}

#[test]
fn the_scheduler_needs_no_runtime_client_engine_or_command_line() {
    assert_builds_without("berth-scheduler", &["tokio", "kube", "wasmer", "wasmi", "clap"]);
}

#[test]
fn the_simulator_needs_no_runtime_or_client() {
    assert_builds_without("berth-simulator", &["tokio", "kube", "hyper", "reqwest", "wasmer", "clap"]);
}

/// The scheduler would bring Prometheus with it.
#[test]
fn the_client_needs_no_scheduler_engine_or_command_line() {
    assert_builds_without("berth-client", &["prometheus", "wasmer", "wasmi", "clap"]);
}
