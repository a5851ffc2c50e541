use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use berth_tests::objects::{node, pod, priority_class};
use berth_tests::{ControlPlane, Shim, Value, dist, json, repository, run, wait_for, wait_until};
use tempfile::TempDir;

use crate::refusal;

const NAMESPACE: &str = "berth-system";

/// `helm VERB... CHART`, with these values and nothing of the user's own.
fn helm(home: &Path, verb: &str, values: &Value) -> Command {
    fs::write(home.join("values.json"), values.to_string()).unwrap();
    let mut command = Command::new("helm");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home).current_dir(home);
    command.args(verb.split(' ')).arg(repository("deploy/chart"));
    command.args(["--values=values.json", "--namespace", NAMESPACE]);
    command
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}})
}

fn installed(plane: &ControlPlane, api_version: &str, kind: &str, name: &str) -> Value {
    plane.api.get(&object(api_version, kind, Some(NAMESPACE), name))
}

/// Stands in for the kubelet: the pod's files are under `root`, and the image is `dist/`.
struct Pod<'a> {
    plane: &'a ControlPlane,
    spec: Value,
    root: TempDir,
}

impl<'a> Pod<'a> {
    fn new(plane: &'a ControlPlane) -> Self {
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

    fn sync_volumes(&self) {
        for mount in items(&self.spec["containers"][0]["volumeMounts"]) {
            assert!(mount["subPath"].is_null(), "a subPath is never updated");
            let path = self.root.path().join(&text(&mount["mountPath"])[1..]);
            fs::create_dir_all(&path).unwrap();
            let volume = items(&self.spec["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap();
            if volume["emptyDir"].is_object() {
                fs::set_permissions(path, fs::Permissions::from_mode(0o777)).unwrap();
                continue;
            }
            let map = installed(self.plane, "v1", "ConfigMap", text(&volume["configMap"]["name"]));
            let entries = |field| map[field].as_object().into_iter().flatten();
            let texts = entries("data").map(|(key, value)| (key, self.relocate(text(value)).into_bytes()));
            let blobs = entries("binaryData").map(|(key, value)| (key, BASE64_STANDARD.decode(text(value)).unwrap()));
            for (key, bytes) in texts.chain(blobs) {
                fs::write(path.join("..new"), bytes).unwrap();
                fs::rename(path.join("..new"), path.join(key)).unwrap();
            }
        }
    }

    fn command_line(&self, container: &Value) -> Vec<String> {
        items(&container["command"]).chain(items(&container["args"])).map(|word| self.relocate(text(word))).collect()
    }

    fn initialize(&self) {
        let container = &self.spec["initContainers"][0];
        assert_eq!(container["volumeMounts"], self.spec["containers"][0]["volumeMounts"]);
        let line = self.command_line(container);
        run(Command::new(&line[0]).args(&line[1..]).env_clear());
    }

    /// Runs the scheduler with a token of the pod's service account, and waits for its probes.
    fn start(&self) -> Shim {
        let account = text(&self.spec["serviceAccountName"]);
        let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token");
        let token = self.plane.api.call("POST", &path, Some(&json!({"spec": {}})))["status"]["token"].take();
        let (admin, directory) = (fs::read_to_string(self.plane.file("kubeconfig")).unwrap(), TempDir::new().unwrap());
        assert!(admin.contains(&self.plane.api.token));
        fs::write(directory.path().join("kubeconfig"), admin.replace(&self.plane.api.token, text(&token))).unwrap();

        let container = &self.spec["containers"][0];
        let mut line = self.command_line(container);
        assert_eq!(Path::new(&line.remove(0)), dist("bin/scheduler-shim"));
        // The harness gives these two itself, to stay on loopback.
        let own = [format!("--listen=0.0.0.0:{}", container["ports"][0]["containerPort"]), "--log-format=json".into()];
        assert_eq!(line.extract_if(.., |word| own.contains(word)).count(), 2);
        line.push("--kubeconfig=kubeconfig".into());
        let shim = Shim::spawn(directory, line);
        for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
            wait_until(probe, || shim.get(text(&container[probe]["httpGet"]["path"])).0 == 200);
        }
        shim
    }
}

fn values() -> Value {
    json!({"plugins": [
        {"name": "gang", "reads": ["podgroups.scheduling.x-k8s.io"]},
        {"name": "digits", "configMap": "digits", "weight": 5},
    ]})
}

fn install(plane: &ControlPlane, values: &Value) {
    let mut command = helm(&plane.file(""), "upgrade --install berth", values);
    run(command.arg("--kubeconfig").arg(plane.file("kubeconfig")));
}

/// The API server accepts a pod from the Deployment's template at the `restricted` level.
fn assert_pod_is_admitted(plane: &ControlPlane) {
    let mut pod = installed(plane, "apps/v1", "Deployment", "berth")["spec"]["template"].take();
    pod["metadata"]["name"] = "berth".into();
    plane.api.call("POST", &format!("/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All"), Some(&pod));
    assert_eq!(pod["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"], true);
}

/// One claim gets a volume that exists and another is provisioned; this plays their controllers.
fn assert_volumes_are_bound(plane: &ControlPlane) {
    let (api, mut user) = (&plane.api, pod("storing", 0));
    let classes = [("local", "kubernetes.io/no-provisioner"), ("cloud", "example.com/disk")];
    let [local, provisioned] = classes.map(|(name, provisioner)| {
        let mut class = object("storage.k8s.io/v1", "StorageClass", None, name);
        (class["provisioner"], class["volumeBindingMode"]) = (provisioner.into(), "WaitForFirstConsumer".into());
        let mut claim = object("v1", "PersistentVolumeClaim", Some("default"), name);
        claim["spec"] = json!({
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        });
        api.create(&class);
        api.create(&claim)
    });
    let create_volume = |name: &str| {
        let mut volume = object("v1", "PersistentVolume", None, name);
        volume["spec"] = json!({
            "storageClassName": name,
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "hostPath": {"path": "/data"},
        });
        api.patch(&api.create(&volume), "/status", &json!({"status": {"phase": "Available"}}))
    };
    let volume = create_volume("local");
    user["spec"]["volumes"] =
        ["local", "cloud"].map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}})).into();
    api.create(&user);
    wait_until("the volume to be claimed", || api.get(&volume)["spec"]["claimRef"]["name"] == "local");
    let selected = wait_for("a node to be selected", || {
        api.get(&provisioned)["metadata"]["annotations"]["volume.kubernetes.io/selected-node"]
            .as_str()
            .map(String::from)
    });
    create_volume("cloud");
    for claim in [local, provisioned] {
        let metadata = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
        api.patch(&claim, "", &json!({"metadata": metadata, "spec": {"volumeName": claim["metadata"]["name"]}}));
    }
    assert_eq!(api.wait_bound(&user), selected);
}

fn assert_rights_end_there(plane: &ControlPlane) {
    for request in
        ["list secrets", "list configmaps", "create pods", "patch pods", "patch nodes", "update leases/other"]
    {
        let mut command = plane.kubectl();
        command.args(["auth", "can-i", "--namespace", NAMESPACE]).args(request.split(' '));
        let answer = command.arg(format!("--as=system:serviceaccount:{NAMESPACE}:berth")).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&answer.stdout), "no\n", "{request}");
    }
}

#[test]
fn with_only_the_charts_account_and_config_the_shim_schedules_preempts_reloads_and_hands_over() {
    let plane = ControlPlane::start();
    let (api, mut namespace) = (&plane.api, object("v1", "Namespace", None, NAMESPACE));
    namespace["metadata"]["labels"] = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    api.create(&namespace);
    run(plane.kubectl().args(["apply", "-f"]).arg(repository("tests/fixtures/crds.yaml")));
    let mut map = object("v1", "ConfigMap", Some(NAMESPACE), "digits");
    map["binaryData"]["digits.wasm"] =
        BASE64_STANDARD.encode(fs::read(dist("plugins/node-number.wasm")).unwrap()).into();
    api.create(&map);
    api.create_all(&[node("node-1", 1), node("node-2", 1), priority_class("urgent", 1000)]);

    install(&plane, &values());
    assert_pod_is_admitted(&plane);
    assert_rights_end_there(&plane);
    let replica = Pod::new(&plane);
    replica.initialize();
    let mut leader = replica.start();
    assert_eq!(leader.metric("berth_plugin_info", &[r#"tier="compiled""#]), 2.0);
    assert!(!leader.log().contains("interpreted"));
    let lease = || installed(&plane, "coordination.k8s.io/v1", "Lease", "berth")["spec"].take();
    let (first, standby) = (lease(), replica.start());

    // The two are placed only once the plugin has read their PodGroup.
    let mut group = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", Some("default"), "pair");
    group["spec"]["minMember"] = 2.into();
    api.create(&group);
    let members = [1, 2].map(|number| {
        let mut member = pod(&format!("member-{number}"), 1000);
        member["metadata"]["labels"] = json!({"scheduling.x-k8s.io/pod-group": "pair"});
        api.create(&member)
    });
    assert_eq!(members.each_ref().map(|member| api.wait_bound(member)), ["node-1", "node-2"]);
    wait_until("an event", || api.events(&members[0]).iter().any(|event| event["reason"] == "Scheduled"));

    let mut urgent = pod("urgent", 1000);
    urgent["spec"]["priorityClassName"] = "urgent".into();
    api.wait_bound(&api.create(&urgent));
    assert_eq!(api.pods().len(), 2, "one member was preempted");
    assert_volumes_are_bound(&plane);

    let mut changed = values();
    changed["config"]["profiles"] = json!([{"schedulerName": "berth"}, {"schedulerName": "second"}]);
    install(&plane, &changed);
    assert_eq!(installed(&plane, "apps/v1", "Deployment", "berth")["metadata"]["generation"], 1, "pods would restart");
    replica.sync_volumes();
    wait_until("the reload", || standby.log().contains("the new config and plugins are live"));

    wait_until("the lease to be renewed", || lease()["renewTime"] != first["renewTime"]);
    assert_eq!(lease()["holderIdentity"], first["holderIdentity"]);
    let is_never_forbidden = |shim: &Shim| shim.metric("rest_client_requests_total", &[r#"code="403""#]) == 0.0;
    assert!(leader.metric("rest_client_requests_total", &[r#"code="201""#]) > 0.0 && is_never_forbidden(&leader));
    assert!(leader.stop().success());
    let mut late = pod("late-2", 0);
    late["spec"]["schedulerName"] = "second".into();
    assert_eq!(api.wait_bound(&api.create(&late)), "node-2");
    assert!(is_never_forbidden(&standby));
    assert!(!(leader.log() + &standby.log()).contains("forbidden"));

    changed["plugins"][1] = json!({"name": "remote", "url": "oci://localhost/remote:1", "profiles": ["second"]});
    (changed["registrySecret"], changed["env"]) = ("login".into(), json!([{"name": "TZ", "value": "UTC"}]));
    (changed["tolerations"], changed["extraArgs"]) = (json!([{"operator": "Exists"}]), json!(["--node-selector=a=b"]));
    install(&plane, &changed);
    assert_pod_is_admitted(&plane);
    let config = installed(&plane, "v1", "ConfigMap", "berth");
    assert_eq!(text(&config["data"]["config.yaml"]).matches("guestURL: oci://localhost/remote:1").count(), 1);
}

#[test]
fn the_chart_lints_and_refuses_bad_values_by_name() {
    let home = TempDir::new().unwrap();
    for values in [json!({}), values()] {
        run(&mut helm(home.path(), "lint --strict", &values));
    }
    let image = format!("image: \"berth:{}\"", env!("CARGO_PKG_VERSION"));
    assert!(run(&mut helm(home.path(), "template berth", &json!({}))).contains(&image));
    let dated = run(&mut helm(home.path(), "template berth", &json!({"image": {"tag": 20_261_225}})));
    assert!(dated.contains("image: \"berth:20261225\""), "{dated}");
    let notes = |values| run(&mut helm(home.path(), "install berth --dry-run=client", &values));
    let slips =
        notes(json!({"replicaCount": 3, "image": {"tag": 1.1, "digest": ""}, "podSecurityContext": {"fsGroup": 1}}));
    let expected = ["\"replicaCount\" is ignored", "\"image.digest\" is ignored", "the number 1.1", "fsGroup can"];
    assert!(expected.iter().all(|slip| slips.contains(slip)), "{slips}");
    assert!(!notes(values()).contains("WARNING"));
    for (values, complaint) in [
        (json!({"plugins": [{"name": "a", "args": {"guestURL": "https://localhost/a"}}]}), "args.guestURL"),
        (json!({"plugins": [{"name": "a", "configmap": "a"}]}), "configmap"),
        (json!({"plugins": [{"name": "a", "configMap": "a", "url": "oci://localhost/a"}]}), "both url and configMap"),
        (json!({"plugins": [{"name": "a", "reads": ["*"]}]}), "reads"),
        (json!({"plugins": [{"name": "a", "reads": ["secrets"]}]}), "never offered"),
        (json!({"plugins": [{"name": "a", "profiles": ["other"]}]}), "the profile other"),
        (json!({"config": {"leaderElection": {"leaderElect": false}}}), "one replica"),
    ] {
        let said = refusal(&mut helm(home.path(), "template berth", &values));
        assert!(said.contains(complaint), "{values}: {said}");
    }
}
