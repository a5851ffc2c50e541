//! What a gang costs to place.

use anyhow::Result;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::simulation::Simulation;

pub const GPU: &str = "nvidia.com/gpu";
const NODES_PER_RACK: usize = 40;

pub fn nodes(count: usize) -> Vec<Value> {
    let node = |index: usize| {
        let name = format!("node-{index}");
        let rack = index / NODES_PER_RACK;
        let labels =
            json!({"kubernetes.io/hostname": name, "block": format!("b{}", rack / 25), "rack": format!("r{rack}")});
        let room = json!({"cpu": "64", "memory": "512Gi", "pods": "110", GPU: "8"});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": {"allocatable": room}})
    };
    (0..count).map(node).collect()
}

pub fn pod(namespace: &str, name: &str, gpus: u32) -> Value {
    let resources = json!({"requests": {"cpu": (4 * gpus).to_string()}, "limits": {GPU: gpus.to_string()}});
    let spec = json!({"containers": [{"name": "main", "image": "train:1", "resources": resources}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

pub fn gang(namespace: &str, name: &str, size: usize, gpus: u32) -> Vec<Value> {
    let metadata = json!({"namespace": namespace, "name": name});
    let kind = "PodGroup";
    let mut objects = vec![
        json!({"apiVersion": "scheduling.x-k8s.io/v1alpha1", "kind": kind, "metadata": metadata, "spec": {"minMember": size}}),
    ];
    for index in 0..size {
        let mut member = pod(namespace, &format!("{name}-{index}"), gpus);
        member["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": name});
        member["metadata"]["annotations"] = json!({"kueue.x-k8s.io/podset-preferred-topology": "rack"});
        objects.push(member);
    }
    objects
}

pub fn gang_args() -> Value {
    json!({"guestConfig": {"topologyLevels": ["block", "rack"]}})
}

/// Each side's CPU is the least of three runs, less that of loading the nodes.
pub fn measure_cost(bench: &mut Bench) -> Result<()> {
    let config = Simulation::config(bench, &[("gang", gang_args())])?;
    let cpu = |pods: Vec<Value>, placed: usize| -> Result<f64> {
        println!("gangs/{placed} pods");
        let objects = [nodes(5000), pods].concat();
        let mut least = f64::MAX;
        for _ in 0..3 {
            least = least
                .min(Simulation::of_objects(bench, &objects, Some(&config), &[])?.expect_placed(placed)?.cpu_nanos);
        }
        Ok(least)
    };
    let loading = cpu(Vec::new(), 0)?;
    let singles = cpu((0..1000).map(|index| pod("ml", &format!("single-{index}"), 8)).collect(), 1000)? - loading;
    let thousand = cpu(gang("ml", "job", 1000, 8), 1000)? - loading;
    let five_thousand = cpu(gang("ml", "job", 5000, 8), 5000)? - loading;
    bench.report.ratio("CPU of a gang of 1,000 / 1,000 single pods", thousand, singles, Some(AtMost(3.0)));
    bench.report.ratio("CPU of a gang of 5,000 / one of 1,000", five_thousand, thousand, Some(AtMost(6.0)));
    Ok(())
}
