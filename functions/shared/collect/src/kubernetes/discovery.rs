//! Finds which custom kinds a cluster serves.
//!
//! Listing a kind to see whether it is there would not do: without a right to it, the answer is 403 either way.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use serde::Deserialize;

use super::objects::{Metadata, objects};
use super::{Listed, ReadError, Reader};

/// The ACK capability installs hundreds of kinds. This bounds the pages in memory and the load on the API server.
pub(crate) const AT_ONCE: usize = 8;

/// It names every kind, and says which APIs are stale. Servers before 1.30 give the plain form.
const AGGREGATED_OR_PLAIN: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// The body of `/apis`, in either form.
#[derive(Debug, Deserialize)]
pub struct Groups {
    #[serde(default)]
    kind: String,
    #[serde(alias = "items")]
    groups: Vec<ApiGroup>,
}

objects! {
    /// The plain form has `name`, and the aggregated one `metadata`.
    struct ApiGroup {
        name: Option<String>,
        metadata: Metadata,
        /// The preferred one first. A kind need not be in all of them.
        versions: Vec<Version>,
    }
    struct Version {
        version: String,
        freshness: String,
        resources: Vec<Resource>,
    }
    #[derive(Clone)]
    struct Resource {
        #[serde(alias = "resource")]
        name: String,
        kind: Option<String>,
        response_kind: ResponseKind,
        verbs: Vec<Verb>,
    }
    #[derive(Clone)]
    struct ResponseKind {
        kind: String,
    }
}

/// Not text, since a cluster with Crossplane has ten thousand.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    List,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

impl ApiGroup {
    fn name(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.metadata.name)
    }
}

/// A kind that can be listed.
#[derive(Clone, Debug)]
pub struct Kind {
    pub group: String,
    pub name: String,
    /// Its objects in all namespaces.
    pub path: String,
}

impl Groups {
    pub async fn read(api: &Reader) -> Result<Self, ReadError> {
        api.get_as("/apis", AGGREGATED_OR_PLAIN).await
    }

    /// The names of the APIServices that do not answer. `None` when the server does not say.
    pub(crate) fn stale(&self) -> Option<Vec<String>> {
        let versions = self.groups.iter().flat_map(|group| group.versions.iter().map(move |version| (group, version)));
        let stale = versions.filter(|(_, version)| version.freshness == "Stale");
        let names = stale.map(|(group, version)| format!("{}.{}", version.version, group.name()));
        (self.kind == "APIGroupDiscoveryList").then(|| names.collect())
    }

    /// Each kind of the wanted groups once, in order. With no such group it makes no request.
    pub async fn kinds(&self, api: &Reader, wanted: impl Fn(&str) -> bool) -> Listed<Kind> {
        let mut places = Vec::new();
        for group in self.groups.iter().filter(|group| wanted(group.name())) {
            for Version { version, freshness, resources } in &group.versions {
                let known = (freshness == "Current").then(|| Resources { resources: resources.clone() });
                places.push((group.name().to_owned(), format!("/apis/{}/{version}", group.name()), known));
            }
        }
        let read = |(group, path, known): (String, String, Option<Resources>)| async move {
            let resources = match known {
                Some(known) => Ok(known),
                None => api.get(&path).await,
            };
            (resources, group, path)
        };
        let mut answers = stream::iter(places).map(read).buffered(AT_ONCE);

        let (mut kinds, mut seen) = (Listed { items: Vec::new(), error: None }, BTreeSet::new());
        while let Some((answer, group, path)) = answers.next().await {
            match answer {
                Ok(Resources { resources }) => {
                    for Resource { name, kind, response_kind, verbs } in resources {
                        let kind = kind.unwrap_or(response_kind.kind);
                        if verbs.contains(&Verb::List) && seen.insert((group.clone(), kind.clone())) {
                            kinds.items.push(Kind { group: group.clone(), name: kind, path: format!("{path}/{name}") });
                        }
                    }
                }
                Err(error) if error.is_not_found() => {}
                Err(error) => kinds.error = kinds.error.or(Some(error)),
            }
        }
        kinds.items.sort_by(|a, b| a.path.cmp(&b.path));
        kinds
    }

    /// One custom kind, if it is installed.
    pub async fn find(&self, api: &Reader, group: &str, kind: &str) -> Result<Option<Kind>, ReadError> {
        let Listed { items, error } = self.kinds(api, |served| served == group).await;
        match (items.into_iter().find(|served| served.name == kind), error) {
            (None, Some(error)) => Err(error),
            (kind, _) => Ok(kind),
        }
    }
}
