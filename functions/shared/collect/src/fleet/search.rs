//! Turns what was asked for on the command line into clusters to read, handing each over as soon as it is found.

use std::{collections::BTreeSet, str::FromStr};

use derive_more::Display;
use eks_vigil_aws::Session;
use eks_vigil_core::snapshot::{Cause, Failure, Tags};
use eks_vigil_core::{ClusterId, ReportError, is_cluster_name};
use eks_vigil_engine::config::{Target, parse_pattern};
use eks_vigil_engine::fleet::{ACCOUNTS_AT_ONCE, AccountListing, Listing, Walk};
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::{Discovery, OWN_ACCOUNT};
use crate::aws::Regional;

/// A cluster that the user named.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum Wanted {
    /// A name or a glob. It is looked for in every account and region of the fleet.
    Name(String),
    Arn(ClusterId),
}

impl Wanted {
    pub fn is_glob(&self) -> bool {
        matches!(self, Self::Name(name) if !is_cluster_name(name))
    }

    pub fn split(wanted: &BTreeSet<Self>) -> (BTreeSet<String>, Vec<ClusterId>) {
        let (mut names, mut arns) = (BTreeSet::new(), Vec::new());
        for cluster in wanted.iter().cloned() {
            match cluster {
                Self::Name(name) => drop(names.insert(name)),
                Self::Arn(id) => arns.push(id),
            }
        }
        (names, arns)
    }
}

impl Located {
    pub fn by_arn(id: &ClusterId, session: &Session, account: Option<&str>) -> Self {
        let (name, account) = (id.name().to_owned(), account.map(str::to_owned));
        Self { regional: Regional::new(session, id.region()), name, account, wanted: Some(Wanted::Arn(id.clone())) }
    }
}

impl FromStr for Wanted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with("arn:") {
            text.parse().map(Self::Arn).map_err(|error| error.to_string())
        } else if is_cluster_name(text) {
            Ok(Self::Name(text.to_owned()))
        } else if text.contains(['*', '?', '[', '{']) {
            parse_pattern(text).map(|_| Self::Name(text.to_owned()))
        } else {
            Err("expected an EKS cluster's name (up to 100 letters, digits, - and _), a glob or an ARN".to_owned())
        }
    }
}

/// Where a cluster should be. One that was named has not always been listed, so it may not exist.
#[derive(Clone)]
pub struct Located {
    pub regional: Regional,
    pub name: String,
    /// `None` for the caller's own account, when nothing made it necessary to ask which that is.
    pub account: Option<String>,
    pub wanted: Option<Wanted>,
}

struct Search {
    discovery: Discovery,
    found: UnboundedSender<Result<Located, ReportError>>,
}

impl Discovery {
    /// The clusters that are `wanted`, or with none named all that the selectors may cover. An error is about one
    /// account or region. The search runs in a task of its own, so that a slow reader times no listing out.
    pub fn search(self, wanted: BTreeSet<Wanted>) -> UnboundedReceiver<Result<Located, ReportError>> {
        let (found, receiver) = unbounded();
        tokio::spawn(async move { Search { discovery: self, found }.run(wanted).await });
        receiver
    }

    /// With one place to look, a cluster can be read by its name without listing that place first.
    pub fn needs_no_listing(&self, names: &BTreeSet<String>, regions: &[String]) -> bool {
        !names.is_empty()
            && names.iter().all(|name| is_cluster_name(name))
            && !self.fleet.organization
            && self.fleet.accounts.len() <= 1
            && regions.len() == 1
    }

    /// Those of a region's clusters that are among `names`, or with no names all that the selectors may cover.
    pub async fn locate(
        &self,
        account: &str,
        region: &str,
        mut listed: Vec<String>,
        names: &BTreeSet<String>,
    ) -> Result<Vec<Located>, Failure> {
        let regional = Regional::new(&self.session(account).await?, region);
        let mut account = known(account);
        let may_cover = |name: &str, account: Option<&str>| {
            self.fleet.may_cover(&Target { name, account, region: Some(region), tags: &Tags::new() })
        };
        let globs = names.iter().filter(|name| !is_cluster_name(name)).filter_map(|glob| parse_pattern(glob).ok());
        let globs: Vec<_> = globs.collect();
        listed.retain(|name| names.is_empty() || names.contains(name) || globs.iter().any(|glob| glob.is_match(name)));
        // A selector that names accounts cannot match an unknown one, so none is dropped before the account is known.
        if account.is_none() && !listed.iter().all(|name| names.contains(name) || may_cover(name, None)) {
            account = Some(self.aws.own_account().await?);
        }
        listed.retain(|name| names.contains(name) || may_cover(name, account));
        let located = |name: String| {
            let wanted = names.get(&name).cloned().map(Wanted::Name);
            Located { regional: regional.clone(), name, account: account.map(str::to_owned), wanted }
        };
        Ok(listed.into_iter().map(located).collect())
    }

    fn is_own_account_only(&self) -> bool {
        !self.fleet.organization && self.fleet.accounts.is_empty() && self.fleet.exclude_accounts.is_empty()
    }
}

fn known(account: &str) -> Option<&str> {
    (account != OWN_ACCOUNT).then_some(account)
}

impl Search {
    async fn run(&self, wanted: BTreeSet<Wanted>) {
        let (names, arns) = Wanted::split(&wanted);
        let in_fleet = async {
            if !names.is_empty() || arns.is_empty() {
                self.in_fleet(&names).await;
            }
        };
        futures::join!(in_fleet, join_all(arns.iter().map(|id| self.by_arn(id))));
    }

    /// Without a role to assume, whether the credentials are for that account shows in `DescribeCluster`.
    async fn by_arn(&self, id: &ClusterId) {
        let account = if self.discovery.fleet.role_name.is_some() { id.account() } else { OWN_ACCOUNT };
        match self.discovery.session(account).await {
            Ok(session) => self.send(Located::by_arn(id, &session, known(account))),
            Err(failure) => self.fail(account, None, failure).await,
        }
    }

    async fn in_fleet(&self, names: &BTreeSet<String>) {
        if self.discovery.is_own_account_only() {
            return self.in_account(OWN_ACCOUNT, names).await;
        }
        let in_account = |account: String| async move { self.in_account(&account, names).await };
        match self.discovery.accounts().await {
            Ok(accounts) => stream::iter(accounts).for_each_concurrent(ACCOUNTS_AT_ONCE, in_account).await,
            Err(failure) => self.report(None, None, failure),
        }
    }

    async fn in_account(&self, account: &str, names: &BTreeSet<String>) {
        let AccountListing { regions, mut clusters } = match Walk::EVERY_REGION.account(&self.discovery, account).await
        {
            Ok(listing) => listing,
            Err(failure) => return self.fail(account, None, failure).await,
        };
        // Listing the one place where they can be would add a round trip.
        if self.discovery.needs_no_listing(names, &regions) {
            clusters = stream::iter(regions).map(|region| (region, Ok(names.iter().cloned().collect()))).boxed();
        }
        while let Some((region, listed)) = clusters.next().await {
            match async { self.discovery.locate(account, &region, listed?, names).await }.await {
                Ok(located) => located.into_iter().for_each(|cluster| self.send(cluster)),
                Err(failure) => self.fail(account, Some(&region), failure).await,
            }
        }
    }

    fn send(&self, located: Located) {
        self.found.unbounded_send(Ok(located)).ok();
    }

    /// After a denial STS is likely to answer, and the account is worth naming.
    async fn fail(&self, account: &str, region: Option<&str>, failure: Failure) {
        let account = match known(account) {
            None if failure.cause == Cause::Denied => self.discovery.aws.own_account().await.ok(),
            account => account,
        };
        self.report(account, region, failure);
    }

    fn report(&self, account: Option<&str>, region: Option<&str>, failure: Failure) {
        let (account, region) = (account.map(str::to_owned), region.map(str::to_owned));
        self.found.unbounded_send(Err(ReportError { account, region, message: failure.message })).ok();
    }
}
