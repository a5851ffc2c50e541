//! Kubernetes' own PodGroup may state a priority, which then counts for its pods in place of theirs.

use berth_abi::Value;
use berth_objects::PodRecord;
use rustc_hash::FxHashMap;

struct GroupPriority {
    priority: Option<i32>,
    may_preempt: bool,
}

/// Groups go by `namespace/name`.
#[derive(Default)]
pub(super) struct GroupPriorities {
    groups: FxHashMap<String, GroupPriority>,
    /// The latest version of each pod that has come before its group, by the group and then by UID.
    early_pods: FxHashMap<String, FxHashMap<String, PodRecord>>,
}

impl GroupPriorities {
    /// Gives the pods that have come before the group, and that must now be set again.
    pub fn set_group(&mut self, key: &str, spec: Value) -> Vec<PodRecord> {
        let priority = spec.get("priority").as_i64().and_then(|priority| priority.try_into().ok());
        let may_preempt = spec.get("preemptionPolicy").as_str() != Some("Never");
        self.groups.insert(key.into(), GroupPriority { priority, may_preempt });
        self.early_pods.remove(key).unwrap_or_default().into_values().collect()
    }

    pub fn remove_group(&mut self, key: &str) {
        self.groups.remove(key);
    }

    pub fn forget_pod(&mut self, namespace: &str, group: &str, uid: &str) {
        let key = format!("{namespace}/{group}");
        let Some(pods) = self.early_pods.get_mut(&key) else { return };
        pods.remove(uid);
        if pods.is_empty() {
            self.early_pods.remove(&key);
        }
    }

    /// The pod as its group would have it. `None` if it stands as it is, at least until its group is known.
    pub fn apply_to(&mut self, record: &PodRecord) -> Option<PodRecord> {
        let detail = record.detail();
        if detail.scheduling_group.is_empty() {
            return None;
        }
        let key = format!("{}/{}", detail.namespace, detail.scheduling_group);
        let Some(group) = self.groups.get(&key) else {
            self.early_pods.entry(key).or_default().insert(detail.uid.clone(), record.clone());
            return None;
        };
        let mut ranked = record.clone();
        ranked.set_priority(group.priority.unwrap_or(detail.priority), group.may_preempt && detail.may_preempt);
        Some(ranked)
    }
}
