//! What has been read from each object of one kind, so that only the objects that change are read again.

use berth_sdk::{Object, Objects};
use rustc_hash::FxHashMap;

pub struct Mirror<T> {
    /// Of the kind.
    revision: u64,
    /// By the object's revision.
    readings: FxHashMap<u64, Reading<T>>,
}

struct Reading<T> {
    value: T,
    /// The last revision of the kind that had the object.
    seen_in: u64,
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
    /// `None` if nothing has changed.
    pub fn refresh(&mut self, objects: Objects, read: impl Fn(Object) -> T) -> Option<Changes<T>> {
        let revision = objects.revision();
        if std::mem::replace(&mut self.revision, revision) == revision {
            return None;
        }
        let mut added = Vec::new();
        for object in objects.iter() {
            let read_anew = || {
                let value = read(object);
                added.push(value.clone());
                Reading { value, seen_in: revision }
            };
            self.readings.entry(object.revision()).or_insert_with(read_anew).seen_in = revision;
        }
        let removed = self.readings.extract_if(|_, reading| reading.seen_in != revision);
        Some(Changes { removed: removed.map(|(_, reading)| reading.value).collect(), added })
    }
}
