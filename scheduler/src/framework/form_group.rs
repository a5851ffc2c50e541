//! FormGroup: asking plugins which pods go together with this one.

use std::rc::Rc;

use berth_abi::frame::{self, MAX_PERMIT_WAIT, Tag};
use berth_abi::group::{DomainRecord, GroupTerms};
use berth_abi::{Code, Hook, NodeId, PodId};
use rustc_hash::FxHashSet;

use super::diagnosis::Diagnosis;
use super::pre_filter::pre_filter;
use super::reply::protocol_fault;
use super::runner::Framework;
use super::status::Status;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;
use crate::pod_group::{Domain, PodGroup};
use crate::text::printable;

const MAX_NAME_BYTES: usize = 1024;

pub(crate) enum Formed {
    /// The pod is in no group.
    Alone,
    Group(PodGroup),
    /// A plugin says that the pod must wait.
    Rejected(Status),
}

/// `Err` is a failure, not a rejection.
pub(crate) fn form_group(framework: &mut Framework) -> Result<Formed, Status> {
    let formers = framework.profile().at(Hook::FormGroup);
    if formers.is_empty() {
        return Ok(Formed::Alone);
    }
    if let Some(mut devices) = framework.dynamic_resources() {
        devices.prepare_claims();
    }
    let formed = framework.extension_point(Hook::FormGroup, |framework| {
        for enabled in formers {
            if framework.call(enabled.plugin, Hook::FormGroup, &[])? == Code::Skip {
                continue;
            }
            match read_group(framework, enabled.plugin) {
                Ok(group) => return Ok(Formed::Group(group)),
                Err(fault) => framework.refuse_reply(enabled.plugin, Hook::FormGroup, &fault)?,
            }
        }
        Ok(Formed::Alone)
    });
    formed.or_else(|status| if status.is_error() { Err(status) } else { Ok(Formed::Rejected(status)) })
}

fn read_group(framework: &mut Framework, plugin: PluginIndex) -> Result<PodGroup, Fault> {
    let mut name = String::from("Its group");
    let mut members = FxHashSet::default();
    let mut unconfined = FxHashSet::default();
    let mut records = Vec::new();
    for record in frame::records(&framework.reply().output).flatten() {
        match record.tag {
            Some(Tag::Group) => name = printable(&String::from_utf8_lossy(record.fields[0]), MAX_NAME_BYTES),
            Some(Tag::Member) => {
                let [uid, _, anywhere] = record.fields;
                let member = member_with_uid(framework, uid)?;
                members.insert(member);
                unconfined.extend((!anywhere.is_empty()).then_some(member));
            }
            Some(Tag::Domain) => records.push(DomainRecord::decode(record)),
            _ => {}
        }
    }
    if !members.contains(&framework.cycle().pod()) {
        return Err(protocol_fault("its group lacks the pod that it was asked about"));
    }
    let cluster = DomainRecord { name: "the cluster".into(), room: u32::MAX, capacity: u32::MAX, ..Default::default() };
    let whole_cluster = domain_of(framework, &cluster)?;
    if records.is_empty() {
        records.push(cluster);
    }
    let terms = GroupTerms::decode(framework.reply().values);
    Ok(PodGroup {
        plugin,
        name,
        members,
        unconfined,
        whole_cluster,
        needed: usize::try_from(terms.needed).unwrap_or(0).max(1),
        domains: records.iter().map(|record| domain_of(framework, record)).collect::<Result<_, _>>()?,
        timeout: terms.timeout_millis.clamp(0, MAX_PERMIT_WAIT),
        backoff: terms.backoff_millis.clamp(0, MAX_PERMIT_WAIT),
        saving_since: terms.saving_since,
    })
}

fn member_with_uid(framework: &Framework, uid: &[u8]) -> Result<PodId, Fault> {
    let member = str::from_utf8(uid).ok().and_then(|uid| framework.env().cache.pod_by_uid(uid));
    let member = member.filter(|member| framework.cluster().pod_at(*member).namespace() == framework.pod().namespace());
    member.ok_or_else(|| protocol_fault("its group has a member that is not in the pod's namespace"))
}

fn domain_of(framework: &mut Framework, record: &DomainRecord) -> Result<Rc<Domain>, Fault> {
    let nodes = record.node_indexes.iter().map(|index| framework.env().cache.snapshot().node_by_index(*index));
    let nodes: Option<Vec<NodeId>> = nodes.collect();
    let mut nodes = nodes.ok_or_else(|| protocol_fault("one of its domains has a node that does not exist"))?;
    nodes.sort_unstable();
    nodes.dedup();
    Ok(Rc::new(Domain {
        id: framework.env_mut().ids.next_dry_run(),
        name: printable(&record.name, MAX_NAME_BYTES),
        nodes: (!nodes.is_empty()).then_some(nodes),
        level: record.level,
        room: record.room as usize,
        capacity: record.capacity as usize,
    }))
}

/// Runs PreFilter for the members' total, and gives the rejection if a plugin says that more nodes would not help.
pub(crate) fn check_total(framework: &mut Framework, members: &[PodId]) -> Result<Option<Diagnosis>, Status> {
    let mut records = Vec::new();
    for member in members {
        let member = framework.cluster().pod_at(*member);
        frame::put_record(&mut records, Tag::Member, &[member.uid().as_bytes(), member.name().as_bytes()]);
    }
    framework.cycle_mut().input_mut().extend(records);
    let diagnosis = pre_filter(framework, &mut Vec::new())?;
    Ok(diagnosis.condition_reason().is_some().then_some(diagnosis))
}
