//! Passes one buffer from each selected device to the next, with no event and no explicit copy.
//!
//! `UR_HOST_DEVICES=2 cargo run --example two_devices`

use unified_runtime::{Context, Result};

const BAND: usize = 1 << 20;

fn main() -> Result<()> {
    let context = Context::new(&unified_runtime::devices()?)?;
    let bands = context.buffer::<u32>(BAND * context.devices().len())?;
    for (index, device) in context.devices().iter().enumerate() {
        let band = bands.slice(index * BAND..(index + 1) * BAND)?;
        context.queue_on(device)?.fill_pattern(band, &[index as u32, 0xc0ffee])?;
    }
    let result = context.queue()?.map(&bands)?;
    for (index, (band, device)) in result.chunks(BAND).zip(context.devices()).enumerate() {
        assert!(band.chunks(2).all(|pair| pair == [index as u32, 0xc0ffee]));
        println!("band {index} came from {device}");
    }
    Ok(())
}
