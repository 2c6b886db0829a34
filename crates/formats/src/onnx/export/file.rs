//! Puts a graph into a file, and its weights in another if need be.

use std::path::Path;

use cinetik_core::{Result, ensure, invalid};
use cinetik_graph::Function;
use prost::Message;
use prost::bytes::Bytes;

use crate::atomic::{self, Staged};
use crate::onnx::PRODUCER;
use crate::onnx::proto::{Entry, Model, Opset, Tensor};

const IR_VERSION: i64 = 10;
const OPSET: i64 = 21;
const MAX_MESSAGE: usize = i32::MAX as usize;
/// Smaller tensors stay in the model, where shape inference can see them.
const LEAST_EXTERNAL: usize = 1024;

/// Where a model's weights go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Weights {
    /// In the file, unless it would then pass protobuf's limit of 2 GB.
    #[default]
    Inside,
    /// In a file beside it.
    External,
}

fn model(function: &Function) -> Result<Model> {
    Ok(Model {
        ir_version: IR_VERSION,
        producer_name: PRODUCER.into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: Some(super::graph(function)?),
        opsets: vec![Opset { domain: String::new(), version: OPSET }],
    })
}

pub fn to_bytes(function: &Function) -> Result<Vec<u8>> {
    let model = model(function)?;
    ensure!(model.encoded_len() <= MAX_MESSAGE, "an ONNX model of over 2 GB can only be saved to a file");
    Ok(model.encode_to_vec())
}

/// Exports `function`, atomically.
///
/// The name of an external file holds its checksum, so that no model ever meets the weights of another. The file that
/// the replaced model had is removed last.
pub fn save(function: &Function, path: impl AsRef<Path>, weights: Weights) -> Result<()> {
    let (mut model, path) = (model(function)?, path.as_ref());
    let name =
        path.file_name().ok_or_else(|| invalid!("{} is not the name of a file", path.display()))?.to_string_lossy();
    let (mut location, mut data) = (String::new(), None);
    if weights == Weights::External || model.encoded_len() > MAX_MESSAGE {
        let mut tensors = large_tensors(&mut model);
        let contents: Vec<Bytes> = tensors.iter_mut().filter_map(|tensor| tensor.raw.take()).collect();
        let mut checksum = crc32fast::Hasher::new();
        contents.iter().for_each(|bytes| checksum.update(bytes));
        location = format!("{name}.{:08x}.data", checksum.finalize());
        let mut offset = 0;
        for (tensor, bytes) in tensors.into_iter().zip(&contents) {
            let entries =
                [("location", location.clone()), ("offset", offset.to_string()), ("length", bytes.len().to_string())];
            tensor.external_data = entries.map(|(key, value)| Entry { key: key.into(), value }).into();
            tensor.is_external = true;
            offset += bytes.len();
        }
        let stage = || {
            Staged::new(path.with_file_name(&location), |out| {
                contents.iter().try_for_each(|bytes| out.write_all(bytes))
            })
        };
        data = (offset > 0).then(stage).transpose()?;
    }
    let old = external_file(path, &name).filter(|old| *old != location);
    data.map(Staged::commit).transpose()?;
    atomic::write(path, |out| out.write_all(&model.encode_to_vec()))?;
    // The save has succeeded even if this fails.
    old.inspect(|old| _ = std::fs::remove_file(path.with_file_name(old)));
    Ok(())
}

fn large_tensors(model: &mut Model) -> Vec<&mut Tensor> {
    let Some(graph) = &mut model.graph else { return Vec::new() };
    let attributes = graph.nodes.iter_mut().flat_map(|node| &mut node.attributes);
    let all = graph.initializers.iter_mut().chain(attributes.filter_map(|attribute| attribute.tensor.as_deref_mut()));
    all.filter(|tensor| tensor.is_external || tensor.raw.as_ref().is_some_and(|raw| raw.len() >= LEAST_EXTERNAL))
        .collect()
}

/// The external file that an earlier save to `path` made.
fn external_file(path: &Path, name: &str) -> Option<String> {
    let mut model = Model::decode(Bytes::from(path.is_file().then(|| std::fs::read(path))?.ok()?)).ok()?;
    let entries = large_tensors(&mut model).into_iter().flat_map(|tensor| &tensor.external_data);
    let is_ours = |file: &&String| {
        let checksum = file.strip_prefix(name).and_then(|rest| rest.strip_prefix('.')?.strip_suffix(".data"));
        checksum.is_some_and(|digits| digits.len() == 8 && u32::from_str_radix(digits, 16).is_ok())
    };
    entries.map(|entry| &entry.value).find(is_ours).cloned()
}
