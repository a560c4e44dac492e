//! What all Kubernetes objects share, for live reads and saved files alike.
//!
//! A source's types name only the fields that a rule needs, so serde skips the rest without building it: a node's image list
//! alone is most of its size.

use serde::{Deserialize, Deserializer};

/// Declares the parts of an object that a source needs. Any field may be missing or null.
macro_rules! objects {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident { $($(#[$attribute:meta])* $field_vis:vis $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Default, serde::Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $vis struct $name {
            $($(#[$attribute])* #[serde(deserialize_with = "crate::kubernetes::objects::or_default")] $field_vis $field: $type,)*
        }
    )*};
}
pub(crate) use objects;

/// One page of a list.
#[derive(Debug, Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
pub(crate) struct ObjectList<T> {
    #[serde(default, deserialize_with = "or_default")]
    pub(crate) metadata: ListMetadata,
    items: Option<Vec<T>>,
    kind: Option<String>,
}

impl<T> ObjectList<T> {
    /// The API server writes an empty list of metadata as null, and no other list.
    pub(crate) fn take_items(&mut self) -> Option<Vec<T>> {
        self.items.take().or_else(|| (self.kind.as_deref() == Some("PartialObjectMetadataList")).then(Vec::new))
    }
}

objects! {
    pub(crate) struct ListMetadata {
        #[serde(rename = "continue")]
        pub(crate) token: Option<String>,
        pub(crate) remaining_item_count: usize,
    }

    pub struct Metadata {
        pub name: String,
        pub namespace: String,
        pub(crate) annotations: Annotations,
        pub(crate) labels: KnownLabels,
        pub(crate) owner_references: Vec<OwnerReference>,
        pub(crate) creation_timestamp: Scalar,
    }
    pub(crate) struct OwnerReference {
        pub(crate) api_version: Scalar,
        pub(crate) kind: Scalar,
        pub(crate) name: Scalar,
        pub(crate) controller: bool,
    }
    pub(crate) struct KnownLabels {
        #[serde(rename = "app.kubernetes.io/name")]
        pub(crate) name: Option<Scalar>,
        #[serde(rename = "app.kubernetes.io/instance")]
        pub(crate) instance: Option<Scalar>,
        #[serde(rename = "app.kubernetes.io/part-of")]
        pub(crate) part_of: Option<Scalar>,
        #[serde(rename = "argocd.argoproj.io/instance")]
        application: Option<Scalar>,
        #[serde(rename = "kustomize.toolkit.fluxcd.io/name")]
        kustomization: Option<Scalar>,
        #[serde(rename = "helm.toolkit.fluxcd.io/name")]
        flux_release: Option<Scalar>,
        #[serde(rename = "k8s-app")]
        pub(crate) app: Option<Scalar>,
        #[serde(rename = "kubernetes.io/service-name")]
        pub(crate) service: Option<Scalar>,
    }
    #[derive(PartialEq)]
    pub(crate) struct Condition {
        pub(crate) r#type: Scalar,
        pub(crate) status: Scalar,
        pub(crate) reason: Scalar,
        pub(crate) message: Scalar,
        pub(crate) last_transition_time: Scalar,
    }
    /// Of a Table.
    pub(crate) struct Column {
        name: String,
    }

    /// Only these are read: `last-applied-configuration` repeats the whole object, secrets included.
    pub(crate) struct Annotations {
        #[serde(rename = "meta.helm.sh/release-name")]
        pub(crate) helm_release: Option<String>,
        /// The Application's name, a colon and the object's own.
        #[serde(rename = "argocd.argoproj.io/tracking-id")]
        tracking_id: Option<String>,
        #[serde(rename = "eks.amazonaws.com/role-arn")]
        pub(crate) role_arn: Option<String>,
        #[serde(rename = "kubernetes.io/config.mirror")]
        pub(crate) mirror: Option<Scalar>,
        #[serde(rename = "kubernetes.io/config.source")]
        pub(crate) source: Option<String>,
        #[serde(rename = "karpenter.sh/do-not-disrupt")]
        pub(crate) do_not_disrupt: Option<Scalar>,
    }
}

pub(crate) const METADATA: &str = "application/json;as=PartialObjectMetadataList;v=v1;g=meta.k8s.io,application/json";
/// A proxy in front of the API server may know no Tables.
pub(crate) const TABLE_OR_LIST: &str = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";

/// Kubernetes promises neither the order nor the set of columns.
pub(crate) fn position(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name.eq_ignore_ascii_case(name))
}

/// Whether a name is safe to put into a path or a selector.
pub(crate) fn is_label(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

impl Metadata {
    pub(crate) fn synced_by(&self) -> Option<String> {
        let Self { labels, annotations, .. } = self;
        let named = |kind: &str, label: &Option<Scalar>| Some(format!("{kind} {}", label.as_ref()?.0));
        let tracked = annotations.tracking_id.as_ref().and_then(|id| Some(Scalar(id.split_once(':')?.0.to_owned())));
        named("Argo CD Application", &tracked.or_else(|| labels.application.clone()))
            .or_else(|| named("Flux HelmRelease", &labels.flux_release))
            .or_else(|| named("Flux Kustomization", &labels.kustomization))
    }

    pub(crate) fn deployer(&self) -> Option<String> {
        self.synced_by().or_else(|| Some(format!("Helm release {}", self.annotations.helm_release.as_ref()?)))
    }
}

impl Condition {
    pub(crate) fn is_true(&self) -> bool {
        self.status.0.eq_ignore_ascii_case("true")
    }

    pub(crate) fn is_false(&self) -> bool {
        self.status.0.eq_ignore_ascii_case("false")
    }
}

impl Scalar {
    pub(crate) fn time(&self) -> Option<jiff::Timestamp> {
        self.0.parse().ok()
    }
}

/// Text that YAML may have left unquoted, so that it arrives as a number, a boolean or null.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Null => Ok(Self::default()),
            value @ (Value::Bool(_) | Value::Number(_)) => Ok(Self(value.to_string())),
            Value::Array(_) | Value::Object(_) => Err(serde::de::Error::custom("expected text, not a list or a map")),
        }
    }
}

/// Reads null as the default: Go writes an empty list or map that way.
pub fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
