//! Seeded histories of one cluster, through the real dispatch and check code.
//!
//! The cluster changes; sources, topics, metrics and the table fail; events are lost, repeated and reordered; two
//! checks race; and a check dies before or after any call. `ledger` holds what must be true all the same.
//!
//! `VIGIL_HISTORIES=10000` runs more of them, and `VIGIL_SEED=N` replays one.

mod ledger;
mod ports;

use std::{
    pin::Pin,
    sync::Mutex,
    task::{Context, Poll, Waker},
    time::Duration,
};

use eks_vigil_core::{
    Sample, Silence,
    snapshot::{Api, UpdateTarget},
};
use eks_vigil_engine::{
    check::{CheckError, Checker},
    config::Config,
    delivery::Courier,
    memory::{Pipeline, events},
    ports::{Clock, DeliveryJob, Job, Store},
};
use fastrand::Rng;
use futures::FutureExt;
use jiff::SignedDuration;
use serde_json::Value;
use tokio::time::Instant;

use self::{
    ledger::{Coverage, Ledger},
    ports::{Faults, Process, World},
};
use crate::timeline::*;

const HISTORIES: u64 = 200;
const ROUTES: [&str; 3] = ["default", "pager", "red"];

#[derive(Clone)]
enum Work {
    Check(Job),
    Delivery(DeliveryJob),
}

type Running<'a> = (Work, Pin<Box<dyn Future<Output = Result<(), CheckError>> + 'a>>);

fn config() -> Config {
    let red = route("red", "clusters = { tags = { team = 'red' } }");
    Config::parse(&format!("[fleet]\nexclude = [{{ tags = {{ watch = 'no' }} }}]\n{}{red}", pager())).unwrap()
}

struct History<'a> {
    world: &'a World,
    random: Rng,
    events: Vec<Value>,
    jobs: Vec<Work>,
    running: Vec<Running<'a>>,
    most_at_once: usize,
}

impl<'a> History<'a> {
    fn pipeline(&self) -> &'a Pipeline<Topics> {
        &self.world.pipeline
    }

    fn pass(&self, seconds: i64) {
        self.pipeline().clock.advance(SignedDuration::from_secs(seconds));
    }

    fn change_cluster(&mut self) {
        let (fleet, now, random) = (&self.pipeline().fleet, self.pipeline().clock.now(), &mut self.random);
        let choice = random.u8(..30);
        let version = *random.choice(&[30, 30, 33, 34, 34]).unwrap();
        match choice {
            0 => fleet.delete(&prod()),
            _ if choice == 1 || fleet.truth(&prod()).is_none() => {
                let mut sample = healthy();
                sample.cluster().created_at = Some(now);
                fleet.put(sample);
            }
            _ => fleet.change(&prod(), |it| match choice {
                2..=8 => it.pool(&pool("nodegroup/web"), 1, minor(version)),
                9..=12 => it.pool(&pool("karpenter/batch"), 1, minor(version)),
                13 | 14 => it.remove_pool(&pool(random.choice(["karpenter/batch", "nodegroup/web"]).unwrap())),
                15..=18 => it.coredns_ready(random.u32(..3)),
                19 | 20 => add_issue(it),
                21 | 22 => clear_issue(it),
                23 | 24 => it.tag("team", random.choice(["red", "blue"]).unwrap()),
                25 => it.tag("watch", random.choice(["yes", "no"]).unwrap()),
                26 => it.start_update(UpdateTarget::Cluster, Some(minor(35)), now),
                27 => it.end_updates("Successful"),
                _ => it
                    .start_update(UpdateTarget::Cluster, Some(minor(random.u32(33..=35))), now)
                    .end_updates("Successful"),
            }),
        }
        self.world.ledger().cluster_changed();
        let copies = *self.random.choice(&[0, 1, 1, 1, 2]).unwrap();
        self.events.extend(vec![events::eks("EKS Cluster Update Succeeded", &prod(), now); copies]);
    }

    fn change_faults(&mut self) {
        let mut faults = self.world.faults.lock().unwrap();
        match self.random.u8(..6) {
            0 | 1 => faults.denied = *self.random.choice(&[None, None, Some(Api::Eks), Some(Api::Kubernetes)]).unwrap(),
            2 => faults.topic = self.random.choice(ROUTES).filter(|_| self.random.bool()),
            3 => faults.metrics = self.random.u8(..3) == 0,
            4 => faults.slow = self.random.bool(),
            _ => faults.next_write = true,
        }
        self.pipeline().fleet.deny(faults.denied);
    }

    fn silence(&mut self) {
        let (store, now) = (&self.pipeline().store, self.pipeline().clock.now());
        let Some(mut state) = store.get(&prod()).now_or_never().unwrap().unwrap() else { return };
        let (revision, until) = (state.revision, now + SignedDuration::from_mins(self.random.i64(1..120)));
        let rule = self.random.bool().then(|| "node-skew".to_owned());
        state.silence(Silence { rule, subject: None, reason: "Made up".into(), until, by: None }, now);
        store.put(&state, Some(revision)).now_or_never().unwrap().unwrap();
    }

    fn dispatch(&mut self, event: &Value) {
        self.pipeline().dispatch(event).now_or_never().unwrap().unwrap();
        self.jobs.extend(std::iter::from_fn(|| self.world.pipeline.queue.pop()).map(Work::Check));
    }

    fn start_check(&mut self) {
        if self.jobs.is_empty() || self.running.len() >= self.most_at_once {
            return;
        }
        let (world, job) = (self.world, self.jobs.swap_remove(self.random.usize(..self.jobs.len())));
        let its_job = job.clone();
        let check = async move {
            let (Pipeline { config, routes, clock, queue, .. }, ports) = (&world.pipeline, &Process::new(world));
            let courier = Courier { routes, store: ports, messages: ports, metrics: ports, queue, clock };
            let checker = Checker { config, observer: ports, bucket: world.pipeline.bucket.as_ref(), courier };
            let deadline = Instant::now() + Duration::from_secs(60);
            match its_job {
                Work::Check(job) => checker.run(&[job], deadline).await?,
                Work::Delivery(job) => {
                    world.ledger().cover("a delivery job");
                    checker.courier.run(&job, deadline).await;
                }
            }
            Ok(())
        };
        self.running.push((job, Box::pin(check)));
    }

    /// Lets one check go on to just before, or just after, its next call.
    fn step_check(&mut self) {
        if self.running.is_empty() {
            return;
        }
        self.pass(1);
        let at = self.random.usize(..self.running.len());
        if let Poll::Ready(result) = self.running[at].1.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            let (job, _) = self.running.swap_remove(at);
            self.jobs.extend(result.is_err().then_some(job));
            self.jobs.extend(std::iter::from_fn(|| self.world.pipeline.queue.pop_delivery()).map(Work::Delivery));
        }
    }

    /// Its job comes back, unless it has gone to the dead letters.
    fn kill_check(&mut self) {
        if let Some((job, _)) = self.running.pop() {
            self.jobs.extend(self.random.bool().then_some(job));
        }
    }

    fn finish_checks(&mut self) {
        while !self.jobs.is_empty() || !self.running.is_empty() {
            self.start_check();
            self.step_check();
        }
    }

    fn sweep(&mut self) {
        self.dispatch(&events::sweep(self.pipeline().clock.now()));
    }

    fn anything(&mut self) {
        self.pass(1);
        match self.random.u8(..100) {
            0..20 => self.change_cluster(),
            20..28 => self.change_faults(),
            28..42 if !self.events.is_empty() => {
                let event = self.events.swap_remove(self.random.usize(..self.events.len()));
                self.dispatch(&event);
            }
            42..46 => self.sweep(),
            46..54 => {
                let minutes = *self.random.choice(&[1, 1, 6, 20, 70, DAY + 1, 8 * DAY]).unwrap();
                self.pass(60 * minutes);
                self.dispatch(&events::tick());
            }
            54 => self.silence(),
            55..60 => self.kill_check(),
            _ => {
                self.start_check();
                (0..self.random.u8(1..10)).for_each(|_| self.step_check());
            }
        }
    }

    /// One topic is away for long enough that its messages merge.
    fn long_outage(&mut self) {
        self.most_at_once = 1;
        self.world.faults.lock().unwrap().topic = Some("default");
        for _ in 0..60 {
            self.pass(3_700);
            self.change_cluster();
            self.sweep();
            self.finish_checks();
        }
    }

    /// Faults stop, and every grace period, silence and damping has time to run out.
    fn settle(&mut self) {
        *self.world.faults.lock().unwrap() = Faults::default();
        self.pipeline().fleet.deny(None);
        self.pipeline().fleet.change(&prod(), |it| it.end_updates("Successful"));
        self.world.ledger().cluster_changed();
        self.jobs.clear();
        self.finish_checks();
        for minutes in [1, 8 * DAY, HOUR] {
            self.pass(60 * minutes);
            self.sweep();
            self.finish_checks();
        }
    }
}

fn run(seed: u64, config: &Config) -> Coverage {
    let pipeline = Pipeline::new(config.clone(), &topic(), Sample::TODAY);
    pipeline.fleet.put(healthy());
    let world = World { pipeline, faults: Mutex::default(), ledger: Mutex::new(Ledger::new(seed)) };
    let (events, jobs, running) = Default::default();
    let mut history = History { world: &world, random: Rng::with_seed(seed), events, jobs, running, most_at_once: 2 };
    if seed % 40 == 39 {
        history.long_outage();
    } else {
        (0..100).for_each(|_| history.anything());
    }
    history.settle();
    let state = world.pipeline.store.get(&prod()).now_or_never().unwrap().unwrap();
    world.ledger().audit(&world.pipeline, state.as_ref())
}

#[test]
fn the_promises_hold_in_every_history() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a number"));
    // With a later one that has shown a fault.
    let all = (0..number("VIGIL_HISTORIES").unwrap_or(HISTORIES)).chain([239, 1029, 7250, 7459]).collect();
    let seeds = number("VIGIL_SEED").map_or(all, |seed| vec![seed]).into_iter();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let share = |first: usize| -> Vec<_> {
        let (runtime, config) = (runtime(), config());
        let _timers = runtime.enter();
        seeds.clone().skip(first).step_by(threads).flat_map(|seed| run(seed, &config)).collect()
    };
    let counts: Vec<_> = std::thread::scope(|scope| {
        let shares: Vec<_> = (0..threads).map(|first| scope.spawn(move || share(first))).collect();
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    let mut coverage = Coverage::new();
    for (what, count) in counts {
        *coverage.entry(what).or_default() += count;
    }
    println!("{coverage:#?}");
    if seeds.count() as u64 >= HISTORIES {
        for what in ledger::MUST_BE_COVERED {
            assert!(coverage.contains_key(what), "no history had {what}");
        }
    }
}
