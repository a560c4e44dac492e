//! The EKS stand-in as a process of its own, for tests that are not written in Rust.

use clap::Parser;
use eks_vigil_testbed::{ACCOUNT, Cluster, Eks, REGION};

/// Prints its URL, then serves one made-up cluster, `prod`, whose node group `web` is four minors behind.
///
/// The cluster's Kubernetes endpoint refuses connections.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = ACCOUNT)]
    account: String,
    #[arg(long, default_value = REGION)]
    region: String,
    /// The loopback port; 0 takes a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// Serve nothing, and save a healthy cluster in each of these folders, under the folder's name
    #[arg(long)]
    save: Vec<std::path::PathBuf>,
}

fn main() {
    let Arguments { account, region, port, save } = Arguments::parse();
    for folder in &save {
        let name = folder.file_name().expect("a folder with a name").to_string_lossy();
        Cluster::new(&name).located(&account, &region).save(folder);
    }
    if !save.is_empty() {
        return;
    }
    let eks = Eks::listen(port, &account);
    eks.put(
        Cluster::new("prod").located(&account, &region).with(|cluster| cluster.pool("web").version = "1.30".into()),
    );
    println!("{}", eks.url());
    loop {
        std::thread::park();
    }
}
