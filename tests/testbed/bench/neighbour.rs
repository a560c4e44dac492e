//! Checks that EKS throttles, and a scan of endpoints that do not answer.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use eks_vigil_testbed::{BlackHole, Endpoint, Installation, Lambda};

use crate::functions::{BATCH, Deployed, INVOCATIONS};
use crate::measure::Measurement;
use crate::results::{Results, Target};
use crate::rig::{Rig, items};

const CALLS_PER_SECOND: u32 = 10;

/// Every cluster is in one account and region, and is seen for the first time.
pub fn throttled(rig: &Rig, results: &mut Results) {
    let count = rig.settings.scaled(40);
    let name = format!("{count} clusters, ten checks at once, at {CALLS_PER_SECOND} calls a second");
    let deployed = Deployed::start(rig, rig.typical_clusters(count));
    let jobs = deployed.jobs();
    let (batches, functions) = (Mutex::new(jobs.chunks(BATCH)), [(); INVOCATIONS].map(|()| deployed.check()));
    let next = || batches.lock().expect("a check failed").next();
    let work = |mut function: Lambda| {
        std::iter::from_fn(next).for_each(|batch| Installation::deliver(batch, &mut function));
        (function.cpu_time(), function.peak_memory())
    };

    rig.eks.set_rate_limit(CALLS_PER_SECOND);
    let sweep = rig.watch(|| {
        let started = Instant::now();
        let (cpu, peaks): (Vec<_>, Vec<_>) = std::thread::scope(|scope| {
            let workers = functions.map(|function| scope.spawn(|| work(function)));
            workers.into_iter().map(|worker| worker.join().expect("a check failed")).unzip()
        });
        let peak_kib = peaks.into_iter().max().unwrap_or_default();
        Measurement { time: started.elapsed(), cpu: cpu.into_iter().sum(), peak_kib, ..Measurement::default() }
    });
    rig.eks.lift_rate_limit();
    assert_eq!(deployed.total("ChecksCompleted"), count as f64);

    let (refused, answered): (Vec<_>, Vec<_>) =
        sweep.calls.iter().filter(|call| call.service == "eks").partition(|call| call.status == 429);
    // The first second's worth is a burst, and costs no time.
    let floor = Duration::from_secs((answered.len() as u64).saturating_sub(CALLS_PER_SECOND.into())) / CALLS_PER_SECOND;
    results.measured(&name, &sweep, ("its answered calls at that rate", floor));
    results.figure(&format!("{name}: failed sources"), deployed.total("FailedSources"), Target::AtMost(0.0));
    let share = 100.0 * refused.len() as f64 / (refused.len() + answered.len()) as f64;
    results.figure(&format!("{name}: EKS calls throttled, %"), share, Target::Under(10.0));
}

pub fn unreachable(rig: &Rig, results: &mut Results) {
    let hole = BlackHole::start();
    let [one, twenty] = [1, 20].map(|count| {
        let mut clusters = rig.typical_clusters(count);
        clusters.iter_mut().for_each(|cluster| cluster.endpoint = Some(Endpoint::untrusted(hole.address())));
        let (scan, report) = rig.unchecked_scan(&clusters, &[]);
        for cluster in items(&report["clusters"]) {
            let state = |name: &str| {
                items(&cluster["sources"]).find(|source| source["name"] == name).map(|source| &source["state"])
            };
            assert!(
                state("cluster").is_some_and(|state| state == "ok")
                    && state("nodes").is_some_and(|state| state == "failed"),
                "{cluster}"
            );
        }
        scan
    });
    results.measured("20 unreachable endpoints", &twenty, ("one unreachable endpoint", one.time));
    results.figure(
        "20 unreachable endpoints: time over that of one",
        twenty.time.div_duration_f64(one.time),
        Target::AtMost(1.5),
    );
}
