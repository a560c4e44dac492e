//! A sweep of 10,000 clusters in 500 accounts, scaled from ten of those accounts.

use eks_vigil_testbed::events;

use crate::functions::{Deployed, LARGEST_BATCH};
use crate::neglected::{self, CLUSTERS_PER_ACCOUNT, FINDINGS, NO_GRACE, ORGANIZATION};
use crate::results::{Results, Target};
use crate::rig::Rig;

const FLEET: f64 = 10_000.0;
const CHECK_CONCURRENCY: usize = 100;
/// The module's.
const DISCOVERY_INVOCATIONS: f64 = 2.0;

pub fn run(rig: &Rig, results: &mut Results) {
    let count = rig.settings.scaled(200).next_multiple_of(2 * CLUSTERS_PER_ACCOUNT);
    let mut deployed = Deployed::start(rig, neglected::fleet(rig, count, CLUSTERS_PER_ACCOUNT));
    deployed
        .installation
        .configure(&format!("{ORGANIZATION}{NO_GRACE}[[route]]\nname = 'default'\nkinds = ['digest']\n"));
    let discovery = deployed.installation.add_discovery_queue();
    let (moto, queue) = (&deployed.installation.moto, &deployed.installation.jobs);

    // Each sweep has new functions, which must assume every role. The second is measured, since it finds items.
    let [_, (opening, listing, checking, peak)] = [(); 2].map(|()| {
        let (mut dispatch, mut check) = (deployed.dispatch(), deployed.check());
        let opening = deployed.invoke(&events::sweep(), &mut dispatch).time.as_secs_f64();
        let listing = deployed.deliver(&moto.take_all(&discovery), &mut dispatch).time.as_secs_f64();
        let jobs = moto.take_all(queue);
        let batches = Vec::from_iter(jobs.chunks(LARGEST_BATCH).map(|batch| deployed.deliver(batch, &mut check)));
        let checking: f64 = batches.iter().map(|batch| batch.time.as_secs_f64()).sum();
        (opening, listing, checking, batches.last().expect("a batch").peak_megabytes())
    });
    deployed.assert_complete(2 * count);
    assert_eq!(deployed.total("WarningFindings"), FINDINGS * 2.0 * count as f64);

    // The three parts overlap, and most of the opening does not grow with the fleet, so this overstates it.
    let invocations = (CHECK_CONCURRENCY / LARGEST_BATCH) as f64;
    let seconds = (opening + listing / DISCOVERY_INVOCATIONS + checking / invocations) * FLEET / count as f64;
    let mut figure = |label: &str, value, target| results.figure(&format!("a sweep of 10,000: {label}"), value, target);
    figure("seconds for a batch of ten", checking * LARGEST_BATCH as f64 / count as f64, Target::None);
    figure("peak memory of a check function, MB", peak, Target::Under(128.0));
    figure(&format!("minutes at check_concurrency = {CHECK_CONCURRENCY}"), seconds / 60.0, Target::Under(15.0));
}
