//! Tells a context that points at an EKS cluster, and finds that cluster in the EKS API.

use eks_vigil_aws::{Aws, Settings};
use eks_vigil_core::snapshot::{EksHint, Failure};
use eks_vigil_core::{ClusterId, is_cluster_name, is_region};
use eks_vigil_engine::config::Fleet;
use futures::{StreamExt, stream};
use http::Uri;
use kube::config::ExecConfig;

use super::plugin;
use crate::{Described, aws::Regional, describe_cluster};

const AT_ONCE: usize = 8;

/// What a kubeconfig says about the EKS cluster behind a context.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct EksHints {
    pub(super) cluster: EksHint,
    profile: Option<String>,
}

/// Why the EKS API does not show the cluster behind a context.
#[derive(Debug, thiserror::Error)]
pub enum Unidentified {
    /// There are no AWS credentials, or they are for another account. Many who have a context have no others.
    #[error("{0}")]
    NoAccess(String),
    #[error(transparent)]
    Failed(#[from] Failure),
}

/// The cluster in the EKS API whose endpoint is the context's server.
pub struct Identified {
    pub aws: Aws,
    pub regional: Regional,
    pub name: String,
    pub described: Described,
}

impl EksHints {
    /// `None` unless something shows that it is EKS. `names` are those of the context and its cluster.
    pub(super) fn find(names: &[&str], server: &Uri, plugin: Option<&ExecConfig>) -> Option<Self> {
        let args: Vec<&str> = plugin.iter().flat_map(|it| it.args.iter().flatten()).map(String::as_str).collect();
        let variable = |name| plugin::environment(plugin?).find(|(key, _)| *key == name).map(|(_, value)| value);
        let arn = names.iter().find_map(|name| name.parse::<ClusterId>().ok());
        let eksctl = names.iter().find_map(|name| name.strip_suffix(".eksctl.io")?.rsplit_once('.'));
        let hosted_in = server.host().and_then(region_of_endpoint);
        // aws-iam-authenticator alone proves nothing: kOps clusters use it too.
        let gets_token = args.contains(&"eks") && args.contains(&"get-token");
        if !gets_token && arn.is_none() && eksctl.is_none() && hosted_in.is_none() {
            return None;
        }
        let name = option(&args, &["--cluster-name", "--cluster-id", "-i"]).filter(|name| is_cluster_name(name));
        let name = arn.as_ref().map(ClusterId::name).or(name).or(eksctl.map(|(name, _)| name));
        // The plugin's region is only that of STS, which need not be the cluster's.
        let regions = [
            hosted_in.as_deref(),
            arn.as_ref().map(ClusterId::region),
            eksctl.map(|(_, region)| region),
            option(&args, &["--region"]),
            variable("AWS_REGION"),
            variable("AWS_DEFAULT_REGION"),
        ];
        let cluster = EksHint {
            name: name.filter(|name| is_cluster_name(name)).map(str::to_owned),
            account: arn.as_ref().map(|id| id.account().to_owned()),
            region: regions.into_iter().flatten().find(|region| is_region(region)).map(str::to_owned),
        };
        Some(Self {
            cluster,
            profile: option(&args, &["--profile"]).or_else(|| variable("AWS_PROFILE")).map(str::to_owned),
        })
    }

    /// A name proves nothing, since every account has a `prod`: only the endpoint ties the two together.
    pub(super) async fn identify(
        &self,
        server: &Uri,
        given: &Settings,
        fleet: &Fleet,
    ) -> Result<Identified, Unidentified> {
        let settings = Settings {
            profile: given.profile.clone().or_else(|| self.profile.clone()),
            region: self.cluster.region.clone().or_else(|| given.region.clone()),
        };
        let aws = Aws::load(settings).await.map_err(|error| Unidentified::NoAccess(error.to_string()))?;
        aws.own_session().credentials().await.map_err(|failure| Unidentified::NoAccess(failure.message))?;
        let session = match &self.cluster.account {
            Some(account) if fleet.role_name.is_some() => aws.session(account, fleet).await?,
            _ => aws.own_session(),
        };
        let regional = Regional::new(&session, aws.region());
        let names = match &self.cluster.name {
            Some(name) => vec![name.clone()],
            None => regional.cluster_names().await.map_err(Failure::from)?,
        };

        let describe = |name: String| {
            let regional = regional.clone();
            async move { (describe_cluster(&regional, &name).await, name) }
        };
        let (mut answers, mut failure) = (stream::iter(names).map(describe).buffered(AT_ONCE), None);
        while let Some((answer, name)) = answers.next().await {
            match answer {
                Ok(described) if described.endpoint.as_ref().is_some_and(|it| is_same_server(&it.url, server)) => {
                    return Ok(Identified { aws, regional: regional.clone(), name, described });
                }
                Err(error) if !error.is_not_found() => failure = failure.or(Some(error.failure)),
                _ => {}
            }
        }
        let named = self.cluster.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
        let elsewhere = format!("the AWS credentials see no cluster{named} with this endpoint in {}", aws.region());
        Err(failure.map_or(Unidentified::NoAccess(elsewhere), Unidentified::Failed))
    }
}

/// The value of `--flag value` or `--flag=value`.
fn option<'a>(args: &[&'a str], flags: &[&str]) -> Option<&'a str> {
    args.iter().enumerate().find_map(|(at, arg)| match arg.split_once('=') {
        Some((flag, value)) => flags.contains(&flag).then_some(value),
        None => flags.contains(arg).then_some(*args.get(at + 1)?),
    })
}

/// From `ID.gr7.us-east-1.eks.amazonaws.com`, or the dual-stack `ID.gr7.eks-cluster.us-east-1.api.aws`.
fn region_of_endpoint(host: &str) -> Option<String> {
    let host = host.to_ascii_lowercase();
    let suffixes = [".amazonaws.com", ".amazonaws.com.cn", ".amazonaws.eu", ".api.aws", ".amazonwebservices.com.cn"];
    let labels: Vec<_> = suffixes.iter().find_map(|suffix| host.strip_suffix(suffix))?.split('.').collect();
    let is_eks = labels.iter().any(|label| matches!(*label, "eks" | "eks-cluster"));
    labels.into_iter().rfind(|label| is_eks && is_region(label)).map(str::to_owned)
}

fn is_same_server(endpoint: &str, server: &Uri) -> bool {
    let place = |uri: &Uri| Some((uri.host()?.to_ascii_lowercase(), uri.port_u16().unwrap_or(443)));
    endpoint.parse().is_ok_and(|endpoint| place(&endpoint).is_some_and(|it| Some(it) == place(server)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const ELSEWHERE: &str = "https://192.0.2.1:6443";

    /// The name, account, region and profile.
    fn hints(name: &str, server: &str, args: &str, env: &[(&str, &str)]) -> Option<String> {
        let env: Vec<_> = env.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        let plugin = json!({ "command": "plugin", "args": args.split(' ').collect::<Vec<_>>(), "env": env });
        let found = EksHints::find(&[name], &server.parse().unwrap(), Some(&serde_json::from_value(plugin).unwrap()))?;
        let EksHint { name, account, region } = found.cluster;
        Some([name, account, region, found.profile].map(|it| it.unwrap_or("-".into())).join(" "))
    }

    #[test]
    fn any_one_clue_shows_eks() {
        let get_token = "--region eu-west-1 eks get-token --cluster-name=prod";
        assert_eq!(hints("a", ELSEWHERE, get_token, &[("AWS_PROFILE", "ops")]).unwrap(), "prod - eu-west-1 ops");
        let arn = "arn:aws:eks:eu-west-2:111122223333:cluster/prod";
        assert_eq!(hints(arn, ELSEWHERE, "", &[]).unwrap(), "prod 111122223333 eu-west-2 -");
        assert_eq!(hints("prod.us-west-2.eksctl.io", ELSEWHERE, "", &[]).unwrap(), "prod - us-west-2 -");
        for (host, region) in [
            ("0A1B.gr7.us-east-2.eks.amazonaws.com", "us-east-2"),
            ("0a1b.yl4.cn-north-1.eks.amazonaws.com.cn", "cn-north-1"),
            ("0a1b.gr7.eks-cluster.eu-west-3.api.aws", "eu-west-3"),
        ] {
            let found = hints("a", &format!("https://{host}"), "token -i prod --region us-east-1", &[]);
            assert_eq!(found.unwrap(), format!("prod - {region} -"));
        }
    }

    #[test]
    fn other_clusters_on_aws_are_not_taken_for_eks() {
        assert_eq!(hints("kops", "https://api-0a1b.us-east-1.elb.amazonaws.com", "token -i kops", &[]), None);
        assert_eq!(hints("aks", "https://a.hcp.westeurope.azmk8s.io:443", "get-token --login azurecli", &[]), None);
        assert_eq!(hints("a", "https://a.us-east-1.eks.amazonaws.com.example.org", "", &[]), None);
    }

    #[test]
    fn endpoints_are_compared_by_host_and_port() {
        let server = "https://0a1b.example.org:443/".parse().unwrap();
        assert!(is_same_server("https://0A1B.example.org", &server));
        assert!(!is_same_server("https://0a1b.example.org:6443", &server));
        assert!(!is_same_server("https://0a1c.example.org", &server));
    }
}
