//! The steps before any cluster: who the caller is, each role, and the listings that find the fleet.

use std::collections::{BTreeMap, BTreeSet};

use eks_vigil_aws::{Aws, Session};
use eks_vigil_collect::fleet::{Discovery, Located, Wanted};
use eks_vigil_core::{ClusterId, fix::Fix, snapshot::Failure, text};
use eks_vigil_engine::config::Fleet;
use eks_vigil_engine::fleet::{ACCOUNTS_AT_ONCE, AccountListing, Listing, Walk};
use futures::{StreamExt, stream};

use super::sheet::{Mark, Section, Step};
use super::{remedy, step_deadline};

pub(super) struct Discovered {
    pub(super) section: Section,
    pub(super) clusters: Vec<Located>,
}

#[derive(Default)]
struct Found {
    steps: Vec<Step>,
    clusters: Vec<Located>,
}

impl Found {
    fn step(step: Step) -> Self {
        Self { steps: vec![step], clusters: Vec::new() }
    }

    fn add(&mut self, more: Self) {
        self.steps.extend(more.steps);
        self.clusters.extend(more.clusters);
    }

    fn has_failure(&self) -> bool {
        self.steps.iter().any(|step| step.mark == Mark::Failed)
    }
}

struct Surveyor {
    aws: Aws,
    discovery: Discovery,
    fleet: Fleet,
    caller: String,
    /// The names to look for. With none, every cluster that the selectors may cover.
    names: BTreeSet<String>,
}

pub(super) async fn discover(aws: Aws, fleet: Fleet, wanted: &BTreeSet<Wanted>) -> Discovered {
    let Found { steps, clusters } = match step_deadline().limit("signing in", aws.own_session().principal()).await {
        Ok(caller) => {
            let (discovery, (names, arns)) = (Discovery::new(aws.clone(), fleet.clone()), Wanted::split(wanted));
            Surveyor { aws, discovery, fleet, caller, names }.run(&arns).await
        }
        Err(failure) => Found::step(Step::failed("identity", &failure.message, remedy::aws::sign_in(&failure))),
    };
    Discovered { section: Section { title: "AWS".to_owned(), steps }, clusters }
}

impl Surveyor {
    async fn run(&self, arns: &[ClusterId]) -> Found {
        let mut found = Found::step(Step::ok("identity", &self.caller));
        for id in arns {
            let (session, role) = self.enter(id.account()).await;
            found.add(role);
            found.clusters.extend(session.map(|session| Located::by_arn(id, &session, Some(id.account()))));
        }
        if arns.is_empty() || !self.names.is_empty() {
            found.add(self.fleet().await);
        }
        found
    }

    async fn fleet(&self) -> Found {
        let accounts = match self.discovery.accounts().await {
            Ok(accounts) => accounts,
            Err(failure) => {
                let remedy = remedy::aws::call(&failure, &self.caller, &["organizations:ListAccounts"])
                    .say("It works only in the organization's management account or in a delegated administrator's.");
                return Found::step(Step::failed("accounts", &failure.message, remedy));
            }
        };
        let mut found = Found::default();
        if self.fleet.organization {
            found.steps.push(Step::ok("accounts", format!("{} of the organization", accounts.len())));
        }
        let mut surveys = stream::iter(&accounts).map(|account| self.account(account)).buffered(ACCOUNTS_AT_ONCE);
        while let Some(more) = surveys.next().await {
            found.add(more);
        }

        // Where a listing failed, the cluster may well exist, and that failure is the thing to mend.
        if found.has_failure() {
            return found;
        }
        let missing = self.names.iter().filter(|name| found.clusters.iter().all(|cluster| cluster.name != **name));
        let missing = text::some_of(missing, 5);
        let lack = if !missing.is_empty() {
            format!("no cluster {missing} was found")
        } else if found.clusters.is_empty() {
            "no cluster was found, so there is nothing to test access to".to_owned()
        } else {
            return found;
        };
        let remedy =
            Fix::new("Look elsewhere with --region, --all-regions or --profile, or widen [fleet] in the config.");
        found.steps.push(Step::failed("clusters", lack, remedy));
        found
    }

    /// The session for an account, with a step for its role if it has one.
    async fn enter(&self, account: &str) -> (Option<Session>, Found) {
        let session = match self.aws.session(account, &self.fleet).await {
            Ok(session) => session,
            Err(failure) => {
                let remedy =
                    Fix::advice("Pass a --profile for that account, or set role_name under [fleet] in the config.");
                return (None, Found::step(Step::failed("role", failure.message, remedy)));
            }
        };
        let Some(role) = session.role() else { return (Some(session), Found::default()) };
        match step_deadline().limit("AssumeRole", session.credentials()).await {
            Ok(_) => (Some(session.clone()), Found::step(Step::ok("role", role))),
            Err(failure) => {
                let remedy = remedy::aws::assume(&failure, &self.caller, role, self.fleet.external_id.is_some());
                (None, Found::step(Step::failed("role", format!("{role}: {failure}"), remedy)))
            }
        }
    }

    async fn account(&self, account: &str) -> Found {
        let (session, mut found) = self.enter(account).await;
        let Some(session) = session else { return found };
        let failed = |name, place: String, failure: &Failure, action| {
            let remedy = remedy::aws::call(failure, session.role().unwrap_or(&self.caller), &[action]);
            Step::failed(name, format!("{place}: {failure}"), remedy)
        };
        let walk = Walk { deadline: step_deadline(), ..Walk::EVERY_REGION };
        let AccountListing { regions, clusters } = match walk.account(&self.discovery, account).await {
            Ok(listing) => listing,
            Err(failure) => {
                found.steps.push(failed("regions", account.to_owned(), &failure, "account:ListRegions"));
                return found;
            }
        };
        let (mut listed_regions, mut count) = (Vec::new(), 0);
        for (region, listing) in clusters.collect::<BTreeMap<_, _>>().await {
            let mut names = Vec::new();
            match listing {
                Ok(listed) => {
                    listed_regions.push(region.clone());
                    count += listed.len();
                    names = listed;
                }
                Err(failure) => {
                    found.steps.push(failed("clusters", format!("{account} {region}"), &failure, "eks:ListClusters"));
                    if self.discovery.needs_no_listing(&self.names, &regions) {
                        names.extend(self.names.iter().cloned());
                    }
                }
            }
            // It fails only for want of a session, and `enter` has made one.
            found
                .clusters
                .extend(self.discovery.locate(account, &region, names, &self.names).await.unwrap_or_default());
        }
        if !listed_regions.is_empty() {
            let regions = text::some_of(listed_regions, 3);
            found.steps.push(Step::ok("clusters", format!("{count} in {account}, {regions}")));
        }
        found
    }
}
