//! One team, in its place in the tree.

use std::rc::Rc;

use berth_sdk::Cluster;

use super::queue::ROOT;
use super::terms::Terms;
use crate::amounts::Amounts;
use crate::device_names::under_both_names;

pub struct Team {
    /// Its position among the teams.
    pub index: usize,
    /// An ElasticQuota's namespace, or a Queue's name.
    pub name: String,
    /// Such as `ElasticQuota team-a/gpus`.
    pub title: String,
    /// With what its children are promised, where its own `min` is silent.
    pub terms: Terms,
    /// What is guaranteed to its siblings.
    pub withheld: Amounts,
    pub parent: Option<Rc<Team>>,
    pub has_children: bool,
    /// Its object is well-formed, so that `terms` are what was meant.
    pub is_readable: bool,
    /// A sentence on why the team gets nothing more.
    pub problem: Option<String>,
}

impl Team {
    /// The team, its parent, and so on.
    pub fn lineage(self: &Rc<Self>) -> impl Iterator<Item = &Rc<Self>> {
        std::iter::successors(Some(self), |team| team.parent.as_ref())
    }

    pub fn is_root(&self) -> bool {
        self.has_children && self.name == ROOT
    }

    /// Whether it is that team, or below it.
    pub fn is_within(self: &Rc<Self>, other: &Self) -> bool {
        self.lineage().any(|team| team.index == other.index)
    }

    /// A sentence on why no pod can be placed in this team.
    pub fn refusal(&self) -> Option<String> {
        let title = &self.title;
        let with_children = || self.has_children.then(|| format!("{title} has child queues, so use one of those"));
        self.problem.clone().or_else(with_children)
    }

    /// Whether `min` names any of what is requested.
    pub fn promises_any_of(&self, request: &Amounts) -> bool {
        request.used().any(|(resource, _)| self.terms.min.named(resource).is_some())
    }

    /// The devices and extended resources in the request that `min` has under none of their names.
    pub fn unpromised(&self, request: &Amounts, cluster: Cluster) -> Amounts {
        let promised = under_both_names(self.terms.min.iter().map(|(resource, _)| (resource, 1)).collect(), cluster);
        request.used().filter(|(resource, _)| resource.contains('/') && promised.get(resource) == 0).collect()
    }

    /// `min`, with none of the request's devices that it does not promise.
    pub fn strict_min(&self, request: &Amounts, cluster: Cluster) -> Amounts {
        self.terms.min.plus(&self.unpromised(request, cluster).iter().map(|(resource, _)| (resource, 0)).collect())
    }
}
