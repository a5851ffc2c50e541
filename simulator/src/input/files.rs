//! Finding and opening the files, and picking from them the objects that matter.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use walkdir::{DirEntry, WalkDir};

use super::Wanted;
use super::decode::{self, Content, Entry};
use super::kinds::{self, BuiltIn};
use super::object::{Object, Place};

const MAX_BYTES: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than 2 GiB";
/// How much is looked at to tell JSON from YAML.
const HEAD_BYTES: u64 = 1 << 20;

pub fn read(paths: &[PathBuf], wanted: Wanted, warnings: &mut Vec<String>) -> Result<Vec<Object>> {
    let mut picker = Picker { wanted, warnings, place: Place::default(), objects: Vec::new() };
    for path in paths {
        if path == Path::new("-") {
            picker.read("standard input", io::stdin().as_fd().try_clone_to_owned().map(File::from))?;
            continue;
        }
        for path in if path.is_dir() { walk(path)? } else { vec![path.clone()] } {
            picker.read(&path.to_string_lossy(), File::open(&path))?;
        }
    }
    Ok(picker.objects)
}

fn walk(directory: &Path) -> Result<Vec<PathBuf>> {
    let is_shown = |entry: &DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    // Links to files are read, as in a mounted ConfigMap. Links to directories could loop.
    for entry in WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map_err(|error| anyhow!("{error}"))?.into_path();
        let extension = path.extension().unwrap_or_default();
        let is_manifest = ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known));
        // A broken link is kept, so that opening it reports it.
        if is_manifest && (path.is_file() || !path.exists()) {
            files.push(path);
        }
    }
    ensure!(!files.is_empty(), "{}: the directory has no .yaml, .yml or .json files", directory.display());
    Ok(files)
}

fn decode(file: File, each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    let metadata = file.metadata()?;
    ensure!(metadata.len() <= MAX_BYTES, TOO_LARGE);
    // A pipe has no length until it ends.
    let mut bytes = file.take(MAX_BYTES + 1);
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&mut bytes);
    let mut head = Vec::new();
    let is_whole = (text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)? as u64) < HEAD_BYTES;
    ensure!(!head.contains(&0), decode::NOT_TEXT);

    let size = match (is_whole, metadata.is_file()) {
        (true, _) => HEAD_BYTES,
        (false, true) => metadata.len(),
        (false, false) => MAX_BYTES,
    };
    let text = head.as_slice().chain(text);
    let result = if is_json(&head) { decode::json(text, each) } else { decode::yaml(text, size as usize, each) };
    ensure!(bytes.limit() > 0, TOO_LARGE);
    result
}

/// YAML also opens with a bracket, in flow style or when JSON documents are joined by `---`.
fn is_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace()).skip_while(|byte| **byte == b'[');
    (marks.next(), marks.next()) == (Some(&b'{'), Some(&b'"')) && !head.windows(4).any(|it| it == b"\n---")
}

struct Picker<'a> {
    wanted: Wanted<'a>,
    warnings: &'a mut Vec<String>,
    place: Place,
    objects: Vec<Object>,
}

impl Picker<'_> {
    fn read(&mut self, name: &str, file: io::Result<File>) -> Result<()> {
        self.place = Place { file: name.into(), number: 0 };
        let file = file.with_context(|| name.to_owned())?;
        decode(file, |entry| self.entry(entry, None)).with_context(|| name.to_owned())?;
        if self.place.number == 0 {
            self.warnings.push(format!("{name}: it holds no objects"));
        }
        Ok(())
    }

    /// `listed_as` is the type of the items of the typed list that it is in.
    fn entry(&mut self, entry: Entry, listed_as: Option<(&str, &str)>) -> Result<()> {
        match entry.content {
            Content::Empty => Ok(()),
            Content::Scalar => {
                bail!(
                    "object {} is plain text, not `key: value` YAML or JSON (did kubectl get lack -o yaml?)",
                    self.place.number + 1
                )
            }
            Content::Object(object) => match listed_as {
                Some((api_version, kind)) => self.object(object.or_typed(api_version, kind)?),
                None => self.object(*object),
            },
            Content::List { api_version, kind, items } => {
                // kubectl prints a list's kind after its items.
                ensure!(!kind.is_empty() || api_version.is_empty(), "a list has no kind (is the file cut short?)");
                let listed_as = kind.strip_suffix("List").filter(|kind| !kind.is_empty());
                let has_no_kind = |item: &Entry| matches!(&item.content, Content::Object(it) if it.kind.is_empty() && it.has_metadata);
                ensure!(
                    kind.is_empty() || kind.ends_with("List") || !items.iter().any(has_no_kind),
                    "the items of {kind:?} have no kind (is it meant to be a list's kind, such as NodeList?)"
                );
                items.into_iter().try_for_each(|item| self.entry(item, listed_as.map(|kind| (&*api_version, kind))))
            }
        }
    }

    fn object(&mut self, mut object: Object) -> Result<()> {
        self.place.number += 1;
        object.place = self.place.clone();
        let Object { api_version, kind, place, .. } = &object;
        if kind.is_empty() {
            ensure!(!object.has_metadata, "object {} has no kind", place.number);
            self.warnings.push(format!("{}: object {} is skipped: it has no kind", place.file, place.number));
            return Ok(());
        }
        let is_wanted = match BuiltIn::meant_by(api_version, kind) {
            Some(meant) if meant.is_always_read() || (self.wanted)(meant.api_version, meant.kind) => {
                let (title, expected) = (|| object.title(), meant.api_version);
                ensure!(kind == meant.kind, "{}: kind must be {:?}, not {kind:?}", title(), meant.kind);
                ensure!(!api_version.is_empty(), "{}: apiVersion is missing (it must be {expected:?})", title());
                ensure!(api_version == expected, "{}: apiVersion must be {expected:?}, not {api_version:?}", title());
                true
            }
            _ if api_version.is_empty() => {
                self.warnings.push(format!("{}: it is skipped: it has no apiVersion", object.origin()));
                false
            }
            None if kinds::is_listed_in_full(api_version) && !kind.ends_with("List") => {
                self.warnings.push(format!("{}: it is skipped: {api_version} has no such kind", object.origin()));
                false
            }
            _ if kind == "KubeSchedulerConfiguration" => {
                self.warnings.push(format!("{}: it is skipped: give it to --config", object.origin()));
                false
            }
            _ if kind.ends_with("List") && object.name.is_empty() => {
                let is_stray = |key: &&String| !["apiVersion", "kind", "metadata"].contains(&key.as_str());
                if let Some(key) = object.tree()?.as_object().and_then(|fields| fields.keys().find(is_stray)) {
                    self.warnings.push(format!("{}: it is skipped: it has {key:?} but no \"items\"", object.origin()));
                }
                false
            }
            _ => (self.wanted)(api_version, kind),
        };
        if is_wanted {
            if let Some(problem) = object.problem.take() {
                return Err(problem.context(object.title()));
            }
            self.objects.push(object);
        }
        Ok(())
    }
}
