//! Compiling a plugin in a child process while it serves.

use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Weak};
use std::time::Instant;

use berth_aot_cache::Cache;
use parking_lot::Mutex;

use crate::plugin::Plugin;

/// A running `aot`. Dropping the compilation stops the child.
pub struct Compilation {
    job: Arc<Job>,
}

/// What a [`Compilation`] shares with its thread.
struct Job {
    child: Mutex<ChildState>,
    /// The plugins to switch over, until `aot` has ended.
    waiting: Mutex<Option<Vec<Weak<Plugin>>>>,
}

enum ChildState {
    Starting,
    Running(Child),
    Ended,
}

#[derive(PartialEq)]
enum Outcome {
    Done,
    /// Nothing needs the artifact any more.
    Cancelled,
}

impl Compilation {
    /// Has `aot` compile the plugin into the cache, and then switches the plugin over. On any
    /// failure the plugin stays interpreted, and the log says why.
    pub fn start(plugin: &Arc<Plugin>, aot: &Path, cache: &Cache) -> Self {
        plugin.set_being_compiled(true);
        let name = plugin.settings().name.clone();
        let mut command = Command::new(aot);
        command.args(["compile", "-", &format!("--background={name}"), "--cache-dir"]).arg(cache.directory());
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());

        let job = Arc::new(Job {
            child: Mutex::new(ChildState::Starting),
            waiting: Mutex::new(Some(vec![Arc::downgrade(plugin)])),
        });
        let compilation = Self { job: job.clone() };
        let module = plugin.module().bytes().to_vec();
        let cache = cache.clone();
        // The child ends with the thread that started it, so this thread also waits for it.
        let spawned = std::thread::Builder::new().name("aot".into()).spawn(move || {
            let started = Instant::now();
            match job.run(command, &module, &cache) {
                Ok(Outcome::Done) => {
                    tracing::info!(plugin = name, seconds = started.elapsed().as_secs(), "now running compiled");
                }
                Ok(Outcome::Cancelled) => {}
                Err(error) => tracing::warn!(plugin = name, %error, "aot failed, so the plugin stays interpreted"),
            }
        });
        if let Err(error) = spawned {
            plugin.set_being_compiled(false);
            tracing::warn!(%error, "aot could not be started, so the plugin stays interpreted");
        }
        compilation
    }

    /// Has another plugin of the same module switched over too. Gives `false` if `aot` has ended already.
    pub fn join(&self, plugin: &Arc<Plugin>) -> bool {
        let mut waiting = self.job.waiting.lock();
        let Some(plugins) = waiting.as_mut() else { return false };
        plugin.set_being_compiled(true);
        plugins.push(Arc::downgrade(plugin));
        true
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        if let Some(mut child) = self.job.take_child()
            && child.kill().is_ok()
        {
            let _ = child.wait();
        }
    }
}

fn switch_over(plugins: &[Arc<Plugin>], cache: &Cache) -> io::Result<Outcome> {
    for plugin in plugins {
        if !plugin.switch_to_compiled(cache).map_err(io::Error::other)? {
            return Err(io::Error::other("it left no artifact that this build can load; are the two of one release?"));
        }
    }
    Ok(if plugins.is_empty() { Outcome::Cancelled } else { Outcome::Done })
}

impl Job {
    fn run(&self, command: Command, module: &[u8], cache: &Cache) -> io::Result<Outcome> {
        let compiled = self.compile(command, module);
        let plugins = self.waiting.lock().take().unwrap_or_default();
        let plugins = Vec::from_iter(plugins.iter().filter_map(Weak::upgrade));
        let outcome = compiled.and_then(|outcome| match outcome {
            Outcome::Done => switch_over(&plugins, cache),
            Outcome::Cancelled => Ok(Outcome::Cancelled),
        });
        for plugin in &plugins {
            plugin.set_being_compiled(false);
        }
        outcome
    }

    fn compile(&self, mut command: Command, module: &[u8]) -> io::Result<Outcome> {
        let mut state = self.child.lock();
        if matches!(*state, ChildState::Ended) {
            return Ok(Outcome::Cancelled);
        }
        let mut child = command.spawn()?;
        let stdin = child.stdin.take();
        let stderr = child.stderr.take();
        *state = ChildState::Running(child);
        drop(state);

        // If the child ends early, its own message says more than the broken pipe.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(module);
        }
        let mut messages = Vec::new();
        if let Some(mut stderr) = stderr {
            let _ = stderr.read_to_end(&mut messages);
        }

        let Some(mut child) = self.take_child() else { return Ok(Outcome::Cancelled) };
        let status = child.wait()?;
        if !status.success() {
            let messages = String::from_utf8_lossy(&messages);
            return Err(io::Error::other(format!("{status}: {}", messages.lines().last().unwrap_or_default())));
        }
        Ok(Outcome::Done)
    }

    /// After this, no child is started.
    fn take_child(&self) -> Option<Child> {
        match std::mem::replace(&mut *self.child.lock(), ChildState::Ended) {
            ChildState::Running(child) => Some(child),
            ChildState::Starting | ChildState::Ended => None,
        }
    }
}
