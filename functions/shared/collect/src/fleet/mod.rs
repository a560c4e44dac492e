//! Finds the accounts, regions and clusters that the config's `[fleet]` takes in.

mod search;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use eks_vigil_core::ClusterId;
use eks_vigil_core::snapshot::{Failure, Tags};
use eks_vigil_engine::fleet::Listing;

pub use self::search::{Located, Wanted};
use eks_vigil_engine::config::{Fleet, Target};

use crate::aws::{Regional, list};
use eks_vigil_aws::{Aws, Session};
use eks_vigil_engine::cache::Cache;

/// Shorter than the time between sweeps, so that each sweep sees the accounts that joined or left.
const KEEP_ACCOUNTS: Duration = Duration::from_secs(5 * 60);

/// What finding the clusters needs in every account of the fleet.
pub const ACTIONS: [&str; 2] = ["account:ListRegions", "eks:ListClusters"];

/// Stands for the caller's own account, when nothing has made it necessary to ask STS which that is.
const OWN_ACCOUNT: &str = "self";

pub struct Discovery {
    aws: Aws,
    fleet: Fleet,
    members: Cache<(), Arc<BTreeSet<String>>, Failure>,
}

impl Discovery {
    pub fn new(aws: Aws, fleet: Fleet) -> Self {
        Self { aws, fleet, members: Cache::default() }
    }

    async fn session(&self, account: &str) -> Result<Session, Failure> {
        if account == OWN_ACCOUNT { Ok(self.aws.own_session()) } else { self.aws.session(account, &self.fleet).await }
    }

    fn covers_region(&self, region: &str) -> bool {
        let listed = match self.fleet.regions.as_slice() {
            [] => self.fleet.all_regions || region == self.aws.region(),
            regions => regions.iter().any(|listed| listed == region),
        };
        listed && !self.fleet.exclude_regions.iter().any(|excluded| excluded == region)
    }

    /// It never asks Organizations: any account that is not excluded may be a member.
    async fn may_cover_account(&self, account: &str) -> Result<bool, Failure> {
        let listed = match self.fleet.accounts.as_slice() {
            [] => self.fleet.organization || account == self.aws.own_account().await?,
            accounts => accounts.iter().any(|listed| listed == account),
        };
        Ok(listed && !self.fleet.exclude_accounts.iter().any(|excluded| excluded == account))
    }

    async fn members(&self) -> Result<Arc<BTreeSet<String>>, Failure> {
        let read = || async {
            let session = self.aws.own_session();
            let client = aws_sdk_organizations::Client::new(&session.config(self.aws.region()));
            let send = |token| client.list_accounts().set_next_token(token).send();
            let accounts =
                list(&session, "organizations", "ListAccounts", send, |page| (page.accounts, page.next_token)).await?;
            let usable = accounts.into_iter().filter(is_usable).filter_map(|account| account.id);
            Ok((Arc::new(usable.collect()), KEEP_ACCOUNTS))
        };
        self.members.get((), read).await
    }

    async fn enabled_regions(&self, session: &Session) -> Result<BTreeSet<String>, Failure> {
        use aws_sdk_account::types::RegionOptStatus::{Enabled, EnabledByDefault};

        // GovCloud has no Account API, and both of its regions are always enabled.
        if self.aws.partition().name == "aws-us-gov" {
            return Ok(["us-gov-east-1", "us-gov-west-1"].map(str::to_owned).into());
        }

        let request = aws_sdk_account::Client::new(&session.config(self.aws.region()))
            .list_regions()
            .max_results(50)
            .region_opt_status_contains(Enabled)
            .region_opt_status_contains(EnabledByDefault);
        let send = |token| request.clone().set_next_token(token).send();
        let regions = list(session, "account", "ListRegions", send, |page| (page.regions, page.next_token)).await?;
        Ok(regions.into_iter().filter_map(|region| region.region_name).collect())
    }
}

impl Listing for Discovery {
    /// The accounts in scope, in order.
    async fn accounts(&self) -> Result<Vec<String>, Failure> {
        let mut accounts = if self.fleet.organization {
            BTreeSet::clone(&*self.members().await?)
        } else if self.fleet.accounts.is_empty() {
            BTreeSet::from([self.aws.own_account().await?.to_owned()])
        } else {
            self.fleet.accounts.iter().cloned().collect()
        };
        accounts.retain(|account| !self.fleet.exclude_accounts.contains(account));
        Ok(accounts.into_iter().collect())
    }

    /// With `all_regions` they are the ones that the account has enabled.
    async fn regions(&self, account: &str) -> Result<Vec<String>, Failure> {
        let session = self.session(account).await?;
        session.credentials().await?;
        let mut regions = if self.fleet.all_regions {
            self.enabled_regions(&session).await?
        } else if self.fleet.regions.is_empty() {
            BTreeSet::from([self.aws.region().to_owned()])
        } else {
            self.fleet.regions.iter().cloned().collect()
        };
        regions.retain(|region| self.covers_region(region));
        Ok(regions.into_iter().collect())
    }

    async fn cluster_names(&self, account: &str, region: &str) -> Result<Vec<String>, Failure> {
        Ok(Regional::new(&self.session(account).await?, region).cluster_names().await?)
    }

    async fn may_cover(&self, id: &ClusterId) -> bool {
        id.partition() == self.aws.partition().name
            && self.covers_region(id.region())
            && self.fleet.may_cover(&Target::new(id, &Tags::new()))
            && self.may_cover_account(id.account()).await.unwrap_or(true)
    }
}

/// A state that the code has never met counts as usable: better a named error than an account dropped in silence.
fn is_usable(account: &aws_sdk_organizations::types::Account) -> bool {
    let state = account.state().map(|state| state.as_str()).or(account.status().map(|status| status.as_str()));
    !matches!(state, Some("SUSPENDED" | "CLOSED" | "PENDING_ACTIVATION"))
}
