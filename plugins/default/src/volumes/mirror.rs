//! What has been read from each object of one kind, so that only the objects that change are read again.

use berth_sdk::{Object, ObjectChange, Objects};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Mirror<T> {
    /// Of the kind.
    revision: u64,
    /// By the object's revision.
    readings: FxHashMap<u64, T>,
}

/// An object that has changed is in both lists.
pub struct Changes<T> {
    pub removed: Vec<T>,
    pub added: Vec<T>,
}

impl<T> Default for Mirror<T> {
    fn default() -> Self {
        Self { revision: 0, readings: FxHashMap::default() }
    }
}

impl<T: Clone> Mirror<T> {
    pub fn refresh(&mut self, objects: Objects, read: impl Fn(Object) -> T) -> Changes<T> {
        let news = objects.changes_since(self.revision).map_or_else(|| self.compare_with(objects), Vec::from_iter);
        self.revision = objects.revision();
        let mut changes = Changes { removed: Vec::new(), added: Vec::new() };
        for ObjectChange { old_revision, current } in news {
            changes.removed.extend(old_revision.and_then(|revision| self.readings.remove(&revision)));
            if let Some(object) = current {
                let reading = read(object);
                self.readings.insert(object.revision(), reading.clone());
                changes.added.push(reading);
            }
        }
        changes
    }

    fn compare_with<'a>(&self, objects: Objects<'a>) -> Vec<ObjectChange<'a>> {
        let current = FxHashSet::from_iter(objects.iter().map(|object| object.revision()));
        let gone = self.readings.keys().filter(|revision| !current.contains(revision));
        let new = objects.iter().filter(|object| !self.readings.contains_key(&object.revision()));
        let removals = gone.map(|revision| ObjectChange { old_revision: Some(*revision), current: None });
        removals.chain(new.map(|object| ObjectChange { old_revision: None, current: Some(object) })).collect()
    }
}
