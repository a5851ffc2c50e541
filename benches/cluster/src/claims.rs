//! Pods with one claim each, on nodes of eight devices.

use berth_tests::devices::{CLAIMS, DRIVER, claim, gpu_class, gpus, request_of, selectors, slice};
use berth_tests::{Api, ControlPlane, json};

use crate::contender::Contender;
use crate::drain;
use crate::report::Figures;
use crate::workload::{self, Constraints};

const NODES: usize = 1000;
const PODS: usize = 400;

pub fn create(api: &Api) {
    workload::create(api, NODES, 0);
    api.create(&gpu_class());
    api.create_all(&Vec::from_iter((0..NODES).map(|number| slice(&format!("node-{number}"), gpus(8)))));
}

pub fn measure(plane: &ControlPlane, contender: Contender) -> Figures {
    let mut claims = Vec::new();
    let mut pods = Vec::new();
    for number in 0..PODS {
        let name = format!("gpu-{number}");
        let mut claim = claim(&name, 1);
        request_of(&mut claim)["selectors"] = selectors(&format!("device.attributes['{DRIVER}'].model == 'a100'"));
        claims.push(claim);
        let mut pod = workload::pending_pod(number, contender.scheduler_name(), Constraints::None);
        pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": name}]);
        pods.push(pod);
    }
    plane.api.create_all(&claims);
    let figures = drain::measure(plane, contender, &pods);

    assert_eq!(berth_tests::devices::assert_no_device_given_twice(&plane.api), PODS);
    for claim in &claims {
        plane.api.patch(claim, "", &json!({"metadata": {"finalizers": null}}));
    }
    plane.api.delete_all(&claims);
    assert!(plane.api.list(CLAIMS).is_empty());
    figures
}
