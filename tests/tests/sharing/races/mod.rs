//! Berth and the real kube-scheduler, both after the same room. `BERTH_RUNS` sets how often each race is run.
//! Pass `--nocapture` to see the counts.

mod preemption;
mod room;

use berth_tests::{ControlPlane, Guard, Shim, config, wait_until};
use rustix::process::Signal;

use self::preemption::Ending;
use crate::cluster::{Cluster, short_lease_config};
use crate::site::Site;

fn runs() -> usize {
    std::env::var("BERTH_RUNS").map_or(1, |runs| runs.parse().expect("BERTH_RUNS is a number"))
}

/// What the races came to. Each list has one entry a run.
#[derive(Default)]
struct Results {
    /// The collisions in each of [`room::RACES`].
    collisions: [Vec<usize>; room::RACES.len()],
    preemptions: Vec<preemption::Outcome>,
}

impl Results {
    /// `midway` is called once in the middle of every race.
    fn gather(title: &str, plane: &ControlPlane, runs: usize, midway: &mut dyn FnMut()) -> Self {
        let mut results = Self::default();
        for run in 0..runs {
            for (race, collisions) in room::RACES.iter().zip(&mut results.collisions) {
                let site = Site::new(plane, format!("{}-{run}", race.name));
                let outcome = (race.run)(&site, midway);
                println!("{title}, {} {run}: {outcome:?}", race.name);
                collisions.push(outcome.collisions);
                room::clear(site.api);
            }
            let outcome = preemption::run(&Site::new(plane, format!("preemption-{run}")), midway);
            println!("{title}, preemption {run}: {outcome:?}");
            results.preemptions.push(outcome);
            room::clear(&plane.api);
        }
        results
    }

    /// `limit` is for each race, over all its runs.
    #[track_caller]
    fn assert_collisions_at_most(&self, limit: usize) {
        for (race, collisions) in room::RACES.iter().zip(&self.collisions) {
            assert!(collisions.iter().sum::<usize>() <= limit, "{} had these collisions: {collisions:?}", race.name);
        }
    }

    #[track_caller]
    fn assert_preemptions_end(&self, endings: &[Ending]) {
        for outcome in &self.preemptions {
            assert!(outcome.victims == 3 && endings.contains(&outcome.ending), "{outcome:?}");
        }
    }
}

fn start_cluster() -> ControlPlane {
    let plane = Cluster::start().plane;
    plane.start_scheduler("", &[]);
    plane
}

#[test]
fn with_the_guard_no_room_is_given_twice() {
    let plane = start_cluster();
    let guard = Guard::new(&plane);
    let berth = Shim::start_with("run", &plane.file("kubeconfig"), &config(&[]), &guard.flags());
    guard.install(&plane);
    berth.wait_guarding();
    let results = Results::gather("with the guard", &plane, runs(), &mut || ());
    println!("the guard refused {} writes", berth.metric("berth_guard_reviews_total", &[r#"result="refused""#]));
    results.assert_collisions_at_most(0);
    results.assert_preemptions_end(&[Ending::Bound]);
}

#[test]
fn without_the_guard_collisions_are_rare_and_evictions_stop() {
    let plane = start_cluster();
    let _berth = Shim::start("run", &plane.file("kubeconfig"), &config(&[]));
    let results = Results::gather("without the guard", &plane, runs(), &mut || ());
    results.assert_collisions_at_most(1);
    results.assert_preemptions_end(&[Ending::Bound, Ending::LostTheRoom]);
}

/// Starts a replica, and points the webhooks at it.
fn start_called_replica(plane: &ControlPlane) -> Shim {
    let guard = Guard::new(plane);
    let replica = Shim::start_with("run", &plane.file("kubeconfig"), &short_lease_config(), &guard.flags());
    guard.install(plane);
    replica
}

#[test]
fn no_room_is_given_twice_when_the_leader_is_killed_midway() {
    let plane = start_cluster();
    let mut leader = start_called_replica(&plane);
    leader.wait_guarding();
    let mut standby = start_called_replica(&plane);
    let mut fail_over = || {
        leader.signal(Signal::KILL);
        wait_until("the standby to lead", || standby.leads());
        standby.wait_guarding();
        leader = std::mem::replace(&mut standby, start_called_replica(&plane));
    };
    let results = Results::gather("across a failover", &plane, 1, &mut fail_over);
    results.assert_collisions_at_most(0);
    results.assert_preemptions_end(&[Ending::Bound]);
}
