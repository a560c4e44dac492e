//! The page of a fleet in the middle of a rollout, with all that can go wrong.

use std::fs;

use eks_vigil_testbed::{ACCOUNT, Cluster, budget, clean_command};
use serde_json::{Value, json};

use super::Page;

const CONFIG: &str = "
[rollout]
target = '1.36'
[[rollout.stage]]
name = 'dev'
clusters.tags.env = 'dev'
by = 2133-05-20
[[rollout.stage]]
name = 'prod'
clusters.tags.env = 'prod'
by = 2133-07-15
[[override]]
clusters.names = ['search-dev-8']
skip_sources = ['nodes']
[[silence]]
clusters.names = ['payments-dev-6']
rule = 'node-skew'
reason = 'Rolls on Monday'
until = 2134-01-01
";

fn cluster(number: usize) -> Cluster {
    let (team, env) = (["payments", "data-platform", "search"][number % 3], ["dev", "prod"][number % 2]);
    let cluster = Cluster::new(&format!("{team}-{env}-{number}")).tagged("team", team).tagged("env", env);
    cluster.all_at(["1.36", "1.34", "1.34", "1.33"][number % 4]).with(|cluster| match number {
        1 => {
            let shop = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "shop", "labels": { "team": "ledger" } } });
            cluster.objects = vec![budget("shop", "cart", 1), shop];
        }
        3 | 6 => cluster.pool("web").version = "1.29".into(),
        5 | 8 => cluster.addon("coredns").managed = false,
        _ => {}
    })
}

fn page() -> Page {
    let (folder, elsewhere) = (Page::save((0..40).map(cluster)), tempfile::tempdir().unwrap());
    let path = |name: &str| elsewhere.path().join(name).display().to_string();
    fs::write(path("vigil.toml"), CONFIG).unwrap();
    let mut earlier = clean_command(env!("CARGO_BIN_EXE_eks-vigil"));
    earlier.current_dir(&folder).args([
        "check",
        ".",
        "--format=json",
        "--rule=support-ending",
        "--now=2133-05-25T00:00:00Z",
    ]);
    fs::write(path("earlier.json"), earlier.output().unwrap().stdout).unwrap();
    fs::write(folder.path().join("7/nodes"), "Error from server (Forbidden): nodes is forbidden: no access").unwrap();
    let mut page = Page::open(
        folder,
        &[
            "--now=2133-06-01T00:00:00Z",
            "--target-version=1.36",
            "--config",
            &path("vigil.toml"),
            "--since",
            &path("earlier.json"),
        ],
    );
    page.resize(1280);
    page
}

impl Page {
    fn text(&mut self, selector: &str) -> String {
        self.browser.eval(&format!("document.querySelector({selector:?}).innerText")).as_str().unwrap().to_owned()
    }

    fn follow(&mut self, address: &str) {
        self.browser.eval(&format!(
            "new Promise(done => {{ addEventListener('hashchange', () => done()); location.hash = {address:?} }})"
        ));
    }

    fn resize(&mut self, width: u32) {
        let size = json!({ "width": width, "height": 1100, "deviceScaleFactor": 1, "mobile": width < 500 });
        self.browser.call("Emulation.setDeviceMetricsOverride", size);
        self.browser.eval("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    fn edge(&mut self, selector: &str, side: &str) -> f64 {
        self.browser
            .eval(&format!("document.querySelector({selector:?}).getBoundingClientRect().{side}"))
            .as_f64()
            .unwrap()
    }
}

fn id(name: &str) -> String {
    format!("{ACCOUNT}/us-east-1/{name}")
}

#[test]
fn every_figure_follows_the_filters_or_says_that_it_is_the_fleets() {
    let mut page = page();
    page.use_scheme("light", "rollout");
    let (critical, changes) = (page.text(".tile[value=critical] b"), page.visible("#changes li"));
    assert!(
        critical != "0"
            && page.text("#rollout").contains("late by 12 days")
            && page.text("#rollout").contains("whole report")
    );
    assert_eq!([page.text(".tile[value=incomplete] b"), page.text(".tile[value=partly-checked] b")], ["1", "1"]);
    page.click(".tile[value=partly-checked]");
    page.assert_shows(1);
    assert_eq!((page.text(".tile[value=critical] b"), page.visible("#matrix .gap")), (critical, json!(1)));
    page.click("#matrix tr:not([hidden]) th a");
    assert!(page.text(".cluster:not([hidden]) .findings > :first-child").contains("not read: nodes"));
    let in_row: Value = page.browser.eval("[...document.querySelectorAll('#matrix tr:not([hidden]) a.quiet')].reduce((sum, it) => sum + parseInt(it.lastChild.data), 0)");
    assert!(page.text(".cluster:not([hidden]) .unknowns summary").starts_with(&format!("{in_row} results")));

    page.click("#clear");
    page.choose("team", "ledger");
    page.assert_shows(1);
    assert!(page.text("h1").starts_with("ledger: 1 of 1") && page.text("#cost").contains("costs $0 a month"));
    assert_eq!([page.visible("#actions li"), page.visible("#changes li a")], [1, 1]);
    assert!(changes.as_u64() > Some(1) && page.text("#changes h2").ends_with(": 1 opened"));
    assert!(page.text("#matrix tr:not([hidden]) .answer").contains("drain-blocked pdb/shop/cart"));

    page.click("#clear");
    for (word, clusters) in [("partly", 1), ("silenced", 1), ("prod payments", 7)] {
        page.choose("search", word);
        page.assert_shows(clusters);
    }
    page.click("#clear");
    assert!(page.text("#timeline").contains("and 8 more") && page.text("#timeline").contains("with extended support"));
    page.assert_quiet();
}

#[test]
fn an_old_link_the_keyboard_and_a_phone_all_find_their_way() {
    let mut page = page();
    let card = format!("[id='{}']", id("data-platform-prod-1"));
    page.follow(&format!("{}?status=pass&team=gone&descending=Name", id("data-platform-prod-1")));
    assert!(
        page.text("#notice").contains("no choice of team gone") && page.text("#notice").contains("no longer matches")
    );
    assert_eq!(page.browser.eval(&format!("document.activeElement.parentElement.matches({card:?})")), true);
    assert_eq!(page.text("#matrix tbody b"), "search-prod-35");
    let numbers =
        page.browser.eval(&format!("[...document.querySelectorAll(\"{card} .plan ol > li\")].map(it => it.value)"));
    assert_eq!(numbers, json!(Vec::from_iter(1..=numbers.as_array().unwrap().len())));
    page.browser.eval("scrollBy(0, 600)");
    assert!(page.edge(&format!("{card} > summary"), "top") >= page.edge("#filters", "bottom") - 1.0);
    assert_eq!(
        page.browser.eval("[...document.querySelectorAll('p')].some(it => it.textContent.includes('`'))"),
        false
    );
    page.follow(&id("nowhere"));
    assert!(page.text("#notice").contains("is not in this report"));

    page.resize(390);
    page.browser.eval("scrollTo(0, 0)");
    page.use_scheme("light", "rollout-phone");
    assert_eq!(page.browser.eval("document.documentElement.scrollWidth"), 390);
    assert_eq!(page.browser.eval("getComputedStyle(document.querySelector('#matrix .team')).whiteSpace"), "nowrap");
    page.assert_quiet();
}

#[test]
fn a_missing_account_is_named_above_everything() {
    let eks = eks_vigil_testbed::Eks::start([cluster(3)]);
    eks.inject(eks_vigil_testbed::Fault::deny().action("AssumeRole"));
    let folder = tempfile::tempdir().unwrap();
    let config = format!("[fleet]\naccounts = ['{ACCOUNT}', '444455556666']\nrole_name = 'member'\n{CONFIG}");
    fs::write(folder.path().join("vigil.toml"), config).unwrap();
    let mut scan = clean_command(env!("CARGO_BIN_EXE_eks-vigil"));
    scan.env("AWS_ENDPOINT_URL", eks.url()).current_dir(&folder);
    scan.args(["scan", "--no-kubernetes", "--config=vigil.toml", "--format=html", "--output=report.html"])
        .status()
        .unwrap();
    let mut page = Page { browser: super::Chromium::open(&folder.path().join("report.html")), folder };
    assert!(
        page.text("#errors").contains("444455556666")
            && page.text("#rollout h2").contains("among the clusters that were read")
    );
    assert!(page.edge("#errors", "bottom") <= page.edge("#matrix", "top"));
    page.assert_quiet();
}
