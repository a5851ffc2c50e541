//! Running the Deployment's pod with no container runtime.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::{ControlPlane, Shim, Value, dist, run, wait_until};
use tempfile::TempDir;

use super::helm::{account_token, installed, items, text};

/// Stands in for the kubelet: the pod's files are under `root`, and the image is `dist/`.
pub struct Pod<'a> {
    plane: &'a ControlPlane,
    spec: Value,
    root: TempDir,
}

impl<'a> Pod<'a> {
    pub fn new(plane: &'a ControlPlane) -> Self {
        let spec = installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"]["spec"].take();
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

    /// Runs the scheduler with a token of the pod's service account, and waits for its probes.
    pub fn start(&self) -> Shim {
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
        let shim = Shim::spawn(directory, line);
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            wait_until(probe, || passes(&shim, &container[probe]["httpGet"]));
        }
        shim
    }
}

/// As the kubelet does, this checks no certificate and offers none.
fn passes(shim: &Shim, probe: &Value) -> bool {
    let url = format!("{}://{}{}", text(&probe["scheme"]).to_lowercase(), shim.address, text(&probe["path"]));
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--insecure", "--noproxy", "*", &url]).output().unwrap().status.success()
}
