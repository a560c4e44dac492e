use eks_vigil_core::{ReportError, snapshot::Cause};
use eks_vigil_engine::config::Config;
use eks_vigil_testbed::{ACCOUNT, Cluster, Eks, Fault, REGION};
use futures::StreamExt;

use super::*;

const MEMBER: &str = "222222222222";
const OTHER: &str = "333333333333";

fn discovery(eks: &Eks, fleet: &str) -> Discovery {
    Discovery::new(crate::aws::testing::for_stand_in(eks), Config::parse(&format!("[fleet]\n{fleet}")).unwrap().fleet)
}

fn id(account: &str, region: &str, name: &str) -> ClusterId {
    ClusterId::new("aws", account, region, name).unwrap()
}

async fn covers_account(fleet: &Discovery, account: &str) -> Result<bool, Failure> {
    Ok(fleet.accounts().await?.iter().any(|listed| listed == account))
}

/// What `scan` finds, in order.
async fn search(fleet: Discovery) -> (Vec<ClusterId>, Vec<ReportError>) {
    let (mut clusters, mut errors) = (Vec::new(), Vec::new());
    for found in fleet.search(BTreeSet::new()).collect::<Vec<_>>().await {
        match found {
            Ok(it) => clusters.push(id(it.account.as_deref().unwrap_or(ACCOUNT), it.regional.region(), &it.name)),
            Err(error) => errors.push(error),
        }
    }
    clusters.sort();
    (clusters, errors)
}

#[tokio::test]
async fn an_organization_is_listed_once_without_closed_or_excluded_accounts() {
    let eks = Eks::start([]);
    eks.set_page_size(1);
    for (account, state) in [(MEMBER, "ACTIVE"), (OTHER, "ACTIVE"), ("444444444444", "SUSPENDED")] {
        eks.set_account(account, state);
    }
    let fleet = discovery(&eks, &format!("organization = true\nrole_name = 'r'\nexclude_accounts = ['{OTHER}']"));

    assert_eq!(fleet.accounts().await.unwrap(), [ACCOUNT, MEMBER]);
    for (account, covered) in [(MEMBER, true), (OTHER, false), ("444444444444", false), ("555555555555", false)] {
        assert_eq!(covers_account(&fleet, account).await.unwrap(), covered, "{account}");
    }
    assert_eq!(eks.count("ListAccounts"), 4);
}

#[tokio::test]
async fn a_listing_cut_short_is_an_error_and_is_not_kept() {
    let eks = Eks::start([]);
    eks.set_account(MEMBER, "ACTIVE");
    eks.set_page_size(1);
    eks.inject(Fault::deny().later_pages().times(1));
    let fleet = discovery(&eks, "organization = true\nrole_name = 'r'");

    assert_eq!(covers_account(&fleet, MEMBER).await.unwrap_err().cause, Cause::Denied);
    assert!(covers_account(&fleet, MEMBER).await.unwrap());
}

#[tokio::test]
async fn a_role_is_assumed_once_for_all_regions_and_never_in_the_own_account() {
    let eks = Eks::start([REGION, "eu-west-1", "eu-north-1"].map(|region| Cluster::new("a").located(MEMBER, region)));
    eks.set_region("ap-east-1", "DISABLED");
    eks.require_external_id("shared");
    let settings = "all_regions = true\nexclude_regions = ['eu-north-1']\nrole_name = 'r'\nexternal_id = 'shared'";
    let fleet = discovery(&eks, &format!("accounts = ['{ACCOUNT}', '{MEMBER}']\n{settings}"));

    assert_eq!(search(fleet).await, (vec![id(MEMBER, "eu-west-1", "a"), id(MEMBER, REGION, "a")], vec![]));
    assert_eq!((eks.count("AssumeRole"), eks.count("ListClusters")), (1, 4));
}

#[tokio::test]
async fn a_blocked_region_costs_only_itself() {
    let eks = Eks::start([Cluster::new("a"), Cluster::new("b").located(ACCOUNT, "eu-west-1")]);
    eks.inject(Fault::deny().region("eu-west-1"));

    let (clusters, errors) = search(discovery(&eks, "regions = ['us-east-1', 'eu-west-1']")).await;
    assert_eq!(clusters, [id(ACCOUNT, REGION, "a")]);
    assert_eq!(Vec::from_iter(errors.iter().map(|error| error.region.as_deref())), [Some("eu-west-1")]);
}

#[tokio::test]
async fn by_default_only_the_own_account_region_and_partition_are_in_scope() {
    let eks = Eks::start([]);
    let fleet = discovery(&eks, "exclude = [{ names = ['tmp-*'] }]");

    assert!(fleet.may_cover(&id(ACCOUNT, REGION, "a")).await);
    let abroad = ClusterId::new("aws-cn", ACCOUNT, REGION, "a").unwrap();
    for outside in [id(MEMBER, REGION, "a"), id(ACCOUNT, "eu-west-1", "a"), id(ACCOUNT, REGION, "tmp-1"), abroad] {
        assert!(!fleet.may_cover(&outside).await, "{outside}");
    }
    assert!(eks.calls().is_empty());
}
