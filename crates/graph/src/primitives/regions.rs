//! Pooling over regions of interest.

use std::ops::{Range, RangeInclusive};

use cinetik_core::{DataType, Dictionary, Result, Shape, ensure, try_collect};
use cinetik_cpu::map_in_parallel;
use cinetik_ir::{self as ir, Builder, Id};

use super::geometry::require;
use super::host::{in_space, on_host};
use super::{Family, OpCode, PoolingType};
use crate::Type;
use crate::lower::Lowering;

/// Takes an image (channels, height, width) and a row (left, top, right, bottom) for each region, ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct RegionPool {
    pub kind: PoolingType,
    /// The height and width of the grid into which each region is cut.
    pub grid: Shape,
    /// The image's pixels for each unit of the regions.
    pub scale: f64,
}

impl Family for RegionPool {
    fn code(&self) -> OpCode {
        OpCode::ROIPooling
    }

    fn read(code: OpCode, attributes: &Dictionary) -> Result<Option<Self>> {
        if code != OpCode::ROIPooling {
            return Ok(None);
        }
        Ok(Some(Self {
            kind: PoolingType::from_number(attributes.optional("poolingType")?.unwrap_or(0))?,
            grid: attributes.required("roiOutputShape")?,
            scale: attributes.optional("spatialScale")?.unwrap_or(1.0),
        }))
    }

    fn attributes(&self, _: &[Type]) -> Dictionary {
        let all = Dictionary::new().with("poolingType", self.kind as usize);
        all.with("roiOutputShape", self.grid.clone()).with("spatialScale", self.scale)
    }

    fn arity(&self) -> RangeInclusive<usize> {
        2..=2
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let (image, regions, grid) = (&inputs[0], &inputs[1], &self.grid);
        ensure!(grid.rank() == 2 && grid.total_size()? > 0, "the output shape must be a height and width, not {grid}");
        require!(image.rank() == 3 && !image.contains(&0), "the image must have channels, height and width");
        let fits = regions.rank() == 2 && regions[0] > 0 && (regions[1] == 4 || !Shape::is_size(regions[1]));
        require!(fits, "the regions must be rows of left, top, right and bottom");
        Ok(vec![Shape::from([regions[0], image[0]]).append(grid)])
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], outputs: &[ir::Type]) -> Result<Vec<Id>> {
        let [image, regions] = [0, 1].map(|index| in_space(b, inputs[index], outputs[0].space));
        let shape = b.shape(image);
        let (cells, pixels) = ([self.grid[0], self.grid[1]], [shape[1], shape[2]]);
        let grid = Grid { cells, pixels, scale: self.scale, precision: b.data_type() };
        Ok(vec![match self.kind {
            PoolingType::Max => grid.maxima(b, image, regions),
            PoolingType::Average => grid.averages(b, image, regions),
        }])
    }
}

#[derive(Clone, Copy)]
struct Grid {
    cells: [usize; 2],
    pixels: [usize; 2],
    scale: f64,
    /// Cell borders are rounded up and down, so they follow CNTK's only if worked out in its precision.
    precision: DataType,
}

impl Grid {
    /// The pixels of one `cell` of `region` along `axis`, which is 0 for the height.
    fn span(&self, region: &[f64], axis: usize, cell: usize) -> Range<usize> {
        let round = |x| self.precision.round(x);
        let [first, last] = [1 - axis, 3 - axis].map(|corner| round(region[corner] * self.scale).round());
        let step = round((last - first + 1.0).max(1.0) / self.cells[axis] as f64);
        let inside = |at: f64| (at as usize).min(self.pixels[axis]);
        inside(first + round(cell as f64 * step).floor())..inside(first + round((cell + 1) as f64 * step).ceil())
    }

    /// The host finds the pixels, and a lookup takes them, which gives the gradient too.
    fn maxima(self, b: &Builder, image: Id, regions: Id) -> Id {
        let (channels, count, [height, width]) = (b.shape(image)[0], b.shape(regions)[0], self.cells);
        let (area, picks) = (self.pixels[0] * self.pixels[1], count * height * width);
        let found = ir::Type::new(b.space(image), [channels, picks]);
        let [places] = on_host(b, "ROIPooling", &[image, regions], [found], move |args, _| {
            let planes = map_in_parallel(args[0].len() / area, |index| {
                let plane = &args[0][index * area..][..area];
                try_collect((0..picks).map(|pick| {
                    let region = &args[1][4 * (index / channels * count + pick / (height * width))..];
                    let (rows, columns) =
                        (self.span(region, 0, pick / width % height), self.span(region, 1, pick % width));
                    let pixels = rows.flat_map(|y| columns.clone().map(move |x| y * self.pixels[1] + x));
                    pixels
                        .reduce(|best, at| if plane[at] > plane[best] { at } else { best })
                        .map_or(-1.0, |at| at as f64)
                }))
            });
            Ok([planes.into_iter().collect::<Result<Vec<_>>>()?.concat()])
        });
        let picked = b.gather(b.reshape(image, [channels, area, 1]), b.max(places, 0.0));
        let picked = b.select(b.less(places, 0.0), 0.0, b.reshape(picked, [channels, picks]));
        b.permute(b.reshape(picked, [channels, count, height, width]), &[1, 0, 2, 3])
    }

    /// An average over a rectangle is one product along the height and one along the width.
    fn averages(self, b: &Builder, image: Id, regions: Id) -> Id {
        let (channels, count, [height, width]) = (b.shape(image)[0], b.shape(regions)[0], self.cells);
        let types = [0, 1].map(|axis| ir::Type::new(b.space(image), [count, self.cells[axis], self.pixels[axis]]));
        let [down, across] = on_host(b, "ROIPooling", &[regions], types, move |args, _| {
            Ok([0, 1].map(|axis| {
                let cells = args[0].chunks(4).flat_map(|region| (0..self.cells[axis]).map(move |cell| (region, cell)));
                let weights = |span: Range<usize>| {
                    (0..self.pixels[axis]).map(move |at| f64::from(span.contains(&at)) / span.len().max(1) as f64)
                };
                cells.flat_map(|(region, cell)| weights(self.span(region, axis, cell))).collect()
            }))
        });
        let rows = b.reshape(b.permute(image, &[1, 0, 2]), [1, self.pixels[0], channels * self.pixels[1]]);
        let bands = b.batch_matmul(b.reshape(down, [1, count * height, self.pixels[0]]), rows);
        let cells = b.batch_matmul(b.reshape(bands, [count, height * channels, self.pixels[1]]), b.transpose(across));
        b.permute(b.reshape(cells, [count, height, channels, width]), &[0, 2, 1, 3])
    }
}
