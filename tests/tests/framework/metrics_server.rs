//! A stand-in for metrics-server: an aggregated API on loopback that lists NodeMetrics and refuses watches.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use berth_tests::{ControlPlane, Value, certificates, json};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use tempfile::TempDir;

const VERSION: &str = "metrics.k8s.io/v1beta1";

pub struct MetricsServer {
    samples: Arc<Mutex<Vec<Value>>>,
}

/// A NodeMetrics that was taken just now.
pub fn sample(node: &str, millicores: u32) -> Value {
    json!({
        "apiVersion": VERSION,
        "kind": "NodeMetrics",
        "metadata": {"name": node},
        "timestamp": format!("{:.0}", jiff::Timestamp::now()),
        "window": "20.5s",
        "usage": {"cpu": format!("{millicores}m"), "memory": "1Gi"},
    })
}

fn tls() -> Arc<ServerConfig> {
    let directory = TempDir::new().unwrap();
    certificates(directory.path());
    let chain = vec![CertificateDer::from_pem_file(directory.path().join("server.crt")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(directory.path().join("server.key")).unwrap();
    #[allow(deprecated, reason = "the provider that the scheduler uses")]
    let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap())
}

fn reply(target: &str, samples: &[Value]) -> (u16, Value) {
    let failure = |code| (code, json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}));
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    match path.strip_prefix(&format!("/apis/{VERSION}")) {
        Some("") => {
            let nodes = json!({"name": "nodes", "kind": "NodeMetrics", "namespaced": false, "verbs": ["get", "list"]});
            (200, json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": VERSION, "resources": [nodes]}))
        }
        Some("/nodes") if query.contains("watch=") => failure(405),
        Some("/nodes") => {
            (200, json!({"apiVersion": VERSION, "kind": "NodeMetricsList", "metadata": {}, "items": samples}))
        }
        _ => failure(404),
    }
}

fn answer(mut stream: impl Read + Write, samples: &Mutex<Vec<Value>>) -> io::Result<()> {
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let (code, body) = reply(target, &samples.lock().unwrap());
    let body = body.to_string();
    let headers = format!("Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close", body.len());
    stream.write_all(format!("HTTP/1.1 {code} -\r\n{headers}\r\n\r\n{body}").as_bytes())?;
    stream.flush()
}

fn register(plane: &ControlPlane, port: u16) {
    plane.api.create(&json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "metrics", "namespace": "default"},
        "spec": {"type": "ExternalName", "externalName": "127.0.0.1"},
    }));
    plane.api.create(&json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1beta1.metrics.k8s.io"},
        "spec": {
            "group": "metrics.k8s.io",
            "version": "v1beta1",
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
            "insecureSkipTLSVerify": true,
            "service": {"name": "metrics", "namespace": "default", "port": port},
        },
    }));
    plane.api.wait_served(&format!("/apis/{VERSION}/nodes"));
}

impl MetricsServer {
    /// Waits until the API server passes requests on to it.
    pub fn start(plane: &ControlPlane, samples: Vec<Value>) -> Self {
        let samples = Arc::new(Mutex::new(samples));
        let (listener, tls, served) = (TcpListener::bind("127.0.0.1:0").unwrap(), tls(), samples.clone());
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (connection, served) = (ServerConnection::new(tls.clone()).unwrap(), served.clone());
                std::thread::spawn(move || answer(StreamOwned::new(connection, stream), &served));
            }
        });
        register(plane, port);
        Self { samples }
    }

    pub fn set(&self, samples: Vec<Value>) {
        *self.samples.lock().unwrap() = samples;
    }
}
