//! The judging half of eks-vigil: a snapshot of a cluster goes in, verdicts and alerts come out.
//!
//! Nothing here does I/O, reads a clock or knows an SDK, so the Lambdas, the command and the tests all run the same code.
//! The folders are layers: model, snapshot, inventory, fix, rules, verdict, fleet and alert. Each uses only those before
//! it, but for the types of a result and its fix.

pub mod alert;
pub mod fix;
pub mod fleet;
pub mod inventory;
#[cfg(test)]
mod layers;
pub mod model;
pub mod rules;
mod sample;
pub mod snapshot;
pub mod verdict;

pub use alert::{MessageKind, RouteFilter};
pub use fix::{Shell, access};
pub use fleet::{Baseline, ChangeKind, EarlierCluster, FleetChange, Report, ReportError};
pub use inventory::{AddonSummary, History, Invocation, Owner, PodSearch, Policy, PoolSummary, RuleSettings, Silence};
pub use inventory::{Support, is_controller};
pub use model::{AddonVersion, ClusterId, InvalidClusterId, InvalidMinor, Minor, PlatformVersion, PoolId, Severity};
pub use model::{Subject, is_account, is_cluster_name, is_region, text};
pub use sample::Sample;
pub use snapshot::Snapshot;
pub use verdict::{Assessment, Completion, CompletionState, Coverage, CoverageState, Doubt, Gauges, Outcome, Progress};
pub use verdict::{Remaining, Reservations, Sight, SourceSummary, Urgency, Verdict, Waiver, evaluate};
