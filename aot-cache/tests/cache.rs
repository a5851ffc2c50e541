//! What is a hit, and what is a miss.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use berth_aot_cache::{Cache, CacheError, Cpu, Damage, Header, compiler_version};

const MODULE: &str = "0123abcd";
const CODE: &[u8] = b"machine code";

fn header() -> Header {
    Header {
        module: MODULE.into(),
        name: "test".into(),
        compiler: compiler_version(),
        cpu: Cpu::PORTABLE.name().into(),
    }
}

fn empty() -> (tempfile::TempDir, Cache) {
    let directory = tempfile::tempdir().unwrap();
    let cache = Cache::open(Some(&directory.path().join("not/yet"))).unwrap();
    (directory, cache)
}

fn filled() -> (tempfile::TempDir, Cache, PathBuf) {
    let (directory, cache) = empty();
    let path = cache.put(&header(), CODE).unwrap();
    (directory, cache, path)
}

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Spoils the one entry, which must then be a miss, and gives the reason listed.
fn spoiled(spoil: impl FnOnce(&Cache, &Path)) -> Result<Header, Damage> {
    let (_directory, cache, path) = filled();
    spoil(&cache, &path);
    assert!(cache.best(MODULE).is_none());
    cache.entries().unwrap().remove(0).header
}

#[test]
fn what_is_put_comes_back_for_its_module_alone() {
    let (_directory, cache, _) = filled();
    let artifact = cache.best(MODULE).unwrap();
    assert_eq!((artifact.header(), artifact.code()), (&header(), CODE));
    assert!(cache.best("another").is_none());
}

#[test]
fn an_absent_cache_is_empty_and_is_not_created() {
    let (_directory, cache) = empty();
    assert!(cache.best(MODULE).is_none() && cache.entries().unwrap().is_empty() && !cache.directory().exists());
}

#[test]
fn the_fastest_sound_artifact_is_chosen() {
    let (_directory, cache) = empty();
    let stored = Cpu::supported().map(|cpu| (cpu, cache.put(&Header { cpu: cpu.name().into(), ..header() }, CODE)));
    for (cpu, path) in Vec::from_iter(stored).into_iter().rev() {
        assert_eq!(cache.best(MODULE).unwrap().header().cpu, cpu.name());
        fs::write(path.unwrap(), "").unwrap();
    }
    assert!(cache.best(MODULE).is_none());
}

#[test]
fn any_changed_byte_is_a_miss() {
    let (_directory, cache, path) = filled();
    let sound = fs::read(&path).unwrap();
    for at in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[at] ^= 1;
        fs::write(&path, bytes).unwrap();
        let expected = if at < 8 { Damage::NotAnArtifact } else { Damage::Checksum };
        assert!(cache.best(MODULE).is_none());
        assert_eq!(cache.entries().unwrap()[0].header, Err(expected), "byte {at}");
    }
}

#[test]
fn any_other_length_is_a_miss() {
    let (_directory, cache, path) = filled();
    let sound = fs::read(&path).unwrap();
    for bytes in (0..sound.len()).map(|len| &sound[..len]).chain([&sound.repeat(2)[..]]) {
        fs::write(&path, bytes).unwrap();
        assert!(cache.best(MODULE).is_none(), "{} bytes", bytes.len());
    }
}

#[test]
fn a_huge_file_is_a_miss() {
    let extend = |_: &Cache, path: &Path| fs::File::options().write(true).open(path).unwrap().set_len(2 << 30).unwrap();
    assert_eq!(spoiled(extend), Err(Damage::NotAnArtifact));
}

#[test]
fn an_artifact_under_anothers_name_is_a_miss() {
    let other = || String::from("other");
    for header in [
        Header { module: other(), ..header() },
        Header { compiler: other(), ..header() },
        Header { cpu: other(), ..header() },
    ] {
        let replace = |cache: &Cache, path: &Path| fs::rename(cache.put(&header, CODE).unwrap(), path).unwrap();
        assert_eq!(spoiled(replace), Err(Damage::Misnamed));
    }
}

#[test]
fn another_compilers_or_processors_artifact_is_a_miss() {
    for header in [Header { compiler: "older".into(), ..header() }, Header { cpu: "future".into(), ..header() }] {
        let (_directory, cache) = empty();
        cache.put(&header, CODE).unwrap();
        assert!(cache.best(MODULE).is_none());
        assert_eq!(cache.entries().unwrap()[0].header, Ok(header));
    }
}

#[test]
fn a_file_that_others_can_write_is_a_miss() {
    for mode in [0o664, 0o646] {
        assert_eq!(spoiled(|_, path| chmod(path, mode)), Err(Damage::Shared));
    }
}

#[test]
fn what_is_not_a_file_is_a_miss() {
    let replaced = |create: fn(&Path)| spoiled(|_, path| fs::remove_file(path).map(|()| create(path)).unwrap());
    assert_eq!(replaced(|path| fs::create_dir(path).unwrap()), Err(Damage::NotAnArtifact));
    assert_eq!(
        replaced(|path| rustix::fs::mkfifoat(rustix::fs::CWD, path, 0o600.into()).unwrap()),
        Err(Damage::NotAnArtifact)
    );
    assert!(matches!(replaced(|path| std::os::unix::fs::symlink("gone", path).unwrap()), Err(Damage::Unreadable(_))));
}

#[test]
fn an_unfinished_write_is_a_miss() {
    let rename = |cache: &Cache, path: &Path| fs::rename(path, cache.directory().join(".partial-x")).unwrap();
    assert_eq!(spoiled(rename), Err(Damage::Unfinished));
}

#[test]
fn a_directory_that_others_can_write_is_refused() {
    let (_directory, cache, path) = filled();
    for mode in [0o775, 0o1777] {
        chmod(cache.directory(), mode);
        assert!(matches!(Cache::open(Some(cache.directory())), Err(CacheError::Shared(_))));
    }
    assert!(matches!(Cache::open(Some(&path)), Err(CacheError::Io(..))));
}

#[test]
fn readers_see_only_whole_artifacts_while_writers_race() {
    let (_directory, cache) = empty();
    let write = |byte: u8| drop(cache.put(&header(), &vec![byte; 10_000 * usize::from(byte)]).unwrap());
    write(1);
    std::thread::scope(|scope| {
        let writers = [2, 3, 4].map(|byte| scope.spawn(move || (0..10).for_each(|_| write(byte))));
        while !writers.iter().all(|writer| writer.is_finished()) {
            let artifact = cache.best(MODULE).unwrap();
            assert!(artifact.code() == vec![artifact.code()[0]; 10_000 * usize::from(artifact.code()[0])]);
        }
    });
    assert_eq!(cache.entries().unwrap().len(), 1);
}

#[test]
fn a_download_is_kept_by_its_url_and_is_no_artifact() {
    let (_directory, cache) = empty();
    cache.put_download("oci://example.com/a", b"module").unwrap();
    assert_eq!(cache.download("oci://example.com/a").unwrap(), b"module");
    assert!(cache.download("oci://example.com/b").is_none() && cache.entries().unwrap().is_empty());
    chmod(&fs::read_dir(cache.directory()).unwrap().next().unwrap().unwrap().path(), 0o666);
    assert!(cache.download("oci://example.com/a").is_none());
}
