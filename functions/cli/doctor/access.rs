//! Authentication and RBAC: who the API server takes the caller for, and whether that user may make a check's reads.

use std::collections::BTreeSet;

use eks_vigil_collect::Wants;
use eks_vigil_collect::kubernetes::{Groups, Listed, ReadError, Reader};
use eks_vigil_collect::sources::{self, AckGroups, Fetch};
use eks_vigil_core::access::Grant;
use eks_vigil_core::fix::Fix;
use eks_vigil_core::snapshot::{Cause, Failure};
use eks_vigil_core::text;
use futures::{StreamExt, stream};
use http::{Request, header::CONTENT_TYPE};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;

use super::remedy::access::{self as remedy, User};
use super::sheet::Step;
use super::step_deadline;
use super::subject::Subject;

const AUTHENTICATION: &str = "authentication";
const RBAC: &str = "RBAC";
const AT_ONCE: usize = 8;
const ANONYMOUS: &str = "system:anonymous";

/// One of a check's reads.
struct Read {
    /// A resource, or an ACK group.
    what: String,
    path: String,
    grant: Grant,
    /// The server need not serve it.
    may_be_absent: bool,
}

impl Read {
    fn is_ack(&self) -> bool {
        matches!(self.grant, Grant::Ack(_))
    }
}

pub(super) async fn test(reader: Result<Reader, Failure>, subject: &Subject, wants: &Wants) -> Vec<Step> {
    let reader = match reader {
        Ok(reader) => reader,
        Err(failure) => {
            return vec![Step::failed(AUTHENTICATION, &failure.message, remedy::no_client(subject, &failure))];
        }
    };
    let api = reader.until(step_deadline());
    let (user, groups) = futures::join!(who_am_i(&reader), Groups::read(&api));
    let authenticated = match (&user, &groups) {
        (Some(user), _) if user.name != ANONYMOUS => {
            Ok(format!("{}, in {}", user.name, text::some_of(&user.groups, 5)))
        }
        (Some(_), _) => Err(anonymous(subject)),
        (None, Ok(_)) => Ok("the credentials are accepted".to_owned()),
        (None, Err(ReadError { failure, .. })) => match failure.cause {
            Cause::Denied if failure.message.contains(ANONYMOUS) => Err(anonymous(subject)),
            Cause::Denied => Ok("the credentials are accepted".to_owned()),
            Cause::Unauthenticated => {
                Err(("the API server does not know this identity (401)".to_owned(), remedy::unknown(subject)))
            }
            _ => Err((failure.to_string(), remedy::no_answer(subject, failure))),
        },
    };
    match authenticated {
        Ok(who) => {
            let api = reader.until(step_deadline());
            let authorized = authorize(&api, groups, subject, user.as_ref(), wants).await;
            [Step::ok(AUTHENTICATION, who)].into_iter().chain(authorized).collect()
        }
        Err((detail, remedy)) => vec![Step::failed(AUTHENTICATION, detail, remedy)],
    }
}

fn anonymous(subject: &Subject) -> (String, Fix) {
    (format!("the API server took the request for {ANONYMOUS}"), remedy::unknown(subject))
}

/// What `kubectl auth whoami` sends. It is a POST, but nothing is stored. Servers before 1.28 do not have it, and a
/// relay does not pass it on.
async fn who_am_i(reader: &Reader) -> Option<User> {
    let client = reader.transports.client()?;
    let request = Request::post("/apis/authentication.k8s.io/v1/selfsubjectreviews");
    let request = request.header(CONTENT_TYPE, "application/json").body(b"{}".to_vec()).ok()?;
    let ask = async { Ok::<_, Failure>(client.request::<SelfSubjectReview>(request).await.ok()) };
    let user = step_deadline().limit("SelfSubjectReview", ask).await.ok()??.status?.user_info?;
    Some(User { name: user.username?, groups: user.groups.unwrap_or_default() })
}

/// Makes the reads themselves, one object each: an access review would miss a proxy or webhook that refuses them.
async fn authorize(
    api: &Reader,
    groups: Result<Groups, ReadError>,
    subject: &Subject,
    user: Option<&User>,
    wants: &Wants,
) -> Vec<Step> {
    let (reads, mut refused) = plan(api, groups, wants).await;
    let attempt = async |read: Read| {
        (api.has_any(&read.path).await.err().filter(|it| !(read.may_be_absent && it.is_not_found())), read)
    };
    let mut allowed = Vec::new();
    for (error, read) in stream::iter(reads).map(attempt).buffered(AT_ONCE).collect::<Vec<_>>().await {
        match error {
            Some(error) => refused.push((read, error.failure)),
            None => allowed.push(read.what),
        }
    }
    // The Lambdas read no ACK group that the config does not list.
    let (optional, needed): (Vec<_>, Vec<_>) =
        refused.into_iter().partition(|(read, _)| read.is_ack() && wants.ack == AckGroups::All);
    let explain = |refused: &[(Read, Failure)]| match refused.iter().find(|(_, it)| it.cause != Cause::Denied) {
        Some((_, failure)) => (failure.to_string(), remedy::no_answer(subject, failure)),
        None => {
            let what = text::some_of(refused.iter().map(|(read, _)| &read.what), 6);
            let (ack, others): (Vec<_>, Vec<_>) = refused.iter().map(|(read, _)| read).partition(|read| read.is_ack());
            let mut grants: BTreeSet<_> = others.iter().map(|read| read.grant.clone()).collect();
            grants.extend((!ack.is_empty()).then(|| Grant::Ack(ack.iter().map(|read| read.what.clone()).collect())));
            (format!("may not list {what} (403)"), remedy::forbidden(subject, user, &grants))
        }
    };

    if !needed.is_empty() {
        let (detail, remedy) = explain(&needed);
        return vec![Step::failed(RBAC, detail, remedy)];
    }
    if allowed.is_empty() && optional.is_empty() {
        return vec![Step::skipped(RBAC, "the config switches Kubernetes off, so only the version is read")];
    }
    let mut steps = vec![Step::ok(RBAC, format!("may list {}", text::some_of(allowed, usize::MAX)))];
    if !optional.is_empty() {
        let (detail, remedy) = explain(&optional);
        let remedy = remedy.say("Or set `ack_groups = []` in the config. Until then, `scan` reports a failed source.");
        steps.push(Step::note("ACK", detail, remedy));
    }
    steps
}

/// The reads that a check would make here, and the first that has already failed at discovery.
async fn plan(api: &Reader, groups: Result<Groups, ReadError>, wants: &Wants) -> (Vec<Read>, Vec<(Read, Failure)>) {
    let (mut reads, mut errors) = (Vec::new(), Vec::new());
    for (source, resource) in sources::resources().filter(|(source, _)| wants.reads(*source)) {
        let may_be_absent = matches!(resource.fetch, Fetch::ListBeside(..) | Fetch::ListFew(_));
        let read = |what: String, path: &str| Read {
            what,
            path: path.to_owned(),
            grant: resource.grant.clone(),
            may_be_absent,
        };
        match (resource.fetch, &groups) {
            (Fetch::TryGet(_) | Fetch::Discovery, _) => {}
            (Fetch::ListShared(path), _) => reads.push(read(format!("{} elsewhere", resource.plural), path)),
            (Fetch::ListFew(path), _) => reads.push(read(resource.plural.to_owned(), path)),
            (Fetch::ListBeside(other, path), _) => {
                let other = reads.iter().find(|read: &&Read| read.what == other.plural);
                if let Some(other) = other
                    && api.has_any(&other.path).await.unwrap_or(false)
                {
                    reads.push(read(resource.plural.to_owned(), path));
                }
            }
            (Fetch::List(path), _) => {
                let place = if path.contains("/namespaces/kube-system/") { " in kube-system" } else { "" };
                reads.push(read(format!("{}{place}", resource.plural), path));
            }
            (Fetch::ListIfServed, Ok(groups)) => match groups.find(api, resource.group, resource.kind).await {
                Ok(kind) => reads.extend(kind.map(|kind| read(resource.plural.to_owned(), &kind.path))),
                Err(error) => errors.push(error),
            },
            (Fetch::ListAckGroups, Ok(groups)) => {
                let Listed { mut items, error } = groups.kinds(api, |group| wants.ack.contains(group)).await;
                // The shipped RBAC grants whole groups, so one kind stands for each.
                items.dedup_by(|a, b| a.group == b.group);
                reads.extend(items.into_iter().map(|kind| read(kind.group, &kind.path)));
                errors.extend(error);
            }
            (Fetch::ListIfServed | Fetch::ListAckGroups, Err(error)) => {
                errors.extend(wants.requires(source).then(|| error.clone()));
            }
        }
    }
    let mut seen = BTreeSet::new();
    reads.retain(|read| seen.insert(read.what.clone()));
    let discovery =
        Read { what: "the API groups".to_owned(), path: "/apis".to_owned(), grant: Grant::Base, may_be_absent: false };
    (reads, errors.into_iter().next().map(|error| (discovery, error.failure)).into_iter().collect())
}
