//! The way to the API server: credentials that change, an HTTP proxy, and the server's version.

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use berth_tests::{Api, Shim, Value, certificates, dist, json, renew_client_certificate, wait_until};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tempfile::TempDir;

use crate::pool::{Pool, side_by_side};
use crate::proxy::{ALWAYS, Fault, Proxy, fingerprint, kubeconfig};
use crate::{config, short_lease};

#[test]
fn credentials_proxies_and_versions_are_handled_as_by_client_go() {
    side_by_side(&[
        ("newline", a_token_file_may_end_in_a_newline),
        ("revoked", a_revoked_token_fails_the_probes_until_it_is_replaced),
        ("certificate", a_rotated_client_certificate_is_read_again),
        ("proxied", https_proxy_is_used_unless_no_proxy_covers_the_server),
        ("version", a_newer_cluster_gets_a_warning),
        ("release", scores_follow_the_api_servers_version),
    ]);
}

/// A kubeconfig for the control plane, which it calls `host`.
fn write_kubeconfig(pool: &Pool, host: &str, user: Value) -> PathBuf {
    let server = pool.plane.api.server.replace("127.0.0.1", host);
    let mut config: Value = serde_json::from_str(&kubeconfig(&server)).unwrap();
    config["clusters"][0]["cluster"]["certificate-authority"] = json!(pool.plane.file("tls.crt"));
    config["clusters"][0]["cluster"]["tls-server-name"] = "127.0.0.1".into();
    config["users"][0]["user"] = user;
    let path = pool.plane.file(&format!("{}.kubeconfig", pool.name));
    fs::write(&path, config.to_string()).unwrap();
    path
}

#[track_caller]
fn assert_binds(pool: &Pool, name: &str) {
    let api = &pool.plane.api;
    api.wait_bound(&api.create(&pool.pod(name, 0)));
}

#[track_caller]
fn wait_refused(shim: &Shim, route: &str) {
    wait_until(&format!("{route} to report the 401"), || {
        let (status, body) = shim.get(route);
        status == 503 && body.contains("refuses our credentials (401)")
    });
}

fn a_token_file_may_end_in_a_newline(pool: &Pool) {
    let token_file = pool.plane.file("newline.token");
    fs::write(&token_file, format!("{}\n", pool.plane.api.token)).unwrap();
    pool.plane.api.create(&pool.node(1));
    let _shim = pool.start(&write_kubeconfig(pool, "127.0.0.1", json!({"tokenFile": token_file})), config());
    assert_binds(pool, "pod");
}

/// A service account with every right, and a token for it.
fn create_account(api: &Api, name: &str) -> (Value, String) {
    let metadata = json!({"name": name, "namespace": "default"});
    let account = api.create(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    api.create(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": "default"}],
    }));
    let granted = api.call("POST", &(Api::path(&account) + "/token"), Some(&json!({"spec": {}})));
    (account, granted["status"]["token"].as_str().unwrap().into())
}

fn a_revoked_token_fails_the_probes_until_it_is_replaced(pool: &Pool) {
    let api = &pool.plane.api;
    let (account, token) = create_account(api, pool.name);
    let token_file = pool.plane.file("revoked.token");
    fs::write(&token_file, token).unwrap();
    api.create(&pool.node(1));
    let mut config = config();
    config["leaderElection"] = short_lease();
    let shim = pool.start(&write_kubeconfig(pool, "127.0.0.1", json!({"tokenFile": token_file})), config);
    assert_binds(pool, "before");

    api.delete(&account);
    wait_refused(&shim, "/readyz");
    wait_refused(&shim, "/livez");
    fs::write(&token_file, &api.token).unwrap();
    assert_binds(pool, "after");
    assert_eq!([shim.get("/livez").0, shim.get("/readyz").0], [200, 200]);
}

fn a_rotated_client_certificate_is_read_again(pool: &Pool) {
    let api = &pool.plane.api;
    let directory = TempDir::new().unwrap();
    certificates(directory.path());
    let proxy = Proxy::start_tls(pool.plane, directory.path());
    api.create(&pool.node(1));
    let shim = pool.start(&proxy.kubeconfig, config());
    assert_binds(pool, "before");

    // This is how the API server treats a certificate that has expired.
    let old = CertificateDer::from_pem_file(directory.path().join("client.crt")).unwrap();
    proxy.inject(&fingerprint(&old), Fault::Refuse(401), ALWAYS);
    let waiting = api.create(&pool.pod("waiting", 0));
    wait_until("a refusal", || shim.metric("rest_client_requests_total", &[r#"code="401""#]) > 0.0);
    renew_client_certificate(directory.path());
    api.wait_bound(&waiting);
    shim.wait_ready();
}

/// An HTTP proxy that leads to the control plane, whatever it is asked for.
struct Tunnel {
    url: String,
    request_lines: Arc<Mutex<Vec<String>>>,
}

impl Tunnel {
    fn start(api: &Api) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let upstream = api.server.trim_start_matches("https://").to_owned();
        let request_lines = Arc::<Mutex<Vec<String>>>::default();
        let log = request_lines.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                // The client sends nothing more until it has the answer.
                let lines = BufReader::new(&client).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                log.lock().unwrap().extend(head.into_iter().next());
                let _ = Self::join(client, &upstream);
            }
        });
        Self { url, request_lines }
    }

    fn join(mut client: TcpStream, upstream: &str) -> io::Result<()> {
        let server = TcpStream::connect(upstream)?;
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
            std::thread::spawn(move || io::copy(&mut from, &mut to));
        }
        Ok(())
    }
}

fn https_proxy_is_used_unless_no_proxy_covers_the_server(pool: &Pool) {
    let api = &pool.plane.api;
    api.create(&pool.node(1));
    // Loopback is never proxied. 0.0.0.0 is not loopback by name, and yet leads to this machine.
    let cases =
        [("0.0.0.0", "10.0.0.0/8,", true), ("0.0.0.0", "10.0.0.0/8, 0.0.0.0/8", false), ("127.0.0.1", "", false)];
    for (number, (host, no_proxy, is_proxied)) in cases.into_iter().enumerate() {
        let tunnel = Tunnel::start(api);
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.env("HTTPS_PROXY", &tunnel.url).env("NO_PROXY", no_proxy).env_remove("no_proxy");
        let _shim = pool.start_as(command, &write_kubeconfig(pool, host, json!({"token": api.token})), config());
        assert_binds(pool, &number.to_string());
        let requests = tunnel.request_lines.lock().unwrap();
        assert_eq!(!requests.is_empty(), is_proxied, "{host} with NO_PROXY={no_proxy}");
        assert!(requests.iter().all(|line| line.starts_with("CONNECT 0.0.0.0:")), "{requests:?}");
    }
}

fn a_newer_cluster_gets_a_warning(pool: &Pool) {
    const WARNING: &str = "the newest that Berth was checked against";
    pool.plane.api.create(&pool.node(1));
    let proxy = Proxy::start(pool.plane);
    let checked = pool.start(&proxy.kubeconfig, config());
    wait_until("the version to be read", || proxy.answers("GET /version") == [200]);
    assert_binds(pool, "pod");
    assert!(!checked.log().contains(WARNING));

    proxy.inject("GET /version", Fault::Answer(r#"{"major":"1","minor":"99+","gitVersion":"v1.99.0"}"#), ALWAYS);
    let newer = pool.start(&proxy.kubeconfig, config());
    wait_until("the warning", || newer.log().lines().any(|line| line.contains(WARNING) && line.contains("v1.99.0")));
}

fn scores_follow_the_api_servers_version(pool: &Pool) {
    let mut node = pool.node(4);
    node["status"]["nodeInfo"] = json!({"kubeletVersion": "v1.34.0"});
    let pod = pool.pod("pod", 1000);
    pool.plane.api.create_all(&[node.clone(), pod.clone()]);
    let name = pod["metadata"]["name"].as_str().unwrap();
    let proxy = Proxy::start(pool.plane);
    let answer = |args: &[&str]| -> Value {
        let mut command = Command::new(dist("bin/scheduler-shim"));
        command.args(args).args(["-o", "json", "--kubeconfig"]).arg(&proxy.kubeconfig);
        serde_json::from_str(&berth_tests::run(&mut command)).unwrap()
    };
    let named =
        |list: &Value, name: &Value| list.as_array().unwrap().iter().find(|it| it["name"] == *name).unwrap().clone();
    let balances = || {
        let simulated = named(&answer(&["simulate", "--explain"])["pods"], &name.into());
        [answer(&["explain", name]), simulated].map(|pod| {
            named(&pod["nodes"], &node["metadata"]["name"])["scores"]["NodeResourcesBalancedAllocation"].take()
        })
    };
    assert_eq!(balances(), [87, 87]);
    proxy.inject("GET /version", Fault::Answer(r#"{"major":"1","minor":"36+"}"#), ALWAYS);
    assert_eq!(balances(), [68, 68]);
}
