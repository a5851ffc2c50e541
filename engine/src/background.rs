//! Compiling a plugin in a child process while it serves.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::Instant;

use berth_aot_cache::Cache;
use parking_lot::Mutex;

use crate::Plugin;

/// A running `aot`. Dropping it stops the child.
pub struct Compilation {
    slot: Arc<Mutex<Slot>>,
    /// The plugins to switch over, until `aot` has ended.
    waiting: Arc<Mutex<Option<Vec<Weak<Plugin>>>>>,
}

enum Slot {
    Starting,
    Running(Child),
    Ended,
}

impl Compilation {
    /// Has `aot` compile the plugin into the cache, and then switches the plugin over. On any
    /// failure it stays interpreted, and the log says why.
    pub fn start(plugin: &Arc<Plugin>, aot: &Path, cache: &Cache) -> Self {
        let name = plugin.settings().name.clone();
        let mut command = Command::new(aot);
        command.args(["compile", "-", &format!("--background={name}"), "--cache-dir"]).arg(cache.directory());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let slot = Arc::new(Mutex::new(Slot::Starting));
        let waiting = Arc::new(Mutex::new(Some(vec![Arc::downgrade(plugin)])));
        let (shared, module, plugins, cache) =
            (slot.clone(), plugin.module().bytes().to_vec(), waiting.clone(), cache.clone());
        // The child ends with the thread that started it, so this thread does both.
        let spawned = std::thread::Builder::new().name("aot".into()).spawn(move || {
            let started = Instant::now();
            let (done, plugins) = (compile(command, &module, &shared), plugins.lock().take().unwrap_or_default());
            let switch_all = || plugins.iter().try_fold(false, |any, plugin| Ok(switch(plugin, &cache)? || any));
            match done.and_then(|done| if done { switch_all() } else { Ok(false) }) {
                Ok(true) => {
                    tracing::info!(plugin = name, seconds = started.elapsed().as_secs(), "now running compiled")
                }
                Ok(false) => {}
                Err(error) => tracing::warn!(plugin = name, %error, "aot failed, so the plugin stays interpreted"),
            }
        });
        if let Err(error) = spawned {
            tracing::warn!(%error, "aot could not be started, so the plugin stays interpreted");
        }
        Self { slot, waiting }
    }

    /// Has another plugin of the same module switched over too. Gives `false` if it is too late.
    pub fn join(&self, plugin: &Arc<Plugin>) -> bool {
        self.waiting.lock().as_mut().map(|waiting| waiting.push(Arc::downgrade(plugin))).is_some()
    }
}

/// Gives `false` if it was called off.
fn compile(mut command: Command, module: &[u8], slot: &Mutex<Slot>) -> io::Result<bool> {
    let (stdin, stderr) = {
        let mut slot = slot.lock();
        if matches!(*slot, Slot::Ended) {
            return Ok(false);
        }
        let mut child = command.spawn()?;
        let pipes = (child.stdin.take(), child.stderr.take());
        *slot = Slot::Running(child);
        pipes
    };
    // If the child ends early, its own message says more than the broken pipe.
    let _ = stdin.map(|mut stdin| stdin.write_all(module));
    let mut messages = Vec::new();
    let _ = stderr.map(|mut stderr| stderr.read_to_end(&mut messages));
    let Slot::Running(mut child) = std::mem::replace(&mut *slot.lock(), Slot::Ended) else { return Ok(false) };
    let (status, messages) = (child.wait()?, String::from_utf8_lossy(&messages));
    if status.success() {
        Ok(true)
    } else {
        Err(io::Error::other(format!("{status}: {}", messages.lines().last().unwrap_or_default())))
    }
}

fn switch(plugin: &Weak<Plugin>, cache: &Cache) -> io::Result<bool> {
    match plugin.upgrade().map(|plugin| plugin.switch_to_compiled(cache)).transpose().map_err(io::Error::other)? {
        Some(false) => {
            Err(io::Error::other("it left no artifact that this build can load; are the two of one release?"))
        }
        switched => Ok(switched.is_some()),
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        if let Slot::Running(mut child) = std::mem::replace(&mut *self.slot.lock(), Slot::Ended) {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
