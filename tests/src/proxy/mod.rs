//! A loopback proxy between the shim and the API server, which misbehaves on demand.
//!
//! A rule's pattern is some words, all of which must occur in a *subject*: `METHOD PATH` for a
//! request, and `EVENT PATH` for each event of a watch. Over TLS, a request's subject also has the
//! [`fingerprint`] of the client's certificate.

mod framing;

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::time::{Duration, Instant};

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use sha2::{Digest, Sha256};

use self::framing::{Framing, status};
use crate::{Api, ControlPlane, json, wait_until};

pub const ALWAYS: Range<usize> = 0..usize::MAX;
pub const BINDS: &str = "POST /binding";
pub const LEASES: &str = "/leases";
pub const POD_EVENTS: &str = "EVENT /api/v1/pods?";
pub const RETRY_AFTER_SECONDS: u64 = 1;
const JSON: &str = "application/json";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status; in a watch, with an error event. A 429 has `Retry-After`.
    Refuse(u16),
    /// Answers 200 with this body.
    Answer(&'static str),
    /// Waits until the rule is replaced or lifted, whether or not the client does.
    Hold,
    /// Closes the connection, and passes nothing on.
    HangUp,
    /// Passes nothing on, and says nothing until the client gives up.
    Swallow,
    /// Passes a request on, and closes the connection in place of the reply.
    LoseReply,
    /// Sends half of an event and closes the connection.
    Cut,
    /// Sends half of an event and ends the response in good order.
    CutAndEnd,
    /// Sends half of an event as if it were whole, and goes on.
    Garble,
}

struct Rule {
    fault: Fault,
    /// Which of its matches it applies to.
    turns: Range<usize>,
    matches: usize,
}

/// What befalls every request that no rule applies to.
#[derive(Clone, Copy, Default)]
pub struct Network {
    /// Added to each round trip. An event of a watch travels one way, and so gets half.
    pub latency: Duration,
    /// Of every twenty requests, one is dropped in each of these ways in turn, and another gets 429.
    pub drops: &'static [Fault],
}

impl Network {
    fn fault_for(&self, request_number: usize) -> Option<Fault> {
        match request_number % 20 {
            _ if self.drops.is_empty() => None,
            3 => Some(self.drops[request_number / 20 % self.drops.len()]),
            13 => Some(Fault::Refuse(429)),
            _ => None,
        }
    }
}

#[derive(Default)]
struct State {
    network: Network,
    requests: usize,
    rules: BTreeMap<String, Rule>,
    /// What is replaced, and by what, in all that the API server sends.
    rewrites: BTreeMap<&'static [u8], &'static [u8]>,
    /// Lists and watches are in JSON, whatever the client would rather have.
    insists_on_json: bool,
    seen: Vec<(String, Instant)>,
    /// Each request that was passed on, and the API server's status.
    answered: Vec<(String, u16)>,
    held: usize,
}

#[derive(Clone)]
pub struct Proxy {
    state: Arc<(Mutex<State>, Condvar)>,
    upstream: Api,
    pub kubeconfig: PathBuf,
}

fn matches(pattern: &str, subject: &str) -> bool {
    pattern.split(' ').all(|word| subject.contains(word))
}

pub fn kubeconfig(server: &str) -> String {
    let config = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "users": [{"name": "it", "user": {}}],
        "clusters": [{"name": "it", "cluster": {"server": server}}],
    });
    config.to_string()
}

pub fn fingerprint(certificate: &[u8]) -> String {
    hex::encode(Sha256::digest(certificate))
}

/// It demands a client certificate. The files are those of [`crate::certificates()`].
fn tls_config(directory: &Path) -> Arc<ServerConfig> {
    let certificate = |name| CertificateDer::from_pem_file(directory.join(name)).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let provider = CryptoProvider::get_default().expect("the control plane's client installs one");
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let key = PrivateKeyDer::from_pem_file(directory.join("server.key")).unwrap();
    let config = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(verifier);
    Arc::new(config.with_single_cert(vec![certificate("server.crt")], key).unwrap())
}

fn reply(client: &mut impl Write, code: u16, content_type: &str, body: &[u8]) -> io::Result<()> {
    let retry = if code == 429 { format!("Retry-After: {RETRY_AFTER_SECONDS}\r\n") } else { String::new() };
    let head =
        format!("HTTP/1.1 {code} -\r\n{retry}Content-Type: {content_type}\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all(&[head.as_bytes(), body].concat())
}

fn chunk(client: &mut impl Write, data: &[u8]) -> io::Result<()> {
    client.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
}

/// The events, each `delay` after its own arrival.
fn delayed(
    mut watch: impl BufRead + Send + 'static,
    framing: Framing,
    delay: Duration,
) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        while let Some(event) = framing.read(&mut watch).transpose() {
            let has_failed = event.is_err();
            if sender.send((Instant::now() + delay, event)).is_err() || has_failed {
                break;
            }
        }
    });
    receiver.into_iter().map(|(due, event)| {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        event
    })
}

impl Proxy {
    pub fn start(plane: &ControlPlane) -> Self {
        Self::listen(plane, None)
    }

    /// Its kubeconfig names the client's certificate and key in `directory`.
    pub fn start_tls(plane: &ControlPlane, directory: &Path) -> Self {
        let proxy = Self::listen(plane, Some(tls_config(directory)));
        let text = std::fs::read_to_string(&proxy.kubeconfig).unwrap().replace("http://", "https://");
        let mut config: serde_json::Value = serde_json::from_str(&text).unwrap();
        config["clusters"][0]["cluster"]["certificate-authority"] = json!(directory.join("ca.crt"));
        config["users"][0]["user"] =
            json!({"client-certificate": directory.join("client.crt"), "client-key": directory.join("client.key")});
        std::fs::write(&proxy.kubeconfig, config.to_string()).unwrap();
        proxy
    }

    fn listen(plane: &ControlPlane, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let path = plane.file(&format!("proxy-{}.kubeconfig", address.port()));
        std::fs::write(&path, kubeconfig(&format!("http://{address}"))).unwrap();
        let proxy = Self { state: Arc::default(), upstream: plane.api.clone(), kubeconfig: path };
        let server = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                let tls = tls.clone();
                std::thread::spawn(move || server.accept(client, tls));
            }
        });
        proxy
    }

    pub fn set_network(&self, network: Network) {
        self.state.0.lock().unwrap().network = network;
    }

    /// How many requests have arrived.
    pub fn requests(&self) -> usize {
        self.state.0.lock().unwrap().requests
    }

    /// Sets the pattern's rule, for these of its coming matches. What it held meets the new rule.
    pub fn inject(&self, pattern: &str, fault: Fault, turns: Range<usize>) {
        self.state.0.lock().unwrap().rules.insert(pattern.into(), Rule { fault, turns, matches: 0 });
        self.state.1.notify_all();
    }

    /// Has the API server list and watch in JSON, and replaces this text in all that it sends.
    pub fn rewrite(&self, from: &'static str, to: &'static str) {
        self.insist_on_json();
        self.rewrite_bytes(from.as_bytes(), to.as_bytes());
    }

    /// In protobuf, the two must be equally long.
    pub fn rewrite_bytes(&self, from: &'static [u8], to: &'static [u8]) {
        self.state.0.lock().unwrap().rewrites.insert(from, to);
    }

    pub fn insist_on_json(&self) {
        self.state.0.lock().unwrap().insists_on_json = true;
    }

    fn rewritten(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for (from, to) in &self.state.0.lock().unwrap().rewrites {
            let starts = Vec::from_iter((0..bytes.len()).filter(|start| bytes[*start..].starts_with(from)));
            for start in starts.into_iter().rev() {
                bytes.splice(start..start + from.len(), to.iter().copied());
            }
        }
        bytes
    }

    pub fn lift(&self, pattern: &str) {
        self.inject(pattern, Fault::Hold, 0..0);
    }

    /// Waits until the rule has had all its turns.
    #[track_caller]
    pub fn wait_spent(&self, pattern: &str) {
        wait_until(&format!("the faults on {pattern}"), || {
            let rule = &self.state.0.lock().unwrap().rules[pattern];
            rule.matches >= rule.turns.end
        });
    }

    #[track_caller]
    pub fn wait_held(&self, count: usize) {
        wait_until(&format!("{count} to be held"), || self.state.0.lock().unwrap().held >= count);
    }

    /// When each matching subject arrived.
    pub fn seen(&self, pattern: &str) -> Vec<Instant> {
        let state = self.state.0.lock().unwrap();
        state.seen.iter().filter(|(subject, _)| matches(pattern, subject)).map(|(_, time)| *time).collect()
    }

    /// The API server's status for each matching request.
    pub fn answers(&self, pattern: &str) -> Vec<u16> {
        let state = self.state.0.lock().unwrap();
        state.answered.iter().filter(|(subject, _)| matches(pattern, subject)).map(|(_, code)| *code).collect()
    }

    fn fault_for(&self, subject: &str) -> Option<Fault> {
        let mut state = self.state.0.lock().unwrap();
        state.seen.push((subject.into(), Instant::now()));
        loop {
            let mut rules = state.rules.iter_mut().filter(|(pattern, _)| matches(pattern, subject));
            let (pattern, fault) = rules.find_map(|(pattern, rule)| {
                rule.matches += 1;
                rule.turns.contains(&(rule.matches - 1)).then(|| (pattern.clone(), rule.fault))
            })?;
            if fault != Fault::Hold {
                return Some(fault);
            }
            state.held += 1;
            let holds = |state: &mut State| {
                let rule = &state.rules[&pattern];
                rule.fault == Fault::Hold && !rule.turns.is_empty()
            };
            state = self.state.1.wait_while(state, holds).unwrap();
            state.held -= 1;
        }
    }

    fn network_fault(&self) -> Option<Fault> {
        let mut state = self.state.0.lock().unwrap();
        state.requests += 1;
        state.network.fault_for(state.requests)
    }

    fn one_way_delay(&self) -> Duration {
        self.state.0.lock().unwrap().network.latency / 2
    }

    fn accept(&self, mut client: TcpStream, tls: Option<Arc<ServerConfig>>) -> io::Result<()> {
        client.set_nodelay(true)?;
        let Some(tls) = tls else { return self.serve(client, "") };
        let mut connection = ServerConnection::new(tls).unwrap();
        connection.complete_io(&mut client)?;
        let identity = fingerprint(&connection.peer_certificates().unwrap()[0]);
        self.serve(StreamOwned::new(connection, client), &identity)
    }

    /// Returning closes the connection.
    fn serve(&self, client: impl Read + Write, identity: &str) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        loop {
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let words = Vec::from_iter(head.first().into_iter().flat_map(|line| line.split(' ')));
            let [method, path, _] = words[..] else { return Ok(()) };
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body)?;

            let client = reader.get_mut();
            let subject = format!("{method} {path} {identity}");
            let network_fault = self.network_fault();
            let fault = self.fault_for(&subject).or(network_fault);
            let delay = self.one_way_delay();
            if matches!(fault, Some(Fault::Refuse(_) | Fault::HangUp)) {
                std::thread::sleep(2 * delay);
            }
            match fault {
                Some(Fault::Refuse(code)) => {
                    reply(client, code, JSON, status(code).to_string().as_bytes())?;
                    continue;
                }
                Some(Fault::Answer(body)) => {
                    reply(client, 200, JSON, body.as_bytes())?;
                    continue;
                }
                Some(Fault::HangUp) => return Ok(()),
                Some(Fault::Swallow) => continue,
                _ => std::thread::sleep(delay),
            }
            // Small pages, so that a small cluster is listed as a large one is.
            let path = path.replace("limit=500", "limit=10");
            let mut headers =
                Vec::from_iter(["content-type", "accept"].into_iter().filter_map(|it| Some((it, header(it)?))));
            let is_list_or_watch = path.contains("limit=") || path.contains("watch=1");
            if is_list_or_watch && self.state.0.lock().unwrap().insists_on_json {
                headers.clear();
            }
            let response = self.upstream.open(method, &path, &headers, &body).map_err(io::Error::other)?;
            let code = response.status().as_u16();
            let content_type =
                response.headers().get("content-type").map_or(JSON, |it| it.to_str().unwrap()).to_owned();
            let mut answer = response.into_body().into_reader();
            self.state.0.lock().unwrap().answered.push((subject, code));
            std::thread::sleep(delay);
            if fault == Some(Fault::LoseReply) {
                return Ok(());
            }
            if code == 200 && path.contains("watch=1") {
                let events = delayed(BufReader::new(answer), Framing::of(&content_type), delay);
                return self.stream(client, &path, &content_type, events);
            }
            let mut body = Vec::new();
            answer.read_to_end(&mut body)?;
            reply(client, code, &content_type, &self.rewritten(body))?;
        }
    }

    fn stream(
        &self,
        client: &mut impl Write,
        path: &str,
        content_type: &str,
        events: impl Iterator<Item = io::Result<Vec<u8>>>,
    ) -> io::Result<()> {
        let framing = Framing::of(content_type);
        let headers = format!("Connection: close\r\nContent-Type: {content_type}\r\nTransfer-Encoding: chunked");
        client.write_all(format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n").as_bytes())?;
        for event in events {
            let event = self.rewritten(event?);
            let wrapped = framing.wrap(&event);
            let (first, second) = wrapped.split_at(wrapped.len() / 2);
            // A bookmark comes when it will, and must not use up a rule's turn.
            let is_bookmark = framing.is_bookmark(&event);
            match if is_bookmark { None } else { self.fault_for(&format!("EVENT {path}")) } {
                Some(Fault::HangUp) => return Ok(()),
                Some(Fault::Cut) => return chunk(client, first),
                Some(Fault::Garble) => chunk(client, &framing.wrap(&event[..event.len() / 2]))?,
                Some(Fault::CutAndEnd) => {
                    chunk(client, first)?;
                    break;
                }
                Some(Fault::Refuse(code)) => {
                    chunk(client, &framing.wrap(&framing.error_event(code)))?;
                    break;
                }
                _ => [first, second].into_iter().try_for_each(|half| chunk(client, half))?,
            }
        }
        chunk(client, b"")
    }
}
