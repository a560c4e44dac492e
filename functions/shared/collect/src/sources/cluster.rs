//! The cluster's own description.

use eks_vigil_core::ClusterId;
use serde::de::{Error, IgnoredAny};

use super::prelude::*;
use crate::{certificates::validities, kubernetes::Endpoint};

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&DESCRIBE],
        // The collector describes the cluster itself, since the answer decides whether the rest is read.
        read: |_| nothing(),
        lists: &[],
        descriptions: &[SavedDescription {
            key: "cluster",
            marks: &["resourcesVpcConfig", "platformVersion", "connectorConfig", "accessConfig", "arn"],
            owner: Some(("arn", "name")),
            add,
        }],
    }),
    // Without it nothing can be judged, so the advice asks for it in a note of its own.
    then: None,
    save: |_, _| Vec::new(),
    join,
    count: |_| None,
};

#[derive(Clone, Debug)]
pub struct Described {
    pub id: Option<ClusterId>,
    pub cluster: Cluster,
    /// Missing until the cluster has been created.
    pub endpoint: Option<Endpoint>,
}

static DESCRIBE: Call = call!("DescribeCluster", "cluster", |api, args| api.describe_cluster().name(args.cluster));

pub async fn describe_cluster(regional: &Regional, name: &str) -> Result<Described, AwsError> {
    DESCRIBE
        .describe(regional, Args::of(name), |json| {
            let cluster = convert(json)?;
            // The older kind of local cluster knows itself by its id.
            let local_id = if cluster.self_hosted { json.text("id")? } else { None };
            let audience = local_id.unwrap_or_else(|| name.to_owned());
            let endpoint = json.text("endpoint")?.zip(json.text("certificateAuthority/data")?);
            let id: Option<ClusterId> = json.text("arn")?.and_then(|arn| arn.parse().ok());
            let endpoint = endpoint.map(|(url, authority)| Endpoint { url, authority, audience, cluster: id.clone() });
            Ok(Described { id, cluster, endpoint })
        })
        .await
}

fn convert(json: &Json) -> serde_json::Result<Cluster> {
    let network = |key| json.text(&format!("kubernetesNetworkConfig/{key}"));
    let cidrs = [network("serviceIpv4Cidr")?, network("serviceIpv6Cidr")?];
    let outpost = json.get::<Option<IgnoredAny>>("outpostConfig")?.is_some();
    let cluster = Cluster {
        created_at: json.time_if_readable("createdAt"),
        status: json.get("status")?,
        version: json.text("version")?.as_deref().map(parse_minor).transpose()?,
        platform_version: json.get("platformVersion")?,
        tags: json.tags()?,
        issues: json.get("health/issues")?,
        upgrade_policy: json.text("upgradePolicy/supportType")?,
        auto_mode: json.get("computeConfig/enabled")?,
        hybrid: json.get::<Vec<IgnoredAny>>("remoteNetworkConfig/remoteNodeNetworks").is_ok_and(|it| !it.is_empty()),
        connector: json.get::<Option<IgnoredAny>>("connectorConfig")?.is_some(),
        outpost,
        self_hosted: outpost && json.text("outpostConfig/etcdInstanceType")?.is_none(),
        authentication_mode: json.text("accessConfig/authenticationMode")?,
        endpoint_public: json.get("resourcesVpcConfig/endpointPublicAccess")?,
        endpoint_private: json.get("resourcesVpcConfig/endpointPrivateAccess")?,
        public_access_cidrs: json.get("resourcesVpcConfig/publicAccessCidrs")?,
        oidc_issuer: json.text("identity/oidc/issuer")?,
        vpc_id: json.text("resourcesVpcConfig/vpcId")?,
        subnet_ids: json.get("resourcesVpcConfig/subnetIds")?,
        certificates: validities(&json.get::<String>("certificateAuthority/data")?),
        service_cidrs: cidrs.iter().flatten().filter_map(|cidr| cidr.parse().ok()).collect(),
    };
    // It shows an empty answer. The CLI sorts the keys of its YAML, so it is also the first to go when a file is cut.
    if cluster.version.is_none() && cluster.dormant().is_none() && !cluster.status.is("FAILED") {
        return Err(Error::missing_field("version"));
    }
    Ok(cluster)
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    part.data.cluster.data = Some(convert(json)?);
    part.complete = true;
    Ok(())
}

/// `describe-cluster` outranks `kubectl version`, which alone leaves it a cluster outside EKS.
fn join(files: &Files, snapshot: &mut Snapshot) -> Result<(), Conflict> {
    let from = |provider| {
        let parts = files.parts().filter(move |(_, part)| part.data.provider == provider);
        parts.filter_map(|(file, part)| Some((file, part.data.cluster.data.as_ref()?)))
    };
    let all = from(Provider::Eks).chain(from(Provider::Kubernetes));
    agreed(all.map(|(file, cluster)| (file, cluster.version)), "the cluster's version")?;
    if let Some(described) = agreed(from(Provider::Eks), "the cluster")? {
        snapshot.cluster.data = Some(described.clone());
    } else if let Some((_, server)) = from(Provider::Kubernetes).next() {
        snapshot.provider = Provider::Kubernetes;
        snapshot.eks_hint = files.parts().any(|(_, part)| part.built_by_eks).then(EksHint::default);
        snapshot.cluster.data = Some(server.clone());
    }
    Ok(())
}
