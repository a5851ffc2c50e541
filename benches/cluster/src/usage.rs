//! What processes cost.

use std::thread::sleep;
use std::time::Duration;

use berth_tests::ControlPlane;
use procfs::process::Process;

fn process(pid: u32) -> Process {
    Process::new(pid as i32).expect("the process has exited")
}

fn pid_of(program: &str, plane: &ControlPlane) -> u32 {
    std::fs::read_to_string(plane.file(&format!("{program}.pid"))).unwrap().trim().parse().unwrap()
}

pub fn api_server(plane: &ControlPlane) -> u32 {
    pid_of("kube-apiserver", plane)
}

pub fn control_plane(plane: &ControlPlane) -> [u32; 2] {
    [api_server(plane), pid_of("etcd", plane)]
}

pub fn cpu_seconds(processes: &[u32]) -> f64 {
    let stats = processes.iter().map(|pid| process(*pid).stat().unwrap());
    let ticks: u64 = stats.map(|stat| stat.utime + stat.stime).sum();
    ticks as f64 / procfs::ticks_per_second() as f64
}

pub fn pss_mib(processes: &[u32]) -> f64 {
    let pss = |pid: &u32| process(*pid).smaps_rollup().unwrap().memory_map_rollup.0[0].extension.map["Pss"];
    processes.iter().map(pss).sum::<u64>() as f64 / f64::from(1 << 20)
}

/// Waits, for up to a minute, for a second in which the processes use at most 5% of a core.
pub fn settle(processes: &[u32]) {
    for _ in 0..60 {
        let before = cpu_seconds(processes);
        sleep(Duration::from_secs(1));
        if cpu_seconds(processes) - before <= 0.05 {
            return;
        }
    }
}

pub fn assert_alive(pid: u32) {
    assert!(process(pid).is_alive(), "the scheduler has exited");
}
