use super::{platform_version_behind::lag, prelude::*};

const NORMAL_LAG: u32 = 2;
const LONGEST_WAIT: SignedDuration = days(30);

pub(super) static RULE: Rule = Rule {
    id: "platform-version-stuck",
    manual: Manual {
        summary: "AWS seems unable to update the platform version",
        severity: "warning",
        grace: "none",
        what: "The platform version is more than 2 below the default, and either the cluster has health issues or the \
               version has not moved for 30 days. Only the Lambdas know the second, so the command answers `unknown` \
               where it alone would decide.",
        why: "AWS cannot update a control plane whose role, subnets, security group or KMS key are gone. The cluster keeps \
              running, without security patches.",
        fix: "Repair the cluster's health issues, and AWS resumes the updates. If there are none, open a support case.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/troubleshooting.html"],
    },
    subjects: Subjects::Cluster,
    scope: Scope::Eks,
    rests_on: &[SourceName::VersionCatalogue],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[Colours(Column::Platform)],
    check: |inventory| the_cluster(judge(inventory)),
};

fn judge(inventory: &Inventory) -> Answer {
    let (current, default) = match lag(inventory) {
        Err(unknown) => return *unknown,
        Ok((current, _, lag)) if lag <= NORMAL_LAG => {
            return Answer::pass(format!("{current} is within {NORMAL_LAG} of the default."));
        }
        Ok((current, default, _)) => (current, default),
    };
    let unchanged_for = inventory.history.platform_version_since.map(|since| inventory.now.duration_since(since));
    let (sign, remedy) = match (inventory.cluster.issues.as_slice(), unchanged_for) {
        ([_, ..], _) => (
            format!("the cluster has the issue {}", issues(&inventory.cluster.issues)),
            "Repair the health issue, and AWS resumes platform updates. One cannot be requested.",
        ),
        ([], Some(wait)) if wait >= LONGEST_WAIT => (
            format!("it has not moved for {}", text::span(wait)),
            "Check that the cluster's role, subnets and security groups still exist. If they do, open a support case: a \
             platform version cannot be requested.",
        ),
        ([], Some(_)) => {
            return Answer::pass(format!("{current} trails {default}, but has been seen for under 30 days."));
        }
        ([], None) => {
            return Answer::unknown(format!("{current} trails {default}; without history, how long is not known."));
        }
    };
    Answer::fail(
        Warning,
        format!(
            "The platform version is {current} against a default of {default}, and {sign}. The control plane is missing patches."
        ),
        Fix::advice(remedy).inspect(inventory.shell().eks_named("describe-cluster")),
    )
}
