//! The settings that apply to one cluster, once the config's selectors have been resolved.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::inventory::compatibility::Releases;
use crate::snapshot::{SourceName, State};
use crate::{Severity, Snapshot};

#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// Whether to read the Kubernetes API at all.
    pub kubernetes: bool,
    /// These are not read either.
    pub skip_sources: BTreeSet<SourceName>,
    /// A plan or a gate is asked for, which needs the updates of a healthy cluster too.
    pub judges_upgrade: bool,
    /// Record and publish metrics, but send nothing.
    pub shadow: bool,
    pub allow_self_managed: BTreeSet<String>,
    pub replaced: BTreeSet<String>,
    /// The tool that manages the cluster, used when a resource's tags name none.
    pub owner: Option<Owner>,
    /// The ACK API groups to read. `None` leaves it to the program: the command reads all, the Lambdas none.
    pub ack_groups: Option<BTreeSet<String>>,
    pub reserved_networks: Vec<IpNet>,
    /// Rows to add to a controller's table, or to put in the place of its own.
    pub controllers: BTreeMap<String, Releases>,
    pub rules: BTreeMap<&'static str, RuleSettings>,
    pub silences: Vec<Silence>,
    pub team_tag: String,
    /// The label that names a namespace's team.
    pub team_label: String,
    /// Empty in the Lambdas.
    pub invocation: Invocation,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            kubernetes: true,
            skip_sources: BTreeSet::new(),
            judges_upgrade: false,
            shadow: false,
            allow_self_managed: BTreeSet::new(),
            replaced: BTreeSet::new(),
            owner: None,
            ack_groups: None,
            reserved_networks: Vec::new(),
            controllers: BTreeMap::new(),
            rules: BTreeMap::new(),
            silences: Vec::new(),
            team_tag: "team".to_owned(),
            team_label: "team".to_owned(),
            invocation: Invocation::default(),
        }
    }
}

impl Policy {
    /// For a snapshot that was made under another config.
    pub(crate) fn without_skipped<'a>(&self, snapshot: &'a Snapshot) -> Cow<'a, Snapshot> {
        let mut kept = Cow::Borrowed(snapshot);
        for source in self.skip_sources.iter().filter(|source| *snapshot.state(**source) != State::Off) {
            kept.to_mut().reset(*source, State::Off);
        }
        kept
    }

    /// The longest-lasting silence that covers this finding now.
    pub fn silence(&self, rule: &str, subject: &str, now: Timestamp) -> Option<&Silence> {
        self.silences.iter().filter(|silence| silence.covers(rule, subject, now)).max_by_key(|silence| silence.until)
    }
}

/// The options that `eks-vigil` was run with, and that the commands it prints need too.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    pub profile: Option<String>,
    /// The profile is only the way to a role in the cluster's account, so it is of no use to `aws`.
    pub assumes_role: bool,
    pub config: Option<String>,
    pub kubeconfig: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RuleSettings {
    pub enabled: Option<bool>,
    pub severity: Option<Severity>,
    pub grace: Option<SignedDuration>,
}

/// The tool that manages a resource, and in whose terms a fix is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Owner {
    Ack,
    Crossplane,
    Eksctl,
    CloudFormation,
    Terraform,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// Every rule, when `None`.
    pub rule: Option<String>,
    pub subject: Option<String>,
    pub reason: String,
    pub until: Timestamp,
    /// Who ran `silence`, as AWS names them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
}

impl Silence {
    pub fn covers(&self, rule: &str, subject: &str, now: Timestamp) -> bool {
        now < self.until
            && self.rule.as_deref().is_none_or(|silenced| silenced == rule)
            && self.subject.as_deref().is_none_or(|silenced| silenced == subject)
    }
}
