//! The options that name clusters by their kubeconfig contexts, for `scan` and `doctor`.

use std::path::PathBuf;

use eks_vigil_collect::context::{Context, ContextError};

#[derive(Debug, clap::Args)]
pub(crate) struct ContextArgs {
    /// Reach a cluster of any kind through this kubeconfig context; repeat it for several
    #[arg(long = "context", value_name = "NAME", conflicts_with = "all_regions")]
    contexts: Vec<String>,
    /// The kubeconfig; without --context, its current context is used [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "all_regions")]
    kubeconfig: Option<PathBuf>,
}

impl ContextArgs {
    pub(crate) fn kubeconfig(&self) -> Option<String> {
        self.kubeconfig.as_ref().map(|path| path.display().to_string())
    }
    pub(crate) fn is_empty(&self) -> bool {
        self.contexts.is_empty() && self.kubeconfig.is_none()
    }

    /// None unless one of the options was given: `KUBECONFIG` in the environment does not turn a scan of EKS away.
    pub(crate) async fn load(&self) -> Result<Vec<Context>, ContextError> {
        if self.is_empty() {
            return Ok(Vec::new());
        }
        Context::load(&self.contexts, self.kubeconfig.as_deref()).await
    }
}
