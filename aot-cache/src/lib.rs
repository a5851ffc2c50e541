//! The on-disk cache of compiled plugins.
//!
//! An artifact is native code. It is loaded only if its file can have been written by nobody but
//! this user or root, its checksum holds, and its header names this module, compiler and CPU.

mod artifact;
mod cpu;

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub use self::artifact::{Artifact, Damage, Header, compiler_version};
pub use self::cpu::Cpu;

const EXTENSION: &str = "aot";
const PARTIAL_PREFIX: &str = ".partial-";
const MAX_ARTIFACT_BYTES: u64 = 1 << 30;

/// Why a cache cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum CacheError {
    #[error("no cache directory: pass --cache-dir, or set HOME")]
    NoDirectory,
    #[error(
        "the cache {0} can be written by other users, and its files are run as native code; \
         make it your own with chown and `chmod go-w`, or pass another --cache-dir"
    )]
    Shared(PathBuf),
    #[error("the cache {0}: {1}")]
    Io(PathBuf, io::Error),
}

/// A directory of artifacts.
#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

/// A file in a cache.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: std::time::SystemTime,
    pub header: Result<Header, Damage>,
}

fn is_trusted(metadata: &Metadata) -> bool {
    metadata.mode() & 0o022 == 0 && [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid())
}

impl Cache {
    /// Opens `directory`, or the user's default. It is created only when something is stored.
    pub fn open(directory: Option<&Path>) -> Result<Self, CacheError> {
        let default = || {
            let base = std::env::var_os("XDG_CACHE_HOME").filter(|base| !base.is_empty()).map(PathBuf::from);
            Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("berth"))
        };
        let cache = Self { directory: directory.map(Path::to_owned).or_else(default).ok_or(CacheError::NoDirectory)? };
        match fs::metadata(&cache.directory) {
            Ok(metadata) if !metadata.is_dir() => Err(cache.error(io::ErrorKind::NotADirectory.into())),
            Ok(metadata) if !is_trusted(&metadata) => Err(CacheError::Shared(cache.directory)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cache.error(error)),
            _ => Ok(cache),
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn error(&self, error: io::Error) -> CacheError {
        CacheError::Io(self.directory.clone(), error)
    }

    fn path(&self, module: &str, compiler: &str, cpu: &str) -> PathBuf {
        let variant = berth_module::digest(format!("{compiler}\n{cpu}").as_bytes());
        self.directory.join(format!("{module}-{}.{EXTENSION}", &variant[..16]))
    }

    /// This compiler's artifact for a module's digest and a CPU. Any fault is a miss.
    pub fn get(&self, module: &str, cpu: Cpu) -> Option<Artifact> {
        self.read(&self.path(module, &compiler_version(), cpu.name())).ok()
    }

    /// The fastest artifact that this machine can run.
    pub fn best(&self, module: &str) -> Option<Artifact> {
        Cpu::supported().rev().find_map(|cpu| self.get(module, cpu))
    }

    fn read(&self, path: &Path) -> Result<Artifact, Damage> {
        let unreadable = |error: io::Error| Damage::Unreadable(error.to_string());
        // Opening a named pipe would block.
        if !fs::metadata(path).map_err(unreadable)?.is_file() {
            return Err(Damage::NotAnArtifact);
        }
        let file = File::open(path).map_err(unreadable)?;
        let metadata = file.metadata().map_err(unreadable)?;
        if !is_trusted(&metadata) {
            return Err(Damage::Shared);
        }
        if metadata.len() > MAX_ARTIFACT_BYTES {
            return Err(Damage::NotAnArtifact);
        }
        let mut bytes = Vec::new();
        (&file).read_to_end(&mut bytes).map_err(unreadable)?;
        let artifact = Artifact::decode(bytes)?;
        let Header { module, compiler, cpu, .. } = artifact.header();
        if self.path(module, compiler, cpu) == path { Ok(artifact) } else { Err(Damage::Misnamed) }
    }

    /// Stores compiled code, replacing any earlier entry at once.
    pub fn put(&self, header: &Header, code: &[u8]) -> Result<PathBuf, CacheError> {
        let path = self.path(&header.module, &header.compiler, &header.cpu);
        self.write(&path, &artifact::encode(header, code))?;
        Ok(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<(), CacheError> {
        let write = || {
            DirBuilder::new().recursive(true).mode(0o755).create(&self.directory)?;
            let mut file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.directory)?;
            file.write_all(bytes)?;
            // A cache built by root in an image is read by another user.
            file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
            file.as_file().sync_all()?;
            file.persist(path).map(drop).map_err(|error| error.error)
        };
        write().map_err(|error| self.error(error))
    }

    fn download_path(&self, url: &str) -> PathBuf {
        self.directory.join(format!("download-{}.wasm", berth_module::digest(url.as_bytes())))
    }

    /// Keeps a module that was downloaded from `url`.
    pub fn put_download(&self, url: &str, module: &[u8]) -> Result<(), CacheError> {
        self.write(&self.download_path(url), module)
    }

    /// The module last downloaded from `url`.
    pub fn download(&self, url: &str) -> Option<Vec<u8>> {
        let path = self.download_path(url);
        fs::metadata(&path).ok().filter(|metadata| metadata.is_file() && is_trusted(metadata))?;
        fs::read(path).ok()
    }

    /// Every artifact, checked, and every unfinished write; by path.
    pub fn entries(&self) -> Result<Vec<Entry>, CacheError> {
        let listing = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.map_err(|error| self.error(error))?,
        };
        let mut entries = Vec::new();
        for file in listing {
            let path = file.map_err(|error| self.error(error))?.path();
            let header = if path.extension().is_some_and(|extension| extension == EXTENSION) {
                self.read(&path).map(|artifact| artifact.header().clone())
            } else if path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(PARTIAL_PREFIX.as_bytes()))
            {
                Err(Damage::Unfinished)
            } else {
                continue;
            };
            // Another process may have renamed or pruned it since the listing.
            if let Ok((bytes, Ok(modified))) = fs::symlink_metadata(&path).map(|it| (it.len(), it.modified())) {
                entries.push(Entry { path, bytes, modified, header });
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }
}
