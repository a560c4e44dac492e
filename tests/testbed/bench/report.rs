//! The report function on a large fleet in the middle of a rollout, and its page in a browser.

use std::fs;
use std::time::Instant;

use eks_vigil_testbed::{Chromium, Installation, events};
use jiff::{SignedDuration, Timestamp};
use tempfile::NamedTempFile;

use crate::neglected::Original;
use crate::results::{Results, Target};
use crate::rig::Rig;

const CONFIG: &str = "[[route]]\nname = 'default'\nkinds = ['digest']\n[rollout]\ntarget = '1.36'\n\
                      [[rollout.stage]]\nname = 'first'\nclusters = { names = ['*0'] }\n[[rollout.stage]]\nname = 'rest'\n";

pub fn run(rig: &Rig, results: &mut Results) {
    let (original, count) = (Original::checked(rig, |_| CONFIG.to_owned()), rig.settings.scaled(10_000));
    original.copy_items(count);
    original.copy_snapshots(count);
    let (deployed, moto) = (&original.deployed, &original.deployed.installation.moto);
    remember_last_week(&original, count);

    let mut function = deployed.report();
    deployed.meter.take_calls();
    let measurement = deployed.invoke(&events::sweep(), &mut function);
    assert!(function.log().contains(&format!(r#""clusters":{count},"errors":0"#)), "{}", function.log());
    assert_eq!(deployed.installation.take_alerts().len(), 1, "digests");

    let name = format!("report function, {count} clusters");
    let round_trips = deployed.meter.take_calls().len() as u32;
    let floor = ("its calls, 32 to a round trip", rig.settings.round_trip() * round_trips / 32);
    results.measured(&name, &measurement, floor);
    let mut figure = |label: &str, value, target| results.figure(&format!("{name}: {label}"), value, target);
    figure("peak memory, MB", measurement.peak_megabytes(), Target::Under(400.0));
    figure(
        "% of its timeout",
        100.0 * measurement.time.div_duration_f64(Installation::REPORT_TIMEOUT),
        Target::Under(100.0),
    );

    let [html, json, csv] =
        ["html", "json", "csv"].map(|it| moto.s3("GET", &format!("vigil/reports/latest.{it}"), String::new()).1);
    assert_eq!(json.matches("\"defaultPlatformVersion\"").count(), count);
    assert_eq!(csv.matches(",plan,").count(), count);
    for (format, text) in [("HTML", &html), ("JSON", &json), ("CSV", &csv)] {
        figure(&format!("{format}, MB"), text.len() as f64 / 1e6, Target::None);
    }
    let file = NamedTempFile::with_suffix(".html").expect("create a file");
    fs::write(&file, html).expect("write the page");
    let started = Instant::now();
    let mut browser = Chromium::open(file.path());
    let mut count_after = |script: &str| {
        let painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))";
        browser.eval(&format!("{script}; {painted}.then(() => document.querySelector('#shown').textContent)"))
    };
    assert!(count_after("").as_str().is_some_and(|it| it.starts_with(&format!("{count} of {count}"))));
    figure("seconds to open in Chromium", started.elapsed().as_secs_f64(), Target::Under(60.0));
    let started = Instant::now();
    let search = format!("document.querySelector('input').value = 'copy-{}'", count - 1);
    assert_eq!(
        count_after(&format!("{search}; document.dispatchEvent(new Event('input'))")),
        format!("1 of {count} shown")
    );
    figure("seconds to find its last cluster", started.elapsed().as_secs_f64(), Target::Under(10.0));
}

/// So that the report and the digest each have a whole fleet to compare with.
fn remember_last_week(original: &Original, count: usize) {
    let (moto, then) = (&original.deployed.installation.moto, Timestamp::now() - SignedDuration::from_hours(7 * 24));
    let baseline = original.baseline(count, then);
    let digest = serde_json::json!({ "week": "2000-W01", "baseline": baseline });
    moto.s3("PUT", &format!("vigil/memory/daily/{}.json", then.strftime("%F")), baseline.to_string());
    moto.s3("PUT", "vigil/memory/digests/default.json", digest.to_string());
}
