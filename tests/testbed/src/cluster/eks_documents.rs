//! A cluster as the EKS API describes it. Times are text, as the AWS CLI prints them.

use base64::prelude::{BASE64_STANDARD, Engine};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Addon, CREATED_AT, Cluster, Endpoint, Pool, Update};

const SUBNETS: [&str; 2] = ["subnet-0aaaaaaaaaaaaaaaa", "subnet-0bbbbbbbbbbbbbbbb"];

impl Cluster {
    pub fn describe(&self) -> Value {
        let mut cluster = json!({
            "name": self.name,
            "arn": self.arn(),
            "createdAt": self.created_at,
            "version": self.version,
            "platformVersion": self.platform_version,
            "status": self.status,
            "tags": self.tags,
            "roleArn": format!("arn:aws:iam::{}:role/eks-cluster", self.account),
            "identity": { "oidc": { "issuer": format!("https://oidc.eks.example/id/{}", self.name) } },
            "accessConfig": { "authenticationMode": "API" },
            "upgradePolicy": { "supportType": "EXTENDED" },
            "kubernetesNetworkConfig": { "serviceIpv4Cidr": "172.20.0.0/16", "ipFamily": "ipv4" },
            "resourcesVpcConfig": {
                "vpcId": self.vpc(),
                "subnetIds": SUBNETS,
                "endpointPublicAccess": true,
                "endpointPrivateAccess": true,
                "publicAccessCidrs": ["0.0.0.0/0"],
            },
            "health": { "issues": [] },
        });
        let ca = self.endpoint.as_ref().map_or(super::MADE_UP_CA, |endpoint| &endpoint.ca_pem);
        cluster["certificateAuthority"] =
            json!({ "data": BASE64_STANDARD.encode(ca.repeat(self.authorities.len().max(1))) });
        if let Some(Endpoint { url, .. }) = &self.endpoint {
            cluster["endpoint"] = json!(url);
        }
        json!({ "cluster": patched(cluster, &self.patch) })
    }

    pub(crate) fn vpc(&self) -> String {
        format!("vpc-{:.17}", hex::encode(Sha256::digest(self.network.as_ref().unwrap_or(&self.name))))
    }

    /// With the keys of EC2's XML.
    pub(crate) fn subnets(&self) -> Vec<Value> {
        let subnet = |((id, zone), free)| json!({ "subnetId": id, "availabilityZone": format!("{}{zone}", self.region), "availableIpAddressCount": free });
        SUBNETS.iter().zip(['a', 'b']).zip(self.free_addresses).map(subnet).collect()
    }

    /// As the AWS CLI prints them. EC2's XML has other names for two of the keys.
    pub fn instances(&self) -> Vec<Value> {
        let instances = self.pools.iter().flat_map(|pool| {
            pool.ami.iter().flat_map(move |ami| (0..pool.nodes).map(move |number| (pool, ami, number)))
        });
        let instance = |(pool, ami, number): (&Pool, &String, usize)| {
            let mut tags = pool.labels.clone();
            tags.insert(format!("kubernetes.io/cluster/{}", self.name), "owned".into());
            tags.extend(pool.managed.then(|| ("eks:nodegroup-name".into(), pool.name.clone())));
            json!({
                "instanceId": format!("i-{}-{}-{number}", self.name, pool.name),
                "state": { "name": "running" },
                "tags": Vec::from_iter(tags.iter().map(|(key, value)| json!({ "Key": key, "Value": value }))),
                "imageMetadata": { "name": ami, "creationDate": "2999-01-05T00:00:00.000Z" },
            })
        };
        instances.map(instance).collect()
    }

    pub(crate) fn managed_addons(&self) -> impl Iterator<Item = &Addon> {
        self.addons.iter().filter(|addon| addon.managed)
    }

    pub(crate) fn node_groups(&self) -> impl Iterator<Item = &Pool> {
        self.pools.iter().filter(|pool| pool.managed)
    }

    pub fn describe_addon(&self, addon: &Addon) -> Value {
        let document = json!({
            "addonName": addon.name,
            "clusterName": self.name,
            "addonArn": self.arn_of(&format!("addon/{}/{}/00000000", self.name, addon.name)),
            "addonVersion": addon.version,
            "status": addon.status,
            "health": { "issues": [] },
            "createdAt": CREATED_AT,
            "modifiedAt": CREATED_AT,
            "tags": {},
        });
        json!({ "addon": patched(document, &addon.patch) })
    }

    pub fn describe_node_group(&self, pool: &Pool) -> Value {
        let document = json!({
            "nodegroupName": pool.name,
            "clusterName": self.name,
            "nodegroupArn": self.arn_of(&format!("nodegroup/{}/{}/00000000", self.name, pool.name)),
            "version": pool.version,
            "releaseVersion": format!("{}.4-{}", pool.version, super::IMAGE_DATE),
            "subnets": SUBNETS,
            "amiType": "AL2023_x86_64_STANDARD",
            "capacityType": "ON_DEMAND",
            "instanceTypes": ["m7i.large"],
            "status": pool.status,
            "scalingConfig": { "minSize": 0, "maxSize": pool.nodes.max(1), "desiredSize": pool.nodes },
            "health": { "issues": [] },
            "createdAt": CREATED_AT,
            "modifiedAt": pool.modified_at,
            "tags": {},
        });
        json!({ "nodegroup": patched(document, &pool.patch) })
    }
}

impl Update {
    pub fn describe(&self) -> Value {
        let failure = json!({ "errorCode": "Unknown", "errorMessage": "The made-up update failed." });
        json!({ "update": {
            "id": self.id,
            "type": self.kind,
            "status": self.status,
            "params": [{ "type": if self.addon.is_some() { "AddonVersion" } else { "Version" }, "value": self.version }],
            "createdAt": self.created_at,
            "errors": Vec::from_iter((self.status == "Failed").then_some(failure)),
        } })
    }
}

/// A JSON merge patch (RFC 7386).
fn patched(document: Value, patch: &Value) -> Value {
    let (Value::Object(mut fields), Value::Object(changes)) = (document, patch) else { return patch.clone() };
    for (key, change) in changes {
        let old = fields.remove(key).unwrap_or_default();
        if !change.is_null() {
            fields.insert(key.clone(), patched(old, change));
        }
    }
    fields.into()
}
