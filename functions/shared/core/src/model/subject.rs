//! What a result is about. It is stored and shown as text.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject<'a> {
    Cluster,
    /// It means the same in every cluster, as an add-on does.
    Shared(&'a str),
    /// A pool or an object of one cluster, written `KIND/NAME`.
    Own,
}

impl<'a> Subject<'a> {
    pub fn of(text: &'a str) -> Self {
        match text {
            "cluster" => Self::Cluster,
            _ if text.contains('/') => Self::Own,
            _ => Self::Shared(text),
        }
    }

    pub fn shared(self) -> Option<&'a str> {
        if let Self::Shared(name) = self { Some(name) } else { None }
    }
}
