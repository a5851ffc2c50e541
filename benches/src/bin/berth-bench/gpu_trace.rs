//! `gpu-packing` on the trace of "Beware of Fragmentation" (Weng et al., USENIX ATC 2023).

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::bench::Bench;
use crate::report::Target::AtMost;
use crate::simulation::Simulation;

/// Each workload, and the percentage of the GPUs that the paper's FGD allocates.
const WORKLOADS: [(&str, f64); 5] =
    [("default", 95.39), ("gpushare100", 86.90), ("multigpu50", 97.18), ("gpuspec33", 94.55), ("cpu250", 93.41)];
const API: &str = "resource.k8s.io/v1";
const DRIVER: &str = "gpu.example.com";
const EXTENDED_RESOURCE: &str = "nvidia.com/gpu";
/// Pods arrive until they ask for this many thousandths of each GPU.
const DEMAND: u64 = 1300;

/// How nodes offer GPUs, and pods ask for them.
#[derive(Clone, Copy, PartialEq)]
enum Supply {
    Claims,
    DevicePlugin,
}

#[derive(Deserialize)]
struct NodeRow {
    sn: String,
    cpu_milli: u64,
    memory_mib: u64,
    gpu: u64,
    model: String,
}

#[derive(Deserialize)]
struct PodRow {
    cpu_milli: u64,
    memory_mib: u64,
    num_gpu: u64,
    gpu_milli: u64,
    #[serde(default)]
    gpu_spec: String,
}

impl NodeRow {
    fn objects(&self, supply: Supply) -> Vec<Value> {
        let mut room =
            json!({"cpu": format!("{}m", self.cpu_milli), "memory": format!("{}Mi", self.memory_mib), "pods": "1000"});
        if supply == Supply::DevicePlugin {
            room[EXTENDED_RESOURCE] = self.gpu.to_string().into();
        }
        let node =
            json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.sn}, "status": {"allocatable": room}});
        [node].into_iter().chain((supply == Supply::Claims).then(|| self.slice())).collect()
    }

    fn slice(&self) -> Value {
        let gpu = |index| {
            json!({
                "name": format!("gpu-{index}"),
                "allowMultipleAllocations": true,
                "attributes": {"model": {"string": self.model}},
                "capacity": {"share": {"value": "1000"}},
            })
        };
        let pool = json!({"name": self.sn, "generation": 1, "resourceSliceCount": 1});
        let spec = json!({"driver": DRIVER, "nodeName": self.sn, "pool": pool, "devices": Vec::from_iter((0..self.gpu).map(gpu))});
        json!({"apiVersion": API, "kind": "ResourceSlice", "metadata": {"name": self.sn}, "spec": spec})
    }
}

impl PodRow {
    fn thousandths(&self) -> u64 {
        self.num_gpu * self.gpu_milli
    }

    fn claim(&self, name: &str) -> Value {
        let capacity = json!({"requests": {"share": self.gpu_milli.to_string()}});
        let mut wish = json!({"deviceClassName": "gpu", "count": self.num_gpu, "capacity": capacity});
        if !self.gpu_spec.is_empty() {
            let models = json!(BTreeSet::from_iter(self.gpu_spec.split('|')));
            wish["selectors"] =
                json!([{"cel": {"expression": format!("device.attributes['{DRIVER}'].model in {models}")}}]);
        }
        let spec = json!({"devices": {"requests": [{"name": "gpu", "exactly": wish}]}});
        json!({"apiVersion": API, "kind": "ResourceClaim", "metadata": {"name": name}, "spec": spec})
    }

    fn objects(&self, name: &str, supply: Supply) -> Vec<Value> {
        let requests = json!({"cpu": format!("{}m", self.cpu_milli), "memory": format!("{}Mi", self.memory_mib)});
        let spec = json!({"containers": [{"name": "job", "image": "job", "resources": {"requests": requests}}]});
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec});
        if self.num_gpu == 0 {
            return vec![pod];
        }
        if supply == Supply::DevicePlugin {
            pod["spec"]["containers"][0]["resources"]["limits"][EXTENDED_RESOURCE] = self.num_gpu.to_string().into();
            return vec![pod];
        }
        pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimName": name}]);
        vec![self.claim(name), pod]
    }
}

fn read_rows<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<Vec<T>> {
    let path = folder.join(format!("openb_{name}.csv"));
    let rows = csv::Reader::from_path(&path).and_then(|reader| reader.into_deserialize().collect());
    rows.with_context(|| path.display().to_string())
}

/// The paper's experiment: the pods in a random order, and then drawn again.
struct Experiment {
    objects: Vec<Value>,
    thousandths_by_pod: HashMap<String, u64>,
    gpus: u64,
}

impl Experiment {
    fn new(nodes: &[NodeRow], pods: &[PodRow], supply: Supply, seed: u64) -> Self {
        let class = json!({"apiVersion": API, "kind": "DeviceClass", "metadata": {"name": "gpu"}, "spec": {}});
        let mut objects = Vec::from_iter(nodes.iter().flat_map(|node| node.objects(supply)).chain([class]));
        let gpus = nodes.iter().map(|node| node.gpu).sum();

        let mut random = fastrand::Rng::with_seed(seed);
        let mut shuffled = Vec::from_iter(pods);
        random.shuffle(&mut shuffled);
        let arrivals = shuffled.into_iter().chain(std::iter::from_fn(|| random.choice(pods)));
        let mut thousandths_by_pod = HashMap::new();
        let mut asked = 0;
        for (number, pod) in arrivals.enumerate() {
            asked += pod.thousandths();
            if asked > gpus * DEMAND {
                break;
            }
            let name = format!("pod-{number}");
            objects.extend(pod.objects(&name, supply));
            thousandths_by_pod.insert(name, pod.thousandths());
        }
        Self { objects, thousandths_by_pod, gpus }
    }

    fn percent_allocated(&self, simulation: &Simulation) -> f64 {
        let names = simulation.placed().filter_map(|pod| pod["name"].as_str());
        let thousandths: u64 = names.map(|name| self.thousandths_by_pod[name]).sum();
        thousandths as f64 / 10.0 / self.gpus as f64
    }
}

pub fn measure(bench: &mut Bench, folder: &Path, seeds: u64) -> Result<()> {
    let nodes: Vec<NodeRow> = read_rows(folder, "node_list_gpu_node")?;
    compare_with_most_allocated(bench, &nodes, folder, seeds)?;
    compare_with_paper(bench, &nodes, folder, seeds)
}

/// On the pods that take whole GPUs or none, as a device plugin gives them out.
fn compare_with_most_allocated(bench: &mut Bench, nodes: &[NodeRow], folder: &Path, seeds: u64) -> Result<()> {
    let packing = Simulation::config(bench, &[("gpu-packing", json!({}))])?;
    let resources = ["cpu", "memory", EXTENDED_RESOURCE].map(|name| json!({"name": name, "weight": 1}));
    let strategy = json!({"scoringStrategy": {"type": "MostAllocated", "resources": resources}});
    let mut most_allocated = Simulation::config(bench, &[])?;
    most_allocated["profiles"][0]["pluginConfig"] = json!([{"name": "NodeResourcesFit", "args": strategy}]);

    println!("{:12} {:>11} {:>14}", "WHOLE GPUS", "GPU-PACKING", "MOST-ALLOCATED");
    for workload in ["default", "multigpu50", "cpu250"] {
        let mut pods: Vec<PodRow> = read_rows(folder, &format!("pod_list_{workload}"))?;
        pods.retain(|pod| pod.num_gpu == 0 || pod.gpu_milli == 1000);
        let mut percents = [0.0; 2];
        for seed in 1..=seeds {
            let experiment = Experiment::new(nodes, &pods, Supply::DevicePlugin, seed);
            for (percent, config) in percents.iter_mut().zip([&packing, &most_allocated]) {
                let simulation = Simulation::of_objects(bench, &experiment.objects, Some(config), &[])?;
                *percent += experiment.percent_allocated(&simulation) / seeds as f64;
            }
        }
        let [packed, most] = percents;
        println!("{workload:12} {packed:11.2} {most:14.2}");
        let title = format!("Whole GPUs allocated of {workload}, gpu-packing - MostAllocated");
        bench.report.points(&title, packed, most, crate::report::Target::AtLeast(0.0));
    }
    Ok(())
}

fn compare_with_paper(bench: &mut Bench, nodes: &[NodeRow], folder: &Path, seeds: u64) -> Result<()> {
    let config = Simulation::config(bench, &[("gpu-packing", json!({"guestConfig": {"deviceClass": "gpu"}}))])?;
    let mut gains = Vec::new();
    println!("{:12} {:>11} {:>6} {:>6} {:>6}", "WORKLOAD", "GPU-PACKING", "FGD", "GAIN", "CPU");
    for (workload, published) in WORKLOADS {
        let pods: Vec<PodRow> = read_rows(folder, &format!("pod_list_{workload}"))?;
        let mut percent = 0.0;
        let mut seconds = 0.0;
        for seed in 1..=seeds {
            let experiment = Experiment::new(nodes, &pods, Supply::Claims, seed);
            let packed = Simulation::of_objects(bench, &experiment.objects, Some(&config), &[])?;
            percent += experiment.percent_allocated(&packed) / seeds as f64;
            seconds += packed.cpu_nanos / 1e9 / seeds as f64;
            if gains.is_empty() && seed == 1 {
                let plain = Simulation::of_objects(bench, &experiment.objects, None, &[])?;
                let title = "CPU for the GPU trace, gpu-packing / no plugin";
                bench.report.ratio(title, packed.cpu_nanos, plain.cpu_nanos, Some(AtMost(20.0)));
            }
        }
        gains.push(percent - published);
        println!("{workload:12} {percent:11.2} {published:6.2} {:+6.2} {seconds:4.0} s", percent - published);
    }
    let mean = gains.iter().sum::<f64>() / gains.len() as f64;
    let least = gains.iter().copied().fold(f64::INFINITY, f64::min);
    println!("Mean gain {mean:+.2} (target: at least +0.4), least {least:+.2} (target: at least -0.3)");
    Ok(())
}
