//! The cluster's CAs. Only a cluster that trusts two is asked.

use serde::de::Error;

use super::prelude::*;

pub(super) static SOURCE: Declaration = Declaration {
    reads: Reads::Aws(Aws {
        service: Service::Eks,
        calls: &[&LIST, &DESCRIBE],
        read: |cluster| read(cluster).map(|found| write(|snapshot| snapshot.authorities = found)).boxed(),
        lists: &[SavedList { key: "certificateAuthorities", mark: Some("signingStatus"), add }],
        descriptions: &[SavedDescription { key: "certificateAuthority", marks: &["signingStatus"], owner: None, add }],
    }),
    then: None,
    save: |snapshot, commands| {
        if_called_for(NAME, snapshot, commands.aws("list-certificate-authorities --cluster-name", "authorities"))
    },
    join: |files, snapshot| {
        // Only a description has the date of the activation.
        let all = merged(files.keyed(|part| &part.authorities.data, |it| &it.id), |_, kept, other| {
            kept.activates_at = kept.activates_at.or(other.activates_at);
            Ok(())
        })?;
        snapshot.authorities.data = all.into_values().collect();
        Ok(())
    },
    count: |_| None,
};

const NAME: SourceName = SourceName::Authorities;

static LIST: Call = call!(paged "ListCertificateAuthorities", "certificateAuthorities", |api, args| {
    api.list_certificate_authorities().cluster_name(args.cluster)
});
static DESCRIBE: Call = call!("DescribeCertificateAuthority", "certificateAuthority", |api, args| {
    api.describe_certificate_authority().cluster_name(args.cluster).certificate_authority_id(args.name)
});

async fn read(cluster: &EksCluster<'_>) -> Source<Vec<Authority>> {
    if cluster.described.clone().await.is_none_or(|described| described.cluster.certificates.len() < 2) {
        return Source::ok(Vec::new());
    }
    let mut found = cluster.list(NAME, &LIST, convert).await;
    found.data.sort_by(|a, b| a.id.cmp(&b.id));
    if let Some(successor) = found.data.iter_mut().max_by_key(|it| it.created_at).filter(|it| !it.is_activated) {
        let args = Args { name: &successor.id, ..Args::of(cluster.request.name) };
        match DESCRIBE.describe(cluster.regional, args, convert).await {
            Ok(described) => *successor = described,
            Err(error) => found.state = State::Failed(error.failure),
        }
    }
    found
}

fn convert(json: &Json) -> serde_json::Result<Authority> {
    Ok(Authority {
        id: json.name("id")?,
        created_at: json.time("createdAt")?.ok_or_else(|| Error::missing_field("createdAt"))?,
        is_activated: json.require::<String>("signingStatus")? == "IN_USE",
        activates_at: json.time("scheduledEvents/firstAutoActivation")?,
    })
}

fn add(json: &Json, part: &mut Part) -> serde_json::Result<()> {
    convert(json).map(|it| part.data.authorities.data.push(it))
}
