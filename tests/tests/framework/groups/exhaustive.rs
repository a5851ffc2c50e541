//! Generated small clusters, against a search that tries everything.

use berth_tests::Value;
use berth_tests::objects::pod;
use fastrand::Rng;

use super::objects::*;
use crate::support::*;

const RACKS: [&str; 2] = ["aa", "ab"];

struct Resident {
    name: String,
    cpus: u32,
    is_evictable: bool,
}

struct Host {
    manifest: Value,
    cpus: u32,
    residents: Vec<Resident>,
}

impl Host {
    fn generate(rng: &mut Rng, manifest: Value, cpus: u32) -> Self {
        let mut host = Self { manifest, cpus, residents: Vec::new() };
        while host.free(|_| false) > 0 && rng.u8(..3) > 0 {
            let name = format!("{}-{}", host.name(), host.residents.len());
            let cpus = rng.u32(1..=host.free(|_| false).min(4));
            host.residents.push(Resident { name, cpus, is_evictable: rng.u8(..4) > 0 });
        }
        host
    }

    fn name(&self) -> &str {
        self.manifest["metadata"]["name"].as_str().unwrap()
    }

    fn free(&self, is_gone: impl Fn(&Resident) -> bool) -> u32 {
        self.cpus - self.residents.iter().filter(|it| !is_gone(it)).map(|it| it.cpus).sum::<u32>()
    }
}

struct Case {
    hosts: Vec<Host>,
    members: Vec<u32>,
    needs_one_rack: bool,
}

fn packs(members: &[u32], free: &mut [u32]) -> bool {
    let Some((first, rest)) = members.split_first() else { return true };
    (0..free.len()).any(|host| {
        let Some(left) = free[host].checked_sub(*first) else { return false };
        let before = std::mem::replace(&mut free[host], left);
        let fits = packs(rest, free);
        free[host] = before;
        fits
    })
}

impl Case {
    fn generate(rng: &mut Rng) -> Self {
        let mut hosts = Vec::new();
        for name in RACKS {
            let cpus = rng.u32(4..=8);
            for manifest in rack(name, rng.u32(2..=3), cpus) {
                hosts.push(Host::generate(rng, manifest, cpus));
            }
        }
        let members = (0..rng.u8(2..=6)).map(|_| rng.u32(1..=5)).collect();
        Self { hosts, members, needs_one_rack: rng.bool() }
    }

    fn objects(&self) -> Vec<Value> {
        let mut objects = urgent(gang("job", &self.members));
        if self.needs_one_rack {
            objects = in_one_rack(REQUIRED, objects);
        }
        for host in &self.hosts {
            objects.push(host.manifest.clone());
            for Resident { name, cpus, is_evictable } in &host.residents {
                objects.push(on(host.name(), ranked(if *is_evictable { 0 } else { 100 }, pod(name, cpus * 1000))));
            }
        }
        objects
    }

    fn can_fit(&self, is_gone: impl Fn(&Resident) -> bool + Copy) -> bool {
        let domains: &[&str] = if self.needs_one_rack { &RACKS } else { &[""] };
        domains.iter().any(|domain| {
            let hosts = self.hosts.iter().filter(|host| host.name().starts_with(domain));
            packs(&self.members, &mut Vec::from_iter(hosts.map(|host| host.free(is_gone))))
        })
    }

    fn assert_placement_is_sound(&self, run: &Simulation, seed: u64) {
        let victims = run.victims();
        assert!(victims.is_empty() || !self.can_fit(|_| false), "seed {seed}: it fits without {victims:?}");
        let racks = racks_of(run, "job");
        assert!(!self.needs_one_rack || racks.first() == racks.last(), "seed {seed}: {racks:?}");
        for host in &self.hosts {
            let here = self.members.iter().enumerate().filter(|(at, _)| run.node(&format!("job-{at}")) == host.name());
            let taken: u32 = here.map(|(_, cpus)| cpus).sum();
            let left = host.free(|it| victims.contains(&&*it.name)).checked_sub(taken).expect("a node is overfilled");
            for victim in host.residents.iter().filter(|it| victims.contains(&&*it.name)) {
                assert!(victim.is_evictable && victim.cpus > left, "seed {seed}: {} was evicted in vain", victim.name);
            }
        }
    }
}

#[test]
fn gangs_that_can_fit_are_placed_and_no_eviction_is_in_vain() {
    let cases = std::env::var("BERTH_CLUSTERS").map_or(300, |count| count.parse().unwrap());
    let mut possible = 0;
    let mut placed = 0;
    let mut evicting = 0;
    for seed in 0..cases {
        let case = Case::generate(&mut Rng::with_seed(seed));
        let run = Simulation::new(&gang_config(), &case.objects());
        possible += u64::from(case.can_fit(|resident| resident.is_evictable));
        if run.placed("job") == 0 {
            assert_eq!(run.victims(), [""; 0], "seed {seed}");
            continue;
        }
        case.assert_placement_is_sound(&run, seed);
        placed += 1;
        evicting += u64::from(!run.victims().is_empty());
    }
    println!("{placed} of {possible} gangs that can fit were placed, {evicting} by evicting, in {cases} clusters");
    assert!(placed * 100 >= possible * 99, "{placed} of {possible}");
    assert!(evicting * 10 > cases && possible < cases, "the cases are too easy");
}
