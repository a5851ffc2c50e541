//! How long plugins' stores last.

use std::rc::Rc;

use berth_abi::StoreId;
use berth_snapshot::Snapshot;

/// How many stores outlast their plugins, so that taking one out for a while loses nothing.
const KEPT: usize = 16;

/// In the order in which a config last named them.
#[derive(Default)]
pub(super) struct Stores(Vec<Rc<StoreId>>);

impl Stores {
    pub fn open(&mut self, snapshot: &mut Snapshot, name: &str) -> Rc<StoreId> {
        let id = snapshot.store(name);
        let store = match self.0.iter().position(|store| **store == id) {
            Some(position) => self.0.remove(position),
            None => Rc::new(id),
        };
        self.0.push(Rc::clone(&store));
        store
    }

    /// Releases the stores that no plugin uses, except the last few that hold something.
    pub fn trim(&mut self, snapshot: &mut Snapshot) {
        let mut kept = 0;
        for position in (0..self.0.len()).rev() {
            let store = &self.0[position];
            let is_used = Rc::strong_count(store) > 1;
            if is_used {
                continue;
            }
            let holds_something = snapshot.cluster().store_at(**store).iter().next().is_some();
            if holds_something && kept < KEPT {
                kept += 1;
            } else {
                snapshot.release_store(*self.0.remove(position));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{KEPT, Snapshot, Stores};

    #[test]
    fn a_store_lasts_while_it_is_used_and_until_enough_others_have_left() {
        let mut snapshot = Snapshot::new().unwrap();
        let mut stores = Stores::default();
        let _used = stores.open(&mut snapshot, "used");
        let mut visit = |snapshot: &mut Snapshot, name: &str, value: Option<&[u8]>| {
            let store = *stores.open(snapshot, name);
            let was_there = snapshot.cluster().store_at(store).get("key").is_some();
            snapshot.write_store(store, "key", value).unwrap();
            stores.trim(snapshot);
            was_there
        };
        visit(&mut snapshot, "used", Some(b"x"));
        for number in 0..100 {
            assert!(!visit(&mut snapshot, &format!("full-{number}"), Some(b"x")));
            visit(&mut snapshot, &format!("empty-{number}"), None);
        }
        assert!(snapshot.segments() <= KEPT + 4);
        let survives = [100 - KEPT - 1, 100 - KEPT].map(|number| visit(&mut snapshot, &format!("full-{number}"), None));
        assert_eq!((survives, visit(&mut snapshot, "used", None)), ([false, true], true));
    }
}
