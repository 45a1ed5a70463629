fn main() -> std::process::ExitCode {
    playlog::run()
}
