//! A stand-in for the API server of a cluster with more nodes than a real one could be loaded with in time.
//!
//! It makes up each page of the nodes' Table when asked, and has no other object.

use std::collections::HashMap;
use std::fs;

use axum::extract::Query;
use axum::{Json, Router, routing::get};
use serde_json::{Value, json};

use crate::background::Server;
use crate::{Certificate, Endpoint, TlsFront};

pub struct Crowd {
    front: TlsFront,
    ca_pem: String,
    _server: Server,
}

impl Crowd {
    /// The nodes run `minor`, and are spread over that many Karpenter pools.
    pub fn start(certificate: &Certificate, nodes: usize, pools: usize, minor: &'static str) -> Self {
        let page = move |Query(query): Query<HashMap<String, String>>| async move {
            let number = |name| query.get(name).and_then(|it| it.parse::<usize>().ok());
            let first = number("continue").unwrap_or(0);
            let end = nodes.min(first + number("limit").unwrap_or(nodes));
            let columns = ["Name", "Status", "Version", "Internal-IP", "OS-Image", "Container-Runtime"];
            let more = json!({ "continue": end.to_string(), "remainingItemCount": nodes - end });
            Json(json!({
                "kind": "Table",
                "metadata": if end < nodes { more } else { json!({}) },
                "columnDefinitions": columns.map(|name| json!({ "name": name })),
                "rows": Vec::from_iter((first..end).map(|number| row(number, number % pools, minor))),
            }))
        };
        let nothing = async || Json(json!({ "items": [] }));
        let server = Server::http(0, Router::new().route("/api/v1/nodes", get(page)).fallback(nothing));
        let ca_pem = fs::read_to_string(certificate.file()).expect("read the certificate");
        Self { front: certificate.front(server.address), ca_pem, _server: server }
    }

    pub fn address(&self) -> std::net::SocketAddr {
        self.front.address()
    }

    pub fn endpoint(&self) -> Endpoint {
        Endpoint { url: format!("https://{}", self.address()), ca_pem: self.ca_pem.clone() }
    }
}

fn row(number: usize, pool: usize, minor: &str) -> Value {
    let address = std::net::Ipv4Addr::from(0x0a00_0000 + number as u32).to_string();
    let name = format!("ip-{}.us-east-1.compute.internal", address.replace('.', "-"));
    let labels = json!({
        "karpenter.sh/nodepool": format!("pool-{pool}"),
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "m7i.large",
        "topology.kubernetes.io/zone": "us-east-1a",
    });
    let kubelet = format!("v{minor}.1-eks-1234567");
    json!({
        "cells": [name, "Ready", kubelet, address, "Amazon Linux 2023.9.29990105", "containerd://2.1.4"],
        "object": { "metadata": { "name": name, "labels": labels, "creationTimestamp": "2025-01-01T12:00:00Z" } },
    })
}
