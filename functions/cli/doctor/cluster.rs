//! The steps for one cluster, named to EKS or reached through a context.

use eks_vigil_aws::Settings;
use eks_vigil_collect::aws::Regional;
use eks_vigil_collect::context::{Context, Identified, Unidentified};
use eks_vigil_collect::fleet::Located;
use eks_vigil_collect::kubernetes::{Reader, Via};
use eks_vigil_collect::{Described, Wants, describe_cluster};
use eks_vigil_core::access::EksAccess;
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::{Failure, Provider, Tags};
use eks_vigil_core::{Invocation, Shell};
use eks_vigil_engine::config::{Config, Target};
use futures::join;

use super::sheet::{Mark, Section, Step};
use super::subject::{Credential, Subject};
use super::{access, network, permissions, relay, remedy, step_deadline};

const KUBERNETES: &str = "Kubernetes";

pub(super) async fn by_name(located: &Located, config: &Config, invocation: &Invocation) -> Section {
    let Located { regional, name, account, .. } = located;
    let title = format!("{name} ({} {})", account.as_deref().unwrap_or_default(), regional.region());
    let described = match describe_cluster(&regional.clone().until(step_deadline()), name).await {
        Ok(described) => described,
        Err(error) => {
            let remedy = match error.is_not_found() {
                true => Fix::new("Check the cluster's name, its region and the account."),
                false => remedy::aws::call(&error.failure, &principal(regional).await, &["eks:DescribeCluster"]),
            };
            return Section { title, steps: vec![Step::failed(permissions::STEP, error.failure.message, remedy)] };
        }
    };
    let target =
        Target { name, account: account.as_deref(), region: Some(regional.region()), tags: &described.cluster.tags };
    if located.wanted.is_none() && !config.fleet.covers(&target) {
        return Section { title, steps: vec![Step::skipped("every step", "the config's selectors leave it out")] };
    } else if let Some(why) = described.cluster.dormant() {
        return Section { title, steps: vec![Step::skipped("every step", why)] };
    }

    let (policy, principal) = (config.policy(&target), principal(regional).await);
    let facts = on_eks(regional, name, &described, Some(principal.clone()), invocation);
    let subject = Subject { eks: Some(facts.clone()), context: None, invocation: invocation.clone() };
    let kubernetes = async {
        if !policy.kubernetes {
            return vec![Step::skipped(KUBERNETES, "the config switches it off")];
        }
        if described.cluster.connector {
            return vec![Step::skipped(KUBERNETES, "EKS knows no endpoint for it")];
        }
        let Some(endpoint) = &described.endpoint else {
            return vec![no_endpoint("DescribeCluster gave no endpoint or no CA")];
        };
        let connection = match endpoint.config() {
            Ok(connection) => connection,
            Err(failure) => return vec![no_endpoint(&failure.message)],
        };
        let (wants, direct) = (Wants::new(&policy, Provider::Eks, true), endpoint.reader(regional, Via::Direct));
        if described.cluster.is_open_to_all() {
            return path(&connection, &subject, direct, &wants).await;
        }
        let relayed = async { relay::test(endpoint.reader(regional, Via::Relay).await, &facts).await };
        let (steps, relayed) = join!(network::test(&connection, &subject), relayed);
        let reader = if steps.iter().all(|step| step.mark != Mark::Failed) {
            Some(direct.await)
        } else {
            relayed.clone().ok().map(Ok)
        };
        let mut steps = relay::beside(steps, &relayed);
        if let Some(reader) = reader {
            steps.extend(access::test(reader, &subject, &wants).await);
        }
        steps
    };
    let (permissions, kubernetes) = join!(permissions::test(regional, name, &principal, &policy), kubernetes);
    Section { title, steps: [permissions].into_iter().chain(kubernetes).collect() }
}

pub(super) async fn by_context(
    context: &Context,
    config: &Config,
    settings: &Settings,
    invocation: &Invocation,
) -> Section {
    let title = format!("context {}", context.name());
    let connection = match context.connection() {
        Ok(connection) => connection,
        Err(failure) => {
            let remedy = Fix::advice("Mend that entry in the kubeconfig, or fetch the context again from its cluster.");
            return Section { title, steps: vec![Step::failed("kubeconfig", failure.message, remedy)] };
        }
    };
    let mut policy = config.policy(&context.target(&Tags::new()));
    let user = (context.name().into(), Credential::of(&connection.auth_info));
    let mut subject = Subject { eks: None, context: Some(user), invocation: invocation.clone() };
    let mut steps = Vec::new();
    let identified = async { context.identify(settings, &config.fleet).await.transpose() };
    match step_deadline().limit("DescribeCluster", identified).await {
        Ok(Some(Identified { regional, name, described, .. })) => {
            steps.push(Step::ok("EKS", described.id.as_ref().map_or(name.clone(), ToString::to_string)));

            if let Some(id) = &described.id {
                policy = config.policy(&Target::new(id, &described.cluster.tags));
            }
            steps.push(permissions::test(&regional, &name, &principal(&regional).await, &policy).await);
            // A plugin may sign as another identity than the one that read EKS.
            subject.eks = Some(on_eks(&regional, &name, &described, None, invocation));
        }
        Ok(None) => {}
        Err(why) => {
            let remedy = Fix::new("For the EKS rules too, pass a --profile that can describe the cluster.");
            // As in a scan, a call that fails is a fault, and having no credentials is not.
            let step = if matches!(why, Unidentified::Failed(_)) { Step::failed } else { Step::note };
            steps.push(step("EKS", format!("it is an EKS cluster, but {why}"), remedy));
        }
    }
    // A scan then asks the API server for its version at most.
    if !policy.kubernetes && subject.eks.is_some() {
        steps.push(Step::skipped(KUBERNETES, "the config switches it off"));
        return Section { title, steps };
    }
    let reader = async { Ok(context.reader().await?.until(step_deadline())) };
    steps.extend(path(connection, &subject, reader, &Wants::new(&policy, context.provider(), true)).await);
    Section { title, steps }
}

/// DNS, TCP, TLS, authentication and RBAC, up to the first that fails. No credentials are made before they are needed.
async fn path(
    connection: &kube::Config,
    subject: &Subject,
    reader: impl Future<Output = Result<Reader, Failure>>,
    wants: &Wants,
) -> Vec<Step> {
    let mut steps = network::test(connection, subject).await;
    if steps.iter().all(|step| step.mark != Mark::Failed) {
        steps.extend(access::test(reader.await, subject, wants).await);
    }
    steps
}

fn no_endpoint(why: &str) -> Step {
    Step::failed(KUBERNETES, why, Fix::new("Look at the cluster's status and health issues in EKS."))
}

fn on_eks(
    regional: &Regional,
    name: &str,
    described: &Described,
    principal: Option<String>,
    invocation: &Invocation,
) -> EksAccess {
    let by_name = Shell { name: Some(name.to_owned()), region: Some(regional.region().to_owned()), ..Shell::default() };
    let invocation = Invocation { assumes_role: regional.session().role().is_some(), ..invocation.clone() };
    let shell = Shell { invocation, ..described.id.as_ref().map_or(by_name, Shell::of_id) };
    EksAccess { shell, cluster: described.cluster.clone(), principal }
}

async fn principal(regional: &Regional) -> String {
    let principal = step_deadline().limit("GetCallerIdentity", regional.session().principal()).await;
    principal.unwrap_or_else(|_| "your IAM identity".to_owned())
}
