//! The named ops that are no more than a row: a name, a [`Formula`] and a [`Payload`].

use std::any::Any;

use spirula_ir::prelude::*;

use super::ElementwiseKind::*;
use super::formula::Formula;
use super::payload::Payload::{self, *};
use super::structured::{Form, Indexing};
use super::{Fill, WindowSteps};
use crate::interfaces::DestinationStyle;

const WINDOW: &[SlotDef] = &[window_attr("strides"), window_attr("dilations")];

const fn window_attr(name: &'static str) -> SlotDef {
    SlotDef { name, key: Key::new(name), constraint: &WindowSteps::CONSTRAINT, presence: Presence::Optional }
}

/// An op that is declared as [`Fill`] is, but for its attributes and its form.
const fn like_fill(
    name: &'static str,
    attrs: &'static [SlotDef],
    interfaces: &'static [&'static (dyn Any + Sync)],
) -> OpDef {
    let like = Fill::DEF;
    let mut def = OpDef::new(name, like.operands, like.results, attrs, like.regions, &[]);
    (def.traits, def.interfaces) = (like.traits, interfaces);
    (def.parse, def.print, def.verify) = (like.parse, like.print, like.verify);
    (def.fold, def.canonicalize) = (like.fold, like.canonicalize);
    def
}

macro_rules! table {
    (
        pointwise { $($function:literal: $kind:ident;)* }
        plain { $($plain:literal: $plain_formula:literal, $plain_payload:expr;)* }
        strided { $($strided:literal: $formula:literal, $payload:expr;)* }
    ) => {
        pub(super) static OPS: &[&OpDef] = &[
            $(table!($function, &[], Indexing::Pointwise, Payload::Apply($kind)),)*
            $(table!($plain, &[], Indexing::Formula(Formula($plain_formula)), $plain_payload),)*
            $(table!($strided, WINDOW, Indexing::Formula(Formula($formula)), $payload),)*
        ];
    };
    ($name:literal, $attrs:expr, $indexing:expr, $payload:expr) => {{
        static FORM: Form = Form { indexing: $indexing, payload: Some($payload) };
        static DEF: OpDef = like_fill(concat!("linalg.", $name), $attrs, &[&FORM, &DestinationStyle]);
        &DEF
    }};
}

table! {
    pointwise {
        "exp": Exp;
        "log": Log;
        "abs": Abs;
        "ceil": Ceil;
        "floor": Floor;
        "negf": NegF;
        "reciprocal": Reciprocal;
        "round": Round;
        "sqrt": Sqrt;
        "rsqrt": Rsqrt;
        "square": Square;
        "tanh": Tanh;
        "erf": Erf;
        "add": Add;
        "sub": Sub;
        "mul": Mul;
        "div": Div;
        "div_unsigned": DivUnsigned;
        "max": MaxSigned;
        "min": MinSigned;
        "powf": PowF;
        "select": Select;
    }
    plain {
        "dot": "k: k,k,", MultiplyAdd;
        "matvec": "mk: mk,k,m", MultiplyAdd;
        "vecmat": "nk: k,kn,n", MultiplyAdd;
        "batch_matvec": "bmk: bmk,bk,bm", MultiplyAdd;
        "batch_vecmat": "bnk: bk,bkn,bn", MultiplyAdd;
        "mmt4d": "mnkijl: mkil,nkjl,mnij", MultiplyAdd;
        "batch_mmt4d": "bmnkijl: bmkil,bnkjl,bmnij", MultiplyAdd;
        "quantized_matmul": "mnk: mk,kn,,,mn", QuantizedMultiplyAdd;
        "quantized_batch_matmul": "bmnk: bmk,bkn,,,bmn", QuantizedMultiplyAdd;
        "fill_rng_2d": "mn: ,,,mn", Random;
        "conv_1d": "wx: W,x,w", MultiplyAdd;
        "conv_2d": "hwyx: HW,yx,hw", MultiplyAdd;
        "conv_3d": "dhwzyx: DHW,zyx,dhw", MultiplyAdd;
    }
    strided {
        "conv_1d_nwc_wcf": "nwfxc: nWc,xcf,nwf", MultiplyAdd;
        "conv_1d_ncw_fcw": "nfwcx: ncW,fcx,nfw", MultiplyAdd;
        "conv_2d_nhwc_hwcf": "nhwfyxc: nHWc,yxcf,nhwf", MultiplyAdd;
        "conv_2d_nhwc_hwcf_q": "nhwfyxc: nHWc,yxcf,,,nhwf", QuantizedMultiplyAdd;
        "conv_2d_nhwc_fhwc": "nhwfyxc: nHWc,fyxc,nhwf", MultiplyAdd;
        "conv_2d_nhwc_fhwc_q": "nhwfyxc: nHWc,fyxc,,,nhwf", QuantizedMultiplyAdd;
        "conv_2d_nchw_fchw": "nfhwcyx: ncHW,fcyx,nfhw", MultiplyAdd;
        "conv_2d_nchw_fchw_q": "nfhwcyx: ncHW,fcyx,,,nfhw", QuantizedMultiplyAdd;
        "conv_2d_ngchw_fgchw": "ngfhwcyx: ngcHW,fgcyx,ngfhw", MultiplyAdd;
        "conv_2d_ngchw_gfchw": "ngfhwcyx: ngcHW,gfcyx,ngfhw", MultiplyAdd;
        "conv_2d_ngchw_gfchw_q": "ngfhwcyx: ngcHW,gfcyx,,,ngfhw", QuantizedMultiplyAdd;
        "conv_2d_nhwgc_gfhwc": "nhwgfyxc: nHWgc,gfyxc,nhwgf", MultiplyAdd;
        "conv_2d_nhwgc_gfhwc_q": "nhwgfyxc: nHWgc,gfyxc,,,nhwgf", QuantizedMultiplyAdd;
        "conv_3d_ndhwc_dhwcf": "ndhwfzyxc: nDHWc,zyxcf,ndhwf", MultiplyAdd;
        "conv_3d_ndhwc_dhwcf_q": "ndhwfzyxc: nDHWc,zyxcf,,,ndhwf", QuantizedMultiplyAdd;
        "conv_3d_ncdhw_fcdhw": "nfdhwczyx: ncDHW,fczyx,nfdhw", MultiplyAdd;
        "depthwise_conv_1d_nwc_wc": "nwcx: nWc,xc,nwc", MultiplyAdd;
        "depthwise_conv_1d_ncw_cw": "nwcx: ncW,cx,ncw", MultiplyAdd;
        "depthwise_conv_1d_nwc_wcm": "nwcmx: nWc,xcm,nwcm", MultiplyAdd;
        "depthwise_conv_2d_nhwc_hwc": "nhwcyx: nHWc,yxc,nhwc", MultiplyAdd;
        "depthwise_conv_2d_nhwc_hwc_q": "nhwcyx: nHWc,yxc,,,nhwc", QuantizedMultiplyAdd;
        "depthwise_conv_2d_nchw_chw": "nhwcyx: ncHW,cyx,nchw", MultiplyAdd;
        "depthwise_conv_2d_nhwc_hwcm": "nhwcmyx: nHWc,yxcm,nhwcm", MultiplyAdd;
        "depthwise_conv_2d_nhwc_hwcm_q": "nhwcmyx: nHWc,yxcm,,,nhwcm", QuantizedMultiplyAdd;
        "depthwise_conv_3d_ndhwc_dhwc": "ndhwzyxc: nDHWc,zyxc,ndhwc", MultiplyAdd;
        "depthwise_conv_3d_ncdhw_cdhw": "ndhwzyxc: ncDHW,czyx,ncdhw", MultiplyAdd;
        "depthwise_conv_3d_ndhwc_dhwcm": "ndhwmzyxc: nDHWc,zyxcm,ndhwcm", MultiplyAdd;
        "pooling_nwc_sum": "nwcx: nWc,x,nwc", Pool(Add);
        "pooling_nwc_max": "nwcx: nWc,x,nwc", Pool(MaxSigned);
        "pooling_nwc_min": "nwcx: nWc,x,nwc", Pool(MinSigned);
        "pooling_nwc_max_unsigned": "nwcx: nWc,x,nwc", Pool(MaxUnsigned);
        "pooling_nwc_min_unsigned": "nwcx: nWc,x,nwc", Pool(MinUnsigned);
        "pooling_ncw_sum": "ncwx: ncW,x,ncw", Pool(Add);
        "pooling_ncw_max": "ncwx: ncW,x,ncw", Pool(MaxSigned);
        "pooling_nhwc_sum": "nhwcyx: nHWc,yx,nhwc", Pool(Add);
        "pooling_nhwc_max": "nhwcyx: nHWc,yx,nhwc", Pool(MaxSigned);
        "pooling_nhwc_min": "nhwcyx: nHWc,yx,nhwc", Pool(MinSigned);
        "pooling_nhwc_max_unsigned": "nhwcyx: nHWc,yx,nhwc", Pool(MaxUnsigned);
        "pooling_nhwc_min_unsigned": "nhwcyx: nHWc,yx,nhwc", Pool(MinUnsigned);
        "pooling_nchw_sum": "nchwyx: ncHW,yx,nchw", Pool(Add);
        "pooling_nchw_max": "nchwyx: ncHW,yx,nchw", Pool(MaxSigned);
        "pooling_ndhwc_sum": "ndhwczyx: nDHWc,zyx,ndhwc", Pool(Add);
        "pooling_ndhwc_max": "ndhwczyx: nDHWc,zyx,ndhwc", Pool(MaxSigned);
        "pooling_ndhwc_min": "ndhwczyx: nDHWc,zyx,ndhwc", Pool(MinSigned);
    }
}
