//! A loopback proxy that misbehaves on demand: plain HTTP towards the shim, TLS towards the API server.
//!
//! A rule's pattern is some words, all of which must occur in a *subject*: `METHOD PATH` for a
//! request, and `EVENT PATH` for each event of a watch.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Instant;

use berth_tests::{Api, ControlPlane, json, wait_until};

pub const ALWAYS: Range<usize> = 0..usize::MAX;
pub const BINDS: &str = "POST /binding";
pub const LEASES: &str = "/leases";
pub const POD_EVENTS: &str = "EVENT /api/v1/pods?";
pub const RETRY_AFTER_SECONDS: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers with this status; in a watch, with an error event. A 429 has `Retry-After`.
    Refuse(u16),
    /// Waits until the rule is replaced or lifted, whether or not the client does.
    Hold,
    /// Closes the connection, and passes nothing on.
    HangUp,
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

#[derive(Default)]
struct State {
    rules: BTreeMap<String, Rule>,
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

fn status(code: u16) -> serde_json::Value {
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": format!("injected {code}")})
}

fn reply(client: &mut TcpStream, code: u16, body: &[u8]) -> io::Result<()> {
    let retry = if code == 429 { format!("Retry-After: {RETRY_AFTER_SECONDS}\r\n") } else { String::new() };
    let head = format!("HTTP/1.1 {code} -\r\n{retry}Content-Length: {}\r\n\r\n", body.len());
    client.write_all(&[head.as_bytes(), body].concat())
}

fn chunk(client: &mut TcpStream, data: &[u8]) -> io::Result<()> {
    client.write_all(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat())
}

impl Proxy {
    pub fn start(plane: &ControlPlane) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let path = plane.file(&format!("proxy-{}.kubeconfig", address.port()));
        std::fs::write(&path, kubeconfig(&format!("http://{address}"))).unwrap();
        let proxy = Self { state: Arc::default(), upstream: plane.api.clone(), kubeconfig: path };
        let server = proxy.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = server.clone();
                std::thread::spawn(move || server.serve(client));
            }
        });
        proxy
    }

    /// Sets the pattern's rule, for these of its coming matches. What it held meets the new rule.
    pub fn inject(&self, pattern: &str, fault: Fault, turns: Range<usize>) {
        self.state.0.lock().unwrap().rules.insert(pattern.into(), Rule { fault, turns, matches: 0 });
        self.state.1.notify_all();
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

    /// Returning closes the connection.
    fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut reader = BufReader::new(client.try_clone()?);
        loop {
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let words = Vec::from_iter(head.first().into_iter().flat_map(|line| line.split(' ')));
            let [method, path, _] = words[..] else { return Ok(()) };
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
            let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body)?;

            let subject = format!("{method} {path}");
            let fault = self.fault_for(&subject);
            match fault {
                Some(Fault::Refuse(code)) => {
                    reply(&mut client, code, status(code).to_string().as_bytes())?;
                    continue;
                }
                Some(Fault::HangUp) => return Ok(()),
                _ => {}
            }
            // Small pages, so that a small cluster is listed as a large one is.
            let path = path.replace("limit=500", "limit=10");
            let headers = Vec::from_iter(header("content-type").map(|value| ("Content-Type", value)));
            let response = self.upstream.open(method, &path, &headers, &body).map_err(io::Error::other)?;
            let (code, mut answer) = (response.status().as_u16(), response.into_body().into_reader());
            self.state.0.lock().unwrap().answered.push((subject, code));
            if fault == Some(Fault::LoseReply) {
                return Ok(());
            }
            if code == 200 && path.contains("watch=1") {
                return self.stream(&mut client, &path, BufReader::new(answer));
            }
            body.clear();
            answer.read_to_end(&mut body)?;
            reply(&mut client, code, &body)?;
        }
    }

    fn stream(&self, client: &mut TcpStream, path: &str, events: impl BufRead) -> io::Result<()> {
        client.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n")?;
        for event in events.lines() {
            let event = event? + "\n";
            let (first, second) = event.as_bytes().split_at(event.len() / 2);
            // A bookmark comes when it will, and must not use up a rule's turn.
            let is_bookmark = event.starts_with(r#"{"type":"BOOKMARK""#);
            match if is_bookmark { None } else { self.fault_for(&format!("EVENT {path}")) } {
                Some(Fault::HangUp) => return Ok(()),
                Some(Fault::Cut) => return chunk(client, first),
                Some(Fault::Garble) => chunk(client, &[first, b"\n"].concat())?,
                Some(Fault::CutAndEnd) => {
                    chunk(client, first)?;
                    break;
                }
                Some(Fault::Refuse(code)) => {
                    chunk(client, format!("{}\n", json!({"type": "ERROR", "object": status(code)})).as_bytes())?;
                    break;
                }
                _ => [first, second].into_iter().try_for_each(|half| chunk(client, half))?,
            }
        }
        chunk(client, b"")
    }
}
