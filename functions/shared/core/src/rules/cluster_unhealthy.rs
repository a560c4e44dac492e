use super::prelude::*;

pub(super) static RULE: Rule = Rule {
    id: "cluster-unhealthy",
    manual: Manual {
        summary: "EKS reports trouble with the control plane",
        severity: "warning; critical when the status is `FAILED`",
        grace: "none",
        what: "`DescribeCluster` lists health issues, or the status is `FAILED`. EKS can take up to 3 hours to add or \
               clear an issue.",
        why: "Most issues mean that something the control plane needs was deleted or disabled. They block upgrades and \
              patches, and a lost KMS key can end the cluster.",
        fix: "Restore the resource that the issue names. For a failed cluster, open a support case.",
        references: &["https://docs.aws.amazon.com/eks/latest/APIReference/API_ClusterIssue.html"],
    },
    subjects: Subjects::Cluster,
    scope: Scope::Eks,
    rests_on: &[],
    in_plan: InPlan::Blocks(Part::ControlPlane),
    in_gate: InGate::Health,
    roles: &[CoversInsight("cluster-health-issues")],
    check: |inventory| the_cluster(judge(inventory)),
};

fn judge(inventory: &Inventory) -> Answer {
    let cluster = inventory.cluster;
    let fix = |first: &str| {
        Fix::advice(first).inspect(inventory.shell().eks_named("describe-cluster").words("--query cluster.health"))
    };
    let reported = issues(&cluster.issues);
    match cluster.issues.first() {
        first if cluster.status.is("FAILED") => {
            let with = first.map(|_| format!(", with the issue {reported}")).unwrap_or_default();
            let message = format!("The cluster's status is FAILED{with}. Its control plane cannot be relied on.");
            Answer::fail(Critical, message, fix("Read what EKS reports, and open a support case if it held workloads:"))
        }
        Some(first) => Answer::fail(
            Warning,
            format!("EKS reports the issue {reported}. Until it is repaired, patches and upgrades can fail."),
            fix(&format!("{} EKS names the resources:", advice(&first.code))),
        ),
        None => Answer::pass("EKS reports no health issues."),
    }
}

fn advice(code: &str) -> &'static str {
    match code {
        "IamRoleNotFound" | "AccessDenied" => "Restore the cluster's IAM role under the same name, with its policies.",
        "InsufficientFreeAddresses" => "Free addresses in the cluster's subnets, or give it other subnets.",
        "Ec2SubnetNotFound" | "Ec2SecurityGroupNotFound" => {
            "Replace the missing subnet or security group in the cluster's VPC config."
        }
        "KmsKeyDisabled" | "KmsKeyMarkedForDeletion" => {
            "Cancel the KMS key's deletion and enable it, before it is too late."
        }
        "StsRegionalEndpointDisabled" => "Activate this region's STS endpoint in the account's IAM settings.",
        _ => "Repair what the issue describes.",
    }
}
