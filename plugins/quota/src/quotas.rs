//! Each namespace's quota. It is a cache, in which an object is read once.

use std::cell::RefCell;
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
pub struct Quotas(RefCell<FxHashMap<Box<str>, Read>>);

impl Quotas {
    /// `None` if the namespace has no quota. An error is a sentence for the namespace's pods.
    pub fn of(&self, namespace: &str, cluster: Cluster) -> Option<Result<Rc<ElasticQuota>, String>> {
        let mut objects = cluster.objects(ELASTIC_QUOTAS).in_namespace(namespace);
        let object = objects.next()?;
        if objects.len() > 0 {
            return Some(Err(format!(
                "namespace {namespace} has {} ElasticQuotas, and may have one",
                objects.len() + 1
            )));
        }
        let mut cache = self.0.borrow_mut();
        if let Some(known) = cache.get(namespace).filter(|known| known.revision == object.revision()) {
            return Some(known.quota.clone());
        }
        if cache.len() >= MAX_KEPT {
            cache.clear();
        }
        let quota = ElasticQuota::read(object).map(Rc::new);
        cache.insert(namespace.into(), Read { revision: object.revision(), quota: quota.clone() });
        Some(quota)
    }

    pub fn valid(&self, namespace: &str, cluster: Cluster) -> Option<Rc<ElasticQuota>> {
        self.of(namespace, cluster)?.ok()
    }

    /// Each with its namespace.
    pub fn all_valid<'a>(&self, cluster: Cluster<'a>) -> impl Iterator<Item = (&'a str, Rc<ElasticQuota>)> {
        let namespaces = cluster.objects(ELASTIC_QUOTAS).iter().map(|object| object.namespace());
        namespaces.filter_map(move |namespace| Some((namespace, self.valid(namespace, cluster)?)))
    }
}
