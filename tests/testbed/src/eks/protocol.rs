//! Requests, errors and pages in the three wire formats that the services use.

use http::Response;
use http::request::Parts;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::Call;

const ASSUMED_KEY_PREFIX: &str = "ASIAROLE";

/// The access key that `AssumeRole` hands out for an account.
pub(super) fn assumed_key(account: &str) -> String {
    format!("{ASSUMED_KEY_PREFIX}{account}")
}

/// The parts of a Signature Version 4 credential, `KEY/DATE/REGION/SERVICE/aws4_request`.
#[derive(Default)]
pub(super) struct Credential<'a> {
    key: &'a str,
    pub(super) region: &'a str,
    pub(super) service: &'a str,
}

impl<'a> Credential<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.split('/');
        Some(Self { key: parts.next()?, region: parts.nth(1)?, service: parts.next()? })
    }

    pub(super) fn assumed_account(&self) -> Option<&'a str> {
        self.key.strip_prefix(ASSUMED_KEY_PREFIX)
    }
}

#[derive(Clone)]
pub(super) struct Refusal {
    status: u16,
    code: String,
    message: String,
}

impl Refusal {
    pub(super) fn new(status: u16, code: &str, message: &str) -> Self {
        Self { status, code: code.into(), message: message.into() }
    }

    pub(super) fn too_many_requests() -> Self {
        Self::new(429, "TooManyRequestsException", "Too Many Requests")
    }
}

pub(super) struct Request {
    pub(super) call: Call,
    pub(super) caller: String,
    /// The last segment of the path: the name of an add-on, a node group or an update.
    pub(super) resource: String,
    /// From the query, and from a form or the top level of a JSON body.
    parameters: Vec<(String, String)>,
    pub(super) body: Value,
}

impl Request {
    pub(super) fn parse(head: &Parts, body: &[u8], home_account: &str) -> Self {
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let credential = header("authorization").and_then(|text| Credential::parse(text.split_once("Credential=")?.1));
        let credential = credential.unwrap_or_default();
        let account = credential.assumed_account().unwrap_or(home_account);

        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let form = if json.is_null() { body } else { &[] };
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let mut parameters =
            Vec::from_iter([query, form].into_iter().flat_map(|text| form_urlencoded::parse(text).into_owned()));
        for (key, value) in json.as_object().into_iter().flatten() {
            parameters.push((key.clone(), value.as_str().map_or_else(|| value.to_string(), String::from)));
        }

        let path: Vec<_> = head.uri.path().split('/').skip(1).collect();
        let call = Call {
            service: credential.service.into(),
            action: String::new(),
            account: account.into(),
            region: credential.region.into(),
            cluster: path.get(1).filter(|_| path[0] == "clusters").map(|name| name.to_string()),
            method: head.method.to_string(),
            target: head.uri.to_string(),
            status: 0,
            bytes: 0,
        };
        let caller = match credential.assumed_account() {
            Some(_) => format!("arn:aws:sts::{account}:assumed-role/member/session"),
            None => format!("arn:aws:iam::{account}:user/tester"),
        };
        let mut request =
            Self { call, caller, resource: path.last().unwrap_or(&"").to_string(), parameters, body: json };

        let named = header("x-amz-target").and_then(|target| target.rsplit('.').next()).or(request.get("Action"));
        request.call.action = named.unwrap_or_else(|| rest_action(head.method.as_str(), &path)).into();
        if let Some(account) = request.get("RoleArn").and_then(|arn| arn.split(':').nth(4)) {
            request.call.account = account.into();
        }
        request
    }

    /// The services differ in whether a name starts with a capital, so case is ignored.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).first().copied()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        let named = self.parameters.iter().filter(|(key, _)| key.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str()).collect()
    }

    pub(super) fn page_start(&self) -> usize {
        self.get("nextToken").and_then(|token| token.parse().ok()).unwrap_or(0)
    }

    /// The page of `items` that was asked for, under `key`. `limit` is the service's, and `cap` the test's.
    pub(super) fn page(
        &self,
        key: &str,
        items: Vec<Value>,
        limit: usize,
        cap: Option<usize>,
    ) -> Result<Value, Refusal> {
        let asked = self.get("maxResults").map_or(Some(limit), |text| text.parse().ok());
        let asked = asked.filter(|size| (1..=limit).contains(size));
        let size = asked.ok_or_else(|| Refusal::new(400, "InvalidParameterException", "maxResults is out of range"))?;
        let (start, total) = (self.page_start(), items.len());
        let end = start + size.min(cap.unwrap_or(limit));
        let mut page = json!({ key: Vec::from_iter(items.into_iter().take(end).skip(start)) });
        if end < total {
            page[if self.call.service == "eks" { "nextToken" } else { "NextToken" }] = json!(end.to_string());
        }
        Ok(page)
    }

    pub(super) fn denied(&self) -> Refusal {
        let Call { service, action, .. } = &self.call;
        let resource = self.get("RoleArn").unwrap_or("*");
        let message =
            format!("User: {} is not authorized to perform: {service}:{action} on resource: {resource}", self.caller);
        let code = match service.as_str() {
            "ec2" => "UnauthorizedOperation",
            _ if self.speaks_xml() => "AccessDenied",
            _ => "AccessDeniedException",
        };
        Refusal::new(403, code, &message)
    }

    pub(super) fn encode(&self, outcome: Result<String, Refusal>) -> Response<String> {
        let head =
            Response::builder().header("content-type", if self.speaks_xml() { "text/xml" } else { "application/json" });
        let response = match outcome {
            Ok(body) => head.body(body),
            Err(Refusal { status, code, message }) if self.speaks_xml() => {
                let message = message.replace('&', "&amp;").replace('<', "&lt;");
                let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
                head.status(status).body(format!("<ErrorResponse>{error}</ErrorResponse>"))
            }
            Err(Refusal { status, code, message }) => {
                head.status(status).header("x-amzn-errortype", code).body(json!({ "message": message }).to_string())
            }
        };
        response.expect("a valid status and error code")
    }

    fn speaks_xml(&self) -> bool {
        matches!(self.call.service.as_str(), "sts" | "ec2" | "autoscaling")
    }
}

fn rest_action(method: &str, path: &[&str]) -> &'static str {
    match (method, path) {
        ("GET", ["cluster-versions"]) => "DescribeClusterVersions",
        ("GET", ["addons", "supported-versions"]) => "DescribeAddonVersions",
        ("GET", ["clusters"]) => "ListClusters",
        ("GET", ["clusters", _]) => "DescribeCluster",
        ("GET", ["clusters", _, "addons"]) => "ListAddons",
        ("GET", ["clusters", _, "addons", _]) => "DescribeAddon",
        ("GET", ["clusters", _, "node-groups"]) => "ListNodegroups",
        ("GET", ["clusters", _, "node-groups", _]) => "DescribeNodegroup",
        ("GET", ["clusters", _, "updates"]) => "ListUpdates",
        ("GET", ["clusters", _, "updates", _]) => "DescribeUpdate",
        ("GET", ["clusters", _, "insights", _]) => "DescribeInsight",
        ("GET", ["clusters", _, "access-entries", _]) => "DescribeAccessEntry",
        ("GET", ["clusters", _, "capabilities"]) => "ListCapabilities",
        ("GET", ["clusters", _, "certificate-authorities"]) => "ListCertificateAuthorities",
        ("GET", ["clusters", _, "certificate-authorities", _]) => "DescribeCertificateAuthority",
        ("GET", ["clusters", _, "pod-identity-associations"]) => "ListPodIdentityAssociations",
        ("GET", ["clusters", _, "fargate-profiles"]) => "ListFargateProfiles",
        ("POST", ["clusters", _, "insights"]) => "ListInsights",
        ("POST", ["clusters", _, "updates"]) => "UpdateClusterVersion",
        ("POST", ["clusters", _, "update-config"]) => "UpdateClusterConfig",
        ("POST", ["clusters", _, "node-groups", _, "update-version"]) => "UpdateNodegroupVersion",
        ("POST", ["clusters", _, "addons"]) => "CreateAddon",
        ("POST", ["clusters", _, "addons", _, "update"]) => "UpdateAddon",
        ("POST", ["clusters", _, "access-entries"]) => "CreateAccessEntry",
        ("POST", ["clusters", _, "insights-refresh"]) => "StartInsightsRefresh",
        ("POST", ["2015-03-31", "functions", _, "invocations"]) => "InvokeFunction",
        ("POST", ["listRegions"]) => "ListRegions",
        _ => "Unknown",
    }
}
