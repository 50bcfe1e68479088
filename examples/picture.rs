//! Renders a Julia set, with one thread for each pixel.
//!
//! ```sh
//! cargo run --release --example picture -- julia.png [DEVICE]
//! ```

use std::error::Error;
use std::fs::File;
use std::time::Instant;

use spirula::builder::{Kernel, ModuleBuilder, X, Y};
use spirula::{Kernels, Options, ViewMut, device};

const WIDTH: usize = 1280;
const HEIGHT: usize = 720;
const STEPS: u32 = 300;

fn julia(k: &Kernel) {
    let (pixels, c_re, c_im) = (k.array::<u32, 2>(), k.scalar::<f32>(), k.scalar::<f32>());
    let (column, row) = (k.global_id(X), k.global_id(Y));
    let scale = 1.9 / HEIGHT as f32;
    let re = (column.cast::<f32>() - WIDTH as f32 / 2.0) * scale;
    let im = (row.cast::<f32>() - HEIGHT as f32 / 2.0) * scale;

    let (re, im, steps) = k.loop_while(
        (re, im, k.constant(0u32)),
        |(re, im, steps)| (re * re + im * im).lt(256.0) & steps.lt(STEPS),
        |(re, im, steps)| (re * re - im * im + c_re, 2.0 * re * im + c_im, steps + 1),
    );

    // How far past the bound the point landed gives the fraction of a step, which hides the bands.
    let depth = (steps.cast::<f32>() + 4.0 - (re * re + im * im).log2().log2()).max(0.0).sqrt();
    let channel =
        |phase: f32| ((0.5 - 0.5 * (depth * 0.55 + phase).cos()) * (depth * 0.2).min(1.0) * 255.0).cast::<u32>();
    let colour = channel(-1.2) | channel(-0.5) << 8 | channel(0.4) << 16;
    pixels.set([row, column], steps.lt(STEPS).select(colour, 0) | 0xFF00_0000);
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().unwrap_or("julia.png".into());
    let options = Options::new().device(device::open(&arguments.next().unwrap_or("cpu".into()))?);
    let kernels = Kernels::new(ModuleBuilder::new().kernel("julia", [16, 16, 1], julia).finish(), &options)?;

    let (start, mut pixels) = (Instant::now(), vec![0u32; WIDTH * HEIGHT]);
    let image = ViewMut::new(&mut pixels, &[HEIGHT, WIDTH])?;
    kernels.get("julia")?.launch([WIDTH / 16, HEIGHT / 16], (image, -0.8f32, 0.156f32))?;
    println!("rendered {WIDTH}x{HEIGHT} pixels in {:.1?}", start.elapsed());

    let mut encoder = png::Encoder::new(File::create(&path)?, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgba);
    encoder
        .write_header()?
        .write_image_data(&pixels.iter().flat_map(|pixel| pixel.to_le_bytes()).collect::<Vec<_>>())?;
    println!("wrote {path}");
    Ok(())
}
