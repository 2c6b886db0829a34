use cinetik_core::Dims;

/// How a window slides over an image of up to three axes. Unused outer axes have length one.
///
/// Windowed ops read a row as any number of images, each with its channels last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub input: Dims<3>,
    pub output: Dims<3>,
    pub size: Dims<3>,
    pub stride: Dims<3>,
    pub dilation: Dims<3>,
    /// Where the first window starts: negative with padding, and positive if it skips input.
    pub origin: [isize; 3],
}

impl Window {
    /// The input coordinate under tap `tap` of output `output` along `axis`, or `None` in the padding.
    #[inline]
    pub fn source(&self, axis: usize, output: usize, tap: usize) -> Option<usize> {
        let reach = output * self.stride[axis] + tap * self.dilation[axis];
        reach.checked_add_signed(self.origin[axis]).filter(|&at| at < self.input[axis])
    }

    /// The (tap, input pixel) pairs of output pixel `pixel` that lie inside the image, all as row-major positions.
    pub fn taps(&self, pixel: usize) -> impl Iterator<Item = (usize, usize)> + '_ {
        let split = |at: usize, dims: Dims<3>| [at / dims.product(1..3), at / dims[2] % dims[1], at % dims[2]];
        let output = split(pixel, self.output);
        (0..self.size.size()).filter_map(move |tap| {
            let taps = split(tap, self.size);
            let source = |at, axis| Some(at * self.input[axis] + self.source(axis, output[axis], taps[axis])?);
            Some((tap, (0..3).try_fold(0, source)?))
        })
    }
}

/// Which of a convolution's three tensors is computed from the other two.
///
/// The input is (.., channels), the single kernel (.., channels / groups, filters), and the output (.., filters).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConvPass {
    /// From the input and the kernel.
    Output,
    /// From the output and the kernel: a transposed convolution.
    Input,
    /// From the input and the output, summed over all rows.
    Kernel,
}

/// What a pooling does with each window. Padding takes no part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pooling {
    /// Adds up the window.
    Sum,
    /// The adjoint of `Sum`.
    Spread,
    /// Of two input-sized arguments, takes the second where the first has its first maximum; zero in an empty window.
    Pick,
    /// The adjoint of `Pick`: adds the output-sized second argument where the first has its first maximum.
    Place,
}
