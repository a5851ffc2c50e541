//! Filters that walk all of a node's images or labels: the same as the rules of `berth-bench languages`.

use berth_sdk::{Cycle, Kind, Node, Plugin, Status, plugin};
use serde::Deserialize;

#[derive(Deserialize)]
struct Config {
    walks: Field,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Field {
    Images,
    Labels,
}

struct NodeFields(Field);

#[plugin]
impl Plugin for NodeFields {
    type Config = Config;
    /// What the filter compares with: the pod's image, or its name.
    type State = String;

    const READS: &'static [Kind<'static>] = &[Kind::NODE];

    fn new(config: Config) -> Result<Self, String> {
        Ok(Self(config.walks))
    }

    fn pre_filter(&self, cycle: &Cycle, of_pod: &mut String) -> Status {
        let path = match self.0 {
            Field::Images => "spec.containers.0.image",
            Field::Labels => "metadata.name",
        };
        *of_pod = cycle.pod().document().path(path).as_str().unwrap_or_default().into();
        Status::SUCCESS
    }

    fn filter(&self, _: &Cycle, of_pod: &String, node: Node) -> Status {
        let passes = match self.0 {
            Field::Images => {
                let images = node.document().get("status").get("images").items();
                images.flat_map(|image| image.get("names").items()).any(|name| name.as_str() == Some(of_pod))
            }
            Field::Labels => node.labels().iter().all(|(key, value)| !key.ends_with("/pool") || value != of_pod),
        };
        if passes { Status::SUCCESS } else { Status::unresolvable("node(s) did not suit the pod") }
    }
}
