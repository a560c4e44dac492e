//! The versions of each add-on that EKS offers on each minor.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;
use std::sync::Arc;

use eks_vigil_core::inventory::addons::{CORE, catalogue_names, is_catalogue_old};
use futures::future::{join, join_all};

use super::prelude::*;
use crate::listing::Bound;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST],
        read: |cluster| read(cluster).map(|found| write(|snapshot| snapshot.addon_catalogue = found)).boxed(),
        lists: &[SavedList { key: "addons", mark: Some("addonVersions"), add }],
        descriptions: &[],
    }),
    then: None,
    save,
    join: join_files,
    count: |_| None,
};

static LIST: Call = call!(paged "DescribeAddonVersions", "addons", |api, args| {
    api.describe_addon_versions().addon_name(args.name).set_kubernetes_version(args.minor.map(|it| it.to_string()))
});

/// An add-on's name, and its offers.
type Entry = (String, BTreeMap<Minor, Offers>);

/// More minors than EKS has ever supported at once, so that a mistyped target costs few calls.
const MOST_MINORS: usize = 12;

/// The core and the managed add-ons at once, and later any other that turns out to be running.
async fn read(cluster: &EksCluster<'_>) -> Source<AddonCatalogue> {
    let (described, managed) = join(cluster.described.clone(), cluster.addon_names.clone()).await;
    let Some(current) = described.and_then(|described| described.cluster.version) else { return Source::off() };
    let options = cluster.setup.options;
    let last = options.target.unwrap_or(if options.looks_ahead { current.next() } else { current });
    let minors = successors(Some(current), |minor| (*minor < last).then(|| minor.next()));
    let minors: Vec<Minor> = minors.take(MOST_MINORS).collect();

    let mut found = Source::ok(AddonCatalogue::new());
    let first: BTreeSet<_> = CORE.map(str::to_owned).into_iter().chain(managed).collect();
    read_into(&mut found, cluster.regional, &cluster.setup.catalogues, &first, &minors).await;
    if let Some(kubernetes) = cluster.kubernetes().await {
        let workloads = kubernetes.listed_workloads().await.clone();
        let running = catalogue_names(&Snapshot { workloads, ..Snapshot::default() });
        read_into(&mut found, cluster.regional, &cluster.setup.catalogues, &(&running - &first), &minors).await;
    }
    found
}

/// One read that fails fails the source, and the rest are kept.
pub(crate) async fn read_into(
    found: &mut Source<AddonCatalogue>,
    regional: &Regional,
    catalogues: &crate::aws::Catalogues,
    names: &BTreeSet<String>,
    minors: &[Minor],
) {
    let cache = &catalogues.addons;
    let wanted: Vec<(String, Minor)> =
        names.iter().flat_map(|name| minors.iter().map(|minor| (name.clone(), *minor))).collect();
    let reads = wanted.iter().map(|(name, minor)| {
        cache.share(regional, (regional.region().to_owned(), name.clone(), *minor), || offers(regional, name, *minor))
    });
    let answers = join_all(reads).await;
    for ((name, minor), answer) in wanted.into_iter().zip(answers) {
        match answer {
            Ok(Some(offers)) => drop(found.data.entry(name).or_default().insert(minor, offers)),
            Ok(None) => {}
            Err(failure) => found.state = State::Failed(failure),
        }
    }
}

/// `None` when the region does not know the add-on. An empty list would make every version incompatible, and a failure
/// could never be mended. Every region knows the core add-ons.
async fn offers(regional: &Regional, name: &str, minor: Minor) -> Result<Option<Arc<Offers>>, AwsError> {
    let entries = match LIST
        .list_within(Bound::CATALOGUE, regional, Args { name, minor: Some(minor), ..Args::default() }, convert)
        .await
    {
        Err(error) if error.is_not_found() && !CORE.contains(&name) => return Ok(None),
        listed => listed?,
    };
    let mut catalogue = AddonCatalogue::new();
    entries.into_iter().for_each(|entry| extend(&mut catalogue, entry));
    Ok(Some(catalogue.remove(name).and_then(|mut by_minor| by_minor.remove(&minor)).unwrap_or_default()))
}

/// A minor that the entry never names is left out, not empty: the catalogue may have been filtered to another.
fn convert(json: &Json) -> serde_json::Result<Entry> {
    // These are copied for each minor, so their length must be bounded for memory to follow the input.
    let short = |text: String| text::clip(&text, 100);
    let (name, owner) = (json.name("addonName")?, json.text("owner")?.map(short));
    let mut by_minor: BTreeMap<Minor, Offers> = BTreeMap::new();
    for entry in json.require::<Vec<Json>>("addonVersions")? {
        let version = short(entry.require("addonVersion")?);
        let mut fits: BTreeMap<Minor, Offer> = BTreeMap::new();
        for fit in entry.get::<Vec<Json>>("compatibilities")? {
            let new = || Offer { version: version.as_str().into(), platform_versions: Vec::new(), default: false };
            let offer = fits.entry(parse_minor(&fit.require::<String>("clusterVersion")?)?).or_insert_with(new);
            offer.platform_versions.extend(fit.get::<Vec<String>>("platformVersions")?);
            offer.default |= fit.get::<bool>("defaultVersion")?;
        }
        for (minor, offer) in fits {
            by_minor
                .entry(minor)
                .or_insert_with(|| Offers { owner: owner.clone(), versions: Vec::new() })
                .versions
                .push(offer);
        }
    }
    Ok((name, by_minor))
}

/// An add-on comes twice when its versions are spread over two pages.
fn extend(catalogue: &mut AddonCatalogue, (name, by_minor): Entry) {
    let known = catalogue.entry(name).or_default();
    for (minor, Offers { owner, versions }) in by_minor {
        let offers = Arc::make_mut(known.entry(minor).or_default());
        offers.owner = owner.or(offers.owner.take());
        offers.versions.extend(versions);
    }
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    convert(json).map(|entry| extend(&mut part.data.addon_catalogue.data, entry))
}

fn save(snapshot: &Snapshot, commands: &SaveCommands) -> Vec<Command> {
    let minor = snapshot.cluster.data.as_ref().and_then(|cluster| cluster.version);
    let catalogue = &snapshot.addon_catalogue;
    let is_listed =
        |name| catalogue.data.get(&name).is_some_and(|it| minor.is_none_or(|minor| it.contains_key(&minor)));
    if catalogue.state == State::Ok
        && catalogue_names(snapshot).into_iter().all(is_listed)
        && !is_catalogue_old(snapshot)
    {
        return Vec::new();
    }
    vec![to_file(commands.regional("describe-addon-versions"), "addon-versions")]
}

/// The nearest file comes first, and wins.
fn join_files(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    for (name, by_minor) in files.parts().flat_map(|(_, part)| &part.data.addon_catalogue.data) {
        let known = snapshot.addon_catalogue.data.entry(name.clone()).or_default();
        for (minor, offers) in by_minor {
            known.entry(*minor).or_insert_with(|| Arc::clone(offers));
        }
    }
    Ok(())
}
