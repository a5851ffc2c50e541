//! Random devices, and claims on them.

use berth_tests::devices::{DRIVER, allocated, claim, class, gpu_class, request_of, selectors, slice};
use berth_tests::{Value, json};

use crate::cluster::{ZONE, ZONES};
use crate::dice::Dice;
use crate::hard_claims;
use crate::harness::Tally;

pub const ALPHA_GATES: &str = "--feature-gates=DRAPartitionableDevices=true,DRADeviceTaints=true";
pub const PAIRS: &str = "a hard claim asks for pairs";
pub const PARTITIONS: &str = "a hard claim asks for partitions";
const NIC_DRIVER: &str = "nic.example.com";
const EXPRESSIONS: [&str; 10] = [
    "GPU.model == 'a100'",
    "GPU.model in ['h100', 't4']",
    "GPU.model.startsWith('h') || GPU.numa > 0",
    "GPU.model.matches('^[ah]1') && GPU.numa != 1",
    "GPU.?link.orValue('slow') == 'fast'",
    "has(GPU.link)",
    "GPU.firmware.isGreaterThan(semver('1.2.0'))",
    "cel.bind(gpu, GPU, gpu.firmware.major() == 1 && gpu.ecc)",
    "device.capacity['gpu.example.com'].memory.compareTo(quantity('40Gi')) >= 0",
    "[0, 2].exists(numa, numa == GPU.numa)",
];

/// Partitions come without taints and constraints. When either rules out a partition, kube-scheduler 1.34
/// goes on counting that against its device, and so rejects nodes that fit.
/// They also come without admin access, which takes no counters since 1.38.
#[derive(Clone, Copy, PartialEq)]
pub enum Features {
    Stable,
    Taints,
    Partitions,
}

pub struct Generator<'a> {
    pub dice: &'a Dice,
    pub features: Features,
}

impl Generator<'_> {
    fn with_taints(&self, percent: u64, value: Value) -> Value {
        self.dice.maybe(if self.features == Features::Taints { percent } else { 0 }, value)
    }

    fn gpu(&self, index: u64, has_counters: bool) -> Value {
        let dice = self.dice;
        let attributes = json!({
            "model": {"string": dice.pick(&["a100", "a100", "h100", "t4"])},
            "numa": {"int": dice.number(0..=2)},
            "ecc": {"bool": dice.chance(60)},
            "firmware": {"version": dice.pick(&["1.1.0", "1.2.0", "1.10.3", "2.0.0-rc.1"])},
            "link": dice.maybe(50, json!({"string": dice.pick(&["fast", "slow"])})),
        });
        let taint = json!({"key": "example.com/unhealthy", "value": dice.pick(&["ecc", "hot"]), "effect": dice.pick(&["NoSchedule", "NoExecute"])});
        let slots = json!({"slots": {"value": dice.number(1..=4).to_string()}});
        json!({
            "name": format!("gpu-{index}"),
            "attributes": attributes,
            "capacity": {"memory": {"value": dice.pick(&["16Gi", "40Gi", "80Gi"])}},
            "taints": self.with_taints(20, json!([taint])),
            "consumesCounters": has_counters.then(|| json!([{"counterSet": "board", "counters": slots}])),
        })
    }

    /// One node's pool, which may be split, incomplete, or partly or wholly outdated.
    fn pool(&self, node: &str) -> Vec<Value> {
        let dice = self.dice;
        let has_counters = self.features == Features::Partitions && dice.chance(60);
        let mut first = slice(node, (0..dice.number(1..=5)).map(|index| self.gpu(index, has_counters)).collect());
        if has_counters {
            first["spec"]["sharedCounters"] = json!([{"name": "board", "counters": {"slots": {"value": "7"}}}]);
        }
        let mut second = slice(node, (5..=dice.number(5..=7)).map(|index| self.gpu(index, false)).collect());
        second["metadata"]["name"] = format!("{node}-more").into();
        match dice.number(0..=9) {
            0 => first["spec"]["pool"]["resourceSliceCount"] = 2.into(),
            1 => {
                first["spec"]["pool"]["generation"] = 2.into();
                return vec![first, second];
            }
            2..=4 => {
                first["spec"]["pool"]["resourceSliceCount"] = 2.into();
                second["spec"]["pool"]["resourceSliceCount"] = 2.into();
                return vec![first, second];
            }
            5 => {
                first["spec"]["pool"]["resourceSliceCount"] = 2.into();
                second["spec"]["pool"]["generation"] = 2.into();
                second["spec"]["nodeName"] = "gone".into();
                return vec![first, second];
            }
            _ => {}
        }
        vec![first]
    }

    /// Network cards that a whole zone reaches.
    fn shared_pool(&self, zone: &str) -> Value {
        let numa = || json!({format!("{DRIVER}/numa"): {"int": self.dice.number(0..=2)}});
        let card = |index| json!({"name": format!("nic-{index}"), "attributes": numa()});
        let mut pool = slice(zone, (0..self.dice.number(1..=2)).map(card).collect());
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
        pool["spec"]["driver"] = NIC_DRIVER.into();
        pool["spec"]["nodeName"] = Value::Null;
        pool["spec"]["nodeSelector"] = json!({"nodeSelectorTerms": [term]});
        pool
    }

    /// It is in use, so that no probe's PostFilter frees it.
    fn taken(&self, node: &str) -> Value {
        let mut taken = claim(&format!("taken-{node}"), 1);
        taken["status"] = allocated(node, "gpu-0");
        taken["status"]["reservedFor"] = json!([{"resource": "pods", "name": "other", "uid": "other"}]);
        taken
    }

    pub fn cluster(&self) -> Vec<Value> {
        let big = format!("device.driver == '{DRIVER}' && {}", EXPRESSIONS[8]);
        let mut objects =
            vec![gpu_class(), class("big", &big), class("nic", &format!("device.driver == '{NIC_DRIVER}'"))];
        for number in 0..self.dice.number(6..=12) {
            let name = format!("node-{number}");
            let mut node = berth_tests::objects::node(&name, 8);
            node["metadata"]["labels"][ZONE] = self.dice.pick(&ZONES).into();
            objects.push(node);
            if number < 2 || self.dice.chance(85) {
                objects.extend(self.pool(&name));
                objects.extend((number < 2 || self.dice.chance(40)).then(|| self.taken(&name)));
            }
        }
        objects.extend(hard_claims::classes());
        for node in ["node-0", "node-1", "node-2"] {
            objects.extend(hard_claims::paired_devices(self.dice, node));
            objects.extend((self.features == Features::Partitions).then(|| hard_claims::partitions(self.dice, node)));
        }
        objects.extend(ZONES[..2].iter().map(|zone| self.shared_pool(zone)));
        objects
    }

    fn wish(&self, percent_all: u64) -> Value {
        let dice = self.dice;
        let class = dice.pick(&["gpu", "gpu", "gpu", "big", "nic"]);
        let expression = dice.pick(&EXPRESSIONS).replace("GPU", "device.attributes['gpu.example.com']");
        let toleration = json!({"key": "example.com/unhealthy", "operator": "Equal", "value": "ecc", "effect": dice.maybe_one(50, &["NoSchedule"])});
        let mut wish = json!({
            "deviceClassName": class,
            "selectors": dice.maybe(if class == "nic" { 0 } else { 55 }, selectors(&expression)),
            "tolerations": self.with_taints(40, json!([dice.pick(&[toleration, json!({"operator": "Exists"})])])),
        });
        if dice.chance(percent_all) {
            wish["allocationMode"] = "All".into();
        } else {
            wish["count"] = dice.pick(&[1, 1, 1, 2, 2, 3]).into();
        }
        wish
    }

    fn request(&self, number: u64, percent_admin: u64) -> Value {
        let name = format!("r{number}");
        if self.dice.chance(75) {
            let mut wish = self.wish(12);
            wish["adminAccess"] = self.dice.maybe(percent_admin, true);
            return json!({"name": name, "exactly": wish});
        }
        let alternative = |name: &str, percent_all| {
            let mut wish = self.wish(percent_all);
            wish["name"] = name.into();
            wish
        };
        json!({"name": name, "firstAvailable": [alternative("best", 12), alternative("next", 0)]})
    }

    /// Only a pod's last claim may have admin access, since 1.34 is wrong about the others.
    fn claim(&self, name: &str, is_last: bool) -> Value {
        let dice = self.dice;
        let percent_admin = if is_last && self.features != Features::Partitions { 10 } else { 0 };
        let attribute = format!("{DRIVER}/{}", dice.pick(&["numa", "numa", "model", "link", "firmware"]));
        let constraint = json!({"matchAttribute": attribute, "requests": dice.maybe(40, json!(["r0"]))});
        let requests = Vec::from_iter((0..dice.pick(&[1, 1, 2])).map(|number| self.request(number, percent_admin)));
        let percent = if self.features == Features::Partitions { 0 } else { 35 };
        let mut claim = claim(name, 1);
        claim["spec"]["devices"] =
            json!({"requests": requests, "constraints": dice.maybe(percent, json!([constraint]))});
        claim
    }

    /// It has no constraints, since with those the order of the alternatives decides whether there is an error.
    fn claim_with_fallback_to_all(&self, name: &str) -> Value {
        let (mut many, mut all) = (self.wish(0), self.wish(100));
        many["name"] = "many".into();
        many["count"] = self.dice.number(2..=6).into();
        all["name"] = "all".into();
        let mut claim = claim(name, 1);
        claim["spec"]["devices"]["requests"] = json!([{"name": "r0", "firstAvailable": [many, all]}]);
        claim
    }

    /// Some claims, and last the pod that uses them.
    pub fn probe(&self, name: &str, tally: &mut Tally) -> Vec<Value> {
        let claim = match self.dice.number(1..=100) {
            1..=6 => {
                tally.count(PAIRS);
                hard_claims::claim_for_pairs(self.dice, name)
            }
            7..=16 if self.features == Features::Partitions => {
                tally.count(PARTITIONS);
                hard_claims::claim_for_partitions(self.dice, name)
            }
            17..=22 => self.claim_with_fallback_to_all(name),
            23..=26 if self.features != Features::Partitions => return self.probe_with_administrator_first(name),
            _ => return self.plain_probe(name),
        };
        vec![claim, berth_tests::devices::pod_with(name, &[name])]
    }

    fn probe_with_administrator_first(&self, name: &str) -> Vec<Value> {
        let names = ["admin", "user"].map(|role| format!("{name}-{role}"));
        let [mut admin, mut user] = names.each_ref().map(|name| claim(name, 1));
        *request_of(&mut admin) = self.wish(50);
        request_of(&mut admin)["adminAccess"] = true.into();
        *request_of(&mut user) = self.wish(12);
        vec![admin, user, berth_tests::devices::pod_with(name, &[&names[0], &names[1]])]
    }

    fn plain_probe(&self, name: &str) -> Vec<Value> {
        let mut names = Vec::from_iter((0..self.dice.pick(&[1, 1, 1, 2])).map(|number| format!("{name}-{number}")));
        let mut objects = Vec::from_iter(names.iter().map(|name| self.claim(name, names.last() == Some(name))));
        names.extend(self.dice.chance(8).then(|| format!("taken-node-{}", self.dice.number(0..=1))));
        objects.push(berth_tests::devices::pod_with(name, &Vec::from_iter(names.iter().map(String::as_str))));
        objects
    }
}
