use std::collections::BTreeSet;

use super::{SOURCE_UNAVAILABLE, prelude::*};
use crate::access::{self, EksAccess, Grant};
use crate::snapshot::{Api, Cause, Provider, State};

pub(super) static RULE: Rule = Rule {
    id: SOURCE_UNAVAILABLE,
    manual: Manual {
        summary: "Something that the rules need could not be read",
        severity: "warning",
        grace: "1 hour",
        what: "A read from the Kubernetes API or from AWS failed or was refused; `eks` stands for every AWS service. The \
               rules that rest on it answer `unknown`, and their open findings stay open. For `eks` no message is sent, \
               since one cause usually hits many clusters: it counts in the `BlindChecks` metric, which has an alarm. \
               A source that is switched off has not failed.",
        why: "A check that cannot see must not look like a check that found nothing.",
        fix: "The finding's fix goes by the cause: no route or relay, unknown identity (401), missing permission (403) or \
              throttling. `eks-vigil doctor` tests each step. For an endpoint that can never be reached, set \
              `kubernetes = false` for that cluster in the config. `skip_sources` does the same for one source.",
        references: &["https://docs.aws.amazon.com/eks/latest/userguide/cluster-endpoint.html"],
    },
    subjects: Subjects::Other("`kubernetes` or `eks`"),
    scope: Scope::AnyCluster,
    rests_on: &[],
    in_plan: InPlan::None,
    in_gate: InGate::None,
    roles: &[],
    check: |inventory| {
        vec![judge(inventory, Api::Eks).about("eks"), judge(inventory, Api::Kubernetes).about("kubernetes")]
    },
};

fn judge(inventory: &Inventory, api: Api) -> Answer {
    let snapshot = inventory.snapshot;
    let title = if api == Api::Eks { "AWS" } else { "Kubernetes" };
    let Some((_, first)) = snapshot.failures(api).next() else {
        let mut of_api = SourceName::ALL.iter().copied().filter(|source| source.api(snapshot.provider) == api);
        return match of_api.any(|source| *snapshot.state(source) == State::Ok) {
            true => Answer::pass(format!("Every read from the {title} API succeeded.")),
            false if api == Api::Eks => Answer::not_applicable("The AWS API was not read."),
            false => Answer::unread(SourceName::Nodes, "The Kubernetes API was not read.").switched_off(),
        };
    };
    let sources = text::some_of(snapshot.failures(api).map(|(source, _)| source.to_string()), 4);
    let reason = text::clip(first.message.trim_end_matches('.'), 500);
    let message = format!("Could not read {sources} from the {title} API: {reason}. Problems there would go unseen.");
    let fix = match (first.cause, api) {
        (Cause::Denied, Api::Eks) if !snapshot.refused.is_empty() => {
            Fix::advice("Check also for a service control policy that denies it. To test each call:")
                .inspect(inventory.shell().vigil("doctor"))
        }
        (Cause::BadFile, _) => Fix::new("Save that output again, whole, and check that the command succeeded."),
        (Cause::Throttled, _) => Fix::new(
            "The calls were throttled even after retries. If that lasts, find what else calls this API so often.",
        ),
        (cause, Api::Eks) => {
            access::aws_call(cause).say("To test each call:").inspect(inventory.shell().vigil("doctor"))
        }
        (_, Api::Kubernetes) if snapshot.provider != Provider::Eks || snapshot.context.is_some() => {
            Fix::new("Find the first step of the connection that fails:").inspect(inventory.shell().vigil("doctor"))
        }
        (cause, Api::Kubernetes) => {
            kubernetes_fix(inventory, cause).say("To test each step:").inspect(inventory.shell().vigil("doctor"))
        }
    };
    Answer::fail(Warning, message, what_to_grant(inventory, api).then(fix)).grace(minutes(60)).echo(api == Api::Eks)
}

fn what_to_grant(inventory: &Inventory, api: Api) -> Fix {
    let snapshot = inventory.snapshot;
    let refused = snapshot.refused.iter().filter(|(source, _)| source.api(snapshot.provider) == api);
    let grants: BTreeSet<_> = refused.map(|(_, grant)| grant).collect();
    if grants.is_empty() {
        return Fix::default();
    }
    Fix::advice(format!(
        "To let it be read, {}. To do without a source, list it under `skip_sources` in the config.",
        text::some_of(grants, usize::MAX)
    ))
}

fn kubernetes_fix(inventory: &Inventory, cause: Cause) -> Fix {
    let eks = EksAccess {
        shell: inventory.shell(),
        cluster: inventory.cluster.clone(),
        principal: inventory.snapshot.principal.clone(),
    };
    match cause {
        Cause::Unreachable => {
            let relay = inventory.snapshot.relay_fault.map(|fault| eks.mend_relay(fault));
            relay.unwrap_or_default().then(eks.unreachable()).advise(access::SWITCH_OFF)
        }
        Cause::Tls => Fix::advice(access::INTERCEPTED),
        Cause::Unauthenticated => eks.map_identity(&inventory.shell().kubectl()),
        Cause::Denied => access::bind_group(&inventory.shell().kubectl(), false, &[Grant::Base].into()),
        Cause::Throttled | Cause::BadFile | Cause::Other => access::odd_answer(),
    }
}
