use anyhow::Result;
use berth_benches::objects::{self, Size::Realistic};
use berth_objects::{NodeRecord, PodRecord};

/// A node and the pod on it, parsed ahead so that parsing is not timed.
pub struct Records {
    pub node: NodeRecord,
    pub resident: PodRecord,
}

pub fn cluster(nodes: usize) -> Result<Vec<Records>> {
    let mut cluster = Vec::with_capacity(nodes);
    for index in 0..nodes {
        let node = NodeRecord::parse(&objects::node(Realistic, index, false).to_string())?;
        let (resident, _) = objects::resident(index);
        cluster.push(Records { node, resident: PodRecord::parse(&resident.to_string())? });
    }
    Ok(cluster)
}
