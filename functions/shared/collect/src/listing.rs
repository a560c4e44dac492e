//! Decides whether a server's answers are a whole listing, for AWS and Kubernetes alike.

use std::collections::HashSet;

use eks_vigil_core::snapshot::{Cause, Failure};

/// At 20 accounts a page, which is the smallest page of any of the APIs, this is twice the largest organization.
const MOST_PAGES: usize = 1_000;

/// How many items a listing may hold. Each is far above real sizes, and docs/concepts.md states it.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    items: usize,
    /// Follows the failure's reason.
    advice: &'static str,
}

impl Bound {
    pub(crate) const AWS: Self = Self { items: 20_000, advice: "" };
    /// The catalogue of one add-on on one minor has one entry, and a large one.
    pub(crate) const CATALOGUE: Self = Self { items: 200, advice: "" };
    pub(crate) const KUBERNETES: Self = Self { items: 150_000, advice: "" };

    /// For Kubernetes, in a function of this size. Killed for memory, it would lose the checks of its whole batch.
    pub fn of_function(megabytes: usize) -> Self {
        let items = megabytes.saturating_mul(100);
        if items < Self::KUBERNETES.items {
            Self { items, advice: ", which is 100 for each MB of the function's memory: raise check_memory_mb" }
        } else {
            Self::KUBERNETES
        }
    }

    /// Why a listing of this length is refused, if it is.
    pub(crate) fn refusal(self, length: usize) -> Option<String> {
        let Self { items, advice } = self;
        (length > items).then(|| format!("the listing is longer than the limit of {items} items{advice}"))
    }
}

/// One answer.
pub(crate) struct Page<T> {
    /// `None` when the list is missing or null. None of these APIs is known to write an empty list that way, so it is
    /// a proxy's or a broken server's answer, and taking it for `[]` would resolve findings.
    pub(crate) items: Option<Vec<T>>,
    pub(crate) token: Option<String>,
}

pub(crate) struct Listing<'a, T> {
    /// The call, to begin a failure's message with.
    what: &'a str,
    bound: Bound,
    tokens: HashSet<String>,
    pub(crate) items: Vec<T>,
}

impl<'a, T> Listing<'a, T> {
    pub(crate) fn new(what: &'a str, bound: Bound) -> Self {
        Self { what, bound, tokens: HashSet::new(), items: Vec::new() }
    }

    /// Gives the token of the next page, or `None` when the listing is whole.
    pub(crate) fn add(&mut self, page: Page<T>) -> Result<Option<String>, Failure> {
        let Some(items) = page.items else { return Err(self.failure("the answer holds no list")) };
        self.items.extend(items);
        let token = page.token.filter(|token| !token.is_empty());
        let is_repeated = token.as_ref().is_some_and(|token| !self.tokens.insert(token.clone()));
        let reason = if let Some(refusal) = self.bound.refusal(self.items.len()) {
            refusal
        } else if is_repeated || self.tokens.len() >= MOST_PAGES {
            format!("the pages never end (the limit is {MOST_PAGES})")
        } else {
            return Ok(token);
        };
        // These describe no real cluster, and judging them would cost as much again.
        self.items = Vec::new();
        Err(self.failure(&reason))
    }

    fn failure(&self, reason: &str) -> Failure {
        Failure::new(Cause::Other, format!("{}: {reason}", self.what))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many pages were taken before one was refused, and why that was.
    fn refusal(page: impl Fn(usize) -> Page<u8>) -> (usize, String) {
        let mut listing = Listing::new("ListThings", Bound::AWS);
        (0..).find_map(|number| Some((number, listing.add(page(number)).err()?.message))).unwrap()
    }

    #[test]
    fn an_empty_list_is_a_listing_and_a_missing_one_is_not() {
        let add = |items| Listing::<u8>::new("ListThings", Bound::AWS).add(Page { items, token: None });
        assert_eq!(add(Some(Vec::new())), Ok(None));
        assert_eq!(add(None).unwrap_err().message, "ListThings: the answer holds no list");
    }

    #[test]
    fn pages_that_never_end_are_given_up() {
        let page = |size, token: usize| Page { items: Some(vec![0; size]), token: Some(token.to_string()) };
        assert_eq!(refusal(|number| page(0, number)).0, 999);
        assert_eq!(refusal(|number| page(1, number % 3)).0, 3);
        let (pages, why) = refusal(|number| page(100, number));
        assert!(pages == 200 && why.contains("limit of 20000 items"), "{pages}: {why}");
    }
}
