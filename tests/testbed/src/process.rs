//! Finding and running other programs.

use std::ffi::OsStr;
use std::fs::File;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, fs};

use tempfile::NamedTempFile;

use crate::background::wait_until;
use crate::{ACCESS_KEY, REGION, SECRET_KEY, refusing_address};

/// The root of the repository.
pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The path of a program that `scripts/install-tools` installs. `PATH` is searched after the tools folder.
pub fn tool(name: &str) -> PathBuf {
    let tools = checkout().join(env::var_os("VIGIL_TOOLS").unwrap_or_else(|| ".tools".into()));
    let path = env::var_os("PATH").unwrap_or_default();
    let mut candidates = [tools.join("bin")].into_iter().chain(env::split_paths(&path)).map(|folder| folder.join(name));
    candidates.find(|file| file.is_file()).unwrap_or_else(|| panic!("{name} is missing: run scripts/install-tools"))
}

/// A command that inherits only `PATH`, has dummy AWS credentials, and sends AWS calls to a closed loopback port.
pub fn clean_command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().stdin(Stdio::null()).env("PATH", env::var_os("PATH").unwrap_or_default()).envs([
        // Without a HOME, libraries look the real one up and read the developer's ~/.aws and ~/.kube.
        ("HOME", "/nonexistent"),
        ("AWS_ACCESS_KEY_ID", ACCESS_KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET_KEY),
        ("AWS_REGION", REGION),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", &format!("http://{}", refusing_address())),
    ]);
    command
}

/// Below the range that the kernel hands out, so that no connection takes it before the server has started.
pub(crate) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || (10_000 + (std::process::id() % 20 * 997 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .expect("an endless search")
}

/// Runs a command to its end and returns its stdout.
pub(crate) fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A child whose output goes to a file, and which is killed on drop.
pub(crate) struct Process {
    name: String,
    child: Child,
    log: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Self {
        let name = command.get_program().to_string_lossy().into_owned();
        let log = NamedTempFile::new().expect("create a log file");
        let output = || File::options().append(true).open(log.path()).expect("open the log file");
        let child = command.stdout(output()).stderr(output()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {name}: {error}")), name, log }
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).expect("read the log file")).into_owned()
    }

    pub(crate) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("ask after the child")
    }

    /// Fails at once, with the log, if the process ends first.
    pub(crate) fn wait_until_ready(&mut self, mut ready: impl FnMut() -> bool) {
        wait_until(&format!("{} is ready", self.name), || {
            assert!(self.exit_status().is_none(), "{} ended:\n{}", self.name, self.log());
            ready()
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
