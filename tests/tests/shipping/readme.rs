//! The README's commands, run from its own text.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::symlink;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, repository, run};
use tempfile::TempDir;

/// What a user would do next: see that Berth binds a pod, and that its guard is in effect.
const LAST_STEPS: &str = "kubectl wait pod/waiting --for=jsonpath={.spec.nodeName}=ours --timeout=180s
timeout 180 sh -c 'until curl -s 127.0.0.1:10280/metrics | grep -x \"berth_guard_in_effect 1\"; do sleep 0.2; done'";

fn blocks<'a>(readme: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = readme.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Leaves a port in TIME_WAIT: for a minute, only a server that asks for it by number gets it.
fn reserve_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let _client = TcpStream::connect(address).unwrap();
    drop(listener.accept().unwrap());
    address.port()
}

/// One script, in which each port is a free one.
fn script(readme: &str) -> String {
    let lines = blocks(readme, "sh").into_iter().flat_map(str::lines).filter(|line| !line.starts_with("make "));
    let mut script = Vec::from_iter(lines.chain([LAST_STEPS])).join("\n");
    for port in [":10270", ":10272", ":10280"] {
        script = script.replace(port, &format!(":{}", reserve_port()));
    }
    format!("trap 'kill $(jobs -p)' EXIT\n{script}")
}

#[test]
fn every_command_in_the_readme_runs_as_pasted() {
    let (plane, home) = (ControlPlane::start(), TempDir::new().unwrap());
    let (mut ours, mut waiting) = (node("ours", 1), pod("waiting", 100));
    (ours["metadata"]["labels"]["team"], waiting["metadata"]["labels"]["team"]) = ("web".into(), "web".into());
    plane.api.create_all(&[ours, node("roomier", 64), waiting]);
    fs::create_dir(home.path().join(".kube")).unwrap();
    fs::copy(plane.file("kubeconfig"), home.path().join(".kube/config")).unwrap();
    for folder in ["dist", "examples"] {
        symlink(repository(folder), home.path().join(folder)).unwrap();
    }

    let readme = fs::read_to_string(repository("README.md")).unwrap();
    let mut bash = Command::new("bash");
    bash.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path()).current_dir(&home);
    let output = run(bash.args(["-euc", &script(&readme)]));
    let answers =
        ["rules: node(s) belonged to another team", "Pods: 28 placed, 0 not", "Fit: 10 more", "\"compared\": 0"];
    for text in blocks(&readme, "text").into_iter().chain(answers) {
        assert!(output.contains(text), "{text:?} is not in {output}");
    }
    assert!(fs::read_to_string(home.path().join("report.html")).unwrap().contains(r#""nodesFreed":["c1","c2"]"#));
    let policy = fs::read_to_string(repository("examples/policy.yaml")).unwrap();
    assert!(policy.contains(blocks(&readme, "yaml")[0]));
}
