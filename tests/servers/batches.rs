//! What the checks in one invocation share, and what they must not.

use eks_vigil_testbed::{Cluster, Delivery, Eks, Endpoint, Fault, Installation, Meter, Wire, events, wait_until};

use crate::watched::*;

fn sweep(installation: &Installation) -> Vec<Delivery> {
    installation.start_dispatch().unwrap().invoke(&events::sweep()).unwrap();
    installation.moto.take_all(&installation.jobs)
}

#[test]
fn a_cluster_that_hangs_does_not_delay_the_page_of_the_next() {
    let eks = Eks::start([Cluster::new("a-slow"), Cluster::new("b-prod").with(fall_four_minors_behind)]);
    let installation = install_without_kubernetes(&eks, "");
    let (jobs, check) = (sweep(&installation), installation.start_check().unwrap());
    assert!(jobs[0].body().contains("a-slow"));
    eks.inject(Fault::hang().cluster("a-slow"));

    check.begin(&Delivery::batch(&jobs));
    wait_until("the page is counted", || total(&installation, "NewPages") == 1.0);
    only(installation.take_alerts(), "alert", "critical");
    assert_eq!(installation.moto.items().len(), 1, "the slow check had ended");
}

#[test]
fn five_quiet_checks_publish_all_their_metrics_in_one_call() {
    let eks = Eks::start((0..5).map(|number| Cluster::new(&format!("c{number}"))));
    let mut installation = install_without_kubernetes(&eks, "");
    let (jobs, meter) = (sweep(&installation), Meter::before(installation.moto.address()));
    installation.environment.push(("AWS_ENDPOINT_URL_CLOUDWATCH", format!("http://{}", meter.address())));

    Installation::deliver(&jobs, &mut installation.start_check().unwrap());
    assert_eq!((meter.take_calls().len(), total(&installation, "ChecksCompleted")), (1, 5.0));
}

#[test]
fn all_the_reads_of_a_cluster_share_one_connection() {
    let prod = Watched::start();
    let wire = Wire::before(prod.kube.address(), std::time::Duration::ZERO);
    let endpoint = Endpoint { url: format!("https://{}", wire.address()), ..prod.kube.endpoint() };
    prod.change(|cluster| cluster.endpoint = Some(endpoint));

    silent(prod.sweep());
    assert_eq!(total(&prod.installation, "FailedSources"), 0.0);
    assert!(prod.kube.user_requests().len() >= 8);
    assert_eq!(wire.take_traffic().connections, 1);
}

#[test]
fn the_metrics_of_several_invocations_reach_cloudwatch_in_one_call_through_the_queue() {
    let eks = Eks::start((0..3).map(|number| Cluster::new(&format!("c{number}"))));
    let mut installation = install_without_kubernetes(&eks, "");
    let (jobs, meter) = (sweep(&installation), Meter::before(installation.moto.address()));
    let queue = installation.add_metrics_queue();
    installation.environment.push(("AWS_ENDPOINT_URL_CLOUDWATCH", format!("http://{}", meter.address())));

    let mut check = installation.start_check().unwrap();
    jobs.chunks(1).for_each(|job| Installation::deliver(job, &mut check));
    Installation::deliver(&installation.moto.take_all(&queue), &mut installation.start_dispatch().unwrap());
    assert_eq!((meter.take_calls().len(), total(&installation, "ChecksCompleted")), (1, 3.0));
}
