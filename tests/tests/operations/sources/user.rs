//! Loading a plugin from a URL, as a user would.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use berth_tests::objects::{node, pod};
use berth_tests::{Value, certificates, config, dist, json};
use tempfile::TempDir;

/// A directory with certificates and a small cluster, from which to run `simulate`.
pub struct User {
    directory: TempDir,
    http_proxy: Option<String>,
}

impl User {
    pub fn new() -> Self {
        let directory = TempDir::new().unwrap();
        certificates(directory.path());
        let items = [node("node-1", 4), node("node-2", 4), pod("web-2", 0)];
        fs::write(directory.path().join("in.json"), json!({"kind": "List", "items": items}).to_string()).unwrap();
        Self { directory, http_proxy: None }
    }

    pub fn with_http_proxy(url: &str) -> Self {
        Self { http_proxy: Some(url.into()), ..Self::new() }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn set_docker_config(&self, config: &Value) {
        fs::create_dir_all(self.file("docker")).unwrap();
        fs::write(self.file("docker/config.json"), config.to_string()).unwrap();
    }

    /// Gives the log once node-number has run from `url`, or else the error.
    pub fn load(&self, url: &str, pin: Option<&str>, cache: &str) -> Result<String, String> {
        fs::write(self.file("config.json"), remote_config(url, pin).to_string()).unwrap();
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs([("SSL_CERT_FILE", "ca.crt"), ("DOCKER_CONFIG", "docker")]);
        command.env("PATH", self.file("bin")).envs(self.http_proxy.iter().map(|url| ("HTTP_PROXY", url)));
        command.args("simulate --explain -o json --config config.json in.json --cache-dir".split(' '));
        let output = command.arg(cache).output().unwrap();
        let log = String::from_utf8(output.stderr).unwrap();
        if output.status.code() == Some(2) {
            return Err(log);
        }
        let result: Value = serde_json::from_slice(&output.stdout).expect(&log);
        assert_eq!(result["pods"][0]["nodes"][1]["scores"]["remote"], 100);
        Ok(log)
    }

    /// Loads with a cache that holds no copy to fall back on.
    pub fn load_afresh(&self, url: &str) -> Result<String, String> {
        let cache = TempDir::new().unwrap();
        self.load(url, None, cache.path().join("cache").to_str().unwrap())
    }
}

/// A config with one plugin, `remote`.
pub fn remote_config(url: &str, pin: Option<&str>) -> Value {
    let mut config = config(&[("remote", "".as_ref(), json!({"sha256": pin}))]);
    config["profiles"][0]["pluginConfig"][0]["args"]["guestURL"] = url.into();
    config
}

pub fn node_number() -> Vec<u8> {
    fs::read(dist("plugins/node-number.wasm")).unwrap()
}

#[track_caller]
pub fn says(log: String, text: &str) {
    assert!(log.contains(text), "{log}");
}
