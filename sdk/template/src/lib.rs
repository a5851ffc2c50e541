use berth_sdk::{Cycle, Node, Plugin, Status, plugin};

/// Keeps a pod on the nodes that have the same value of a label, by default `team`.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct SameLabel {
    label: Option<String>,
}

#[plugin]
impl Plugin for SameLabel {
    type Config = Self;

    fn filter(&self, cycle: &Cycle, _: &(), node: Node) -> Status {
        let key = self.label.as_deref().unwrap_or("team");
        match cycle.pod().label(key) {
            Some(value) if node.label(key) != Some(value) => {
                Status::unresolvable("node(s) didn't share the pod's label")
            }
            _ => Status::SUCCESS,
        }
    }
}

#[cfg(test)]
mod tests;
