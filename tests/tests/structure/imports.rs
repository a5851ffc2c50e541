//! Finds the paths by which a source file names other modules of its crate. It reads text, and expands no macros.

use std::iter::Peekable;

/// The names in a path such as `queue::Backoff`, from the crate's root.
pub type ItemPath = Vec<String>;

pub struct Import {
    pub path: ItemPath,
    /// Whether a `pub use` passes it on.
    pub is_reexport: bool,
}

/// `module` is the file's own path, and `children` are the modules that have files below it.
pub fn find(source: &str, module: &[String], children: &[&str]) -> Vec<Import> {
    let mut imports = Vec::new();
    for statement in code(source).split(';') {
        let words = tokenize(statement);
        let is_reexport = words.iter().position(|word| *word == "use").is_some_and(|at| words[..at].contains(&"pub"));
        for (at, pair) in words.windows(2).enumerate() {
            let is_first_name = at == 0 || words[at - 1] != "::";
            let is_local = ["crate", "super", "self"].contains(&pair[0]) || children.contains(&pair[0]);
            if is_first_name && is_local && pair[1] == "::" {
                let paths = expand(&mut words[at..].iter().copied().peekable(), module.to_vec());
                imports.extend(paths.into_iter().map(|path| Import { path, is_reexport }));
            }
        }
    }
    imports
}

/// The source without its comments, or the tests at its end.
fn code(source: &str) -> String {
    let lines = source.lines().take_while(|line| *line != "mod tests {");
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

/// Splits text into names, `::` and single marks.
fn tokenize(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let name_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let length = if rest.starts_with("::") { 2 } else { name_length.max(first.len_utf8()) };
        words.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    words
}

/// Reads a path, or a tree of them such as `a::{b, c::d}`, that goes on from `path`.
fn expand<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>, mut path: ItemPath) -> Vec<ItemPath> {
    while let Some(word) = words.next() {
        match word {
            "{" => return expand_group(words, &path),
            "crate" => path.clear(),
            "super" => path.truncate(path.len().saturating_sub(1)),
            "self" => {}
            name => path.push(name.into()),
        }
        if words.next_if_eq(&"::").is_none() {
            break;
        }
    }
    vec![path]
}

fn expand_group<'a>(words: &mut Peekable<impl Iterator<Item = &'a str>>, prefix: &ItemPath) -> Vec<ItemPath> {
    let mut paths = Vec::new();
    while words.next_if_eq(&"}").is_none() && words.peek().is_some() {
        paths.extend(expand(words, prefix.clone()));
        // This also passes over an `as` and its name.
        if words.find(|word| [",", "}"].contains(word)) == Some("}") {
            break;
        }
    }
    paths
}
