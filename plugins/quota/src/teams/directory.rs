//! The teams as they now are. It is a cache: each version of an object is read once, and the tree is rebuilt only when
//! one says something new.

use std::rc::Rc;

use berth_sdk::{Cluster, Kind, Object, Objects};
use rustc_hash::FxHashMap;

use super::elastic_quota::{self, ELASTIC_QUOTAS, KOORDINATOR_QUOTAS};
use super::queue::{self, QUEUES};
use super::terms::Written;
use super::tree::{Assignment, Teams};
use crate::marks::QUEUE_NAME;

pub const NAMESPACES: Kind = Kind::new("v1", "Namespace", "namespaces");

/// What the objects of one kind say.
struct Reading<T> {
    revision: u64,
    /// By the object's revision.
    by_object: FxHashMap<u64, Option<Rc<T>>>,
    said: Vec<Rc<T>>,
}

impl<T> Default for Reading<T> {
    fn default() -> Self {
        Self { revision: 0, by_object: FxHashMap::default(), said: Vec::new() }
    }
}

impl<T: Eq> Reading<T> {
    /// Tells whether they say anything else than before.
    fn refresh(&mut self, objects: Objects, read: impl Fn(Object) -> Option<T>) -> bool {
        if std::mem::replace(&mut self.revision, objects.revision()) == objects.revision() {
            return false;
        }
        let mut known = std::mem::take(&mut self.by_object);
        self.by_object.reserve(known.len());
        let before = std::mem::take(&mut self.said);
        for object in objects.iter() {
            let said = known.remove(&object.revision()).unwrap_or_else(|| read(object).map(Rc::new));
            self.said.extend(said.clone());
            self.by_object.insert(object.revision(), said);
        }
        self.said != before
    }
}

fn read_namespace(object: Object) -> Option<Assignment> {
    let namespace = object.name();
    let mark = |field| object.document().path(field).get(QUEUE_NAME).as_str().filter(|name| !name.is_empty());
    let queue = match (mark("metadata.labels"), mark("metadata.annotations")) {
        (Some(label), Some(annotation)) if label != annotation => Err(format!(
            "namespace {namespace} names the Queue {label} in its label {QUEUE_NAME}, and {annotation} in its annotation"
        )),
        (label, annotation) => Ok(label.or(annotation)?.into()),
    };
    Some(Assignment { namespace: namespace.into(), queue })
}

#[derive(Default)]
pub struct Directory {
    queues: Reading<Written>,
    quotas: Reading<Written>,
    koordinator_quotas: Reading<Written>,
    namespaces: Reading<Assignment>,
}

impl Directory {
    /// The teams, if they have changed since the last call.
    pub fn refresh(&mut self, cluster: Cluster) -> Option<Teams> {
        let read_quota = |object: Object| Some(elastic_quota::read(object));
        let changes = [
            self.queues.refresh(cluster.objects(QUEUES), |object| Some(queue::read(object))),
            self.quotas.refresh(cluster.objects(ELASTIC_QUOTAS), read_quota),
            self.koordinator_quotas.refresh(cluster.objects(KOORDINATOR_QUOTAS), read_quota),
            self.namespaces.refresh(cluster.objects(NAMESPACES), read_namespace),
        ];
        changes.contains(&true).then(|| {
            let quotas = [&self.quotas.said[..], &self.koordinator_quotas.said].concat();
            Teams::new(&self.queues.said, &quotas, &self.namespaces.said)
        })
    }
}
