//! The life of an alert: what is stored for a cluster, and the pure step from one check to the next.
//!
//! `step` has three parts. `track` brings the findings up to date, `announce` compares them with what each route was
//! told, and `schedule` says when to look again.

mod announce;
mod backlog;
mod blindness;
mod canary;
mod clock;
mod encoding;
mod evidence;
mod finding;
mod fit;
mod grouping;
mod message;
mod migrate;
mod order;
mod outbox;
mod rerouting;
mod route;
mod schedule;
mod state;
mod step;
mod track;
mod upgrade;

use jiff::{SignedDuration, Timestamp};

pub use self::encoding::EncodingError;
pub use self::grouping::{Bond, DueFor, Held};
pub use self::message::{Change, Content, Digest, Entry, LastUpgrade, LeftOut, Member, Message, Note, Notice, Stage};
pub use self::message::{Story, Upgrade};
pub use self::outbox::{Fate, Line, Pending};
pub use self::rerouting::Address;
pub use self::route::{MessageKind, RouteFilter};
pub use self::state::Versions;
pub use self::state::{Closed, ClusterState, Finding, FindingState, Incident, Kept, Known, SCHEMA, SetAside, Told};
pub use self::step::{Audience, Seen, Settings, step};

fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.checked_add(span).unwrap_or(Timestamp::MAX)
}

fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
