//! The API server's objects, and the changes that the watch has yet to deliver.

use std::collections::{BTreeMap, VecDeque};

use berth_tests::Value;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    kind: String,
    namespace: String,
    name: String,
}

impl Key {
    pub fn new(kind: &str, namespace: &str, name: &str) -> Self {
        Self { kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            kind: text(&object["kind"]),
            namespace: text(&object["metadata"]["namespace"]),
            name: text(&object["metadata"]["name"]),
        }
    }
}

pub struct WatchEvent {
    pub object: Value,
    pub is_deletion: bool,
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Value>,
    version: u64,
    /// Each kind has a watch of its own, so kinds overtake each other. No queue is empty.
    watches: BTreeMap<String, VecDeque<WatchEvent>>,
}

impl Store {
    /// It grows with each write.
    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn everything(&self) -> impl Iterator<Item = &Value> {
        self.objects.values()
    }

    pub fn get(&self, key: &Key) -> Option<&Value> {
        self.objects.get(key)
    }

    pub fn all<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.objects
            .range(Key::new(kind, "", "")..)
            .take_while(move |(key, _)| key.kind == kind)
            .map(|(_, object)| object)
    }

    pub fn put(&mut self, mut object: Value) {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        self.objects.insert(Key::of(&object), object.clone());
        self.announce(WatchEvent { object, is_deletion: false });
    }

    /// Does nothing if there is no such object.
    pub fn edit(&mut self, key: &Key, edit: impl FnOnce(&mut Value)) {
        if let Some(mut object) = self.get(key).cloned() {
            edit(&mut object);
            self.put(object);
        }
    }

    pub fn delete(&mut self, key: &Key) {
        if let Some(object) = self.objects.remove(key) {
            self.version += 1;
            self.announce(WatchEvent { object, is_deletion: true });
        }
    }

    /// Begins the watches anew, with every object as it now is.
    pub fn relist(&mut self) {
        self.watches.clear();
        for object in Vec::from_iter(self.objects.values().cloned()) {
            self.announce(WatchEvent { object, is_deletion: false });
        }
    }

    pub fn is_delivered(&self) -> bool {
        self.watches.is_empty()
    }

    /// The next event of the watch that `choice` picks.
    pub fn take_event(&mut self, choice: usize) -> Option<WatchEvent> {
        let kind = self.watches.keys().nth(choice.checked_rem(self.watches.len())?)?.clone();
        let event = self.watches.get_mut(&kind)?.pop_front();
        self.watches.retain(|_, events| !events.is_empty());
        event
    }

    fn announce(&mut self, event: WatchEvent) {
        self.watches.entry(Key::of(&event.object).kind).or_default().push_back(event);
    }
}
