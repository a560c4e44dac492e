use jiff::Timestamp;

use super::prelude::*;
use crate::snapshot::{State, Validity};

const NOTICE: SignedDuration = days(730);
/// How long before the CA expires EKS first activates its successor.
const ACTIVATION: SignedDuration = days(182);

pub(super) static RULE: Rule = Rule {
    id: "ca-rotation",
    manual: Manual {
        summary: "The cluster's CA is near its end, or nodes do not know its successor",
        severity: "info for `cluster`; warning for a pool",
        grace: "none",
        what: "For `cluster`: its newest CA expires within two years, or a successor waits to be activated. For a pool: \
               it has nodes that are older than that successor. Fargate and Auto Mode are not judged, since AWS updates \
               their nodes. A younger node can still lack the successor, if its user data carries the old CA.",
        why: "EKS activates the successor unasked, six months before the expiry. A node or client that trusts only the old \
              CA then loses the API server.",
        fix: "Replace those nodes, and renew every kubeconfig, before the date that the finding gives.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/certificate-authority-rotation.html"],
    },
    subjects: Subjects::Other("`cluster` or the pool"),
    scope: Scope::Eks,
    rests_on: &[SourceName::Authorities, SourceName::Nodes],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[NamesOnlyFaults],
    check,
};

/// A CA that the cluster trusts, and that does not sign yet.
struct Successor {
    created_at: Timestamp,
    activation: String,
}

fn check(inventory: &Inventory) -> Vec<Verdict> {
    let Some(newest) = inventory.cluster.certificates.last() else {
        return the_cluster(Answer::unknown("The cluster's description has no CA that can be read.").switched_off());
    };
    let Some(successor) = successor(inventory) else { return the_cluster(judge_expiry(inventory, newest)) };
    let message = format!(
        "The cluster's CA has a successor since {}. {}",
        text::date(successor.created_at),
        successor.activation
    );
    let fix = Fix::advice("Renew the CA in every kubeconfig and pipeline before then. To see both:")
        .inspect(inventory.shell().eks("list-certificate-authorities"));
    let own = inventory.pools.iter().filter(|pool| !pool.is_run_by_aws());
    let pools = own.map(|pool| judge_pool(inventory, pool, &successor).about(&pool.id));
    pools.chain(the_cluster(Answer::fail(Info, message, fix))).collect()
}

/// By what EKS says of its CAs, and failing that by their certificates.
fn successor(inventory: &Inventory) -> Option<Successor> {
    let [.., current, newest] = inventory.cluster.certificates.as_slice() else { return None };
    let described = inventory.snapshot.authorities.data.iter().max_by_key(|it| it.created_at);
    if described.is_some_and(|it| it.is_activated) {
        return None;
    }
    let activation = match described.and_then(|it| it.activates_at) {
        Some(at) => format!("EKS activates it on {}.", text::date(at)),
        None => format!("EKS activates it around {}.", text::date(current.until.checked_sub(ACTIVATION).ok()?)),
    };
    Some(Successor { created_at: described.map_or(newest.from, |it| it.created_at), activation })
}

fn judge_expiry(inventory: &Inventory, ca: &Validity) -> Answer {
    let expiry = format!("The cluster's CA expires on {}.", text::date(ca.until));
    if ca.until.duration_since(inventory.now) > NOTICE {
        return Answer::pass(expiry);
    }
    let activation = text::date(ca.until.checked_sub(ACTIVATION).unwrap_or(ca.until));
    let message = format!("{expiry} EKS adds a successor, and activates it around {activation}.");
    Answer::fail(Info, message, Fix::advice("Plan to replace every node and renew every kubeconfig between the two."))
}

fn judge_pool(inventory: &Inventory, pool: &Pool, successor: &Successor) -> Answer {
    let older = pool.nodes.iter().filter(|node| node.created_at.is_some_and(|at| at < successor.created_at)).count();
    if older == 0 {
        let is_seen =
            inventory.snapshot.nodes.state == State::Ok && pool.nodes.iter().all(|node| node.created_at.is_some());
        return if is_seen {
            Answer::pass("Its nodes are younger than the CA's successor.")
        } else {
            inventory.unknown(SourceName::Nodes)
        };
    }
    let message = format!(
        "{} has {} from before the CA's successor, which will lose the API server. {}",
        pool.id,
        text::count(older, "node"),
        successor.activation
    );
    let caution = "If its user data carries the CA, put the new bundle there first. Karpenter reads the bundle only when it starts.";
    Answer::fail(
        Warning,
        message,
        Fix::advice(caution).advise(format!("Then replace the nodes of {}, a few at a time.", pool.id)),
    )
}
