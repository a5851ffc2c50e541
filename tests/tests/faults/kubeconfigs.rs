//! Which cluster a program in a pod talks to, when no flag names one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Output};

use berth_tests::objects::{node, pod};
use berth_tests::{ControlPlane, dist, run};
use tempfile::TempDir;

use crate::proxy::Proxy;

/// Runs its arguments with the service account where the kubelet would mount it. The mount is private.
const MOUNT_ACCOUNT: &str = r#"
    mount -t tmpfs none /var/run
    mkdir -p /var/run/secrets/kubernetes.io
    cp -r account /var/run/secrets/kubernetes.io/serviceaccount
    exec "$@"
"#;

/// Stands in for a pod whose service account leads straight to the control plane.
struct Container<'a> {
    plane: &'a ControlPlane,
    /// Both `$HOME` and the working directory.
    home: TempDir,
}

impl<'a> Container<'a> {
    fn new(plane: &'a ControlPlane) -> Self {
        let container = Self { plane, home: TempDir::new().unwrap() };
        container.write("account/token", &plane.api.token);
        container.write("account/namespace", "default");
        container.write("account/ca.crt", &fs::read_to_string(plane.file("tls.crt")).unwrap());
        container
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Writes a kubeconfig that leads through a new proxy, whose requests show that the file was used.
    fn write_kubeconfig(&self, name: &str) -> Proxy {
        let proxy = Proxy::start(self.plane);
        self.write(name, &fs::read_to_string(&proxy.kubeconfig).unwrap());
        proxy
    }

    /// `explain`, with this `$KUBECONFIG`.
    fn command(&self, kubeconfig: Option<&str>) -> Command {
        let (host, port) = self.plane.api.server.trim_start_matches("https://").split_once(':').unwrap();
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-ec", MOUNT_ACCOUNT, "sh"]);
        command.arg(dist("bin/scheduler-shim")).args(["explain", "it"]);
        command.current_dir(&self.home).env("HOME", self.home.path());
        command.env("KUBERNETES_SERVICE_HOST", host).env("KUBERNETES_SERVICE_PORT", port);
        command.env_remove("KUBECONFIG").envs(kubeconfig.map(|list| ("KUBECONFIG", list)));
        command
    }

    #[track_caller]
    fn assert_explains(&self, kubeconfig: Option<&str>) {
        assert!(run(&mut self.command(kubeconfig)).contains("it would go to only"));
    }

    #[track_caller]
    fn assert_refuses(&self, kubeconfig: Option<&str>, culprit: &str) {
        let Output { status, stderr, .. } = self.command(kubeconfig).output().unwrap();
        let log = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(2) && log.contains(culprit), "$KUBECONFIG={kubeconfig:?}: {status}: {log}");
    }
}

fn control_plane() -> ControlPlane {
    let plane = ControlPlane::start();
    plane.api.create(&node("only", 1));
    plane.api.create(&pod("it", 0));
    plane
}

#[test]
fn the_service_account_never_stands_in_for_a_bad_kubeconfig() {
    let plane = control_plane();
    let container = Container::new(&plane);
    container.assert_explains(None);
    container.assert_explains(Some(""));

    container.assert_refuses(Some("missing"), "missing");
    container.assert_refuses(Some("missing:absent"), "missing:absent");
    container.assert_refuses(Some(":"), "$KUBECONFIG");
    let good = container.write_kubeconfig("good");
    let assert_bad_file_is_refused = || {
        container.assert_refuses(None, ".kube/config");
        container.assert_refuses(Some(".kube/config"), ".kube/config");
    };
    let assert_bad_file_spoils_a_list = || {
        assert_bad_file_is_refused();
        container.assert_refuses(Some("good:.kube/config"), ".kube/config");
        container.assert_refuses(Some(".kube/config:good"), ".kube/config");
    };
    for names_no_cluster in ["", "current-context: nowhere"] {
        container.write(".kube/config", names_no_cluster);
        assert_bad_file_is_refused();
    }
    container.write(".kube/config", "clusters: [");
    assert_bad_file_spoils_a_list();

    // Root may read any file, so a broken link and a directory stand for a file that cannot be read.
    let bad_file = container.path(".kube/config");
    fs::remove_file(&bad_file).unwrap();
    symlink("nowhere", &bad_file).unwrap();
    assert_bad_file_spoils_a_list();
    fs::remove_file(&bad_file).unwrap();
    fs::create_dir(&bad_file).unwrap();
    assert_bad_file_spoils_a_list();
    assert_eq!(good.requests(), 0);
}

#[test]
fn kubeconfig_files_are_chosen_and_merged_as_by_kubectl() {
    let plane = control_plane();
    let container = Container::new(&plane);
    container.write("no-context", r#"current-context: """#);
    for (kubeconfig, expected) in [
        (None, ".kube/config"),
        (Some(""), ".kube/config"),
        (Some("first:second"), "first"),
        (Some("missing::second:first"), "second"),
        (Some("no-context:first"), "first"),
    ] {
        let proxies = [".kube/config", "first", "second"].map(|name| (name, container.write_kubeconfig(name)));
        container.assert_explains(kubeconfig);
        let used = Vec::from_iter(proxies.iter().filter(|(_, proxy)| proxy.requests() > 0).map(|(name, _)| *name));
        assert_eq!(used, [expected], "$KUBECONFIG={kubeconfig:?}");
    }
}
