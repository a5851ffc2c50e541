//! Further copies of a pod, or of a workload's pod, for asking how many fit.

use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::admission::Admission;
use super::creation::{Creation, Creator};
use super::workloads::operators::{self, Templates, Troupe};
use super::workloads::{self, MAX_PODS, PodMaker};
use crate::read::json::{self, set};
use crate::read::object::Object;
use crate::read::operators::Operator;
use crate::read::schema::Schemas;
use crate::read::warnings::Warnings;
use crate::read::{Manifest, Turn};

/// The pod or workload that is copied.
pub struct Original {
    origin: String,
    name: String,
    maker: Maker,
}

enum Maker {
    OfPods(PodMaker),
    /// A copy has all the pods of an operator's object.
    OfObjects(Troupe),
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
        let mut warn = |text: String| warnings.leave_out(&object.place().file, &format!("{}: {text}", object.title()));
        let maker = match object.operator() {
            Some(operator) => troupe(&object, operator, cluster, admission, &mut warn).map(Maker::OfObjects),
            None => maker(&object, cluster, admission, &mut warn).map(Maker::OfPods),
        };
        let maker = maker.with_context(|| origin.clone())?;
        let name = if object.name().is_empty() { object.name_prefix()? } else { format!("{}-", object.name()) };
        Ok(Self { origin, name, maker })
    }
}

fn troupe(
    object: &Object,
    operator: &'static Operator,
    cluster: &[Object],
    admission: &Admission,
    warn: &mut dyn FnMut(String),
) -> Result<Troupe> {
    let mut templates = Templates::new();
    if let Some(reference) = operators::reference_of(object)?
        && let Some(workload) = cluster.iter().find(|it| it.is_workload() && it.key() == reference)
    {
        templates.insert(reference, workload.tree()?["spec"]["template"].take());
    }
    let troupe = Troupe::new(object, operator, &templates, admission, warn)?.into_unit();
    ensure!((1..=MAX_PODS).contains(&troupe.size()), "it must have from 1 to {MAX_PODS} pods");
    Ok(troupe)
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

    pub fn pods_in_each(&self) -> usize {
        match &self.original.maker {
            Maker::OfPods(_) => 1,
            Maker::OfObjects(troupe) => troupe.size(),
        }
    }

    /// The manifests of one more copy, which evicts nothing. The claims and owners that a pod needs come before it.
    pub fn make_next(&mut self) -> Result<Vec<Manifest>> {
        let Original { origin, name, maker } = &*self.original;
        let name = format!("{name}copy-{}", self.made);
        // Default spreading finds a pod's siblings through their owner.
        let (owners, pods) = match maker {
            Maker::OfPods(maker) => {
                let owner =
                    [maker.replica_set(), Some(maker.workload())].into_iter().flatten().find(|it| !it.is_null());
                let made = maker.make(&name, self.made).with_context(|| origin.clone())?;
                (Vec::from_iter(owner.filter(|_| self.made == 0).cloned()), vec![made])
            }
            Maker::OfObjects(troupe) => {
                let object = troupe.object(&name);
                let pods = troupe.make(&object, &[]);
                (troupe.replica_sets(&object).into_iter().chain([object]).collect(), pods)
            }
        };
        for owner in owners {
            self.creation.create(origin, owner, Creator::Controller)?;
        }
        for mut made in pods {
            set(&mut made.pod, &["spec"], "preemptionPolicy", "Never");
            self.creation.create_pod(origin, made, Turn::default())?;
        }
        self.made += 1;
        self.creation.take_manifests()
    }

    /// Why the API server has refused a claim of the latest copy, if it has.
    pub fn take_refusal(&mut self) -> Option<String> {
        self.creation.take_refusals().pop()
    }
}
