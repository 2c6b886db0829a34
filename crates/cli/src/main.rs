fn main() -> std::process::ExitCode {
    cinetik_cli::run(std::env::args_os()).into()
}
