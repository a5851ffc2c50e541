//! One run of the `simulate` command, and what it cost.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Result, ensure};
use procfs::process::Process;
use serde_json::{Value, json};
use wait4::Wait4;

use crate::bench::Bench;
use crate::timer::nanos;

pub struct Simulation {
    pub cpu_nanos: f64,
    pub peak_bytes: f64,
    pub report: Value,
}

/// Returns when the process has exited. Its `rusage` would report no less than this process's own peak.
fn follow_peak_bytes(pid: u32) -> u64 {
    let peak_kib = || Process::new(pid.cast_signed()).ok()?.status().ok()?.vmhwm;
    let readings = std::iter::from_fn(peak_kib).inspect(|_| sleep(Duration::from_millis(2)));
    readings.last().unwrap_or(0) << 10
}

impl Simulation {
    /// The default profile with these plugins, which are compiled first. Each has its name or path, and its args.
    pub fn config(bench: &Bench, plugins: &[(&str, Value)]) -> Result<Value> {
        let mut enabled = Vec::new();
        let mut entries = Vec::new();
        for (plugin, args) in plugins {
            let file = if plugin.contains('/') { (*plugin).into() } else { format!("plugins/{plugin}.wasm") };
            let path = bench.products.compile(&file, bench.products.cache.directory())?;
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let mut args = args.clone();
            args["guestURL"] = format!("file://{}", path.display()).into();
            enabled.push(json!({"name": name, "weight": 10}));
            entries.push(json!({"name": name, "args": args}));
        }
        let profile = json!({"plugins": {"multiPoint": {"enabled": enabled}}, "pluginConfig": entries});
        Ok(
            json!({"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration", "profiles": [profile]}),
        )
    }

    pub fn of_objects(bench: &Bench, objects: &[Value], config: Option<&Value>, flags: &[&str]) -> Result<Self> {
        let directory = tempfile::tempdir()?;
        let file = directory.path().join("objects.json");
        fs::write(&file, serde_json::to_vec(objects)?)?;
        let mut flags = flags.to_vec();
        if let Some(config) = config {
            fs::write(directory.path().join("config.json"), config.to_string())?;
            flags.push("--config=config.json");
        }
        Self::of_file(bench, &file, &flags)
    }

    /// It runs in the file's folder.
    pub fn of_file(bench: &Bench, file: &Path, flags: &[&str]) -> Result<Self> {
        let output = file.with_extension("out");
        let mut command = Command::new(bench.products.path("bin/scheduler-shim")?);
        command
            .args(["simulate", "-o", "json", "--cache-dir"])
            .arg(bench.products.cache.directory())
            .args(flags)
            .arg(file);
        command.current_dir(file.parent().unwrap_or(file)).stdin(Stdio::null()).stdout(File::create(&output)?);
        let mut child = command.spawn()?;
        let peak_bytes = follow_peak_bytes(child.id());
        let ended = child.wait4()?;
        ensure!(ended.status.success(), "simulate failed");
        Ok(Self {
            cpu_nanos: nanos(ended.rusage.utime + ended.rusage.stime),
            peak_bytes: peak_bytes as f64,
            report: serde_json::from_slice(&fs::read(output)?)?,
        })
    }

    pub fn pods(&self) -> impl Iterator<Item = &Value> {
        self.report["pods"].as_array().into_iter().flatten()
    }

    pub fn placed(&self) -> impl Iterator<Item = &Value> {
        self.pods().filter(|pod| pod["node"].is_string())
    }

    /// It fails unless so many pods were placed.
    pub fn expect_placed(self, count: usize) -> Result<Self> {
        let placed = self.placed().count();
        ensure!(placed == count, "{placed} pods were placed, not {count}");
        Ok(self)
    }
}
