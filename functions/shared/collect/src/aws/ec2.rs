//! Calls to EC2, whose answers are XML.

use eks_vigil_aws::{ATTEMPT_TIMEOUT, AwsError, Service, SignedCall};
use eks_vigil_core::snapshot::{Cause, Failure};
use roxmltree::{Document, Node};
use serde_json::Value;
use url::form_urlencoded;

use super::{Json, Regional};

/// Deeper than any answer that is read.
const MOST_LEVELS: usize = 8;

impl Regional {
    /// One call to EC2 in this account and region. The answer has the keys of its XML.
    pub(crate) async fn ec2(&self, action: &str, parameters: &[(&str, &str)]) -> Result<Json, AwsError> {
        let (aws, region) = (self.session().aws(), self.region());
        let all = [("Action", action), ("Version", "2016-11-15")].into_iter().chain(parameters.iter().copied());
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(all).finish();
        let call = SignedCall {
            service: Service::Ec2,
            region,
            action,
            method: "POST",
            url: &format!("{}/", aws.endpoint(Service::Ec2, region)),
            headers: &[("content-type", "application/x-www-form-urlencoded")],
            body: form.as_bytes(),
            timeout: ATTEMPT_TIMEOUT,
        };
        let answer = self.deadline().limit(action, self.session().send_signed(&call)).await?;
        let text = String::from_utf8_lossy(&answer.body);
        let document = Document::parse(&text)
            .map_err(|_| Failure::new(Cause::Other, format!("{action}: the answer is not XML")))?;
        Ok(Json(to_json(document.root_element(), 0)))
    }
}

/// An element whose name ends in `Set` is a list. Every leaf is text.
fn to_json(element: Node, level: usize) -> Value {
    let mut children = element.children().filter(|child| child.is_element() && level < MOST_LEVELS).peekable();
    if element.tag_name().name().ends_with("Set") {
        children.map(|item| to_json(item, level + 1)).collect()
    } else if children.peek().is_some() {
        children.map(|field| (field.tag_name().name(), to_json(field, level + 1))).collect()
    } else {
        element.text().map_or(Value::Null, Value::from)
    }
}
