//! Three stages through two minors, with a route for each team.

use eks_vigil_core::alert::{Content, Message};
use eks_vigil_core::snapshot::UpdateTarget;
use eks_vigil_core::{ClusterId, Sample};
use serde_json::{Value, json};

use crate::reports::start;
use crate::timeline::*;

const STAGES: &str = "
[rollout]
target = '1.36'
soak = '3d'
[[rollout.stage]]
name = 'dev'
clusters.names = ['dev']
[[rollout.stage]]
name = 'staging'
clusters.names = ['staging']
[[rollout.stage]]
name = 'prod'
clusters.names = ['prod']
by = 2026-09-10
";

fn id(name: &str) -> ClusterId {
    ClusterId::new("aws", "111122223333", "us-east-1", name).unwrap()
}

impl Timeline {
    fn edit(&self, name: &str, change: impl FnOnce(&mut Sample) -> &mut Sample) {
        self.pipeline.fleet.change(&id(name), change);
        self.sweep();
    }

    fn upgrade(&self, name: &str, to: u32) {
        self.edit(name, |it| it.start_update(UpdateTarget::Cluster, Some(minor(to)), self.now()));
        self.edit(name, |it| {
            it.end_updates("Successful").kube_proxy(minor(to)).pool(&pool("nodegroup/system"), 3, minor(to))
        });
    }

    fn plan_of(&self, name: &str) -> Value {
        let report = self.report().unwrap();
        report["clusters"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["plan"].clone()
    }

    /// The stages that its next hop waits for.
    #[track_caller]
    fn assert_waits(&self, name: &str, stages: &[&str]) {
        let plan = self.plan_of(name);
        let steps = plan["hops"][0]["steps"].as_array().unwrap().iter();
        let waits: Vec<_> = steps.filter_map(|step| step["subject"].as_str()?.strip_prefix("stage/")).collect();
        assert_eq!(waits, stages, "{plan:#}");
        assert_eq!(plan["readiness"], if stages.is_empty() { "ready" } else { "not-ready" }, "{plan:#}");
    }
}

fn fleet() -> Timeline {
    let routes = ["ledger", "platform"].map(|team| {
        route(team, &format!("teams = ['{team}']\nkinds = ['alert', 'resolved', 'post-upgrade', 'digest']"))
    });
    let t = start(&(routes.concat() + STAGES));
    for name in ["dev", "staging", "prod"] {
        let mut sample = Sample::new(id(name), minor(34));
        sample.tag("team", "platform").snapshot.applications.insert("deployment/shop/cart".into());
        sample.snapshot.namespaces.data.insert("shop".into(), [("team".into(), "ledger".into())].into());
        t.pipeline.fleet.put(sample);
    }
    t.sweep();
    t
}

#[test]
fn production_waits_for_staging_and_is_told_what_broke_in_dev() {
    let t = fleet();
    let mut heard: Vec<Message> = Vec::new();
    for to in [35, 36] {
        t.assert_waits("dev", &[]);
        t.assert_waits("prod", &["dev", "staging"]);
        t.upgrade("dev", to);
        if to == 35 {
            t.wait(5);
            t.edit("dev", |it| it.application("shop", "cart", 2, 0));
            t.wait(30);
            t.skip(4 * DAY);
            t.assert_waits("staging", &["dev"]);
            t.edit("dev", |it| it.application("shop", "cart", 2, 2));
        }
        t.skip(2 * DAY);
        t.assert_waits("staging", &["dev"]);
        t.skip(DAY + 1);
        t.assert_waits("staging", &[]);
        t.upgrade("staging", to);
        t.skip(2 * DAY);
        t.assert_waits("prod", &["staging"]);
        t.skip(DAY + 1);
        t.assert_waits("prod", &[]);
        let told = if to == 35 { json!(["deployment/shop/cart broke on dev in this hop."]) } else { json!([]) };
        assert_eq!(t.plan_of("prod")["hops"][0]["notes"], told);
        t.upgrade("prod", to);
        let stages = t.report().unwrap()["summary"]["rollout"]["stages"].take();
        assert_eq!([&stages[2]["done"], &stages[2]["late"]], [&json!(u8::from(to == 36)), &json!(to == 35)]);
        heard.extend(t.delivered());
    }
    assert!(
        t.samples()
            .ends_with(&["StageClusters 1", "StageDone 1", "StageLate 0", "ReportsCompleted 1"].map(String::from))
    );

    let notices = |route: &'static str| heard.iter().filter(move |it| it.route == route).filter_map(Message::notice);
    let to_ledger: Vec<_> =
        notices("ledger").flat_map(|it| it.entries()).map(|it| format!("{:?} {}", it.change, it.subject)).collect();
    assert_eq!(to_ledger, ["Opened deployment/shop/cart", "Fixed deployment/shop/cart"]);
    assert_eq!([notices("ledger").count(), notices("platform").filter(|it| it.upgrade().is_some()).count()], [2, 6]);
    assert!(notices("platform").all(|notice| !format!("{notice:?}").contains("shop/cart")));
    let digests =
        heard.iter().filter_map(|it| if let Content::Digest(digest) = &it.content { Some((it, digest)) } else { None });
    for (message, digest) in digests {
        assert!(digest.summary.rollout.is_some() && digest.report_url.as_ref().unwrap().starts_with("https://"));
        assert_eq!(digest.clusters == 3, message.route == "platform", "{digest:?}");
    }
}

#[test]
fn a_stage_that_cannot_be_seen_earns_no_go_ahead() {
    let t = fleet();
    t.upgrade("dev", 35);
    t.skip(4 * DAY);
    t.assert_waits("staging", &[]);
    t.edit("dev", |it| {
        it.snapshot.reset(eks_vigil_core::snapshot::SourceName::Nodes, eks_vigil_core::snapshot::State::Off);
        it
    });
    let plan = t.plan_of("staging");
    assert_eq!([&plan["readiness"], &plan["unknown"][0]["subject"]], ["unknown", "stage/dev"]);
}
