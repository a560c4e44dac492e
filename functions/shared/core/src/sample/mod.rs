//! A made-up cluster for the demo and the tests. Its versions and support dates are made up too.

#[cfg(test)]
pub(crate) mod testing;

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::snapshot::Instance;
use crate::{Assessment, ClusterId, History, Minor, Policy, PoolId, evaluate, snapshot::*};

const PLATFORM_VERSION: &str = "eks.20";
const REGISTRY: &str = "602401143452.dkr.ecr.us-east-1.amazonaws.com";
const SUBNETS: [&str; 2] = ["subnet-0a", "subnet-0b"];
const VPC_CNI: &str = "v1.20.1-eksbuild.1";
const COREDNS: &str = "v1.12.1-eksbuild.2";

/// What EKS and Kubernetes would say about it.
#[derive(Clone, Debug)]
pub struct Sample {
    pub id: ClusterId,
    pub snapshot: Snapshot,
    /// What `assess` judges it by.
    pub policy: Policy,
    pub history: History,
    pub now: Timestamp,
}

fn kube_proxy_version(minor: Minor) -> String {
    format!("v{minor}.0-eksbuild.2")
}

fn workload_name(addon: &str) -> &str {
    if addon == "vpc-cni" { "aws-node" } else { addon }
}

fn minors() -> impl Iterator<Item = Minor> {
    std::iter::successors(Minor::leading("1.28"), |minor| Some(minor.next())).take(10)
}

fn support(minor: Minor, position: i64) -> MinorSupport {
    let day = |days: i64| Sample::TODAY.checked_add(SignedDuration::from_hours(24 * days)).ok();
    MinorSupport {
        minor,
        cluster_type: None,
        default_platform_version: Some(PLATFORM_VERSION.into()),
        standard_ends: day(120 * position - 420),
        extended_ends: day(120 * position - 55),
    }
}

pub(crate) fn offer(version: &str, default: bool) -> Offer {
    Offer { version: version.into(), platform_versions: vec!["*".into()], default }
}

fn offers(addon: &str, minor: Minor) -> Arc<Offers> {
    let versions = match addon {
        "vpc-cni" => vec![offer(VPC_CNI, true)],
        "coredns" => vec![offer(COREDNS, true)],
        _ => minors()
            .filter(|older| older.behind(minor).is_some_and(|gap| (0..=3).contains(&gap)))
            .map(|older| offer(&kube_proxy_version(older), older == minor))
            .collect(),
    };
    Arc::new(Offers { owner: Some("aws".to_owned()), versions })
}

impl Sample {
    /// The moment around which the support dates are laid out: 1.33 and later have over 90 days left.
    pub const TODAY: Timestamp = Timestamp::constant(1_788_253_200, 0);

    /// A healthy cluster, with the three core add-ons managed and one node group, `system`.
    pub fn new(id: ClusterId, version: Minor) -> Self {
        let cluster = Cluster {
            created_at: Self::TODAY.checked_sub(SignedDuration::from_hours(24 * 700)).ok(),
            status: "ACTIVE".into(),
            version: Some(version),
            platform_version: Some(PLATFORM_VERSION.into()),
            upgrade_policy: Some("EXTENDED".to_owned()),
            authentication_mode: Some("API".to_owned()),
            endpoint_public: Some(true),
            endpoint_private: Some(true),
            oidc_issuer: Some(format!("https://oidc.eks.{}.amazonaws.com/id/EXAMPLE", id.region())),
            subnet_ids: SUBNETS.map(str::to_owned).into(),
            certificates: vec![Validity { from: Timestamp::UNIX_EPOCH, until: Timestamp::constant(2_100_000_000, 0) }],
            ..Cluster::default()
        };
        let catalogue = |addon: &str| (addon.to_owned(), minors().map(|minor| (minor, offers(addon, minor))).collect());
        let mut snapshot = Snapshot { name: id.name().to_owned(), id: Some(id.clone()), ..Snapshot::default() };
        SourceName::ALL.iter().for_each(|source| snapshot.reset(*source, State::Ok));
        snapshot.cluster.data = Some(cluster);
        snapshot.version_catalogue.data = Arc::new(minors().zip(0..).map(|(minor, at)| support(minor, at)).collect());
        snapshot.addon_catalogue.data = crate::inventory::addons::CORE.map(catalogue).into();
        snapshot.updates.data.insert(UpdateTarget::Cluster, UpdateLog::default());
        let subnet =
            |id: &str| Subnet { id: id.to_owned(), zone: id.replace("subnet-0", "zone-"), free_addresses: 200 };
        snapshot.subnets.data = SUBNETS.map(subnet).into();
        snapshot.workloads.data.daemon_sets = Reach::Everywhere;
        snapshot.workloads.data.deployments = Reach::Everywhere;
        let mut sample =
            Self { id, snapshot, policy: Policy::default(), history: History::default(), now: Self::TODAY };
        sample.install("vpc-cni", VPC_CNI).install("coredns", COREDNS).kube_proxy(version);
        sample.pool(&PoolId::Nodegroup("system".to_owned()), 3, version);
        sample
    }

    pub fn assess(&self) -> Assessment {
        evaluate(&self.snapshot, &self.policy, &self.history, self.now)
    }

    pub fn cluster(&mut self) -> &mut Cluster {
        self.snapshot.cluster.data.get_or_insert_default()
    }

    pub fn tag(&mut self, key: &str, value: &str) -> &mut Self {
        self.cluster().tags.insert(key.to_owned(), value.to_owned());
        self
    }

    /// Replaces the pool's nodes.
    pub fn pool(&mut self, pool: &PoolId, nodes: u32, version: Minor) -> &mut Self {
        self.remove_pool(pool);
        if let PoolId::Nodegroup(name) = pool {
            self.put_group(name, version);
        }
        if matches!(pool, PoolId::Karpenter(_)) {
            self.run_karpenter();
        }
        self.put_nodes(pool, nodes, &format!("v{version}.1-eks-0000000")).schedule_daemons()
    }

    pub fn remove_pool(&mut self, pool: &PoolId) -> &mut Self {
        self.snapshot.nodes.data.retain(|node| node.pool.as_ref() != Some(pool));
        if let PoolId::Nodegroup(name) = pool {
            self.snapshot.nodegroups.data.remove(name);
        }
        self.schedule_daemons()
    }

    /// Installs kube-proxy as a managed add-on, in its build for this minor.
    pub fn kube_proxy(&mut self, minor: Minor) -> &mut Self {
        self.install("kube-proxy", &kube_proxy_version(minor))
    }

    /// EKS forgets the add-on, and its workload runs on.
    pub fn unmanage(&mut self, addon: &str) -> &mut Self {
        self.snapshot.addons.data.remove(addon);
        self
    }

    pub fn coredns_ready(&mut self, ready: u32) -> &mut Self {
        let coredns = self.snapshot.workloads.data.items.iter_mut().filter(|workload| workload.name == "coredns");
        coredns.for_each(|workload| workload.pods = Some(Pods { wanted: 2, ready, updated: 2 }));
        self
    }

    /// A Deployment that wants this many pods. Like a collector, it keeps only one that is down.
    pub fn application(&mut self, namespace: &str, name: &str, wanted: u32, ready: u32) -> &mut Self {
        let workload = Workload {
            kind: WorkloadKind::Deployment,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            pods: Some(Pods { wanted, ready, updated: wanted }),
            ..Workload::default()
        };
        self.snapshot.deployments.data.retain(|other| other.object() != workload.object());
        self.snapshot.deployments.data.extend(workload.is_down().then_some(workload));
        self
    }

    /// A PodDisruptionBudget with `minAvailable: 1` over this many ready pods.
    pub fn budget(&mut self, namespace: &str, name: &str, pods: u32) -> &mut Self {
        let app = Requirement { key: "app".to_owned(), operator: Operator::In, values: vec![name.to_owned()] };
        let budgets = &mut self.snapshot.budgets.data;
        budgets.retain(|budget| (&*budget.namespace, &*budget.name) != (namespace, name));
        budgets.push(Budget {
            deployer: None,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            selector: Some(vec![app]),
            limit: "minAvailable 1".to_owned(),
            frees_unready_pods: false,
            owner: None,
            status: Some(BudgetStatus {
                expected: pods,
                healthy: pods,
                allowed: pods.saturating_sub(1),
                sync_failed: false,
            }),
        });
        self
    }

    /// Gives the pool one instance, with this AMI.
    pub fn instance(&mut self, pool: &PoolId, image: &str) -> &mut Self {
        let (id, cluster) = (format!("i-{pool}"), self.snapshot.name.clone());
        self.snapshot.instances.data.retain(|instance| instance.id != id);
        let image_created_at = Some(self.now);
        self.snapshot.instances.data.push(Instance {
            id,
            cluster,
            pool: pool.clone(),
            image: image.to_owned(),
            image_created_at,
        });
        self
    }

    pub fn start_update(&mut self, target: UpdateTarget, version: Option<Minor>, now: Timestamp) -> &mut Self {
        if target == UpdateTarget::Cluster {
            self.cluster().status = "UPDATING".into();
        }
        self.snapshot.updates.data.entry(target).or_default().running.push(Update {
            id: format!("update-{}", now.as_second()),
            kind: "VersionUpdate".to_owned(),
            status: "InProgress".to_owned(),
            created_at: now,
            version,
            errors: Vec::new(),
        });
        self
    }

    /// Ends every running update with this status. A successful one of the cluster moves its control plane.
    pub fn end_updates(&mut self, status: &str) -> &mut Self {
        let mut version = self.cluster().version;
        for (target, log) in &mut self.snapshot.updates.data {
            for update in std::mem::take(&mut log.running) {
                if *target == UpdateTarget::Cluster && status == "Successful" {
                    version = update.version.or(version);
                }
                log.record(Update { status: status.to_owned(), ..update });
            }
        }
        self.cluster().version = version;
        self.cluster().status = "ACTIVE".into();
        self
    }

    /// EKS reports the add-on at this version, whatever runs.
    pub(crate) fn manage(&mut self, addon: &str, version: &str) -> &mut Self {
        let managed = ManagedAddon {
            version: Some(version.into()),
            status: "ACTIVE".into(),
            role: Some(String::new()),
            ..ManagedAddon::default()
        };
        self.snapshot.addons.data.insert(addon.to_owned(), Source::ok(Some(managed)));
        self
    }

    pub(crate) fn add_workload(&mut self, kind: WorkloadKind, namespace: &str, name: &str, image: &str) -> &mut Self {
        self.snapshot.workloads.data.items.push(Workload {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            containers: vec![Container::new(name, image, [])],
            pods: Some(Pods { wanted: 2, ready: 2, updated: 2 }),
            ..Workload::default()
        });
        self
    }

    pub(crate) fn run_karpenter(&mut self) -> &mut Self {
        if self.snapshot.controllers.data.iter().all(|workload| workload.name != "karpenter") {
            let image = "registry.example/karpenter/controller:1.13.0";
            self.add_workload(WorkloadKind::Deployment, "karpenter", "karpenter", image);
            self.snapshot.controllers.data.extend(self.snapshot.workloads.data.items.pop());
        }
        self
    }

    fn install(&mut self, addon: &str, version: &str) -> &mut Self {
        let name = workload_name(addon);
        let kind = if addon == "coredns" { WorkloadKind::Deployment } else { WorkloadKind::DaemonSet };
        self.snapshot.workloads.data.items.retain(|workload| workload.name != name);
        self.add_workload(kind, "kube-system", name, &format!("{REGISTRY}/eks/{name}:{version}"));
        self.manage(addon, version).schedule_daemons()
    }

    fn put_group(&mut self, name: &str, version: Minor) -> &mut Self {
        let group = Nodegroup {
            version: Some(version),
            ami_type: Some("AL2023_x86_64_STANDARD".to_owned()),
            status: "ACTIVE".into(),
            desired_size: Some(0),
            subnet_ids: SUBNETS.map(str::to_owned).into(),
            ..Nodegroup::default()
        };
        self.snapshot.nodegroups.data.insert(name.to_owned(), Source::ok(Some(group)));
        self
    }

    fn put_nodes(&mut self, pool: &PoolId, count: u32, kubelet: &str) -> &mut Self {
        if let PoolId::Nodegroup(name) = pool
            && let Some(Source { data: Some(group), .. }) = self.snapshot.nodegroups.data.get_mut(name)
        {
            *group.desired_size.get_or_insert(0) += count;
        }
        for _ in 0..count {
            let number = self.snapshot.nodes.data.len() + 1;
            self.snapshot.nodes.data.push(Node {
                name: format!("node-{number}"),
                pool: Some(pool.clone()),
                kubelet_version: kubelet.to_owned(),
                os_image: format!("Amazon Linux 2023.9.{}", self.now.strftime("%Y%m%d")),
                ready: true,
                addresses: format!("10.0.0.{number}").parse().into_iter().collect(),
                ..Node::default()
            });
        }
        self
    }

    fn schedule_daemons(&mut self) -> &mut Self {
        let nodes = self.snapshot.nodes.data.len().try_into().unwrap_or(u32::MAX);
        let daemons = self.snapshot.workloads.data.items.iter_mut().filter(|it| it.kind == WorkloadKind::DaemonSet);
        daemons.for_each(|daemon| daemon.pods = Some(Pods { wanted: nodes, ready: nodes, updated: nodes }));
        self
    }
}
