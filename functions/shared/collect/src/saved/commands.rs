//! Builds the commands that save a source.

use eks_vigil_core::fix::Command;
use eks_vigil_core::snapshot::{Members, Source, SourceName, State};
use eks_vigil_core::{ClusterId, Shell, Snapshot, inventory::needs};

/// The cluster that the commands are for.
pub struct SaveCommands<'a> {
    pub name: &'a str,
    pub id: Option<&'a ClusterId>,
}

impl SaveCommands<'_> {
    pub(crate) fn regional(&self, operation: &'static str) -> Command {
        self.in_region(Command::new("aws eks").words(operation))
    }

    pub(crate) fn in_region(&self, command: Command) -> Command {
        command.optional("--region", self.id.map(ClusterId::region))
    }

    /// `operation` ends in the flag that takes the cluster's name.
    pub(crate) fn call(&self, operation: &'static str) -> Command {
        self.for_cluster(Command::new("aws eks").words(operation))
    }

    pub fn aws(&self, operation: &'static str, file: &str) -> Command {
        to_file(self.call(operation), file)
    }

    pub fn kubectl(&self) -> Command {
        self.id.map(Shell::of_id).unwrap_or_default().kubectl()
    }

    pub(crate) fn get(&self, what: &'static str, file: &str) -> Command {
        self.kubectl().words("get").words(what).flag("-o json >", format!("{file}.json"))
    }

    /// For a list that may be empty: `kubectl get -o json` would not say what that is a list of.
    pub(crate) fn raw(&self, path: &str, file: &str) -> Command {
        self.kubectl().flag("get --raw", path).flag(">", format!("{file}.json"))
    }

    /// For a list of every namespace's objects. They may all be in one, so the command line is saved to say so.
    pub(crate) fn everywhere(&self, path: &str, file: &str) -> Command {
        let line = Command::new("{ echo").arg(format!("$ kubectl get --raw {path}"));
        line.join("; ", self.kubectl().flag("get --raw", path)).joined("; }").flag(">", format!("{file}.txt"))
    }

    /// A listing and the description of each of its members, as far as they are missing.
    pub(crate) fn members<T>(&self, noun: &'static str, listing: &Source<Members<T>>) -> Vec<Command> {
        let call = |operation| self.for_cluster(Command::new("aws eks").arg(operation).words("--cluster-name"));
        let describe = call(format!("describe-{noun}")).arg(format!("--{noun}-name"));
        let describe = describe.words(r#""$name" --output json > ""#).joined(noun).joined(r#"-$name.json"; done"#);
        let for_each = Command::new("for name in");
        if listing.state != State::Ok {
            let list = call(format!("list-{noun}s"));
            let names = list.clone().flag("--query", format!("{noun}s")).words("--output text");
            return vec![to_file(list, &format!("{noun}s")), for_each.join(" $(", names).join("); do ", describe)];
        }
        let undescribed = listing.data.iter().filter(|(_, member)| member.state != State::Ok);
        let names: Vec<_> = undescribed.map(|(name, _)| name).collect();
        if names.is_empty() { Vec::new() } else { vec![for_each.args(names).join("; do ", describe)] }
    }

    fn for_cluster(&self, command: Command) -> Command {
        self.in_region(command.arg(self.name))
    }
}

pub(crate) fn to_file(aws: Command, file: &str) -> Command {
    aws.flag("--output json >", format!("{file}.json"))
}

pub(crate) fn unless_read<T>(source: &Source<T>, command: Command) -> Vec<Command> {
    if source.state == State::Ok { Vec::new() } else { vec![command] }
}

/// For a source that is asked for when the others show a sign of it, or when its file was damaged.
pub(crate) fn if_called_for(source: SourceName, snapshot: &Snapshot, command: Command) -> Vec<Command> {
    let is_wanted = match snapshot.state(source) {
        State::Ok => false,
        State::Off => needs::is_called_for(source, snapshot) == Some(true),
        State::Failed(_) => true,
    };
    if is_wanted { vec![command] } else { Vec::new() }
}

/// For a source that few clusters have, which is asked for only when its file was damaged.
pub(crate) fn if_failed<T>(source: &Source<T>, command: Command) -> Vec<Command> {
    if source.state.failure().is_some() { vec![command] } else { Vec::new() }
}
