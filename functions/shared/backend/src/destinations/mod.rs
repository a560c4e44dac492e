//! Sends what a destination has made of a message: to a topic, or by POST.

mod post;
mod secrets;
mod sns;

use eks_vigil_aws::{Aws, Http};
use eks_vigil_core::{Severity, alert::Message};
use eks_vigil_engine::config::Route;
use eks_vigil_engine::destinations::{Destination, Secrets, Transport, parse_url};
use eks_vigil_engine::ports::{DeliveryError, MessagePublisher, SystemClock};
use eks_vigil_engine::probe::{RouteProbe, RouteTarget};
use jiff::Timestamp;

use self::{secrets::SecretsManager, sns::Sns};

pub struct Destinations {
    http: Http,
    deployment: String,
    secrets: Secrets<SecretsManager>,
    sns: Sns,
}

impl Destinations {
    pub fn new(aws: &Aws, deployment: &str) -> Self {
        Self {
            http: Http::default(),
            deployment: deployment.to_owned(),
            secrets: Secrets::new(SecretsManager(aws.own_session())),
            sns: Sns::new(aws.sdk()),
        }
    }

    /// Finds out what can be known of these routes without sending to them.
    pub async fn probe(&self, routes: &[Route]) -> Vec<RouteProbe> {
        futures::future::join_all(routes.iter().map(|route| self.probe_route(route))).await
    }

    async fn probe_route(&self, route: &Route) -> RouteProbe {
        let name = route.filter.name.clone();
        let message = Message::test(&name, Severity::Info, Timestamp::now());
        let target = match route.destination.kind().transport(&message, &self.deployment) {
            Transport::Topic(topic, _) => RouteTarget::Topic(topic.arn().to_owned()),
            Transport::Posts(secret, posts) => {
                let usable = self.secrets.read_afresh(secret).await.and_then(|value| {
                    let mut urls = posts.iter().filter_map(|post| (post.fill)(&value));
                    urls.try_for_each(|(url, _)| {
                        parse_url(&url).map(drop).map_err(|why| format!("the secret is wrong: {why}"))
                    })
                });
                RouteTarget::Secret { arn: secret.arn.clone(), error: usable.err() }
            }
        };
        RouteProbe { name, target }
    }
}

impl MessagePublisher for Destinations {
    async fn publish(&self, destination: &Destination, message: &Message) -> Result<(), DeliveryError> {
        match destination.kind().transport(message, &self.deployment) {
            Transport::Topic(topic, rendered) => self.sns.publish(topic, rendered).await,
            Transport::Posts(secret, posts) => {
                self.secrets.with(secret, &SystemClock, |value| post::send_all(&self.http, &posts, value)).await
            }
        }
    }
}
