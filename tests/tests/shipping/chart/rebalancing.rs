//! The rights that `Rebalancing` needs.

use berth_tests::{config, json, wait_until, with_rebalancing};

use super::helm::{install, is_allowed, start_plane};

const EVICT: &str = "create pods --subresource=eviction";
const MARK_NODES: &str = "patch nodes --subresource=status";
const READ: &str = "watch deployments.apps --all-namespaces";

#[test]
fn eviction_is_granted_only_while_pods_are_moved() {
    let plane = start_plane();
    let stages = [
        (with_rebalancing(config(&[]), json!({"consolidate": true})), [true, true, true]),
        (with_rebalancing(config(&[]), json!({"makeRoom": true, "dryRun": true})), [false, false, true]),
        (config(&[]), [false, false, false]),
    ];
    for (config, rights) in stages {
        install(&plane, &json!({"config": {"profiles": config["profiles"]}}));
        wait_until(&format!("{rights:?}"), || [EVICT, MARK_NODES, READ].map(|it| is_allowed(&plane, it)) == rights);
    }
}
