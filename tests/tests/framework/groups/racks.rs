//! Close together.

use berth_tests::objects::pod;
use berth_tests::{Value, json};

use super::objects::*;
use crate::support::*;

fn simulate(objects: &[Vec<Value>]) -> Simulation {
    Simulation::new(&gang_config(), &objects.concat())
}

#[test]
fn a_required_level_takes_the_tightest_rack_that_fits() {
    let racks = [rack("aa", 5, 1), rack("ab", 2, 1), rack("ba", 3, 1)].concat();
    assert_eq!(racks_of(&simulate(&[racks.clone(), in_one_rack(REQUIRED, gang("job", &[1; 3]))]), "job"), ["ba"; 3]);

    let run = simulate(&[racks, in_one_rack(REQUIRED, gang("job", &[1; 7]))]);
    assert_eq!(run.placed("job"), 0);
    run.assert_refused("job-6", "is 2 short: 5 of the 7 pods that it needs fit in block=a,rack=aa");
}

#[test]
fn a_preferred_level_falls_back_one_level_at_a_time() {
    let racks = [rack("aa", 2, 1), rack("ab", 2, 1), rack("ba", 3, 1)].concat();
    let racks_for =
        |size| racks_of(&simulate(&[racks.clone(), in_one_rack(PREFERRED, gang("job", &vec![1; size]))]), "job");
    assert_eq!(racks_for(3), ["ba"; 3]);
    assert_eq!(racks_for(4), ["aa", "aa", "ab", "ab"]);
    assert_eq!(racks_for(7).len(), 7);
}

#[test]
fn a_replacement_joins_the_others() {
    let mut job = in_one_rack(REQUIRED, gang("job", &[1; 3]));
    job[1] = on("ba1", job[1].take());
    job[2] = on("ba2", job[2].take());
    assert_eq!(racks_of(&simulate(&[rack("aa", 1, 64), rack("ba", 5, 1), job.clone()]), "job"), ["ba"]);
    assert_eq!(simulate(&[rack("aa", 3, 64), rack("ba", 2, 1), job]).placed("job"), 0);
}

#[test]
fn members_tied_by_pod_affinity_alone_find_the_rack_that_holds_them_all() {
    let term =
        json!({"topologyKey": "rack", "labelSelector": {"matchLabels": {"scheduling.x-k8s.io/pod-group": "job"}}});
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let job = each_pod(gang("job", &[4; 8]), |pod| set(pod, "spec.affinity", affinity.clone()));
    // The larger nodes score higher.
    assert_eq!(racks_of(&simulate(&[rack("aa", 7, 7), rack("ab", 8, 4), job]), "job"), ["ab"; 8]);
}

#[test]
fn victims_come_from_the_one_rack_that_needs_fewest() {
    let residents = ["aa1", "aa2", "aa3", "ab1"].map(|node| on(node, pod(&format!("low-{node}"), 1000))).to_vec();
    let job = urgent(in_one_rack(REQUIRED, gang("job", &[1; 3])));
    let run = simulate(&[rack("aa", 3, 1), rack("ab", 3, 1), residents, job]);
    assert_eq!(racks_of(&run, "job"), ["ab"; 3]);
    assert_eq!(run.victims(), ["low-ab1"]);
}

#[test]
fn an_annotation_binds_only_the_members_that_carry_it() {
    for launcher_at in [0, 2] {
        let mut pods = in_one_rack(REQUIRED, members("job", &[4, 4, 4]));
        pods[launcher_at]["metadata"]["annotations"] = serde_json::json!({});
        let run = simulate(&[rack("a", 1, 4), rack("b", 2, 4), vec![group("job", 3)], pods]);
        assert_eq!(racks_of(&run, "job"), ["a", "b", "b"]);
        assert_eq!(run.node(&format!("job-{launcher_at}")), "a1");
    }
}
