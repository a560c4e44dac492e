//! Fleets in which every cluster has six findings, all of them announced.

use std::io::{Read, Write};

use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_testbed::{ACCOUNT, Cluster, Moto, REGION};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};

use crate::functions::Deployed;
use crate::rig::{Rig, items};

pub const FINDINGS: f64 = 6.0;
pub const CLUSTERS_PER_ACCOUNT: usize = 20;

pub const NO_GRACE: &str = "[[override]]\nrules.node-skew.grace = '0m'\nrules.kube-proxy-skew.grace = '0m'\n\
                            rules.addon-not-managed.grace = '0m'\nrules.platform-version-behind.grace = '0m'\n";
/// For clusters in accounts of their own.
pub const ORGANIZATION: &str = "[fleet]\norganization = true\nexclude_accounts = ['123456789012']\n\
                                regions = ['us-east-1']\nrole_name = 'member'\n";

/// Its control plane is a minor ahead of both node groups and of kube-proxy, and EKS manages none of its add-ons.
pub fn neglect(mut cluster: Cluster) -> Cluster {
    cluster.version = "1.35".into();
    cluster.addons.iter_mut().for_each(|addon| addon.managed = false);
    cluster.tagged("team", "payments")
}

pub fn fleet(rig: &Rig, count: usize, per_account: usize) -> Vec<Cluster> {
    let placed = |(number, cluster)| Cluster { account: account(number / per_account), ..neglect(cluster) };
    rig.typical_clusters(count).into_iter().enumerate().map(placed).collect()
}

fn account(number: usize) -> String {
    (900_000_000_000 + number).to_string()
}

/// One cluster that has really been checked, whose item and snapshot can be copied.
pub struct Original<'a> {
    pub deployed: Deployed<'a>,
    item: Value,
    state: String,
    snapshot: String,
}

impl<'a> Original<'a> {
    pub fn checked(rig: &'a Rig, config: impl FnOnce(&Moto) -> String) -> Self {
        let mut deployed = Deployed::start(rig, vec![neglect(Cluster::new("original").served_by(rig.endpoint()))]);
        let config = config(&deployed.installation.moto) + NO_GRACE;
        deployed.installation.configure(&config);
        deployed.deliver(&deployed.jobs(), &mut deployed.check());
        assert_eq!(deployed.total("WarningFindings"), FINDINGS);

        let moto = &deployed.installation.moto;
        let (item, mut state) = (moto.items().remove(0), String::new());
        let bytes = BASE64_STANDARD.decode(item["state"]["B"].as_str().expect("a state")).expect("base64");
        GzDecoder::new(&*bytes).read_to_string(&mut state).expect("gzip");
        let snapshot = moto.s3("GET", &Self::snapshot_path(), String::new()).1;
        Self { deployed, item, state, snapshot }
    }

    fn snapshot_path() -> String {
        format!("vigil/snapshots/{ACCOUNT}/{REGION}/original.snapshot.json")
    }

    fn renamed(text: &str, number: usize) -> String {
        let own = account(number / CLUSTERS_PER_ACCOUNT);
        let moved = |text: String, lead: &str| text.replace(&format!("{lead}{ACCOUNT}"), &format!("{lead}{own}"));
        ["snapshots/", &format!("eks:{REGION}:")]
            .into_iter()
            .fold(text.replace("original", &format!("copy-{number}")), moved)
    }

    /// Until there are `count` in all.
    pub fn copy_items(&self, count: usize) {
        let held: Value = self.item["held"]["S"].as_str().map_or(json!([]), |it| it.parse().expect("JSON"));
        let copy = |number: usize| {
            // Each waiting message needs an id of its own.
            let ids = held.as_array().into_iter().flatten().filter_map(|message| message["id"].as_str());
            let own = |text: &str| {
                let renamed = Self::renamed(text, number);
                ids.clone().fold(renamed, |text, id| text.replace(id, &format!("{id:.24}{number:08}")))
            };
            let mut state = GzEncoder::new(Vec::new(), Compression::default());
            state.write_all(own(&self.state).as_bytes()).expect("compress");
            let mut item: Value = own(&self.item.to_string()).parse().expect("JSON");
            item["state"]["B"] = BASE64_STANDARD.encode(state.finish().expect("compress")).into();
            json!({ "PutRequest": { "Item": item } })
        };
        for batch in Vec::from_iter((1..count).map(copy)).chunks(25) {
            self.deployed
                .installation
                .moto
                .dynamodb("BatchWriteItem", json!({ "RequestItems": { Moto::TABLE: batch } }));
        }
    }

    /// As a report of that time would have left it, with one finding fewer on each cluster.
    pub fn baseline(&self, count: usize, at: jiff::Timestamp) -> Value {
        let mut scan = self.deployed.installation.command("eks-vigil");
        let report: Value =
            serde_json::from_slice(&scan.args(["scan", "--format=json"]).output().expect("scan").stdout).expect("JSON");
        let whole = &report["clusters"][0];
        let only = |it: &Value, keys: &[&str]| Value::from_iter(keys.iter().map(|key| (*key, it[key].clone())));
        let mut cluster = only(whole, &["name", "arn", "tags", "team", "version"]);
        cluster["sources"] = items(&whole["sources"]).map(|it| only(it, &["name", "state"])).collect();
        let findings = items(&whole["results"]).filter(|it| it["outcome"] == "fail").skip(1);
        cluster["results"] = findings.map(|it| only(it, &["rule", "subject", "severity", "team"])).collect();
        let copy = |number| Self::renamed(&cluster.to_string(), number).parse::<Value>().expect("JSON");
        json!({ "generatedAt": at, "clusters": Vec::from_iter((1..count).map(copy)) })
    }

    pub fn copy_snapshots(&self, count: usize) {
        for number in 1..count {
            let [path, snapshot] = [&Self::snapshot_path(), &self.snapshot].map(|text| Self::renamed(text, number));
            self.deployed.installation.moto.s3("PUT", &path, snapshot);
        }
    }
}
