//! Builds a guest from text, and calls it on a small cluster.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use berth_abi::frame::{self, Call, Reply, Tag};
use berth_abi::{Code, Hook, NodeId, PodId};
use berth_aot_cache::Cache;
use berth_engine::{Fault, Lease, Plugin, Settings, Tier};
use berth_module::Module;
use berth_objects::protobuf::{encode_node, encode_pod};
use berth_objects::{NodeRecord, PodRecord};
use berth_snapshot::Snapshot;
use serde_json::{Value, json};

pub const TIERS: [Tier; 2] = [Tier::Interpreted, Tier::Compiled];

/// The prelude and `body`, in which `` `text` `` stands for a pointer and a length, and `\0` in it for a NUL.
pub fn assemble(body: &str) -> Vec<u8> {
    let (mut code, mut data) = (String::new(), Vec::new());
    for (index, part) in body.split('`').enumerate() {
        if index % 2 == 0 {
            code += part;
        } else {
            let text = part.replace("\\0", "\0");
            code += &format!("(i32.const {}) (i32.const {})", 16384 + data.len(), text.len());
            data.extend(text.bytes());
        }
    }
    let (prelude, data) = (include_str!("prelude.wat"), String::from_iter(data.iter().map(|b| format!("\\{b:02x}"))));
    wat::parse_str(format!("(module {prelude} {code} (data (i32.const 16384) \"{data}\"))")).unwrap()
}

fn compile(module: &Module) -> Cache {
    let cache = Cache::open(Some(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("protobuf-abi-artifacts"))).unwrap();
    if cache.best(module.digest()).is_none() {
        let mut aot = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../dist/bin/aot"));
        aot.args(["compile", "-", "--cache-dir"]).arg(cache.directory()).stdin(Stdio::piped()).stdout(Stdio::null());
        let mut child = aot.stderr(Stdio::piped()).spawn().expect("dist/bin/aot is missing: run make dist");
        child.stdin.take().unwrap().write_all(module.bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    cache
}

pub fn load(tier: Tier, body: &str, configure: impl FnOnce(&mut Settings)) -> Result<Plugin, Fault> {
    let (module, mut settings) = (Module::parse(assemble(body)).unwrap(), Settings::new("test"));
    configure(&mut settings);
    let cache = (tier == Tier::Compiled).then(|| compile(&module));
    let plugin = Plugin::load(module, settings, cache.as_ref())?;
    assert_eq!(plugin.tier(), tier, "dist/bin/aot is out of date: run make dist");
    Ok(plugin)
}

pub fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name, "namespace": "default", "uid": format!("uid-{name}")},
           "spec": {"containers": [{"name": "main", "image": "app:1"}]}})
}

/// `n1` and `n2` hold an image.
pub fn node(number: usize) -> Value {
    let images = if number <= 2 { json!([{"names": ["app:1"], "sizeBytes": 123}]) } else { json!([]) };
    json!({"metadata": {"name": format!("n{number}")}, "status": {"images": images}})
}

/// What the prelude's `$dump` logs.
pub fn dumped(bytes: &[u8]) -> String {
    bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|half| char::from(b'a' + half)).collect()
}

/// What the prelude's `$number` logs.
pub fn number(value: u32) -> String {
    dumped(&value.to_le_bytes())
}

/// A guest's instance, the nodes `n1` to `n3`, and the pod `web`.
pub struct Rig {
    pub plugin: Plugin,
    pub lease: Lease,
    pub snapshot: Snapshot,
    pub nodes: Vec<NodeId>,
    pub pod: PodId,
    pub cycle: u64,
}

/// The guest in each tier.
pub fn rigs(body: &str) -> [Rig; 2] {
    rigs_with(body, |_| {})
}

pub fn rigs_with(body: &str, configure: impl Fn(&mut Settings)) -> [Rig; 2] {
    TIERS.map(|tier| {
        let plugin = load(tier, body, &configure).unwrap();
        let (lease, snapshot) = (plugin.lease().unwrap(), Snapshot::new().unwrap());
        let mut rig = Rig { plugin, lease, snapshot, nodes: Vec::new(), pod: PodId::default(), cycle: 1 };
        rig.pod = rig.add_pod("web");
        for manifest in (1..=3).map(node) {
            let mut record = NodeRecord::parse(&manifest.to_string()).unwrap();
            record.protobuf = Some(encode_node(&manifest));
            rig.snapshot.set_node(&record).unwrap();
            rig.nodes.push(rig.snapshot.cluster().node(record.name()).unwrap().id());
        }
        rig
    })
}

impl Rig {
    pub fn add_pod(&mut self, name: &str) -> PodId {
        let mut record = PodRecord::parse(&pod(name).to_string()).unwrap();
        record.protobuf = Some(encode_pod(&pod(name)));
        self.snapshot.add_pod(&record).unwrap()
    }

    /// A call for the current cycle and pod, over every node.
    pub fn frame(&self, hook: Hook) -> Call<'_> {
        Call { pod: self.pod, nodes: &self.nodes, ..Call::new(hook, self.cycle) }
    }

    pub fn send(&self, call: Call) -> Result<Answer, Fault> {
        self.send_results(call, &[])
    }

    pub fn send_results(&self, call: Call, results: &[i32]) -> Result<Answer, Fault> {
        let mut reply = Reply { results: results.to_vec(), ..Reply::default() };
        self.lease.call(&self.snapshot, &call, &mut reply).map(|()| Answer(reply))
    }

    /// From Reserve on, the chosen node is `n2`.
    pub fn try_call(&self, hook: Hook) -> Result<Answer, Fault> {
        let mut input = Vec::new();
        frame::put_record(&mut input, Tag::NodeName, &[b"n2"]);
        let call = self.frame(hook);
        self.send(if hook >= Hook::Reserve { Call { nodes: &[], input: &input, ..call } } else { call })
    }

    pub fn call(&self, hook: Hook) -> Answer {
        self.try_call(hook).unwrap()
    }
}

#[derive(Debug)]
pub struct Answer(pub Reply);

impl Answer {
    /// The records with this tag, each with its fields joined by `|`.
    pub fn records(&self, tag: Tag) -> Vec<String> {
        let records = frame::records(&self.0.output).map(Result::unwrap).filter(|record| record.tag == Some(tag));
        records
            .map(|record| String::from_utf8(record.fields.join(&b'|')).unwrap().trim_end_matches('|').into())
            .collect()
    }

    /// The text of the log lines at level info.
    pub fn said(&self) -> Vec<String> {
        let lines = self.records(Tag::Log);
        lines.iter().filter_map(|line| Some(line.strip_prefix("info")?.trim_start_matches('|').into())).collect()
    }

    /// A verdict as `Code` or `Code: reason`.
    fn describe(&self, verdict: i32) -> String {
        let (code, reason) = frame::split_verdict(verdict);
        let code = Code::from_number(code).unwrap();
        match reason.checked_sub(1) {
            Some(index) => format!("{code}: {}", self.records(Tag::Reason)[index as usize]),
            None => code.to_string(),
        }
    }

    pub fn status(&self) -> String {
        self.describe(self.0.status)
    }

    pub fn verdicts(&self) -> Vec<String> {
        self.0.results.iter().map(|verdict| self.describe(*verdict)).collect()
    }
}
