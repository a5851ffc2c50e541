//! Noticing a changed config or plugin, and loading it off the scheduling thread.
//!
//! It polls, because a ConfigMap changes by a swap of a symlink higher up, which file
//! notifications do not follow.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cli::Plugins;
use crate::cluster::{Inbox, Message, Session};
use crate::config::{Config, GuestConfig, PluginKind, Source};
use crate::plugins::{Loaded, Loader};
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;

const POLL: Duration = Duration::from_millis(250);
/// How often all is loaded even though no file has changed: a URL's content may have.
const RECHECK: Duration = Duration::from_secs(60);

/// It differs once a file has been written or replaced.
pub type Stamp = Option<[i64; 5]>;

pub fn stamps(files: &[PathBuf]) -> Vec<Stamp> {
    let stamp = |file: Metadata| [file.ino() as i64, file.size() as i64, file.mtime(), file.ctime(), file.ctime_nsec()];
    files.iter().map(|path| path.metadata().ok().map(stamp)).collect()
}

/// The config file, and the plugin files that it names.
fn files_of(args: &Plugins, config: &Config) -> Vec<PathBuf> {
    let plugins = config.profiles.iter().flat_map(|profile| &profile.plugins).filter_map(|plugin| match &plugin.kind {
        PluginKind::Guest(GuestConfig { source: Source::File(path), .. }) => Some(path),
        _ => None,
    });
    args.config.iter().chain(plugins).cloned().collect()
}

/// A pipe, as from a shell's process substitution, can be read only once, and opening one blocks.
pub fn find_pipe(files: &[PathBuf]) -> Option<&PathBuf> {
    files.iter().find(|file| file.exists() && !file.is_file())
}

struct Reloader {
    args: Plugins,
    loader: Loader,
    live: Loaded,
    check: fn(&Loaded) -> anyhow::Result<()>,
    files: Vec<PathBuf>,
    inbox: Inbox,
    metrics: Arc<Metrics>,
}

/// `check` may refuse a version for its own reasons.
pub fn start(
    session: &Session,
    args: Plugins,
    loader: Loader,
    live: Loaded,
    check: fn(&Loaded) -> anyhow::Result<()>,
) -> std::io::Result<()> {
    let (inbox, metrics) = (session.inbox.clone(), session.api.metrics.clone());
    // A counter that first appears at 1 shows no rise.
    for result in ["applied", "refused"] {
        metrics.reloads.get_or_create(&[("result", result.into())]).inc_by(0);
    }
    metrics.reload_is_good.set(1);
    let files = files_of(&args, &live.config);
    if let Some(pipe) = find_pipe(&files) {
        tracing::info!("{} is not a regular file, so nothing will be reloaded", pipe.display());
        return Ok(());
    }
    let reloader = Reloader { args, loader, live, check, files, inbox, metrics };
    std::thread::Builder::new().name("reload".into()).spawn(|| reloader.poll()).map(drop)
}

impl Reloader {
    fn poll(mut self) {
        let (mut seen, mut tried, mut last_try, mut last_error) = (Vec::new(), Vec::new(), Instant::now(), None);
        loop {
            std::thread::sleep(POLL);
            // A file that is still being written could be valid so far.
            let is_steady = std::mem::replace(&mut seen, stamps(&self.files)) == seen;
            if !is_steady || seen == tried && last_try.elapsed() < RECHECK {
                continue;
            }
            (tried, last_try) = (seen.clone(), Instant::now());
            let error = self.reload().err().map(|error| printable(&format!("{error:#}"), 16 << 10));
            self.metrics.reload_is_good.set(error.is_none().into());
            if error.is_some() && error != last_error {
                tracing::error!(error, "the new version is refused, and the last good one stays");
                self.metrics.reloads.get_or_create(&[("result", "refused".into())]).inc();
            } else if error.is_none() && last_error.is_some() {
                tracing::info!("the config and plugins load again");
            }
            last_error = error;
        }
    }

    fn reload(&mut self) -> anyhow::Result<()> {
        let config = self.args.read_config()?;
        self.files = files_of(&self.args, &config);
        if let Some(pipe) = find_pipe(&self.files) {
            anyhow::bail!("{} is not a regular file", pipe.display());
        }
        let (loaded, live) = (self.loader.load(config)?, &self.live);
        if loaded.config == live.config && loaded.guests().map(Arc::as_ptr).eq(live.guests().map(Arc::as_ptr)) {
            return Ok(());
        }
        (self.check)(&loaded)?;
        loaded.config.warnings.iter().for_each(|warning| tracing::warn!("{}", printable(warning, 4096)));
        let leases = [live, &loaded].map(|it| (&it.config.leader_election.namespace, &it.config.leader_election.name));
        if leases[0] != leases[1] && live.config.leader_election.enabled {
            tracing::warn!(
                lease = printable(leases[1].1, 253),
                "the Lease changes only at a restart, so a replica that starts now would lead beside this one; \
                 restart all at once, or set leaderElection.resourceName and resourceNamespace to the Lease in use"
            );
        } else if loaded.config.client != live.config.client
            || loaded.config.leader_election != live.config.leader_election
        {
            tracing::warn!("clientConnection and leaderElection change only at a restart");
        }
        self.inbox.send(Message::Reloaded(loaded.clone().into()));
        self.live = loaded;
        Ok(())
    }
}
