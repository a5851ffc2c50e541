use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use berth_module::{MAX_MODULE_BYTES, Module};

use crate::artifact::{self, Artifact, Damage, Header, compiler_version};
use crate::cpu::Cpu;

const EXTENSION: &str = "aot";
const PARTIAL_PREFIX: &str = ".partial-";
const DOWNLOAD_PREFIX: &str = "download-";
const DOWNLOAD_SUFFIX: &str = ".wasm";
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

/// An artifact's file, or an unfinished write.
#[derive(Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
    pub header: Result<Header, Damage>,
}

/// The kept copy of a downloaded plugin.
#[derive(Debug)]
pub struct Download {
    pub path: PathBuf,
    pub bytes: u64,
    pub modified: SystemTime,
    /// Whether the file is trusted, and holds a valid module.
    pub is_sound: bool,
}

/// A file in the cache's directory.
struct Listed {
    path: PathBuf,
    name: String,
    bytes: u64,
    modified: SystemTime,
}

impl Cache {
    /// Opens `directory`, or the user's default. It is created only when something is stored.
    pub fn open(directory: Option<&Path>) -> Result<Self, CacheError> {
        let directory = directory.map(Path::to_owned).or_else(default_directory).ok_or(CacheError::NoDirectory)?;
        let cache = Self { directory };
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

    /// This compiler's artifact for a module's digest and a CPU, from here or from the package. Any fault is a miss.
    pub fn get(&self, module: &str, cpu: Cpu) -> Option<Artifact> {
        let find = |cache: &Self| cache.read(&cache.path(module, &compiler_version(), cpu.name())).ok();
        find(self).or_else(|| find(&Self::shipped()?))
    }

    /// The artifacts that come with the programs. Nothing writes there.
    pub fn shipped() -> Option<Self> {
        let program = std::env::current_exe().ok()?;
        Some(Self { directory: program.parent()?.parent()?.join("share/compiled") })
    }

    /// The fastest artifact that this machine can run.
    pub fn best(&self, module: &str) -> Option<Artifact> {
        Cpu::supported().rev().find_map(|cpu| self.get(module, cpu))
    }

    fn read(&self, path: &Path) -> Result<Artifact, Damage> {
        let artifact = Artifact::decode(&read_trusted(path, MAX_ARTIFACT_BYTES)?)?;
        let Header { module, compiler, cpu, .. } = artifact.header();
        if self.path(module, compiler, cpu) != path {
            return Err(Damage::Misnamed);
        }
        Ok(artifact)
    }

    /// Stores compiled code, replacing any earlier entry at once.
    pub fn put(&self, header: &Header, code: &[u8]) -> Result<PathBuf, CacheError> {
        let path = self.path(&header.module, &header.compiler, &header.cpu);
        self.write(&path, &artifact::encode(header, code)).map_err(|error| self.error(error))?;
        Ok(path)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o755).create(&self.directory)?;
        let mut file = tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(&self.directory)?;
        file.write_all(bytes)?;
        // A cache built by root in an image is read by another user.
        file.as_file().set_permissions(fs::Permissions::from_mode(0o644))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        Ok(())
    }

    fn download_path(&self, url: &str) -> PathBuf {
        self.directory.join(format!("{DOWNLOAD_PREFIX}{}{DOWNLOAD_SUFFIX}", berth_module::digest(url.as_bytes())))
    }

    /// Keeps a module that was downloaded from `url`.
    pub fn put_download(&self, url: &str, module: &[u8]) -> Result<(), CacheError> {
        self.write(&self.download_path(url), module).map_err(|error| self.error(error))
    }

    /// The module last downloaded from `url`.
    pub fn download(&self, url: &str) -> Option<Vec<u8>> {
        read_download(&self.download_path(url))
    }

    /// Every download, checked; by path.
    pub fn downloads(&self) -> Result<Vec<Download>, CacheError> {
        let mut downloads = Vec::new();
        for Listed { path, name, bytes, modified } in self.list().map_err(|error| self.error(error))? {
            if is_download_name(&name) {
                let is_sound = read_download(&path).is_some_and(|module| Module::parse(module).is_ok());
                downloads.push(Download { path, bytes, modified, is_sound });
            }
        }
        Ok(downloads)
    }

    /// Every artifact, checked, and every unfinished write; by path.
    pub fn entries(&self) -> Result<Vec<Entry>, CacheError> {
        let mut entries = Vec::new();
        for Listed { path, name, bytes, modified } in self.list().map_err(|error| self.error(error))? {
            let header = if path.extension().is_some_and(|extension| extension == EXTENSION) {
                self.read(&path).map(|artifact| artifact.header().clone())
            } else if name.starts_with(PARTIAL_PREFIX) {
                Err(Damage::Unfinished)
            } else {
                continue;
            };
            // Another process may have pruned the file since the listing, which is not damage.
            if path.symlink_metadata().is_ok() {
                entries.push(Entry { path, bytes, modified, header });
            }
        }
        Ok(entries)
    }

    fn list(&self) -> io::Result<Vec<Listed>> {
        let listing = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let mut files = Vec::new();
        for file in listing {
            let file = file?;
            // Another process may have renamed or pruned the file since the listing.
            let Ok(metadata) = file.metadata() else { continue };
            let name = file.file_name().to_string_lossy().into_owned();
            files.push(Listed { path: file.path(), name, bytes: metadata.len(), modified: metadata.modified()? });
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }
}

fn default_directory() -> Option<PathBuf> {
    let base = match std::env::var_os("XDG_CACHE_HOME") {
        Some(base) if !base.is_empty() => PathBuf::from(base),
        _ => std::env::home_dir()?.join(".cache"),
    };
    Some(base.join("berth"))
}

/// The match is strict, because a user's own plugin may be kept in the same directory.
fn is_download_name(name: &str) -> bool {
    let digest = name.strip_prefix(DOWNLOAD_PREFIX).and_then(|rest| rest.strip_suffix(DOWNLOAD_SUFFIX));
    digest.is_some_and(|digest| digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn read_download(path: &Path) -> Option<Vec<u8>> {
    read_trusted(path, MAX_MODULE_BYTES as u64).ok()
}

/// Whether only this user or root can write the file or directory.
fn is_trusted(metadata: &Metadata) -> bool {
    let is_own = [0, rustix::process::geteuid().as_raw()].contains(&metadata.uid());
    is_own && metadata.mode() & 0o022 == 0
}

fn read_trusted(path: &Path, max_bytes: u64) -> Result<Vec<u8>, Damage> {
    let unreadable = |error: io::Error| Damage::Unreadable(error.to_string());
    // Opening a named pipe would block.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(Damage::NotAnArtifact);
    }
    let mut file = File::open(path).map_err(unreadable)?;
    let metadata = file.metadata().map_err(unreadable)?;
    if !is_trusted(&metadata) {
        return Err(Damage::Shared);
    }
    if metadata.len() > max_bytes {
        return Err(Damage::NotAnArtifact);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}
