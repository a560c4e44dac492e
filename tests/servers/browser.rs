//! The HTML report in a real browser. With `VIGIL_SCREENSHOTS` set to a folder, these leave pictures there.

mod campaign;

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_testbed::{ACCOUNT, Chromium, Cluster, catalogue, clean_command};
use serde_json::{Value, json};
use tempfile::TempDir;

const HOSTILE: &str = "\"><img src=//127.0.0.1:1/x onerror=alert(1)></script><script>alert(2)</script>";

/// By turns critical, with a warning, and healthy.
fn cluster(number: usize) -> Cluster {
    let cluster = Cluster::new(&format!("cluster-{number:03}")).tagged("team", &format!("team-{}", number % 10));
    let cluster = cluster.with(|cluster| cluster.pools.iter_mut().for_each(|pool| pool.nodes = 1));
    match number % 3 {
        0 => cluster.tagged(HOSTILE, HOSTILE).with(|cluster| cluster.pool("web").version = "1.30".into()),
        1 => cluster.all_at("1.33").with(|cluster| cluster.addon("coredns").managed = false),
        _ => cluster.located(ACCOUNT, "eu-west-1"),
    }
}

struct Page {
    browser: Chromium,
    folder: TempDir,
}

impl Page {
    fn of(clusters: usize) -> Self {
        // The testbed's support dates lie in the next century.
        Self::open(Self::save((0..clusters).map(cluster)), &["--now=2132-06-01T00:00:00Z"])
    }

    fn save(clusters: impl Iterator<Item = Cluster>) -> TempDir {
        let folder = TempDir::new().unwrap();
        let addons = catalogue::CORE_ADDONS.map(|addon| catalogue::addon_versions(addon, None));
        fs::write(folder.path().join("catalogue"), json!({ "addons": addons }).to_string()).unwrap();
        for (number, cluster) in clusters.enumerate() {
            let own = cluster.saved_documents().into_iter().filter(|(name, _)| !name.contains("addon-versions"));
            let text: String = own.map(|(_, document)| format!("{document}\n")).collect();
            fs::create_dir(folder.path().join(number.to_string())).unwrap();
            fs::write(folder.path().join(format!("{number}/all")), text).unwrap();
        }
        folder
    }

    fn open(folder: TempDir, args: &[&str]) -> Self {
        let mut check = clean_command(env!("CARGO_BIN_EXE_eks-vigil"));
        check.current_dir(&folder).args(["check", ".", "--format=html", "--output=report.html"]);
        assert_eq!(check.args(args).status().unwrap().code(), Some(1));
        Self { browser: Chromium::open(&folder.path().join("report.html")), folder }
    }

    fn visible(&mut self, selector: &str) -> Value {
        self.browser
            .eval(&format!("[...document.querySelectorAll({selector:?})].filter(it => it.checkVisibility()).length"))
    }

    fn click(&mut self, selector: &str) {
        self.browser.eval(&format!("document.querySelector({selector:?}).click()"));
    }

    fn choose(&mut self, name: &str, value: &str) {
        let field = format!("document.querySelector('[name={name}]')");
        self.browser
            .eval(&format!("{field}.value = {value:?}; {field}.dispatchEvent(new Event('input', {{bubbles: true}}))"));
    }

    #[track_caller]
    fn assert_shows(&mut self, clusters: usize) {
        assert_eq!([self.visible("#matrix tbody tr"), self.visible(".cluster")], [clusters, clusters]);
    }

    fn use_scheme(&mut self, scheme: &str, picture: &str) {
        self.browser.call(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        if let Some(folder) = std::env::var_os("VIGIL_SCREENSHOTS") {
            let shot = self.browser.call("Page.captureScreenshot", json!({}));
            let png = BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap();
            fs::write(Path::new(&folder).join(format!("{picture}-{scheme}.png")), png).unwrap();
        }
    }

    /// The WCAG contrast of the first such element's text against the nearest opaque background.
    fn contrast(&mut self, selector: &str) -> f64 {
        let colours = self.browser.eval(&format!(
            "{{ let it = document.querySelector({selector:?}); const text = getComputedStyle(it).color;
                while (!getComputedStyle(it).backgroundColor.startsWith('rgb(')) it = it.parentElement;
                [text, getComputedStyle(it).backgroundColor].map(colour => colour.match(/\\d+/g).map(Number)) }}"
        ));
        let linear =
            |channel: f64| if channel <= 10.0 { channel / 3294.6 } else { ((channel + 14.025) / 269.025).powf(2.4) };
        let colours: [[f64; 3]; 2] = serde_json::from_value(colours).unwrap();
        let [a, b] = colours
            .map(|[red, green, blue]| 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05);
        a.max(b) / a.min(b)
    }

    /// One request, for the file itself, and no error, dialog or breach of the page's own security policy.
    fn assert_quiet(&self) {
        let named = |method| self.browser.events.iter().filter(move |event| event["method"] == method);
        assert_eq!(named("Network.requestWillBeSent").count(), 1);
        let trouble = ["Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"];
        assert_eq!(trouble.into_iter().flat_map(named).collect::<Vec<_>>(), Vec::<&Value>::new());
    }
}

#[test]
fn three_clusters_are_readable_in_both_schemes_and_on_a_phone() {
    let mut page = Page::of(3);
    page.assert_shows(3);
    assert_eq!(page.visible("#timeline tbody tr"), 2);
    let backgrounds = ["light", "dark"].map(|scheme| {
        page.use_scheme(scheme, "3");
        for selector in
            ["h1", ".quiet", ".mark.critical", ".mark.warning", "td.pass", ".warning .label", "pre code", "aside a"]
        {
            assert!(page.contrast(selector) >= 4.5, "{selector} in {scheme}");
        }
        page.browser.eval("getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);
    let distinct_marks = "new Set([...document.querySelectorAll('.legend .mark')].map(it => it.textContent)).size";
    assert_eq!(page.browser.eval(distinct_marks), page.visible(".legend .mark"));

    let phone = json!({ "width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": true });
    page.browser.call("Emulation.setDeviceMetricsOverride", phone);
    page.use_scheme("light", "phone");
    assert_eq!(page.browser.eval("document.documentElement.scrollWidth"), 390);
    page.assert_quiet();
}

#[test]
fn a_tag_stays_text_and_a_fix_is_copied_as_it_stands() {
    let mut page = Page::of(3);
    assert_eq!(page.browser.eval("document.querySelectorAll('img, script').length"), 1);
    assert_eq!(page.browser.eval("document.querySelector('aside code').textContent"), format!("{HOSTILE}={HOSTILE}"));
    page.click("article .copy");
    let copied = page.browser.eval("navigator.clipboard.readText()");
    assert!(copied.as_str().unwrap().contains("&&\nupdate=$(aws eks update-nodegroup-version --region "), "{copied}");
    assert_eq!(copied, page.browser.eval("document.querySelector('article pre').textContent"));
    page.assert_quiet();
}

#[test]
fn five_hundred_clusters_can_be_filtered_and_opened() {
    let mut page = Page::of(500);
    page.assert_shows(500);
    page.use_scheme("dark", "500");
    page.use_scheme("light", "500");
    assert!(page.folder.path().join("report.html").metadata().unwrap().len() < 4 << 20);

    page.click(".tile[value=critical]");
    page.assert_shows(167);
    page.choose("search", "TEAM=team-7");
    page.assert_shows(16);
    page.choose("region", "eu-west-1");
    page.assert_shows(0);
    assert_eq!(page.visible("#nothing"), 1);
    page.click("#clear");
    page.assert_shows(500);
    page.click("#causes [value=addon-not-managed]");
    page.assert_shows(167);
    page.click("#clear");

    let id = format!("{ACCOUNT}/us-east-1/cluster-301");
    assert_eq!(page.visible(&format!("[id='{id}'] article")), 0);
    page.click(&format!("#matrix [href='#{id}'][data-rule=addon-not-managed]"));
    let [name, finding] = ["summary", "article"].map(|part| {
        let top = format!("document.querySelector(\"[id='{id}'] {part}\").getBoundingClientRect().top");
        page.browser.eval(&top).as_f64().unwrap()
    });
    assert!(0.0 <= name && name < finding && finding < 200.0, "{name} {finding}");
    page.assert_quiet();
}

#[test]
fn tiles_chart_and_address_follow_one_state() {
    let mut page = Page::of(12);
    let tiles = "[...document.querySelectorAll('.tile b')].reduce((sum, it) => sum + Number(it.textContent), 0)";
    assert_eq!(page.browser.eval(tiles), 12);
    assert_eq!(
        page.browser.eval("{ const it = document.querySelector('#matrix .scroll'); it.scrollWidth - it.clientWidth }"),
        0
    );
    page.choose("search", "authentication");
    page.assert_shows(0);
    page.click("#clear");

    page.choose("team", "team-1");
    assert_eq!([page.browser.eval(tiles), page.visible("#timeline a")], [2, 2]);
    page.click("#timeline a:not([hidden])");
    assert_eq!(page.browser.eval("location.hash"), format!("#{ACCOUNT}/us-east-1/cluster-001?team=team-1"));
    page.click("#clear");
    page.assert_shows(12);
    page.browser.eval("new Promise(done => { addEventListener('hashchange', () => done()); history.back() })");
    page.assert_shows(2);
    assert_eq!(page.browser.eval("document.querySelector('[name=team]').value"), "team-1");
    page.browser.call("Emulation.setEmulatedMedia", json!({ "media": "print" }));
    assert_eq!(page.browser.eval("document.querySelector('#applied').innerText"), "2 of 12 shown · team: team-1");

    let firsts = [(); 3].map(|()| {
        page.click(".sort");
        page.browser.eval("document.querySelector('#matrix tbody b').textContent")
    });
    assert_eq!(firsts[1..], ["cluster-011", "cluster-000"]);
    page.assert_quiet();
}

#[test]
fn a_large_fleet_lists_its_first_clusters_and_finds_any() {
    let mut page = Page::of(510);
    page.assert_shows(500);
    assert_eq!(
        page.browser.eval("document.querySelector('#shown').textContent"),
        "510 of 510 match, the first 500 shown"
    );
    let last = page.browser.eval("document.querySelector('.cluster:last-of-type h3').textContent");
    page.choose("search", last.as_str().unwrap());
    page.assert_shows(1);
    page.click("#matrix tbody tr:not([hidden]) a");
    let card = page.browser.eval("document.querySelector('.cluster:not([hidden])').innerText");
    assert!(card.as_str().unwrap().contains("For its fixes and plan, see the JSON"), "{card}");
    page.choose("search", "");
    page.choose("team", "team-3");
    page.assert_shows(51);
    page.assert_quiet();
}
