//! What a rule is made of.

use derive_more::Display;

use crate::Verdict;
use crate::inventory::Inventory;
use crate::snapshot::{Provider, SourceName};

#[derive(Debug)]
pub struct Rule {
    /// Public and permanent: alerts, silences and dashboards key on it. It names the problem.
    pub id: &'static str,
    pub manual: Manual,
    pub subjects: Subjects,
    pub scope: Scope,
    /// While one of these has failed, the rule ends no finding, unless its answer is marked `certain`.
    pub(crate) rests_on: &'static [SourceName],
    pub in_plan: InPlan,
    pub in_gate: InGate,
    /// What its findings mean beyond themselves.
    pub(crate) roles: &'static [Role],
    pub(crate) check: fn(&Inventory) -> Vec<Verdict>,
}

/// A rule's page, for `explain` and the docs. The text is Markdown.
#[derive(Debug)]
pub struct Manual {
    pub summary: &'static str,
    pub severity: &'static str,
    pub grace: &'static str,
    pub what: &'static str,
    pub why: &'static str,
    pub fix: &'static str,
    pub references: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Subjects {
    #[display("`cluster`")]
    Cluster,
    #[display("the add-on")]
    Addons,
    #[display("the pool")]
    Pools,
    /// With the words that describe them.
    Other(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Scope {
    #[display("EKS")]
    Eks,
    #[display("any")]
    AnyCluster,
    #[display("any; off on EKS unless the config turns it on")]
    OutsideEks,
}

/// A rule's say in whether a cluster is ready for its next hop. With any, an `unknown` leaves that open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum InPlan {
    #[display("no say")]
    None,
    /// An upgrade would make its findings worse, or would fail on them.
    #[display("its findings are repaired first")]
    Blocks(Part),
    /// The planner asks its question again of each hop.
    #[display("it is judged for each hop")]
    Steps,
}

/// A rule's say in whether an upgrade is complete. With any, a warning or an `unknown` holds that up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum InGate {
    #[display("no say")]
    None,
    /// It is about what must follow the control plane.
    #[display("what it finds must follow the upgrade")]
    Follows,
    /// It is about what runs now, which an upgrade can break.
    #[display("what it finds must work again")]
    Health,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its finding is announced again as a forced upgrade comes near.
    CountsDown,
    /// It looks at the same thing as the Cluster Insight with this slug.
    CoversInsight(&'static str),
    /// Its findings colour this column of the fleet's table.
    Colours(Column),
    /// A cluster is only partly checked while this rule is unknown.
    MainCheck,
    /// Some of its subjects are named only while they fail, so one that is no longer named has been fixed.
    NamesOnlyFaults,
    /// It finds pods or nodes that do not run, which another outage may explain.
    Symptom,
    /// Its findings quote what the cluster says about them.
    Quotes,
}

/// In the order in which a plan has them repaired.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    ControlPlane,
    Updates,
    Nodes,
    Addons,
    Drains,
    NodeImages,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    Version,
    Platform,
    Addons,
    NodeSkew,
}

impl Rule {
    pub(crate) fn blocks_upgrade(&self) -> Option<Part> {
        if let InPlan::Blocks(part) = self.in_plan { Some(part) } else { None }
    }

    pub(crate) fn applies_to(&self, provider: Provider) -> bool {
        self.scope != Scope::Eks || provider == Provider::Eks
    }

    pub(crate) fn is_on_by_default(&self, provider: Provider) -> bool {
        self.scope != Scope::OutsideEks || provider != Provider::Eks
    }

    pub(crate) fn judge(&self, inventory: &Inventory) -> Vec<Verdict> {
        (self.check)(inventory)
    }
}
