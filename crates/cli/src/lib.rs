//! The `cinetik` command. It is a library so that the Python package can install it too.

mod bench;
mod binary;
mod data;
mod eval;
mod inspect;
mod model;
mod table;

use std::ffi::OsString;
use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;

use cinetik_core::{Error, Result, invalid};
use cinetik_formats::{Format, atomic, plot};
use clap::Parser;

use model::Model;

/// Works with CNTK (v1 and v2) and ONNX models.
#[derive(Parser)]
#[command(name = "cinetik", bin_name = "cinetik", version)]
enum Command {
    /// Lists a model's inputs, outputs and layers, with their parameter counts
    Inspect(Model),
    /// Runs a model on CTF, CSV or .npy data
    Eval(eval::Eval),
    /// Saves a model in another format, or CTF data as CBF
    Convert {
        #[command(flatten)]
        model: Model,
        /// The new file
        to: PathBuf,
        /// cntk, cntk-v1, onnx, onnx-external or safetensors [default: by the extension, or else cntk]
        #[arg(long)]
        format: Option<Format>,
        #[command(flatten)]
        binary: binary::Binary,
    },
    /// Draws a model's graph
    Plot {
        #[command(flatten)]
        model: Model,
        /// An .svg or .dot file
        to: PathBuf,
    },
    /// Times a model on made-up data
    Bench(bench::Bench),
}

/// Runs the command line `arguments`, which start with the program's name, and gives its exit status.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = match Command::try_parse_from(arguments) {
        Ok(command) => command,
        Err(usage) => return usage.print().map_or(1, |()| usage.exit_code() as u8),
    };
    let mut out = BufWriter::new(std::io::stdout().lock());
    match command.run(&mut out).and_then(|()| printed(out.flush())) {
        Ok(()) => 0,
        // A reader such as `head` has seen enough.
        Err(Error::Io { source, .. }) if source.kind() == ErrorKind::BrokenPipe => 0,
        Err(error) => {
            eprintln!("cinetik: {error}");
            1
        }
    }
}

fn printed(result: std::io::Result<()>) -> Result<()> {
    result.map_err(Error::io("standard output"))
}

impl Command {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Inspect(model) => printed(out.write_all(inspect::report(&model.open()?).as_bytes())),
            Self::Eval(eval) => eval.run(out),
            Self::Convert { model, to, binary, .. } if binary.is_wanted() => {
                printed(writeln!(out, "{} sequences written", binary.convert(&model.model, &to)?))
            }
            Self::Convert { model, to, format, .. } => {
                format.unwrap_or_else(|| Format::of(&to)).save(&model.open()?, to)
            }
            Self::Plot { model, to } => {
                let picture = match to.extension().and_then(|extension| extension.to_str()) {
                    Some("svg") => plot::svg(&model.open()?),
                    Some("dot") => plot::dot(&model.open()?),
                    _ => return Err(invalid!("{} must end in .svg or .dot", to.display())),
                };
                atomic::write(to, |file| file.write_all(picture.as_bytes()))
            }
            Self::Bench(bench) => printed(out.write_all(bench.report()?.as_bytes())),
        }
    }
}
