//! A real kube-apiserver with its etcd. No controller runs, so objects stay exactly as they are loaded.

mod admin;

use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use admin::Admin;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::background::{block_on, wait_until};
use crate::process::{Process, free_port, run};
use crate::{Cluster, Eks, Endpoint, KUBERNETES_USER, clean_command, tool};

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";

pub struct KubeApi {
    address: SocketAddr,
    admin: Admin,
    ca_pem: String,
    /// The paths of the objects that the last `load` made.
    loaded: Mutex<Vec<String>>,
    _processes: [Process; 2],
    folder: TempDir,
}

impl KubeApi {
    /// The static token of the administrator.
    pub const ADMIN_TOKEN: &str = "admin-token";
    /// A static token for [`KUBERNETES_USER`], for clients that do not sign one.
    pub const USER_TOKEN: &str = "user-token";

    /// Takes the tokens of every cluster in `eks`. Their user has no rights until some are given.
    pub fn start(eks: &Eks) -> Self {
        Self::launch(Some(format!("{}/token-review", eks.url())))
    }

    /// Takes only tokens that were signed for this cluster.
    pub fn start_for(eks: &Eks, cluster: &str) -> Self {
        Self::launch(Some(format!("{}/token-review/{cluster}", eks.url())))
    }

    /// A cluster outside EKS: it takes only the static tokens.
    pub fn standalone() -> Self {
        Self::launch(None)
    }

    fn launch(webhook: Option<String>) -> Self {
        let folder = TempDir::new().expect("create a folder");
        let address = SocketAddr::from(([127, 0, 0, 1], free_port()));
        let (etcd, etcd_url) = start_etcd(folder.path());
        let mut server = start_api_server(folder.path(), address, &etcd_url, webhook);

        // The server writes its certificate, with the CA after it, before it listens.
        server.wait_until_ready(|| std::net::TcpStream::connect(address).is_ok());
        let ca_pem = fs::read_to_string(folder.path().join("apiserver.crt")).expect("read the server's certificate");
        let admin = Admin::new(address, &ca_pem);
        for path in ["/readyz", "/api/v1/namespaces/kube-system"] {
            server.wait_until_ready(|| block_on(admin.clone().send("GET", path.into(), Value::Null)).0 == 200);
        }
        Self { address, admin, ca_pem, loaded: Mutex::default(), _processes: [server, etcd], folder }
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// For [`Cluster::served_by`].
    pub fn endpoint(&self) -> Endpoint {
        Endpoint { url: format!("https://{}", self.address), ca_pem: self.ca_pem.clone() }
    }

    /// Starts some of Kubernetes' own controllers, such as `disruption`. They stop when the result is dropped.
    pub fn run_controllers(&self, names: &str) -> impl Drop + use<> {
        let mut command = clean_command(tool("kube-controller-manager"));
        command.args(["--controllers", names, "--leader-elect=false", "--secure-port=0", "--kubeconfig"]);
        Process::spawn(command.arg(self.admin_kubeconfig()))
    }

    /// Replaces what the last call loaded with this cluster's nodes, workloads and other objects.
    pub fn load(&self, cluster: &Cluster) {
        let objects = cluster.kubernetes_objects();
        let paths = objects.iter().filter(|object| admin::is_deleted_at_once(object)).map(admin::path_of).collect();
        let old = std::mem::replace(&mut *self.loaded.lock().expect("an earlier load panicked"), paths);
        block_on(self.admin.clone().delete_all(old));
        self.put(objects);
    }

    /// Creates or replaces objects of any kind, with their status and their namespaces. CRDs go first.
    pub fn put(&self, objects: impl IntoIterator<Item = Value>) {
        block_on(self.admin.clone().put_all(objects.into_iter().collect()));
    }

    pub fn delete(&self, object: &Value) {
        block_on(self.admin.clone().delete_all(vec![admin::path_of(object)]));
    }

    /// One request as the administrator: the status and the answer.
    pub fn request(&self, method: &'static str, path: &str, body: Value) -> (u16, Value) {
        block_on(self.admin.clone().send(method, path.into(), body))
    }

    /// Applies a manifest that lets [`KUBERNETES_USER`] list nodes, and waits until that is in force.
    pub fn apply_rbac(&self, manifest: &Path) {
        run(self.kubectl().args(["apply", "--validate=false", "--filename"]).arg(manifest));
        wait_until("the RBAC rules are in force", || self.allows("list", "", "nodes"));
    }

    /// Makes [`KUBERNETES_USER`] an administrator.
    pub fn grant_all(&self) {
        self.put([json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": { "name": "grant-all" },
            "roleRef": { "kind": "ClusterRole", "name": "cluster-admin" },
            "subjects": [{ "kind": "Group", "name": KUBERNETES_USER }],
        })]);
        wait_until("the binding is in force", || self.allows("list", "", "secrets"));
    }

    /// Deletes every ClusterRoleBinding of [`KUBERNETES_USER`], so that its reads get 403.
    pub fn revoke_all(&self) {
        let (_, bindings) = self.request("GET", BINDINGS, Value::Null);
        let names_user = |binding: &&Value| {
            binding["subjects"].as_array().into_iter().flatten().any(|subject| subject["name"] == KUBERNETES_USER)
        };
        let bindings = bindings["items"].as_array().into_iter().flatten().filter(names_user);
        let paths =
            bindings.filter_map(|binding| Some(format!("{BINDINGS}/{}", binding["metadata"]["name"].as_str()?)));
        block_on(self.admin.clone().delete_all(paths.collect()));
        wait_until("the bindings are gone", || !self.allows("list", "", "nodes"));
    }

    /// Whether [`KUBERNETES_USER`] may do this in every namespace.
    pub fn allows(&self, verb: &str, group: &str, resource: &str) -> bool {
        let attributes = json!({ "verb": verb, "group": group, "resource": resource });
        let spec = json!({ "user": KUBERNETES_USER, "groups": [KUBERNETES_USER], "resourceAttributes": attributes });
        let (status, review) =
            self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", json!({ "spec": spec }));
        assert_eq!(status, 201, "{review}");
        review["status"]["allowed"] == true
    }

    /// The path and query of each request that [`KUBERNETES_USER`] has made, from the audit log.
    pub fn user_requests(&self) -> Vec<String> {
        let log = fs::read_to_string(self.folder.path().join("audit.log")).unwrap_or_default();
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.filter_map(|event| Some(event["requestURI"].as_str()?.to_owned())).collect()
    }

    /// Writes a kubeconfig with this one context, and returns its path.
    pub fn kubeconfig(&self, context: &str, token: &str) -> PathBuf {
        let authority = BASE64_STANDARD.encode(&self.ca_pem);
        let cluster = json!({ "server": self.endpoint().url, "certificate-authority-data": authority });
        let path = self.folder.path().join(format!("kubeconfig-{}-{token}", hex::encode(context)));
        fs::write(&path, kubeconfig(context, cluster, json!({ "token": token }))).expect("write a kubeconfig");
        path
    }

    /// Its context is `admin`.
    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.kubeconfig("admin", Self::ADMIN_TOKEN)
    }

    /// kubectl, as the administrator.
    pub fn kubectl(&self) -> Command {
        let mut command = clean_command(tool("kubectl"));
        command.env("HOME", self.folder.path()).env("KUBECONFIG", self.admin_kubeconfig());
        command
    }
}

fn kubeconfig(name: &str, cluster: Value, user: Value) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": name, "cluster": cluster }],
        "users": [{ "name": name, "user": user }],
        "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
        "current-context": name,
    });
    config.to_string()
}

fn start_etcd(folder: &Path) -> (Process, String) {
    let [clients, peers] = [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
    let process = Process::spawn(
        clean_command(tool("etcd"))
            .current_dir(folder)
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}")),
    );
    (process, clients)
}

fn start_api_server(folder: &Path, address: SocketAddr, etcd_url: &str, webhook: Option<String>) -> Process {
    let write = |name: &str, text: String| fs::write(folder.join(name), text).expect("write the server's settings");
    let (admin, user) = (KubeApi::ADMIN_TOKEN, KubeApi::USER_TOKEN);
    write("tokens.csv", format!("{admin},admin,1,system:masters\n{user},{KUBERNETES_USER},2,{KUBERNETES_USER}\n"));
    // Logged on arrival, so that the log is complete by the time a client has its answer.
    let rule = json!({ "level": "Metadata", "users": [KUBERNETES_USER], "omitStages": ["ResponseStarted", "ResponseComplete"] });
    write("audit.json", json!({ "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule] }).to_string());
    write(
        "signing.key",
        run(clean_command(tool("openssl")).args(["ecparam", "-genkey", "-noout", "-name", "prime256v1"])),
    );

    let mut command = clean_command(tool("kube-apiserver"));
    command
        .current_dir(folder)
        .args(["--etcd-servers", etcd_url, "--secure-port", &address.port().to_string(), "--cert-dir=."])
        .args(["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"])
        .args(["--service-cluster-ip-range=172.20.0.0/16", "--service-account-issuer=https://issuer.example"])
        .args(["--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key"])
        .args(["--authorization-mode=RBAC", "--token-auth-file=tokens.csv"])
        .args(["--audit-policy-file=audit.json", "--audit-log-path=audit.log"])
        .args(["--allow-privileged", "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"]);
    if let Some(url) = webhook {
        write("webhook.json", kubeconfig("webhook", json!({ "server": url }), json!({})));
        command.args([
            "--authentication-token-webhook-config-file=webhook.json",
            "--authentication-token-webhook-cache-ttl=0",
        ]);
    }
    Process::spawn(&mut command)
}
