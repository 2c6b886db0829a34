// Windows over channels-last images. Pixels are numbered through all images.

template <int INPUT, int OUTPUT, int SIZE, int STRIDE, int DILATION, int ORIGIN> struct Axis {
    static constexpr unsigned input = INPUT, output = OUTPUT, size = SIZE;

    static bool source(unsigned out, unsigned tap, unsigned& in) {
        in = out * STRIDE + tap * DILATION + ORIGIN;
        return (ORIGIN >= 0 && (OUTPUT - 1) * STRIDE + (SIZE - 1) * DILATION + ORIGIN < INPUT) || in < INPUT;
    }

    static bool target(unsigned in, unsigned tap, unsigned& out) {
        unsigned reach = in - tap * DILATION - ORIGIN;
        out = reach / STRIDE;
        return reach % STRIDE == 0 && out < OUTPUT;
    }
};

template <class Z, class Y, class X> struct Window {
    static constexpr unsigned TAPS = Z::size * Y::size * X::size;
    static constexpr I INPUT = I(Z::input) * Y::input * X::input, OUTPUT = I(Z::output) * Y::output * X::output;

    // The input pixel under a tap of an output pixel, unless that is in the padding.
    static bool source(I pixel, unsigned tap, I& found) {
        unsigned z, y, x;
        bool inside = Z::source(pixel / (X::output * Y::output) % Z::output, tap / (X::size * Y::size) % Z::size, z)
                    & Y::source(pixel / X::output % Y::output, tap / X::size % Y::size, y)
                    & X::source(pixel % X::output, tap % X::size, x);
        found = pixel / OUTPUT * INPUT + (I(z) * Y::input + y) * X::input + x;
        return inside;
    }

    // The output pixel that has an input pixel under a tap, if there is one.
    static bool target(I pixel, unsigned tap, I& found) {
        unsigned z, y, x;
        bool inside = Z::target(pixel / (X::input * Y::input) % Z::input, tap / (X::size * Y::size) % Z::size, z)
                    & Y::target(pixel / X::input % Y::input, tap / X::size % Y::size, y)
                    & X::target(pixel % X::input, tap % X::size, x);
        found = pixel / INPUT * OUTPUT + (I(z) * Y::output + y) * X::output + x;
        return inside;
    }
};

// Element `e` of each `cinetik_ir::Pooling`. The adjoints gather rather than scatter, so their sums have one order.
template <class W, I CHANNELS> struct Pool {
    static T Sum(const T* x, I e) {
        T sum = 0;
        I pixel;
        _Pragma("unroll 8") for (unsigned tap = 0; tap < W::TAPS; tap++)
            if (W::source(e / CHANNELS, tap, pixel)) sum += x[pixel * CHANNELS + e % CHANNELS];
        return sum;
    }

    static T Spread(const T* y, I e) {
        T sum = 0;
        I pixel;
        for (unsigned tap = 0; tap < W::TAPS; tap++)
            if (W::target(e / CHANNELS, tap, pixel)) sum += y[pixel * CHANNELS + e % CHANNELS];
        return sum;
    }

    static bool first_maximum(const T* x, I e, I& best) {
        bool found = false;
        T largest = 0;
        I pixel;
        for (unsigned tap = 0; tap < W::TAPS; tap++) {
            if (!W::source(e / CHANNELS, tap, pixel)) continue;
            I at = pixel * CHANNELS + e % CHANNELS;
            if (!found || x[at] > largest) found = true, best = at, largest = x[at];
        }
        return found;
    }

    static T Pick(const T* x, const T* values, I e) {
        I best;
        return first_maximum(x, e, best) ? values[best] : T(0);
    }

    static T Place(const T* x, const T* y, I e) {
        T sum = 0;
        I pixel, best;
        for (unsigned tap = 0; tap < W::TAPS; tap++) {
            if (!W::target(e / CHANNELS, tap, pixel)) continue;
            I at = pixel * CHANNELS + e % CHANNELS;
            if (first_maximum(x, at, best) && best == e) sum += y[at];
        }
        return sum;
    }
};
