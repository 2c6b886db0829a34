//! Reading a data set as training would.

use cinetik::Result;
use cinetik::io::{Builder, Shuffle, Source};

/// Reads the first minibatches. The bits of `settings` choose how.
pub fn exercise(settings: u8, builder: Result<Builder>) {
    _ = builder.and_then(|builder| read(settings, builder));
}

fn read(settings: u8, builder: Builder) -> Result<()> {
    let builder = builder.max_sweeps(2).max_errors(usize::from(settings & 3));
    let builder = if settings & 4 == 0 { builder.shuffle(Shuffle::Off) } else { builder };
    let builder = match settings >> 3 & 3 {
        1 => builder.frame_mode(),
        2 => builder.truncate(2),
        _ => builder,
    };
    let mut source = builder.build()?;
    for _ in 0..4 {
        source.next_minibatch(8)?;
    }
    let place = source.checkpoint()?;
    source.restore(&place)
}
