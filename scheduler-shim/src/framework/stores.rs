//! How long plugins' stores last.

use std::rc::Rc;

use berth_abi::StoreId;

use super::Framework;

/// How many stores outlast their plugins, so that taking one out for a while loses nothing.
const KEPT: usize = 16;

impl Framework {
    /// The store of the plugins with this name. It lasts at least as long as the result.
    pub(super) fn open_store(&mut self, name: &str) -> Rc<StoreId> {
        let id = self.snapshot.store(name);
        let known = self.stores.iter().position(|store| **store == id);
        let store = known.map_or_else(|| id.into(), |at| self.stores.remove(at));
        self.stores.push(store.clone());
        store
    }

    /// Releases the stores that no plugin uses, except the last few that hold something.
    pub fn trim_stores(&mut self) {
        let mut kept = 0;
        for at in (0..self.stores.len()).rev() {
            if Rc::strong_count(&self.stores[at]) > 1 {
                continue;
            }
            if kept < KEPT && self.snapshot.cluster().store_at(*self.stores[at]).iter().next().is_some() {
                kept += 1;
            } else {
                self.snapshot.release_store(*self.stores.remove(at));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Framework, KEPT};

    #[test]
    fn a_store_lasts_while_it_is_used_and_until_enough_others_have_left() {
        let mut framework = Framework::new(Default::default()).unwrap();
        let visit = |framework: &mut Framework, name: &str, value: Option<&[u8]>| {
            let store = *framework.open_store(name);
            let was_there = framework.snapshot.cluster().store_at(store).get("key").is_some();
            framework.snapshot.write_store(store, "key", value).unwrap();
            framework.trim_stores();
            was_there
        };
        let _used = framework.open_store("used");
        visit(&mut framework, "used", Some(b"x"));
        for number in 0..100 {
            assert!(!visit(&mut framework, &format!("full-{number}"), Some(b"x")));
            visit(&mut framework, &format!("empty-{number}"), None);
        }
        assert!(framework.snapshot.segments() <= KEPT + 4);
        let survives =
            [100 - KEPT - 1, 100 - KEPT].map(|number| visit(&mut framework, &format!("full-{number}"), None));
        assert_eq!((survives, visit(&mut framework, "used", None)), ([false, true], true));
    }
}
