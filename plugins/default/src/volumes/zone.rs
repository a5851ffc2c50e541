use std::cell::OnceCell;
use std::rc::Rc;

use berth_sdk::{Cycle, Events, Kind, LabelKey, Node, Object, Plugin, Reuse, Signature, Status, plugin};

use super::objects::{self, BETA_REGION, BETA_ZONE, CLAIMS, CLASSES, Fields, REGION, VOLUMES, ZONE, ZONE_SEPARATOR};

/// Each label that a volume may have, and the one that stands in for it on a node.
const LABELS: [(&str, &str); 4] = [(BETA_ZONE, ZONE), (BETA_REGION, REGION), (ZONE, ZONE), (REGION, REGION)];

/// Keeps a pod in the zones and regions that its volumes are labelled with.
#[derive(Default)]
pub struct VolumeZone;

pub struct Topology {
    any_key: [LabelKey; 4],
    constraints: Vec<Constraint>,
}

struct Constraint {
    keys: [LabelKey; 2],
    values: Vec<String>,
}

/// The claim's volume, or `None` if the claim rightly has none yet.
fn volume_of<'a>(cycle: &Cycle<'a>, name: &str) -> Result<Option<Object<'a>>, String> {
    let cluster = cycle.cluster();
    if name.is_empty() {
        return Err("PersistentVolumeClaim had no name".into());
    }
    let claim = objects::claim(cluster, cycle.pod(), name)?;
    if let Some(name) = objects::volume_name(claim) {
        let volume = cluster.objects(VOLUMES).get("", name);
        return volume.map(Some).ok_or_else(|| format!("persistentvolume {name:?} not found"));
    }
    let name = claim.class_name();
    match cluster.objects(CLASSES).get("", name) {
        Some(class) if objects::waits_for_first_consumer(class) => Ok(None),
        Some(_) => Err("PersistentVolume had no name".into()),
        None if name.is_empty() => Err("PersistentVolumeClaim had no pv name and storageClass name".into()),
        None => Err(format!("storageclass.storage.k8s.io {name:?} not found")),
    }
}

/// `None` if no volume is tied to a zone or region.
fn topology(cycle: &Cycle) -> Result<Option<Rc<Topology>>, Status> {
    let key = |name| cycle.cluster().label_key(name);
    let mut constraints = Vec::new();
    for claim in cycle.pod().claims().iter().filter(|claim| !claim.is_ephemeral()) {
        let Some(volume) = volume_of(cycle, claim.name()).map_err(Status::unresolvable)? else { continue };
        constraints.extend(LABELS.into_iter().filter_map(|(label, stand_in)| {
            let values = Vec::from_iter(volume.label(label)?.split(ZONE_SEPARATOR).map(|it| it.trim().to_owned()));
            // A list with a hole in it is ignored as a whole.
            (!values.iter().any(String::is_empty)).then(|| Constraint { keys: [label, stand_in].map(key), values })
        }));
    }
    Ok((!constraints.is_empty()).then(|| Rc::new(Topology { any_key: LABELS.map(|it| key(it.0)), constraints })))
}

impl Topology {
    fn admits(&self, node: Node) -> bool {
        let holds = |constraint: &Constraint| {
            let label = constraint.keys.iter().find_map(|key| node.label_of(key));
            label.is_some_and(|label| constraint.values.iter().any(|value| value == label))
        };
        // A cluster in one zone need not label its nodes.
        self.constraints.iter().all(holds) || self.any_key.iter().all(|key| node.value_of(key).is_none())
    }
}

#[plugin(library)]
impl Plugin for VolumeZone {
    /// Filter fills this in if a profile turns PreFilter off.
    type State = OnceCell<Result<Option<Rc<Topology>>, Status>>;
    const READS: &'static [Kind<'static>] = &[CLAIMS, VOLUMES, CLASSES];
    const EVENTS: Events = Events::NODE_ADDED.union(Events::NODE_LABELS);

    fn pre_filter(&self, cycle: &Cycle, state: &mut Self::State) -> Status {
        match state.get_or_init(|| topology(cycle)) {
            Ok(None) => Status::SKIP,
            Ok(Some(_)) => Status::SUCCESS,
            Err(status) => status.clone(),
        }
    }

    fn sign(&self, _: &Cycle, _: &mut Self::State, _: &mut Signature) -> Reuse {
        Reuse::ScoreOnly
    }

    fn filter(&self, cycle: &Cycle, state: &Self::State, node: Node) -> Status {
        match state.get_or_init(|| topology(cycle)) {
            Ok(Some(topology)) if !topology.admits(node) => {
                Status::unresolvable("node(s) had no available volume zone")
            }
            Ok(_) => Status::SUCCESS,
            Err(status) => status.clone(),
        }
    }
}
