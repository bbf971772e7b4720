//! Shares buffers and a stream with code that uses cust. Both work in the device's primary context.

use std::error::Error;

use cust::memory::{
    AsyncCopyDestination, CopyDestination, DeviceBuffer, DevicePointer, DeviceSlice,
};
use cust::stream::{Stream, StreamFlags};
use unified_runtime::native::Ownership::Borrowed;
use unified_runtime::{Arg, Context, Selector};

fn main() -> Result<(), Box<dyn Error>> {
    let _current = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::NON_BLOCKING, None)?;
    let theirs = DeviceBuffer::from_slice(&[1_u32; 1000])?;

    let device = "cuda:0".parse::<Selector>()?.device()?;
    let context = Context::new([&device])?;
    // SAFETY: the stream and the buffer outlive what adopts them, and cust uses them only between calls of `share`.
    let (queue, adopted) = unsafe {
        let queue = context.adopt_queue(&device, stream.as_inner() as u64, Borrowed)?;
        (
            queue,
            context.adopt_buffer::<u32>(
                &device,
                theirs.as_device_ptr().as_raw(),
                1000,
                Borrowed,
            )?,
        )
    };
    // This runtime fills cust's buffer, in cust's stream.
    queue.fill_pattern(adopted.slice(1..)?, &[2, 3, 4])?;

    // cust copies into this runtime's buffer.
    let ours = context.buffer::<u32>(1000)?;
    let (native, shared) = (ours.native(&device)?, [Arg::write(&ours), Arg::read(&adopted)]);
    queue.share(&shared)?;
    // SAFETY: the address has 1,000 numbers, and `share` orders the copy.
    unsafe {
        let mut lent = DeviceSlice::<u32>::from_raw_parts(
            DevicePointer::from_raw(native.handle + native.offset),
            1000,
        );
        lent.async_copy_from(&theirs, &stream)?;
    }
    queue.share(&shared)?;

    let expected = [vec![1], [2, 3, 4].repeat(333)].concat();
    assert_eq!(queue.read_vec(&ours)?, expected);
    drop(adopted);
    let mut seen = vec![0; 1000];
    theirs.copy_to(&mut seen)?;
    assert_eq!(seen, expected);
    println!("{device} shared its memory with cust");
    Ok(())
}
