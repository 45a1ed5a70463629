//! The `playlog` command.

fn main() -> std::process::ExitCode {
    playlog::run()
}
