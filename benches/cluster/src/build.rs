//! The programs and plugins that are measured.

use std::path::{Path, PathBuf};
use std::process::Command;

use berth_tests::{ControlPlane, Shim, Value, repository, run};

/// A folder that `make dist` has filled, in this checkout or in that of another release.
pub struct Build {
    dist: PathBuf,
}

impl Build {
    pub fn current() -> Self {
        Self { dist: repository("dist") }
    }

    pub fn at(dist: &Path) -> Self {
        Self { dist: dist.canonicalize().unwrap_or_else(|error| panic!("{}: {error}", dist.display())) }
    }

    /// Compiles one of the build's plugins, so that it is not interpreted, and gives its path.
    pub fn compiled_plugin(&self, file: &str) -> PathBuf {
        let plugin = self.dist.join(file);
        let mut aot = Command::new(self.dist.join("bin/aot"));
        run(aot.arg("compile").arg(&plugin).arg("--cache-dir").arg(repository("dist/test-cache")));
        plugin
    }

    pub fn start(&self, verb: &str, plane: &ControlPlane, config: &Value, flags: &[String]) -> Shim {
        Shim::start_program(&self.dist.join("bin/scheduler-shim"), verb, &plane.file("kubeconfig"), config, flags)
    }
}
