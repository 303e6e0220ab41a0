//! `clshake completions` and `clshake man`

use std::io::Write;

use clap::{Args, Command};
use clap_complete::Shell;
use clap_mangen::Man;

use super::Exit;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> anyhow::Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "clshake", &mut script);
        say!("{}", String::from_utf8(script)?.trim_end());
        Ok(Exit::Clean)
    }
}

/// One page, with a section for each command.
pub fn man(command: Command) -> anyhow::Result<Exit> {
    let (mut page, mut command) = (Vec::new(), command.disable_help_subcommand(true));
    command.build();
    let main = Man::new(command.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
    ] {
        section(&main, &mut page)?;
    }
    for subcommand in command.get_subcommands() {
        let (man, mut text) = (Man::new(subcommand.clone()), Vec::new());
        for section in
            [Man::render_synopsis_section, Man::render_description_section, Man::render_options_section]
        {
            section(&man, &mut text)?;
        }
        writeln!(
            page,
            ".SH \"clshake {}\"\n{}",
            subcommand.get_name(),
            String::from_utf8(text)?.replace("\n.SH ", "\n.SS ").trim_end()
        )?;
    }
    writeln!(page, ".SH \"EXIT STATUS\"\n{}", super::EXIT_HELP.trim_start_matches("Exit status: "))?;
    say!("{}", String::from_utf8(page)?.trim_end());
    Ok(Exit::Clean)
}
