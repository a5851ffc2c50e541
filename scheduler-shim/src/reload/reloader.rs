//! The thread that polls for changes.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use berth_scheduler::metrics::Metrics;
use berth_scheduler::text::printable;

use super::report;
use super::stamp::{find_pipe, stamps};
use crate::cluster::{Inbox, Message, Session};
use crate::config::{Config, GuestConfig, PluginKind, Source};
use crate::plugin_args::PluginArgs;
use crate::plugins::{Loaded, Loader};

const POLL: Duration = Duration::from_millis(250);
/// How often the config is loaded even though no file has changed, since a URL's content may have.
const RECHECK: Duration = Duration::from_secs(60);

/// A command's own reasons to refuse a version.
type Check = fn(&Loaded) -> Result<()>;

struct Reloader {
    args: PluginArgs,
    loader: Loader,
    live: Loaded,
    check: Check,
    files: Vec<PathBuf>,
    /// Why the last attempt was refused, if it was.
    refusal: Option<String>,
    inbox: Inbox,
    metrics: Arc<Metrics>,
}

pub fn start(session: &Session, args: PluginArgs, loader: Loader, live: Loaded, check: Check) -> std::io::Result<()> {
    let metrics = Arc::clone(session.metrics());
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
    let inbox = session.inbox().clone();
    let reloader = Reloader { args, loader, live, check, files, refusal: None, inbox, metrics };
    std::thread::Builder::new().name("reload".into()).spawn(|| reloader.poll())?;
    Ok(())
}

/// The config file, and the plugin files that it names.
fn files_of(args: &PluginArgs, config: &Config) -> Vec<PathBuf> {
    let plugins = config.plugins().filter_map(|plugin| match &plugin.kind {
        PluginKind::Guest(GuestConfig { source: Source::File(path), .. }) => Some(path),
        _ => None,
    });
    args.config.iter().chain(plugins).cloned().collect()
}

impl Reloader {
    fn poll(mut self) {
        let mut seen = Vec::new();
        let mut tried = Vec::new();
        let mut tried_at = Instant::now();
        loop {
            std::thread::sleep(POLL);
            let current = stamps(&self.files);
            // A file that is still being written could look valid, so wait until it stops changing.
            if current != seen {
                seen = current;
                continue;
            }
            if current != tried || tried_at.elapsed() >= RECHECK {
                tried = current;
                tried_at = Instant::now();
                let outcome = self.reload();
                self.record(outcome);
            }
        }
    }

    fn reload(&mut self) -> Result<()> {
        let config = self.args.read_config()?;
        self.files = files_of(&self.args, &config);
        if let Some(pipe) = find_pipe(&self.files) {
            bail!("{} is not a regular file", pipe.display());
        }
        // The check may log warnings, which need not be repeated every minute.
        let check = |loaded: &Loaded| if loaded.is_same_as(&self.live) { Ok(()) } else { (self.check)(loaded) };
        let loaded = self.loader.load_if(config, check)?;
        if !loaded.is_same_as(&self.live) {
            report::log_changes(&self.live, &loaded);
            self.inbox.send(Message::Reloaded(Box::new(loaded.clone())));
            self.live = loaded;
        }
        Ok(())
    }

    /// A refusal is logged and counted once, however often it recurs.
    fn record(&mut self, outcome: Result<()>) {
        let refusal = outcome.err().map(|error| printable(&format!("{error:#}"), 16 << 10));
        self.metrics.reload_is_good.set(refusal.is_none().into());
        if refusal == self.refusal {
            return;
        }
        match &refusal {
            Some(error) => {
                tracing::error!(error, "the new version is refused, and the last good one stays");
                self.metrics.reloads.get_or_create(&[("result", "refused".into())]).inc();
            }
            None => tracing::info!("the config and plugins load again"),
        }
        self.refusal = refusal;
    }
}
