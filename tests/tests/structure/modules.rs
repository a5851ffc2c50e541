//! No modules of a crate import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};

use crate::imports::{self, Import, ItemPath};
use crate::sources::{self, Sources};

/// What each module of one crate imports.
pub struct Crate(BTreeMap<ItemPath, Vec<Import>>);

impl Crate {
    pub fn new(sources: &Sources) -> Self {
        let mut imports = BTreeMap::new();
        for (module, source) in sources {
            let below = sources.keys().filter_map(|other| other.strip_prefix(&module[..])?.first());
            let children = Vec::from_iter(below.map(String::as_str));
            imports.insert(module.clone(), imports::find(source, module, &children));
        }
        Self(imports)
    }

    /// The module that defines an item, looking through any `pub use`.
    fn home(&self, path: &[String]) -> ItemPath {
        let depth = (0..=path.len()).rfind(|depth| self.0.contains_key(&path[..*depth])).unwrap();
        let (module, rest) = path.split_at(depth);
        let passes_on =
            |import: &&Import| import.is_reexport && import.path != path && import.path.last() == rest.first();
        match self.0[module].iter().find(passes_on) {
            Some(import) => self.home(&import.path),
            None => module.to_vec(),
        }
    }

    /// The modules in which a name that `module` uses may be defined, the likeliest first.
    pub fn homes_of(&self, name: &str, module: &ItemPath) -> Vec<ItemPath> {
        let imports = self.0[module].iter().filter(|import| import.path.last().is_some_and(|last| last == name));
        [module.clone()].into_iter().chain(imports.map(|import| self.home(&import.path))).collect()
    }

    /// An import from `a::b` to `c::d` counts as one from `a` to `c`. One from `a` to `a::b::c` counts as to `a::b`.
    fn edges(&self) -> BTreeSet<[String; 2]> {
        let mut edges = BTreeSet::new();
        for (from, imports) in &self.0 {
            for import in imports.iter().filter(|import| !import.is_reexport) {
                let to = self.home(&import.path);
                let shared = from.iter().zip(&to).take_while(|(from, to)| from == to).count();
                let name =
                    |path: &[String]| path.iter().take(shared + 1).fold("crate".to_owned(), |all, it| all + "::" + it);
                if *from != to {
                    edges.insert([name(from), name(&to)]);
                }
            }
        }
        edges
    }

    /// The imports that are left once every module that cannot be on a cycle is taken away.
    fn cycles(&self) -> Vec<String> {
        let mut edges = self.edges();
        loop {
            let before = edges.clone();
            edges.retain(|[from, to]| {
                before.iter().any(|[_, target]| target == from) && before.iter().any(|[source, _]| source == to)
            });
            if edges == before {
                return edges.iter().map(|[from, to]| format!("{from} -> {to}")).collect();
            }
        }
    }
}

#[test]
fn no_modules_import_each_other() {
    let mut report = String::new();
    for (root, sources) in sources::of_workspace() {
        for edge in Crate::new(&sources).cycles() {
            report += &format!("{root}: {edge}\n");
        }
    }
    assert!(report.is_empty(), "these imports form cycles:\n{report}");
}

#[test]
fn cycles_are_found_through_groups_reexports_and_parents() {
    let cycles = |files: &[(&str, &str)]| Crate::new(&sources::of_texts(files)).cycles();
    let root = ("", "pub use self::b::B;");
    let a = ("a", "use crate::{c::C as D, B};");
    assert!(cycles(&[root, a, ("b", "// crate::a::A"), ("c", "")]).is_empty());
    let nested = cycles(&[root, a, ("b", ""), ("b::inner", "fn f() { super::super::a::f() }"), ("c", "")]);
    assert_eq!(nested, ["crate::a -> crate::b", "crate::b -> crate::a"]);
    let parent = cycles(&[("", "use a::A;"), ("a", "use super::Root;")]);
    assert_eq!(parent, ["crate -> crate::a", "crate::a -> crate"]);
}
