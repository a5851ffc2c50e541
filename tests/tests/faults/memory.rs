//! What large objects cost. `BERTH_LARGE_PODS=500` sets how many there are.

use berth_tests::objects::node;
use berth_tests::{ControlPlane, Shim, json};

use crate::{cached, config, pod_on};

const ANNOTATION_BYTES: usize = 250_000;
const MEGABYTE: usize = 1_000_000;

fn peak_resident_bytes(shim: &Shim) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", shim.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() * 1024
}

#[test]
fn a_list_of_large_pods_is_never_held_whole() {
    let count = std::env::var("BERTH_LARGE_PODS").map_or(200, |count| count.parse().unwrap());
    let plane = ControlPlane::start();
    let start = || Shim::start("run", &plane.file("kubeconfig"), &config());
    plane.api.create(&node("only", 1000));
    let when_empty = peak_resident_bytes(&start());

    let large_pod = |number| {
        let mut pod = pod_on(&format!("large-{number}"), "only");
        pod["metadata"]["annotations"] = json!({"blob": format!("{number:05}").repeat(ANNOTATION_BYTES / 5)});
        pod
    };
    plane.api.create_all(&Vec::from_iter((0..count).map(large_pod)));
    let shim = start();
    assert_eq!(cached(&shim, "pods"), count);

    let peak = peak_resident_bytes(&shim);
    let annotations = count * ANNOTATION_BYTES;
    println!(
        "{} MB of annotations: {} MB at the peak, {} MB now, {} MB with no pods",
        annotations / MEGABYTE,
        peak / MEGABYTE,
        shim.metric("process_resident_memory_bytes", &[]) as usize / MEGABYTE,
        when_empty / MEGABYTE
    );
    // Plugins can read the annotations, so one copy stays.
    assert!(peak - when_empty < annotations * 5 / 4 + 30 * MEGABYTE, "{peak} bytes against {when_empty}");
}
