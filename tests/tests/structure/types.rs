//! Each type has one owner: its methods are in few files, and if they are in several, its fields are private.
//!
//! No rule can tell which types keep an invariant. But plain data needs no methods outside its own file, so a struct
//! that has such methods and shares a field is state that other files may change. Macros are not expanded.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};

use crate::imports::ItemPath;
use crate::modules::Crate;
use crate::sources::{self, Sources};

const MAX_FILES: usize = 6;

/// What one file says about types.
#[derive(Default)]
struct File {
    /// Whether each type that the file defines has a field that is not private.
    shares_fields: BTreeMap<String, bool>,
    blocks: Vec<ImplBlock>,
}

struct ImplBlock {
    type_name: String,
    is_for_trait: bool,
}

impl File {
    fn parse(source: &str) -> Self {
        let mut file = Self::default();
        file.visit_file(&syn::parse_file(source).unwrap());
        file
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident != "tests" {
            visit::visit_item_mod(self, item);
        }
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        let shares_fields = item.fields.iter().any(|field| !matches!(field.vis, syn::Visibility::Inherited));
        self.shares_fields.insert(item.ident.to_string(), shares_fields);
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.shares_fields.insert(item.ident.to_string(), false);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        let has_methods = item.items.iter().any(|item| matches!(item, syn::ImplItem::Fn(_)));
        if has_methods && let syn::Type::Path(target) = &*item.self_ty {
            let type_name = target.path.segments.last().unwrap().ident.to_string();
            self.blocks.push(ImplBlock { type_name, is_for_trait: item.trait_.is_some() });
        }
    }
}

/// Where a type's methods are. Files are named by their modules.
#[derive(Default)]
struct Methods {
    files: BTreeSet<String>,
    /// The files other than the type's own that add methods to it, not counting those of traits.
    extending_files: BTreeSet<String>,
    shares_fields: bool,
}

fn module_name(module: &ItemPath) -> String {
    module.iter().fold("crate".to_owned(), |name, part| name + "::" + part)
}

/// The methods of each type that the crate defines, by the type's path.
fn methods(sources: &Sources) -> BTreeMap<String, Methods> {
    let imports = Crate::new(sources);
    let files = BTreeMap::from_iter(sources.iter().map(|(module, source)| (module, File::parse(source))));
    let mut types = BTreeMap::<String, Methods>::new();
    for (module, file) in &files {
        for ImplBlock { type_name, is_for_trait } in &file.blocks {
            // A name that came by a glob import may be defined anywhere.
            let mut homes = imports.homes_of(type_name, module).into_iter().chain(sources.keys().cloned());
            let Some(home) = homes.find(|home| files[home].shares_fields.contains_key(type_name)) else { continue };
            let methods = types.entry(format!("{}::{type_name}", module_name(&home))).or_default();
            methods.shares_fields = files[&home].shares_fields[type_name];
            methods.files.insert(module_name(module));
            if home != **module && !is_for_trait {
                methods.extending_files.insert(module_name(module));
            }
        }
    }
    types
}

fn scattered_types(sources: &Sources) -> Vec<String> {
    let scattered = methods(sources).into_iter().filter(|(_, methods)| methods.files.len() > MAX_FILES);
    scattered.map(|(name, methods)| format!("{name} has methods in {} files", methods.files.len())).collect()
}

fn shared_types(sources: &Sources) -> Vec<String> {
    let is_shared = |methods: &Methods| methods.shares_fields && !methods.extending_files.is_empty();
    let shared = methods(sources).into_iter().filter(|(_, methods)| is_shared(methods));
    shared.map(|(name, methods)| format!("{name} has methods in {:?}", methods.extending_files)).collect()
}

/// A line for each offender in the workspace.
fn report(find_offenders: fn(&Sources) -> Vec<String>) -> String {
    let mut report = String::new();
    for (root, sources) in sources::of_workspace() {
        for offender in find_offenders(&sources) {
            report += &format!("{root}: {offender}\n");
        }
    }
    report
}

#[test]
fn no_type_has_methods_in_many_files() {
    let report = report(scattered_types);
    assert!(report.is_empty(), "split these types, so that each has methods in at most {MAX_FILES} files:\n{report}");
}

#[test]
fn a_struct_that_shares_a_field_has_methods_only_in_its_own_file() {
    let report = report(shared_types);
    assert!(report.is_empty(), "make the fields of these structs private, or move the methods home:\n{report}");
}

#[test]
fn files_are_counted_for_each_type_of_a_name() {
    let methods = "use crate::a::T; impl<X> T<X> { fn f() {} }";
    let mut files = vec![("", ""), ("a", "enum T<X> {} impl T<u8> { fn f() {} }")];
    files.extend(["b", "c", "d", "e", "f"].map(|module| (module, methods)));
    files.extend([("namesake", "struct T; impl T { fn f() {} }"), ("tested", "mod tests { impl T { fn f() {} } }")]);
    assert!(scattered_types(&sources::of_texts(&files)).is_empty());

    files.push(("seventh", "use super::a::*; impl Drop for T<u8> { fn drop(&mut self) {} }"));
    assert_eq!(scattered_types(&sources::of_texts(&files)), ["crate::a::T has methods in 7 files"]);
}

#[test]
fn a_shared_field_is_an_offence_only_with_methods_elsewhere() {
    let offenders = |home, other| shared_types(&sources::of_texts(&[("", ""), ("a", home), ("a::b", other)]));
    let (shared, private) = ("struct T { x: u8, pub(super) y: u8 } impl T { fn f() {} }", "struct T { x: u8 }");
    let method = "impl super::T { fn g() {} }";
    assert_eq!(offenders(shared, method), [r#"crate::a::T has methods in {"crate::a::b"}"#]);
    assert!(offenders(private, method).is_empty());
    assert!(offenders(shared, "impl From<u8> for super::T { fn from(x: u8) -> Self {} }").is_empty());
}
