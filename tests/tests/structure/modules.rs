//! No modules of a crate import each other, directly or through others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use berth_tests::{Value, repository, run};

use crate::imports::{self, Import, ItemPath};

/// What each module of one crate imports.
struct Crate(BTreeMap<ItemPath, Vec<Import>>);

impl Crate {
    fn new(sources: &BTreeMap<ItemPath, String>) -> Self {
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

/// The root file of each library and program in the workspace.
fn crate_roots() -> Vec<PathBuf> {
    let mut command = Command::new(env!("CARGO"));
    command.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(repository(""));
    let metadata: Value = serde_json::from_str(&run(&mut command)).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let targets = packages.iter().flat_map(|package| package["targets"].as_array().unwrap());
    let built = targets.filter(|target| target["kind"][0] != "test");
    built.map(|target| target["src_path"].as_str().unwrap().into()).collect()
}

/// Reads a module and, from `directory`, all that it declares but its tests.
fn read(file: &Path, directory: &Path, module: ItemPath, sources: &mut BTreeMap<ItemPath, String>) {
    let source = fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    for line in source.lines().filter(|line| line.starts_with("mod ") || line.starts_with("pub")) {
        let Some((_, name)) = line.strip_suffix(';').and_then(|line| line.split_once("mod ")) else { continue };
        if name != "tests" {
            let below = directory.join(name);
            let file = if below.join("mod.rs").exists() { below.join("mod.rs") } else { below.with_extension("rs") };
            read(&file, &below, [&module[..], &[name.into()]].concat(), sources);
        }
    }
    sources.insert(module, source);
}

#[test]
fn no_modules_import_each_other() {
    let roots = crate_roots();
    assert!(roots.contains(&repository("scheduler/src/lib.rs")), "{roots:?}");
    let mut report = String::new();
    for root in roots {
        let mut sources = BTreeMap::new();
        read(&root, root.parent().unwrap(), Vec::new(), &mut sources);
        for edge in Crate::new(&sources).cycles() {
            report += &format!("{}: {edge}\n", root.strip_prefix(repository("")).unwrap().display());
        }
    }
    assert!(report.is_empty(), "these imports form cycles:\n{report}");
}

#[test]
fn cycles_are_found_through_groups_reexports_and_parents() {
    let cycles = |files: &[(&str, &str)]| {
        let path = |module: &str| module.split_terminator("::").map(String::from).collect();
        Crate::new(&files.iter().map(|(module, source)| (path(module), source.to_string())).collect()).cycles()
    };
    let root = ("", "pub use self::b::B;");
    let a = ("a", "use crate::{c::C as D, B};");
    assert!(cycles(&[root, a, ("b", "// crate::a::A"), ("c", "")]).is_empty());
    let nested = cycles(&[root, a, ("b", ""), ("b::inner", "fn f() { super::super::a::f() }"), ("c", "")]);
    assert_eq!(nested, ["crate::a -> crate::b", "crate::b -> crate::a"]);
    let parent = cycles(&[("", "use a::A;"), ("a", "use super::Root;")]);
    assert_eq!(parent, ["crate -> crate::a", "crate::a -> crate"]);
}
