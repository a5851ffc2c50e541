//! `simulate --kubeconfig`.

use berth_tests::objects::{bound, pod};
use berth_tests::wait_until;

use crate::*;

#[test]
fn with_only_the_right_to_list_fit_foretells_how_many_pods_kube_scheduler_binds() {
    let (plane, mut nodes) = (ControlPlane::start(), nodes(7, 4));
    let api = &plane.api;
    nodes[0]["spec"]["taints"] = json!([{"key": "special", "effect": "NoSchedule"}]);
    api.create_all(&nodes);
    // More than one page of a list.
    api.create_all(&Vec::from_iter((0..520).map(|number| {
        let mut pod = pod(&format!("running-{number}"), 5 * (number % 7));
        pod["spec"]["nodeName"] = format!("node-{}", number % 7).into();
        pod
    })));
    reader(&plane, &["list"]);
    plane.start_scheduler("profiles: [{schedulerName: berth}]", &[]);
    let repacked = shim_json(&plane, "simulate --kubeconfig reader.kubeconfig --repack");
    assert_eq!(repacked["summary"]["placed"], 520);

    let [mut apart, mut spread, plain] = [("apart", 300), ("spread", 700), ("plain", 250)].map(|(app, millicores)| {
        let mut pod = pod(app, millicores);
        pod["metadata"]["labels"] = json!({"app": app});
        pod
    });
    apart["spec"]["affinity"]["podAntiAffinity"] = term("apart", "kubernetes.io/hostname");
    spread["spec"]["topologySpreadConstraints"] = spread_over_zones("spread");
    // Nothing may bind after a later kind has been counted, so each kind's spare pods go.
    for original in [apart, spread, plain] {
        write_objects(&plane, "it.json", std::slice::from_ref(&original));
        let output = shim_json(&plane, "simulate --kubeconfig reader.kubeconfig --fit it.json");
        let (fit, before) = (output["summary"]["fit"].as_u64().unwrap() as usize, bound(api));
        assert!(fit > 3, "{output}");
        let copy = |number: usize| {
            let mut copy = original.clone();
            copy["metadata"]["name"] = format!("{}-{number}", original["metadata"]["name"].as_str().unwrap()).into();
            api.create(&copy)
        };
        for number in 0..fit {
            api.wait_bound(&copy(number));
        }
        let spare = copy(fit);
        api.wait_unschedulable(&spare, "0/7 nodes are available");
        api.delete(&spare);
        wait_until("the count to agree", || bound(api) == before + fit);
    }
}
