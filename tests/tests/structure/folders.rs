//! The top of the repository stays small enough to take in at a glance.

use std::fs;

use berth_tests::repository;

const MAX_FOLDERS: usize = 18;

/// It reads the disk, not Git's index, so that it also runs in an unpacked archive.
#[test]
fn there_are_few_top_level_folders() {
    let ignore_file = fs::read_to_string(repository(".gitignore")).unwrap();
    let ignored = Vec::from_iter(ignore_file.lines().map(|line| line.trim_matches('/')));
    // Other hidden folders are those of Git, editors and the like.
    let is_ours = |name: &String| name == ".ci" || !(name.starts_with('.') || ignored.contains(&name.as_str()));

    let entries = fs::read_dir(repository("")).unwrap().map(Result::unwrap);
    let names = entries.filter(|entry| entry.path().is_dir()).map(|entry| entry.file_name().into_string().unwrap());
    let folders = Vec::from_iter(names.filter(is_ours));
    assert!(folders.contains(&"scheduler".into()), "{folders:?}");
    assert!(folders.len() <= MAX_FOLDERS, "there are {} top-level folders: {folders:?}", folders.len());
}
