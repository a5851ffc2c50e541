//! Holds the types to the numbers in `docs/internals/abi.md`, on which built plugins rely.

use std::mem::offset_of;

use bitflags::Flags;

use crate::container::{self, hash};
use crate::detail::{NodeDetail, PodDetail, SameLabelPodsKey};
use crate::document::{ArchivedField as Field, Document};
use crate::frame::{Header, Tag};
use crate::layout::*;
use crate::region::ROOT;
use crate::selector::Pair;
use crate::*;

// The layouts do not depend on what is held.
type List = container::List<PodRow>;
type Item = container::Item<PodRow>;
type Map = container::Map<Kinds>;
type Slot = container::Slot<Kinds>;
type Entry = container::Entry<Kinds>;

const PAGE: &str = include_str!("../../docs/internals/abi.md");

/// Each name in backticks that follows a number.
fn numbered(text: &str) -> Vec<(usize, &str)> {
    let words = Vec::from_iter(text.split_whitespace());
    words.windows(2).filter_map(|it| Some((it[0].parse().ok()?, it[1].strip_prefix('`')?.split('`').next()?))).collect()
}

fn row(start: String) -> Vec<(usize, &'static str)> {
    numbered(PAGE.lines().find(|line| line.starts_with(&start)).expect(&start))
}

/// Names, each with its offset or value.
pub(crate) type Numbered = Vec<(usize, &'static str)>;

/// Each record's name, size and fields.
pub(crate) fn records() -> Vec<(&'static str, usize, Numbered)> {
    macro_rules! list {
        ($($type:ident: $($field:ident)*;)*) => {
            vec![$((stringify!($type), size_of::<$type>(), vec![$((offset_of!($type, $field), stringify!($field))),*])),*]
        };
    }
    list! {
        Header: hook snapshot cycle source_cycle now queued_at pod other_pod store nodes node_count results input
            input_len output output_capacity output_len status values;
        Root: generation node_indexes nodes waiting nodes_by_name pods_by_name columns label_values images same_label_pods
            same_label_pods_by_label terms terms_by_label pods_by_claim kinds pods_by_scheduling_group nominated preempted
            kubernetes_minor nodes_revision;
        NodeRow: flags index allocatable_pods pod_count allocatable requested non_zero_requested allocatable_storage
            requested_storage name detail pods finished images allocatable_scalars requested_scalars document protobuf
            devices revision;
        PodRow: state node placed_at detail cycle_document document protobuf same_label_pods terms;
        List: items len capacity;
        Item: handle count;
        Map: slots len capacity;
        Slot: hash entry;
        Entry: key_len uses list link number;
        KindMaps: objects namespaces revision changes change_count;
        ChangeRow: kind_revision old_revision entry;
        NodeDetail: labels annotations taints conditions uid;
        PodDetail: requests non_zero_requests scoring_requests created_at started_at scalar_requests overhead name
            namespace uid scheduler_name labels annotations containers host_ports tolerations node_selector
            required_node_affinity preferred_node_affinity affinity_terms spread_constraints claims disks
            scheduling_gates owner node_name priority qos phase terminating may_preempt resource_claims claim_references
            scheduling_group active_deadline_seconds volume_images;
        Device: attributes driver pool name classes capacities index is_shareable is_allocated is_available is_tainted;
        Capacity: name total left;
        ResourceClaim: name claim_name is_generated;
        Pair: key value;
        Field: key value;
        Amount: name value;
        Taint: key value effect;
        Toleration: key value effect any_value;
        Container: name image requests limits kind;
        HostPort: ip protocol port;
        Requirement: key operator values;
        NodeSelectorTerm: match_expressions match_fields weight;
        AffinityTerm: topology_key namespaces namespace_selector selector weight kind;
        SpreadConstraint: topology_key selector max_skew min_domains is_required honors_node_affinity honors_taints;
        Claim: name is_ephemeral;
        Disk: source id is_read_only;
        Owner: api_version kind name uid;
        SameLabelPodsKey: namespace labels terminating;
    }
}

/// Each one-byte enum's name and values.
pub(crate) fn enums() -> Vec<(&'static str, Numbered)> {
    macro_rules! list {
        ($($type:ident: $($value:ident)*;)*) => {vec![$({
            // A value that is added does not compile.
            let _ = |value: $type| match value { $($type::$value => ()),* };
            (stringify!($type), vec![$(($type::$value as usize, stringify!($value))),*])
        }),*]};
    }
    list! {
        TaintEffect: NoSchedule PreferNoSchedule NoExecute;
        Operator: In NotIn Exists DoesNotExist Gt Lt;
        ContainerKind: App Init Sidecar;
        AffinityKind: RequiredAffinity RequiredAntiAffinity PreferredAffinity PreferredAntiAffinity;
        Qos: BestEffort Burstable Guaranteed;
        Phase: Pending Running Succeeded Failed Unknown;
    }
}

#[test]
fn every_offset_and_size_is_as_documented() {
    for (name, size, fields) in records() {
        assert_eq!(row(format!("| {name} | {size} |")), fields);
    }
}

#[test]
fn every_number_is_as_documented() {
    for (name, values) in enums() {
        assert_eq!(row(format!("| {name} |")), values);
    }
    let documented = numbered(PAGE);
    let check = |number: usize, name: &str| assert!(documented.contains(&(number, name)), "{number} {name}");
    for hook in Hook::ALL {
        check(*hook as usize, hook.name());
    }
    for code in Code::ALL {
        check(*code as usize, code.name());
    }
    for tag in Tag::ALL {
        check(*tag as usize, tag.name());
    }
    for state in (0..6).map(PodState::decode) {
        check(state as usize, &format!("{state:?}"));
    }
    assert!(Events::FLAGS.iter().all(|event| PAGE.contains(&format!("`{}`", event.name()))));
    assert!(PAGE.contains(&format!("`zone` gives `{:#010x}`", hash(b"zone"))));
    assert_eq!([NODE_PRESENT, NODE_UNSCHEDULABLE, NODE_TAINTED, NODE_HOST_PORTS], [1, 2, 4, 8]);
    assert_eq!((ROOT.offset(), COLUMN_PAGE, Header::SIZE), (4096, 64, 256));
}

#[test]
fn rkyv_encodes_as_documented() {
    macro_rules! check {
        ($value:expr => $($part:expr),*) => {
            let Ok(bytes) = rkyv::api::high::to_bytes_in::<_, rkyv::rancor::Panic>(&$value, Vec::new());
            assert_eq!(bytes, [$(&$part[..]),*].concat());
        };
    }
    let word = i32::to_le_bytes;
    let short = b"abc\xff\xff\xff\xff\xff";
    check!(String::from("abc") => short);
    check!("x".repeat(8) => [b'x'; 8]);
    check!("x".repeat(68) => [b'x'; 68], word(1 << 8 | 0x80 | 4), word(-68));
    check!(vec![7_u32, 8] => word(7), word(8), word(-8), word(2));
    check!(Some(String::from("abc")) => word(1), short);
    check!([None, Some(TaintEffect::NoExecute)] => [0, 0, 1, 2]);
    check!(Document::Null => [0; 16]);
    check!(Document::Bool(true) => [1, 1], [0; 14]);
    check!(Document::Integer(-1) => word(2), word(0), [0xff; 8]);
    check!(Document::Float(1.5) => word(3), word(0), 1.5_f64.to_le_bytes());
    check!(Document::String("abc".into()) => word(4), short, word(0));
    check!(Document::List(vec![Document::Null]) => [0; 16], word(5), word(-20), word(1), word(0));
    let field = crate::document::Field { key: "abc".into(), value: Document::Null };
    check!(Document::Map(vec![field]) => short, [0; 16], word(6), word(-28), word(1), word(0));
}
