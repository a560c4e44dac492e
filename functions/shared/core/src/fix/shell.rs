//! Builds commands that act on one cluster in one account, or not at all.

use crate::fix::Command;
use crate::snapshot::{Provider, UpdateTarget};
use crate::{ClusterId, Invocation, inventory::Inventory};

/// What is not known becomes a variable that the reader must set.
#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub id: Option<ClusterId>,
    /// The cluster's name in EKS.
    pub name: Option<String>,
    pub account: Option<String>,
    pub region: Option<String>,
    /// The kubeconfig context that reached the cluster.
    pub context: Option<String>,
    pub invocation: Invocation,
    /// The commands are steps of a plan, of which a failed one stops those that follow.
    pub is_planning: bool,
}

impl Inventory<'_> {
    pub(crate) fn shell(&self) -> Shell {
        let snapshot = self.snapshot;
        let hint = snapshot.eks_hint.clone().unwrap_or_default();
        // Outside EKS a snapshot is named after its context or its folder.
        let name = if snapshot.provider == Provider::Eks { Some(snapshot.name.clone()) } else { hint.name };
        let by_hint = Shell { name, account: hint.account, region: hint.region, ..Shell::default() };
        let known = snapshot.id.as_ref().map_or(by_hint, Shell::of_id);
        let invocation = self.policy.invocation.clone();
        Shell { context: snapshot.context.clone(), invocation, is_planning: self.is_planning, ..known }
    }
}

impl Shell {
    pub fn of_id(id: &ClusterId) -> Self {
        let [name, account, region] = [id.name(), id.account(), id.region()].map(|part| Some(part.to_owned()));
        Self { id: Some(id.clone()), name, account, region, ..Self::default() }
    }

    /// `aws` or `eksctl` with its subcommand, in the cluster's region.
    pub fn regional(&self, command: Command) -> Command {
        self.with_profile(command.flag_or("--region", self.region.as_ref(), "AWS_REGION"))
    }

    pub(crate) fn with_profile(&self, command: Command) -> Command {
        command.optional("--profile", self.invocation.profile.as_ref().filter(|_| !self.invocation.assumes_role))
    }

    /// `flag` is the one that takes the cluster's name.
    pub fn on_cluster(&self, command: Command, flag: &'static str) -> Command {
        self.regional(command).flag_or(flag, self.name.as_ref(), "CLUSTER_NAME")
    }

    /// `aws eks OPERATION` for something in the cluster.
    pub fn eks(&self, operation: &'static str) -> Command {
        self.on_cluster(Command::new("aws eks").words(operation), "--cluster-name")
    }

    /// `aws eks OPERATION` for the operations that take `--name`.
    pub fn eks_named(&self, operation: &'static str) -> Command {
        self.on_cluster(Command::new("aws eks").words(operation), "--name")
    }

    pub fn kubectl(&self) -> Command {
        self.in_context(Command::new("kubectl"), "--context")
    }

    pub(crate) fn helm(&self) -> Command {
        self.in_context(Command::new("helm"), "--kube-context")
    }

    /// The ARN is the name that `aws eks update-kubeconfig` gives a context.
    fn in_context(&self, command: Command, flag: &'static str) -> Command {
        let context = self.context.clone().or_else(|| self.id.as_ref().map(ToString::to_string));
        command.optional("--kubeconfig", self.invocation.kubeconfig.as_ref()).flag_or(flag, context, "KUBE_CONTEXT")
    }

    /// `eks-vigil scan` or `doctor`, for this cluster and with the options of this run.
    pub(crate) fn vigil(&self, subcommand: &'static str) -> Command {
        let command = Command::new("eks-vigil").words(subcommand);
        let command = match (&self.context, &self.id, &self.name) {
            (None, Some(id), _) => command.arg(id),
            (None, None, Some(name)) => command.arg(name).flag_or("--region", self.region.as_ref(), "AWS_REGION"),
            _ => self.in_context(command, "--context"),
        };
        let Invocation { profile, config, .. } = &self.invocation;
        command.optional("--profile", profile.as_ref()).optional("--config", config.as_ref())
    }

    /// Runs the changes only in the cluster's account. Every account may have a cluster of this name.
    pub fn in_account(&self, changes: Command) -> Command {
        let ask = self.regional(Command::new("aws sts get-caller-identity")).words("--query Account --output text");
        let guard =
            Command::new("[").join(" \"$(", ask).joined(")\"").flag_or("=", self.account.as_ref(), "ACCOUNT_ID");
        self.stopping(guard.words("]").and(changes), "Stopped: wrong account, or a step failed.")
    }

    /// For changes that a context already ties to the cluster.
    pub(crate) fn in_cluster(&self, changes: Command) -> Command {
        if self.is_planning { self.stopping(changes, "Stopped: a step failed.") } else { changes }
    }

    /// It never calls `exit`, which would close the terminal that it was pasted into.
    fn stopping(&self, changes: Command, why: &str) -> Command {
        if !self.is_planning {
            return changes.join(" ||\n", Command::new("{ echo").arg(why).words(">&2; false; }"));
        }
        // It is set first, because an interactive shell drops the rest of a list at an unset variable or at Ctrl-C.
        let step = Command::new("[ -z \"${stopped-}\" ] && stopped=1").and(changes).and(Command::new("unset stopped"));
        step.join(" ||\n", Command::new("{ echo").arg(format!("{why} To go on: unset stopped")).words(">&2; false; }"))
    }

    /// Starts an update and succeeds when that does. The CLI's waiters cannot tell, since a failed update leaves its
    /// target `ACTIVE`.
    pub fn update(&self, start: Command, target: &UpdateTarget) -> Command {
        Self::awaited(start, self.describe_update(target))
    }

    /// As `update`, for a target that `describe` names.
    pub(crate) fn awaited(start: Command, describe: Command) -> Command {
        let describe = describe.words("--update-id \"$update\" --query update.status --output text");
        let wait = Command::new("while").join(" state=$(", describe);
        let wait = wait.joined(") && [ \"$state\" = InProgress ]; do sleep 10; done");
        let start = Command::new("update=").join("$(", start).words("--query update.id --output text)");
        start.and(wait).and(Command::new("[ \"$state\" = Successful ]"))
    }

    pub(crate) fn describe_update(&self, target: &UpdateTarget) -> Command {
        let command = self.eks_named("describe-update");
        match target {
            UpdateTarget::Cluster => command,
            UpdateTarget::Nodegroup(name) => command.flag("--nodegroup-name", name),
            UpdateTarget::Addon(name) => command.flag("--addon-name", name),
        }
    }
}
