//! Whether a controller that is about to lose its node's role has one of its own, by Pod Identity or by IRSA.

use std::collections::BTreeSet;

use eks_vigil_core::inventory::metadata::in_need_of_a_role;
use futures::future::join_all;

use super::prelude::*;
use crate::kubernetes::selecting;

pub(super) static ASSOCIATIONS_SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST],
        read: |_| nothing(),
        lists: &[SavedList {
            key: "associations",
            mark: Some("serviceAccount"),
            add: |json, part| convert(json).map(|account| part.data.associations.data.push(account)),
        }],
        descriptions: &[],
    }),
    then: Some(|round| read_associations(round).boxed()),
    save: |snapshot, commands| {
        let list = commands.aws("list-pod-identity-associations --cluster-name", "associations");
        if_called_for(SourceName::Associations, snapshot, list)
    },
    join: |files, snapshot| {
        snapshot.associations.data =
            in_question(snapshot, files.parts().flat_map(|(_, part)| &part.data.associations.data));
        Ok(())
    },
    count: |_| None,
};

pub(super) static ACCOUNTS_SOURCE: Declaration = Declaration {
    reads: Reads::kubernetes(&[&ACCOUNTS], |_| nothing()),
    then: Some(|round| read_accounts(round).boxed()),
    save: |snapshot, commands| {
        if_called_for(SourceName::ServiceAccounts, snapshot, commands.raw(PATH, "serviceaccounts"))
    },
    join: |files, snapshot| {
        let saved = in_question(snapshot, files.parts().flat_map(|(_, part)| &part.data.service_accounts.data));
        if saved.len() == wanted(snapshot).len() && snapshot.deployments.state == State::Ok {
            snapshot.service_accounts.state = State::Ok;
        }
        snapshot.service_accounts.data = saved;
        Ok(())
    },
    count: |_| None,
};

const PATH: &str = "/api/v1/serviceaccounts";

static LIST: Call = call!(paged "ListPodIdentityAssociations", "associations", |api, args| {
    api.list_pod_identity_associations().cluster_name(args.cluster)
});

static ACCOUNTS: Resource = Resource {
    group: "",
    kind: "ServiceAccount",
    plural: "serviceaccounts",
    fetch: Fetch::ListFew(PATH),
    grant: Grant::Base,
    must_show: None,
    add: |saved, part| saved.parse().map(|it: AccountObject| part.data.service_accounts.data.push(it.into())),
};

/// Each namespace and name.
fn wanted(snapshot: &Snapshot) -> BTreeSet<(&str, &str)> {
    let workloads = in_need_of_a_role(snapshot).into_iter();
    workloads.map(|it| (it.namespace.as_str(), it.service_account.as_deref().unwrap_or("default"))).collect()
}

fn in_question<'a>(snapshot: &'a Snapshot, all: impl Iterator<Item = &'a ServiceAccount>) -> Vec<ServiceAccount> {
    let mut wanted = wanted(snapshot);
    all.filter(|account| wanted.take(&(account.namespace.as_str(), account.name.as_str())).is_some()).cloned().collect()
}

async fn read_associations(round: &LastRound<'_>) -> Write {
    let Some(regional) = round.regional else { return write(|_| ()) };
    let mut listed = Ok(Vec::new());
    if !wanted(round.snapshot).is_empty() {
        listed = LIST.list(regional, Args::of(&round.snapshot.name), convert).await;
    }
    let found = match listed {
        Ok(all) => Source::ok(in_question(round.snapshot, all.iter())),
        Err(error) if error.is_not_offered() => Source::ok(Vec::new()),
        Err(error) => Source::failed(error.failure),
    };
    write(|snapshot| snapshot.associations = found)
}

async fn read_accounts(round: &LastRound<'_>) -> Write {
    let Some(api) = round.kubernetes else { return write(|_| ()) };
    let path = |(namespace, name)| {
        selecting(PATH, "fieldSelector", &format!("metadata.namespace={namespace},metadata.name={name}"))
    };
    let paths: Vec<_> = wanted(round.snapshot).into_iter().map(path).collect();
    let mut found = Source::ok(Vec::new());
    for listed in join_all(paths.iter().map(|path| api.list(path, |it: AccountObject| Some(it.into())))).await {
        found.data.extend(listed.items);
        found.state = listed.error.map_or(found.state, |error| State::Failed(error.failure));
    }
    write(|snapshot| snapshot.service_accounts = found)
}

fn convert(json: &Json) -> serde_json::Result<ServiceAccount> {
    Ok(ServiceAccount { namespace: json.name("namespace")?, name: json.name("serviceAccount")?, has_role: true })
}

objects! {
    struct AccountObject {
        metadata: Metadata,
    }
}

impl From<AccountObject> for ServiceAccount {
    fn from(AccountObject { metadata }: AccountObject) -> Self {
        let has_role = metadata.annotations.role_arn.is_some_and(|role| !role.is_empty());
        Self { namespace: metadata.namespace, name: metadata.name, has_role }
    }
}
