//! Products, convolutions and pooling of odd sizes.
//!
//! An op is listed with the letters of its operands' dimensions. `H` and `W` are what the windows `y` and `x` cover
//! as they slide over the output's `h` and `w`.

use std::collections::BTreeMap;

use super::{Tensor, typed};
use crate::generate::types::{Scalar, Ty};
use crate::generate::writer::Writer;

/// Beyond this many points, sizes are not made larger.
const MAX_POINTS: usize = 20_000;

const PRODUCTS: &[(&str, [&str; 3])] = &[
    ("matmul", ["mk", "kn", "mn"]),
    ("matmul", ["mk", "kn", "mn"]),
    ("batch_matmul", ["bmk", "bkn", "bmn"]),
    ("batch_reduce_matmul", ["bmk", "bkn", "mn"]),
    ("matvec", ["mk", "k", "m"]),
    ("vecmat", ["k", "kn", "n"]),
    ("dot", ["k", "k", ""]),
    ("mmt4d", ["mkil", "nkjl", "mnij"]),
    ("contract", ["mk", "nk", "mn"]),
    ("contract", ["km", "kn", "nm"]),
    ("contract", ["bmk", "kn", "mbn"]),
];

const WINDOWS: &[(&str, [&str; 3])] = &[
    ("conv_1d_nwc_wcf", ["nWc", "xcf", "nwf"]),
    ("conv_1d_ncw_fcw", ["ncW", "fcx", "nfw"]),
    ("conv_2d_nhwc_hwcf", ["nHWc", "yxcf", "nhwf"]),
    ("conv_2d_nhwc_fhwc", ["nHWc", "fyxc", "nhwf"]),
    ("conv_2d_nchw_fchw", ["ncHW", "fcyx", "nfhw"]),
    ("conv_2d_nchw_fchw", ["ncHW", "fcyx", "nfhw"]),
    ("conv_2d_ngchw_gfchw", ["ngcHW", "gfcyx", "ngfhw"]),
    ("depthwise_conv_2d_nhwc_hwc", ["nHWc", "yxc", "nhwc"]),
    ("depthwise_conv_2d_nchw_chw", ["ncHW", "cyx", "nchw"]),
    ("pooling_nchw_max", ["ncHW", "yx", "nchw"]),
    ("pooling_nhwc_sum", ["nHWc", "yx", "nhwc"]),
    ("pooling_nwc_min", ["nWc", "x", "nwc"]),
];

type Sizes = BTreeMap<char, usize>;

impl Writer {
    /// A size for each loop. The choices may be too large for all to get one.
    fn loop_sizes(&mut self, operands: [&str; 3], choices: impl Fn(char) -> &'static [usize]) -> Sizes {
        let mut sizes: Sizes =
            operands.concat().chars().filter(char::is_ascii_lowercase).map(|letter| (letter, 1)).collect();
        let letters: Vec<char> = sizes.keys().copied().collect();
        for letter in self.shuffled(letters.len()).into_iter().map(|position| letters[position]) {
            let size = self.dice.pick(choices(letter));
            if sizes.values().map(|&size| size.max(1)).product::<usize>() * size <= MAX_POINTS {
                sizes.insert(letter, size);
            }
        }
        sizes
    }

    /// Writes a named op that accumulates. Its inputs may be narrower than its output.
    fn accumulation(&mut self, head: String, operands: [&str; 3], sizes: &Sizes) -> Tensor {
        let wide = self.accumulator_type();
        let narrow =
            if wide.width() > 8 && self.dice.one_in(4) && !wide.is_float() { Ty::of(Scalar::Int(8)) } else { wide };
        let [a, b, init] = [0, 1, 2].map(|position| {
            let sizes: Vec<usize> = operands[position].chars().map(|letter| sizes[&letter]).collect();
            self.exact_tensor(if position == 2 { wide } else { narrow }, &sizes)
        });
        let result = self
            .tensor_op(&init.ty, format!("linalg.{head} ins({}) outs({init} : {1}) -> {1}", typed(&[a, b]), init.ty));
        if self.dice.one_in(2) { self.updated(result) } else { result }
    }

    pub(super) fn product(&mut self) -> Tensor {
        let (name, operands) = self.dice.pick(PRODUCTS);
        let sizes = self.loop_sizes(operands, |letter| match letter {
            'm' | 'n' | 'k' => &[0, 1, 1, 2, 3, 3, 5, 7, 7, 8, 13, 16, 17, 17, 31, 33, 49, 67],
            _ => &[1, 2, 3, 4],
        });
        let spelt = |letters: &mut dyn Iterator<Item = char>| letters.map(String::from).collect::<Vec<_>>().join(", ");
        let map = |operand: &str| {
            format!("affine_map<({}) -> ({})>", spelt(&mut sizes.keys().copied()), spelt(&mut operand.chars()))
        };
        let maps = if name == "contract" {
            format!(" indexing_maps = [{}]", operands.map(map).join(", "))
        } else {
            String::new()
        };
        self.accumulation(format!("{name}{maps}"), operands, &sizes)
    }

    pub(super) fn convolution(&mut self) -> Tensor {
        let (name, operands) = self.dice.pick(WINDOWS);
        let mut sizes = self.loop_sizes(operands, |letter| match letter {
            'c' | 'f' => &[1, 2, 3, 5, 8, 17, 19],
            'h' | 'w' => &[1, 2, 3, 5, 7, 9, 18],
            'x' | 'y' => &[1, 2, 3, 3],
            _ => &[1, 1, 2, 3],
        });
        let (mut strides, mut dilations) = (Vec::new(), Vec::new());
        for (covered, output, window) in
            [('H', 'h', 'y'), ('W', 'w', 'x')].into_iter().filter(|it| operands[0].contains(it.0))
        {
            let (stride, dilation, unread) =
                (self.dice.pick(&[1, 1, 2]), self.dice.pick(&[1, 1, 1, 2]), self.dice.below(2));
            sizes.insert(covered, (sizes[&output] - 1) * stride + (sizes[&window] - 1) * dilation + 1 + unread);
            strides.push(stride);
            dilations.push(dilation);
        }
        let [strides, dilations] =
            [strides, dilations].map(|steps| format!("dense<{steps:?}> : tensor<{}xi64>", steps.len()));
        self.accumulation(format!("{name} {{strides = {strides}, dilations = {dilations}}}"), operands, &sizes)
    }
}
