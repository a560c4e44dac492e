//! The job that sends groups, when a whole fleet has the same news for two routes.

use std::time::Duration;

use eks_vigil_testbed::events;
use serde_json::Value;

use crate::measure::Measurement;
use crate::neglected::Original;
use crate::results::{Results, Target};
use crate::rig::{Rig, items};

pub fn run(rig: &Rig, results: &mut Results) {
    let [tenth, whole] = [1000, 10_000].map(|count| first_job(rig, rig.settings.scaled(count), results));
    let name = format!("groups for {} clusters", rig.settings.scaled(10_000));
    results.figure(&format!("{name}: peak memory, MB"), whole.peak_megabytes(), Target::Under(96.0));
    let growth = whole.peak_megabytes() / tenth.peak_megabytes();
    results.figure(&format!("{name}: memory over that of a tenth as many"), growth, Target::AtMost(1.25));
}

/// Each tick's job sends what it has time for, and the first meets the longest backlog.
fn first_job(rig: &Rig, count: usize, results: &mut Results) -> Measurement {
    let mut second = None;
    let original = Original::checked(rig, |moto| {
        let topic = &second.insert(moto.create_topic("second")).arn;
        let grouped = "format = 'json'\ngroup_wait = '1s'";
        format!("[[route]]\nname = 'default'\n{grouped}\n[[route]]\nname = 'second'\ntopic = '{topic}'\n{grouped}\n")
    });
    original.copy_items(count);
    let (deployed, installation) = (&original.deployed, &original.deployed.installation);
    std::thread::sleep(Duration::from_secs(2));
    deployed.dispatch().invoke(&events::tick()).expect("a tick");
    let jobs = installation.moto.take_all(&installation.jobs);
    assert_eq!(jobs.len(), 1, "the tick must queue the job for groups, and no check");

    let mut function = deployed.check();
    deployed.meter.take_calls();
    let job = deployed.deliver(&jobs, &mut function);
    assert!(!function.log().contains("ERROR"), "{}", function.log());
    let round_trips = deployed.meter.take_calls().len() as u32;
    let messages =
        installation.take_alerts().into_iter().chain(installation.moto.take_messages(&second.expect("a topic")));
    let told: usize = messages.map(|it| items(&it.body.parse::<Value>().expect("JSON")["clusters"]).count()).sum();
    assert!(told > 0, "{}", function.log());

    let name = format!("groups for {count} clusters");
    results.measured(
        &format!("{name}, one job"),
        &job,
        ("its calls, 32 to a round trip", rig.settings.round_trip() * round_trips / 32),
    );
    results.figure(
        &format!("{name}: minutes for both routes, at one job a minute"),
        (2 * count).div_ceil(told) as f64,
        Target::None,
    );
    job
}
