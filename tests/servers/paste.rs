//! Types the fixes of every rule's cases, and of their plans, into interactive shells with the real AWS CLI and kubectl.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::{env, fs};

use eks_vigil_core::fix::{Fix, Form};
use eks_vigil_testbed::*;
use serde_json::json;
use tempfile::TempDir;

/// Where the rules' cases put their cluster.
const RIGHT_ACCOUNT: &str = "111122223333";
const ITS_REGION: &str = "eu-west-1";
/// They cannot be had, or must not run, here. Each only records that it was called.
const RECORDED: [&str; 5] = ["az", "eksctl", "helm", "sleep", "sudo"];
/// Unlike a script, these go on after an unset variable.
const BASH: &[&str] = &["bash", "--norc", "--noediting", "-i"];
const ZSH: &[&str] = &["zsh", "--no-rcs", "--no-zle", "--no-promptsp", "-i", "-s"];
/// By the start of their names.
const VARIABLES: [(&str, &str); 11] = [
    ("ACCOUNT_ID", RIGHT_ACCOUNT),
    ("AWS_REGION", ITS_REGION),
    ("CLUSTER_NAME", "prod"),
    ("CONFIG_FILE", "cluster.yaml"),
    ("NEW_GROUP", "system"),
    ("NODE_CONFIG", "node.yaml"),
    ("PRINCIPAL_ARN", "arn:aws:iam::111122223333:role/reader"),
    ("RESOURCE_GROUP", "made-up"),
    ("SUBSCRIPTION", "made-up"),
    ("TAG", "v1"),
    ("TEMPLATE_VERSION", "2"),
];

/// One fix of each shape, with the case that it came from. A test of the core keeps the file up to date.
pub(crate) fn every_fix() -> Vec<(String, Fix)> {
    let path = checkout().join("functions/shared/core/src/rules/fixtures/every_shape_of_fix.snap");
    let page = fs::read_to_string(path).unwrap();
    let fixes = page.split("\n## ").skip(1).map(|entry| entry.split_once('\n').unwrap());
    fixes.map(|(case, text)| (case.to_owned(), text.to_owned().into())).collect()
}

fn commands(fix: &Fix) -> Vec<&str> {
    fix.steps().iter().filter(|step| step.form == Form::Command).map(|step| step.text.as_str()).collect()
}

fn every_command() -> BTreeSet<String> {
    every_fix().iter().flat_map(|(_, fix)| commands(fix)).map(str::to_owned).collect()
}

/// Each variable that the reader must set, with a value that works.
fn variables_of(text: &str) -> BTreeMap<&str, &'static str> {
    let names = text.split("${").filter_map(|rest| rest.split_once('}')?.0.strip_suffix(":?"));
    let value = |name: &str| VARIABLES.iter().find(|(start, _)| name.starts_with(start)).map(|(_, value)| *value);
    names.filter_map(|name| Some((name, value(name)?))).collect()
}

/// The EKS actions that a command's text asks for, in order.
fn intended(command: &str) -> Vec<String> {
    let words: Vec<_> = command.split_whitespace().collect();
    let operations = words.windows(2).filter(|pair| pair[0] == "eks").map(|pair| pair[1]);
    let writes = operations.filter(|it| ["update-", "create-", "start-"].iter().any(|verb| it.starts_with(verb)));
    let capitalised = |word: &str| word.split_at(1).0.to_uppercase() + word.split_at(1).1;
    let action = |operation: &str| operation.split('-').map(capitalised).collect::<String>();
    let versions =
        command.split_once("for version in ").map(|(_, rest)| rest.split(';').next().unwrap().split(' ').count());
    writes.flat_map(|operation| vec![action(operation); versions.unwrap_or(1)]).collect()
}

struct Desk<'a> {
    eks: Eks,
    kube: &'a KubeApi,
    folder: TempDir,
    shell: &'static [&'static str],
}

struct Pasted {
    succeeded: bool,
    has_stopped: bool,
    output: String,
    writes: Vec<Write>,
    /// The calls of the programs that only record them.
    recorded: String,
}

fn prod(account: &str) -> Cluster {
    Cluster::new("prod").located(account, ITS_REGION).with(|cluster| {
        cluster.pools.iter_mut().for_each(|pool| pool.nodes = 1);
        cluster.pools.push(Pool { nodes: 1, ..Pool::labelled("eksctl", &[("alpha.eksctl.io/nodegroup-name", "system")]) });
        cluster.addon("coredns").patch = json!({ "serviceAccountRoleArn": "arn:aws:iam::111122223333:role/dns" });
        let map = |name| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "namespace": "kube-system", "name": name }, "data": { "Corefile": ".:53 {\n    ready\n}" } });
        let mut renamed = deployment("kube-system", "dns-coredns", "coredns:1");
        renamed["spec"]["template"]["spec"]["containers"][0]["name"] = json!("coredns");
        cluster.objects = vec![
            map("coredns"),
            map("kube-proxy-config"),
            deployment("kube-system", "metrics-server", "server:1"),
            renamed,
            daemon_set("kube-system", "eks-pod-identity-agent", "agent:1"),
        ];
    })
}

fn api_server() -> KubeApi {
    let kube = KubeApi::standalone();
    kube.load(&prod(RIGHT_ACCOUNT));
    kube.grant_all();
    kube
}

impl<'a> Desk<'a> {
    /// A shell that is signed in to this account, which has a cluster `prod` of its own.
    fn new(kube: &'a KubeApi, account: &str) -> Self {
        let desk = Self { eks: Eks::listen(0, account), kube, folder: TempDir::new().unwrap(), shell: BASH };
        desk.eks.put(prod(account));
        fs::create_dir(desk.path("bin")).unwrap();
        for name in RECORDED {
            desk.script(name, &format!("echo {name} \"$@\" >>recorded"));
        }
        // There is no editor, and no kubelet that could finish a rollout. The cluster is no more ready than it looks.
        let kubectl = tool("kubectl").display().to_string();
        desk.script("kubectl", &format!("case $* in *rollout\\ status*) set -- \"$@\" --watch=false ;; esac\nKUBE_EDITOR=true exec {kubectl} \"$@\""));
        desk.script(
            "eks-vigil",
            &format!("{} \"$@\" --help >/dev/null && [ -z \"$NOT_READY\" ]", env!("CARGO_BIN_EXE_eks-vigil")),
        );
        // The AWS CLI takes a second to start, and each command asks who is signed in: once for each wording is enough.
        let aws = tool("aws").display().to_string();
        desk.script(
            "aws",
            &format!(
                "[ \"$1\" = sts ] || exec {aws} \"$@\"\n[ -s \"$*\" ] || {aws} \"$@\" >\"$*\" || exit\ncat \"$*\""
            ),
        );
        symlink(checkout().join("infra"), desk.path("infra")).unwrap();
        fs::write(desk.path("credentials"), "[ops]\naws_access_key_id = testing\naws_secret_access_key = testing\n")
            .unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn script(&self, name: &str, body: &str) {
        let path = self.path("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn paste(&self, text: &str) -> Pasted {
        self.paste_with(text, variables_of(text))
    }

    fn paste_with(&self, text: &str, variables: BTreeMap<&str, &str>) -> Pasted {
        let contexts =
            [prod(RIGHT_ACCOUNT).arn(), "lab".into()].map(|name| self.kube.kubeconfig(&name, KubeApi::ADMIN_TOKEN));
        fs::write(self.path("recorded"), "").unwrap();
        fs::write(self.path("typed"), format!("{text}\nexit\n")).unwrap();
        // In a session of its own, the shell cannot take over the terminal of whoever runs the tests.
        let mut shell = self.eks.command("setsid");
        shell.arg("--wait").args(self.shell).stdin(fs::File::open(self.path("typed")).unwrap());
        shell.current_dir(self.path("")).env_remove("AWS_REGION").envs(variables).envs([("PS1", ""), ("PS2", "")]);
        shell.env("PATH", env::join_paths([self.path("bin"), "/usr/bin".into(), "/bin".into()]).unwrap());
        shell.env("HOME", self.path("")).env("AWS_SHARED_CREDENTIALS_FILE", self.path("credentials"));
        let output = shell.env("KUBECONFIG", env::join_paths(contexts).unwrap()).output().unwrap();
        Pasted {
            succeeded: output.status.success(),
            has_stopped: String::from_utf8_lossy(&output.stderr).contains("Stopped: wrong account"),
            output: format!("{text}\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat())),
            writes: self.eks.take_writes(),
            recorded: fs::read_to_string(self.path("recorded")).unwrap(),
        }
    }
}

impl Pasted {
    fn actions(&self) -> Vec<&str> {
        self.writes.iter().map(|write| write.action.as_str()).collect()
    }
}

fn fix_of(case: &str, holding: &str) -> String {
    let fixes = every_fix();
    let found = fixes.iter().find(|(name, fix)| name.ends_with(case) && fix.to_string().contains(holding));
    commands(&found.unwrap_or_else(|| panic!("no fix with {holding} in {case}")).1).join("\n")
}

#[test]
fn in_the_right_account_each_command_makes_the_calls_that_it_names() {
    let kube = api_server();
    let desk = Desk { shell: ZSH, ..Desk::new(&kube, RIGHT_ACCOUNT) };
    let mut made = BTreeSet::new();
    for command in every_command() {
        let pasted = desk.paste(&command);
        assert_eq!(pasted.actions(), intended(&command), "{}", pasted.output);
        for write in &pasted.writes {
            let needs_no_wait = ["CreateAccessEntry", "StartInsightsRefresh"].contains(&write.action.as_str());
            assert!(
                write.target.starts_with("/clusters/prod/") && (write.was_awaited || needs_no_wait),
                "{}",
                pasted.output
            );
            made.insert(write.action.clone());
        }
        // A case's own objects and ids are not on the servers, and that answer shows that the command was understood.
        let is_absent = [
            "(NotFound)",
            "doesn't have a resource type",
            "(ResourceNotFoundException)",
            "The stand-in does not serve",
        ];
        assert!(pasted.succeeded || is_absent.iter().any(|answer| pasted.output.contains(answer)), "{}", pasted.output);
    }
    assert_eq!(made.len(), 7, "{made:?}");
}

#[test]
fn in_another_account_nothing_is_changed() {
    let kube = api_server();
    let desk = Desk::new(&kube, ACCOUNT);
    for command in every_command().iter().filter(|it| !intended(it).is_empty() || it.contains("eksctl ")) {
        let pasted = desk.paste(command);
        let has_stopped = !pasted.succeeded && pasted.has_stopped;
        assert!(has_stopped && pasted.writes.is_empty() && pasted.recorded.is_empty(), "{}", pasted.output);
    }
}

#[test]
fn a_failed_update_stops_the_rest_of_its_fix_and_of_its_plan() {
    let kube = api_server();
    let desk = Desk::new(&kube, RIGHT_ACCOUNT);
    desk.eks.fail_updates();
    let (of_plans, of_findings): (Vec<_>, Vec<_>) =
        every_command().into_iter().partition(|it| it.contains("stopped=1"));
    for command in of_findings.iter().filter(|it| it.contains("describe-update") && !intended(it).is_empty()) {
        let pasted = desk.paste(command);
        assert!(!pasted.succeeded && pasted.writes.len() == 1, "{}", pasted.output);
    }
    let plan = desk.paste(&[fix_of("managed", "update-cluster-version"), of_plans.join("\n")].join("\n"));
    assert_eq!((plan.actions(), &*plan.recorded), (vec!["UpdateClusterVersion"], "sleep 10\n"), "{}", plan.output);
}

#[test]
fn without_its_variable_a_command_does_not_run_and_holds_back_the_rest_of_its_plan() {
    let kube = api_server();
    let upgrade = fix_of("managed", "update-cluster-version");
    for shell in [BASH, ZSH] {
        let desk = Desk { shell, ..Desk::new(&kube, RIGHT_ACCOUNT) };
        assert_eq!(desk.paste(&upgrade).actions(), ["UpdateClusterVersion"]);
        for command in every_command() {
            let text = if command.contains("stopped=1") { format!("{command}\n{upgrade}") } else { command };
            for unset in variables_of(&text).into_keys() {
                let mut others = variables_of(&text);
                others.remove(unset);
                let pasted = desk.paste_with(&text, others);
                let has_done_nothing = pasted.writes.is_empty() && pasted.recorded.is_empty();
                assert!(!pasted.succeeded && has_done_nothing, "{shell:?}, {unset}: {}", pasted.output);
            }
        }
    }
}

#[test]
fn what_an_add_on_has_reaches_eks_unchanged() {
    let kube = api_server();
    let desk = Desk::new(&kube, RIGHT_ACCOUNT);
    let sent = |case, holding, field: &str| {
        let writes = desk.paste(&fix_of(case, holding)).writes;
        writes.iter().map(|write| write.body[field].as_str().unwrap_or_default().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(
        sent("it has a role", "update-addon", "serviceAccountRoleArn"),
        ["arn:aws:iam::111122223333:role/cni"; 4]
    );
    assert_eq!(
        sent("its role was not recorded", "update-addon", "serviceAccountRoleArn"),
        ["arn:aws:iam::111122223333:role/dns"]
    );
    let values = json!({ "env": { "ADDITIONAL_ENI_TAGS": r#"{"it's":"$(id)"}"#, "ENABLE_PREFIX_DELEGATION": "true" } });
    assert_eq!(sent("a secret and a role", "create-addon", "configurationValues"), [values.to_string()]);
}

#[test]
fn a_change_is_not_made_where_it_would_do_harm() {
    let kube = api_server();
    let desk = Desk::new(&kube, RIGHT_ACCOUNT);
    let metadata = json!({ "namespace": "kube-system", "name": "amazon-vpc-cni" });
    let switches = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "enable-windows-ipam": "true" } });
    let mut from_helm = deployment("kube-system", "coredns", "coredns:1");
    kube.delete(&from_helm);
    let labels = json!({ "app.kubernetes.io/instance": "dns" });
    (from_helm["spec"]["selector"]["matchLabels"], from_helm["spec"]["template"]["metadata"]["labels"]) =
        (labels.clone(), labels);
    let map = |name, key: &str, text| {
        let metadata = json!({ "namespace": "kube-system", "name": name });
        let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { key: text } });
        kube.delete(&map);
        map
    };
    kube.put([
        map("kube-proxy-config", "config", "mode: \"ipvs\""),
        map("coredns", "Corefile", ".:53 {\n  # ready\n}"),
    ]);
    kube.put([switches, from_helm, deployment("kube-system", "ebs-csi-controller", "driver:1")]);

    let handovers =
        ["a secret and a role", "from Helm", "the EBS driver", "nothing custom"].map(|it| fix_of(it, "create-addon"));
    for fix in handovers.into_iter().chain([fix_of("managed and not listed", "Corefile")]) {
        let pasted = desk.paste(&fix);
        assert!(!pasted.succeeded && pasted.writes.is_empty(), "{}", pasted.output);
    }
    for case in ["too new", "managed"] {
        let upgrade = desk.paste_with(&fix_of(case, "update-cluster-version"), [("NOT_READY", "yes")].into());
        assert!(upgrade.writes.is_empty(), "{}", upgrade.output);
    }
}
