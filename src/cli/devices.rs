//! `clshake devices`

use clap::Args;
use clshake::generate::Feature;
use serde_json::json;

use super::Exit;
use super::shared::{Driver, print_json};

#[derive(Args)]
pub struct Devices {
    #[command(flatten)]
    driver: Driver,
}

impl Devices {
    pub fn run(self, json: bool) -> anyhow::Result<Exit> {
        let mut rows = Vec::new();
        for device in self.driver.launch(None, None)?.devices()? {
            let features = Feature::offered_by(&device.profile);
            let names = |set: enumset::EnumSet<Feature>| {
                set.iter().map(|feature| feature.to_string()).collect::<Vec<_>>().join(", ")
            };
            let command_buffers =
                device.command_buffers.map(|[major, minor, patch]| format!("{major}.{minor}.{patch}"));
            if json {
                let clshake::device::DeviceInfo {
                    index,
                    name,
                    platform,
                    version,
                    driver,
                    loader,
                    is_gpu,
                    ..
                } = device;
                rows.push(json!({
                    "index": index, "name": name, "platform": platform, "version": version, "driver": driver, "loader": loader,
                    "gpu": is_gpu, "command_buffers": command_buffers, "features": features,
                }));
                continue;
            }
            say!(
                "{}: {}\n   platform: {}\n   version:  {}\n   driver:   {}",
                device.index,
                device.name,
                device.platform,
                device.version,
                device.driver
            );
            let wrap = textwrap::Options::new(100).subsequent_indent("             ");
            say!(
                "{}",
                textwrap::fill(
                    &format!("   features: {}", names(features)),
                    wrap.word_splitter(textwrap::WordSplitter::NoHyphenation)
                )
            );
            command_buffers.iter().for_each(|version| say!("   cl_khr_command_buffer {version}"));
            if !features.complement().is_empty() {
                say!("   lacks:    {}", names(features.complement()));
            }
        }
        if json {
            print_json(&rows)?;
        }
        Ok(Exit::Clean)
    }
}
