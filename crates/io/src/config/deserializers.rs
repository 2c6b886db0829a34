use std::path::Path;

use cinetik_core::{DataType, Dictionary, DictionaryValue, Result, Shape, ensure, invalid};

use super::transforms::transform;
use super::{choice, flag, size_pair};
use crate::{
    CbfDeserializer, CtfDeserializer, Deserializer, HtkDeserializer, ImageDeserializer, MlfDeserializer,
    StreamInformation,
};

/// The deserializer that `config` describes by its `type`, `file` and `input`. The speech types give one for each input.
pub fn deserializers_from_config(config: &Dictionary) -> Result<Vec<Box<dyn Deserializer>>> {
    let (kind, inputs) = (config.required::<&str>("type")?, inputs(config)?);
    let one = |deserializer: Box<dyn Deserializer>| Ok(vec![deserializer]);
    let file = || config.required::<&str>("file");
    ensure!(!inputs.is_empty() || kind == "CNTKBinaryFormatDeserializer", "{kind} needs at least one stream");
    match kind {
        "CNTKTextFormatDeserializer" => one(Box::new(text(config, &inputs)?)),
        "CNTKBinaryFormatDeserializer" => one(Box::new(binary(file()?, &inputs)?.data_type(precision(config)?))),
        "ImageDeserializer" => one(Box::new(images(ImageDeserializer::open(file()?)?, config, &inputs)?)),
        "Base64ImageDeserializer" => one(Box::new(images(ImageDeserializer::open_base64(file()?)?, config, &inputs)?)),
        "HTKFeatureDeserializer" => inputs.iter().map(features).collect(),
        "HTKMLFDeserializer" => inputs.iter().map(|input| labels(input, false)).collect(),
        "HTKMLFBinaryDeserializer" => inputs.iter().map(|input| labels(input, true)).collect(),
        _ => Err(invalid!("there is no deserializer of type '{kind}'")),
    }
}

/// One entry under `input`.
struct Input<'a> {
    name: &'a str,
    config: &'a Dictionary,
    data_type: DataType,
}

fn precision(config: &Dictionary) -> Result<DataType> {
    Ok(choice(config, "precision", &[("float", DataType::Float32), ("double", DataType::Float64)])?.unwrap_or_default())
}

fn inputs(config: &Dictionary) -> Result<Vec<Input<'_>>> {
    let data_type = precision(config)?;
    let entries = config.optional::<&Dictionary>("input")?.into_iter().flat_map(|entries| entries.iter());
    entries.map(|(name, own)| Ok(Input { name, config: own.try_into()?, data_type })).collect()
}

impl Input<'_> {
    fn within<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.within(format_args!("stream '{}'", self.name)))
    }

    fn shape(&self) -> Result<Shape> {
        self.within(match self.config.get("dim") {
            Some(DictionaryValue::Vector(_)) => self.config.required::<Vec<usize>>("dim").map(Shape::from),
            Some(_) => self.config.required::<usize>("dim").map(Shape::from),
            None => Err(invalid!("its shape is missing")),
        })
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.within(flag(self.config, key)).map(Option::unwrap_or_default)
    }

    fn stream(&self) -> Result<StreamInformation> {
        Ok(StreamInformation {
            is_sparse: self.within(choice(self.config, "format", &[("dense", false), ("sparse", true)]))? == Some(true),
            defines_minibatch_size: self.flag("definesMBSize")?,
            field: self.within(self.config.optional::<String>("alias"))?.filter(|alias| !alias.is_empty()),
            ..StreamInformation::dense(self.name, self.shape()?).data_type(self.data_type)
        })
    }
}

fn text(config: &Dictionary, inputs: &[Input]) -> Result<CtfDeserializer> {
    let streams = inputs.iter().map(Input::stream).collect::<Result<Vec<_>>>()?;
    let deserializer = CtfDeserializer::open(config.required::<&str>("file")?, streams)?;
    match config.optional::<usize>("chunkSizeInBytes")? {
        Some(bytes) => deserializer.chunk_bytes(bytes as u64),
        None => Ok(deserializer),
    }
}

fn binary(file: &str, inputs: &[Input]) -> Result<CbfDeserializer> {
    let mut deserializer = CbfDeserializer::open(file)?;
    let stored = deserializer.streams().to_vec();
    let find = |field: &str| stored.iter().find(|stream| stream.name == field);
    for input in inputs {
        // A file converted from text has the stream's name, while the script may still give the text's field.
        let alias = input.config.optional::<&str>("alias")?;
        let field = alias.filter(|alias| find(alias).is_some() || find(input.name).is_none()).unwrap_or(input.name);
        deserializer = deserializer.rename(field, input.name)?;
        if let Some(stream) = find(field).filter(|_| input.config.contains_key("dim")) {
            let (name, shape) = (input.name, input.shape()?);
            ensure!(
                shape.total_size()? == stream.width()?,
                "stream '{name}' has shape {} in {file}, not {shape}",
                stream.shape
            );
        }
        if input.flag("definesMBSize")? {
            deserializer = deserializer.defines_minibatch_size(field)?;
        }
    }
    Ok(deserializer)
}

fn images(mut deserializer: ImageDeserializer, config: &Dictionary, inputs: &[Input]) -> Result<ImageDeserializer> {
    for input in inputs {
        deserializer = match input.within(input.config.optional("labelDim"))? {
            Some(classes) => deserializer.labels(input.name, classes)?,
            None => {
                let listed = input.within(input.config.optional::<Vec<&Dictionary>>("transforms"))?;
                let transforms: Result<Vec<_>> = listed.into_iter().flatten().map(transform).collect();
                deserializer.images(input.name, input.within(transforms)?.into_iter().flatten())?
            }
        }
        .data_type(input.data_type);
    }
    Ok(if flag(config, "grayscale")? == Some(true) { deserializer.grayscale() } else { deserializer })
}

fn features(input: &Input) -> Result<Box<dyn Deserializer>> {
    let script = input.within(input.config.required::<&str>("scpFile"))?;
    let mut deserializer = HtkDeserializer::open(script, input.stream()?)?;
    if let Some((before, after)) =
        input.within(size_pair(input.config, "contextWindow"))?.filter(|&pair| pair != (0, 0))
    {
        deserializer = deserializer.context(before, after)?;
    }
    if let Some(frames) = input.within(input.config.optional("maxSequenceLength"))? {
        deserializer = deserializer.max_length(frames);
    }
    Ok(Box::new(if input.flag("expandToUtterance")? { deserializer.broadcast()? } else { deserializer }))
}

fn labels(input: &Input, is_binary: bool) -> Result<Box<dyn Deserializer>> {
    let files: Vec<&str> = input.within(match input.config.get("mlfFile") {
        Some(DictionaryValue::Vector(_)) => input.config.required("mlfFile"),
        _ => input.config.required("mlfFile").map(|file| vec![file]),
    })?;
    let states = input.within(input.config.optional::<&str>("labelMappingFile"))?.filter(|path| !path.is_empty());
    let stream = StreamInformation { is_sparse: true, ..input.stream()? };
    let deserializer = match is_binary {
        true => MlfDeserializer::open_binary(&files, stream)?,
        false => MlfDeserializer::open(&files, states.map(Path::new), stream)?,
    };
    Ok(Box::new(if input.flag("phoneBoundaries")? { deserializer.phone_boundaries() } else { deserializer }))
}
