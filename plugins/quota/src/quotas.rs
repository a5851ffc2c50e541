//! Each namespace's quota. It is a cache, in which an object is read once.

use std::rc::Rc;

use berth_sdk::Cluster;
use rustc_hash::FxHashMap;

use crate::elastic_quota::{ELASTIC_QUOTAS, ElasticQuota};

/// Namespaces that are gone are not noticed, so the cache starts afresh at this size.
const MAX_KEPT: usize = 10_000;

struct Read {
    revision: u64,
    quota: Result<Rc<ElasticQuota>, String>,
}

#[derive(Default)]
pub struct Quotas(FxHashMap<Box<str>, Read>);

impl Quotas {
    /// `None` if the namespace has no quota. An error is a sentence for the namespace's pods.
    pub fn of(&mut self, namespace: &str, cluster: Cluster) -> Option<Result<Rc<ElasticQuota>, String>> {
        let mut objects = cluster.objects(ELASTIC_QUOTAS).in_namespace(namespace);
        let object = objects.next()?;
        if objects.len() > 0 {
            return Some(Err(format!(
                "namespace {namespace} has {} ElasticQuotas, and may have one",
                objects.len() + 1
            )));
        }
        if let Some(known) = self.0.get(namespace).filter(|known| known.revision == object.revision()) {
            return Some(known.quota.clone());
        }
        if self.0.len() >= MAX_KEPT {
            self.0.clear();
        }
        let quota = ElasticQuota::read(object).map(Rc::new);
        self.0.insert(namespace.into(), Read { revision: object.revision(), quota: quota.clone() });
        Some(quota)
    }
}
