//! One seed's run: the faults, and the passing of time.

use berth_scheduler::Action;
use fastrand::Rng;
use scheduler_shim::plugins::Loaded;

use super::leader::{Leader, Luck, Moved};
use super::move_referee::MoveReferee;
use super::referee::{Counts, Knowledge, Referee};
use super::services::Services;
use super::world::World;
use crate::MAX_SAVING;
use crate::manifests::number_in;
use crate::model::generate;
use crate::model::rules::Verdict;

const STORM_EVENTS: usize = 60;
const MAX_PODS: usize = 24;
/// In a cluster that is always full, no pod could move.
const MAX_PODS_WITH_MOVES: usize = 8;
/// The cluster has settled once nothing has happened for this long, which outlasts every hold, pause and backoff.
const QUIET: i64 = 2 * MAX_SAVING * 1000;
const MAX_CALM: i64 = 12 * 3600 * 1000;
/// More than this many at one time are a loop.
const MAX_MOVES: usize = 20_000;
const MAX_IN_FLIGHT: usize = 4;

pub struct Run<'a> {
    rng: Rng,
    loaded: &'a Loaded,
    world: World,
    /// `None` unless pods are moved.
    services: Option<Services>,
    leader: Leader<'a>,
    referee: Referee<'a>,
    move_referee: MoveReferee,
    /// The seed chooses how hard the run is: in percent, how many requests go wrong, and how often the watches lag.
    bad_luck: u8,
    lag: u8,
    /// What has happened, for the report of a failure.
    trace: Vec<String>,
}

impl<'a> Run<'a> {
    pub fn new(seed: u64, empty: generate::Start, loaded: &'a Loaded, counts: &'a mut Counts) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new(seed, empty, rng.fork());
        let leader = Leader::new(loaded, &mut world);
        let bad_luck = rng.choice([0, 5, 20]).unwrap();
        let lag = rng.choice([0, 0, 30, 70]).unwrap();
        let services = loaded.configuration.moves_pods().then(|| Services::new(rng.fork()));
        let referee = Referee::new(counts);
        let move_referee = MoveReferee::default();
        Self { rng, loaded, world, services, leader, referee, move_referee, bad_luck, lag, trace: Vec::new() }
    }

    /// An error has the broken rule in its first line, and then how it came to that.
    pub fn play(mut self) -> Verdict {
        let Err(fault) = self.storm().and_then(|()| self.calm()) else { return Ok(()) };
        Err(format!("{fault}\n{}\n{}", self.trace.join("\n"), self.world.cluster.describe()))
    }

    fn storm(&mut self) -> Verdict {
        for _ in 0..STORM_EVENTS {
            self.disturb();
            // The next event often comes in the middle of what this one has set off.
            if self.rng.bool() {
                for _ in 0..self.rng.usize(..30) {
                    self.make_move()?;
                }
            } else {
                let time = self.rng.i64(0..60_000);
                self.pass(time)?;
            }
        }
        Ok(())
    }

    /// Stuck victims stay stuck, and closed nodes closed.
    fn calm(&mut self) -> Verdict {
        self.bad_luck = 0;
        self.world.protected.clear();
        self.world.changed_at = self.world.now;
        let end = self.world.now + MAX_CALM;
        while self.world.now < self.world.changed_at + QUIET || self.leader.saves_room() {
            if self.world.now > end {
                return Err("the cluster never settles".into());
            }
            self.pass(QUIET / 2)?;
        }
        // The pods that saved room has kept out get their turn.
        let changed_at = self.world.changed_at;
        self.pass(QUIET / 2)?;
        if self.world.changed_at > changed_at && self.world.now < end {
            return self.calm();
        }
        MoveReferee::check_settled(&self.world)?;
        self.referee.check_settled(&self.leader.scheduler, &self.world)
    }

    fn disturb(&mut self) {
        let cluster = &self.world.cluster;
        let node = self.rng.usize(..cluster.nodes.len());
        let running = self.rng.choice(Vec::from_iter(cluster.running().cloned()));
        let event = self.rng.u8(..24);
        self.trace.push(format!("{} event {event}, with node {node} or {running:?}", clock(&self.world)));
        if event >= 16 {
            self.move_referee.excuse(self.world.now);
        }
        match (event, running) {
            (0..=12, _) if cluster.pods.len() < self.max_pods() => self.world.add_workload(),
            (13..=15, Some(pod)) => self.world.finish(pod.id, "Failed"),
            (16, _) => self.world.delete_node(node),
            (17, _) => self.world.set_open(node, false),
            (18 | 19, _) => self.world.set_open(node, true),
            (20, Some(pod)) if self.bad_luck > 0 => drop(self.world.protected.insert(pod.workload)),
            // With a binding on its way, the kubelet would refuse one or the other.
            (21, Some(pod)) if self.knowledge().is_some() => {
                self.world.resize(pod.id);
                while let Some(event) = self.world.store.take_event(0) {
                    self.leader.observe(event);
                }
            }
            (22 | 23, _) => {
                self.leader = Leader::new(self.loaded, &mut self.world);
                self.referee.note_new_leader();
            }
            _ => {}
        }
    }

    fn max_pods(&self) -> usize {
        if self.services.is_some() { MAX_PODS_WITH_MOVES } else { MAX_PODS }
    }

    /// Lets this much time pass, and everything happen that is due in it.
    fn pass(&mut self, time: i64) -> Verdict {
        let end = self.world.now + time;
        loop {
            let mut moves = 0;
            while self.make_move()? {
                moves += 1;
                if moves > MAX_MOVES {
                    return Err("the scheduler never comes to rest".into());
                }
            }
            self.referee.check_state(&self.world)?;
            self.move_referee.check_state(&self.world, self.referee.move_counts())?;
            if self.world.now == end {
                return Ok(());
            }
            let next_start = self.services.as_ref().and_then(Services::next_chore_at);
            let times = [self.leader.scheduler.next_timer(), self.world.next_chore_at(), next_start];
            let next = times.into_iter().flatten().fold(end, i64::min);
            if next <= self.world.now {
                return Err("a timer is due, and there is no work".into());
            }
            self.world.set_time(next);
            self.leader.scheduler.set_time(next);
        }
    }

    /// Does one thing, and tells whether there was any to do.
    fn make_move(&mut self) -> Result<bool, String> {
        if self.rng.u8(..100) < self.lag && self.step()? {
            return Ok(true);
        }
        if self.world.do_chore() || self.services.as_mut().is_some_and(|it| it.do_chore(self.bad_luck, &mut self.world))
        {
            return Ok(true);
        }
        let answers_first = self.rng.u8(..100) < self.lag;
        if self.leader.has_requests() && (answers_first || self.world.store.is_delivered()) {
            let luck = self.luck();
            self.leader.answer(self.rng.usize(..), luck, &mut self.world)?;
            for Moved { pod, destination } in self.leader.take_moved() {
                self.move_referee.note_eviction(&pod, destination, &self.world, self.referee.move_counts())?;
            }
            if luck != Luck::Good {
                self.move_referee.excuse(self.world.now);
            }
        } else if let Some(event) = self.world.store.take_event(self.rng.usize(..)) {
            self.leader.observe(event);
        } else {
            return self.step();
        }
        self.collect(None)?;
        Ok(true)
    }

    fn luck(&mut self) -> Luck {
        if self.rng.u8(..100) >= self.bad_luck {
            Luck::Good
        } else {
            self.rng.choice([Luck::Refused, Luck::Stuck]).unwrap()
        }
    }

    fn knowledge(&self) -> Option<Knowledge> {
        let is_informed = self.world.store.is_delivered() && !self.leader.has_requests();
        is_informed.then(|| Knowledge::of(&self.leader.scheduler, &self.world)).flatten()
    }

    fn step(&mut self) -> Result<bool, String> {
        let known = self.knowledge();
        let has_worked = self.leader.scheduler.step(MAX_IN_FLIGHT);
        self.collect(known.as_ref())?;
        if let Some(known) = known.filter(|_| has_worked) {
            self.referee.check_order(&known, &self.leader.scheduler, &self.world)?;
        }
        Ok(has_worked || self.leader.has_requests())
    }

    fn collect(&mut self, known: Option<&Knowledge>) -> Verdict {
        let Self { leader, referee, world, trace, .. } = self;
        leader.collect(|action| {
            trace.extend(describe(action).map(|text| format!("{}   {text}", clock(world))));
            referee.note(action, known.is_some(), world);
            match (action, known) {
                (Action::Evict { evictions }, Some(known)) => referee.check_evictions(evictions, known, &world.cluster),
                (Action::EditPod { pod, annotations, .. }, Some(_)) if annotations["berth/moving-to"].is_some() => {
                    MoveReferee::check_request(world.cluster.pod(number_in(&pod.name)), world)
                }
                _ => Ok(()),
            }
        })
    }
}

fn clock(world: &World) -> String {
    format!("{:>9.3}", (world.now % 100_000_000) as f64 / 1000.0)
}

fn describe(action: &Action) -> Option<String> {
    match action {
        Action::Bind { pod, node, .. } => Some(format!("bind {pod} to {node}")),
        Action::Failed { pod, message, .. } => Some(format!("{pod}: {message}")),
        Action::Event { pod, reason, note, .. } if reason.starts_with("Mov") => {
            Some(format!("{pod}: {reason}: {note}"))
        }
        Action::EvictToMove { pod } => Some(format!("evict {pod} to move it")),
        Action::Evict { evictions } => {
            Some(Vec::from_iter(evictions.iter().map(|it| format!("evict {}: {}", it.victim, it.note()))).join("; "))
        }
        _ => None,
    }
}
