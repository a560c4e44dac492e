//! A private cluster, read through the built relay.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use base64::{Engine, prelude::BASE64_STANDARD};
use eks_vigil_testbed::{
    BlackHole, Endpoint, Fault, KubeApi, Relay, clean_command, daemon_set, refusing_address, tool,
};
use serde_json::{Value, json};

use crate::watched::{Watched, fall_four_minors_behind, only, total};

fn relay(cluster: &str, endpoint: &str) -> Relay {
    Relay::start(Path::new(env!("CARGO_BIN_EXE_eks-vigil")).parent().unwrap(), cluster, endpoint)
}

/// The cluster's endpoint now drops every packet, and this relay stands beside it.
fn wall_in(prod: &mut Watched, wall: &BlackHole, relay: &Relay) {
    prod.eks.change("prod", |cluster| *cluster = cluster.clone().private(prod.kube.endpoint(), wall.address()));
    prod.installation.environment = vec![("AWS_ENDPOINT_URL_LAMBDA", relay.url())];
}

fn scan(prod: &Watched) -> Value {
    let output = prod.installation.command("eks-vigil").args(["scan", "prod", "--format=json"]).output().unwrap();
    let mut cluster = serde_json::from_slice::<Value>(&output.stdout).unwrap()["clusters"][0].take();
    cluster["endpointAccess"].take();
    cluster
}

fn doctor(prod: &Watched) -> (bool, String) {
    let output = prod.installation.command("eks-vigil").args(["doctor", "prod"]).output().unwrap();
    (output.status.success(), String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
fn a_private_cluster_gets_the_same_results_as_a_direct_read() {
    let (mut prod, wall) = (Watched::start(), BlackHole::start());
    prod.change(|cluster| {
        fall_four_minors_behind(cluster);
        cluster.pools.iter_mut().for_each(|pool| pool.nodes = 2500);
    });
    let direct = scan(&prod);
    assert_eq!(direct["pools"][1]["versions"]["1.30"], 2500);

    let relay = relay("prod", &prod.kube.endpoint().url);
    wall_in(&mut prod, &wall, &relay);
    assert_eq!(scan(&prod), direct);
    assert!((10..17).contains(&relay.take_invocations()), "ten pages of nodes, and seven reads that share invocations");
    assert!(only(prod.sweep(), "alert", "critical").body.contains("The 2500 nodes of nodegroup/web run kubelet 1.30"));
    assert_eq!(total(&prod.installation, "FailedSources"), 0.0);
    let (passed, said) = doctor(&prod);
    assert!(passed && said.contains("ok relay") && said.contains("ok RBAC"), "{said}");
    assert!(!relay.log().contains("k8s-aws-v1"));
}

#[test]
fn pages_that_are_too_large_for_a_reply_come_in_smaller_ones() {
    let (mut prod, wall) = (Watched::start(), BlackHole::start());
    // Random text does not compress, so each of these lists is over 4 MB on the wire.
    let mut random = fastrand::Rng::with_seed(1);
    let mut large = |kind: &str, number| {
        let mut workload = daemon_set("kube-system", &format!("large-{number}"), "registry.example/large:v1");
        let filler: String = std::iter::repeat_with(|| random.alphanumeric()).take(200_000).collect();
        (workload["kind"], workload["status"]) = (json!(kind), Value::Null);
        workload["metadata"]["annotations"] = json!({ "filler": filler });
        workload
    };
    prod.kube.put((0..80).map(|number| large(["DaemonSet", "Deployment"][number % 2], number)));
    let direct = scan(&prod);
    let relay = relay("prod", &prod.kube.endpoint().url);
    wall_in(&mut prod, &wall, &relay);
    assert_eq!(scan(&prod), direct);
    assert!(prod.kube.user_requests().iter().any(|request| request.contains("daemonsets?limit=15")));
}

#[test]
fn a_relay_that_is_missing_refused_asleep_or_slow_costs_a_reachable_cluster_nothing() {
    let prod = Watched::start();
    let direct = scan(&prod);
    // The endpoint is slow enough for the relay to be tried.
    let gate = eks_vigil_testbed::Gate::before(prod.kube.address());
    prod.eks.change("prod", |cluster| *cluster = cluster.clone().private(prod.kube.endpoint(), gate.address()));
    let scan_past = |fault: Option<Fault>, action| {
        prod.eks.clear_faults();
        prod.eks.take_calls();
        fault.into_iter().for_each(|fault| prod.eks.inject(fault.action(action)));
        gate.hold();
        std::thread::scope(|scope| {
            let scanning = scope.spawn(|| scan(&prod));
            eks_vigil_testbed::wait_until("the relay is tried", || prod.eks.count(action) > 0);
            gate.open();
            assert_eq!(scanning.join().unwrap(), direct);
        });
    };
    scan_past(Some(Fault::hang()), "DescribeAccessEntry");
    let asleep = Fault::error(502, "ResourceNotReadyException", "The function is Inactive");
    for fault in [None, Some(Fault::deny()), Some(asleep), Some(Fault::hang())] {
        scan_past(fault, "InvokeFunction");
    }
}

#[test]
fn when_neither_way_works_each_is_named_with_what_to_add() {
    let mut prod = Watched::start();
    prod.eks.change("prod", |cluster| *cluster = cluster.clone().private(prod.kube.endpoint(), refusing_address()));
    let says = |prod: &Watched, why: &str, advice: &str| {
        let cluster = scan(prod);
        let finding = cluster["results"].as_array().unwrap().iter().find(|it| it["subject"] == "kubernetes").unwrap();
        let (passed, said) = doctor(prod);
        assert!(!passed && said.contains("FAIL TCP") && said.contains("FAIL relay"), "{said}");
        assert!(finding["message"].as_str().unwrap().contains("no connection"), "{finding}");
        for text in [finding.to_string(), said] {
            assert!(text.contains(why) && text.contains(advice), "{text}");
        }
    };
    says(&prod, "there is no function eks-vigil-relay-6754af9632a2745e:7", "has been deleted");
    prod.eks.inject(Fault::deny().action("InvokeFunction"));
    says(&prod, "is denied", "lambda:InvokeFunction on");
    let relay = relay("prod", &format!("https://{}", refusing_address()));
    prod.installation.environment = vec![("AWS_ENDPOINT_URL_LAMBDA", relay.url())];
    says(&prod, "could not reach the endpoint", "dns_cidrs");
    prod.eks.change("prod", |cluster| cluster.relay_entry = None);
    says(&prod, "no access entry of the cluster names one", "apply it again");
    prod.eks.inject(Fault::deny().action("DescribeAccessEntry"));
    says(&prod, "eks:DescribeAccessEntry is denied", "Allow eks:DescribeAccessEntry");
}

/// With the relay as the only way in.
fn behind_a_relay() -> (Watched, Relay) {
    let mut prod = Watched::start();
    let relay = relay("prod", &prod.kube.endpoint().url);
    prod.eks.change("prod", |cluster| *cluster = cluster.clone().private(prod.kube.endpoint(), refusing_address()));
    prod.installation.environment = vec![("AWS_ENDPOINT_URL_LAMBDA", relay.url())];
    (prod, relay)
}

#[test]
fn a_function_that_has_only_the_name_is_never_invoked() {
    let (prod, relay) = behind_a_relay();
    for username in
        [None, Some("eks-vigil-relay:$LATEST"), Some("eks-vigil-relay:live"), Some("7"), Some("eks-vigil-relay:6")]
    {
        prod.eks.change("prod", |cluster| cluster.relay_entry = username.map(Into::into));
        prod.sweep();
        assert!(scan(&prod)["coverage"] != "checked" && !doctor(&prod).0, "{username:?}");
        assert_eq!((relay.take_invocations(), prod.kube.user_requests().len()), (0, 0), "{username:?}");
    }
}

#[test]
fn a_read_that_breaks_in_the_relay_is_made_again() {
    let (prod, relay) = behind_a_relay();
    let whole = scan(&prod);
    relay.take_invocations();
    relay.change_outcomes(|number, outcome| {
        if number == 0 {
            *outcome = json!({ "is": "unreachable", "reason": "connection reset", "broke": true });
        }
    });
    assert_eq!(scan(&prod), whole);
}

#[test]
fn status_shows_a_relay_of_an_earlier_release() {
    let (prod, relay) = behind_a_relay();
    let is_shown = || {
        prod.sweep();
        let status = prod.installation.command("eks-vigil").arg("status").output().unwrap();
        String::from_utf8_lossy(&status.stdout).contains("Its relay is older")
    };
    assert!(!is_shown());
    relay.change_outcomes(|_, outcome| drop(outcome.as_object_mut().unwrap().remove("protocol")));
    assert!(is_shown() && doctor(&prod).1.contains("note relay"));
    assert_eq!(total(&prod.installation, "FailedSources"), 0.0);
}

fn ask(relay: &Relay, ca_pem: &str, method: &str, path: &str) -> Value {
    let read = json!({ "method": method, "path": path, "accept": "application/json" });
    let request = json!({ "authority": BASE64_STANDARD.encode(ca_pem), "token": KubeApi::USER_TOKEN, "reads": [read] });
    relay.invoke(&request).unwrap()[0].take()
}

#[test]
fn it_makes_only_gets_and_only_to_its_endpoint() {
    let kube = KubeApi::standalone();
    let (endpoint, elsewhere) = (kube.endpoint(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let (relay, other) = (relay("prod", &endpoint.url), elsewhere.local_addr().unwrap());
    for method in ["POST", "DELETE", "PATCH", "CONNECT", "get"] {
        assert_eq!(ask(&relay, &endpoint.ca_pem, method, "/version")["is"], "refused", "{method}");
    }
    for path in [format!("https://{other}/"), format!("//{other}/"), format!("@{other}/"), "/a b\r\nHost: x".into()] {
        assert_eq!(ask(&relay, &endpoint.ca_pem, "GET", &path)["is"], "refused", "{path}");
    }
    let another_ca = Endpoint::untrusted(other).ca_pem;
    assert_eq!(ask(&relay, &another_ca, "GET", "/version")["is"], "unreachable");
    assert_eq!(kube.user_requests(), [""; 0]);
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());

    assert_eq!(ask(&relay, &endpoint.ca_pem, "GET", "/version")["status"], 200);
    assert!(relay.invoke(&json!({ "reads": KubeApi::USER_TOKEN })).is_err_and(|it| !it.contains(KubeApi::USER_TOKEN)));
    assert!(relay.log().contains("only GETs") && !relay.log().contains(KubeApi::USER_TOKEN), "{}", relay.log());
}

#[test]
fn it_follows_no_redirect() {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &str| {
        let mut command: Command = clean_command(tool("openssl"));
        command.current_dir(&folder).args(arguments.split(' ')).stderr(Stdio::null());
        command
    };
    let certify = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=made-up \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE";
    assert!(openssl(certify).status().unwrap().success());
    let elsewhere = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    // It sends its standard input to the first client.
    let mut server = openssl("s_server -key key -cert cert -accept 127.0.0.1:0 -naccept 1");
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
    let mut read_past = |end: &str| {
        let (mut seen, mut byte) = (String::new(), [0]);
        while !seen.ends_with(end) {
            output.read_exact(&mut byte).unwrap();
            seen.push(byte[0].into());
        }
        seen
    };
    read_past("ACCEPT ");
    let relay = relay("prod", &format!("https://{}", read_past("\n").trim()));
    let certificate = std::fs::read_to_string(folder.path().join("cert")).unwrap();
    let outcome = std::thread::scope(|scope| {
        let asking = scope.spawn(|| ask(&relay, &certificate, "GET", "/version"));
        read_past("\r\n\r\n");
        let location = format!("location: https://{}/", elsewhere.local_addr().unwrap());
        input.write_all(format!("HTTP/1.1 302 Found\r\n{location}\r\ncontent-length: 0\r\n\r\n").as_bytes()).unwrap();
        asking.join().unwrap()
    });
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(outcome["is"] == "refused" && outcome["reason"].to_string().contains("redirect"), "{outcome}");
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}
