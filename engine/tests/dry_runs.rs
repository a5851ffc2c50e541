//! Forks of one cycle's state, alive at once, change neither each other nor the original.

use std::path::Path;
use std::process::Command;
use std::sync::Barrier;
use std::time::Duration;

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Code, Hook, NodeId, PodId};
use berth_aot_cache::Cache;
use berth_engine::{Lease, Plugin, Settings, Tier};
use berth_module::Module;
use berth_objects::{NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::json;

const PODS: usize = 8;
const ORIGINAL: u64 = 1;
const THREADS: usize = 4;

/// The probe, which keeps the placed pods' names in its state and rejects while it has them all.
fn probe(tier: Tier) -> Plugin {
    let dist = Path::new(env!("CARGO_MANIFEST_DIR")).join("../dist");
    let (wasm, cache) = (dist.join("test-plugins/probe.wasm"), dist.join("test-cache"));
    let cache = (tier == Tier::Compiled).then(|| {
        let output =
            Command::new(dist.join("bin/aot")).arg("compile").arg(&wasm).arg("--cache-dir").arg(&cache).output();
        assert!(output.expect("run make test").status.success());
        Cache::open(Some(&cache)).unwrap()
    });
    let mut settings = Settings::new("probe");
    settings.config = json!({"script": format!("Filter: say-counted, counted {PODS}, unschedulable full")}).to_string();
    (settings.memory_limit, settings.timeout) = (4 << 20, Some(Duration::from_secs(60)));
    let module = Module::parse(std::fs::read(wasm).expect("run make test")).unwrap();
    let plugin = Plugin::load(module, settings, cache.as_ref()).unwrap();
    assert_eq!(plugin.tier(), tier);
    plugin
}

/// One node with the pods `0` to `7`, and a cycle for another pod.
struct Rig {
    snapshot: Snapshot,
    lease: Lease,
    preemptor: PodId,
    pods: Vec<PodId>,
    /// The node with only some of its pods, indexed by the set of their bits.
    views: Vec<NodeId>,
}

impl Rig {
    fn new(plugin: &Plugin) -> Self {
        let mut snapshot = Snapshot::new().unwrap();
        snapshot.set_node(&NodeRecord::parse(r#"{"metadata": {"name": "n1"}}"#).unwrap()).unwrap();
        let mut add = |name: &str, spec| {
            let pod = json!({"metadata": {"name": name, "uid": name, "labels": {"counted": "yes"}}, "spec": spec});
            snapshot.add_pod(&PodRecord::parse(&pod.to_string()).unwrap()).unwrap()
        };
        let pods = Vec::from_iter((0..PODS).map(|at| add(&at.to_string(), json!({"nodeName": "n1"}))));
        let (preemptor, node) = (add("vip", json!({})), snapshot.cluster().node("n1").unwrap().id());
        let views = Vec::from_iter((0..1 << PODS).map(|present: usize| {
            snapshot.view(node, &[], &Vec::from_iter((0..PODS).filter(|at| present >> at & 1 == 0).map(|at| pods[at])))
        }));
        Self { snapshot, lease: plugin.lease().unwrap(), preemptor, pods, views }
    }

    fn call(&self, call: Call) -> Reply {
        let mut reply = Reply::default();
        self.lease.call(&self.snapshot, &Call { pod: self.preemptor, ..call }, &mut reply).unwrap();
        assert_eq!(reply.status, 0);
        reply
    }

    /// Checks that a cycle's state, and Filter's verdict, are those of exactly these pods.
    fn assert_holds(&self, cycle: u64, present: usize) {
        let reply = self.call(Call { nodes: &[self.views[present]], ..Call::new(Hook::Filter, cycle) });
        let mut logs = frame::records(&reply.output).flatten().filter(|record| record.tag == Some(Tag::Log));
        let said = logs.find_map(|record| record.fields[1].strip_prefix(b"= ")).unwrap();
        let bits = str::from_utf8(said).unwrap().split_whitespace().map(|name| 1 << name.parse::<usize>().unwrap());
        assert_eq!(bits.sum::<usize>(), present, "cycle {cycle}");
        let code = if present.count_ones() as usize == PODS { Code::Unschedulable } else { Code::Success };
        assert_eq!(frame::split_verdict(reply.results[0]).0, code as u32);
    }
}

#[test]
fn interleaved_dry_runs_leave_the_original_state_untouched() {
    let all = (1 << PODS) - 1;
    for tier in [Tier::Interpreted, Tier::Compiled] {
        let (rig, step) = (&Rig::new(&probe(tier)), &Barrier::new(THREADS));
        rig.call(Call::new(Hook::PreFilter, ORIGINAL));
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                scope.spawn(move || {
                    let mut forks = [0, 1, 2].map(|at| ((10 + thread * 3 + at) as u64, all));
                    step.wait();
                    for turn in 0..600 {
                        let (cycle, present) = &mut forks[turn % 3];
                        // Each fork is dropped and made anew now and then, while the others are in use.
                        if turn % 100 < 3 {
                            rig.call(Call::new(Hook::Release, *cycle));
                            rig.call(Call { source_cycle: ORIGINAL, ..Call::new(Hook::Fork, *cycle) });
                            *present = all;
                        }
                        let at = (turn * turn / 7 + thread) % PODS;
                        *present ^= 1 << at;
                        let hook = if *present >> at & 1 == 1 { Hook::AddPod } else { Hook::RemovePod };
                        rig.call(Call {
                            nodes: &[rig.views[*present]],
                            other_pod: rig.pods[at],
                            ..Call::new(hook, *cycle)
                        });
                        std::thread::yield_now();
                        rig.assert_holds(*cycle, *present);
                        rig.assert_holds(ORIGINAL, all);
                    }
                    forks.iter().for_each(|(cycle, _)| drop(rig.call(Call::new(Hook::Release, *cycle))));
                });
            }
        });
        rig.assert_holds(ORIGINAL, all);
    }
}
