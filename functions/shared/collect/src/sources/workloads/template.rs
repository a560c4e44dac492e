//! A pod template. Its arguments and environment can hold secrets, so they are only looked at here.

use std::{collections::BTreeSet, net::IpAddr};

use eks_vigil_core::snapshot::{Container, PodTrait};
use serde::de::IgnoredAny;

use crate::kubernetes::objects::{Scalar, objects};

const CREDENTIALS: [&str; 7] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_PROFILE",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
];

objects! {
    pub(super) struct Template {
        pub(super) spec: PodSpec,
    }
    pub(super) struct PodSpec {
        pub(super) containers: Vec<ContainerSpec>,
        pub(super) init_containers: Vec<ContainerSpec>,
        pub(super) service_account_name: Option<String>,
        volumes: Vec<Volume>,
        tolerations: Vec<Toleration>,
        host_network: bool,
        host_aliases: Vec<HostAlias>,
        dns_config: DnsConfig,
    }
    struct Volume {
        git_repo: Option<IgnoredAny>,
    }
    struct Toleration {
        key: Scalar,
        operator: Scalar,
        effect: Scalar,
    }
    struct HostAlias {
        ip: Scalar,
    }
    struct DnsConfig {
        nameservers: Vec<Scalar>,
    }
    pub(super) struct ContainerSpec {
        name: Scalar,
        pub(super) image: Scalar,
        command: Vec<Scalar>,
        args: Vec<Scalar>,
        env: Vec<Variable>,
        env_from: Vec<IgnoredAny>,
    }
    struct Variable {
        name: Scalar,
        value: Scalar,
        value_from: Option<ValueFrom>,
    }
    struct ValueFrom {
        secret_key_ref: Reference,
    }
    struct Reference {
        optional: bool,
    }
}

impl PodSpec {
    pub(super) fn has_git_repo(&self) -> bool {
        self.volumes.iter().any(|volume| volume.git_repo.is_some())
    }

    pub(super) fn traits(&self) -> BTreeSet<PodTrait> {
        let containers = || self.containers.iter();
        let has_flag =
            |flag| containers().flat_map(|it| it.command.iter().chain(&it.args)).any(|word| sets(&word.0, flag));
        let has_variable = |names: &[&str]| {
            containers().flat_map(|it| &it.env).any(|it| it.is_set() && names.contains(&it.name.0.as_str()))
        };
        let mut addresses = self.host_aliases.iter().map(|alias| &alias.ip).chain(&self.dns_config.nameservers);
        let facts = [
            (PodTrait::ToleratesEveryTaint, self.tolerations.iter().any(Toleration::admits_to_a_cordoned_node)),
            (PodTrait::HostNetwork, self.host_network),
            (PodTrait::LooseAddress, addresses.any(|address| is_loose(&address.0))),
            (PodTrait::Region, has_flag("--aws-region") || has_variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])),
            (PodTrait::Vpc, has_flag("--aws-vpc-id") || has_flag("--aws-vpc-tags")),
            (PodTrait::Credentials, has_variable(&CREDENTIALS)),
            (PodTrait::EnvFrom, containers().any(|container| !container.env_from.is_empty())),
        ];
        facts.into_iter().filter_map(|(fact, holds)| holds.then_some(fact)).collect()
    }
}

/// The value follows an equals sign, or is the next word.
fn sets(word: &str, flag: &str) -> bool {
    word.strip_prefix(flag).is_some_and(|rest| rest.is_empty() || (rest.starts_with('=') && rest.len() > 1))
}

/// The API server has taken it for an address, and Rust's parser is the strict one.
fn is_loose(address: &str) -> bool {
    !address.is_empty() && !address.parse().is_ok_and(|parsed: IpAddr| parsed == parsed.to_canonical())
}

impl Toleration {
    fn admits_to_a_cordoned_node(&self) -> bool {
        self.key.0.is_empty() && self.operator.0 == "Exists" && ["", "NoSchedule"].contains(&self.effect.0.as_str())
    }
}

impl Variable {
    /// Charts name an optional Secret that hardly anyone makes.
    fn is_set(&self) -> bool {
        self.value_from.as_ref().map_or(!self.value.0.is_empty(), |source| !source.secret_key_ref.optional)
    }
}

impl From<&ContainerSpec> for Container {
    fn from(spec: &ContainerSpec) -> Self {
        let env = spec.env.iter().map(|variable| {
            (variable.name.0.as_str(), variable.value_from.is_none().then_some(variable.value.0.as_str()))
        });
        Self::new(&spec.name.0, &spec.image.0, env)
    }
}
