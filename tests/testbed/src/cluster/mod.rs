//! Made-up clusters. Change one through its fields, or through the methods that chain.

mod eks_documents;
mod kubernetes_documents;
mod saved;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use jiff::Timestamp;
pub use kubernetes_documents::{budget, daemon_set, deployment, stateful_set, webhook};
use serde_json::{Value, json};

use crate::{ACCOUNT, REGION, catalogue};

/// Far enough ahead that no test finds an image stale by accident.
const IMAGE_DATE: &str = "29990105";
const MADE_UP_CA: &str = include_str!("made-up-ca.pem");
const CREATED_AT: Timestamp = Timestamp::constant(1_735_732_800, 0);

#[derive(Clone, Debug)]
pub struct Cluster {
    pub name: String,
    pub account: String,
    pub region: String,
    pub version: String,
    pub platform_version: String,
    pub status: String,
    pub created_at: Timestamp,
    pub tags: BTreeMap<String, String>,
    /// The stand-in gives a cluster without one an endpoint that refuses connections.
    pub endpoint: Option<Endpoint>,
    /// Whether the cluster knows the caller's IAM identity. If not, its API server answers 401.
    pub access_entry: bool,
    /// The username of the access entry of its relay's role.
    pub relay_entry: Option<String>,
    pub addons: Vec<Addon>,
    pub pools: Vec<Pool>,
    pub updates: Vec<Update>,
    /// What `ListInsights` and `DescribeInsight` give.
    pub insights: Vec<Value>,
    /// The summaries that `ListCapabilities` gives.
    pub capabilities: Vec<Value>,
    /// The members of the answers about CAs, Pod Identity associations and versions of launch templates.
    pub authorities: Vec<Value>,
    pub associations: Vec<Value>,
    pub launch_templates: Vec<Value>,
    /// Clusters with the same word here share a VPC. By default each has its own.
    pub network: Option<String>,
    /// The free addresses in each of its two subnets.
    pub free_addresses: [u32; 2],
    /// Kubernetes objects besides the nodes and the add-ons' workloads.
    pub objects: Vec<Value>,
    /// Merged into the `DescribeCluster` document, for every field that has no name here. A null removes one.
    pub patch: Value,
}

impl Cluster {
    /// A healthy cluster: the three core add-ons, managed, and the node groups `system` and `web` with 10 nodes each.
    pub fn new(name: &str) -> Self {
        let version = catalogue::VERSION;
        Self {
            name: name.into(),
            account: ACCOUNT.into(),
            region: REGION.into(),
            version: version.into(),
            platform_version: catalogue::PLATFORM_VERSION.into(),
            status: "ACTIVE".into(),
            created_at: CREATED_AT,
            tags: BTreeMap::new(),
            endpoint: None,
            access_entry: true,
            relay_entry: None,
            addons: catalogue::CORE_ADDONS.map(Addon::new).into(),
            pools: vec![Pool::node_group("system"), Pool::node_group("web")],
            updates: Vec::new(),
            insights: Vec::new(),
            capabilities: Vec::new(),
            authorities: Vec::new(),
            associations: Vec::new(),
            launch_templates: Vec::new(),
            network: None,
            free_addresses: [200; 2],
            objects: Vec::new(),
            patch: json!({}),
        }
    }

    /// It has what calls for the sources that most clusters do not need: a successor to its CA, a launch template with
    /// `user_data`, and a controller that is about to lose its node's role.
    pub fn facing_new_nodes(mut self, user_data: &str) -> Self {
        let authority = |id, at, status| json!({ "id": id, "createdAt": at, "signingStatus": status });
        self.authorities = vec![authority("old", 1_500_000_000, "IN_USE"), authority("new", 1_790_000_000, "NOT_USED")];
        let data = json!({ "userData": base64::Engine::encode(&base64::prelude::BASE64_STANDARD, user_data) });
        self.launch_templates =
            vec![json!({ "launchTemplateId": "lt-1", "versionNumber": 3, "launchTemplateData": data })];
        self.pools[0].patch["launchTemplate"] = json!({ "id": "lt-1", "version": "3" });
        self.pools[0].patch["amiType"] = json!("AL2_x86_64");
        self.associations = vec![json!({ "namespace": "lb", "serviceAccount": "default" })];
        self.objects.push(deployment("lb", "lb", "registry.example/aws-load-balancer-controller:v2.14.0"));
        self.objects.push(json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": { "namespace": "lb", "name": "default" } }));
        self
    }

    pub fn located(self, account: &str, region: &str) -> Self {
        Self { account: account.into(), region: region.into(), ..self }
    }

    pub fn served_by(self, endpoint: Endpoint) -> Self {
        Self { endpoint: Some(endpoint), ..self }
    }

    /// Only its relay can reach it, though `DescribeCluster` gives the CA of `endpoint`.
    pub fn private(self, endpoint: Endpoint, unreachable: SocketAddr) -> Self {
        let patch = json!({ "resourcesVpcConfig": { "endpointPublicAccess": false } });
        let relay_entry = Some(format!("eks-vigil-relay:{}", crate::Relay::VERSION));
        Self { patch, relay_entry, ..self.served_by(Endpoint { url: format!("https://{unreachable}"), ..endpoint }) }
    }

    pub fn tagged(self, key: &str, value: &str) -> Self {
        self.with(|cluster| drop(cluster.tags.insert(key.into(), value.into())))
    }

    /// Moves the control plane, the pools and the add-ons to `version`. Setting the field moves only the first.
    pub fn all_at(mut self, version: &str) -> Self {
        self.version = version.into();
        self.pools.iter_mut().for_each(|pool| pool.version = version.into());
        self.addons.iter_mut().for_each(|addon| addon.version = catalogue::default_version(&addon.name, version));
        self
    }

    /// Karpenter's controller, in a release that fits the minors of these tests, and a NodePool for each of its pools.
    pub fn with_karpenter(mut self) -> Self {
        let pools = self.pools.iter().filter_map(|pool| pool.labels.get("karpenter.sh/nodepool"));
        self.objects.extend(pools.flat_map(|name| kubernetes_documents::node_pool_and_class(name)));
        self.objects.push(deployment("karpenter", "karpenter", "public.ecr.aws/karpenter/controller:1.13.0"));
        self
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn addon(&mut self, name: &str) -> &mut Addon {
        self.addons.iter_mut().find(|addon| addon.name == name).unwrap_or_else(|| panic!("no add-on {name}"))
    }

    pub fn pool(&mut self, name: &str) -> &mut Pool {
        self.pools.iter_mut().find(|pool| pool.name == name).unwrap_or_else(|| panic!("no pool {name}"))
    }

    pub fn arn(&self) -> String {
        self.arn_of(&format!("cluster/{}", self.name))
    }

    fn arn_of(&self, resource: &str) -> String {
        let partition = match self.region.as_str() {
            region if region.starts_with("cn-") => "aws-cn",
            region if region.starts_with("us-gov-") => "aws-us-gov",
            _ => "aws",
        };
        format!("arn:{partition}:eks:{}:{}:{resource}", self.region, self.account)
    }
}

/// Where a cluster's API server is, and the CA that `DescribeCluster` gives for it.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: String,
    pub ca_pem: String,
}

impl Endpoint {
    /// An endpoint with a well-formed CA that has signed nothing.
    pub fn untrusted(address: SocketAddr) -> Self {
        Self { url: format!("https://{address}"), ca_pem: MADE_UP_CA.into() }
    }
}

#[derive(Clone, Debug)]
pub struct Addon {
    pub name: String,
    /// What EKS reports, and the tag of the image.
    pub version: String,
    /// Whether `ListAddons` names it.
    pub managed: bool,
    /// Whether its workload exists.
    pub running: bool,
    pub status: String,
    pub pods: u32,
    pub ready_pods: u32,
    /// Merged into the `DescribeAddon` document.
    pub patch: Value,
}

impl Addon {
    /// Managed, healthy and at the default version.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            version: catalogue::default_version(name, catalogue::VERSION),
            managed: true,
            running: true,
            status: "ACTIVE".into(),
            pods: 2,
            ready_pods: 2,
            patch: json!({}),
        }
    }
}

/// Nodes that are alike, and the managed node group behind them if there is one.
#[derive(Clone, Debug)]
pub struct Pool {
    pub name: String,
    pub managed: bool,
    /// The minor of the kubelets and of the node group.
    pub version: String,
    pub nodes: usize,
    pub ready: bool,
    pub labels: BTreeMap<String, String>,
    pub os_image: String,
    /// The name of its instances' AMI. EC2 shows them only if this is set.
    pub ami: Option<String>,
    /// How many images each node lists in its status.
    pub images: usize,
    pub status: String,
    pub modified_at: Timestamp,
    /// Merged into the `DescribeNodegroup` document.
    pub patch: Value,
}

impl Pool {
    pub fn node_group(name: &str) -> Self {
        Self { managed: true, ..Self::labelled(name, &[("eks.amazonaws.com/nodegroup", name)]) }
    }

    pub fn karpenter(name: &str) -> Self {
        Self::labelled(name, &[("karpenter.sh/nodepool", name)])
    }

    /// Ten nodes that EKS does not know of.
    pub fn labelled(name: &str, labels: &[(&str, &str)]) -> Self {
        Self {
            name: name.into(),
            managed: false,
            version: catalogue::VERSION.into(),
            nodes: 10,
            ready: true,
            labels: labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
            os_image: format!("Amazon Linux 2023.9.{IMAGE_DATE}"),
            ami: None,
            images: 0,
            status: "ACTIVE".into(),
            modified_at: CREATED_AT,
            patch: json!({}),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Update {
    pub id: String,
    /// The API's `type`.
    pub kind: String,
    pub status: String,
    pub version: String,
    pub created_at: Timestamp,
    /// With neither this nor `addon`, the update is the control plane's.
    pub node_group: Option<String>,
    pub addon: Option<String>,
}

impl Update {
    /// An upgrade of the control plane that has just begun.
    pub fn to_version(id: &str, version: &str) -> Self {
        Self {
            id: id.into(),
            kind: "VersionUpdate".into(),
            status: "InProgress".into(),
            version: version.into(),
            created_at: Timestamp::now(),
            node_group: None,
            addon: None,
        }
    }
}
