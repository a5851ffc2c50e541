//! A rule that is evaluated in place gives what the `cel` crate gives.

use berth_sdk::testing::Harness;
use fastrand::Rng;
use rules::Rules;
use serde_json::{Value, json};

const MAPS: [&str; 6] = [
    "node.metadata.labels",
    "node.metadata",
    "node.spec",
    "node.status.allocatable",
    "pod.metadata.labels",
    "node.status.images[0]",
];
const LISTS: [&str; 6] =
    ["node.status.images", "node.spec.taints", "node.status.images[1].names", "['a', 'b']", "[1, 'a']", "[]"];
const KEYS: [&str; 8] = ["a", "b", "cpu", "key", "labels", "names", "sizeBytes", "unschedulable"];

/// It has no regard for types, so that many expressions fail.
struct Generator {
    rng: Rng,
    variables: usize,
}

impl Generator {
    fn one_of(&mut self, choices: &[&str]) -> String {
        self.rng.choice(choices).unwrap().to_string()
    }

    fn range(&mut self) -> String {
        self.one_of(&[MAPS, LISTS].concat())
    }

    fn variable(&mut self) -> String {
        if self.variables == 0 { "node.metadata.name".into() } else { format!("v{}", self.rng.usize(..self.variables)) }
    }

    fn inside(&mut self, variables: usize, depth: u32) -> String {
        let names = Vec::from_iter((self.variables..).take(variables).map(|number| format!("v{number}")));
        self.variables += variables;
        let condition = self.condition(depth);
        self.variables -= variables;
        format!("{}, {condition}", names.join(", "))
    }

    fn value(&mut self, depth: u32) -> String {
        match self.rng.u32(..if depth == 0 { 6 } else { 9 }) {
            0 => format!("'{}'", self.one_of(&KEYS)),
            1 => self.one_of(&["0", "1", "2", "'2'", "2.0", "9223372036854775807", "true", "''"]),
            2 | 3 => self.variable(),
            4 => format!("{}.{}", self.variable(), self.one_of(&KEYS)),
            5 => format!("size({})", self.range()),
            6 => format!("{}[{}]", self.range(), self.value(depth - 1)),
            7 => format!("{}.filter({}).size()", self.range(), self.inside(1, depth - 1)),
            _ => format!("({} {} {})", self.value(0), self.one_of(&["+", "-", "*", "/"]), self.value(depth - 1)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let inner = depth.saturating_sub(1);
        match self.rng.u32(..if depth == 0 { 4 } else { 11 }) {
            0 => format!(
                "{} {} {}",
                self.value(depth),
                self.one_of(&["==", "!=", "<", "<=", ">", ">="]),
                self.value(inner)
            ),
            1 => format!("{} in {}", self.value(depth), self.range()),
            2 => format!("{}.{}('a')", self.variable(), self.one_of(&["startsWith", "endsWith", "contains"])),
            3 => format!("has({}.{})", self.one_of(&MAPS), self.one_of(&KEYS)),
            4 => format!("!({})", self.condition(inner)),
            5 => format!("({} {} {})", self.condition(inner), self.one_of(&["&&", "||"]), self.condition(inner)),
            6 => format!("({} ? {} : {})", self.condition(inner), self.condition(inner), self.condition(inner)),
            7 => {
                let value = self.value(inner);
                let bound = self.inside(1, inner).replacen(", ", &format!(", {value}, "), 1);
                format!("cel.bind({bound})")
            }
            _ => {
                let variables = self.rng.usize(1..=2);
                format!("{}.{}({})", self.range(), self.one_of(&["all", "exists"]), self.inside(variables, inner))
            }
        }
    }
}

fn nodes() -> [Value; 3] {
    let images = json!([{"names": ["a", "ab"], "sizeBytes": 2}, {"names": ["b", "ba"]}, {"sizeBytes": 1}]);
    let full = json!({
        "metadata": {"name": "a", "labels": {"a": "b", "b": "", "key": "a"}},
        "spec": {"unschedulable": true, "taints": [{"key": "a", "effect": "NoSchedule"}]},
        "status": {"allocatable": {"cpu": 2, "memory": "2"}, "images": images},
    });
    let sparse = json!({"metadata": {"name": "ba", "labels": {"b": "b"}}, "spec": {}, "status": {"images": []}});
    [full, sparse, json!({"metadata": {"name": "key"}})].map(|mut node| {
        node["apiVersion"] = "v1".into();
        node["kind"] = "Node".into();
        node
    })
}

/// `None` if the expression is refused.
fn feasible(expression: &str) -> Option<String> {
    let mut harness = Harness::<Rules>::new(&json!({"filter": [{"expression": expression}]})).ok()?;
    nodes().iter().for_each(|node| harness.apply(node));
    let metadata = json!({"name": "web", "namespace": "default", "labels": {"a": "b", "cpu": "2"}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": []}});
    Some(harness.attempt(&pod).feasible().join(" "))
}

#[test]
fn generated_rules_give_the_same_answers_either_way() {
    let mut generator = Generator { rng: Rng::with_seed(1), variables: 0 };
    let mut met = 0;
    for _ in 0..600 {
        let condition = generator.condition(2);
        // An error fails both a condition and its negation. A list that depends on the node is never made in place.
        for expression in [format!("!({condition})"), condition] {
            let Some(in_place) = feasible(&expression) else { continue };
            let by_the_crate = feasible(&format!("[{expression}, node.metadata.name][0]"));
            assert_eq!(Some(&in_place), by_the_crate.as_ref(), "{expression}");
            met += usize::from(!in_place.is_empty());
        }
    }
    assert!(met > 150, "only {met} rules were met by any node");
}
