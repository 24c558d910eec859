//! The program. The Python package's `markhive` command runs the same code.

fn main() -> std::process::ExitCode {
    markhive_cli::main(std::env::args_os().collect()).into()
}
