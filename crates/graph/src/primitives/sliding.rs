//! Where the windows of a convolution or pooling lie.

use cinetik_core::{Dictionary, Dims, Result, Shape, ensure};
use cinetik_ir::Window;

use super::geometry::{checked, require};

/// How a window moves. Each list ends at the innermost axis, and its first item serves the window's axes before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sliding {
    pub strides: Vec<usize>,
    pub dilation: Vec<usize>,
    /// Whether to pad so that there is one window for every stride, with as much padding on one side as on the other.
    pub auto_padding: Vec<bool>,
    /// The padding before each axis that has no automatic one.
    pub lower_pad: Vec<usize>,
    pub upper_pad: Vec<usize>,
    /// Whether a last window that does not fit counts.
    pub round_up: bool,
}

impl Default for Sliding {
    fn default() -> Self {
        Self::new(vec![1], vec![false])
    }
}

/// `list` with an item for each of `rank` axes, of which the last `covered` are the window's.
pub(super) fn spread<T: Copy>(list: &[T], covered: usize, rank: usize, outside: T) -> Vec<T> {
    let added = |inward: usize| if inward < covered { list.first().copied().unwrap_or(outside) } else { outside };
    (list.len()..rank).rev().map(added).chain(list.iter().copied()).collect()
}

/// A list of flags in the order of CNTK's files, or back.
pub(super) fn reversed(flags: &[bool]) -> Vec<bool> {
    flags.iter().rev().copied().collect()
}

impl Sliding {
    pub fn new(strides: Vec<usize>, auto_padding: Vec<bool>) -> Self {
        Self { strides, dilation: vec![1], auto_padding, lower_pad: vec![0], upper_pad: vec![0], round_up: false }
    }

    pub(super) fn read(attributes: &Dictionary) -> Result<Self> {
        let sizes = |key, default| {
            Ok::<_, cinetik_core::Error>(match attributes.optional::<Shape>(key)? {
                Some(sizes) => sizes.to_vec(),
                None => vec![default],
            })
        };
        Ok(Self {
            strides: sizes("strides", 1)?,
            dilation: sizes("dilation", 1)?,
            auto_padding: reversed(&attributes.required::<Vec<bool>>("autoPadding")?),
            lower_pad: sizes("lowerPad", 0)?,
            upper_pad: sizes("upperPad", 0)?,
            round_up: attributes.optional("ceilOutDim")?.unwrap_or(false),
        })
    }

    /// The attributes that convolutions and poolings share.
    pub(super) fn attributes(&self) -> Dictionary {
        Dictionary::new()
            .with("strides", Shape::from(&self.strides[..]))
            .with("autoPadding", reversed(&self.auto_padding))
            .with("lowerPad", Shape::from(&self.lower_pad[..]))
            .with("upperPad", Shape::from(&self.upper_pad[..]))
    }

    /// The same with an item for each of `rank` axes, of which the last `covered` are the window's.
    pub fn spread(&self, covered: usize, rank: usize) -> Self {
        Self {
            strides: spread(&self.strides, covered, rank, 1),
            dilation: spread(&self.dilation, covered, rank, 1),
            auto_padding: spread(&self.auto_padding, covered, rank, false),
            lower_pad: spread(&self.lower_pad, covered, rank, 0),
            upper_pad: spread(&self.upper_pad, covered, rank, 0),
            round_up: self.round_up,
        }
    }

    /// How a window of shape `window` moves along each of `rank` axes.
    pub fn along(&self, window: &[usize], rank: usize) -> Result<Vec<Slide>> {
        ensure!(window.len() <= rank, "a window of rank {} does not fit an operand of rank {rank}", window.len());
        let all = self.spread(window.len(), rank);
        let lists = [&all.strides, &all.dilation, &all.lower_pad, &all.upper_pad];
        let fit = lists.iter().all(|list| list.len() == rank) && all.auto_padding.len() == rank;
        ensure!(fit, "strides, dilation and padding can have at most one item for each of the {rank} axes");
        let sizes = spread(window, 0, rank, 1);
        let slide = |axis: usize| {
            let [stride, dilation, lower, upper] = lists.map(|list| list[axis]);
            let (size, is_padded) = (sizes[axis], all.auto_padding[axis]);
            let in_range = |n: usize| n <= i32::MAX as usize;
            ensure!(size > 0, "a window cannot be empty, but its shape is {}", Shape::from(window));
            ensure!(stride > 0 && dilation > 0, "strides and dilation must be 1 or more");
            ensure!([stride, dilation, lower, upper].into_iter().all(in_range), "a stride or padding is too large");
            ensure!(in_range(size) || !Shape::is_size(size), "window size {size} is too large");
            Ok(Slide {
                size,
                stride,
                dilation,
                padding: (!is_padded).then_some([lower, upper]),
                round_up: all.round_up,
            })
        };
        (0..rank).map(slide).collect()
    }
}

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    pub size: usize,
    pub stride: usize,
    pub dilation: usize,
    /// The padding before and after, unless it is automatic.
    pub padding: Option<[usize; 2]>,
    pub round_up: bool,
}

impl Slide {
    /// From the window's first tap to its last.
    pub(super) fn reach(&self) -> usize {
        (self.size - 1) * self.dilation
    }

    /// The number of windows on an axis of length `input`.
    pub fn count(&self, input: usize) -> Result<usize> {
        if let Some(stand_in) = super::geometry::unsettled([&input, &self.size]) {
            return Ok(stand_in);
        }
        ensure!(input > 0, "a window cannot slide along an empty axis");
        let mut room = input - 1;
        if let Some([lower, upper]) = self.padding {
            let (needed, padded) = (self.reach() + 1, input + lower + upper);
            ensure!(
                needed <= padded,
                "a window of {needed} does not fit an axis of {padded}: pad it, or use a smaller one"
            );
            room = padded - needed;
        }
        Ok(1 + if self.round_up { room.div_ceil(self.stride) } else { room / self.stride })
    }

    /// The length of the shortest axis that has `count` windows.
    pub fn shortest_input(&self, count: usize) -> Result<usize> {
        if let Some(stand_in) = super::geometry::unsettled([&count, &self.size]) {
            return Ok(stand_in);
        }
        let [lower, upper] = self.padding.unwrap_or([self.reach(), 0]);
        let starts = checked(count.checked_sub(1).and_then(|gaps| gaps.checked_mul(self.stride)))?;
        Ok((starts + self.reach() + 1).saturating_sub(lower + upper))
    }

    /// Where the first window starts on an axis of length `input`. Automatic padding centres the windows on it.
    pub fn origin(&self, input: usize) -> Result<isize> {
        Ok(match self.padding {
            Some([lower, _]) => -(lower as isize),
            None => {
                let spare = input as isize - 1 - ((self.count(input)? - 1) * self.stride) as isize;
                spare / 2 - (self.reach() / 2) as isize
            }
        })
    }

    /// Whether the windows are just the items of the axis.
    pub(super) fn is_identity(&self) -> bool {
        self.size == 1 && self.stride == 1 && self.padding.is_none_or(|padding| padding == [0, 0])
    }
}

/// The IR's window for images of shape `input`. Axes before the last three can only count images.
pub(super) fn window(slides: &[Slide], input: &[usize]) -> Result<Window> {
    let first = slides.len().saturating_sub(3);
    require!(slides[..first].iter().all(Slide::is_identity), "a window can slide along the last three axes only");
    let ones = Dims([1; 3]);
    let mut window = Window { input: ones, output: ones, size: ones, stride: ones, dilation: ones, origin: [0; 3] };
    for (axis, (slide, &length)) in (0..3).rev().zip(slides.iter().zip(input).rev()) {
        (window.input[axis], window.output[axis]) = (length, slide.count(length)?);
        (window.size[axis], window.stride[axis], window.dilation[axis]) = (slide.size, slide.stride, slide.dilation);
        window.origin[axis] = slide.origin(length)?;
    }
    Ok(window)
}
