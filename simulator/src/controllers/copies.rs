//! Further copies of a pod, or of a workload's pod, for asking how many fit.

use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::admission::Admission;
use super::creation::{Creation, Creator};
use super::workloads::{self, PodMaker};
use crate::read::json::{self, set};
use crate::read::object::Object;
use crate::read::schema::Schemas;
use crate::read::warnings::Warnings;
use crate::read::{Manifest, Turn};

/// The pod or workload that is copied.
pub struct Original {
    origin: String,
    name: String,
    maker: PodMaker,
}

#[derive(Clone)]
pub struct Copies {
    original: Rc<Original>,
    creation: Creation,
    made: u64,
}

impl Original {
    pub fn new(object: Object, cluster: &[Object], admission: &Admission, warnings: &mut Warnings) -> Result<Self> {
        let origin = object.origin();
        let mut warn = |text: String| warnings.push(format!("{origin}: {text}"));
        let maker = maker(&object, cluster, admission, &mut warn).with_context(|| origin.clone())?;
        let name = if object.name().is_empty() { object.name_prefix()? } else { format!("{}-", object.name()) };
        Ok(Self { origin, name, maker })
    }
}

fn maker(object: &Object, cluster: &[Object], admission: &Admission, warn: &mut dyn FnMut(String)) -> Result<PodMaker> {
    let mut tree = object.tree()?;
    if !object.is_applied() {
        Schemas::default().check(object, &tree, warn)?;
    }
    if object.is_workload() {
        let replica_set = workloads::replica_set_of(object, cluster)?;
        return PodMaker::new(object, replica_set.as_deref(), admission, warn);
    }
    for field in ["uid", "creationTimestamp", "deletionTimestamp", "resourceVersion"] {
        json::remove(&mut tree, "/metadata", field);
    }
    json::remove(&mut tree, "/spec", "nodeName");
    json::remove(&mut tree, "", "status");
    admission.admit(&mut tree, warn)?;
    Ok(PodMaker::of_pod(tree))
}

impl Copies {
    pub(super) fn new(original: Original, creation: Creation) -> Self {
        Self { original: Rc::new(original), creation, made: 0 }
    }

    /// The manifests of one more pod, which evicts nothing. The claims and owner that the pod needs come first.
    pub fn make_next(&mut self) -> Result<Vec<Manifest>> {
        let Original { origin, name, maker } = &*self.original;
        let mut made = maker.make(&format!("{name}copy-{}", self.made), self.made).with_context(|| origin.clone())?;
        set(&mut made.pod, &["spec"], "preemptionPolicy", "Never");
        if self.made == 0 {
            // Default spreading finds the copies through their owner.
            let owners = [maker.replica_set(), Some(maker.workload())];
            if let Some(owner) = owners.into_iter().flatten().find(|owner| **owner != Value::Null) {
                self.creation.create(origin, owner.clone(), Creator::Controller)?;
            }
        }
        self.creation.create_pod(origin, made, Turn::default())?;
        self.made += 1;
        self.creation.take_manifests()
    }
}
