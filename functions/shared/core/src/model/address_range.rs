//! Runs of IP addresses, written as CIDRs or as ranges.

use std::net::IpAddr;

use ipnet::IpNet;

/// Both ends are in it, and are of one family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AddressRange {
    first: IpAddr,
    last: IpAddr,
}

impl AddressRange {
    /// `10.0.0.0/24` or `10.0.0.5-10.0.0.9`, in either family.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let Some((first, last)) = text.split_once('-') else {
            return text.trim().parse::<IpNet>().ok().map(Self::from);
        };
        let (first, last): (IpAddr, IpAddr) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (first.is_ipv4() == last.is_ipv4() && first <= last).then_some(Self { first, last })
    }

    /// Every IPv4 address sorts before every IPv6 one, so the families never meet.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

impl From<IpNet> for AddressRange {
    fn from(network: IpNet) -> Self {
        Self { first: network.network(), last: network.broadcast() }
    }
}

impl From<IpAddr> for AddressRange {
    fn from(address: IpAddr) -> Self {
        Self { first: address, last: address }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::sample::testing::seeded;

    /// A CIDR or a range within 256 addresses, as text and as every address in it.
    fn written() -> impl Strategy<Value = (String, BTreeSet<(bool, u8)>)> {
        (any::<bool>(), any::<bool>(), any::<u8>(), any::<u8>()).prop_map(|(v6, as_cidr, a, b)| {
            let address = |last: u8| if v6 { format!("::a00:{last:x}") } else { format!("10.0.0.{last}") };
            let host_bits = u32::from(b % 9);
            let (text, holds): (_, Box<dyn Fn(u8) -> bool>) = if as_cidr {
                let prefix = if v6 { 128 } else { 32 } - host_bits;
                (
                    format!("{}/{prefix}", address(a)),
                    Box::new(|it| u32::from(it) >> host_bits == u32::from(a) >> host_bits),
                )
            } else {
                (
                    format!("{}-{}", address(a.min(b)), address(a.max(b))),
                    Box::new(|it| a.min(b) <= it && it <= a.max(b)),
                )
            };
            (text, (0..=255).filter(|it| holds(*it)).map(|it| (v6, it)).collect())
        })
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn overlap_agrees_with_listing_every_address((a, in_a) in written(), (b, in_b) in written()) {
            let overlaps = AddressRange::parse(&a).unwrap().overlaps(&AddressRange::parse(&b).unwrap());
            prop_assert_eq!(overlaps, !in_a.is_disjoint(&in_b));
        }
    }

    #[test]
    fn refuses_what_is_no_range() {
        for text in ["", "10.0.0.1", "10.0.0.9-10.0.0.1", "10.0.0.1-fd00::1", "10.0.0.0/33"] {
            assert_eq!(AddressRange::parse(text), None, "{text}");
        }
    }
}
