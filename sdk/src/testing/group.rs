//! A group, as the host would read it.

use std::collections::BTreeSet;

use berth_abi::frame::{Reply, Tag};
use berth_abi::group::{DomainRecord, GroupTerms, GroupTimes, PartRecord, ResourceRecord};
use berth_abi::{Code, Hook};

use super::host::Host;
use super::pod_cycle::PodCycle;
use super::reply::{tagged, texts};
use crate::status::Status;

/// What a plugin's [`form_group`](crate::Plugin::form_group) gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FormedGroup {
    /// The group's name.
    pub name: String,
    /// The members' UIDs, sorted. A manifest without a UID has `namespace/name`.
    pub members: Vec<String>,
    /// How many of the pending members will do.
    pub needed: i64,
    /// The names of the group's domains, in order.
    pub domains: Vec<String>,
    /// The names of each domain's nodes. A domain with none is the whole cluster.
    pub domain_nodes: Vec<Vec<String>>,
    /// The UIDs of each part's own members, sorted. The harness does not hold them to their part's domains.
    pub parts: Vec<Vec<String>>,
    /// What the group needs in all, by resource.
    pub totals: Vec<(String, i64)>,
    /// How long members wait for each other in Permit, in milliseconds.
    pub timeout_millis: i64,
    /// Since when the group waits, if it saves up room.
    pub saving_since: Option<i64>,
    /// How long its placed members wait for the others, in milliseconds, if it is partly placed.
    pub completion_limit_millis: Option<i64>,
}

/// `Err` is a rejection or a failure.
pub(super) fn form_group(host: &mut Host, cycle: &mut PodCycle) -> Result<Option<FormedGroup>, Status> {
    if !host.has(Hook::FormGroup) {
        return Ok(None);
    }
    let answer = host.ask_plainly(cycle, Hook::FormGroup).accepted()?;
    if answer.status.code() == Code::Skip {
        return Ok(None);
    }
    let group = read(host, &answer.reply);
    let pod = host.world().pod(cycle.pod());
    let is_near = |uid: &String| host.world().pod_with_uid(uid).is_some_and(|it| it.namespace() == pod.namespace());
    if !group.members.iter().all(is_near) {
        return Err(Status::error("its group has a member that is not in the pod's namespace"));
    }
    if !group.members.iter().any(|uid| uid == pod.uid()) {
        return Err(Status::error("its group lacks the pod that it was asked about"));
    }
    Ok(Some(group))
}

fn read(host: &Host, reply: &Reply) -> FormedGroup {
    let GroupTerms { needed, timeout_millis, saving_since, .. } = GroupTerms::decode(reply.values);
    let mut members = texts(reply, Tag::Member);
    let members_of = |part: PartRecord| {
        let uids = part.members.iter().filter_map(|position| members.get(*position as usize).cloned());
        Vec::from_iter(BTreeSet::from_iter(uids))
    };
    let parts = tagged(reply, Tag::Part).map(PartRecord::decode).map(members_of).collect();
    members.sort();
    let totals = tagged(reply, Tag::Resource).filter_map(ResourceRecord::decode);
    let times = tagged(reply, Tag::GroupTimes).map(GroupTimes::decode).last().unwrap_or_default();
    let domains = Vec::from_iter(tagged(reply, Tag::Domain).map(DomainRecord::decode));
    let nodes_of = |domain: &DomainRecord| {
        let nodes = host.world().cluster().nodes();
        let inside = nodes.filter(|node| domain.node_indexes.contains(&(node.index() as u32)));
        inside.map(|node| node.name().to_owned()).collect()
    };
    FormedGroup {
        name: texts(reply, Tag::Group).concat(),
        members,
        needed,
        domain_nodes: domains.iter().map(nodes_of).collect(),
        domains: domains.into_iter().map(|domain| domain.name).collect(),
        parts,
        totals: totals.map(|total| (total.resource.into(), total.amount)).collect(),
        timeout_millis,
        saving_since,
        completion_limit_millis: times.completion_limit,
    }
}
