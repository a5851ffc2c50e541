//! The OCI distribution registry, and enough of a client to push to it.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::{Value, dist, json, wait_for};
use tempfile::TempDir;

use crate::sha256;

pub const REPOSITORY: &str = "team/plugin";
pub const USER: &str = "berth";
pub const PASSWORD: &str = "open-sesame";
const HTPASSWD: &str = "berth:$2b$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G\n";
const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

/// The `auth` of a Docker config.
pub fn auth(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{USER}:{password}"))
}

/// A running registry, stopped when dropped.
pub struct Registry {
    process: Child,
    directory: TempDir,
    pub host: String,
    /// The `Authorization` header with which to push.
    authorization: String,
}

impl Registry {
    pub fn open() -> Self {
        Self::start(Value::Null, String::new())
    }

    pub fn with_password() -> Self {
        Self::start(json!({"htpasswd": {"realm": "test", "path": "htpasswd"}}), format!("Basic {}", auth(PASSWORD)))
    }

    /// `auth` is that section of the registry's settings.
    pub fn start(auth: Value, authorization: String) -> Self {
        let directory = TempDir::new().unwrap();
        let file = |name| directory.path().join(name);
        let settings = json!({
            "version": "0.1",
            "http": {"addr": "127.0.0.1:0"},
            "storage": {"filesystem": {"rootdirectory": "store"}},
            "auth": auth,
        });
        fs::write(file("registry.yml"), settings.to_string()).unwrap();
        fs::write(file("htpasswd"), HTPASSWD).unwrap();
        let mut command = Command::new(dist("test-tools/docker-registry"));
        command.current_dir(&directory).args(["serve", "registry.yml"]);
        command.stdout(File::create(file("access.log")).unwrap()).stderr(File::create(file("log")).unwrap());
        let mut registry = Self { process: command.spawn().unwrap(), directory, host: String::new(), authorization };
        registry.host = wait_for("the registry to listen", || {
            let log = registry.read("log");
            assert_eq!(registry.process.try_wait().unwrap(), None, "{log}");
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
        });
        registry
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.directory.path().join(name)).unwrap()
    }

    /// How many requests it has answered for `manifests` or `blobs`.
    pub fn requests(&self, method: &str, collection: &str) -> usize {
        self.read("access.log").matches(&format!("\"{method} /v2/{REPOSITORY}/{collection}/")).count()
    }

    pub fn stored_blob(&self, blob: &[u8]) -> PathBuf {
        let digest = sha256(blob);
        self.directory.path().join(format!("store/docker/registry/v2/blobs/sha256/{}/{digest}/data", &digest[..2]))
    }

    fn send(&self, method: &str, url: &str, content_type: &str, body: &[u8]) -> ureq::http::Response<ureq::Body> {
        let request = ureq::http::Request::builder().method(method).uri(url).header("Content-Type", content_type);
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        agent.run(request.header("Authorization", &self.authorization).body(body).unwrap()).unwrap()
    }

    /// Uploads a blob, and gives its descriptor.
    pub fn blob(&self, media_type: &str, bytes: &[u8]) -> Value {
        let upload =
            self.send("POST", &format!("http://{}/v2/{REPOSITORY}/blobs/uploads/", self.host), "text/plain", b"");
        let location = upload.headers()["Location"].to_str().unwrap();
        let digest = format!("sha256:{}", sha256(bytes));
        self.send("PUT", &format!("{location}&digest={digest}"), "application/octet-stream", bytes);
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    }

    /// The layer that `oras push` makes of a file for which it is given no type.
    pub fn untyped_file(&self, name: &str, bytes: &[u8]) -> Value {
        let mut layer = self.blob("application/vnd.oci.image.layer.v1.tar", bytes);
        layer["annotations"] = json!({"org.opencontainers.image.title": name});
        layer
    }

    /// Pushes a manifest as ORAS 1.2 writes it, and gives its `guestURL`.
    pub fn push(&self, tag: &str, layers: &[Value]) -> String {
        let mut config = self.blob("application/vnd.oci.empty.v1+json", b"{}");
        config["data"] = "e30=".into();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "artifactType": "application/vnd.unknown.artifact.v1",
            "config": config,
            "layers": layers,
        });
        let url = format!("http://{}/v2/{REPOSITORY}/manifests/{tag}", self.host);
        self.send("PUT", &url, MANIFEST_TYPE, manifest.to_string().as_bytes());
        format!("oci://{}/{REPOSITORY}:{tag}", self.host)
    }

    pub fn push_module(&self, tag: &str, module: &[u8]) -> String {
        self.push(tag, &[self.blob("application/wasm", module)])
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
