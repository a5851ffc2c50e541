//! FormGroup: asking plugins which pods go together with this one.

use std::rc::Rc;

use berth_abi::frame::{self, MAX_PERMIT_WAIT, Tag};
use berth_abi::group::{DomainRecord, GroupTerms, GroupTimes, MAX_TOTALS, PartRecord, ResourceRecord};
use berth_abi::{Code, Hook, NodeId, PodId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::diagnosis::Diagnosis;
use super::pre_filter::pre_filter;
use super::reply::protocol_fault;
use super::runner::Framework;
use super::status::Status;
use crate::clock::Millis;
use crate::configuration::PluginIndex;
use crate::plugin::Fault;
use crate::pod_group::{Amount, Domain, Part, PodGroup};
use crate::text::printable;

const MAX_NAME_BYTES: usize = 1024;
const DEFAULT_SAVING_LIMIT: Millis = 60 * 60 * 1000;

pub(crate) enum Formed {
    /// The pod is in no group.
    Alone,
    Group(Box<PodGroup>),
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
                Ok(group) => return Ok(Formed::Group(Box::new(group))),
                Err(fault) => framework.refuse_reply(enabled.plugin, Hook::FormGroup, &fault)?,
            }
        }
        Ok(Formed::Alone)
    });
    formed.or_else(|status| if status.is_error() { Err(status) } else { Ok(Formed::Rejected(status)) })
}

/// The records of a reply to FormGroup, by their tags.
#[derive(Default)]
struct GroupRecords {
    name: Option<String>,
    /// In the order in which parts count them.
    members: Vec<PodId>,
    unconfined: FxHashSet<PodId>,
    domains: Vec<DomainRecord>,
    parts: Vec<PartRecord>,
    part_domains: Vec<DomainRecord>,
    totals: Vec<Amount>,
    times: GroupTimes,
}

impl GroupRecords {
    fn read(framework: &Framework) -> Result<Self, Fault> {
        let mut all = Self::default();
        for record in frame::records(&framework.reply().output).flatten() {
            match record.tag {
                Some(Tag::Group) => {
                    all.name = Some(printable(&String::from_utf8_lossy(record.fields[0]), MAX_NAME_BYTES))
                }
                Some(Tag::Member) => {
                    let [uid, _, anywhere] = record.fields;
                    let member = member_with_uid(framework, uid)?;
                    all.members.push(member);
                    all.unconfined.extend((!anywhere.is_empty()).then_some(member));
                }
                Some(Tag::Domain) => all.domains.push(DomainRecord::decode(record)),
                Some(Tag::Part) => all.parts.push(PartRecord::decode(record)),
                Some(Tag::PartDomain) => all.part_domains.push(DomainRecord::decode(record)),
                Some(Tag::GroupTimes) => all.times = GroupTimes::decode(record),
                Some(Tag::Resource) => {
                    let total = ResourceRecord::decode(record).filter(|_| all.totals.len() < MAX_TOTALS);
                    let total = total.ok_or_else(|| protocol_fault("its group has a bad total, or too many"))?;
                    all.totals
                        .push(Amount { resource: printable(total.resource, MAX_NAME_BYTES), amount: total.amount });
                }
                _ => {}
            }
        }
        Ok(all)
    }
}

fn read_group(framework: &mut Framework, plugin: PluginIndex) -> Result<PodGroup, Fault> {
    let mut records = GroupRecords::read(framework)?;
    if !records.members.contains(&framework.cycle().pod()) {
        return Err(protocol_fault("its group lacks the pod that it was asked about"));
    }
    let parts = read_parts(framework, &mut records)?;
    let whole_cluster = Rc::new(Domain::whole_cluster(framework.env_mut().ids.next_dry_run()));
    let mut domains: Vec<_> =
        records.domains.iter().map(|record| domain_of(framework, record)).collect::<Result<_, _>>()?;
    if domains.is_empty() {
        domains.push(Rc::clone(&whole_cluster));
    }
    let terms = GroupTerms::decode(framework.reply().values);
    Ok(PodGroup {
        plugin,
        name: records.name.unwrap_or_else(|| "Its group".into()),
        members: records.members.into_iter().collect(),
        unconfined: records.unconfined,
        whole_cluster,
        needed: usize::try_from(terms.needed).unwrap_or(0).max(1),
        domains,
        parts,
        totals: records.totals,
        totals_until: records.times.totals_until.unwrap_or(0),
        timeout: terms.timeout_millis.clamp(0, MAX_PERMIT_WAIT),
        backoff: terms.backoff_millis.clamp(0, MAX_PERMIT_WAIT),
        saving_since: terms.saving_since,
        saving_limit: records.times.saving_limit.unwrap_or(DEFAULT_SAVING_LIMIT),
        completion_limit: records.times.completion_limit,
    })
}

/// Leaves in `records.unconfined` the members that are in no part.
fn read_parts(framework: &mut Framework, records: &mut GroupRecords) -> Result<Vec<Part>, Fault> {
    let mut lists = FxHashMap::<u32, Vec<Rc<Domain>>>::default();
    for record in &records.part_domains {
        lists.entry(record.list).or_default().push(domain_of(framework, record)?);
    }
    let lists = FxHashMap::from_iter(lists.into_iter().map(|(number, list)| (number, Rc::<[_]>::from(list))));

    let mut taken = FxHashSet::default();
    let mut parts = Vec::new();
    for record in &records.parts {
        let parent = record.parent.map(|parent| parent as usize);
        let domains = lists.get(&record.list).filter(|_| parent.is_none_or(|parent| parent < parts.len()));
        let domains =
            domains.ok_or_else(|| protocol_fault("one of its parts has no domains, or comes before its parent"))?;
        let member_at =
            |position: &u32| records.members.get(*position as usize).copied().filter(|pod| taken.insert(*pod));
        let members: Option<Vec<PodId>> = record.members.iter().map(member_at).collect();
        let members = members
            .ok_or_else(|| protocol_fault("one of its parts has a pod that is no member, or is in another part"))?;
        let is_unconfined = members.iter().all(|member| records.unconfined.contains(member));
        let name = printable(&record.name, MAX_NAME_BYTES);
        parts.push(Part { name, parent, members, domains: Rc::clone(domains), is_unconfined });
    }
    records.unconfined.retain(|member| !taken.contains(member));
    Ok(parts)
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

/// Runs PreFilter for the total of these members, and of what the group needs for `further` ones. Gives the rejection if a
/// plugin says that more nodes would not help.
pub(crate) fn check_total(
    framework: &mut Framework,
    members: &[PodId],
    further: &[Amount],
) -> Result<Option<Diagnosis>, Status> {
    let mut records = Vec::new();
    for member in members {
        let member = framework.cluster().pod_at(*member);
        frame::put_record(&mut records, Tag::Member, &[member.uid().as_bytes(), member.name().as_bytes()]);
    }
    for Amount { resource, amount } in further {
        ResourceRecord { resource, amount: *amount }.put(&mut records);
    }
    framework.cycle_mut().input_mut().extend(records);
    let diagnosis = pre_filter(framework, &mut Vec::new())?;
    Ok(diagnosis.condition_reason().is_some().then_some(diagnosis))
}
