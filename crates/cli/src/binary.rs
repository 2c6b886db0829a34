//! Converts data from the CNTK text format to the binary one.

use std::path::Path;

use cinetik_core::{DataType, Result};
use cinetik_io::{CbfWriter, CtfDeserializer, MinibatchSource, Shuffle, Source, StreamInformation};

#[derive(clap::Args)]
pub struct Binary {
    /// Makes this a conversion of data from CTF to CBF, and names a stream to keep, such as words=w:943:sparse
    #[arg(long = "stream", value_name = "NAME[=FIELD]:SIZE[:sparse]", value_parser = stream, conflicts_with = "format")]
    streams: Vec<StreamInformation>,
    /// Stores the streams as f64
    #[arg(long, requires = "streams")]
    double: bool,
}

fn stream(text: &str) -> Result<StreamInformation, &'static str> {
    let (text, is_sparse) =
        text.strip_suffix(":sparse").map_or((text.trim_end_matches(":dense"), false), |rest| (rest, true));
    let sized = text.rsplit_once(':').and_then(|(names, size)| Some((names, size.parse::<usize>().ok()?)));
    let (names, size) = sized.ok_or("a colon and the size of a sample must follow the name")?;
    let (name, field) = names.split_once('=').unwrap_or((names, names));
    Ok(StreamInformation { is_sparse, ..StreamInformation::dense(name, size).field(field) })
}

impl Binary {
    pub fn is_wanted(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Tells how many sequences were written.
    pub fn convert(self, from: &Path, to: &Path) -> Result<usize> {
        let data_type = if self.double { DataType::Float64 } else { DataType::Float32 };
        let text = CtfDeserializer::open(from, self.streams.into_iter().map(|stream| stream.data_type(data_type)))?;
        let mut source = MinibatchSource::builder(text).shuffle(Shuffle::Off).max_sweeps(1).build()?;
        let mut writer = CbfWriter::create(to, source.streams().to_vec())?;
        let sequences = writer.write_all(&mut source)?;
        writer.finish().map(|()| sequences)
    }
}
