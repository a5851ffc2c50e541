//! Plugins from web servers and a registry, all on loopback.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::objects::{node, pod};
use berth_tests::{Value, certificates, config, dist, json, wait_for};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tempfile::TempDir;

use crate::sha256;

/// A directory with certificates and a small cluster, from which to run `simulate`.
struct User(TempDir);

impl User {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        certificates(directory.path());
        let items = [node("node-1", 4), node("node-2", 4), pod("web-2", 0)];
        fs::write(directory.path().join("in.json"), json!({"kind": "List", "items": items}).to_string()).unwrap();
        Self(directory)
    }

    /// Gives the log once node-number has run from `url`, or else the error.
    fn load(&self, url: &str, pin: Option<&str>, cache: &str) -> Result<String, String> {
        let mut config = config(&[("remote", "".as_ref(), json!({"sha256": pin}))]);
        config["profiles"][0]["pluginConfig"][0]["args"]["guestURL"] = url.into();
        fs::write(self.0.path().join("config.json"), config.to_string()).unwrap();
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.current_dir(&self.0).env_clear().envs([("SSL_CERT_FILE", "ca.crt"), ("DOCKER_CONFIG", "docker")]);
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
}

#[track_caller]
fn says(log: String, text: &str) {
    assert!(log.contains(text), "{log}");
}

/// Answers every request with these bytes, over TLS with `user`'s certificate.
fn serve(user: Option<&User>, reply: Arc<Mutex<Vec<u8>>>) -> String {
    fn answer(mut stream: impl Read + Write, reply: &[u8]) -> std::io::Result<()> {
        BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).count();
        stream.write_all(reply).and_then(|()| stream.flush())
    }
    let tls = user.map(|user| {
        #[allow(deprecated, reason = "the provider that the scheduler uses")]
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap();
        let chain = vec![CertificateDer::from_pem_file(user.0.path().join("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(user.0.path().join("server.key")).unwrap();
        Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
    });
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{}://{}/plugin.wasm", user.map_or("http", |_| "https"), listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let reply = reply.lock().unwrap().clone();
            let _ = match tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()) {
                Some(tls) => answer(rustls::StreamOwned::new(tls, stream), &reply),
                None => answer(stream, &reply),
            };
        }
    });
    url
}

fn ok(body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

#[test]
fn a_download_is_pinned_limited_and_kept() {
    let (user, plugin) = (User::new(), fs::read(dist("plugins/node-number.wasm")).unwrap());
    for tls in [None, Some(&user)] {
        let reply = Arc::new(Mutex::new(ok(&plugin)));
        let url = serve(tls, reply.clone());
        says(user.load(&url, Some(&sha256(b"other")), "cache").unwrap_err(), "not the pinned one");
        user.load(&url, Some(&sha256(&plugin)), "cache").unwrap();

        // A module that is valid but does not start must not replace the kept copy.
        let broken = r#"(module (memory (export "memory") 1) (func $f unreachable) (start $f)
            (func (export "filter") (result i32) (i32.const 0)))"#;
        *reply.lock().unwrap() = ok(&wat::parse_str(broken).unwrap());
        says(user.load(&url, None, "cache").unwrap_err(), "trapped");

        let failures = [
            (Vec::new(), "error sending request"),
            (b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".into(), "404"),
            (ok(b"<html>Please sign in</html>"), "WebAssembly"),
            (b"HTTP/1.1 200 OK\r\nContent-Length: 67108865\r\n\r\n".into(), "limit of 64 MiB"),
            ([&b"HTTP/1.1 200 OK\r\n\r\n"[..], &vec![0; 65 << 20]].concat(), "limit of 64 MiB"),
        ];
        for (failure, error) in failures {
            *reply.lock().unwrap() = failure;
            says(user.load(&url, None, "empty").unwrap_err(), error);
            says(user.load(&url, None, "cache").unwrap(), "using the cached copy");
        }
        assert!(user.load(&url, Some(&sha256(b"other")), "cache").is_err());

        *reply.lock().unwrap() = Vec::new();
        let said = user.load(&(url.replace("://", "://me:secret@") + "?token=secret"), None, "empty").unwrap_err();
        assert!(said.contains(&url) && !said.contains("secret"), "{said}");
    }

    let good = Arc::new(Mutex::new(ok(&plugin)));
    says(user.load(&serve(Some(&User::new()), good.clone()), None, "empty").unwrap_err(), "certificate");
    let redirect = format!("HTTP/1.1 302 Found\r\nLocation: {}\r\nContent-Length: 0\r\n\r\n", serve(None, good));
    says(
        user.load(&serve(Some(&user), Arc::new(redirect.into_bytes().into())), None, "empty").unwrap_err(),
        "redirect",
    );
}

struct Registry(Child);

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn a_registry_is_pulled_with_docker_credentials_and_its_layer_verified() {
    let (user, plugin) = (User::new(), fs::read(dist("plugins/node-number.wasm")).unwrap());
    let file = |name: &str| user.0.path().join(name);
    let login = BASE64_STANDARD.encode("berth:open-sesame");
    fs::write(file("htpasswd"), "berth:$2b$04$abcdefghijklmnopqrstuuXcjcm5avyCiJoD2uS24xa2lb6fjMB3G\n").unwrap();
    let settings = "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: store}}\n\
                    auth: {htpasswd: {realm: test, path: htpasswd}}";
    fs::write(file("registry.yml"), settings).unwrap();
    let (mut command, log) = (Command::new(dist("test-tools/docker-registry")), File::create(file("log")).unwrap());
    command.current_dir(&user.0).args(["serve", "registry.yml"]).stdout(log.try_clone().unwrap()).stderr(log);
    let registry = Registry(command.spawn().unwrap());
    let host = wait_for("the registry to listen", || {
        Some(fs::read_to_string(file("log")).ok()?.split_once("listening on ")?.1.split_once('"')?.0.to_owned())
    });

    let send = |method: &str, url: &str, content_type: &str, body: &[u8]| {
        let request = ureq::http::Request::builder().method(method).uri(url).header("Content-Type", content_type);
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        agent.run(request.header("Authorization", format!("Basic {login}")).body(body).unwrap()).unwrap()
    };
    let blob = |media_type: &str, bytes: &[u8]| {
        let upload = send("POST", &format!("http://{host}/v2/plugin/blobs/uploads/"), "text/plain", b"");
        let (location, digest) = (upload.headers()["Location"].to_str().unwrap(), format!("sha256:{}", sha256(bytes)));
        send("PUT", &format!("{location}&digest={digest}"), "application/octet-stream", bytes);
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    };
    let push = |tag: &str, layer: Value| {
        let (kind, config) =
            ("application/vnd.oci.image.manifest.v1+json", blob("application/vnd.wasm.config.v0+json", b"{}"));
        let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer]});
        send("PUT", &format!("http://{host}/v2/plugin/manifests/{tag}"), kind, manifest.to_string().as_bytes());
        format!("oci://{host}/plugin:{tag}")
    };
    let url = push("v1", blob("application/wasm", &plugin));

    says(user.load(&url, None, "cache").unwrap_err(), "without Docker credentials");
    fs::create_dir(file("docker")).unwrap();
    fs::write(file("docker/config.json"), json!({"auths": {&host: {"auth": login}}}).to_string()).unwrap();
    user.load(&url, Some(&sha256(&plugin)), "cache").unwrap();
    says(user.load(&url, Some(&sha256(b"other")), "empty").unwrap_err(), "not the pinned one");
    says(user.load(&push("text", blob("text/plain", b"hello")), None, "empty").unwrap_err(), "no layer of type");
    let mut huge = blob("application/wasm", &plugin);
    huge["size"] = (65 << 20).into();
    says(user.load(&push("huge", huge), None, "empty").unwrap_err(), "limit of 64 MiB");

    // A valid plugin, but not the one that the manifest names.
    let digest = sha256(&plugin);
    let stored = file(&format!("store/docker/registry/v2/blobs/sha256/{}/{digest}/data", &digest[..2]));
    fs::write(stored, [&plugin[..], b"\0\x02\x01x"].concat()).unwrap();
    says(user.load(&url, None, "empty").unwrap_err(), "Invalid digest");

    drop(registry);
    assert!(user.load(&url, None, "empty").is_err());
    says(user.load(&url, None, "cache").unwrap(), "using the cached copy");
}
