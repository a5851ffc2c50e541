//! Prefers the nodes whose name ends in the same digit as the pod's.

use berth_sdk::{Cycle, MAX_NODE_SCORE, Node, Nodes, Plugin, Reuse, Signature, Status, plugin};

#[derive(Default)]
pub struct NodeNumber;

fn last_digit(name: &str) -> Option<u8> {
    name.bytes().last().filter(u8::is_ascii_digit)
}

#[plugin]
impl Plugin for NodeNumber {
    /// The pod's digit.
    type State = Option<u8>;
    const READS_POD_DOCUMENT: bool = false;

    /// Pods with the same digit share their scores.
    fn sign(&self, cycle: &Cycle, _: &mut Option<u8>, signature: &mut Signature) -> Reuse {
        signature.add(last_digit(cycle.pod().name()));
        Reuse::PerNode
    }

    fn pre_score(&self, cycle: &Cycle, digit: &mut Option<u8>, _: Nodes) -> Status {
        *digit = last_digit(cycle.pod().name());
        Status::SUCCESS
    }

    fn score(&self, _: &Cycle, digit: &Option<u8>, node: Node) -> Result<i64, Status> {
        Ok(if digit.is_some() && last_digit(node.name()) == *digit { MAX_NODE_SCORE } else { 0 })
    }
}

#[cfg(test)]
mod tests {
    use berth_sdk::testing::{Harness, json};

    #[test]
    fn only_an_equal_last_digit_scores() {
        let nodes = ["node-3", "node-13", "node-4", "node-x"];
        let mut harness = Harness::<super::NodeNumber>::new(&json!({})).unwrap();
        for name in nodes {
            harness.apply(&json!({"kind": "Node", "metadata": {"name": name}}));
        }
        for (pod, scores) in [("web-3", [100, 100, 0, 0]), ("web-x", [0; 4])] {
            let attempt = harness.attempt(&json!({"kind": "Pod", "metadata": {"name": pod}}));
            assert_eq!(nodes.map(|node| attempt.score(node).unwrap()), scores, "{pod}");
        }
    }
}
