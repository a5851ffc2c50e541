use std::process::Command;

use berth_tests::{dist, repository, run};

fn git_knows(revision: &str) -> bool {
    let mut git = Command::new("git");
    git.current_dir(repository("")).args(["cat-file", "-e", &format!("{revision}^{{commit}}")]);
    git.output().is_ok_and(|output| output.status.success())
}

#[test]
fn both_programs_name_their_version_and_commit() {
    for program in ["scheduler-shim", "aot"] {
        let printed = run(Command::new(dist(&format!("bin/{program}"))).arg("--version"));
        let (version, commit) = printed.trim_end().strip_suffix(')').unwrap().split_once(" (").unwrap();
        assert_eq!(version, format!("{program} {}", env!("CARGO_PKG_VERSION")));
        if git_knows("HEAD") {
            // The checkout may have moved on since the programs were built.
            assert!(commit.len() >= 12 && git_knows(commit), "{printed}");
        } else {
            assert_eq!(commit, "unknown commit");
        }
    }
}
