//! Asking the real kube-scheduler about a pod, without letting it place the pod.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use berth_tests::{ControlPlane, Value, json};

use crate::exceptions;

/// What a scheduler makes of a pod.
#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub feasible: BTreeSet<String>,
    /// Weighted, by plugin and node. Empty unless there is a choice of nodes.
    pub scores: BTreeMap<String, BTreeMap<String, i64>>,
    /// Why no node fits.
    pub message: Option<String>,
}

/// The node that a scheduler makes room on, and the pods that it evicts there, as `namespace/name`.
#[derive(Debug, PartialEq)]
pub struct Preemption {
    pub node: String,
    pub victims: BTreeSet<String>,
}

pub struct Judgement {
    /// The pod as the API server stored it.
    pub stored: Value,
    pub verdict: Verdict,
    pub preemption: Option<Preemption>,
}

pub struct Stock<'a> {
    plane: &'a ControlPlane,
    log: BufReader<File>,
    /// The body of each filter call.
    filtered: Receiver<Value>,
}

/// An extender that passes every node and refuses every bind.
fn serve(stream: TcpStream, filtered: &Sender<Value>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    loop {
        let head = Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
        let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("Content-Length: "))?.parse().ok()?];
        reader.read_exact(&mut body).ok()?;
        let request: Value = serde_json::from_slice(&body).unwrap();
        let mut reply = json!({"Error": "only a probe"}).to_string();
        if head[0].contains("/filter") {
            reply = json!({"NodeNames": request["NodeNames"]}).to_string();
            filtered.send(request).ok()?;
        }
        (&stream)
            .write_all(format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{reply}", reply.len()).as_bytes())
            .ok()?;
    }
}

fn field<'a>(line: &'a str, key: &str) -> &'a str {
    line.split_whitespace().find_map(|word| word.strip_prefix(key)).unwrap().trim_matches('"')
}

impl<'a> Stock<'a> {
    /// A new kube-scheduler is ready only when it has seen every object, so no probe overtakes one.
    pub fn start(plane: &'a ControlPlane, profiles: &[Value], flags: &[&str]) -> Self {
        let (listener, (sender, filtered)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let sender = sender.clone();
                std::thread::spawn(move || serve(stream, &sender));
            }
        });
        let extender = json!({"urlPrefix": url, "filterVerb": "filter", "bindVerb": "bind", "nodeCacheCapable": true, "httpTimeout": "3m"});
        let client = json!({"kubeconfig": plane.file("scheduler.kubeconfig"), "qps": 5000, "burst": 5000});
        // With this backoff, and nothing taken early from its queue, each probe is tried once.
        let config = format!(
            "podInitialBackoffSeconds: 3600\npodMaxBackoffSeconds: 3600\npercentageOfNodesToScore: 100\n\
             clientConnection: {client}\nextenders: [{extender}]\nprofiles: {}",
            json!(profiles)
        );
        let own_flags = [
            "--vmodule=schedule_one=10,preemption=2,default_preemption=5",
            "--feature-gates=SchedulerPopFromBackoffQ=false",
        ];
        plane.start_scheduler(&config, &[&own_flags, flags].concat());
        Self { plane, log: BufReader::new(File::open(plane.file("kube-scheduler.log")).unwrap()), filtered }
    }

    fn next_line(&mut self) -> String {
        let (mut line, started) = (String::new(), Instant::now());
        while !line.ends_with('\n') {
            if self.log.read_line(&mut line).unwrap() == 0 {
                assert!(started.elapsed() < Duration::from_secs(180), "kube-scheduler has gone quiet");
                std::thread::sleep(Duration::from_millis(2));
            }
        }
        line
    }

    /// Creates the pod. Returns once kube-scheduler has judged and forgotten it.
    pub fn judge(&mut self, pod: &Value) -> Judgement {
        let mut pod = self.plane.api.create(&exceptions::spell_out_selectors(pod));
        exceptions::restore_selectors(&mut pod);
        let mut verdict = Verdict::default();
        let metadata = &pod["metadata"];
        let tag = format!("pod=\"{}/{}\"", metadata["namespace"].as_str().unwrap(), metadata["name"].as_str().unwrap());
        let mut victims_by_node = BTreeMap::<String, BTreeSet<String>>::new();
        let mut preemption = None;
        loop {
            let line = self.next_line();
            if line.contains("\"Attempting to schedule pod\"") {
                assert!(line.contains(&tag), "an earlier probe was tried again: {line}");
            } else if line.contains("\"Plugin scored node for pod\"") {
                let scores = verdict.scores.entry(field(&line, "plugin=").into()).or_default();
                scores.insert(field(&line, "node=").into(), field(&line, "score=").parse().unwrap());
            } else if line.contains("\"Pod is a potential preemption victim on node\"") {
                victims_by_node.entry(field(&line, "node=").into()).or_default().insert(field(&line, "pod=").into());
            } else if line.contains("\"the target node for the preemption is determined\"") {
                let (node, victims) = victims_by_node.remove_entry(field(&line, "node=")).unwrap();
                preemption = Some(Preemption { node, victims });
            } else if line.contains(&tag) && line.contains("\"Updating pod condition") {
                break;
            }
        }
        match self.filtered.try_recv() {
            Ok(mut call) => {
                assert_eq!(call["Pod"]["metadata"]["uid"], metadata["uid"]);
                verdict.feasible = serde_json::from_value(call["NodeNames"].take()).unwrap();
            }
            Err(_) => {
                verdict.message = self.plane.api.wait_unschedulable(&pod, "")["message"].as_str().map(String::from)
            }
        }
        Judgement { stored: pod, verdict, preemption }
    }
}
