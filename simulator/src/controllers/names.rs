use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::read::key::Key;
use crate::read::object::Object;

/// The names in use, by kind and namespace.
#[derive(Clone, Default)]
pub struct Names {
    taken: HashSet<Key>,
    /// The next number to try after each prefix.
    next: HashMap<Key, u64>,
}

impl Names {
    /// Names the objects that have only a `generateName`.
    pub fn assign(objects: &mut [Object]) -> Result<Self> {
        let mut names = Self { taken: objects.iter().map(Object::key).collect(), next: HashMap::new() };
        for object in objects.iter_mut().filter(|object| object.name().is_empty()) {
            let name = names.generate(object.kind(), object.namespace(), &object.name_prefix()?);
            object.set_name(name)?;
        }
        Ok(names)
    }

    /// Takes the name, and tells whether it was free.
    pub fn take(&mut self, kind: &str, namespace: &str, name: &str) -> bool {
        self.taken.insert(Key::new(kind, namespace, name))
    }

    /// The prefix and the lowest free number, where the API server would draw random letters.
    pub fn generate(&mut self, kind: &str, namespace: &str, prefix: &str) -> String {
        let next = self.next.entry(Key::new(kind, namespace, prefix)).or_default();
        loop {
            let name = format!("{prefix}{next}");
            *next += 1;
            if self.taken.insert(Key::new(kind, namespace, &name)) {
                return name;
            }
        }
    }
}
