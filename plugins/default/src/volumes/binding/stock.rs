//! The cluster's volumes and storage pools, filed for the claims that wait. It is a cache.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::rc::Rc;

use berth_sdk::{Cluster, Kind, Object, OwnedSelector, Quantity};
use rustc_hash::FxHashMap;

use super::shelves::{Shelves, Shortlist};
use crate::volumes::mirror::{Changes, Mirror};
use crate::volumes::node_selector::NodeSelector;
use crate::volumes::objects::{CAPACITIES, Fields, VOLUMES, text};

/// What a volume and its claim must agree on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Grade {
    class: String,
    mode: String,
    attributes_class: String,
}

impl Grade {
    pub fn of(object: Object) -> Self {
        Self {
            class: object.class_name().into(),
            mode: object.spec("volumeMode").as_str().unwrap_or("Filesystem").into(),
            attributes_class: text(object.spec("volumeAttributesClassName")).into(),
        }
    }
}

/// The smallest is the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Volume {
    pub capacity: Quantity,
    pub name: String,
    pub access_modes: Vec<String>,
    pub revision: u64,
}

impl Volume {
    pub fn of(volume: Object) -> Self {
        Self {
            capacity: volume.spec("capacity").get("storage").as_quantity().unwrap_or_default(),
            name: volume.name().into(),
            access_modes: volume.access_modes().map(String::from).collect(),
            revision: volume.revision(),
        }
    }
}

/// The largest is the least.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Pool {
    /// `None` if the driver reports only the size of the largest volume that it could make.
    pub bytes: Reverse<Option<i64>>,
    largest_volume: i64,
    /// It tells equal pools apart.
    revision: u64,
}

impl Pool {
    pub fn has_room_for(&self, size: Quantity) -> bool {
        self.largest_volume >= size.units()
    }
}

/// An item, and where it is filed.
struct Filed<K, T> {
    key: K,
    selector: NodeSelector,
    item: Rc<T>,
}

/// The items of one kind. An object that is of no use to a claim has none.
struct Section<K, T> {
    mirror: Mirror<Option<Rc<Filed<K, T>>>>,
    shelves: FxHashMap<K, Shelves<T>>,
}

impl<K, T> Default for Section<K, T> {
    fn default() -> Self {
        Self { mirror: Mirror::default(), shelves: FxHashMap::default() }
    }
}

impl<K: Clone + Eq + std::hash::Hash, T: Ord> Section<K, T> {
    fn refresh(&mut self, cluster: Cluster, kind: Kind, read: fn(Object) -> Option<Filed<K, T>>) {
        let Changes { removed, added } = self.mirror.refresh(cluster.objects(kind), |object| read(object).map(Rc::new));
        for old in removed.into_iter().flatten() {
            self.shelves.entry(old.key.clone()).or_default().remove(&old.selector, &old.item);
        }
        for new in added.into_iter().flatten() {
            self.shelves.entry(new.key.clone()).or_default().insert(&new.selector, Rc::clone(&new.item));
        }
        self.shelves.retain(|_, shelves| !shelves.is_empty());
        self.shelves.values_mut().for_each(|shelves| shelves.tidy(cluster));
    }

    fn shortlist(&self, key: &K, most: usize) -> Shortlist<T> {
        self.shelves.get(key).map(|shelves| shelves.shortlist(most)).unwrap_or_default()
    }
}

/// A volume whose `claimRef` names a claim.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Reservation {
    namespace: String,
    claim: String,
    volume: String,
}

fn read_reservation(volume: Object) -> Option<Reservation> {
    let reference = Some(volume.spec("claimRef")).filter(|reference| !reference.is_null())?;
    let field = |name| text(reference.get(name)).into();
    Some(Reservation { namespace: field("namespace"), claim: field("name"), volume: volume.name().into() })
}

fn read_available(volume: Object) -> Option<Filed<Grade, Volume>> {
    // Only a manifest on disk has no phase.
    let is_available = volume.phase().is_none_or(|phase| phase == "Available");
    (is_available && volume.spec("claimRef").is_null() && !volume.is_terminating()).then(|| Filed {
        key: Grade::of(volume),
        selector: NodeSelector::from_node_affinity(volume.spec("nodeAffinity")),
        item: Rc::new(Volume::of(volume)),
    })
}

fn read_pool(pool: Object) -> Option<Filed<String, Pool>> {
    let bytes_in = |field| pool.field(field).as_quantity().map(|amount| amount.units());
    let largest_volume = bytes_in("maximumVolumeSize").or(bytes_in("capacity"))?;
    Some(Filed {
        key: text(pool.field("storageClassName")).into(),
        selector: OwnedSelector::read(pool.field("nodeTopology")).ok()??.into(),
        item: Rc::new(Pool { bytes: Reverse(bytes_in("capacity")), largest_volume, revision: pool.revision() }),
    })
}

#[derive(Default)]
pub struct Stock {
    available: Section<Grade, Volume>,
    /// By storage class.
    pools: Section<String, Pool>,
    reservation_mirror: Mirror<Option<Reservation>>,
    reservations: BTreeSet<Reservation>,
}

impl Stock {
    pub fn refresh(&mut self, cluster: Cluster) {
        self.available.refresh(cluster, VOLUMES, read_available);
        self.pools.refresh(cluster, CAPACITIES, read_pool);
        let changes = self.reservation_mirror.refresh(cluster.objects(VOLUMES), read_reservation);
        for old in changes.removed.iter().flatten() {
            self.reservations.remove(old);
        }
        self.reservations.extend(changes.added.into_iter().flatten());
    }

    /// Of the volumes that no claim has, so many of the smallest wanted ones for each set of nodes.
    pub fn available(&self, grade: &Grade, most: usize) -> Shortlist<Volume> {
        self.available.shortlist(grade, most)
    }

    /// The largest wanted pool for each set of nodes.
    pub fn pools(&self, class: &str) -> Shortlist<Pool> {
        self.pools.shortlist(&class.into(), 1)
    }

    /// The names of the volumes that are set aside for a claim of this name.
    pub fn reserved_for(&self, claim: Object) -> Vec<String> {
        let least = Reservation { namespace: claim.namespace().into(), claim: claim.name().into(), volume: "".into() };
        let is_for_claim = |it: &&Reservation| it.namespace == least.namespace && it.claim == least.claim;
        self.reservations.range(&least..).take_while(is_for_claim).map(|it| it.volume.clone()).collect()
    }
}
