//! Where Berth follows a later Kubernetes than the kube-scheduler 1.34 that it is compared with.
//!
//! No difference is excused. Berth gets the input as it is, and kube-scheduler gets an input on which 1.34 must
//! answer as the later release would.

use berth_tests::{Value, json};

use crate::harness::Tally;

const INCOMPLETE_POOL: &str = "since 1.35, an incomplete pool is not used";
const OUTDATED_POOL: &str = "since 1.35, a node that only an older generation reaches does not have the pool";
const FALLBACK_TO_ALL: &str = "since 1.36, a later alternative for all devices does not depend on the first";
const ALL_BESIDE_INCOMPLETE_POOL: &str = "since 1.38, an incomplete pool fails a request for all on its own nodes only";
const ADMIN_ACCESS: &str = "since 1.38, admin access takes no device from a later claim";
pub const EXCEPTIONS: [&str; 5] =
    [ADMIN_ACCESS, INCOMPLETE_POOL, OUTDATED_POOL, FALLBACK_TO_ALL, ALL_BESIDE_INCOMPLETE_POOL];

pub struct LaterReleases {
    /// The slices that kube-scheduler is not shown.
    pub withheld: Vec<Value>,
    nodes_with_incomplete_pool: Vec<Value>,
}

fn asks_for_all(wish: &Value) -> bool {
    wish["allocationMode"] == "All"
}

impl LaterReleases {
    /// Takes out of `objects` the slices that later releases ignore and 1.34 would use.
    pub fn withhold_from(objects: &mut Vec<Value>, tally: &mut Tally) -> Self {
        let specs = Vec::from_iter(objects.iter().map(|object| object["spec"].clone()));
        let mut later = Self { withheld: Vec::new(), nodes_with_incomplete_pool: Vec::new() };
        for object in std::mem::take(objects) {
            let spec = &object["spec"];
            let generation = |spec: &Value| spec["pool"]["generation"].as_u64();
            let is_of_pool = |it: &&Value| it["driver"] == spec["driver"] && it["pool"]["name"] == spec["pool"]["name"];
            let newest = specs.iter().filter(is_of_pool).map(generation).max().unwrap();
            let current = Vec::from_iter(specs.iter().filter(is_of_pool).filter(|it| generation(it) == newest));
            if generation(spec) < newest && current.iter().all(|it| it["nodeName"] != spec["nodeName"]) {
                tally.count(OUTDATED_POOL);
                later.withheld.push(object);
            } else if newest.is_some() && current[0]["pool"]["resourceSliceCount"] != current.len() {
                tally.count(INCOMPLETE_POOL);
                later.nodes_with_incomplete_pool.push(spec["nodeName"].clone());
                later.withheld.push(object);
            } else {
                objects.push(object);
            }
        }
        later
    }

    /// `probe` is some claims, and last their pod.
    pub fn restate(&self, probe: &[Value], tally: &mut Tally) -> Vec<Value> {
        let mut probe = probe.to_vec();
        let (pod, claims) = probe.split_last_mut().unwrap();
        // 1.34 is right if the administrator comes last.
        if claims.len() > 1 && claims[0].to_string().contains("adminAccess") {
            pod["spec"]["resourceClaims"].as_array_mut().unwrap().reverse();
            tally.count(ADMIN_ACCESS);
        }
        let mut has_request_for_all = false;
        for request in claims.iter_mut().flat_map(|it| it["spec"]["devices"]["requests"].as_array_mut().unwrap()) {
            has_request_for_all |= request.get("exactly").is_some_and(asks_for_all);
            let Some(Value::Array(alternatives)) = request.get_mut("firstAvailable") else { continue };
            has_request_for_all |= alternatives.iter().any(asks_for_all);
            // 1.34 is right about the first alternative, and their order has no bearing on which nodes fit.
            if alternatives.last().is_some_and(asks_for_all) {
                alternatives.reverse();
                tally.count(FALLBACK_TO_ALL);
            }
        }
        if has_request_for_all && !self.nodes_with_incomplete_pool.is_empty() {
            let avoid = |node| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
            let term = json!({"matchFields": Vec::from_iter(self.nodes_with_incomplete_pool.iter().map(avoid))});
            let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
            pod["spec"]["affinity"] = json!({"nodeAffinity": required});
            tally.count(ALL_BESIDE_INCOMPLETE_POOL);
        }
        probe
    }
}
