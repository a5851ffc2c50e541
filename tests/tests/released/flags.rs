//! Scripts that call the programs keep working.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use berth_tests::{dist, run};

use crate::release::{C1EF727, C29680D};

#[test]
fn every_command_keeps_its_flags() {
    let released = [C1EF727, C29680D].map(|release| fs::read_to_string(release.file("outputs/flags.txt")).unwrap());
    for line in released.concat().lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let (program, verb) = command.split_once(' ').unwrap();
        let help = run(Command::new(dist(&format!("bin/{program}"))).args([verb, "--help"]));
        let words = BTreeSet::from_iter(help.split([' ', ',', '\n', '[', ']', '=']));
        for flag in flags.split_whitespace() {
            assert!(words.contains(flag), "{command} has lost {flag}");
        }
    }
}
