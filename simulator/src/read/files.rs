//! Finding and opening the files.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use berth_objects::{within_limits, yaml};
use walkdir::{DirEntry, WalkDir};

use super::decode;
use super::logs::WithoutLogs;
use super::picker::Picker;

const MAX_BYTES: u64 = 2 << 30;
const TOO_LARGE: &str = "it is larger than 2 GiB";
/// How much is looked at to tell JSON from YAML.
const HEAD_BYTES: u64 = 1 << 20;

/// Hands every object in the files to the picker.
pub fn read(paths: &[PathBuf], mut picker: Picker) -> Result<Picker> {
    for path in paths {
        if path == Path::new("-") {
            let stdin = io::stdin().as_fd().try_clone_to_owned().map(File::from);
            picker = read_file("standard input", stdin, picker)?;
            continue;
        }
        let files = if path.is_dir() { walk(path)? } else { vec![path.clone()] };
        for path in files {
            picker = read_file(&path.to_string_lossy(), File::open(&path), picker)?;
        }
    }
    Ok(picker)
}

/// As [`read`], for JSON that the API server sent.
pub fn read_lists(name: &str, lists: &[u8], mut picker: Picker) -> Result<Picker> {
    picker.begin_file(name);
    let lists = within_limits(&String::from_utf8_lossy(lists));
    decode::json(lists.as_bytes(), picker).with_context(|| name.to_owned())
}

fn read_file(name: &str, file: io::Result<File>, mut picker: Picker) -> Result<Picker> {
    let file = file.with_context(|| name.to_owned())?;
    picker.begin_file(name);
    let mut picker = decode(file, picker).with_context(|| name.to_owned())?;
    picker.end_file();
    Ok(picker)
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

fn decode(file: File, picker: Picker) -> Result<Picker> {
    let metadata = file.metadata()?;
    ensure!(metadata.len() <= MAX_BYTES, TOO_LARGE);
    // A pipe has no length until it ends.
    let mut bytes = file.take(MAX_BYTES + 1);
    let mut text = WithoutLogs::new(yaml::decode(&mut bytes));
    let mut head = Vec::new();
    text.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    ensure!(!head.contains(&0), decode::NOT_TEXT);

    let text = head.as_slice().chain(text);
    let result = if is_json(&head) { decode::json(text, picker) } else { decode::yaml(text, picker) };
    ensure!(bytes.limit() > 0, TOO_LARGE);
    result
}

/// YAML also opens with a bracket, in flow style or when JSON documents are joined by `---`.
fn is_json(head: &[u8]) -> bool {
    let marks = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace());
    let opens_with_quoted_key = marks.skip_while(|byte| *byte == b'[').take(2).eq(*b"{\"");
    opens_with_quoted_key && !head.windows(4).any(|window| window == b"\n---")
}
