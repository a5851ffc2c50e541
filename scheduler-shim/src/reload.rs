//! Noticing a changed config or plugin, and loading it off the scheduling thread.
//!
//! It polls, because a ConfigMap changes by a swap of a symlink higher up, which file
//! notifications do not follow.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cli::Plugins;
use crate::cluster::{Message, Session};
use crate::config::{Config, PluginKind, Source};
use crate::plugins::{Loaded, Loader};

const POLL: Duration = Duration::from_millis(250);
/// How often all is loaded even though no file has changed: a URL's content may have.
const RECHECK: Duration = Duration::from_secs(60);

type Stamp = Option<[i64; 5]>;

fn stamp(path: &Path) -> Stamp {
    let file = std::fs::metadata(path).ok()?;
    Some([file.ino() as i64, file.size() as i64, file.mtime(), file.ctime(), file.ctime_nsec()])
}

fn plugin_files(config: &Config) -> impl Iterator<Item = PathBuf> {
    config.profiles.iter().flat_map(|profile| &profile.plugins).filter_map(|plugin| match &plugin.kind {
        PluginKind::Guest(guest) => {
            if let Source::File(path) = &guest.source {
                Some(path.clone())
            } else {
                None
            }
        }
        PluginKind::Default { .. } => None,
    })
}

/// `check` may refuse a version for its own reasons.
pub fn start(
    session: &Session,
    args: Plugins,
    mut loader: Loader,
    mut live: Loaded,
    check: fn(&Loaded) -> anyhow::Result<()>,
) -> std::io::Result<()> {
    let (inbox, metrics) = (session.inbox.clone(), session.api.metrics.clone());
    // A pipe, as from a shell's process substitution, can be read only once.
    let mut files: Vec<_> = args.config.iter().cloned().chain(plugin_files(&live.config)).collect();
    if !files.iter().all(|file| file.is_file()) {
        return Ok(());
    }
    let poll = move || {
        let (mut seen, mut tried, mut last_try, mut last_error) =
            (Vec::new(), Vec::new(), Instant::now(), String::new());
        loop {
            std::thread::sleep(POLL);
            let stamps: Vec<_> = files.iter().map(|file| stamp(file)).collect();
            // A file that is still being written could be valid so far.
            let is_steady = std::mem::replace(&mut seen, stamps) == seen;
            if !is_steady || seen == tried && last_try.elapsed() < RECHECK {
                continue;
            }
            (tried, last_try) = (seen.clone(), Instant::now());
            let loaded = args.read_config().and_then(|config| {
                files = args.config.iter().cloned().chain(plugin_files(&config)).collect();
                loader.load(config)
            });
            match loaded {
                Ok(loaded)
                    if loaded.config == live.config
                        && loaded.guests().map(Arc::as_ptr).eq(live.guests().map(Arc::as_ptr)) =>
                {
                    last_error.clear()
                }
                loaded => match loaded
                    .and_then(|loaded| check(&loaded).map(|()| loaded))
                    .map_err(|error| format!("{error:#}"))
                {
                    Ok(loaded) => {
                        loaded.config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                        if (&loaded.config.client, &loaded.config.leader_election)
                            != (&live.config.client, &live.config.leader_election)
                        {
                            tracing::warn!("clientConnection and leaderElection change only at a restart");
                        }
                        inbox.send(Message::Reloaded(loaded.clone().into()));
                        (live, last_error) = (loaded, String::new());
                    }
                    Err(error) if error == last_error => {}
                    Err(error) => {
                        tracing::error!(error, "the new version is refused, and the last good one stays");
                        metrics.reloads.get_or_create(&[("result", "refused".into())]).inc();
                        last_error = error;
                    }
                },
            }
        }
    };
    std::thread::Builder::new().name("reload".into()).spawn(poll).map(drop)
}
