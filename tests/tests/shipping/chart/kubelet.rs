//! Running the chart's pods with no container runtime.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::{ControlPlane, Shim, Value, dist, json, run, wait_for, wait_until};
use tempfile::TempDir;

use super::helm::{NAMESPACE, account_token, helm_on, installed, items, replica_spec, text};

/// Stands in for the kubelet: the pod's files are under `root`, and the image is `dist/`.
pub struct Pod<'a> {
    plane: &'a ControlPlane,
    spec: Value,
    root: TempDir,
}

impl<'a> Pod<'a> {
    /// One of the Deployment's pods.
    pub fn new(plane: &'a ControlPlane) -> Self {
        Self::with_spec(plane, replica_spec(plane))
    }

    fn with_spec(plane: &'a ControlPlane, spec: Value) -> Self {
        let pod = Self { plane, spec, root: TempDir::new().unwrap() };
        pod.sync_volumes();
        pod
    }

    fn relocate(&self, text: &str) -> String {
        let mounts = items(&self.spec["containers"][0]["volumeMounts"]).map(|mount| self::text(&mount["mountPath"]));
        let text = mounts
            .fold(text.to_owned(), |text, path| text.replace(path, &format!("{}{path}", self.root.path().display())));
        text.replace("/opt/berth/", dist("").to_str().unwrap())
    }

    pub fn sync_volumes(&self) {
        for mount in items(&self.spec["containers"][0]["volumeMounts"]) {
            assert!(mount["subPath"].is_null(), "a subPath is never updated");
            let path = self.root.path().join(&text(&mount["mountPath"])[1..]);
            fs::create_dir_all(&path).unwrap();
            let volume = items(&self.spec["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            if volume["emptyDir"].is_object() {
                fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
                continue;
            }
            for (key, bytes) in self.files_of(volume) {
                fs::write(path.join("..new"), bytes).unwrap();
                fs::rename(path.join("..new"), path.join(key)).unwrap();
            }
        }
    }

    fn files_of(&self, volume: &Value) -> Vec<(String, Vec<u8>)> {
        if volume["configMap"]["optional"] == true {
            let path = format!("/api/v1/namespaces/{NAMESPACE}/configmaps/{}", text(&volume["configMap"]["name"]));
            if self.plane.api.raw("GET", &path, &[], b"").unwrap().0 == 404 {
                return Vec::new();
            }
        }
        let (object, encoded_field) = match volume["secret"]["secretName"].as_str() {
            Some(name) => (installed(self.plane, "v1", "Secret", name), "data"),
            None => (installed(self.plane, "v1", "ConfigMap", text(&volume["configMap"]["name"])), "binaryData"),
        };
        let mut files = Vec::new();
        for field in ["data", "binaryData"] {
            for (key, value) in object[field].as_object().into_iter().flatten() {
                let bytes = if field == encoded_field {
                    BASE64_STANDARD.decode(text(value)).unwrap()
                } else {
                    self.relocate(text(value)).into_bytes()
                };
                files.push((key.clone(), bytes));
            }
        }
        files
    }

    fn command_line(&self, container: &Value) -> Vec<String> {
        items(&container["command"]).chain(items(&container["args"])).map(|word| self.relocate(text(word))).collect()
    }

    pub fn initialize(&self) {
        let container = &self.spec["initContainers"][0];
        assert_eq!(container["volumeMounts"], self.spec["containers"][0]["volumeMounts"]);
        let line = self.command_line(container);
        run(Command::new(&line[0]).args(&line[1..]).env_clear());
    }

    /// A program of the image, with only the main container's variables. `address` is the pod's.
    fn command(&self, program: &Path, address: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear();
        for variable in items(&self.spec["containers"][0]["env"]) {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("status.podIP") => address.to_owned(),
                _ => self.relocate(text(&variable["value"])),
            };
            command.env(text(&variable["name"]), value);
        }
        command
    }

    /// As `kubectl exec`, but with the administrator's rights.
    pub fn exec(&self, program: &str) -> Command {
        let mut command = self.command(&dist("bin").join(program), "127.0.0.1");
        command.env("KUBECONFIG", self.plane.file("kubeconfig"));
        command
    }

    /// Starts a replica that no Service leads to.
    pub fn start(&self) -> Shim {
        self.start_at(&format!("127.{}.{}.{}", fastrand::u8(128..255), fastrand::u8(..), fastrand::u8(..)))
    }

    /// Starts the replica that the API server reaches through the guard's Service.
    pub fn start_behind_guard_service(&self) -> Shim {
        self.start_at(text(&installed(self.plane, "v1", "Service", "berth-guard")["spec"]["clusterIP"]))
    }

    /// Runs the scheduler with a token of the pod's service account, and waits for its probes.
    fn start_at(&self, address: &str) -> Shim {
        let token = account_token(self.plane, text(&self.spec["serviceAccountName"]));
        let admin = fs::read_to_string(self.plane.file("kubeconfig")).unwrap();
        let directory = TempDir::new().unwrap();
        assert!(admin.contains(&self.plane.api.token));
        fs::write(directory.path().join("kubeconfig"), admin.replace(&self.plane.api.token, &token)).unwrap();

        let container = &self.spec["containers"][0];
        let mut line = self.command_line(container);
        assert_eq!(Path::new(&line.remove(0)), dist("bin/scheduler-shim"));
        // The harness gives these two itself, to stay on loopback.
        let own = [format!("--listen=0.0.0.0:{}", container["ports"][0]["containerPort"]), "--log-format=json".into()];
        assert_eq!(line.extract_if(.., |word| own.contains(word)).count(), 2);
        line.push("--kubeconfig=kubeconfig".into());
        let line = line.iter().map(|word| word.replace("--guard-listen=0.0.0.0", &format!("--guard-listen={address}")));
        let shim = Shim::spawn_as(self.command(&dist("bin/scheduler-shim"), address), directory, line);
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            wait_until(probe, || passes(&shim, &container[probe]["httpGet"]));
        }
        shim
    }
}

/// What became of a `helm upgrade`, and of its hook.
pub struct Upgrade {
    pub helm: Output,
    pub hook: Value,
    pub hook_log: String,
}

/// Runs `helm upgrade berth`, and its hook's pod as a kubelet would.
pub fn upgrade(plane: &ControlPlane, flags: &[&str], values: &Value) -> Upgrade {
    let mut command = helm_on(plane, "upgrade berth", values);
    let mut helm = command.args(flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let pending = "fieldSelector=metadata.name%3Dberth-check,status.phase%3DPending";
    let hook = wait_for("the hook's pod", || {
        assert_eq!(helm.try_wait().unwrap(), None, "helm ended without running the hook");
        plane.api.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods?{pending}")).pop()
    });

    let pod = Pod::with_spec(plane, hook["spec"].clone());
    let line = pod.command_line(&hook["spec"]["containers"][0]);
    let output = pod.command(line[0].as_ref(), "127.0.0.1").args(&line[1..]).output().unwrap();
    let phase = if output.status.success() { "Succeeded" } else { "Failed" };
    let path = format!("/api/v1/namespaces/{NAMESPACE}/pods/berth-check/status");
    plane.api.call("PATCH", &path, Some(&json!({"status": {"phase": phase}})));
    Upgrade { helm: helm.wait_with_output().unwrap(), hook, hook_log: String::from_utf8(output.stderr).unwrap() }
}

/// As the kubelet does, this checks no certificate and offers none.
fn passes(shim: &Shim, probe: &Value) -> bool {
    let url = format!("{}://{}{}", text(&probe["scheme"]).to_lowercase(), shim.address, text(&probe["path"]));
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--insecure", "--noproxy", "*", &url]).output().unwrap().status.success()
}
