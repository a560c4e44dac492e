//! The function that Terraform asks to check a config and to pack it as a layer.

use std::io::{Cursor, Write};
use std::process::ExitCode;

use base64::{Engine, engine::general_purpose::STANDARD};
use eks_vigil_engine::config::Config;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde::Deserialize;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::LambdaError;

#[derive(Deserialize)]
struct File {
    name: String,
    text: String,
}

pub async fn serve_config_layers() -> ExitCode {
    let refuse =
        |error: LambdaError| Diagnostic { error_type: "BadConfig".to_owned(), error_message: error.to_string() };
    let invoke = async |event: LambdaEvent<File>| pack(&event.payload).map_err(refuse);
    lambda_runtime::run(service_fn(invoke)).await.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The zip, in base64.
fn pack(file: &File) -> Result<String, LambdaError> {
    Config::read(file.text.as_bytes(), &file.name)?;
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    // A function does not run as the file's owner.
    zip.start_file(&file.name, SimpleFileOptions::DEFAULT.unix_permissions(0o644))?;
    zip.write_all(file.text.as_bytes())?;
    Ok(STANDARD.encode(zip.finish()?.into_inner()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_is_packed_as_it_is_or_refused_with_its_own_error() {
        let pack = |text: &str| pack(&File { name: "vigil.toml".into(), text: text.into() });
        let text = "\u{feff}# é 日本\r\n[[override]]\r\nshadow = true\r\n";
        let mut zip = zip::ZipArchive::new(Cursor::new(STANDARD.decode(pack(text).unwrap()).unwrap())).unwrap();
        assert_eq!(std::io::read_to_string(zip.by_name("vigil.toml").unwrap()).unwrap(), text);

        let error = pack("[[override]]\nshadw = true").unwrap_err().to_string();
        assert!(error.starts_with("vigil.toml, line 2") && error.contains("shadw"), "{error}");
    }
}
